"""Tune the window of FBP on the training spectra of a model."""

import math
from collections.abc import Callable
from functools import partial, singledispatch

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from spectralreg._numerics import abs_squared, average_groups, replace_nonpositive, safe_sqrt
from spectralreg.models.base import Baseline
from spectralreg.models.filtered import FilterModel
from spectralreg.models.rings import compute_fbp_coefficients, sum_rings
from spectralreg.operators.linear_map import LinearMap
from spectralreg.operators.operator import Operator
from spectralreg.operators.tomography.fbp import WINDOWS, fbp, sample_window
from spectralreg.operators.tomography.projector import Projector

# The simulated training set has about this many pixels.
_SIMULATED_PIXELS, _MAX_SIMULATED_IMAGES = 2**17, 32
_BAND_COUNT = 16


def tune_cutoffs(
    compute_errors: Callable[[Array], Array], ring_count: int
) -> dict[str, tuple[float, float]]:
    """Return for each standard window the least of `compute_errors(windows)`, and its cut-off."""
    cutoffs = jnp.arange(2, 101) / 100

    def tune_cutoff(name: str) -> tuple[float, float]:
        errors = compute_errors(jax.vmap(partial(sample_window, name, ring_count))(cutoffs))
        return float(errors.min()), float(cutoffs[errors.argmin()])

    return {name: tune_cutoff(name) for name in WINDOWS}


@singledispatch
def tune_direct_inverses(linear_map: LinearMap, model: FilterModel) -> dict[str, Baseline]:
    """Return the direct inverses of `model.operator`, which is `linear_map` with its SVD."""
    return {
        name: Baseline(method, is_classical=True, is_illustrated=True)
        for name, method in model.operator.get_direct_inverses().items()
    }


@tune_direct_inverses.register
def _tune_fbp(geometry: Projector, model: FilterModel) -> dict[str, Baseline]:
    pairs = _simulate_training_set(model.operator, model)
    signal, error = map(np.asarray, compute_fbp_coefficients(geometry, *pairs))
    # A window w has the error |w·y − x|² in each ring, where y is the plain FBP of x.
    power, cross_power = (
        sum_rings(geometry, ((signal + error) * values.conj()).real.mean(axis=0))
        for values in (signal + error, signal)
    )
    # The excess over the error of the ramp, which avoids cancellation.
    slopes = 2 * (power - cross_power)
    tuned = tune_cutoffs(lambda w: (w - 1) ** 2 @ power + (w - 1) @ slopes, len(power))
    name = min(tuned, key=tuned.__getitem__)
    cutoff = tuned[name][1]
    method = partial(fbp, geometry, window=name, cutoff=cutoff)
    setting = f"{name}, cut-off {cutoff:.2f}"
    return {"FBP": Baseline(method, setting, is_classical=True, is_illustrated=True)}


@jax.jit
def _simulate_training_set(operator: Operator, model: FilterModel) -> tuple[Array, Array]:
    """Return images and data with the second moments of the training set, which is not stored."""
    spectra, dtype = model.data_spectra, model.spectra.power.dtype
    count = min(-(-_SIMULATED_PIXELS // math.prod(operator.image_shape)), _MAX_SIMULATED_IMAGES)
    signal_key, noise_key = jax.random.split(jax.random.key(0))
    signs = jax.random.rademacher(signal_key, (count, spectra.modes), dtype)
    signal = safe_sqrt(spectra.power) * signs
    if not operator.has_orthonormal_images:
        # The uₙ extend beyond the grid, whereas the training images had all their energy on it.
        bands = jnp.arange(spectra.modes) * _BAND_COUNT // spectra.modes
        retained = abs_squared(operator.image_coefficients(operator.image_from(signal))).mean(0)
        fractions = average_groups(retained, bands) / replace_nonpositive(
            average_groups(spectra.power, bands)
        )
        images = operator.image_from(signal / jnp.sqrt(fractions.clip(1 / 16)))
        signal = operator.image_coefficients(images)
    else:
        images = operator.image_from(signal)
    # FBP also passes noise from outside the range of K, which is taken as white.
    white_noise = jax.random.normal(noise_key, (count, *operator.data_shape), dtype)
    noise_std = safe_sqrt(spectra.noise_power)
    level = jnp.median(noise_std)
    noise = (noise_std - level) * operator.data_coefficients(white_noise)
    data = operator.data_from(spectra.singular_values * signal + noise) + level * white_noise
    if model.means is None:
        return images, data
    return images + model.means[0], data + model.means[1]
