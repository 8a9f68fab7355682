"""The noise power of floating-point round-off, below which no data are accurate."""

from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
from jax import Array

from spectralreg._numerics import abs_squared, replace_nonpositive, safe_sqrt
from spectralreg.theory.spectra import Spectra


@jax.jit
def apply_round_off_floor(spectra: Spectra, mean_data: Array | None) -> Spectra:
    """Return `spectra` with a Δ of at least the round-off of data in their own precision."""
    floor = _compute_round_off_power(spectra, mean_data, spectra.power.dtype)
    return eqx.tree_at(lambda s: s.noise_power, spectra, jnp.maximum(spectra.noise_power, floor))


def damp_round_off(g: Array, spectra: Spectra, mean_data: Array | None, dtype: Any) -> Array:
    """Return `g` for a Δ of at least the round-off of `dtype`. Most filters are unchanged."""
    floor = _compute_round_off_power(spectra, mean_data, dtype)
    power = (spectra.singular_values * safe_sqrt(spectra.power)) ** 2 + spectra.noise_power
    excess_ratio = (floor - spectra.noise_power).clip(0) / replace_nonpositive(power)
    return g / jax.lax.stop_gradient(1 + excess_ratio).astype(g.dtype)


def _compute_round_off_power(spectra: Spectra, mean_data: Array | None, dtype: Any) -> Array:
    """Return the square of the machine epsilon times the RMS coefficient of the training data."""
    epsilon = float(max(jnp.finfo(dtype).eps, jnp.finfo(spectra.power.dtype).eps))
    energy = jnp.sum((epsilon * spectra.singular_values * safe_sqrt(spectra.power)) ** 2)
    if mean_data is not None:
        energy += abs_squared(epsilon * mean_data).sum().astype(energy.dtype)
    return jax.lax.stop_gradient(energy / spectra.modes)
