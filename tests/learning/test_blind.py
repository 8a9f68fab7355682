"""Learning from noisy data alone."""

import jax
import numpy as np
import pytest
from scipy.ndimage import gaussian_filter1d
from support import (
    assert_mean,
    compute_best_fbp_error,
    compute_optimal_filter,
    make_power_law_spectra,
    project_discs,
    render_discs,
    sample_normal,
)

import spectralreg as sr


def compute_excess_risk(g, spectra):
    return sr.risk(g, spectra).total / sr.risk(compute_optimal_filter(spectra), spectra).total - 1


@pytest.mark.parametrize("scale", [1e-9, 1e9])
def test_blind_filter_is_as_good_as_training_on_as_many_clean_images(scale):
    spectra, count = make_power_law_spectra(2048, 0.5, 2.0, 1e-3), 16
    samples = sr.sample(jax.random.key(0), spectra, count)
    model = sr.learn(sr.diagonal(spectra.singular_values), data=scale * samples.data)
    assert compute_excess_risk(model.filter, spectra) < compute_excess_risk(
        compute_optimal_filter(samples.spectra), spectra
    )
    # The Cramér–Rao bound for (log A, b, log δ²).
    signal = np.asarray(spectra.singular_values**2 * spectra.power)
    scores = np.stack([signal, -np.log(np.arange(1, 2049)) * signal, np.full(2048, 1e-6)]) / (
        signal + 1e-6
    )
    error = np.sqrt(np.linalg.inv(count / 2 * scores @ scores.T)[2, 2])
    assert abs(2 * np.log(model.noise.std / scale / 1e-3)) < 4 * error


def test_blind_filter_follows_a_spectrum_that_is_no_power_law():
    n = np.arange(1, 4097)
    spectra = sr.Spectra(n**-0.25, n**-2.0 * (1 + 300 * np.exp(-2 * np.log(n / 600) ** 2)), 1e-5)
    data = sr.sample(jax.random.key(0), spectra, 8).data
    model = sr.learn(
        sr.diagonal(spectra.singular_values), None, sr.WhiteNoise(1e-5**0.5), data=data
    )
    power_laws = np.geomspace(1e-6, 1e6, 100)[:, None, None] * n ** -np.linspace(0, 4, 20)[:, None]
    filters = compute_optimal_filter(sr.Spectra(spectra.singular_values, power_laws, 1e-5))
    assert (
        compute_excess_risk(model.filter, spectra) < compute_excess_risk(filters, spectra).min() / 2
    )


def test_blind_filter_does_not_amplify_inconsistent_data():
    geometry = sr.ParallelBeam((48, 48), views=120, detectors=48)
    truth, sinogram = render_discs(48, 22), project_discs(geometry, 22)
    # The beam drifts between the views, and every second view is shifted.
    sinogram[::2] = project_discs(geometry.replace(axis_offset=0.4), 22)[::2]
    sinogram *= 1 + 0.02 * sample_normal(120, 1)
    operator, noise = sr.ContinuousRadon(geometry), sr.WhiteNoise(0.01)
    image = sr.learn(operator, None, noise, data=sinogram)(sinogram)
    assert sr.mse(image, truth) < sr.mse(sr.fbp(geometry, sinogram), truth)


@pytest.mark.parametrize("factorize", [sr.radon, sr.ContinuousRadon])
@pytest.mark.parametrize("views", [12, 120])
def test_detail_finer_than_the_grid_is_not_taken_for_noise(factorize, views):
    geometry = sr.ParallelBeam((32, 32), views=views, detectors=64, detector_size=0.5)
    sinogram = project_discs(geometry, 15) + 0.05 * sample_normal(views, 64)
    assert 0.5 < sr.estimate_noise(factorize(geometry), sinogram).std / 0.05 < 2


def test_correlated_noise_raises_the_power_of_low_frequencies():
    geometry = sr.ParallelBeam((64, 64), views=200, detectors=64)
    noise = gaussian_filter1d(sample_normal(4, 200, 64), 0.7)
    operator = sr.ContinuousRadon(geometry)
    estimated = sr.learn(operator, data=project_discs(geometry, 30) + noise).spectra.noise_power
    measured = np.mean(operator.data_coefficients(noise) ** 2, axis=0)
    for modes in (slice(100, 500), slice(2000, 3000)):
        assert 1 / 1.5 < estimated[modes].mean() / measured[modes].mean() < 1.5


@pytest.mark.parametrize(
    "noise", [sr.UniformNoise(0.3), sr.ColouredNoise(0.3, [1, 2, 1]), sr.EmissionNoise(4)]
)
def test_stein_estimate_is_unbiased(noise):
    operator, image = sr.convolution([1, 4, 2], (9,)), 1 + sample_normal(9) ** 2
    g = sr.tikhonov(operator.singular_values, 6.0)
    data = noise.corrupt(jax.random.key(0), np.tile(operator(image), (20_000, 1)))
    errors = np.sum((sr.reconstruct(operator, g, data) - image) ** 2, axis=1)
    assert_mean(sr.estimate_risk(operator, g, data, noise) - errors, 0)


@pytest.mark.slow
@pytest.mark.parametrize("views", [40, 360])
def test_blind_chest_ct_matches_training_and_outperforms_fbp(real_data_directory, views, float32):
    is_inside = np.hypot(*(np.indices((512, 512)) - 255.5)) < 254
    train, test = (
        np.float32(
            (sr.read_images(real_data_directory / f"lidc/full_size_000{n}.npz") + 1024) / 2048
        )
        * is_inside
        for n in (2, 1)
    )
    geometry = sr.ParallelBeam((256, 256), views=views, detectors=256, model="strip")
    operator, clean, truth = (
        sr.ContinuousRadon(geometry),
        geometry.refine(2)(test[8:]),
        sr.downsample(test[8:], 2),
    )

    def measure_error(images):
        return -float(sr.psnr(images * is_inside[::2, ::2], truth))

    for level in (0.003, 0.01, 0.03):
        noise = sr.WhiteNoise(level * clean.mean())
        data = noise.corrupt(jax.random.key(0), clean)
        blind_error = measure_error(sr.learn(operator, data=data)(data))
        assert (
            blind_error
            < measure_error(sr.learn(operator, train, noise, oversampling=2)(data)) + 0.3
        )
        assert blind_error < compute_best_fbp_error(geometry, data, measure_error)
