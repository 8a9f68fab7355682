import jax
import jax.numpy as jnp
import numpy as np
import pytest
import scipy.sparse
from support import assert_close, sample_normal

import spectralreg as sr


def apply_pseudoinverse(operator, data):
    return sr.reconstruct(operator, 1 / operator.singular_values, data)


def test_wide_matrix_gives_minimum_norm_solution():
    operator = sr.from_matrix([[3, 4]])
    assert_close(operator.singular_values, [5])
    assert_close(apply_pseudoinverse(operator, [5]), [0.6, 0.8])


@pytest.mark.parametrize("scale", [1, 1e-8])
def test_rank_is_scale_invariant(scale):
    operator = sr.from_matrix(scale * np.ones((2, 2)))
    assert operator.modes == 1
    assert_close(apply_pseudoinverse(operator, scale * np.array([1, 3])), [1, 1])


def test_zero_rows_do_not_increase_cutoff(float32):
    matrix = np.zeros((10_000, 2), np.float32)
    matrix[0, 0], matrix[1, 1] = 1, 1e-4
    assert_close(apply_pseudoinverse(sr.from_matrix(matrix), matrix.sum(axis=1)), [1, 1], 1e-6)


def test_complex_matrix_uses_conjugate_transpose():
    operator = sr.from_matrix([[1], [1j]])
    assert_close(operator.singular_values, [np.sqrt(2)])
    assert_close(operator.adjoint([1, 1j]), [2])
    assert_close(apply_pseudoinverse(operator, [1, 1j]), [1])
    assert_close(sr.measure_spectra(operator, [[1j]], sr.WhiteNoise(0)).power, [1])


@pytest.mark.parametrize("make_array", [np.array, scipy.sparse.csr_array])
@pytest.mark.parametrize("entry", [np.inf, np.nan])
def test_nonfinite_matrix_raises(make_array, entry):
    with pytest.raises(ValueError, match="NaN or infinity"):
        sr.from_matrix(make_array([[1, entry], [0, 1]]))


def test_oversized_sparse_matrix_raises_before_densification():
    with pytest.raises(ValueError, match="GiB"):
        sr.from_matrix(scipy.sparse.eye_array(10**6))


@pytest.mark.parametrize("angle", [0, 0.6])
def test_equal_singular_values_have_equal_filter_values(angle):
    rotation = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    model = sr.learn(sr.from_matrix(rotation), [[2, 0], [-2, 0]], sr.WhiteNoise(1))
    assert_close(model(rotation @ [1, 1]), [2 / 3, 2 / 3])


def test_from_matrix_supports_jit_and_rejects_grad():
    def compute_solution_sum(matrix):
        operator = sr.from_matrix(matrix)
        return sr.reconstruct(operator, sr.tikhonov(operator.singular_values, 1), [1, 2]).sum()

    assert_close(jax.jit(compute_solution_sum)(2 * jnp.eye(2)), 6 / 5)
    with pytest.raises(ValueError, match="no gradient in the matrix"):
        jax.grad(compute_solution_sum)(2 * jnp.eye(2))


@pytest.mark.parametrize(
    "make_operator",
    [
        lambda seed: sr.from_matrix(sample_normal(5, 4, seed=seed)),
        lambda seed: sr.radon(sr.ParallelBeam((4, 4), views=8, pixel_size=1 + seed)),
    ],
)
def test_operators_of_equal_shape_do_not_retrace(make_operator):
    traces = []

    @jax.jit
    def compute_squared_norm(operator):
        traces.append(operator)
        return (operator(jnp.ones(operator.image_shape)) ** 2).sum()

    assert compute_squared_norm(make_operator(0)) != compute_squared_norm(make_operator(1))
    assert len(traces) == 1
