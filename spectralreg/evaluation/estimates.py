"""Means over test images with their uncertainty, and the paired test of two methods."""

import math
from typing import NamedTuple

import numpy as np
import scipy.special

DECIBELS_PER_LOG_UNIT = 10 / math.log(10)
_SIGNIFICANCE_LEVEL = 0.05
# A lead of fewer dB is round-off, or is printed as zero.
_MIN_LEAD = 0.005
# A smooth trend along a scan has a correlation of 1, which would reject any lead, however large.
# So at most this many adjacent images count as one, and a test set as at least this many images.
_MAX_RUN_LENGTH, _MIN_EFFECTIVE_COUNT = 20, 4


class Estimate(NamedTuple):
    """A mean over the test images, with its standard error.

    Attributes:
        mean: the mean.
        error: the standard error, which is NaN for a single image.
    """

    mean: float
    error: float

    def __format__(self, format_spec: str) -> str:
        """Format as "mean ± error". `format_spec` has one specifier for each, as in ".3e .1e"."""
        mean_spec, error_spec = format_spec.split()
        return f"{self.mean:{mean_spec}}" + (
            f" ± {self.error:{error_spec}}" if self.error >= 0 else ""
        )


def estimate_mean(values: np.ndarray) -> Estimate:
    error = values.std(ddof=1) / math.sqrt(len(values)) if len(values) > 1 else math.nan
    return Estimate(float(values.mean()), float(error))


def estimate_lead(errors: np.ndarray, other_errors: np.ndarray) -> Estimate | None:
    """Return by how many dB `errors` are below `other_errors`, which are of the same images.

    It is None unless a paired two-sided t-test rejects equal means. Adjacent slices are alike, so
    the sample size is reduced as for an autoregressive sequence of differences.
    """
    mean, other_mean = errors.mean(), other_errors.mean()
    if len(errors) < 2 or mean == other_mean:
        return None
    differences = (other_errors - errors) / max(mean, other_mean)
    count = _estimate_effective_count(differences)
    quantile = scipy.special.stdtrit(count - 1, 1 - _SIGNIFICANCE_LEVEL / 2)
    if abs(differences.mean()) <= quantile * differences.std() / math.sqrt(count - 1):
        return None
    if not mean * other_mean:
        return Estimate(math.copysign(math.inf, other_mean - mean), math.nan)
    lead = DECIBELS_PER_LOG_UNIT * math.log(other_mean / mean)
    log_error = (other_errors / other_mean - errors / mean).std() / math.sqrt(count - 1)
    return (
        Estimate(lead, DECIBELS_PER_LOG_UNIT * float(log_error)) if abs(lead) >= _MIN_LEAD else None
    )


def _estimate_effective_count(values: np.ndarray) -> float:
    centered = values - values.mean()
    correlation = centered[1:] @ centered[:-1] / (centered @ centered or 1)
    # The sample autocorrelation is too low by about this much (Marriott and Pope, 1954).
    correlation = np.clip(correlation + (1 + 4 * correlation) / len(values), 0, 1)
    min_count = max(len(values) / _MAX_RUN_LENGTH, min(len(values), _MIN_EFFECTIVE_COUNT))
    return max(len(values) * (1 - correlation) / (1 + correlation), min_count)
