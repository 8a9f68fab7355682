"""Estimate the noise of sinograms, which varies across the detector and may be correlated."""

import math
from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
import numpy as np
import scipy.ndimage
from jax import Array

from spectralreg.learning.aliasing import limit_sinogram_variance
from spectralreg.learning.data_statistics import DataStatistics
from spectralreg.operators.tomography.continuous import ContinuousRadon

# The noise is taken as constant over this many views, and as many detectors.
_BLOCK_SIZE = 8
# Between these ratios of coarse to fine detail, the fine detail turns from noise into signal.
_WHITENESS_RATIOS = 1.7, 2.7
# Drift between the views dominates the detector frequencies below this index.
_FIRST_FREQUENCY = 4
_MIN_BAND_SAMPLES, _BAND_RATIO, _SIGNIFICANCE = 200, 1.4, 4
# The differences measure the noise at about this fraction of the Nyquist frequency.
_DIFFERENCE_FREQUENCY = 0.9

# A function from a batch of sinograms and their `degrees` to the variance of each detector.
type VarianceEstimator = Callable[..., np.ndarray]


def estimate_detector_variance(sinograms: Any, degrees: Any) -> np.ndarray:
    """Return the noise variance of each detector, from the finest detail of a batch of sinograms.

    The fourth difference along the detector removes smooth signal, and the second difference
    across the views removes edges and stripes. Where the result is much larger at half the
    frequency, it is still signal, and the variance of the quietest detectors replaces it. The
    result is infinite for sinograms that are too small.
    """
    values = np.asarray(sinograms).real[:, np.argsort(np.asarray(degrees))]
    view_count, detector_count = values.shape[1:]
    if view_count < 3 or detector_count < 10:
        return np.full(detector_count, np.inf)
    changes = np.diff(values, 2, axis=1) / math.sqrt(6)
    fine, coarse = (_measure_fourth_differences(changes, step) for step in (1, 2))
    floor = np.minimum(fine, np.quantile(fine, 0.1))
    ratios = coarse / fine.clip(np.finfo(float).tiny)
    return floor + (fine - floor) * np.interp(ratios, _WHITENESS_RATIOS, (1, 0))


def estimate_sinogram_variance(sinograms: Any, degrees: Any) -> np.ndarray:
    """Return `estimate_detector_variance`, without the detail that sparse views alias."""
    variance = estimate_detector_variance(sinograms, degrees)
    if len(degrees) >= len(variance) or np.isinf(variance).any():
        return variance
    limit = limit_sinogram_variance(sinograms, degrees)
    return variance * limit / variance.mean() if variance.mean() > 2 * limit else variance


def _measure_fourth_differences(values: np.ndarray, step: int) -> np.ndarray:
    """Return the variance of white noise that has such differences over `step` detectors."""
    view_count, detector_count = values.shape[1:]
    for _ in range(4):
        values = values[..., step:] - values[..., :-step]
    starts = np.arange(0, max(view_count + 1 - _BLOCK_SIZE, 1), _BLOCK_SIZE)
    sizes = np.diff(starts, append=view_count)[:, None]
    # Absolute values limit the effect of edges. The squares of the coefficients sum to 70.
    means = np.add.reduceat(abs(values), starts, axis=1).astype(float) / sizes
    means = scipy.ndimage.uniform_filter1d(means, _BLOCK_SIZE - 1)
    variance = np.pad(np.pi / 2 / 70 * np.mean(means**2, axis=(0, 1)), 2 * step, "edge")
    return scipy.ndimage.gaussian_filter1d(variance, max(detector_count / 64, 1))


def measure_sinogram_noise(
    operator: ContinuousRadon, estimate_variance: VarianceEstimator, batch: Array
) -> tuple[np.ndarray, np.ndarray]:
    """Return the variance of each detector, and the power of the fastest changes between views.

    That power is a function of the detector frequency, and averages the top quarter of the angular
    frequencies.
    """
    views = np.asarray(batch).real[:, np.asarray(operator.layout.ordered_views)]
    view_window = np.kaiser(views.shape[1] + 1, 10)[:-1].astype(views.dtype)
    detector_window = make_detector_window(views.shape[2]).astype(views.dtype)
    spectrum = np.fft.rfft(views * view_window[:, None], axis=1)[:, 3 * views.shape[1] // 8 :]
    power = np.mean(abs(np.fft.fft(spectrum * detector_window)) ** 2, axis=(0, 1), dtype=float)
    power = (power + np.roll(power[::-1], 1))[: len(power) // 2 + 1] / 2
    return estimate_variance(batch, operator.geometry.degrees), power / np.sum(view_window**2)


def infer_sinogram_noise(
    operator: ContinuousRadon, statistics: DataStatistics
) -> np.ndarray | None:
    """Return Δ: the detectors' variances in each mode, times a factor for its detector frequency.

    The factor corrects for correlated noise, and for signal in the estimated variances.
    """
    variance, fast_power = statistics.extra
    if not 0 < variance.mean() < np.inf:
        return None
    # Padded or saturated detectors have no noise of their own, but are no more reliable.
    variance = variance.clip(np.median(variance) / 10)
    profile = jnp.asarray(variance / variance.mean(), operator.singular_values.dtype)
    white_power = variance.mean() * np.asarray(operator.project_variance(profile), float)
    ratios = fast_power / (variance @ make_detector_window(len(variance)) ** 2)
    frequencies, factors = _measure_noise_color(operator, ratios, statistics.item_count)
    return white_power * np.exp(
        np.interp(operator.get_detector_frequencies(), frequencies, np.log(factors))
    )


def _measure_noise_color(
    operator: ContinuousRadon, ratios: np.ndarray, count: int
) -> tuple[list[float], list[float]]:
    """Return fractions of the Nyquist frequency, and the factor on the white estimate at each.

    An object within the radius R has no angular frequency above R times the detector frequency, so
    up to some frequency the `ratios` hold only noise. An object wider than the detector starts to
    raise them earlier, which the running minimum ignores.
    """
    layout, size = operator.layout, operator.data_shape[1]
    radius = layout.radius / operator.geometry.scanner.spacing
    limit = min(int(0.75 * layout.angle_count / 2 / radius * size / (2 * np.pi)), len(ratios))
    samples_per_frequency = count * len(layout.ordered_views) / 4
    width = math.ceil(_MIN_BAND_SAMPLES / samples_per_frequency)
    frequencies, factors, start, upper_bound = [], [], _FIRST_FREQUENCY, np.inf
    end = min(start + width, limit // 2)
    while start < end <= limit and (frequencies or 4 * (end - start) >= width):
        ratio = max(ratios[start:end].mean(), 1e-12)
        # Π would absorb a small error of the level as signal, so only a significant one is used.
        tolerance = math.exp(_SIGNIFICANCE * math.sqrt(2 / (samples_per_frequency * (end - start))))
        upper_bound = min(upper_bound, ratio * tolerance)
        frequencies.append((start + end - 1) / size)
        factors.append(min(upper_bound, ratio if ratio > tolerance else 1))
        start, end = end, max(end + width, min(int(_BAND_RATIO * end), end + size // 24))
    if not frequencies or frequencies[-1] < _DIFFERENCE_FREQUENCY:
        return [*frequencies, _DIFFERENCE_FREQUENCY], [*factors, min([1, *factors[-1:]])]
    return frequencies, factors


def make_detector_window(size: int) -> np.ndarray:
    """Return a Tukey window, which tapers the outer 15% at each end."""
    depth = np.minimum(np.arange(size), np.arange(size)[::-1]) / (0.15 * size)
    return np.sin(np.pi / 2 * depth.clip(0, 1)) ** 2
