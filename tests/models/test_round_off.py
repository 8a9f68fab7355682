"""Δ is never below the round-off of the data."""

import jax
import numpy as np
import pytest

import spectralreg as sr

SHAPE = 32, 32
TRAIN, TEST = np.split(np.asarray(sr.ellipses(jax.random.key(0), 72, SHAPE)), [64])
BLUR = sr.convolution(sr.gaussian_kernel(2.0), SHAPE)
DATA = np.asarray(BLUR(TEST))


@pytest.fixture(scope="module")
def model():
    return sr.learn(BLUR, TRAIN, sr.WhiteNoise(0))


def measure_error(images):
    return np.linalg.norm(np.asarray(images) - TEST) / np.linalg.norm(TEST)


def measure_trained_error():
    """Return the error of a model that was trained on float32 data."""
    rounded = np.float32(BLUR(TRAIN)).astype(float)
    return measure_error(sr.learn(BLUR, TRAIN, data=rounded)(np.float32(DATA).astype(float)))


def test_noise_free_model_is_exact_on_float64_data(model):
    assert measure_error(model(DATA)) < 1e-15 / BLUR.singular_values[-1]


def test_noise_free_model_is_stable_on_float32_data(model):
    assert measure_error(model(np.float32(DATA))) < 1.5 * measure_trained_error()


def test_float64_model_is_stable_without_x64(model, tmp_path):
    sr.save(tmp_path / "model", model)
    with jax.enable_x64(False):
        images = sr.load(tmp_path / "model")(DATA)
    assert measure_error(images) < 1.5 * measure_trained_error()


def test_adaptation_finds_round_off_that_the_dtype_hides(model):
    data = np.float32(DATA).astype(float)
    assert measure_error(model.adapt_to(data)(data)) < 1.5 * measure_trained_error()


def test_only_measure_spectra_reports_zero_noise(model):
    assert not sr.measure_spectra(BLUR, TRAIN, sr.WhiteNoise(0)).noise_power.any()
    expected = np.finfo(float).eps ** 2 * np.mean(BLUR(TRAIN) ** 2)
    np.testing.assert_allclose(model.spectra.noise_power, expected, rtol=0.1)
