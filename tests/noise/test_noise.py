import jax
import numpy as np
import pytest
import scipy.stats
from support import assert_close, assert_mean, sample_normal

import spectralreg as sr

KEY = jax.random.key(0)
MATRIX, IMAGES = abs(sample_normal(8, 5)), abs(sample_normal(4, 5, seed=1)) / 2
NOISE_MODELS = {
    "white": sr.WhiteNoise(0.3),
    "per-entry std": sr.WhiteNoise(np.arange(8) / 4),
    "relative": sr.WhiteNoise(relative=0.1),
    "uniform": sr.UniformNoise(0.3),
    "colored": sr.ColouredNoise(0.3, [1, 2, 1]),
    "emission": sr.EmissionNoise(3),
    "high-count emission": sr.EmissionNoise(1e9),
    "transmission": sr.TransmissionNoise(1e5),
    "low-count transmission": sr.TransmissionNoise(3),
    "measured": sr.MeasuredNoise(sample_normal(6, 8, seed=2)),
}


@pytest.mark.parametrize("name", NOISE_MODELS)
def test_predicted_power_matches_sample_mean(name):
    operator, noise = sr.from_matrix(MATRIX), NOISE_MODELS[name]
    clean_data = operator(np.tile(IMAGES, (4000, 1, 1)))
    errors = noise.corrupt(KEY, clean_data) - clean_data
    variance = np.broadcast_to(noise.variance(clean_data[0]), (4, 8)).mean(axis=0)
    assert_mean((errors**2).mean(axis=1), variance)
    # At low counts the logarithm has a bias, which Δ treats as if it were independent noise.
    if name != "low-count transmission":
        sampled_power = (operator.data_coefficients(errors) ** 2).mean(axis=1)
        assert_mean(sampled_power, sr.learn(operator, IMAGES, noise).spectra.noise_power)


@pytest.mark.parametrize(
    "noise", [sr.WhiteNoise(2), sr.UniformNoise(2), sr.ColouredNoise(2, [1, 1])]
)
def test_noise_on_complex_data_is_complex(noise):
    samples = np.asarray(noise.corrupt(KEY, np.zeros((8000, 3), complex)))
    assert_mean(np.stack([samples.real, samples.imag], axis=1) ** 2, 2)


def test_relative_std_is_fraction_of_data_rms():
    assert_close(sr.WhiteNoise(relative=0.1).variance(jax.numpy.array([1.0, 7.0])), 0.25)


def test_uniform_noise_is_bounded():
    assert 1.73 < abs(sr.UniformNoise(1).corrupt(KEY, np.zeros(10_000))).max() <= np.sqrt(3)


def test_stochastic_power_estimate_meets_error_bound():
    operator = sr.convolution([1], (2048,))
    noise_power = sr.learn(operator, np.ones(2048), sr.ColouredNoise(1, [2, 1])).spectra.noise_power
    # The kernel's autocorrelation has the lags −1, 0 and 1, and Δ is its Fourier transform.
    correlation = np.roll(np.pad([0.4, 1, 0.4], (0, 2045)), -1)
    expected = np.sqrt(2048) * operator.image_coefficients(correlation)
    assert np.sqrt(np.mean((noise_power / expected - 1) ** 2)) < np.sqrt(2 / 1024)


def test_emission_clamps_round_off_and_rejects_negative_rates():
    counts = sr.EmissionNoise().corrupt(KEY, np.tile([-1e-9, 0, 5], (1000, 1)))
    assert not counts[:, :2].any()
    assert_mean(counts[:, 2], 5)
    with pytest.raises(ValueError, match="cannot be negative"):
        sr.EmissionNoise().corrupt(KEY, [-1, 5])


def test_transmission_rejects_hounsfield_units():
    with pytest.raises(ValueError, match="Scale the images"):
        sr.TransmissionNoise(1e4).corrupt(KEY, [-30_000.0])


@pytest.mark.parametrize("dtype", [np.float32, float])
@pytest.mark.parametrize("mean", [0.02, 1, 7, 15.99, 16, 40, 1e5])
def test_counts_follow_poisson_distribution(mean, dtype):
    counts = np.sort(sr.EmissionNoise().corrupt(KEY, np.full(10**6, mean, dtype)))
    values = np.arange(counts[0], counts[-1] + 1)
    empirical_cdf = np.searchsorted(counts, values, side="right") / len(counts)
    distance = abs(empirical_cdf - scipy.stats.poisson.cdf(values, mean)).max()
    # The Kolmogorov bound and the bound on the maximum each fail with probability 1e-4.
    assert distance < 2.23 / len(counts) ** 0.5
    assert counts[-1] <= scipy.stats.poisson.isf(1e-4 / len(counts), mean)
    assert (counts == counts.round()).all()


def test_transmission_rejects_negative_line_integrals_beyond_noise():
    noise = sr.TransmissionNoise(1e4)
    assert_close(noise.variance(np.array([-0.1])), [np.exp(-0.1) / 1e4])
    with pytest.raises(ValueError, match="from -34 to 1"):
        noise.corrupt(KEY, [-34.0, 1.0])


@pytest.mark.parametrize(("shape", "axes"), [((4, 1, 1), (1, 2)), ((4,), (0, 1))])
def test_std_broadcasts_from_the_last_axis(shape, axes):
    levels = np.arange(1.0, 5)
    noisy = sr.WhiteNoise(levels.reshape(shape)).corrupt(KEY, np.zeros((4, 1000, 4)))
    np.testing.assert_allclose(noisy.std(axis=axes), levels, rtol=5 / np.sqrt(2 * 4000))


@pytest.mark.parametrize("shape", [(3,), (4, 1, 1, 1), (2, 1, 1)])
def test_std_that_does_not_broadcast_raises(shape):
    with pytest.raises(ValueError, match="std must broadcast to data"):
        sr.WhiteNoise(np.ones(shape)).corrupt(KEY, np.zeros((4, 5, 5)))


def test_per_sample_std_is_averaged_in_training_and_not_in_the_risk():
    operator, levels = sr.from_matrix(MATRIX), np.arange(1.0, 5)
    noise, data, g = sr.WhiteNoise(levels[:, None]), operator(IMAGES), np.ones(5)
    assert_close(sr.learn(operator, IMAGES, noise).spectra.noise_power, np.full(5, 7.5))
    expected = [
        sr.estimate_risk(operator, g, row, sr.WhiteNoise(level))
        for row, level in zip(data, levels, strict=True)
    ]
    assert_close(sr.estimate_risk(operator, g, data, noise), expected)


def test_one_measured_sample_trains_almost_as_well_as_the_true_noise():
    operator = sr.convolution(sr.gaussian_kernel(1.5), (32, 32))
    images = sr.ellipses(KEY, 32, (32, 32))
    exact = sr.learn(operator, images, sr.WhiteNoise(0.02))
    measured = sr.learn(operator, images, sr.MeasuredNoise(0.02 * sample_normal(1, 32, 32)))
    risks = [sr.risk(model.filter, exact.spectra).total for model in (measured, exact)]
    assert risks[0] < 1.02 * risks[1]


def test_measured_interference_keeps_its_peak():
    operator, samples = sr.diagonal(1 / np.arange(1, 1025)), sample_normal(2, 1024)
    samples[:, 500] = 100
    power = sr.learn(operator, np.ones(1024), sr.MeasuredNoise(samples)).spectra.noise_power
    assert power[500] == 1e4
    assert power[501] < 1 + 5 * np.sqrt(2 / 64)
