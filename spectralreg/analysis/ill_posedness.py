"""Whether singular values decay like a power n^−a, or like an exponential exp(−γnᵖ)."""

import math

import jax.numpy as jnp
from jax import Array

from spectralreg._numerics import replace_nonpositive

# A smaller p is within the effect of a lower-order term on a power law.
_MIN_STRETCH = 0.2
# Singular values below this many ε of the largest can be the round-off of an SVD.
_ROUND_OFF_EPSILONS = 10


def measure_ill_posedness(singular_values: Array) -> tuple[Array, Array]:
    """Return a and p, where p is 0 for a power law.

    Both come from the decrease of log σ over three octaves of n, which is a ln 2 in each for a
    power law, and grows by the factor 2ᵖ for an exponential. The octaves end at half the numerical
    rank, because a discretization distorts the later singular values.
    """
    sigma = -jnp.sort(-singular_values)
    round_off = _ROUND_OFF_EPSILONS * jnp.finfo(sigma.dtype).eps * sigma[..., :1]
    rank = (sigma > round_off).sum(axis=-1, keepdims=True)
    mode_numbers = jnp.maximum(rank // 16, 1) * jnp.array([1, 2, 4, 8])
    values = jnp.take_along_axis(sigma, mode_numbers - 1, axis=-1, mode="clip")
    decreases = -jnp.diff(jnp.log(replace_nonpositive(values)))
    stretch = jnp.diff(jnp.log2(replace_nonpositive(decreases))).min(axis=-1)
    is_exponential = (stretch > _MIN_STRETCH) & (decreases > 0).all(axis=-1)
    return decreases.mean(axis=-1) / math.log(2), jnp.where(is_exponential, stretch, 0)
