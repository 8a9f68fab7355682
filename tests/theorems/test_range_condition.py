"""The range of a reconstruction. With σ = n^−a, Π = n^−b and white noise, g ~ n^−(a+b)."""

import jax
import numpy as np
from hypothesis import given, strategies as st
from support import (
    any_spectra,
    compute_optimal_filter,
    keys,
    make_power_law_spectra,
    positive_sequences,
)

import spectralreg as sr

N = np.arange(1.0, 4097)
operator_decays, power_decays = st.floats(0.25, 2), st.floats(1.2, 3)


@given(any_spectra, positive_sequences())
def test_series_of_reconstruction_sums_to_data_energy(spectra, data):
    g = compute_optimal_filter(spectra)
    np.testing.assert_allclose(sr.range_condition(g, g * data).partial_sums[-1], data @ data)


@given(operator_decays, power_decays, st.sampled_from([-0.2, 0, 0.2]))
def test_image_is_in_range_iff_series_converges(a, b, margin):
    result = sr.range_condition(
        compute_optimal_filter(make_power_law_spectra(len(N), a, b)), N ** -(a + b + 0.5 + margin)
    )
    assert result.verdict == {-0.2: "fails", 0: "undecided", 0.2: "holds"}[margin]
    assert abs(result.decay.exponent - (1 + 2 * margin)) <= result.decay.uncertainty


@given(operator_decays, power_decays)
def test_range_condition_is_stronger_than_source_condition(a, b):
    spectra = make_power_law_spectra(len(N), a, b)
    image = spectra.singular_values / N
    assert sr.range_condition(sr.tikhonov(spectra.singular_values, 1e3), image).verdict == "holds"
    assert sr.range_condition(compute_optimal_filter(spectra), image).verdict == "fails"


@given(operator_decays, power_decays, keys)
def test_range_condition_fails_for_gaussian_images_under_white_noise(a, b, key):
    spectra = make_power_law_spectra(len(N), a, b)
    images = sr.sample(key, spectra, 8).signal
    assert set(sr.range_condition(compute_optimal_filter(spectra), images).verdict) == {"fails"}


def test_counterexample_range_condition_holds_under_smooth_noise():
    spectra = make_power_law_spectra(len(N), 1.0, 2.0, c=4.0)
    images = sr.sample(jax.random.key(0), spectra, 8).signal
    result = sr.range_condition(compute_optimal_filter(spectra), images)
    assert np.all(result.decay.compare_exponent(1) == 1)
    # This filter is 1/2σ. From g alone, it cannot be told from one that cuts off later.
    assert set(result.verdict) == {"undecided"}


def test_counterexample_smooth_image_with_null_space_component():
    assert sr.range_condition(1 / N, N**-4).verdict == "holds"
    assert sr.range_condition(1 / N, N**-4, null_power=1e-6).verdict == "fails"
    assert sr.range_condition(np.where(N == 3, 0, 1 / N), N**-4).verdict == "fails"


def test_verdict_is_undecided_below_min_mode_count():
    assert sr.range_condition([1, 1, 1], [1, 0.1, 0.01]).verdict == "undecided"


def test_verdict_is_undecided_if_late_exponent_crosses_threshold():
    result = sr.range_condition(1 / N, np.sqrt(N**-4 + 1200.0**-4) / N)
    assert result.decay.exponent - result.decay.uncertainty > 1
    assert result.verdict == "undecided"
