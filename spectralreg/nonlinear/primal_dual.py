"""Minimize Σ wᵢφᵢ(Lᵢx) by the relaxed primal-dual hybrid gradient method.

Every block of x and of the dual variable y has its own step size, proportional to the distance that
it moved in the last epoch. Epochs grow longer, so the step sizes stabilize. The rows of a batch are
independent problems.

Chambolle and Pock, A first-order primal-dual algorithm for convex problems (2011).
"""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from spectralreg._numerics import matmul, replace_nonpositive
from spectralreg.nonlinear.penalties import (
    Penalty,
    broadcast_per_row,
    compute_row_norms,
    get_zero_level,
    sum_rows,
)

type Blocks = tuple[Array, ...]

# Closer to 2, the dual variable of the data term oscillates with little damping.
_RELAXATION = 1.6
# The length of an epoch is the number of completed iterations divided by _EPOCH_DIVISOR.
_MIN_EPOCH_LENGTH, _EPOCH_DIVISOR = 10, 4


class Problem(NamedTuple):
    """The objective Σ wᵢφᵢ(Lᵢx).

    Attributes:
        forward: L, which maps the blocks of x to the blocks Lᵢx.
        adjoint: L*.
        norms: bounds on the norms of the blocks of L, of shape (dual blocks, primal blocks).
        penalties: the φᵢ.
        weights: the wᵢ, each with one entry per row.
        lower_bound: the constraint on the first block of x, if any.
    """

    forward: Callable[[Blocks], Blocks]
    adjoint: Callable[[Blocks], Blocks]
    norms: Array
    penalties: tuple[Penalty, ...]
    weights: Blocks
    lower_bound: Array | None

    def compute_objective(self, x: Blocks) -> Array:
        parts = zip(self.penalties, self.weights, self.forward(x), strict=True)
        return jnp.stack([weight * penalty(values) for penalty, weight, values in parts]).sum(0)


class _State(NamedTuple):
    x: Blocks
    y: Blocks
    primal_step_scales: Array
    dual_step_scales: Array
    objective: Array
    converged: Array
    iterations: Array


def minimize_objective(
    problem: Problem, start: Blocks, tolerance: Array, max_iterations: Array
) -> tuple[Blocks, Array, Array, Array]:
    """Return the minimizer, the objective, the convergence flag and the iterations.

    `problem` must be normalized: the data have a root mean square of 1, and the first block of L
    has a norm of 1.
    """
    duals = jax.tree.map(jnp.zeros_like, problem.forward(start))
    row_count, dtype = len(start[0]), start[0].real.dtype

    def estimate_step_scales(blocks: Blocks, magnitudes: Blocks) -> Array:
        entry_counts = jnp.array([block[0].size for block in blocks], dtype)
        return jnp.stack(magnitudes, axis=1).clip(1e-6, 1) * jnp.sqrt(entry_counts)

    ones = jnp.ones(row_count, dtype)
    step_scales = (
        estimate_step_scales(start, (ones,) * len(start)),
        estimate_step_scales(duals, (ones / 10, *problem.weights[1:])),
    )
    state = _State(start, duals, *step_scales, ones, ones < 0, jnp.zeros(row_count, jnp.int32))

    def is_unfinished(state: _State) -> Array:
        return ~state.converged.all() & (state.iterations.max() < max_iterations)

    def advance_epoch(old: _State) -> _State:
        completed = old.iterations.max()
        epoch_length = jnp.minimum(
            jnp.maximum(completed // _EPOCH_DIVISOR, _MIN_EPOCH_LENGTH), max_iterations - completed
        )
        new = _run_epoch(problem, old, epoch_length.astype(jnp.int32), tolerance)
        return jax.tree.map(
            lambda a, b: jnp.where(broadcast_per_row(old.converged, a), a, b), old, new
        )

    final = jax.lax.while_loop(is_unfinished, advance_epoch, state)
    return final.x, final.objective, final.converged, final.iterations


def _run_epoch(problem: Problem, state: _State, epoch_length: Array, tolerance: Array) -> _State:
    # By Schur's test, these step sizes satisfy the convergence condition for any positive scales.
    taus = tuple((state.primal_step_scales / matmul(state.dual_step_scales, problem.norms)).T)
    sigmas = tuple((state.dual_step_scales / matmul(state.primal_step_scales, problem.norms.T)).T)

    def take_step(x: Blocks, y: Blocks) -> tuple[Blocks, Blocks, Blocks]:
        next_x = _add_scaled(x, problem.adjoint(y), tuple(-tau for tau in taus))
        if problem.lower_bound is not None:
            next_x = (jnp.maximum(next_x[0], problem.lower_bound), *next_x[1:])
        extrapolated = jax.tree.map(lambda a, b: 2 * b - a, x, next_x)
        prox_inputs = _add_scaled(y, problem.forward(extrapolated), sigmas)
        parts = zip(problem.penalties, prox_inputs, sigmas, problem.weights, strict=True)
        next_y = tuple(penalty.apply_conjugate_prox(*arguments) for penalty, *arguments in parts)
        return next_x, next_y, prox_inputs

    def take_relaxed_step(_: Array, old: tuple[Blocks, Blocks]) -> tuple[Blocks, Blocks]:
        return jax.tree.map(lambda a, b: a + _RELAXATION * (b - a), old, take_step(*old)[:2])

    last_x, last_y = jax.lax.fori_loop(1, epoch_length, take_relaxed_step, (state.x, state.y))
    x, y, prox_inputs = take_step(last_x, last_y)
    x_distances, y_distances = _compute_distances(x, state.x), _compute_distances(y, state.y)

    # The objective exceeds its minimum by at most the Bregman distances of the φᵢ, from the points
    # at which y is a subgradient, plus the primal residual times the distance to the minimizer.
    values, contrast, gap = [], 0, 0
    parts = problem.penalties, problem.weights, problem.forward(x), y, prox_inputs, sigmas
    for penalty, weight, actual, dual, prox_input, sigma in zip(*parts, strict=True):
        subgradient_point = (prox_input - dual) / broadcast_per_row(sigma, dual)
        values.append(weight * penalty(actual))
        contrast += weight * penalty.measure_contrast(actual)
        gap += weight * (penalty(actual) - penalty(subgradient_point))
        gap -= sum_rows((dual.conj() * (actual - subgradient_point)).real)
    objective, residual_norms = (
        jnp.stack(values).sum(axis=0),
        _compute_residual_norms(problem, x, y),
    )
    gap = abs(gap) + _EPOCH_DIVISOR * (residual_norms * x_distances).sum(axis=1)
    max_gap = tolerance * contrast + 4 * jnp.finfo(gap.dtype).eps * objective

    # A weak regularizer moves x so slowly that `x_distances` underestimates the distance. So the
    # residual must also be small against its subgradient, unless its value is negligible.
    subgradient_bound = matmul(_compute_block_norms(y[1:]), problem.norms[1:, 0])
    is_balanced = residual_norms[:, 0] <= jnp.sqrt(tolerance) * subgradient_bound
    is_balanced |= objective - values[0] <= max_gap
    is_minimal = jnp.isfinite(gap) & (gap <= max_gap) & is_balanced

    image_norms = jnp.maximum(compute_row_norms(x[0]), 1e-2 * y[0][0].size ** 0.5)
    is_stationary = x_distances[:, 0] <= 10 * tolerance * image_norms
    converged = is_stationary & (is_minimal | (objective <= get_zero_level(y[0])))
    primal, dual = _update_step_scales(state, x_distances, y_distances)
    return _State(x, y, primal, dual, objective, converged, state.iterations + epoch_length)


def _compute_residual_norms(problem: Problem, x: Blocks, y: Blocks) -> Array:
    """Return the norms of the blocks of L*y, without the entries that the constraint balances."""
    residuals = problem.adjoint(y)
    if problem.lower_bound is not None:
        is_blocked = (x[0] <= problem.lower_bound) & (residuals[0] > 0)
        residuals = (jnp.where(is_blocked, 0, residuals[0]), *residuals[1:])
    return _compute_block_norms(residuals)


def _update_step_scales(state: _State, x_distances: Array, y_distances: Array) -> list[Array]:
    scales = jnp.concatenate([state.primal_step_scales, state.dual_step_scales], axis=1)
    distances = jnp.concatenate([x_distances, y_distances], axis=1)
    # Only ratios of scales matter. A block with distance 0 gives no estimate, and keeps its scale.
    log_ratios = jnp.log(replace_nonpositive(distances / scales))
    has_moved = distances > 0
    log_ratios = jnp.where(has_moved, log_ratios - log_ratios[:, :1], 0) * has_moved[:, :1]
    return jnp.split(scales * jnp.exp(log_ratios.clip(-3, 3) / 2), [x_distances.shape[1]], axis=1)


def _add_scaled(points: Blocks, directions: Blocks, steps: Blocks) -> Blocks:
    def add_block(point: Array, direction: Array, step: Array) -> Array:
        return point + broadcast_per_row(step, point) * direction

    return jax.tree.map(add_block, points, directions, steps)


def _compute_distances(first: Blocks, second: Blocks) -> Array:
    return _compute_block_norms(jax.tree.map(jnp.subtract, first, second))


def _compute_block_norms(blocks: Blocks) -> Array:
    return jnp.stack([compute_row_norms(block) for block in blocks], axis=1)
