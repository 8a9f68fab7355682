"""Each filter is compared with the method that it models, applied to a dense matrix."""

import jax
import numpy as np
import pytest
from hypothesis import given, strategies as st
from support import (
    MODES,
    assert_close,
    keys,
    log_uniform_floats,
    make_power_law_spectra,
    positive_sequences,
    sample_normal,
)

import spectralreg as sr

MODE_COUNT = 2**16
MATRIX, DATA = sample_normal(2 * MODES, MODES) / 4, sample_normal(2 * MODES, seed=1)
LEFT, SIGMA, RIGHT = np.linalg.svd(MATRIX, full_matrices=False)


def reconstruct_image(family, power, noise_power):
    g = np.asarray(sr.analytic_filter(family, sr.Spectra(SIGMA, power, noise_power)))
    return (DATA @ LEFT * g) @ RIGHT


def make_denoiser_matrix(power, noise_power):
    covariance = RIGHT.T * power @ RIGHT
    return covariance @ np.linalg.inv(covariance + noise_power * np.eye(MODES))


@given(positive_sequences(), log_uniform_floats(-2, 0), log_uniform_floats(-1, 1))
def test_post_processing_matches_denoised_pseudoinverse(power, level, scale):
    expected = make_denoiser_matrix(power, scale**2 * level) @ np.linalg.lstsq(MATRIX, DATA)[0]
    assert_close(reconstruct_image(sr.PostProcessing(scale), power, level), expected, 1e-10)


@given(
    positive_sequences(),
    log_uniform_floats(-2, 0),
    log_uniform_floats(-1, 1),
    log_uniform_floats(-1, 0),
)
def test_plug_and_play_satisfies_fixed_point_equation(power, level, scale, step):
    image = reconstruct_image(sr.PlugAndPlay(step, scale), power, level)
    gradient_step = image - step * MATRIX.T @ (MATRIX @ image - DATA)
    assert_close(make_denoiser_matrix(power, scale**2 * level) @ gradient_step, image, 1e-10)


@given(
    positive_sequences(),
    log_uniform_floats(-2, 0),
    log_uniform_floats(-1, 1),
    st.sampled_from([1, 7]),
)
def test_bregman_filter_matches_subgradient_iteration(power, level, step, iterations):
    hessian, subgradient = RIGHT.T * (level / power) @ RIGHT, np.zeros(MODES)
    for _ in range(iterations):
        system = step * MATRIX.T @ MATRIX + hessian
        image = np.linalg.solve(system, step * MATRIX.T @ DATA + subgradient)
        subgradient -= step * MATRIX.T @ (MATRIX @ image - DATA)
    family = sr.Bregman(sr.Supervised(), iterations, step)
    assert_close(reconstruct_image(family, power, level), image, 1e-10)


@given(st.floats(0.25, 1), st.sampled_from([-0.4, 0.4]))
def test_post_processing_converges_only_for_smooth_images(a, margin):
    b, family = 2 * a + 1 + margin, sr.PostProcessing()
    problems = [
        make_power_law_spectra(MODE_COUNT, a, b, cutoff ** (-b / 2)) for cutoff in (30, 300)
    ]
    high_noise_risk, low_noise_risk = (
        sr.risk(sr.analytic_filter(family, spectra), spectra).total for spectra in problems
    )
    assert (
        (low_noise_risk < high_noise_risk)
        == sr.convergence(family, problems[0]).converges
        == (margin > 0)
    )


@given(st.floats(0.5, 1), st.floats(2, 3), st.sampled_from([-0.4, 0.4]))
def test_post_processing_continuity_depends_on_noise_decay(a, b, margin):
    truncated, full = (
        sr.continuity(
            sr.PostProcessing(), make_power_law_spectra(mode_count, a, b, c=b - a + margin)
        )
        for mode_count in (4096, MODE_COUNT)
    )
    assert full.verdict == ("fails" if margin > 0 else "holds")
    assert (full.norm > 2 * truncated.norm) == (margin > 0)


@pytest.mark.parametrize(
    "family", [sr.PostProcessing(), sr.PlugAndPlay(0.5), sr.Bregman(sr.Supervised(), 7)]
)
@given(st.floats(0.25, 0.5), st.floats(3.5, 4))
def test_measured_rate_matches_predicted_rate(family, a, b):
    result = sr.convergence(
        family, make_power_law_spectra(MODE_COUNT, a, b), np.logspace(-2, -16, 29)
    )
    assert abs(result.measured_rate - result.predicted_rate) < 0.02


@given(keys, log_uniform_floats(-1, 4))
def test_filter_network_converges_for_arbitrary_weights(key, weight_scale):
    network = sr.fit_filter_network(key, make_power_law_spectra(8, 1.0, 2.0), [0.1], steps=1)
    layers = jax.tree.map(
        lambda w: weight_scale * w if isinstance(w, jax.Array) else w, network.layers
    )
    network = sr.FilterNetwork(layers, network.sigma_unit, network.noise_unit)
    sigma, levels = np.logspace(3, -30, 67), np.logspace(0, -40, 9)
    g = np.asarray(network(sigma, levels))
    bound = 1 / (2 * np.sqrt(1e-6 * levels / network.noise_unit) * network.sigma_unit)
    assert np.all((g >= 0) & (g <= bound[:, None]) & (sigma * g <= 1 + 1e-15))
    assert (levels[-1] * g[-1]).max() < 1e-15
    np.testing.assert_allclose((sigma * g[-1])[sigma > 1e-12], 1, rtol=1e-12)
