"""Choose Tikhonov's α from the data."""

from collections.abc import Callable
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Float, Shaped

from spectralreg._checks import ArrayLike, as_array_with_trailing_shape, is_traced, validate_choice
from spectralreg._numerics import flatten_batch, matmul, replace_nonpositive
from spectralreg.learning.residuals import compute_data_energies
from spectralreg.noise.base import Noise, check_noise
from spectralreg.operators.operator import Operator, check_operator

_RULES = ("gcv", "discrepancy", "l-curve", "upre")
_GRID_POINTS = 96


def choose_alpha(
    operator: Operator, data: Shaped[ArrayLike, " ..."], rule: str, noise: Noise | None = None
) -> Float[Array, "*batch"]:
    """Choose the α of `tikhonov` for each measurement in `data`.

    Args:
        operator: K, with its SVD.
        data: noisy measurements of shape (*batch, *data_shape).
        rule: "gcv" minimizes the generalized cross-validation score. "l-curve" maximizes the
            curvature of the L-curve. "upre" minimizes the unbiased predictive risk estimate.
            "discrepancy" equates the residual energy to that of `noise`, and returns ∞, which gives
            u = 0, if the energy of the data is no larger.
        noise: required for "discrepancy" and "upre", which treat it as white with its mean
            variance.

    Returns:
        α for each measurement, with the implicit derivative of its rule. Under `jit` it is NaN
        where no α satisfies the discrepancy principle.

    Raises:
        TypeError: if `operator` has no SVD, or `noise` is not a noise model.
        ValueError: if `rule` is unknown, requires a missing `noise` or cannot determine α, or if
            `data` is not finite or of the wrong shape.

    Examples:
        >>> operator = sr.from_matrix(np.array([[1.0], [0.0]]))
        >>> print(f"{sr.choose_alpha(operator, np.array([2.0, 1.0]), 'gcv'):.2f}")
        0.33
    """
    check_operator(operator)
    data = as_array_with_trailing_shape(data, operator.data_shape, "data")
    if validate_choice(rule, _RULES, "rule") in ("discrepancy", "upre"):
        if noise is None:
            raise ValueError(
                f"rule={rule!r} requires noise, got None. Pass noise=estimate_noise(...)."
            )
        check_noise(noise)
    elif not (
        operator.redundancy or is_traced(operator) or np.ptp(np.asarray(operator.singular_values))
    ):
        raise ValueError(
            f"rule={rule!r} cannot determine alpha when all singular values are equal and "
            'operator.redundancy is 0. Use rule="upre".'
        )
    alpha = _compute_alpha(operator, data, noise, rule)
    if not is_traced(alpha) and np.isnan(np.asarray(alpha)).any():
        raise ValueError(
            f"rule={rule!r} has no solution: the residual exceeds the noise even at alpha=0. "
            "The level of noise is too low, or operator does not match data."
        )
    return alpha


@partial(jax.jit, static_argnames="rule")
def _compute_alpha(operator: Operator, data: Array, noise: Noise | None, rule: str) -> Array:
    batch_shape = data.shape[: -len(operator.data_shape)]
    data = data.reshape(-1, *operator.data_shape)
    # Dividing by σ₁ and by the largest entry of each measurement avoids float32 overflow.
    sigma = operator.singular_values
    unit = replace_nonpositive(abs(flatten_batch(data)).max(axis=1))
    energies, residual_energy = compute_data_energies(operator, (data.T / unit).T)
    variance = jnp.zeros_like(unit)
    if noise is not None:
        variance = jax.vmap(lambda row: noise.variance(row).mean())(data) / unit / unit
    find_log_alpha = partial(_find_log_alpha, rule, (sigma / sigma[0]) ** 2, operator.redundancy)
    log_alpha = jax.vmap(find_log_alpha)(energies, residual_energy, variance)
    return (sigma[0] ** 2 * jnp.exp(log_alpha)).reshape(batch_shape)


def _find_log_alpha(
    rule: str,
    sigma_squared: Array,
    redundancy: int,
    energies: Array,
    residual_energy: Array,
    variance: Array,
) -> Array:
    """Return t = log(α/σ₁²) for one measurement. `sigma_squared` is (σ/σ₁)²."""

    def compute_damping(t: Array) -> Array:
        """Return 1 − σg at α = exp(t)."""
        return 1 / (1 + sigma_squared * jnp.exp(-t))

    def compute_residual(t: Array) -> Array:
        return matmul(energies, compute_damping(t) ** 2) + residual_energy

    def compute_log_norm(t: Array) -> Array:
        return jnp.log(matmul(energies, sigma_squared * compute_damping(t) ** 2)) - 2 * t

    def compute_curvature(t: Array) -> Array:
        x = _make_derivative(lambda t: jnp.log(compute_residual(t)))
        y = _make_derivative(compute_log_norm)
        cross_product = x(t) * _make_derivative(y)(t) - _make_derivative(x)(t) * y(t)
        return cross_product / (x(t) ** 2 + y(t) ** 2) ** 1.5

    log_min = jnp.log(jnp.maximum(sigma_squared[-1], jnp.finfo(sigma_squared.dtype).eps ** 2))
    if rule == "discrepancy":
        target = (len(sigma_squared) + redundancy) * variance
        root = _find_root(
            lambda t: compute_residual(t) - target, log_min - 40, jnp.full_like(log_min, 40)
        )
        root = jnp.where(
            residual_energy > target, jnp.nan, jnp.where(residual_energy == target, -jnp.inf, root)
        )
        return jnp.where(energies.sum() + residual_energy <= target, jnp.inf, root)

    cost = {
        "gcv": lambda t: compute_residual(t) / (redundancy + compute_damping(t).sum()) ** 2,
        "upre": lambda t: compute_residual(t) - 2 * variance * compute_damping(t).sum(),
        "l-curve": lambda t: -compute_curvature(t),
    }[rule]
    # `cost` has several local minima, so a grid search brackets the global one for the bisection.
    margin = 4 if rule == "l-curve" else 12
    grid = jnp.linspace(log_min - margin, margin, _GRID_POINTS, dtype=sigma_squared.dtype)
    grid_minimizer = grid[jnp.argmin(jnp.nan_to_num(jax.lax.map(cost, grid), nan=jnp.inf))]
    spacing = grid[1] - grid[0]
    return _find_root(_make_derivative(cost), grid_minimizer - spacing, grid_minimizer + spacing)


def _make_derivative(function: Callable[[Array], Array]) -> Callable[[Array], Array]:
    return lambda t: jax.jvp(function, (t,), (jnp.ones_like(t),))[1]


def _find_root(increasing_function: Callable[[Array], Array], low: Array, high: Array) -> Array:
    """Return the root of `increasing_function` in [`low`, `high`], with its implicit derivative."""

    def bisect(function: Callable[[Array], Array], _: Array) -> Array:
        def halve_interval(_: int, bounds: tuple[Array, Array]) -> tuple[Array, Array]:
            middle = (bounds[0] + bounds[1]) / 2
            is_above_root = function(middle) > 0
            return jnp.where(is_above_root, bounds[0], middle), jnp.where(
                is_above_root, middle, bounds[1]
            )

        step_count = jnp.finfo(low.dtype).nmant + 4
        lower, upper = jax.lax.fori_loop(0, step_count, halve_interval, (low, high))
        return (lower + upper) / 2

    def solve_tangent(linearization: Callable[[Array], Array], value: Array) -> Array:
        slope = linearization(jnp.ones_like(value))
        return value * jnp.where(has_root & (slope != 0), 1 / jnp.where(slope != 0, slope, 1), 0)

    has_root = (increasing_function(low) <= 0) & (increasing_function(high) > 0)
    root = jax.lax.custom_root(increasing_function, low, bisect, solve_tangent)
    # Without a root the result is an end of the interval, and moves with it.
    return root + jnp.where(
        has_root, 0, _get_tangent(jnp.where(root - low < high - root, low, high))
    )


def _get_tangent(value: Array) -> Array:
    """Return zero, with the derivative of `value`."""
    return value - jax.lax.stop_gradient(value)
