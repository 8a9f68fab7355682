import jax
import numpy as np
import pytest

import spectralreg as sr


def read_slices(real_data_directory, patient):
    hounsfield_units = sr.read_images(real_data_directory / "lidc" / f"patient_{patient:04}.npz")
    return ((hounsfield_units + 1024.0) / 2048).reshape(-1, 64, 2, 64, 2).mean(axis=(2, 4))


@pytest.mark.parametrize(("level", "reference"), [(0.005, 32.1), (0.015, 27.4)])
def test_learned_filter_outperforms_tikhonov_across_patients(
    real_data_directory, level, reference, float32
):
    operator = sr.radon(sr.ParallelBeam((64, 64), views=256, pixel_size=1 / 64))
    noise, test = sr.WhiteNoise(level), read_slices(real_data_directory, 1)
    data = noise.corrupt(jax.random.key(0), operator(test))
    learned = sr.psnr(sr.learn(operator, read_slices(real_data_directory, 2), noise)(data), test)
    # Tikhonov's α is tuned on the test images, which favors the baseline.
    filters = sr.tikhonov(operator.singular_values, np.geomspace(1e-3, 1e-1, 41))
    tikhonov = [sr.psnr(sr.reconstruct(operator, g, data), test) for g in filters]
    assert 0 < np.argmax(tikhonov) < 40
    assert learned > max(tikhonov)
    # `reference` is from an independent implementation, rounded to 0.1 dB. The noise realization
    # contributes less than 0.05 dB.
    assert abs(learned - reference) < 0.1


@pytest.mark.parametrize("max_excess", [0.05, 0.02, 0.01])
def test_images_needed_holds_for_random_but_not_consecutive_slices(
    real_data_directory, max_excess, float32
):
    operator = sr.radon(sr.ParallelBeam((64, 64), views=256, pixel_size=1 / 64))
    noise, train = sr.WhiteNoise(0.005), read_slices(real_data_directory, 2)
    model, test_spectra = (
        sr.learn(operator, train, noise),
        sr.measure_spectra(operator, read_slices(real_data_directory, 1), noise),
    )
    count, generator = int(sr.images_needed(model.spectra, max_excess)), np.random.default_rng(0)

    def compute_excess_risk(indices):
        g = sr.learn(operator, train[indices], noise).filter
        return sr.risk(g, test_spectra).total / sr.risk(model.filter, test_spectra).total - 1

    random_excess = [compute_excess_risk(generator.choice(len(train), count)) for _ in range(20)]
    consecutive_excess = [
        compute_excess_risk(start + np.arange(count)) for start in range(0, 200, 10)
    ]
    assert np.mean(random_excess) < max_excess < np.mean(consecutive_excess)
