import jax
import numpy as np
import pytest
from support import compute_optimal_filter, make_power_law_spectra

import spectralreg as sr


def test_infinite_limit_matches_known_filter():
    # With Π = Δ = 1 and σ = 1/n the supervised filter is n/(1 + n²).
    limit = sr.infinite_limit(sr.Supervised(), make_power_law_spectra(4, 1.0, 0.0))
    np.testing.assert_array_equal(limit.modes, [1, 2, 4])
    np.testing.assert_allclose(limit.norm, 0.5)
    np.testing.assert_allclose(limit.variance, [0.25, 0.41, 0.5 + 16 / 289])


@pytest.mark.parametrize(
    ("family", "noise_decay", "verdicts"),
    [
        (sr.Supervised(), 0.0, ("holds", "holds")),
        (sr.Supervised(), 2.0, ("fails", "holds")),
        (sr.Adversarial(), 0.0, ("holds", "fails")),
    ],
)
def test_infinite_limit_verdicts_for_ct_spectra(family, noise_decay, verdicts):
    limit = sr.infinite_limit(family, make_power_law_spectra(2**16, 0.25, 1.5, 0.3, noise_decay))
    assert (limit.bounded_norm.verdict, limit.bounded_variance.verdict) == verdicts


def test_continuum_spectra_match_integrals():
    geometry = sr.ParallelBeam((8, 8), views=12, pixel_size=0.25, model="strip")
    operator, square = sr.radon(geometry), np.ones((1, 8, 8))
    spectra = sr.continuum_spectra(geometry, sr.measure_spectra(operator, square, sr.WhiteNoise(1)))
    np.testing.assert_allclose(spectra.power.sum() + spectra.null_power, 4)
    # ∫∫ (Ku)² is twice the mean of 1/distance over pairs of points, times the area squared.
    expected = 2**3 * (4 * np.arcsinh(1) - 4 / 3 * (2**0.5 - 1))
    energy = (spectra.singular_values**2 * spectra.power).sum()
    np.testing.assert_allclose(energy, expected, rtol=(1 / 8) ** 2)


def test_filter_network_interpolates_between_noise_levels(float32):
    spectra = make_power_law_spectra(256, 1.0, 2.0, 1e-2)
    network = sr.fit_filter_network(jax.random.key(0), spectra, [3e-3, 3e-2], steps=300)
    network_risk, min_risk = (
        sr.risk(g, spectra).total
        for g in (network(spectra.singular_values, 1e-2), compute_optimal_filter(spectra))
    )
    assert 10 * np.log10(network_risk / min_risk) < 0.3


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda spectra: sr.excess_risk(spectra, 0), "at least 1"),
        (lambda spectra: sr.images_needed(spectra, 0), "positive"),
        (lambda spectra: sr.images_needed(spectra, 0.1, "lsq"), "Choose from"),
        (lambda spectra: sr.fit_filter_network(jax.random.key(0), spectra, [0]), "positive"),
    ],
)
def test_invalid_argument_raises_value_error(call, message):
    with pytest.raises(ValueError, match=message):
        call(make_power_law_spectra(4, 1.0, 2.0))
