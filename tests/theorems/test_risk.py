"""The risk of a filter, and its minimum."""

import numpy as np
from hypothesis import given
from support import (
    any_spectra,
    assert_mean,
    compute_optimal_filter,
    distributions,
    keys,
    positive_sequences,
    unpack_spectra,
)

import spectralreg as sr


@given(any_spectra, positive_sequences(), keys, distributions)
def test_risk_is_bias_plus_variance_for_any_distribution(spectra, g, key, distribution):
    samples = sr.sample(key, spectra, 4000, distribution=distribution)
    result = sr.risk(g, spectra)
    clean = spectra.singular_values * samples.signal
    assert_mean(((samples.signal - g * samples.data) ** 2).sum(axis=1), result.total)
    assert_mean(((samples.signal - g * clean) ** 2).sum(axis=1), result.bias)
    assert_mean(((g * samples.noise) ** 2).sum(axis=1), result.variance)


@given(any_spectra)
def test_min_risk_equals_trace_of_posterior_covariance(spectra):
    sigma, power, noise = unpack_spectra(spectra)
    covariance = np.linalg.inv(np.diag(sigma**2 / noise + 1 / power))
    np.testing.assert_allclose(
        sr.risk(compute_optimal_filter(spectra), spectra).total, covariance.trace(), 1e-9
    )


@given(any_spectra, positive_sequences())
def test_excess_risk_equals_weighted_distance_to_optimal_filter(spectra, g):
    sigma, power, noise = unpack_spectra(spectra)
    optimal_filter = compute_optimal_filter(spectra)
    excess = np.sum((sigma**2 * power + noise) * (g - optimal_filter) ** 2)
    np.testing.assert_allclose(
        sr.risk(g, spectra).total, sr.risk(optimal_filter, spectra).total + excess
    )


def test_counterexample_power_is_a_second_moment_and_not_a_variance():
    # Images that all equal 2 have zero variance, so a variance-based filter would be g = 0.
    samples = sr.Samples([1.0], [[2.0], [2.0]], [[1.0], [-1.0]])
    np.testing.assert_allclose(sr.fit(sr.Supervised(antithetic=False), samples).filter, 4 / 5)
    np.testing.assert_allclose(compute_optimal_filter(samples.spectra), 4 / 5)
