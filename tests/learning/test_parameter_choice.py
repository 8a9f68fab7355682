import jax
import numpy as np
import pytest
from support import assert_close, sample_normal, to_dense_matrix

import spectralreg as sr


def choose_rank_one_alpha(rule, variance=None):
    noise = None if variance is None else sr.WhiteNoise(np.sqrt(variance))
    return sr.choose_alpha(sr.from_matrix([[1], [0]]), [2, 1], rule, noise)


def test_rules_match_closed_form():
    assert_close(choose_rank_one_alpha("gcv"), 1 / 3)
    assert_close(choose_rank_one_alpha("upre", 1), 1 / 3)
    assert_close(choose_rank_one_alpha("discrepancy", 1), 1)


def test_data_below_noise_level_reconstruct_to_zero():
    operator = sr.from_matrix([[1], [0]])
    g = sr.tikhonov(operator.singular_values, choose_rank_one_alpha("discrepancy", 5 / 2))
    assert abs(sr.reconstruct(operator, g, [2, 1])) < 1e-12


def test_unattainable_discrepancy_raises():
    with pytest.raises(ValueError, match="has no solution"):
        choose_rank_one_alpha("discrepancy", 0.5 / 2)


@pytest.mark.parametrize("rule", ["gcv", "upre", "l-curve", "discrepancy"])
def test_rules_match_dense_grid_search(rule):
    operator, solution, _ = sr.classical_problem("phillips", 40)
    matrix, noise = to_dense_matrix(operator), sr.WhiteNoise(0.05)
    data = matrix @ solution + 0.05 * sample_normal(3, 40)
    alphas = jax.jit(sr.choose_alpha, static_argnums=2)(operator, data, rule, noise)

    t = np.linspace(-12, 3, 751)
    inverses = np.linalg.solve(matrix.T @ matrix + np.exp(t)[:, None, None] * np.eye(40), matrix.T)
    degrees_of_freedom = np.trace(matrix @ inverses, axis1=1, axis2=2)
    for alpha, measurement in zip(alphas, np.asarray(data), strict=True):
        images = inverses @ measurement
        residual = ((images @ matrix.T - measurement) ** 2).sum(axis=1)
        x, y = (np.gradient(np.log(values)) for values in (residual, (images**2).sum(axis=1)))
        cost = {
            "gcv": residual / (40 - degrees_of_freedom) ** 2,
            "upre": residual + 2 * 0.05**2 * degrees_of_freedom,
            "discrepancy": abs(residual - 40 * 0.05**2),
            "l-curve": (np.gradient(x) * y - x * np.gradient(y)) / (x**2 + y**2) ** 1.5,
        }[rule]
        assert abs(np.log(alpha) - t[cost.argmin()]) <= t[1] - t[0]


def test_choose_alpha_is_scale_invariant_in_float32(float32):
    for gain, data_scale in [(1e-12, 1e12), (1e12, 1e-12)]:
        alpha = sr.choose_alpha(sr.from_matrix([[gain], [0]]), [2 * data_scale, data_scale], "gcv")
        assert_close(alpha / gain**2, 1 / 3, 1e-5)


def test_missing_noise_raises():
    with pytest.raises(ValueError, match="requires noise"):
        choose_rank_one_alpha("upre")
