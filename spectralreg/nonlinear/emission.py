"""MLEM, and the handling of Poisson counts that it shares with `solve`."""

from functools import partial

import jax
import jax.numpy as jnp
from jax import Array
from jaxtyping import Float, Real

from spectralreg._checks import (
    ArrayLike,
    as_array_with_trailing_shape,
    as_nonnegative_array,
    as_positive_integer,
)
from spectralreg._numerics import replace_nonpositive
from spectralreg.nonlinear.normalized import NormalizedMap
from spectralreg.operators.linear_map import LinearMap, check_linear_map


def mlem(
    operator: LinearMap, data: Real[ArrayLike, " ..."], iterations: int
) -> Float[Array, " ..."]:
    """Reconstruct from Poisson counts by maximum-likelihood expectation maximization.

    u ← u · K*(f / Ku) / K*1, starting from u = 1. Early stopping is the only regularization.

    Shepp and Vardi, Maximum likelihood reconstruction for emission tomography (1982).

    Args:
        operator: K, whose matrix entries must be nonnegative.
        data: counts f of shape (*batch, *data_shape).
        iterations: the number of updates.

    Returns:
        Nonnegative images of shape (*batch, *image_shape).

    Raises:
        TypeError: if `operator` is not a `LinearMap`.
        ValueError: if `data` is negative, complex, not finite or of the wrong shape, or
            `iterations` is not a positive integer.

    Examples:
        >>> operator = sr.from_matrix(np.array([[1.0, 1.0], [0.0, 2.0]]))
        >>> print(np.asarray(nonlinear.mlem(operator, np.array([4, 2]), 200)).round(2))
        [3. 1.]
    """
    check_linear_map(operator)
    data = as_counts(as_array_with_trailing_shape(data, operator.data_shape, "data"))
    return _iterate_mlem(operator, data, as_positive_integer(iterations, "iterations"))


# Reverse-mode differentiation needs a static number of iterations.
@partial(jax.jit, static_argnames="iterations")
def _iterate_mlem(operator: LinearMap, data: Array, iterations: int) -> Array:
    operator = operator.prepare()
    sensitivity = replace_nonpositive(operator.adjoint(jnp.ones(operator.data_shape, data.dtype)))

    def update_images(_: Array, images: Array) -> Array:
        expected_counts = operator(images)
        ratios = jnp.where(expected_counts > 0, data / replace_nonpositive(expected_counts), 0)
        # The round-off of an FFT-based operator can make the adjoint slightly negative.
        return images * jax.nn.relu(operator.adjoint(ratios) / sensitivity)

    return jax.lax.fori_loop(0, iterations, update_images, jnp.ones_like(operator.adjoint(data)))


def as_counts(data: Array) -> Array:
    return as_nonnegative_array(data, "The Poisson counts in data")


def compute_ray_mask(normalized: NormalizedMap, data: Array) -> Array:
    """Return a mask of the rays that intersect the image. Ku is zero in all others, for any u."""
    return normalized(jnp.ones((1, *normalized.linear_map.image_shape), data.dtype)) > 0
