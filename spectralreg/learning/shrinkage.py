"""Shrink the measured correlation Γ of images and errors according to its sampling error."""

import jax
import jax.numpy as jnp
from jax import Array

from spectralreg._numerics import replace_nonpositive
from spectralreg.learning.moments import smooth_over_modes

# The relative half-width of the window of modes whose correlations are averaged.
_NEIGHBORHOOD = 0.25


@jax.jit
def estimate_shrinkage(
    power: Array, error_power: Array, cross_power: Array, sample_counts: Array
) -> Array:
    """Return for each mode the factor in [0, 1] by which its Γ should be multiplied.

    It is the positive-part James–Stein factor 1 − (1 − r²)/((N − 2)r²), where N is
    `sample_counts` and r² = Γ²/ΠΔ is averaged over neighboring modes. It is near 0 if images and
    errors are independent, and tends to 1 as N grows if they are not.
    """
    slope = cross_power / replace_nonpositive(power)
    explained = (slope * cross_power / replace_nonpositive(error_power)).clip(0, 1)
    signal = smooth_over_modes((sample_counts - 2).clip(0) * explained, _NEIGHBORHOOD)
    noise = 1 - smooth_over_modes(explained, _NEIGHBORHOOD)
    return jnp.where(signal > 0, 1 - noise / replace_nonpositive(signal), 0).clip(0, 1)
