"""Learning from pairs, from finer images and from data alone."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from support import assert_close, make_power_law_spectra, sample_normal

import spectralreg as sr

SIGMA = np.array([2.0, 1.0, 0.5])
IMAGES = sample_normal(30, 3) + 5
# The true gain differs from SIGMA, and the detector has an offset.
DATA = IMAGES * [2.5, -1.0, 0.5] + sample_normal(30, 3, seed=1) + 2


def predict_by_regression(mode, intercept):
    columns = [DATA[:, mode], *[np.ones(30)] * intercept]
    return np.stack(columns, 1) @ np.linalg.lstsq(np.stack(columns, 1), IMAGES[:, mode])[0]


@pytest.mark.parametrize("intercept", [False, True])
def test_least_squares_matches_linear_regression(intercept):
    streams = (iter(np.split(values, [7, 8])) for values in (IMAGES, DATA))
    model = sr.learn(
        sr.diagonal(SIGMA),
        next(streams),
        data=next(streams),
        subtract_mean=intercept,
        method="least-squares",
    )
    expected = np.stack([predict_by_regression(mode, intercept) for mode in range(3)], axis=1)
    assert_close(model(DATA), expected)
    assert_close(sr.pixel_deviation(model), np.sqrt(((expected - IMAGES) ** 2).mean(axis=0)))


def test_gradient_descent_on_pairs_matches_least_squares():
    family = sr.Supervised(antithetic=False)
    model = sr.learn(sr.diagonal(SIGMA), IMAGES, None, family, data=DATA, method="gradient-descent")
    assert_close(
        model(DATA), np.stack([predict_by_regression(mode, False) for mode in range(3)], axis=1)
    )


def test_single_pair_uses_plug_in_filter():
    model = sr.learn(sr.diagonal([1.0]), [[2.0]], data=[[3.0]])
    assert_close(model.filter, [4 / 5])


class SmoothedL1(sr.Supervised):
    def loss(self, g, sigma, signal, noise):
        return jnp.sqrt((signal - g * (sigma * signal + noise)) ** 2 + 1e-2).mean()

    def units(self, sigma, signal, noise):
        return sr.Family.units(self, sigma, signal, noise)


@pytest.mark.parametrize("is_tied", [False, True])
def test_gradient_descent_fits_custom_loss_on_sample_coefficients(is_tied):
    rng = np.random.default_rng(0)
    images = rng.normal(size=(200, 2)) * (rng.random((200, 2)) < 0.3)
    data = images + 0.5 * rng.normal(size=images.shape)
    operator = sr.from_matrix(np.eye(2)) if is_tied else sr.diagonal([1, 1])
    streams = (iter(np.split(values, [70])) for values in (images, data))
    model = sr.learn(
        operator, next(streams), None, SmoothedL1(), data=next(streams), method="gradient-descent"
    )
    grid = np.linspace(0, 1, 2001)
    losses = np.sqrt((images - grid[:, None, None] * data) ** 2 + 1e-2).sum(axis=1)
    losses = losses + losses[:, ::-1] if is_tied else losses
    np.testing.assert_allclose(model.filter, grid[losses.argmin(axis=0)], atol=grid[1])


@pytest.mark.parametrize("method", [None, "gradient-descent"])
def test_explicit_supervised_family_equals_the_default(method):
    default = sr.learn(sr.diagonal(SIGMA), IMAGES, data=DATA)
    explicit = sr.learn(sr.diagonal(SIGMA), IMAGES, None, sr.Supervised(), data=DATA, method=method)
    assert_close(explicit.filter, default.filter, 1e-6)


def test_filter_interpolates_from_plug_in_to_least_squares():
    def learn_filter(count, method=None):
        # Points on a circle have the same second moments at every count.
        phase = 2 * np.pi * np.arange(count)[:, None] / count
        images, data = np.cos(phase), 1.5 * np.cos(phase) + np.sin(phase)
        return float(sr.learn(sr.diagonal([1.0]), images, data=data, method=method).filter[0])

    plug_in, least_squares = 1 / 2.25, 1.5 / 3.25
    np.testing.assert_allclose([learn_filter(5, "plug-in"), learn_filter(5)], plug_in)
    filters = [learn_filter(count) for count in (18, 19, 20, 21, 4000)]
    increments = np.diff(filters[:4])
    assert increments[0] > increments[1] > increments[2] > 0
    # r² is 1/5, so the shrinkage factor is 1 − 4/(N − 2).
    np.testing.assert_allclose(filters[-1], least_squares, rtol=4 / 3998)


@pytest.mark.parametrize("count", [4, 19, 20, 100])
@pytest.mark.parametrize("gain", [1.0, 1.5])
def test_shrinkage_risk_is_below_mean_of_both_estimators(count, gain):
    spectra = make_power_law_spectra(2048, 0.25, 0.0, 0.1)
    operator, samples = (
        sr.diagonal(spectra.singular_values),
        sr.sample(jax.random.key(0), spectra, count),
    )
    actual = sr.Spectra(gain * spectra.singular_values, spectra.power, spectra.noise_power)
    data = actual.singular_values * samples.signal + samples.noise
    default, *others = (
        sr.risk(sr.learn(operator, samples.signal, data=data, method=method).filter, actual).total
        for method in (None, "plug-in", "least-squares")
    )
    assert default < np.mean(others)


def test_unequal_image_and_data_counts_raise():
    with pytest.raises(ValueError, match="equal batch sizes, got 30 and 29"):
        sr.learn(sr.diagonal(SIGMA), IMAGES, data=DATA[1:])


def test_subtract_mean_preserves_precision_and_fills_null_space(float32):
    images = np.array([[1e5 + 1, 7], [1e5 - 1, 9]])
    model = sr.learn(sr.inpainting([1, 0]), images, sr.WhiteNoise(1), subtract_mean=True)
    np.testing.assert_allclose(model([1e5 + 4, 0]), [1e5 + 2, 8], rtol=1e-7)
    assert_close(model.spectra.null_power, 1, 1e-6)


def test_smoothing_averages_neighboring_modes():
    power = np.arange(1.0, 41) ** -6
    operator = sr.diagonal(1 / np.arange(1, 41))
    smoothed = sr.learn(operator, np.sqrt(power), sr.WhiteNoise(1), smoothing=0.1).spectra.power
    np.testing.assert_allclose(
        smoothed[np.array([4, 19, 39])], [power[4], power[17:22].mean(), power[35:].mean()]
    )


def test_oversampling_improves_psnr_on_fine_grid_data():
    operator = sr.radon(sr.ParallelBeam((12, 12), views=20, model="strip"))
    train, test = sr.ellipses(jax.random.key(0), 200, (36, 36), sizes=(0.1, 0.6)).reshape(
        2, 100, 36, 36
    )
    scanner = sr.ParallelBeam(
        (36, 36), views=20, detectors=19, pixel_size=1 / 3, detector_size=1, model="strip"
    )
    noise, truth = sr.WhiteNoise(1e-3), sr.downsample(test, 3)
    fine = sr.learn(operator, train, noise, oversampling=3)
    paired = sr.learn(operator, sr.downsample(train, 3), noise, data=scanner(train))
    coarse = sr.learn(operator, sr.downsample(train, 3), noise)
    assert_close(fine.filter, paired.filter, 1e-9)
    assert sr.psnr(fine(scanner(test)), truth) > sr.psnr(coarse(scanner(test)), truth) + 3


def test_estimate_noise_matches_least_squares_residual():
    matrix = sample_normal(500, 10)
    data = 1e3 * matrix.sum(axis=1) + 0.2 * sample_normal(500, seed=1)
    residual = np.linalg.lstsq(matrix, data)[1][0]
    assert_close(sr.estimate_noise(sr.from_matrix(matrix), data).std, np.sqrt(residual / 490), 1e-9)
