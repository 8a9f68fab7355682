"""Fit a family's filter by gradient descent on its loss."""

from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import optax
from jax import Array
from jax.custom_derivatives import linear_call
from jaxtyping import Bool, Float, Integer, PRNGKeyArray

from spectralreg._checks import ArrayLike, as_positive_integer, is_traced
from spectralreg._record import Record
from spectralreg._serialization import register_saveable
from spectralreg.theory.descent import (
    Iterate,
    attach_implicit_derivative,
    evaluate_iterate,
    get_tolerance,
    minimize_losses,
    propose_full_step,
    verify_error,
)
from spectralreg.theory.families.base import Family, check_family
from spectralreg.theory.objective import Objective
from spectralreg.theory.samples import Samples

_MAX_EPOCHS, _DEFAULT_OPTAX_STEPS = 200, 1000


@register_saveable("theory.fit", "filter", "converged", "error", "losses")
class Fit(Record):
    """The result of `fit`.

    Attributes:
        filter: the fitted filter g.
        converged: whether every mode's `error` is at most 1e-6 in float64, or 1e-3 in float32.
        error: each mode's remaining distance from the minimizer of the loss on all samples,
            estimated by a Newton step, relative to the magnitude of its parameters. It is above
            the tolerance unless the loss increases beyond that step.
        losses: the loss before each step, in each mode's own units and averaged over the modes.
            With minibatches it is evaluated once per epoch. After an early stop it is constant.
    """

    filter: Float[Array, "*batch modes"]
    converged: Bool[Array, "*batch"]
    error: Float[Array, "*batch modes"]
    losses: Float[Array, "*batch steps"]


def fit(
    family: Family,
    samples: Samples,
    *,
    optimizer: optax.GradientTransformation | None = None,
    steps: int | None = None,
    batch_size: int | None = None,
    key: PRNGKeyArray | None = None,
    groups: Integer[ArrayLike, " modes"] | None = None,
) -> Fit:
    """Minimize the loss of `family` on `samples`, without using its closed form.

    The iteration begins at `family.start`. By default each gradient step is preconditioned by the
    exact Hessian of the mode's loss, so it is a damped Newton step. A trust region for each mode
    makes this converge for any smooth loss, to a local minimum if the loss is not convex. With
    any optimizer, `filter` has the implicit derivative of the minimizer. The diagnostics have none.

    Args:
        family: the family to train.
        samples: the training data. Problems along its batch axes are fitted independently.
        optimizer: an optax optimizer that replaces the default. Each mode is scaled by the
            derivatives of its loss at the initial parameters, so learning rates from 0.01 to 1
            suit a quadratic loss.
        steps: the number of steps. The default is 200 epochs for the default optimizer, which
            stops early at round-off, and 1,000 steps for an optax `optimizer`.
        batch_size: the number of samples per step, by default all. Minibatch gradients are
            corrected by a full gradient once per epoch (SVRG), so the minimizer is the same.
        key: the random key for sampling minibatches. If it is None, they are consecutive slices.
        groups: an index in [0, modes) for each mode, such as `operator.groups`. Modes with the
            same index have the same parameters, and their losses are averaged.

    Returns:
        The fitted filter with its convergence diagnostics.

    Raises:
        TypeError: if `family` is not a `Family` instance, or `samples` is not a `Samples`.
        ValueError: if `steps` or `batch_size` is not a positive integer, or if `groups` has the
            wrong shape, dtype or range.

    Examples:
        >>> samples = sr.Samples(np.array([1.0]), np.array([[2.0]]), np.array([[1.0]]))
        >>> result = sr.fit(sr.Supervised(), samples)
        >>> print(result.converged, f"{result.filter[0]:.2f}")
        True 0.80
    """
    check_family(family)
    if not isinstance(samples, Samples):
        raise TypeError(
            f"samples must be a Samples instance, got {type(samples).__name__}. Use sample()."
        )
    if batch_size is not None and as_positive_integer(batch_size, "batch_size") >= samples.count:
        batch_size = None
    if steps is None:
        default_steps = _MAX_EPOCHS * _count_batches(samples, batch_size)
        steps = _DEFAULT_OPTAX_STEPS if optimizer else default_steps
    groups = None if groups is None else _as_groups(groups, samples.signal.shape[-1])
    schedule = _Schedule(as_positive_integer(steps, "steps"), batch_size, key)
    return _fit_filter(family, samples, groups, optimizer, schedule)


def _count_batches(samples: Samples, batch_size: int | None) -> int:
    return 1 if batch_size is None else samples.count // batch_size


def _as_groups(groups: ArrayLike, mode_count: int) -> Array:
    indices = jnp.asarray(groups)
    is_valid = indices.shape == (mode_count,) and jnp.issubdtype(indices.dtype, jnp.integer)
    if not is_valid or not (is_traced(indices) or 0 <= indices.min() <= indices.max() < mode_count):
        raise ValueError(
            f"groups must hold one integer in [0, {mode_count}) for each of the {mode_count} "
            f"modes, got {indices.dtype}{list(indices.shape)}."
        )
    return indices


class _Schedule(NamedTuple):
    """The number of `steps` and the selection of the samples for each."""

    steps: int
    batch_size: int | None
    key: Array | None

    def select_batch(self, objective: Objective, step: Array) -> Objective:
        assert self.batch_size is not None
        batch_size, sample_count = self.batch_size, objective.signal.shape[1]
        if self.key is None:
            offset = (step % (sample_count // batch_size)) * batch_size
            return objective.select_samples(offset + jnp.arange(batch_size))
        key = jax.random.fold_in(self.key, step)
        return objective.select_samples(jax.random.randint(key, (batch_size,), 0, sample_count))


@eqx.filter_jit
def _fit_filter(
    family: Family,
    samples: Samples,
    groups: Array | None,
    optimizer: optax.GradientTransformation | None,
    schedule: _Schedule,
) -> Fit:
    if samples.singular_values.ndim > 1:
        fit_batch = jax.vmap(lambda item: _fit_filter(family, item, groups, optimizer, schedule))
        return fit_batch(samples)

    objective = Objective(family, samples, groups)
    arrays, static = eqx.partition(objective, eqx.is_array)
    constant_objective = eqx.combine(jax.lax.stop_gradient(arrays), static)
    batch_count = _count_batches(samples, schedule.batch_size)
    if optimizer is None:
        final, losses = _run_default_optimizer(constant_objective, schedule, batch_count)
    else:
        magnitude, curvature = constant_objective.estimate_scales()
        parameters, losses = _run_optax(
            constant_objective, magnitude, curvature, optimizer, schedule, batch_count
        )
        final = evaluate_iterate(constant_objective, parameters, magnitude)
    g = objective.compute_filter(attach_implicit_derivative(objective, final))
    error = verify_error(constant_objective, final)
    converged = jnp.all(error <= get_tolerance(error.dtype))
    return Fit(g, converged, *(_forbid_use_in_gradient(values, g) for values in (error, losses)))


@jax.custom_jvp
def _forbid_use_in_gradient(diagnostic: Array, g: Array) -> Array:
    """Return `diagnostic`. Unlike `forbid_gradient`, this allows differentiating `g` beside it."""
    return diagnostic


@_forbid_use_in_gradient.defjvp
def _defer_gradient_error(primals: tuple, tangents: tuple) -> tuple[Array, Array]:
    def raise_no_gradient(*_: Any) -> Array:
        raise TypeError("fit has no gradient of error or losses. Differentiate its filter.")

    # Only reverse mode knows whether a result is used. In forward mode the tangent is NaN.
    undefined = jnp.full_like(primals[0], jnp.nan)
    return primals[0], linear_call(lambda nan, _: nan, raise_no_gradient, undefined, tangents[1])


def _run_default_optimizer(
    objective: Objective, schedule: _Schedule, batch_count: int
) -> tuple[Iterate, Array]:
    if schedule.batch_size is None:
        return minimize_losses(objective, propose_full_step, schedule.steps)
    # The curvature of a small batch deviates from the full one, so its steps are shorter.
    learning_rate = min(schedule.batch_size / (schedule.batch_size + 16) / 2, 2 / batch_count)

    def propose_epoch(snapshot: Iterate, fraction: Array, epoch: Array) -> Array:
        def take_step(step: Array, parameters: Array) -> Array:
            batch = schedule.select_batch(objective, step)
            svrg_correction = snapshot.gradient - batch.compute_gradient(snapshot.parameters)[0]
            gradient = batch.compute_gradient(parameters)[0] + svrg_correction
            direction = snapshot.precondition_gradient(gradient)
            update = learning_rate * fraction[:, None] * direction
            return objective.project_parameters(parameters - update)

        end = jnp.minimum((epoch + 1) * batch_count, schedule.steps)
        return jax.lax.fori_loop(
            jnp.maximum(epoch, 0) * batch_count, end, take_step, snapshot.parameters
        )

    final, losses = minimize_losses(objective, propose_epoch, -(-schedule.steps // batch_count))
    return final, losses.repeat(batch_count)[: schedule.steps]


def _run_optax(
    objective: Objective,
    magnitude: Array,
    curvature: Array,
    optimizer: optax.GradientTransformation,
    schedule: _Schedule,
    batch_count: int,
) -> tuple[Array, Array]:
    """Return the final parameters and the losses. `optimizer` updates `parameters / magnitude`."""
    solver = optax.with_extra_args_support(optimizer)
    max_magnitude, max_curvature = magnitude.max(axis=1), curvature.max(axis=1)

    def compute_scaled_gradient(source: Objective, position: Array) -> tuple[Array, Array]:
        gradient, losses = source.compute_gradient(position * magnitude)
        return gradient / (curvature * magnitude), losses.mean()

    def take_step(carry: tuple[Array, Any, Any], step: Array) -> tuple[tuple, Array]:
        position, state, snapshot = carry
        if schedule.batch_size is None:
            batch, svrg_correction = objective, 0
            gradient, loss = compute_scaled_gradient(objective, position)
        else:
            snapshot = jax.lax.cond(
                step % batch_count == 0,
                lambda: (position, *compute_scaled_gradient(objective, position)),
                lambda: snapshot,
            )
            batch = schedule.select_batch(objective, step)
            svrg_correction = snapshot[1] - compute_scaled_gradient(batch, snapshot[0])[0]
            gradient = compute_scaled_gradient(batch, position)[0] + svrg_correction
            loss = snapshot[2]

        def compute_value(position: Array) -> Array:
            losses = batch.compute_losses(position * magnitude)
            scaled_losses = losses / max_magnitude / (max_curvature * max_magnitude)
            return scaled_losses.sum() + (svrg_correction * position).sum()

        # Only line searches read these. For other optimizers jit eliminates them as dead code.
        line_search_arguments = {
            "value": compute_value(position),
            "grad": gradient,
            "value_fn": compute_value,
        }
        updates, state = solver.update(gradient, state, position, **line_search_arguments)
        position = position + jnp.asarray(updates)
        projected = objective.project_parameters(position * magnitude)
        position = jnp.where(projected == position * magnitude, position, projected / magnitude)
        return (position, state, snapshot), loss

    start = objective.initial_parameters / magnitude
    carry = start, solver.init(start), (start, jnp.zeros_like(start), jnp.zeros((), start.dtype))
    (position, _, _), losses = jax.lax.scan(take_step, carry, jnp.arange(schedule.steps))
    return position * magnitude, losses
