"""A verdict or a rate is given only where the tail of the spectra supports it."""

import jax
import numpy as np
import pytest
from hypothesis import given, strategies as st
from support import compute_optimal_filter, keys, log_uniform_floats, make_power_law_spectra

import spectralreg as sr

N = np.arange(1.0, 257)


def get_verdicts(spectra):
    limit = sr.infinite_limit(sr.Supervised(), spectra)
    return {
        "range": sr.range_condition(compute_optimal_filter(spectra), spectra.power**0.5).verdict,
        "norm": limit.bounded_norm.verdict,
        "variance": limit.bounded_variance.verdict,
        "assumptions": sr.assumptions(spectra).verdict,
        "mismatch": sr.mismatch(spectra, spectra).converges.verdict,
    }


def test_verdicts_are_undecided_until_the_filter_cuts_off():
    # The cutoff is at mode 1/δ.
    weak, strong = (get_verdicts(make_power_law_spectra(256, 0.25, 1.5, d)) for d in (1e-3, 0.3))
    assert set(weak.values()) == {"undecided"}
    assert strong == dict.fromkeys(strong, "holds") | {"range": "fails"}


@given(st.floats(0.1, 1.5), st.floats(1.3, 3), log_uniform_floats(0, 4), st.floats(-0.4, 0.4))
def test_no_verdict_is_wrong_for_any_cutoff(a, b, cutoff, margin):
    spectra = make_power_law_spectra(256, a, b, cutoff ** -(a + b / 2))
    verdicts = get_verdicts(spectra)
    assert verdicts.pop("range") != "holds"
    assert "fails" not in verdicts.values()
    image = N ** -(a + b + 0.5 + margin)
    verdict = sr.range_condition(compute_optimal_filter(spectra), image).verdict
    assert verdict != ("fails" if margin > 0 else "holds")
    verdict = sr.infinite_limit(sr.Adversarial(), spectra).bounded_variance.verdict
    assert verdict != ("fails" if 2 * a > 1 else "holds")


@pytest.mark.parametrize(
    "colour", [np.exp(-0.005 * N), np.exp(-2e-4 * N), np.exp(-0.1 * N**0.5), np.exp(-1e-5 * N**2)]
)
@pytest.mark.parametrize("level", [1e-3, 1.0])
def test_exponentially_decaying_noise_is_never_found_continuous(colour, level):
    spectra = sr.Spectra(1 / N, N**-2, level**2 * colour)
    assert sr.continuity(sr.Supervised(), spectra).verdict != "holds"
    assert sr.assumptions(spectra).verdict != "holds"
    trained_result = sr.mismatch(spectra, sr.Spectra(1 / N, N**-2, level**2))
    assert trained_result.converges.verdict != "holds"
    assert np.isnan(trained_result.predicted_rate)
    assert np.isnan(sr.convergence(sr.Supervised(), spectra).predicted_rate)


@given(keys)
def test_sampling_noise_neither_hides_nor_imitates_an_exponential(key):
    power_law, exponential = (
        sr.sample(key, sr.Spectra(1 / N, N**-2, colour), 512).spectra
        for colour in (1.0, np.exp(-0.005 * N))
    )
    assert sr.continuity(sr.Supervised(), power_law).verdict == "holds"
    assert sr.continuity(sr.Supervised(), exponential).verdict == "undecided"


def test_exponential_decay_away_from_the_threshold_is_decided():
    spectra = sr.Spectra(1 / N, np.exp(-0.1 * N), 1.0)
    assert sr.assumptions(spectra).verdict == "holds"


@pytest.mark.parametrize(("gamma", "p", "b"), [(0.2, 1.0, 3.0), (6.0, 0.5, 3.0), (0.2, 1.0, 4.0)])
def test_logarithmic_rate_matches_the_risk(gamma, p, b):
    n, levels = np.arange(1.0, 2**15), np.array([1e-100, 1e-150])
    result = sr.convergence(sr.Supervised(), sr.Spectra(np.exp(-gamma * n**p), n**-b, 1.0), levels)
    assert np.isnan([result.measured_rate, result.predicted_rate]).all()
    assert result.converges
    np.testing.assert_allclose(result.logarithmic_rate, (b - 1) / p, rtol=1e-9)
    # The cutoff N solves γNᵖ = ln(1/δ) − (b/2) ln N. The last term is at most 7% of the first.
    measured = np.log(result.risk[0] / result.risk[1]) / np.log(1.5)
    np.testing.assert_allclose(measured, result.logarithmic_rate, rtol=0.07)


@pytest.mark.parametrize("is_float64", [False, True])
def test_classical_problems_have_their_known_rates(is_float64):
    def evaluate_convergence(name):
        sigma = sr.classical_problem(name, 128).operator.singular_values
        return sr.convergence(sr.Supervised(), sr.Spectra(sigma, N[: len(sigma)] ** -3, 1.0))

    with jax.enable_x64(is_float64):
        heat, deriv2 = map(evaluate_convergence, ("heat", "deriv2"))
    # σ ~ exp(−γ√n) and σ ~ 1/n². The tolerances allow for the discretization.
    assert np.isnan([heat.measured_rate, heat.predicted_rate, deriv2.logarithmic_rate]).all()
    np.testing.assert_allclose(heat.logarithmic_rate, 4, rtol=0.1)
    np.testing.assert_allclose(deriv2.predicted_rate, 4 / 7, rtol=0.1)


def test_exponential_power_restores_a_power_rate():
    spectra = sr.Spectra(np.exp(-0.1 * N), np.exp(-0.2 * N), 1.0)
    result = sr.convergence(sr.Supervised(), spectra)
    # The cutoff solves exp(−0.4N) = δ², and leaves the energy exp(−0.2N) = δ.
    np.testing.assert_allclose(result.measured_rate, 1, atol=0.02)
    assert np.isnan(result.logarithmic_rate)


def test_post_processing_diverges_for_exponential_singular_values():
    result = sr.convergence(sr.PostProcessing(), sr.Spectra(np.exp(-0.1 * N), N**-3, 1.0))
    assert result.logarithmic_rate == 0
    assert not result.converges


@pytest.mark.parametrize(("level", "statement"), [(1e-3, "do not determine"), (0.3, "not a poss")])
def test_findings_make_no_claim_before_the_cutoff(level, statement):
    images = N**-0.75 * np.array([[1], [-1]])
    findings = sr.learn(sr.diagonal(N**-0.25), images, sr.WhiteNoise(level)).get_findings()
    assert statement in findings["Range condition"]
    for topic in ("Stability", "Convergence"):
        assert ("do not determine" in findings[topic]) == (level == 1e-3)


@pytest.mark.parametrize(
    "call",
    [
        sr.assumptions,
        lambda value: sr.continuity(sr.Supervised(), value),
        lambda value: sr.convergence(sr.Supervised(), value),
        lambda value: sr.mismatch(sr.power_law(4), value),
        lambda value: sr.continuum_spectra(value, sr.power_law(4)),
        lambda value: sr.continuum_spectra(sr.ParallelBeam((4, 4), views=3), value),
    ],
)
def test_argument_of_wrong_type_raises_type_error(call):
    with pytest.raises(TypeError, match="must be a"):
        call(np.ones(4))
