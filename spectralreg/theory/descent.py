"""The default optimizer of `fit`: gradient steps preconditioned by the exact Hessian of the loss.

Each mode has its own trust region, so the iteration converges for any smooth loss.
"""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from spectralreg._numerics import matmul
from spectralreg.theory.objective import Objective, compute_loss_tolerance

# The fraction of the Newton step that is taken. Below 1 it damps the changes in curvature.
_STEP_FRACTION = 0.75
# The limit of a Newton step relative to `Iterate.scale`. It applies where the curvature is near 0.
_MAX_RELATIVE_STEP = 1e3
# A mode within the tolerance is finished after this many steps that do not reduce its error.
_MAX_STALLED_STEPS = 2


class Iterate(NamedTuple):
    """Parameters with the loss and its derivatives. Every field has one row per mode.

    Attributes:
        inverse_hessian: the inverse of the Hessian, modified to be positive definite.
        scale: the magnitude of each parameter. `error` and the trust region are relative to it.
        error: the length of the projected Newton step, which estimates the distance to the minimum.
    """

    parameters: Array
    losses: Array
    gradient: Array
    inverse_hessian: Array
    scale: Array
    error: Array

    def precondition_gradient(self, gradient: Array) -> Array:
        return (self.inverse_hessian * gradient[:, None]).sum(axis=2)

    def measure_step(self, step: Array) -> Array:
        """Return the maximum norm of `step / scale` for each mode."""
        return abs(step / self.scale).max(axis=1)


type StepProposer = Callable[[Iterate, Array, Array], Array]


def get_tolerance(dtype: jnp.dtype) -> float:
    return 1e-6 if dtype == jnp.float64 else 1e-3


def evaluate_iterate(objective: Objective, parameters: Array, magnitude: Array) -> Iterate:
    hessian, (gradient, losses) = objective.compute_hessian(parameters)
    scale = jnp.maximum(abs(parameters), magnitude)
    curvature = jnp.maximum(
        abs(jnp.diagonal(hessian, 0, 1, 2)), abs(gradient) / (_MAX_RELATIVE_STEP * scale)
    )
    curvature = jnp.where(curvature > 0, curvature, 1)
    inverse = 1 / curvature[..., None]
    if parameters.shape[1] > 1:
        probe = objective.project_parameters(parameters - jnp.sign(gradient) * scale)
        is_free = probe != parameters
        inverse = _invert_hessian(hessian, curvature, is_free | (gradient == 0))
    iterate = Iterate(parameters, losses, gradient, inverse, scale, losses)
    target = objective.project_parameters(parameters - iterate.precondition_gradient(gradient))
    return iterate._replace(error=iterate.measure_step(target - parameters))


def _invert_hessian(hessian: Array, diagonal: Array, is_free: Array) -> Array:
    """Invert each `hessian`, with its eigenvalues replaced by their absolute values.

    Parameters at a bound (`is_free` is False) are decoupled from the others.
    """
    inverse_sqrt, identity = jax.lax.rsqrt(diagonal), jnp.eye(diagonal.shape[1], dtype=bool)
    is_coupled = is_free[:, :, None] & is_free[:, None] & ~identity
    correlations = jnp.where(
        is_coupled, hessian * inverse_sqrt[:, :, None] * inverse_sqrt[:, None], identity
    )
    eigenvalues, eigenvectors = jnp.linalg.eigh(correlations)
    eigenvalues = jnp.maximum(abs(eigenvalues), 10 * jnp.finfo(eigenvalues.dtype).eps)
    inverse = matmul(eigenvectors / eigenvalues[:, None], eigenvectors.mT)
    return inverse * inverse_sqrt[:, :, None] * inverse_sqrt[:, None]


def propose_full_step(iterate: Iterate, fraction: Array, index: Array) -> Array:
    """Return the next parameters, from the gradient on all samples."""
    return iterate.parameters - fraction[:, None] * iterate.precondition_gradient(iterate.gradient)


def minimize_losses(
    objective: Objective, propose_step: StepProposer, max_steps: int
) -> tuple[Iterate, Array]:
    """Minimize each mode's loss. Return the final iterate and the mean loss before each step.

    `propose_step(iterate, fraction, index)` returns the parameters of step `index`, about
    `fraction` of a Newton step from `iterate`. The loop ends before `max_steps` once no mode
    improves.
    """
    magnitude, dtype = objective.estimate_scales()[0], objective.initial_parameters.dtype
    tolerance, epsilon = get_tolerance(dtype), jnp.finfo(dtype).eps

    def take_step(state: tuple) -> tuple:
        index, current, radius, stalled_steps, loss_history = state
        step_length = current.measure_step(current.precondition_gradient(current.gradient))
        fraction = jnp.minimum(_STEP_FRACTION, radius / jnp.maximum(step_length, epsilon))
        # The pass with index −1 evaluates the initial parameters, so the Hessian is compiled once.
        trial = jnp.where(index < 0, current.parameters, propose_step(current, fraction, index))
        candidate = evaluate_iterate(objective, objective.project_parameters(trial), magnitude)

        # Near the minimum the change of the loss is below round-off, so `error` is compared too.
        max_losses = current.losses + compute_loss_tolerance(current.losses)
        is_within_round_off = candidate.losses <= max_losses
        is_accepted = (
            (candidate.losses <= current.losses)
            | (is_within_round_off & (candidate.error < current.error))
            | (index < 0)
        )
        step = candidate.parameters - current.parameters
        has_overshot = (candidate.gradient * step).sum(axis=1) > 0
        radius_factor = jnp.where(is_accepted, jnp.where(has_overshot, 1 / 2, 4), 1 / 4)
        radius = jnp.maximum(radius_factor * current.measure_step(step), epsilon)
        radius = jnp.where(index < 0, 1, radius)

        has_improved = is_accepted & (candidate.error < current.error / 2)
        has_stalled = (current.error <= tolerance) & ~has_improved
        selected = jax.tree.map(lambda a, b: jnp.where(is_accepted, a.T, b.T).T, candidate, current)
        is_future_step = jnp.arange(max_steps) > index
        loss_history = jnp.where(is_future_step, selected.losses.mean(), loss_history)
        return index + 1, selected, radius, stalled_steps + has_stalled, loss_history

    def is_unfinished(state: tuple) -> Array:
        index, iterate, _, stalled_steps, _ = state
        is_finished = (iterate.error <= epsilon) | (stalled_steps >= _MAX_STALLED_STEPS)
        return (index < max_steps) & ~is_finished.all()

    start, ones = objective.initial_parameters, jnp.ones_like(magnitude[:, 0])
    initial = Iterate(
        start, ones, magnitude, magnitude[:, :, None] * magnitude[:, None], magnitude, ones
    )
    state = jnp.asarray(-1), initial, ones, jnp.zeros_like(ones, int), jnp.zeros(max_steps, dtype)
    _, final, _, _, loss_history = jax.lax.while_loop(is_unfinished, take_step, state)
    return final, loss_history


def verify_error(objective: Objective, iterate: Iterate) -> Array:
    """Return `iterate.error`, or at least twice the tolerance if the minimum is farther than that.

    A Newton step is also short on a plateau, at a maximum and where the loss underflows. Only near
    a minimum does the loss increase beyond the step.
    """
    parameters, distance = iterate.parameters, 2 * get_tolerance(iterate.error.dtype)
    newton_step = iterate.precondition_gradient(iterate.gradient)
    step = objective.project_parameters(parameters - newton_step) - parameters
    step = jnp.where(iterate.error[:, None] > 0, step, iterate.scale)
    step = distance * (step / iterate.measure_step(step)[:, None])
    probe = objective.project_parameters(parameters + step)
    # Without this normalization the product with the gradient can underflow.
    direction = (probe - parameters) / abs(step).max(axis=1, keepdims=True)
    slope = (objective.compute_gradient(probe)[0] * direction).sum(axis=1)
    # Without signal and noise, every parameter can be a minimizer.
    has_no_data = ~(objective.signal.any(axis=1) | objective.noise.any(axis=1))
    is_bracketed = (slope > 0) | (probe == parameters).all(axis=1) | has_no_data
    return jnp.where(is_bracketed, iterate.error, jnp.maximum(iterate.error, distance))


def attach_implicit_derivative(objective: Objective, minimum: Iterate) -> Array:
    """Return `minimum.parameters`, implicitly differentiable in the arrays of `objective`."""

    def compute_residual(parameters: Array) -> Array:
        step = minimum.precondition_gradient(objective.compute_gradient(parameters)[0])
        return parameters - objective.project_parameters(parameters - step)

    def solve_tangent(linear_map: Callable[[Array], Array], right_side: Array) -> Array:
        directions = jnp.eye(right_side.shape[1], dtype=right_side.dtype)
        columns = [linear_map(jnp.broadcast_to(row, right_side.shape)) for row in directions]
        return (jnp.linalg.inv(jnp.stack(columns, axis=2)) * right_side[:, None]).sum(axis=2)

    parameters = minimum.parameters
    return jax.lax.custom_root(compute_residual, parameters, lambda _, root: root, solve_tangent)
