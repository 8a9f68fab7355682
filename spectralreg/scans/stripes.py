"""Estimate each detector's offset: a stripe in the sinogram, and a ring in the slice."""

from itertools import pairwise

import numpy as np
import scipy.fft
import scipy.ndimage

# The limits of the bands in which stripes are estimated, as wavelengths in detectors.
_WAVELENGTHS = (0.1, 6, 16, 45, 120)
# A band needs this many wavelengths on the detector, to tell stripes from the object.
_MIN_WAVELENGTH_COUNT = 8
_SECTOR_COUNT, _MAX_GROUPS_PER_SECTOR = 4, 8
# The ratio of an outlier's local energy to its expectation.
_OUTLIER_RATIO = 6
# The typical power may grow by this factor from one band to the next.
_MAX_POWER_RATIO = 10

# The power of the stripes that are everywhere, and for each column that of an isolated one.
type Powers = tuple[float, np.ndarray]


def estimate_stripes(sinogram: np.ndarray, axis: float | None) -> np.ndarray:
    """Return the offsets of the detectors, for views in the order of their angles.

    A stripe is the same in all sectors of the scan, and the object is not, unless it is concentric
    with the rotation axis. Then it is symmetric about the column `axis`, if that is known.
    """
    view_count, size = sinogram.shape
    stripes = np.zeros(size)
    if view_count < 2 * _SECTOR_COUNT:
        return stripes.astype(sinogram.dtype)
    group_count = _SECTOR_COUNT * min(view_count // _SECTOR_COUNT, _MAX_GROUPS_PER_SECTOR)
    groups = [views.mean(axis=0, dtype=float) for views in np.array_split(sinogram, group_count)]
    spectra, frequencies = scipy.fft.dct(groups), np.arange(size) / (2 * size)
    # Each band limits the next, because stripes that are wide come with stripes that are narrow.
    limits = np.inf, np.full(size, np.inf)
    for short, long in pairwise(_WAVELENGTHS):
        if long * _MIN_WAVELENGTH_COUNT <= size:
            upper, lower = (1 / (1 + (frequencies * limit) ** 6) for limit in (short, long))
            band = np.reshape(
                np.asarray(scipy.fft.idct(spectra * (upper - lower))), (_SECTOR_COUNT, -1, size)
            )
            estimate, limits = _estimate_band(np.median(band, axis=1), long, axis, limits)
            stripes += estimate
    return stripes.astype(sinogram.dtype)


def _estimate_band(
    sectors: np.ndarray, wavelength: float, axis: float | None, limits: Powers
) -> tuple[np.ndarray, Powers]:
    """Return the Wiener estimate of the stripes that the `sectors` share, and the next `limits`."""

    def average_locally(values: np.ndarray) -> np.ndarray:
        return scipy.ndimage.gaussian_filter1d(values, wavelength / 2) + np.finfo(np.float32).tiny

    mean, columns = sectors.mean(axis=0), np.arange(sectors.shape[1])
    energy = average_locally(mean**2)
    variance = average_locally(sectors.var(axis=0, ddof=1) / len(sectors))
    typical = min(_estimate_typical_power(energy, variance), limits[0])
    expected = _OUTLIER_RATIO * (typical + variance)
    mirrored = 0 if axis is None else np.interp(2 * axis - columns, columns, energy, 0, 0)
    isolated = (energy - 2 * expected - _OUTLIER_RATIO * mirrored).clip(
        0, average_locally(limits[1])
    )
    plausibility = ((expected + _OUTLIER_RATIO * isolated) / energy).clip(0, 1) ** 2
    estimate = mean * plausibility * (typical + isolated) / (typical + isolated + variance)
    return estimate, (_MAX_POWER_RATIO * typical, isolated)


def _estimate_typical_power(energy: np.ndarray, variance: np.ndarray) -> float:
    """Return the power of the stripes that most columns support, beyond their `variance`."""
    power = 0.0
    for _ in range(4):
        # The columns that the object disturbs least know most.
        weights = 1 / (variance + max(power, np.quantile(variance, 0.25)))
        power = np.quantile(energy - variance, 0.4, weights=weights, method="inverted_cdf").clip(0)
    return float(power) if power > np.quantile(variance, 0.25) / 3 else 0.0
