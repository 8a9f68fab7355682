"""Supervised reconstructions are smoother than the images."""

import numpy as np
from hypothesis import given
from support import (
    any_spectra,
    assert_mean,
    compute_optimal_filter,
    distributions,
    keys,
    make_power_law_spectra,
    positive_sequences,
)

import spectralreg as sr


@given(any_spectra, positive_sequences(), keys, distributions)
def test_reconstructed_power_matches_simulation(spectra, g, key, distribution):
    samples = sr.sample(key, spectra, 4000, distribution=distribution)
    squares = (g * np.asarray(samples.data)) ** 2
    assert_mean(squares, sr.reconstructed_power(g, spectra))
    np.testing.assert_allclose(sr.reconstructed_power(g, samples), squares.mean(axis=0))


@given(any_spectra)
def test_supervised_power_deficit_equals_mode_risk(spectra):
    g = compute_optimal_filter(spectra)
    output_power = sr.reconstructed_power(g, spectra)
    assert np.all(output_power < spectra.power)
    np.testing.assert_allclose(
        output_power + sr.risk(g, spectra).per_mode, spectra.power, rtol=1e-12
    )


def test_counterexample_adversarial_ct_tail_power_exceeds_image_power():
    spectra = make_power_law_spectra(4096, 0.25, 1.5, 0.1)
    g = sr.analytic_filter(sr.Adversarial(), spectra)
    assert np.all((sr.reconstructed_power(g, spectra) > spectra.power)[2048:])


def test_counterexample_noise_level_above_training_level():
    trained = sr.Spectra([1.0], [1.0], [1.0])
    power = sr.reconstructed_power(compute_optimal_filter(trained), trained.with_noise_level(3.0))
    np.testing.assert_allclose(power, 10 / 4)
