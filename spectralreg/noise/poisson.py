"""Poisson sampling by inversion of the cumulative distribution function.

`jax.random.poisson` iterates over the whole array until the last entry is accepted, and its
variance is inaccurate at large means. Here each probability is accurate to 2e-5, and to 1e-6 for
means above 100.
"""

import jax
import jax.numpy as jnp
from jax import Array
from jax.scipy.special import ndtr

_MAX_SERIES_MEAN = 16
# At `_MAX_SERIES_MEAN`, a larger count has the probability 10⁻⁸.
_MAX_SERIES_TERMS = 43


@jax.jit
def sample_poisson(key: Array, mean: Array) -> Array:
    """Return Poisson counts with the shape and dtype of `mean`."""
    normal = jax.random.normal(key, mean.shape, mean.dtype)
    series_counts = _compute_series_quantile(ndtr(normal), jnp.minimum(mean, _MAX_SERIES_MEAN))
    asymptotic_counts = _compute_asymptotic_quantile(normal, jnp.maximum(mean, _MAX_SERIES_MEAN))
    return jnp.where(mean < _MAX_SERIES_MEAN, series_counts, asymptotic_counts)


def _compute_series_quantile(level: Array, mean: Array) -> Array:
    """Return the quantile at `level`, by summing the probabilities of successive counts."""
    count, probability = jnp.zeros_like(mean), jnp.exp(-mean)
    for k in range(1, _MAX_SERIES_TERMS + 1):
        level -= probability
        probability *= mean * (1 / k)
        # Round-off can leave `level` positive, which must not increase `count` in the far tail.
        count += (level > 0) & (probability > 1e-9)
    return count


def _compute_asymptotic_quantile(w: Array, mean: Array) -> Array:
    """Return the quantile that corresponds to the standard normal quantile `w`.

    See Giles, Approximation of the inverse Poisson cumulative distribution function (2016).
    """
    std, w_squared = jnp.sqrt(mean), w * w
    skew = (2 + w_squared) / 6 - w * (2 + w_squared) / (72 * std)
    correction = (3 * w_squared**2 + 7 * w_squared - 16) / (810 * mean)
    return jnp.floor(mean + (std * w + skew + correction)).clip(0)
