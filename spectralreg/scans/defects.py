"""Repair dead detectors, invalid rays and zingers in one sinogram."""

import numpy as np
import scipy.ndimage

# An outlier exceeds the local noise by this factor, and this fraction of the sinogram's range.
_OUTLIER_FACTOR, _MIN_COLUMN_FRACTION, _MIN_ZINGER_FRACTION = 8, 0.01, 0.05
_MEDIAN_WIDTH, _MAX_SAMPLED_VIEWS = 7, 48


def interpolate_invalid(sinogram: np.ndarray) -> np.ndarray:
    """Return `sinogram` with each NaN interpolated along the detector, or else across the views."""
    result = sinogram.copy()
    for lines in (result, result.T):
        is_invalid = np.isnan(lines)
        for index in np.flatnonzero(is_invalid.any(axis=1) & ~is_invalid.all(axis=1)):
            invalid, valid = np.flatnonzero(is_invalid[index]), np.flatnonzero(~is_invalid[index])
            lines[index, invalid] = np.interp(invalid, valid, lines[index, valid])
    return np.nan_to_num(result, copy=False)


def find_dead_detectors(sinogram: np.ndarray, axis: float | None) -> np.ndarray:
    """Return a mask of the detectors that differ far from their neighbors in most views.

    A thin tube around the rotation axis does so too. It is recognized by its mirror image about the
    column `axis`, if that is known.
    """
    views = sinogram[:: -(-len(sinogram) // _MAX_SAMPLED_VIEWS)]
    smoothed = scipy.ndimage.median_filter(views, (1, _MEDIAN_WIDTH), mode="mirror")
    deviations = np.median(abs(views - smoothed), axis=0)
    roughness = np.median(abs(views - scipy.ndimage.uniform_filter1d(views, 3)), axis=0)
    noise = scipy.ndimage.median_filter(roughness, 4 * _MEDIAN_WIDTH + 1, mode="mirror")
    is_dead = deviations > np.maximum(
        _OUTLIER_FACTOR * noise, _MIN_COLUMN_FRACTION * np.ptp(smoothed)
    )
    if axis is None:
        return is_dead
    columns, widened = np.arange(len(deviations)), scipy.ndimage.maximum_filter1d(deviations, 3)
    return is_dead & (deviations > 4 * np.interp(2 * axis - columns, columns, widened, 0, 0))


def find_zingers(sinogram: np.ndarray) -> np.ndarray:
    """Return a mask of single rays that are far brighter than their four neighbors.

    Stray photons only lower a line integral. A peak may be a small dense object.
    """
    padded = np.pad(sinogram, 1, "reflect")
    neighbors = np.minimum(
        np.minimum(padded[:-2, 1:-1], padded[2:, 1:-1]),
        np.minimum(padded[1:-1, :-2], padded[1:-1, 2:]),
    )
    sampled = sinogram[:: -(-len(sinogram) // _MAX_SAMPLED_VIEWS)]
    noise = np.median(abs(np.diff(sampled, axis=1, prepend=sampled[:, 1:2])), axis=0)
    threshold = _OUTLIER_FACTOR * scipy.ndimage.uniform_filter1d(noise, _MEDIAN_WIDTH)
    low, high = np.quantile(sampled, [0.01, 0.99])
    return neighbors - sinogram > np.maximum(threshold, _MIN_ZINGER_FRACTION * (high - low))
