"""Each family's loss is minimized by its closed form."""

import jax
import numpy as np
import pytest
from hypothesis import given
from support import (
    FAMILIES,
    MODES,
    any_spectra,
    compute_optimal_filter,
    distributions,
    keys,
    log_uniform_floats,
    make_power_law_spectra,
    unpack_spectra,
)

import spectralreg as sr

assert_allclose = np.testing.assert_allclose


@pytest.mark.parametrize("name", FAMILIES)
@given(any_spectra, keys, distributions)
def test_fit_converges_to_closed_form(name, spectra, key, distribution):
    samples = sr.sample(key, spectra, 64, distribution=distribution)
    fitted = sr.fit(FAMILIES[name], samples)
    assert_allclose(fitted.filter, sr.analytic_filter(FAMILIES[name], samples.spectra), rtol=1e-6)


@pytest.mark.parametrize(
    ("family", "weight"),
    [
        (sr.Supervised(), 5 / 3),
        (sr.Bayes(), 5 / 3),
        (sr.Adversarial(alpha=7, beta=2), 7 / 2 * 15 / 29),
        (sr.Adversarial(alpha=7, beta=2, paired=True), 7 / 2 * 15 / 41),
        (sr.SourceCondition(alpha=7, beta=2), 7 / 2 * 5 / 3),
    ],
)
def test_analytic_filter_matches_explicit_weight(family, weight):
    assert_allclose(sr.analytic_filter(family, sr.Spectra([2], [3], [5])), 2 / (4 + weight))


@given(any_spectra)
def test_bayes_filter_matches_map_estimate(spectra):
    sigma, power, noise = unpack_spectra(spectra)
    stacked = np.vstack([np.diag(sigma / np.sqrt(noise)), np.diag(1 / np.sqrt(power))])
    estimate = np.linalg.lstsq(stacked, np.append(1 / np.sqrt(noise), np.zeros(MODES)))[0]
    assert_allclose(sr.analytic_filter(sr.Bayes(), spectra), estimate, rtol=1e-7, atol=1e-12)


@given(any_spectra, log_uniform_floats(-3, 3))
def test_source_condition_equals_supervised_if_alpha_equals_beta(spectra, alpha):
    g = sr.analytic_filter(sr.SourceCondition(alpha, alpha), spectra)
    assert_allclose(g, compute_optimal_filter(spectra), rtol=1e-12)


@pytest.mark.parametrize(("paired", "factor"), [(False, 2), (True, 3)])
def test_pairing_determines_adversarial_signal_factor(paired, factor):
    # This simulation uses random t and no antithetic sampling. The loss has the form aλ + bλ².
    x, independent_x, e = np.random.default_rng(0).normal(size=(3, 400_000))
    times = np.random.default_rng(1).uniform(size=len(x))
    partners = x if paired else independent_x

    def compute_loss(weight):
        return sr.adversarial_loss(lambda u: weight * u**2, x, x + e, partners, 1.0, times=times)

    minimizer = (compute_loss(-1.0) - compute_loss(1.0)) / (
        2 * (compute_loss(1.0) + compute_loss(-1.0))
    )
    # The numerator, mean(2xe + e²), has a relative variance of 6/N, and the divisor about 2/N.
    assert_allclose(minimizer, 3 / (factor + 1), rtol=5 * np.sqrt(8 / len(x)))


@given(log_uniform_floats(-1, 1), log_uniform_floats(-1, 1), log_uniform_floats(-2, 0))
def test_filters_match_high_frequency_asymptotes(alpha, beta, level):
    spectra = make_power_law_spectra(4096, 1.0, 2.0, level)
    sigma, power = 1 / 4096, 1 / 4096**2
    asymptotes = [
        (sr.Supervised(), sigma * power / level**2),
        (sr.Bayes(), sigma * power / level**2),
        (sr.SourceCondition(alpha, beta), beta / alpha * sigma * power / level**2),
        (sr.Adversarial(alpha, beta), sigma * beta / (3 * alpha)),
    ]
    for family, asymptote in asymptotes:
        # The next term is at most σ²β/3α.
        assert_allclose(sr.analytic_filter(family, spectra)[-1], asymptote, rtol=3e-6)


@given(any_spectra, keys)
def test_supervised_fit_without_antithetic_sampling_is_least_squares(spectra, key):
    samples = sr.sample(key, spectra, 64)
    data, signal = np.asarray(samples.data), np.asarray(samples.signal)
    expected = [np.linalg.lstsq(data[:, [n]], signal[:, n])[0][0] for n in range(MODES)]
    assert_allclose(sr.fit(sr.Supervised(antithetic=False), samples).filter, expected, rtol=1e-6)


def test_cross_term_has_positive_sign():
    fitted = sr.fit(sr.Supervised(antithetic=False), sr.Samples([2.0], [[1.0]], [[1.0]]))
    assert_allclose(fitted.filter, (2 + 1) / (4 + 4 + 1))


def test_counterexample_signal_dependent_noise():
    signal = np.array([[1.0], [-1.0]])
    samples = sr.Samples([1.0], signal, -signal / 2)
    assert_allclose(sr.fit(sr.Supervised(antithetic=False), samples).filter, 2)
    assert_allclose(compute_optimal_filter(samples.spectra), 0.8)


def test_counterexample_adversarial_fit_without_antithetic_sampling():
    samples = sr.sample(jax.random.key(0), make_power_law_spectra(256, 1.0, 2.0, 1e-3), 4096)
    fitted = sr.fit(sr.Adversarial(antithetic=False), samples)
    closed_form = sr.analytic_filter(sr.Adversarial(), samples.spectra)
    assert fitted.converged
    assert np.max(abs(fitted.filter / closed_form - 1)) > 0.1
