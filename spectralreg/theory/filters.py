"""Filters of the form g = σ / (σ² + w), and the Tikhonov, truncated-SVD and Landweber filters."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Float, Real

from spectralreg._checks import ArrayLike, as_nonnegative_array, as_positive_scalar, is_traced
from spectralreg._gradients import forbid_gradient
from spectralreg._numerics import replace_nonpositive, safe_divide


@jax.jit
def compute_weighted_filter(singular_values: Array, weight: Array) -> Array:
    """Return σ / (σ² + w) for `weight` w in [0, ∞]. It avoids σ², which underflows in float32."""
    return safe_divide(1.0, singular_values + safe_divide(weight, singular_values))


def tikhonov(
    singular_values: Real[ArrayLike, "*#batch modes"], alpha: Real[ArrayLike, "*#batch"]
) -> Float[Array, "*batch modes"]:
    """Return the filter g = σ / (σ² + α) of argmin ‖Ku − f‖² + α‖u‖².

    Args:
        singular_values: σ.
        alpha: α in [0, ∞]. 0 gives the pseudoinverse and ∞ gives g = 0. An array gives one filter
            for each entry, along leading axes.

    Returns:
        The filter g.

    Raises:
        ValueError: if `singular_values` or `alpha` is negative or NaN.

    Examples:
        >>> print(sr.tikhonov(np.array([2.0, 1.0]), alpha=1.0))
        [0.4 0.5]
    """
    singular_values = as_nonnegative_array(singular_values, "singular_values")
    if not is_traced(alpha):
        as_nonnegative_array(np.minimum(np.asarray(alpha), 1), "alpha")
    return compute_weighted_filter(
        singular_values, jnp.asarray(alpha, singular_values.dtype)[..., None]
    )


def truncated_svd(
    singular_values: Real[ArrayLike, "*#batch modes"], rank: Real[ArrayLike, "*#batch"]
) -> Float[Array, "*batch modes"]:
    """Return the filter g = 1/σ on the `rank` largest singular values, and g = 0 on the others.

    Singular values that equal the smallest retained one are also retained, so the result does not
    depend on the choice of basis.

    Args:
        singular_values: σ, in any order.
        rank: the number of singular values to retain, rounded down. An array gives one filter for
            each entry, along leading axes.

    Returns:
        The filter g, which is 0 where σ = 0.

    Raises:
        TypeError: if `rank` is differentiated.
        ValueError: if `singular_values` or `rank` is negative or not finite.

    Examples:
        >>> print(sr.truncated_svd(np.array([4.0, 2.0, 1.0]), rank=2))
        [0.25 0.5  0.  ]
    """
    sigma = jnp.atleast_1d(as_nonnegative_array(singular_values, "singular_values"))
    rank = as_nonnegative_array(rank, "rank")
    rank = forbid_gradient(rank, "truncated_svd has no gradient in rank, which it rounds down.")
    is_retained = jnp.arange(sigma.shape[-1]) < rank.astype(int)[..., None]
    threshold = jnp.where(is_retained, -jnp.sort(-sigma), jnp.inf).min(axis=-1, keepdims=True)
    return jnp.where((sigma >= threshold) & (sigma > 0), 1 / replace_nonpositive(sigma), 0)


def landweber(
    singular_values: Real[ArrayLike, "*#batch modes"],
    iterations: Real[ArrayLike, "*#batch"],
    step: Real[ArrayLike, ""] | None = None,
) -> Float[Array, "*batch modes"]:
    """Return the filter of the Landweber iteration u ← u + τK*(f − Ku), started at u = 0.

    After k iterations it is g = (1 − (1 − τσ²)ᵏ)/σ.

    Args:
        singular_values: σ.
        iterations: k, rounded to the nearest integer. An array gives one filter for each entry,
            along leading axes.
        step: τ in (0, 2/σ₁²), where σ₁ is the largest singular value. The default is 1/σ₁².

    Returns:
        The filter g.

    Raises:
        TypeError: if `iterations` is differentiated.
        ValueError: if `singular_values` or `iterations` is negative or not finite, or if `step` is
            outside (0, 2/σ₁²).

    Examples:
        >>> g = sr.landweber(np.array([1.0, 0.5]), iterations=2)
        >>> print(f"{g[0]:.3f} {g[1]:.3f}")
        1.000 0.875
    """
    sigma = jnp.atleast_1d(as_nonnegative_array(singular_values, "singular_values"))
    iterations = forbid_gradient(
        as_nonnegative_array(iterations, "iterations"),
        "landweber has no gradient in iterations, which it rounds.",
    )
    iteration_count = jnp.round(iterations).astype(sigma.dtype)[..., None]
    if step is None:
        gain = (sigma / sigma.max(axis=-1, keepdims=True)) ** 2
    else:
        gain = as_positive_scalar(step, "step").astype(sigma.dtype) * sigma * sigma
    if not is_traced(gain) and gain.max() >= 2:
        raise ValueError(
            f"step must be below 2/σ₁² = {2 / sigma.max() ** 2:g}, got {step}. "
            "The Landweber iteration diverges otherwise."
        )
    # For a small `gain`, 1 − gain rounds to 1, so the power is computed with log1p and expm1.
    is_small = gain < 0.5
    small_gain_factors = -jnp.expm1(iteration_count * jnp.log1p(-jnp.where(is_small, gain, 0)))
    factors = jnp.where(is_small, small_gain_factors, 1 - (1 - gain) ** iteration_count)
    return factors / replace_nonpositive(sigma)
