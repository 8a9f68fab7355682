"""Minimize a smooth function of one image, such as an objective with a learned regularizer."""

from collections.abc import Callable
from typing import Any, cast

import jax
import jax.numpy as jnp
import optax
from jax import Array

_EPOCH_LENGTH = 10
# The iteration stops after this many epochs in which round-off prevented any decrease.
_MAX_STALLED_EPOCHS = 5


def minimize_objective(
    misfit: Callable[[Array], Array],
    penalty: Callable[[Array], Array],
    start: Array,
    zero_level: float,
    tolerance: Array,
    max_iterations: Array,
) -> tuple[Array, Array, Array, Array]:
    """Minimize `misfit` + `penalty` by L-BFGS.

    Return the minimizer, the objective, the convergence flag and the number of iterations. A
    `misfit` below `zero_level` is an exact fit.
    """

    def compute_objective(image: Array) -> Array:
        return misfit(image) + penalty(image)

    solver, norm = optax.lbfgs(), jnp.linalg.vector_norm
    compute_value_and_gradient = optax.value_and_grad_from_state(compute_objective)

    def take_step(_: Array, carry: tuple[Array, Any]) -> tuple[Array, Any]:
        image, state = carry
        value, gradient = compute_value_and_gradient(image, state=state)
        gradient = jnp.conj(cast(Array, gradient))
        update, state = solver.update(
            gradient, state, image, value=value, grad=gradient, value_fn=compute_objective
        )
        return image + cast(Array, update), state

    def run_epoch(carry: tuple) -> tuple:
        previous, state, _, stalled_epochs, iterations = carry
        previous_objective = optax.tree.get(state, "value").real
        epoch_length = jnp.minimum(_EPOCH_LENGTH, max_iterations - iterations)
        image, state = jax.lax.fori_loop(0, epoch_length, take_step, (previous, state))
        value, misfit_gradient = jax.value_and_grad(misfit)(image)
        gradient_norm, distance = norm(optax.tree.get(state, "grad")), norm(image - previous)
        is_gradient_small = gradient_norm <= jnp.sqrt(tolerance) * norm(misfit_gradient)
        is_exact = (value <= zero_level) & (gradient_norm**2 <= 4 * zero_level)
        stalled_epochs += ~(optax.tree.get(state, "value").real < previous_objective)
        converged = (is_gradient_small | is_exact) & (distance <= 10 * tolerance * norm(image))
        return image, state, converged, stalled_epochs, iterations + epoch_length

    def is_unfinished(carry: tuple) -> Array:
        _, _, converged, stalled_epochs, iterations = carry
        return ~converged & (stalled_epochs < _MAX_STALLED_EPOCHS) & (iterations < max_iterations)

    zero = jnp.zeros_like(max_iterations)
    initial_carry = start, solver.init(start), jnp.asarray(False), zero, zero
    image, state, converged, _, iterations = jax.lax.while_loop(
        is_unfinished, run_epoch, initial_carry
    )
    return image, optax.tree.get(state, "value").real, converged, iterations
