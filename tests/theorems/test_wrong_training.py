"""The supervised filter on spectra that differ from its training spectra."""

import numpy as np
from hypothesis import given, strategies as st
from support import any_spectra, log_uniform_floats, make_power_law_spectra, unpack_spectra

import spectralreg as sr

MODE_COUNT = 2**16


@given(any_spectra, log_uniform_floats(-3, 3))
def test_noise_level_mismatch_cost_is_bounded(actual, kappa):
    sigma, power, noise_power = unpack_spectra(actual)
    result = sr.mismatch(sr.Spectra(sigma, power, kappa * noise_power), actual)
    np.testing.assert_allclose(result.worst_cost, (1 + kappa) ** 2 / (4 * kappa), rtol=1e-12)
    assert 1 - 1e-12 <= result.cost <= result.worst_cost * (1 + 1e-12)


@given(log_uniform_floats(-3, 3))
def test_single_mode_attains_worst_cost(kappa):
    result = sr.mismatch(sr.Spectra([1.0], kappa, kappa), sr.Spectra([1.0], kappa, 1.0))
    np.testing.assert_allclose(result.cost, result.worst_cost, rtol=1e-12)


@given(st.floats(0.5, 1.5), st.floats(2.5, 3), log_uniform_floats(-1, 1))
def test_power_law_cost_matches_limiting_cost(a, b, kappa):
    cutoff = 500
    level = cutoff ** (-(2 * a + b) / 2)
    result = sr.mismatch(
        make_power_law_spectra(MODE_COUNT, a, b, level * kappa**0.5),
        make_power_law_spectra(MODE_COUNT, a, b, level),
    )
    # Each sum differs from its integral by its largest term, a fraction of about 1/cutoff.
    np.testing.assert_allclose(result.cost, result.limiting_cost, rtol=2 / cutoff)


@given(st.floats(1.75, 2.5), st.floats(0, 0.5), st.sampled_from([-0.3, 0.3]))
def test_noise_decay_mismatch_converges_only_below_threshold(b, c, margin):
    trained_noise_decay = c + b - 1 + margin
    high_noise, low_noise = (
        sr.mismatch(
            make_power_law_spectra(MODE_COUNT, 1.0, b, level, trained_noise_decay),
            make_power_law_spectra(MODE_COUNT, 1.0, b, level, c),
        )
        for level in np.array([30.0, 300.0]) ** (-(2 + b - trained_noise_decay) / 2)
    )
    assert low_noise.converges.verdict == ("fails" if margin > 0 else "holds")
    assert (low_noise.risk > high_noise.risk) == (low_noise.predicted_rate < 0) == (margin > 0)


@given(st.floats(1.5, 3), st.floats(0, 4))
def test_white_training_noise_converges_for_any_actual_noise_decay(b, c):
    high_noise, low_noise = (
        sr.mismatch(
            make_power_law_spectra(MODE_COUNT, 1.0, b, level),
            make_power_law_spectra(MODE_COUNT, 1.0, b, level, c),
        )
        for level in (1e-2, 1e-5)
    )
    assert low_noise.converges.verdict == "holds"
    assert low_noise.risk < high_noise.risk / 2


def test_counterexample_mode_with_zero_training_power():
    actual = make_power_law_spectra(MODE_COUNT, 1.0, 2.0, 1e-9)
    trained = sr.Spectra(actual.singular_values, actual.power.at[0].set(0), actual.noise_power)
    result = sr.mismatch(trained, actual)
    assert result.risk > 1
    assert result.converges.verdict == "fails"
