import jax
import numpy as np
import pytest
from support import assert_close, assert_mean, sample_normal, to_dense_matrix

import spectralreg as sr
from spectralreg import nonlinear


@pytest.fixture(scope="module", params=["wide", "fourier"])
def white_prior_problem(request):
    """Return a model for images of covariance 4·I, its matrix, and the posterior covariance."""
    operator = sr.from_matrix(sample_normal(4, 6))
    if request.param == "fourier":
        operator = sr.masked_fourier([0, 1, 1, 1, 0, 1])
    model, matrix = (
        sr.learn(operator, 2 * np.sqrt(6) * np.eye(6), sr.WhiteNoise(1)),
        to_dense_matrix(operator),
    )
    return model, matrix, np.linalg.inv(matrix.conj().T @ matrix + np.eye(6) / 4)


def test_pixel_deviation_matches_posterior_covariance(white_prior_problem):
    model, _, covariance = white_prior_problem
    assert_close(sr.pixel_deviation(model), np.sqrt(np.diag(covariance).real))


def test_samples_match_posterior_mean_and_covariance(white_prior_problem):
    model, matrix, covariance = white_prior_problem
    data = matrix @ sample_normal(6, seed=1)
    samples = sr.posterior_samples(jax.random.key(0), model, data, 20_000)
    errors = samples - covariance @ matrix.conj().T @ data
    assert_mean(errors, 0)
    assert_mean(errors[:, :, None] * errors[:, None].conj(), covariance)


def test_resolution_kernel_matches_resolution_matrix(white_prior_problem):
    model, matrix, covariance = white_prior_problem
    assert_close(sr.resolution_kernel(model, 2), covariance @ matrix.conj().T @ matrix[:, 2])
    with pytest.raises(ValueError, match="must be an index"):
        sr.resolution_kernel(model, 6)


def test_interval_coverage_is_95_percent_with_null_space():
    operator, noise = sr.radon(sr.ParallelBeam((16, 16), views=8)), sr.WhiteNoise(0.05)
    field = sr.convolution(sr.gaussian_kernel(1), (16, 16))
    train, test = field(sample_normal(2, 2000, 16, 16))
    model = sr.learn(operator, train, noise)
    errors = model(noise.corrupt(jax.random.key(0), operator(test))) - test
    assert operator.modes < 256 * 0.7
    assert abs(np.mean(abs(errors) <= 1.96 * sr.pixel_deviation(model)) - 0.95) < 0.01


def test_network_has_no_posterior():
    network = nonlinear.UNet(jax.random.key(0), sr.diagonal(np.ones((8, 8))))
    with pytest.raises(TypeError, match="Reconstructor from learn, got UNet"):
        sr.posterior_samples(jax.random.key(0), network, np.ones((8, 8)), 2)
    with pytest.raises(TypeError, match="Reconstructor from learn, got UNet"):
        sr.pixel_deviation(network)
