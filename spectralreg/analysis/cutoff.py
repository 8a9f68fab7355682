"""Whether a filter has cut off. Before that, its tail does not show its limit."""

import jax.numpy as jnp
from jax import Array

from spectralreg._numerics import safe_divide
from spectralreg.analysis.tails import fit_tail_decay, safe_log
from spectralreg.theory.spectra import Spectra

# A sequence whose exponent is smaller than this in magnitude counts as constant.
_MIN_EXPONENT = 0.02


def has_cut_off(g: Array) -> Array:
    """Return whether |g| decreases throughout its tail. Before the cutoff it follows 1/σ."""
    decay = fit_tail_decay(safe_log(g))
    # The exponent of the earlier half of the tail, by symmetry with `late_exponent`.
    early_exponent = 2 * decay.exponent - decay.late_exponent
    is_decreasing = jnp.minimum(early_exponent, decay.late_exponent) > _MIN_EXPONENT
    return is_decreasing | (decay.exponent == jnp.inf)


def is_asymptotic(spectra: Spectra, *weights: Array) -> Array:
    """Return whether σ²/w has crossed 1 for the last time by about 3/8 of the modes.

    This is required of w = Δ/Π, for which σ²/w is the signal-to-noise ratio, and of all `weights`.
    A ratio that is constant or moves away from 1 never crosses it, so it also passes.
    """
    sigma, mode_count = spectra.singular_values, spectra.modes
    weights = safe_divide(spectra.noise_power, spectra.power), *weights
    stacked_weights = jnp.stack(jnp.broadcast_arrays(*weights))
    log_ratios = safe_log(safe_divide(sigma, stacked_weights)) + safe_log(sigma)
    is_cut_off = (log_ratios[..., mode_count // 4 : mode_count // 2 + 1] < 0).mean(axis=-1) > 0.5
    exponent = fit_tail_decay(log_ratios).late_exponent
    approaches_one = jnp.where(is_cut_off, -exponent, exponent) > _MIN_EXPONENT
    return ~approaches_one.any(axis=0)
