"""Bregman iteration, which restores the contrast that a regularizer removes."""

from dataclasses import replace

import equinox as eqx
import jax
import jax.numpy as jnp
from jax import Array
from jaxtyping import Real, Shaped

from spectralreg._checks import ArrayLike, as_array_with_trailing_shape, as_positive_integer
from spectralreg._gradients import forbid_gradient
from spectralreg._numerics import abs_squared
from spectralreg.noise.base import Noise, check_noise
from spectralreg.nonlinear.variational import AnyRegularizer, Solution, solve
from spectralreg.operators.linear_map import LinearMap, check_linear_map


def bregman(
    operator: LinearMap,
    data: Shaped[ArrayLike, " ..."],
    regularizer: AnyRegularizer,
    alpha: Real[ArrayLike, "*#batch"],
    noise: Noise | None = None,
    *,
    iterations: int = 50,
    tolerance: Real[ArrayLike, ""] = 1e-4,
    max_iterations: int = 20_000,
) -> Solution:
    """Run Bregman iteration: call `solve` repeatedly, adding each residual to the data.

    uₖ₊₁ = argmin ‖Ku − fₖ‖² + αJ(u) and fₖ₊₁ = fₖ + f − Kuₖ₊₁, with f₀ = f.

    Osher et al., An iterative regularization method for total variation-based image restoration
    (2005).

    Args:
        operator: K. It needs no SVD.
        data: measurements f of shape (*batch, *data_shape).
        regularizer: J, as in `solve`. It must be convex.
        alpha: α, which broadcasts against the batch axes. Choose it several times larger than for
            `solve`.
        noise: the noise model for the discrepancy principle: the iteration stops when ‖Ku − f‖² is
            at most the expected noise energy. If None, all `iterations` are run.
        iterations: the maximum number of calls of `solve`.
        tolerance: passed to `solve`.
        max_iterations: passed to `solve`.

    Returns:
        A `Solution` whose `objective` is ‖Ku − f‖² and whose `iterations` counts the calls of
        `solve`. `converged` is false if any call did not converge, or the residual still
        exceeds `noise`.

    Raises:
        TypeError: if `operator`, `regularizer` or `noise` has the wrong type, or the result is
            differentiated.
        ValueError: if `iterations` is not a positive integer, or `solve` rejects an argument.

    Examples:
        `solve` reduces this step to 0.25 and 0.75. The second iteration restores it.

        >>> identity, step = sr.diagonal(np.ones(8)), np.repeat([0.0, 1.0], 4)
        >>> tv = nonlinear.TotalVariation()
        >>> solution = nonlinear.bregman(identity, step, tv, 2.0, sr.WhiteNoise(0.1))
        >>> print(solution.iterations, f"{np.ptp(solution.image):.2f}")
        2 1.00
    """
    check_linear_map(operator)
    if noise is not None:
        check_noise(noise)
    max_outer_iterations = jnp.asarray(as_positive_integer(iterations, "iterations"))
    data = as_array_with_trailing_shape(data, operator.data_shape, "data")
    options = {"tolerance": tolerance, "max_iterations": max_iterations}
    initial_solution = solve(operator, data, regularizer, alpha, **options)
    problem = operator, data, regularizer, jnp.asarray(alpha)
    noise = forbid_gradient(noise, "bregman has no gradient in noise, which only stops it.")
    return _iterate_bregman(*problem, noise, max_outer_iterations, initial_solution, options)


@eqx.filter_jit
def _iterate_bregman(
    operator: LinearMap,
    data: Array,
    regularizer: AnyRegularizer,
    alpha: Array,
    noise: Noise | None,
    max_outer_iterations: Array,
    initial_solution: Solution,
    options: dict,
) -> Solution:
    axes = tuple(range(-len(operator.data_shape), 0))
    max_residual = -1
    if noise is not None:
        mean_variance = jnp.broadcast_to(noise.variance(data), data.shape).mean(axes)
        max_residual = operator.measurement_count * mean_variance
    data = operator.mask_unmeasured(data)

    def evaluate_solution(solution: Solution, iteration: Array) -> tuple[Solution, Array]:
        residual = data - operator(solution.image)
        misfit = abs_squared(residual).sum(axes)
        iteration_counts = jnp.full_like(solution.iterations, iteration)
        return Solution(solution.image, misfit, solution.converged, iteration_counts), residual

    def is_unfinished(carry: tuple[Solution, Array]) -> Array:
        is_above_noise = (carry[0].objective > max_residual).any()
        return is_above_noise & (carry[0].iterations.max() < max_outer_iterations)

    def run_iteration(carry: tuple[Solution, Array]) -> tuple[Solution, Array]:
        previous, accumulated_residual = carry
        target = data + accumulated_residual
        solution = solve(operator, target, regularizer, alpha, start=previous.image, **options)
        solution = replace(solution, converged=solution.converged & previous.converged)
        current, residual = evaluate_solution(solution, previous.iterations.max() + 1)
        is_finished = previous.objective <= max_residual

        def select_rows(old_value: Array, new_value: Array) -> Array:
            mask = jnp.expand_dims(is_finished, range(is_finished.ndim, old_value.ndim))
            return jnp.where(mask, old_value, new_value)

        return jax.tree.map(select_rows, carry, (current, accumulated_residual + residual))

    initial_carry = evaluate_solution(initial_solution, jnp.asarray(1))
    final = jax.lax.while_loop(is_unfinished, run_iteration, initial_carry)[0]
    converged = final.converged & (noise is None or final.objective <= max_residual)
    return Solution(final.image, final.objective, converged, final.iterations)
