"""Rates for σ = n^−a, Π = n^−b and Δ = δ²n^−c, with p = 2a + b − c and s = (b − 1)/p."""

import numpy as np
import pytest
from hypothesis import example, given, strategies as st
from scipy.special import zeta
from support import compute_optimal_filter, make_power_law_spectra

import spectralreg as sr

MODE_COUNT = 2**16


def compute_min_risk(*arguments):
    spectra = make_power_law_spectra(MODE_COUNT, *arguments)
    return sr.risk(compute_optimal_filter(spectra), spectra)


@example(0.25, 1.5, 0.0)
@given(st.floats(0.5, 1.5), st.floats(2, 3), st.floats(0, 0.9))
def test_min_risk_and_bias_match_integral(a, b, c):
    p, cutoff = 2 * a + b - c, 300
    s, level = (b - 1) / p, cutoff ** (-p / 2)
    result, truncated_energy = compute_min_risk(a, b, level, c), zeta(b, MODE_COUNT + 1)
    integral = np.pi / (p * np.sin(np.pi * s)) * level ** (2 * s)
    # A sum differs from its integral by less than its largest term.
    assert abs(result.total + truncated_energy - integral) < cutoff**-b
    assert abs(result.bias + truncated_energy - (1 - s) * integral) < cutoff**-b


@given(st.floats(0.5, 1.5), st.floats(3, 4))
def test_risk_has_logarithmic_factor_at_critical_noise_decay(a, b):
    p, levels = b - 1, np.array([30.0, 300.0]) ** (-(b - 1) / 2)
    high_noise_ratio, low_noise_ratio = (
        compute_min_risk(a, b, level, 2 * a + 1).total / level**2 for level in levels
    )
    # The difference removes the constant, and leaves a quadrature error of order 1/cutoff².
    assert (
        abs(low_noise_ratio - high_noise_ratio - 2 / p * np.log(levels[0] / levels[1])) < 1 / 30**2
    )


@given(st.floats(0.5, 1.5), st.floats(2, 3))
def test_rate_saturates_above_critical_noise_decay(a, excess):
    result = compute_min_risk(a, 5.0, 1e-10, 2 * a + excess)
    assert abs(result.total / 1e-20 - zeta(excess)) <= zeta(excess, MODE_COUNT + 1) + 1e-9


@given(st.floats(0.75, 1.5), st.floats(2, 3), st.floats(0, 0.5))
def test_measured_rate_matches_predicted_rate(a, b, c):
    wiener_rate, adversarial_rate = (2 * (b - 1) / (k * a + b - c) for k in (2, 4))
    rates = [
        (sr.Supervised(), wiener_rate),
        (sr.Bayes(), wiener_rate),
        (sr.SourceCondition(1, 4), wiener_rate),
    ]
    for family, rate in [*rates, (sr.Adversarial(), adversarial_rate)]:
        result = sr.convergence(
            family, make_power_law_spectra(MODE_COUNT, a, b, c=c), np.logspace(-2, -16, 29)
        )
        np.testing.assert_allclose(result.predicted_rate, rate, rtol=1e-9)
        # Truncation changes the risk at a resolved level by at most 3%, or 0.013 in log₁₀.
        assert abs(result.measured_rate - rate) < 0.02


@pytest.mark.parametrize("b", [1.5, 2.0, 3.0])
def test_measured_rate_matches_predicted_rate_for_ct(b):
    # For b = 3/2 a level is resolved only if the mode count is 1,000 times its cutoff.
    spectra, levels = make_power_law_spectra(2**19, 0.25, b), np.logspace(0, -7, 29)
    for family in (sr.Supervised(), sr.Bayes(), sr.SourceCondition(1, 4)):
        result = sr.convergence(family, spectra, levels)
        np.testing.assert_allclose(result.predicted_rate, 2 * (b - 1) / (b + 0.5), rtol=1e-9)
        assert abs(result.measured_rate - result.predicted_rate) < 0.02


def test_counterexample_measured_rate_is_nan_for_unresolved_levels():
    result = sr.convergence(sr.Supervised(), make_power_law_spectra(64, 1.0, 2.0), [1e-7, 1e-8])
    np.testing.assert_allclose(np.log10(result.risk[0] / result.risk[1]), 2, rtol=1e-6)
    assert np.isnan(result.measured_rate)


@pytest.mark.parametrize(
    ("family", "sigma_exponent"),
    [(sr.Supervised(), 1), (sr.SourceCondition(), 1), (sr.Adversarial(), 3)],
)
@given(st.floats(0.5, 1), st.floats(1.5, 3), st.sampled_from([-0.4, 0.4]))
def test_continuity_depends_on_noise_decay(family, sigma_exponent, a, b, margin):
    truncated, full = (
        sr.continuity(
            family, make_power_law_spectra(mode_count, a, b, c=sigma_exponent * a + b + margin)
        )
        for mode_count in (4096, MODE_COUNT)
    )
    assert full.verdict == ("fails" if margin > 0 else "holds")
    assert (full.norm > 2 * truncated.norm) == (margin > 0)


def test_adversarial_ct_variance_grows_as_sqrt_of_mode_count():
    problems = [
        make_power_law_spectra(modes, 0.25, 1.5, 0.1)
        for modes in (MODE_COUNT // 16, MODE_COUNT // 4, MODE_COUNT)
    ]
    variances = [
        sr.risk(sr.analytic_filter(sr.Adversarial(), spectra), spectra).variance
        for spectra in problems
    ]
    first_increase, second_increase = np.diff(variances)
    # The terms are δ²σ²/9 up to a factor 1 + O(σ²).
    np.testing.assert_allclose(second_increase / first_increase, 2, rtol=(MODE_COUNT // 16) ** -0.5)
    assert not sr.convergence(sr.Adversarial(), problems[-1]).converges


def test_scaling_alpha_with_noise_level_restores_optimal_rate():
    def compute_risk(level):
        spectra = make_power_law_spectra(MODE_COUNT, 1.0, 2.0, level)
        return sr.risk(sr.analytic_filter(sr.Adversarial(alpha=level), spectra), spectra).total

    assert abs(np.log10(compute_risk(1e-4) / compute_risk(1e-5)) - 1 / 2) < 0.02
