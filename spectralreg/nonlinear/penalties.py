"""Convex functions φ with closed-form proximal maps. Each row has its own weight and step."""

from abc import abstractmethod

import equinox as eqx
import jax.numpy as jnp
from jax import Array

from spectralreg._numerics import abs_squared, flatten_batch, replace_nonpositive


class Penalty(eqx.Module):
    @abstractmethod
    def __call__(self, values: Array) -> Array:
        """Return φ of each row of `values`."""

    @abstractmethod
    def apply_conjugate_prox(self, values: Array, step: Array, weight: Array) -> Array:
        """Apply the proximal map of `step` · (`weight` · φ)*, where * is the convex conjugate."""

    def measure_contrast(self, values: Array) -> Array:
        """Return the part of φ that does not grow with the background."""
        return self(values)


class SquaredL2Norm(Penalty):
    """‖z − target‖²."""

    target: Array | float = 0.0

    def __call__(self, values: Array) -> Array:
        return sum_rows(abs_squared(values - self.target))

    def apply_conjugate_prox(self, values: Array, step: Array, weight: Array) -> Array:
        shrinkage = broadcast_per_row(2 * weight / (2 * weight + step), values)
        return shrinkage * (values - broadcast_per_row(step, values) * self.target)


class GroupL1Norm(Penalty):
    """Σ |z|. If `grouped`, the second axis holds the components of vectors."""

    grouped: bool = eqx.field(static=True)

    def _compute_magnitudes(self, values: Array) -> Array:
        if not self.grouped:
            return abs(values)
        # XLA fuses an unrolled sum with adjacent operations, but not a reduction.
        return jnp.sqrt(sum(map(abs_squared, jnp.split(values, values.shape[1], axis=1))))

    def __call__(self, values: Array) -> Array:
        return sum_rows(self._compute_magnitudes(values))

    def apply_conjugate_prox(self, values: Array, step: Array, weight: Array) -> Array:
        radius = broadcast_per_row(weight, values)
        magnitudes = self._compute_magnitudes(values)
        return values * (radius / replace_nonpositive(jnp.maximum(magnitudes, radius)))


class ShiftedPenalty(Penalty):
    """`penalty` of z + `offset`."""

    penalty: Penalty
    offset: Array

    def __call__(self, values: Array) -> Array:
        return self.penalty(values + self.offset)

    def apply_conjugate_prox(self, values: Array, step: Array, weight: Array) -> Array:
        shifted = values + broadcast_per_row(step, values) * self.offset
        return self.penalty.apply_conjugate_prox(shifted, step, weight)

    def measure_contrast(self, values: Array) -> Array:
        return jnp.minimum(self(values), self.penalty(values))


class KLDivergence(Penalty):
    """Σ m − f + f log(f/m), the Poisson negative log-likelihood of the `counts` f.

    The mean is m = f + z − `target`. Only z − `target` is computed, because m − f would cancel.
    """

    counts: Array
    target: Array

    def __call__(self, values: Array) -> Array:
        limits = jnp.finfo(values.dtype)
        excess = jnp.maximum(values - self.target, -self.counts)
        # Round-off can make m zero where f is negligible, which must not make the sum infinite.
        min_ratio = jnp.where(self.counts > limits.eps**0.5, -1, limits.eps - 1)
        ratio = (excess / replace_nonpositive(self.counts)).clip(min_ratio, limits.max)
        return sum_rows(excess - self.counts * jnp.log1p(ratio))

    def apply_conjugate_prox(self, values: Array, step: Array, weight: Array) -> Array:
        step, weight = broadcast_per_row(step, values), broadcast_per_row(weight, values)
        excess = values - step * self.target
        values = excess + step * self.counts
        root = jnp.sqrt((values - weight) ** 2 + 4 * step * weight * self.counts)
        # The result is the smaller root of a quadratic, in the form that avoids cancellation.
        dominant_root = (values + weight + jnp.where(values + weight > 0, root, -root)) / 2
        return jnp.where(dominant_root > 0, weight * excess / dominant_root, dominant_root)


def broadcast_per_row(values: Array, batch: Array) -> Array:
    """Reshape `values`, which has one entry per row, to broadcast against `batch`."""
    return values.reshape(-1, *[1] * (batch.ndim - 1))


def get_zero_level(data: Array) -> float:
    """Return the misfit to which round-off limits an exact fit of one row of `data` with RMS 1."""
    return (16 * float(jnp.finfo(data.dtype).eps)) ** 2 * data[0].size


def sum_rows(batch: Array) -> Array:
    return flatten_batch(batch).sum(axis=1)


def compute_row_norms(batch: Array) -> Array:
    return jnp.sqrt(sum_rows(abs_squared(batch)))
