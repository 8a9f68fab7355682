"""A family's loss as a function of the parameters of all modes, each in its own units."""

from collections.abc import Callable
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
from jax import Array
from jax.lax import stop_gradient

from spectralreg._checks import Shape
from spectralreg._numerics import average_groups, replace_nonpositive
from spectralreg.theory.families.base import Family
from spectralreg.theory.samples import Samples

# XLA materializes the terms of a loss before it sums them. This many fit in the CPU cache.
_CACHED_TERM_COUNT = 2**17
# The k-th reduction of a step divides it by 2ᵏ, so this many span the range of float64.
_MAX_STEP_REDUCTIONS = 44


class Objective(eqx.Module):
    """The loss of each mode. Parameters have the shape (modes, parameters per mode).

    Attributes:
        signal: the image coefficients in each mode's units, of shape (modes, count).
        noise: the noise coefficients in each mode's units, of shape (modes, count).
        groups: an index for each mode. Modes with the same index have the same parameters.
        filter_scale: the factor that converts a filter from the mode's units to the caller's.
        initial_parameters: the flattened values of `family.start`, averaged over `groups`.
    """

    family: Family
    sigma: Array
    signal: Array
    noise: Array
    groups: Array | None
    filter_scale: Array
    initial_parameters: Array
    parameter_shape: Shape = eqx.field(static=True)

    def __init__(self, family: Family, samples: Samples, groups: Array | None) -> None:
        sigma, self.groups = replace_nonpositive(samples.singular_values), groups
        # A constant α or β in float64 must not turn a float32 fit into a float64 one.
        self.family = family = jax.tree.map(
            lambda leaf: leaf.astype(sigma.dtype) if eqx.is_inexact_array(leaf) else leaf, family
        )
        signal, noise = samples.signal.T, samples.noise.T
        units = self._average_groups(stop_gradient(jax.vmap(family.units)(sigma, signal, noise)))
        image_unit, data_unit = map(replace_nonpositive, units)
        # A mode whose σ or image unit is 0 gets g = 0, and trains on constant samples.
        is_active = (units[0] > 0) & (samples.singular_values > 0)
        self.filter_scale = jnp.where(is_active, image_unit / data_unit, 0)
        self.sigma = jnp.where(is_active, sigma * self.filter_scale, 1)
        self.signal = jnp.where(is_active[:, None], signal / image_unit[:, None], 1)
        self.noise = jnp.where(is_active[:, None], noise / data_unit[:, None], 0)
        start = stop_gradient(jax.vmap(family.start)(self.signal, self.noise))
        self.parameter_shape = start.shape[1:]
        flat_start = start.reshape(len(start), -1).astype(sigma.dtype)
        self.initial_parameters = self._average_groups(flat_start)

    def select_samples(self, indices: Array) -> Objective:
        selected = self.signal[:, indices], self.noise[:, indices]
        return eqx.tree_at(lambda tree: (tree.signal, tree.noise), self, selected)

    def compute_losses(self, parameters: Array) -> Array:
        return self._map_modes(self._compute_mode_loss, parameters)

    def compute_gradient(self, parameters: Array) -> tuple[Array, Array]:
        """Return the gradient and the loss of each mode."""
        return self._map_modes(self._compute_mode_gradient, parameters)

    def compute_hessian(self, parameters: Array) -> tuple[Array, tuple[Array, Array]]:
        """Return `(hessian, (gradient, loss))` for each mode."""

        def compute_gradient_with_aux(*mode: Array) -> tuple[Array, tuple[Array, Array]]:
            gradient, loss = self._compute_mode_gradient(*mode)
            return gradient, (gradient, loss)

        return self._map_modes(jax.jacfwd(compute_gradient_with_aux, has_aux=True), parameters)

    def project_parameters(self, parameters: Array) -> Array:
        projected = jax.vmap(self.family.constrain)(self._unflatten_parameters(parameters))
        return projected.reshape(parameters.shape)

    def compute_filter(self, parameters: Array) -> Array:
        g = jax.vmap(self.family.filter)(self._unflatten_parameters(parameters), self.sigma)
        return self.filter_scale * g

    def estimate_scales(self) -> tuple[Array, Array]:
        """Return the magnitude of each parameter and the curvature at `initial_parameters`.

        They are `family.step_scales`, adjusted by backtracking until the step lowers the loss.
        """
        hessian, (gradient, losses) = self.compute_hessian(self.initial_parameters)
        magnitude, curvature = self.family.step_scales(gradient, jnp.diagonal(hessian, 0, 1, 2))

        def reduce_step(carry: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
            reduction_count, factor, _ = carry
            step = factor * (gradient / curvature)
            trial = self.project_parameters(self.initial_parameters - step)
            is_too_long = ~(self.compute_losses(trial) <= losses + compute_loss_tolerance(losses))
            factor = jnp.where(is_too_long[:, None], factor * 0.5**reduction_count, factor)
            return reduction_count + 1, factor, is_too_long.any()

        factor = jax.lax.while_loop(
            lambda carry: carry[2] & (carry[0] <= _MAX_STEP_REDUCTIONS),
            reduce_step,
            (jnp.ones((), magnitude.dtype), jnp.ones_like(magnitude), jnp.asarray(True)),
        )[1]
        factor = replace_nonpositive(factor)
        return magnitude * factor, curvature / factor

    def _unflatten_parameters(self, parameters: Array) -> Array:
        return parameters.reshape(len(parameters), *self.parameter_shape)

    def _compute_mode_loss(self, parameters: Array, *mode: Array) -> Array:
        return self.family.loss(parameters.reshape(self.parameter_shape), *mode)

    def _compute_mode_gradient(self, *mode: Array) -> tuple[Array, Array]:
        # Forward mode subtracts J(ũ) from J(u) sample by sample. Reverse mode would subtract
        # their sums, in which the noise of a low mode is below round-off.
        return jax.jacfwd(lambda *mode: (self._compute_mode_loss(*mode),) * 2, has_aux=True)(*mode)

    def _map_modes(self, function: Callable[..., Any], parameters: Array) -> Any:
        modes = parameters, self.sigma, self.signal, self.noise
        chunk_size = max(_CACHED_TERM_COUNT // self.signal.shape[1], 1)
        results = jax.lax.map(lambda mode: function(*mode), modes, batch_size=chunk_size)
        return self._average_groups(results)

    def _average_groups(self, tree: Any) -> Any:
        return jax.tree.map(lambda values: average_groups(values, self.groups), tree)


def compute_loss_tolerance(losses: Array) -> Array:
    """Return the increase of each loss that may be round-off, even after cancellation."""
    return jnp.sqrt(jnp.finfo(losses.dtype).eps) * abs(losses)
