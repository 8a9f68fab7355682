"""Composition, scaling, adjoints, stacks and adapters, against dense matrices."""

import jax
import jax.numpy as jnp
import lineax as lx
import numpy as np
import pytest
from support import assert_close, sample_normal, to_dense_matrix

import spectralreg as sr
from spectralreg import nonlinear

SHAPE = (4, 6)
BLUR = sr.convolution(sample_normal(2, 3), SHAPE)
REFLECTING = sr.convolution(sr.gaussian_kernel(0.5), SHAPE, "reflect")
FOURIER = sr.masked_fourier(sample_normal(*SHAPE) > 0)
WEIGHTS = sr.diagonal(sample_normal(*SHAPE, seed=1))
PROJECTOR = sr.ParallelBeam(SHAPE, views=3)


@pytest.mark.parametrize(
    ("outer", "inner", "has_svd"),
    [
        (BLUR, sr.convolution([[1], [3]], SHAPE), True),
        (REFLECTING, REFLECTING, True),
        (WEIGHTS, FOURIER, True),
        (FOURIER.H, FOURIER, True),
        (FOURIER, FOURIER.H, True),
        (FOURIER, WEIGHTS, False),
        (BLUR, REFLECTING, False),
        (BLUR.H, WEIGHTS, False),
        (PROJECTOR, BLUR, False),
    ],
)
def test_composition_is_the_matrix_product(outer, inner, has_svd):
    product = outer @ inner
    assert_close(to_dense_matrix(product), to_dense_matrix(outer) @ to_dense_matrix(inner))
    assert isinstance(product, sr.Operator) == has_svd


@pytest.mark.parametrize("operand", [FOURIER, PROJECTOR])
@pytest.mark.parametrize("factor", [-2, np.float32(0.5), 1j, jnp.array(3.0)])
def test_scaling_and_adjoint_preserve_svd(operand, factor):
    result = (factor * operand).H
    assert_close(to_dense_matrix(result), np.conj(factor * to_dense_matrix(operand)).T)
    assert isinstance(result, sr.Operator) == isinstance(operand, sr.Operator)


@pytest.mark.parametrize(
    ("second_map", "data_shape"), [(FOURIER, (2, *SHAPE)), (PROJECTOR, (24 + 27,))]
)
def test_stack_is_the_block_matrix(second_map, data_shape):
    stack, images = sr.stack_maps(BLUR, second_map), sample_normal(2, 3, *SHAPE)
    assert stack.data_shape == data_shape
    assert_close(to_dense_matrix(stack), np.vstack([*map(to_dense_matrix, (BLUR, second_map))]))
    assert_close(stack.split_data(stack(images))[1], second_map(images))


def test_solve_on_a_stack_ignores_unmeasured_entries():
    differences = sr.FunctionMap(lambda image: jnp.diff(image, axis=1), SHAPE)
    stack = sr.stack_maps(2 * FOURIER, differences)
    data, matrix = sample_normal(*stack.data_shape, dtype=complex), to_dense_matrix(stack)
    solution = nonlinear.solve(stack, data, lambda u: jnp.vdot(u, u).real, 0.5, tolerance=1e-9)
    expected = np.linalg.solve(matrix.conj().T @ matrix + 0.5 * np.eye(24), matrix.conj().T @ data)
    assert_close(solution.image.ravel(), expected, 1e-7)
    residual = (matrix @ expected - data)[matrix.any(axis=1)]
    assert_close(
        solution.objective, np.vdot(residual, residual) + np.vdot(expected, expected) / 2, 1e-7
    )


def test_gradients_with_respect_to_factor_and_function_leaves():
    def compute_sum(factor, weights):
        function = jax.tree_util.Partial(jnp.multiply, weights)
        return (factor * sr.FunctionMap(function, (2,))).adjoint(jnp.array([1.0, 2.0])).sum()

    compute_gradients = jax.jit(jax.grad(compute_sum, (0, 1)))
    factor_gradient, weights_gradient = compute_gradients(3.0, jnp.array([5.0, 7.0]))
    assert_close(factor_gradient, 19)
    assert_close(weights_gradient, [3, 6])


def test_function_map_is_matrix_free():
    operator = sr.FunctionMap(jnp.cumsum, (10**6,))
    assert_close(operator.adjoint(np.ones(10**6)), np.arange(10**6, 0, -1))


@pytest.mark.parametrize("operator", [PROJECTOR.H, FOURIER @ BLUR], ids=["real", "complex"])
def test_lineax_solves_least_squares(operator):
    matrix = to_dense_matrix(operator)
    data = jnp.array(
        sample_normal(
            *operator.data_shape,
            dtype=complex if operator.data_shape == operator.image_shape else float,
        )
    )
    solution = lx.linear_solve(sr.to_lineax(operator), data, lx.LSMR(1e-12, 1e-12, max_steps=1000))
    assert_close(solution.value.ravel(), np.linalg.lstsq(matrix, data.ravel())[0], 1e-8)


def test_lineax_transpose_uses_the_adjoint_and_no_scatter():
    transpose = sr.to_lineax(PROJECTOR).T
    assert "scatter" not in str(jax.make_jaxpr(transpose.mv)(jnp.ones(PROJECTOR.data_shape)))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: BLUR @ PROJECTOR, r"got \(3, 9\) and \(4, 6\)"),
        (lambda: BLUR @ np.ones(SHAPE), "call it"),
        (lambda: BLUR * BLUR, "A @ B"),
        (lambda: np.ones(SHAPE) * BLUR, "diagonal"),
        (lambda: sr.stack_maps(BLUR, PROJECTOR.H), "same image_shape"),
        (lambda: sr.stack_maps([BLUR]), r"maps\[0\] must be a LinearMap"),
        (lambda: sr.FunctionMap(jnp.abs, SHAPE), "not linear"),
        (lambda: sr.FunctionMap(jnp.gradient, SHAPE), "one array"),
        (lambda: sr.from_lineax(BLUR), "Lineax operator"),
        (lambda: sr.learn(PROJECTOR @ BLUR, np.ones(SHAPE), sr.WhiteNoise(1)), "from_function"),
    ],
)
def test_invalid_operands_raise(call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call()
