"""`estimate_noise` returns δ within a factor of 2, or raises."""

import jax
import numpy as np
import pytest
from support import import_or_skip, project_discs, sample_normal

import spectralreg as sr

KEY = jax.random.key(0)
OPERATORS = {
    "blur": lambda shape: sr.convolution(sr.gaussian_kernel(0.4), shape),
    "fourier": lambda shape: sr.masked_fourier(sr.equispaced_mask(shape, 4)),
}


@pytest.mark.parametrize("name", OPERATORS)
def test_noise_in_chest_ct_is_found_only_where_it_dominates_modes(real_data_directory, name):
    images = sr.read_images(real_data_directory / "lidc" / "patient_0001.npz")[::17] + 1024.0
    operator = OPERATORS[name](images.shape[1:])
    with pytest.raises(ValueError, match="not identifiable"):
        sr.estimate_noise(operator, sr.WhiteNoise(20).corrupt(KEY, operator(images)))
    data = sr.WhiteNoise(100).corrupt(KEY, operator(images))
    assert 0.5 < sr.estimate_noise(operator, data).std / 100 < 2


@pytest.mark.parametrize("name", OPERATORS)
def test_noise_below_the_images_in_every_mode_raises(name):
    operator = OPERATORS[name]((32, 32))
    data = sr.WhiteNoise(1e-4).corrupt(KEY, operator(sr.ellipses(KEY, 8, (32, 32))))
    with pytest.raises(ValueError, match=r"not identifiable.*noise=WhiteNoise"):
        sr.estimate_noise(operator, data)
    with pytest.raises(ValueError, match="not identifiable"):
        sr.learn(operator, data=data)


def test_noise_under_inpainting_raises():
    operator = sr.inpainting(sample_normal(32, 32) > 0)
    data = sr.WhiteNoise(0.01).corrupt(KEY, operator(sr.ellipses(KEY, 8, (32, 32))))
    with pytest.raises(ValueError, match="not identifiable"):
        sr.estimate_noise(operator, data)


@pytest.mark.parametrize("factorize", [sr.radon, sr.ContinuousRadon])
def test_sparse_measured_scan_gives_about_the_noise_in_air(real_data_directory, factorize):
    with import_or_skip("h5py").File(real_data_directory / "tooth" / "tooth.h5") as file:
        counts, flat, dark = (file[f"exchange/data{end}"][:, 0] for end in ("", "_white", "_dark"))
    sinogram = -np.log((counts - dark.mean(0)) / (flat.mean(0) - dark.mean(0)))[:180:6]
    sinogram = sinogram.reshape(30, 80, 8).mean(axis=-1)
    geometry = sr.ParallelBeam((40, 40), views=30, detectors=80, pixel_size=2, axis_offset=-2.9)
    air_std = np.sqrt(sinogram[:, :8].var(axis=0, ddof=1).mean())
    assert 0.5 < sr.estimate_noise(factorize(geometry), sinogram).std / air_std < 2


@pytest.mark.parametrize("noise", [sr.EmissionNoise(100), sr.TransmissionNoise(1e4)])
def test_counting_noise_in_the_object_is_not_taken_for_detail(noise):
    geometry = sr.ParallelBeam((64, 64), views=30, detectors=64)
    clean = 0.05 + project_discs(geometry, 22) / 6
    data = noise.corrupt(KEY, clean)
    estimate = sr.estimate_noise(sr.ContinuousRadon(geometry), data).std
    assert 0.5 < estimate / np.std(data - clean) < 2


def test_padding_does_not_lower_the_noise_estimate():
    scanner = sr.ParallelBeam((8, 8), views=30, detectors=64)
    noisy = project_discs(scanner, 22) + 0.3 * np.random.default_rng(0).normal(size=(30, 64))
    data = np.pad(noisy, [(0, 0), (8, 8)], "linear_ramp")
    operator = sr.ContinuousRadon(scanner.replace(detectors=80))
    for noise in sr.estimate_noise(operator, data), sr.learn(operator, data=data).noise:
        assert 0.5 < noise.std / 0.3 < 2
