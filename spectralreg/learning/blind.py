"""Estimate the spectra from noisy data, without clean images."""

import math
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array

from spectralreg.learning.data_statistics import DataStatistics, measure_data
from spectralreg.learning.noise_level import infer_noise_power
from spectralreg.learning.sinogram_noise import estimate_detector_variance
from spectralreg.learning.spline import fit_smooth_power
from spectralreg.noise.additive import WhiteNoise
from spectralreg.noise.base import Noise
from spectralreg.operators.operator import Operator
from spectralreg.theory.spectra import Spectra

# An energy is inconsistent if it exceeds its prediction by this many standard errors.
_SIGNIFICANCE = 4
# Inconsistent energy is averaged over modes whose σ lies within this factor.
_SIGMA_BAND_RATIO = 1.5


def estimate_spectra(operator: Operator, data: Any, noise: Noise | None) -> tuple[Spectra, Noise]:
    """Return the spectra under which `data` are most likely, and `noise` or its white estimate.

    The data have the power σ²Π + Δ. Measured data also hold energy that no image explains, which a
    free Π would absorb in modes of small σ and the filter would then amplify. So Π is not allowed
    to rise where σ is below the operator's `reliability_threshold`, and that energy goes into Δ.
    """
    if noise is None:
        # Detail that sparse views alias disturbs a filter as noise does, so here it counts.
        statistics, noise_power = infer_noise_power(operator, data, estimate_detector_variance)
        noise = WhiteNoise(np.sqrt(noise_power.mean()))
    else:
        statistics = measure_data(operator, data, lambda batch: _average_variance(noise, batch))
        noise_power = np.asarray(noise.power(operator, jnp.asarray(statistics.extra)), float)
    round_off = np.finfo(operator.singular_values.dtype).eps ** 2 * statistics.energies.mean()
    noise_power = np.maximum(noise_power, round_off)

    sigma = np.asarray(operator.singular_values, float)
    is_reliable = sigma >= float(operator.reliability_threshold)
    power = _fit_power(operator, statistics, noise_power, is_reliable)
    noise_power += ~is_reliable * _estimate_excess(
        sigma, statistics, sigma**2 * power + noise_power
    )
    null_power = _extrapolate_null_power(power, math.prod(operator.image_shape))
    powers = operator.pool(np.stack([power, noise_power]).astype(operator.singular_values.dtype))
    return Spectra(operator.singular_values, powers[0], powers[1], null_power), noise


def _average_variance(noise: Noise, batch: Array) -> Array:
    variance = noise.variance(batch)
    return variance.mean(axis=0) if variance.ndim == batch.ndim else variance


def _fit_power(
    operator: Operator, statistics: DataStatistics, noise_power: np.ndarray, is_reliable: np.ndarray
) -> np.ndarray:
    """Return Π as a product of splines, one for each set of the operator's mode coordinates."""
    all_coordinates = operator.get_mode_coordinates()
    frequency = all_coordinates[0][0]
    # Reliable modes of the same frequency determine Π for the others, where there are any.
    is_beyond = frequency > frequency[is_reliable].max()
    weights = statistics.item_count / 2 * (is_reliable | is_beyond)
    gains = np.asarray(operator.singular_values, float) ** 2 / noise_power
    power = np.ones(operator.modes)
    for coordinates in all_coordinates:
        power *= fit_smooth_power(
            coordinates, gains * power, statistics.energies / noise_power, weights
        )
        power = power.clip(np.finfo(float).tiny ** 0.25)

    order = np.argsort(frequency, stable=True)[-(is_beyond.sum() + 1) :]
    power[order] = np.minimum.accumulate(power[order])
    return power


def _estimate_excess(
    sigma: np.ndarray, statistics: DataStatistics, predicted: np.ndarray
) -> np.ndarray:
    """Return the energy beyond `predicted`, averaged in bands of σ where it is significant."""
    bands = (np.log(sigma[0] / sigma) / math.log(_SIGMA_BAND_RATIO)).astype(int)
    counts = np.bincount(bands)[bands]
    ratios = np.bincount(bands, statistics.energies / predicted)[bands] / counts
    is_significant = ratios > 1 + _SIGNIFICANCE * np.sqrt(2 / (statistics.item_count * counts))
    return np.where(is_significant, (ratios - 1) * predicted, 0)


def _extrapolate_null_power(power: np.ndarray, pixel_count: int) -> float:
    """Return the sum of Π over the modes that are not measured, from a power law for its tail."""
    count = len(power)
    if count >= pixel_count:
        return 0.0
    decay, mean = 0.0, power[count // 2 :].mean()
    if count >= 4:
        decay = max(math.log2(power[count // 4 : count // 2].mean() / mean), 0)
    law = (np.arange(count // 2 + 1, pixel_count + 1) / count) ** -decay
    measured, unmeasured = np.split(law, [count - count // 2])
    return float(mean * unmeasured.sum() / measured.mean())
