"""Limit the noise estimate of sinograms whose sparse views alias the detail of the object."""

from typing import Any

import numpy as np

_GROUP_COUNT, _MIN_GROUP_SIZE = 8, 24
# This quantile of the magnitude of a standard normal variable has this value.
_QUANTILE, _NORMAL_QUANTILE = 0.3, 0.3853
# Differences whose RMS exceeds the estimate from their quantile by this factor are not Gaussian.
_MAX_TAIL_RATIO = 1.3
# Where detail hides the noise, its variance is taken as at most this multiple of that in air.
_MAX_VARIANCE_RATIO = 5
# White noise has all its variance in the finest detail, and padding less than this fraction.
_MIN_FINE_FRACTION = 0.01


def limit_sinogram_variance(sinograms: Any, degrees: Any) -> float:
    """Return an upper limit on the mean noise variance of a batch, or infinity if there is none.

    Aliased detail is as white as noise, but has heavy tails. Noise is Gaussian among entries of
    equal value, even where its variance depends on that value.
    """
    values = np.asarray(sinograms).real[:, np.argsort(np.asarray(degrees))].astype(float)
    values = values[..., _find_measured_detectors(values)]
    # The squares of the coefficients of the two differences sum to 6 and 70.
    differences = abs(np.diff(np.diff(values, 2, axis=1), 4)).ravel() / np.sqrt(6 * 70)
    if len(differences) < _GROUP_COUNT * _MIN_GROUP_SIZE:
        return np.inf
    groups = np.array_split(differences[np.argsort(values[:, 1:-1, 2:-2], None)], _GROUP_COUNT)
    variances = (
        np.array([np.quantile(group, _QUANTILE) / _NORMAL_QUANTILE for group in groups]) ** 2
    )
    limit = _MAX_VARIANCE_RATIO * variances.min()
    if not limit:
        return np.inf
    if variances.max() <= limit:
        return float(variances.mean())
    mean_squares = np.array([np.mean(group**2) for group in groups])
    tail_ratio = np.sqrt(np.mean((mean_squares / variances)[variances > limit]))
    return float(variances.clip(max=limit).mean()) if tail_ratio > _MAX_TAIL_RATIO else np.inf


def _find_measured_detectors(values: np.ndarray) -> slice:
    """Return the detectors inside any padding, whose changes are smooth along a view."""
    changes = np.diff(values, 2, axis=1)
    fine, total = (
        np.mean(part**2, axis=(0, 1)) for part in (np.diff(changes, 4), changes[..., 2:-2])
    )
    indices = np.flatnonzero(fine / 70 > _MIN_FINE_FRACTION * total)
    return slice(indices[0], indices[-1] + 5) if len(indices) else slice(None)
