"""The excess risk of a filter learned from N Gaussian images."""

import jax
import numpy as np
import pytest
from hypothesis import given, strategies as st
from scipy import stats
from support import (
    any_spectra,
    assert_mean,
    compute_optimal_filter,
    keys,
    log_uniform_floats,
    make_power_law_spectra,
    sample_normal,
    unpack_spectra,
)

import spectralreg as sr
from spectralreg.analysis.generalization import ESTIMATORS


def compute_min_risk(spectra):
    return sr.risk(compute_optimal_filter(spectra), spectra).total


@given(any_spectra, st.integers(8, 30))
def test_least_squares_excess_risk_matches_simulation(spectra, count):
    sigma, power, noise_power = unpack_spectra(spectra)
    signal, noise = sample_normal(2, count, 2000, spectra.modes, seed=count)
    signal, noise = signal * power**0.5, noise * noise_power**0.5
    data = sigma * signal + noise
    risks = sr.risk((signal * data).sum(0) / (data**2).sum(0), spectra).total
    assert_mean(risks, compute_min_risk(spectra) * (count - 1) / (count - 2))
    assert_mean(risks, compute_min_risk(spectra) + sr.excess_risk(spectra, count, "least-squares"))


def test_counterexample_least_squares_risk_is_infinite_for_two_images():
    assert sr.excess_risk(make_power_law_spectra(8, 1.0, 2.0), 2, "least-squares") == np.inf


@given(log_uniform_floats(-3, 3), st.integers(3, 1000))
def test_plug_in_excess_risk_matches_numerical_integral(snr, count):
    spectra = sr.Spectra([2.0], snr / 4, 1.0)
    ratio_distributions = {
        "plug-in": stats.chi2(count, scale=1 / count),
        "plug-in, both": stats.f(count, count),
    }
    for estimator, distribution in ratio_distributions.items():
        integral = distribution.expect(lambda w: ((w - 1) / (1 + snr * w)) ** 2, epsabs=0)
        expected = compute_min_risk(spectra) * snr * integral
        np.testing.assert_allclose(sr.excess_risk(spectra, count, estimator), expected, rtol=1e-6)


@pytest.mark.parametrize("estimator", ESTIMATORS)
@given(keys, log_uniform_floats(-3, 0))
def test_simulated_excess_risk_matches_expectation(estimator, key, level):
    result = sr.generalization(
        key, make_power_law_spectra(12, 1.0, 2.0, level), 16, estimator, trials=500
    )
    assert_mean(result.trials, result.expected)


def test_quantile_matches_f_distribution():
    """For least squares on one mode, the excess divided by the minimum risk is F(1, N)/N."""
    result = sr.generalization(
        jax.random.key(0), make_power_law_spectra(1, 1.0, 2.0), 16, "least-squares", trials=500
    )
    quantile, error = result.quantile(0.9)
    expected = result.least_risk * stats.f(1, 16).ppf(0.9) / 16
    assert abs(quantile - expected) < 4 * error < expected


@pytest.mark.parametrize("estimator", ESTIMATORS)
@given(st.integers(5, 50))
def test_fixed_training_set_size_preserves_rate(estimator, count):
    spectra = make_power_law_spectra(2**12, 1.0, 2.0, 1.0).with_noise_level([1e-3, 1e-4])
    high_noise_risk, low_noise_risk = compute_min_risk(spectra) + sr.excess_risk(
        spectra, count, estimator
    )
    # The truncated modes would add 2% to `low_noise_risk`.
    assert abs(np.log10(high_noise_risk / low_noise_risk) - 1 / 2) < 0.02


@given(any_spectra, log_uniform_floats(-3, -1))
def test_images_needed_returns_min_sufficient_count(spectra, fraction):
    count = int(sr.images_needed(spectra, fraction))
    assert sr.excess_risk(spectra, count) <= fraction * compute_min_risk(spectra)
    assert count == 1 or sr.excess_risk(spectra, count - 1) > fraction * compute_min_risk(spectra)
