"""Arithmetic that stays finite and accurate at the limits of float32."""

import math
from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike


def matmul(left: Array, right: Array) -> Array:
    """Return the matrix product at full precision: by default GPUs round float32 to ten bits."""
    dtype = jnp.promote_types(left.dtype, right.dtype)
    return jnp.matmul(left.astype(dtype), right.astype(dtype), precision="highest")


def abs_squared(values: Array) -> Array:
    """Return |values|², with a gradient at zero, which `abs` lacks."""
    if jnp.iscomplexobj(values):
        return values.real**2 + values.imag**2
    return values**2


def apply_to_real_and_imaginary(real_linear: Callable[[Array], Array], values: Array) -> Array:
    """Apply a linear map of real arrays to values that may be complex."""
    if jnp.iscomplexobj(values):
        return jax.lax.complex(real_linear(values.real), real_linear(values.imag))
    return real_linear(values)


def safe_sqrt(power: Array) -> Array:
    """Return √power, with a finite gradient at zero."""
    return jnp.where(power > 0, jnp.sqrt(replace_nonpositive(power)), 0)


def replace_nonpositive(values: Array) -> Array:
    """Return `values` with 1 in each entry that is not positive, for use as a divisor."""
    return jnp.where(values > 0, values, 1)


@jax.custom_jvp
def safe_divide(numerator: ArrayLike, denominator: ArrayLike) -> Array:
    """Divide values in [0, ∞]. Where `denominator` is 0 the result is ∞, with a gradient of 0."""
    denominator = jnp.asarray(denominator)
    return jnp.where(denominator > 0, numerator / replace_nonpositive(denominator), jnp.inf)


@safe_divide.defjvp
def _compute_quotient_jvp(
    primals: tuple[Array, Array], tangents: tuple[Array, Array]
) -> tuple[Array, Array]:
    # JAX's own rule squares the divisor, which leaves the range of float32 below 1e-19.
    quotient = safe_divide(*primals)
    bounded = jnp.isfinite(quotient)
    slope = jnp.where(bounded, quotient, 0)
    change = (tangents[0] - slope * tangents[1]) / jnp.where(bounded, primals[1], jnp.inf)
    return quotient, change


def flatten_batch(batch: Array) -> Array:
    """Reshape a batch of arrays to a matrix with one row for each."""
    return batch.reshape(len(batch), math.prod(batch.shape[1:]))


def average_groups(values: Array, groups: Array | None) -> Array:
    """Replace each row of `values` by the mean of the rows with the same index in `groups`."""
    if groups is None:
        return values
    sums, counts = (
        jax.ops.segment_sum(terms, groups, len(values))[groups]
        for terms in (values, jnp.ones(len(values), values.dtype))
    )
    return (sums.T / counts).T
