"""The supervised filter is a convergent regularization, and each hypothesis is needed."""

import numpy as np
from hypothesis import given, strategies as st
from support import (
    any_spectra,
    compute_optimal_filter,
    log_uniform_floats,
    make_power_law_spectra,
    positive_sequences,
    unpack_spectra,
)

import spectralreg as sr


def compute_image_error(image, spectra, level):
    """Return E‖K⁺f − R(f + η)‖² for the fixed coefficients `image`, at the noise `level`."""
    level_spectra = spectra.with_noise_level(level)
    return sr.risk(
        compute_optimal_filter(level_spectra),
        sr.Spectra(level_spectra.singular_values, image**2, level_spectra.noise_power),
    ).total


@given(any_spectra)
def test_supervised_filter_satisfies_norm_bound(spectra):
    _, power, noise = unpack_spectra(spectra)
    constant = np.min(noise / power) / noise.max()
    bound, result = 1 / (2 * np.sqrt(noise.max() * constant)), sr.assumptions(spectra)
    assert compute_optimal_filter(spectra).max() <= bound * (1 + 1e-12)
    np.testing.assert_allclose([result.constant, result.norm_bound], [constant, bound])


def test_norm_bound_is_attained_at_unit_snr():
    spectra = sr.Spectra([0.5], [4.0], [1.0])
    np.testing.assert_allclose(compute_optimal_filter(spectra), sr.assumptions(spectra).norm_bound)


@given(any_spectra, positive_sequences())
def test_error_vanishes_with_noise_level_for_every_image(spectra, image):
    # The variance is at most δ²Σ1/σ², and the bias is of the order δ⁴.
    level = 1e-12
    assert compute_image_error(image, spectra, level) <= 1.01 * level**2 * np.sum(
        spectra.singular_values**-2
    )


@given(st.floats(0.25, 2), st.floats(1.3, 3), log_uniform_floats(0, 3))
def test_white_noise_and_finite_energy_satisfy_assumptions(a, b, cutoff):
    spectra = make_power_law_spectra(4096, a, b, cutoff ** -(a + b / 2))
    assert sr.assumptions(spectra).verdict == "holds"
    assert sr.continuity(sr.Supervised(), spectra).verdict == "holds"


def test_counterexample_noise_decays_faster_than_signal():
    short_spectra, long_spectra = (
        make_power_law_spectra(modes, 1.0, 2.0, c=5.0) for modes in (512, 4096)
    )
    assert sr.assumptions(long_spectra).noise_dominates.verdict == "fails"
    assert (
        compute_optimal_filter(long_spectra).max()
        > 7.9 * compute_optimal_filter(short_spectra).max()
    )


def test_counterexample_images_of_infinite_energy():
    short_spectra, long_spectra = (
        make_power_law_spectra(modes, 1.0, 0.5, 1e-3) for modes in (4096, 16 * 4096)
    )
    assert sr.assumptions(short_spectra).finite_energy.verdict == "fails"
    assert (
        sr.risk(compute_optimal_filter(long_spectra), long_spectra).total
        > 4 * sr.risk(compute_optimal_filter(short_spectra), short_spectra).total
    )


def test_counterexample_mode_with_zero_training_power():
    sigma, power, noise = unpack_spectra(make_power_law_spectra(4096, 1.0, 2.0))
    is_first_mode = np.arange(4096) == 0
    spectra = sr.Spectra(sigma, np.where(is_first_mode, 0, power), noise)
    assert sr.assumptions(spectra).verdict == "fails"
    assert not sr.convergence(sr.Supervised(), spectra).converges
    np.testing.assert_allclose(compute_image_error(1.0 * is_first_mode, spectra, 1e-14), 1)


def test_counterexample_nonvanishing_noise_supremum():
    # δ must bound every mode, because a mode with constant Δ has a constant error.
    spectra = sr.Spectra([1.0, 1.0], [1.0, 1.0], [1e-20, 1.0])
    assert spectra.noise_level == 1
    np.testing.assert_allclose(sr.risk(compute_optimal_filter(spectra), spectra).total, 1 / 2)
