"""Locate the rotation axis from the consistency of a sinogram."""

import numpy as np
import scipy.ndimage
from jaxtyping import Real

from spectralreg._checks import ArrayLike, as_numeric_array
from spectralreg._gradients import require_concrete
from spectralreg.operators.tomography.angles import resolve_view_degrees
from spectralreg.operators.tomography.redundancy import covers_full_turn, measure_arc

_MIN_VIEWS, _MIN_DETECTORS = 3, 8
# A missing wedge up to this angle still leaves the first and the last view comparable.
_MAX_MISSING_DEGREES = 5
# The assumed radius of the object in widths of the detector, if it fits into the views and if not.
_CONTAINED_RADIUS, _TRUNCATED_RADIUS = 0.6, 1.3
_ADJACENT_HARMONICS, _RESIDUAL_SMOOTHING = 8, 5
_SUBPIXEL_STEPS, _MAX_REFINEMENTS = 32, 12


def find_axis_offset(
    sinogram: Real[ArrayLike, "*batch views detectors"],
    *,
    degrees: Real[ArrayLike, " views"] | None = None,
    radians: Real[ArrayLike, " views"] | None = None,
    focal_length: float | None = None,
) -> float:
    """Return the `axis_offset` of a measured scan: the axis is at (detectors − 1)/2 + offset.

    Over 360°, the two sides of the axis must mirror each other, and the axis may be anywhere on
    the detector. Over 180°, the sinogram must continue smoothly into its mirror image, and the
    axis must be in the middle half of the detector. Both work for truncated views. Over a shorter
    arc the views' centers of mass must follow a sinusoid, which needs the whole object in view.

    Args:
        sinogram: line integrals. The sinograms of a batch share one axis.
        degrees: the angle of each view, by default evenly spaced on [0°, 180°).
        radians: the same in radians.
        focal_length: for a fan beam over less than 360°, the distance from the source to the
            detector, in detector widths.

    Returns:
        The offset, in detectors.

    Raises:
        ValueError: if `sinogram` is constant, not finite, or has fewer than 3 views or 8 detectors,
            or if the angles do not match its views.

    Examples:
        >>> geometry = sr.ParallelBeam((32, 32), views=60, axis_offset=-2.5, model="strip")
        >>> sinogram = geometry(sr.ellipses(jax.random.key(0), 1, (32, 32))[0])
        >>> print(f"{sr.find_axis_offset(sinogram, degrees=geometry.degrees):.1f}")
        -2.5
    """
    require_concrete("find_axis_offset", sinogram=sinogram, focal_length=focal_length)
    values = as_numeric_array(sinogram, "sinogram").real.astype(float)
    if values.ndim < 2 or values.shape[-2] < _MIN_VIEWS or values.shape[-1] < _MIN_DETECTORS:
        raise ValueError(
            f"sinogram must have at least {_MIN_VIEWS} views and {_MIN_DETECTORS} detectors, "
            f"got shape {values.shape}."
        )
    if not (np.isfinite(values).all() and np.ptp(values, axis=-1).any()):
        raise ValueError("sinogram must be finite and show an object, got constant or NaN views.")
    values = values.reshape(-1, *values.shape[-2:]) / abs(values).max()
    view_count, detector_count = values.shape[1:]
    views = view_count if degrees is None and radians is None else None
    angles = resolve_view_degrees(views, degrees, radians, arc_degrees=180)
    if len(angles) != view_count:
        raise ValueError(
            f"sinogram must have one row for each of the {len(angles)} angles, got {view_count}."
        )

    if covers_full_turn(angles):
        axis = _match_mirrored_harmonics(values, angles)
    elif measure_arc(angles, 180) < 180 - _MAX_MISSING_DEGREES:
        axis = _fit_center_of_mass(values, angles)
    elif focal_length is None:
        axis = _maximize_consistency(values, angles)
    else:
        axis = (detector_count - 1) / 2
        for _ in range(3):
            axis = _maximize_consistency(*_rebin_fan(values, angles, axis, focal_length))
    return float(axis - (detector_count - 1) / 2)


def _fit_center_of_mass(values: np.ndarray, degrees: np.ndarray) -> float:
    views, angles = values.sum(axis=0), np.radians(degrees)
    basis = np.stack([np.ones_like(angles), np.cos(angles), np.sin(angles)], axis=1)
    moments = views @ np.arange(views.shape[1])
    return np.linalg.lstsq(basis * views.sum(axis=1, keepdims=True), moments)[0][0]


def _match_mirrored_harmonics(values: np.ndarray, degrees: np.ndarray) -> float:
    """Return the column about which the magnitudes of the angular harmonics are most symmetric.

    A ray and its conjugate differ by a rotation, also in a fan beam, which changes only the phases.
    """
    size, harmonics = values.shape[-1], np.arange(min(len(degrees) // 2, 64) + 1)
    slopes = scipy.ndimage.gaussian_filter1d(values, 1.0, order=1, mode="nearest")
    features = abs(np.exp(-1j * np.outer(harmonics, np.radians(degrees))) @ slopes)
    features = features.reshape(-1, size)
    features -= scipy.ndimage.gaussian_filter1d(features, 8.0)

    # Entry k pairs the columns s and k − s.
    spectrum = (np.fft.rfft(features, 2 * size) ** 2).sum(axis=0)
    products = np.fft.irfft(spectrum)[: 2 * size - 1]
    energies = np.convolve((features**2).sum(axis=0), np.ones(size))
    overlaps = np.convolve(np.ones(size), np.ones(size))
    correlations = products / (energies + 1e-3 * energies.max() * overlaps / size)
    # A short overlap correlates by chance, and a column always matches itself.
    scores = correlations - 3 / np.sqrt(overlaps)
    peak = int(np.clip(np.argmax(scores), 1, len(scores) - 2))
    left, center, right = correlations[peak - 1 : peak + 2]
    return (peak + np.clip((right - left) / (2 * (2 * center - left - right)), -1, 1)) / 2


def _maximize_consistency(values: np.ndarray, degrees: np.ndarray) -> float:
    """Return the column about which the views are closest to the range of the Radon transform.

    At the detector frequency ω, the part of a sinogram that is even about the axis holds only even
    angular harmonics up to ω times the object's radius, and the odd part only odd ones. The energy
    outside these spaces is a trigonometric polynomial in the axis position. For even views this is
    the criterion of Vo, Drakopoulos, Atwood and Reinhard, Optics Express 22 (2014).
    """
    size = values.shape[-1]
    # The derivative removes the plateau of a truncated view, which would favor the window's center.
    slopes = scipy.ndimage.gaussian_filter1d(values, 1.0, order=1, mode="nearest")
    frequencies = 2 * np.pi * np.fft.rfftfreq(2 * size)
    profile = values.mean(axis=(0, 1))
    is_truncated = abs(profile[[0, -1]]).max() > 0.1 * abs(profile).max()
    radius = size * (_TRUNCATED_RADIUS if is_truncated else _CONTAINED_RADIUS)
    max_harmonics = radius * frequencies + 3
    harmonics, bases = zip(
        *(_orthonormalize_harmonics(degrees, parity) for parity in (0, 1)), strict=True
    )
    coefficients = np.stack(bases).mT[:, None] @ slopes
    excess = np.stack(harmonics)[:, None, :, None] - max_harmonics
    is_adjacent = (excess > 0) & (excess <= _ADJACENT_HARMONICS)
    signal_weights = _compute_signal_fractions(values) ** 2

    columns = np.arange(size * _SUBPIXEL_STEPS) / _SUBPIXEL_STEPS
    axis, is_candidate = (size - 1) / 2, abs(columns - (size - 1) / 2) <= size / 4
    for _ in range(_MAX_REFINEMENTS):
        half_width = min(axis, size - 1 - axis)
        depth = (half_width - abs(np.arange(size) - axis)) / (half_width / 4)
        spectra = np.fft.rfft(coefficients * np.sin(np.pi / 2 * depth.clip(0, 1)) ** 2, 2 * size)
        # The derivative exchanges the even and the odd part.
        even, odd = (spectra**2).sum(axis=(1, 2), where=excess <= 0)
        # Stripes and truncation disturb some frequencies, which their residual then discounts.
        centered = spectra * np.exp(1j * frequencies * axis)
        residuals = np.square([centered[0].imag, centered[1].real]).sum(
            axis=(0, 1, 2), where=is_adjacent
        )
        counts = is_adjacent.sum(axis=(0, 1, 2))
        sums = scipy.ndimage.gaussian_filter1d([counts, residuals], _RESIDUAL_SMOOTHING)
        weights = signal_weights * sums[0] / (sums[1] + 1e-6 * sums[1].max() + np.finfo(float).tiny)
        scores = np.fft.irfft((odd - even) * weights, len(columns))
        previous, axis = axis, columns[np.argmax(np.where(is_candidate, scores, -np.inf))]
        if abs(axis - previous) <= 1 / _SUBPIXEL_STEPS:
            break
    return axis


def _compute_signal_fractions(values: np.ndarray) -> np.ndarray:
    """Return the part of the views' power above the noise, for a transform of twice their size."""
    size = values.shape[-1]
    power = np.mean(abs(np.fft.rfft(values * np.hanning(size), 2 * size)) ** 2, axis=(0, 1))
    power = scipy.ndimage.uniform_filter1d(power, 9) + np.finfo(float).eps
    return (1 - power[3 * size // 4 :].mean() / power).clip(0)


def _orthonormalize_harmonics(degrees: np.ndarray, parity: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the harmonics of one `parity`, and nested orthonormal bases of them on `degrees`."""
    indices = np.arange(len(np.unique(np.round(degrees % 180, 6) % 180)))
    harmonics = indices + (indices + parity) % 2
    phases = np.outer(np.radians(degrees), harmonics) - np.pi / 2 * (indices % 2)
    return harmonics, np.linalg.qr(np.cos(phases))[0]


def _rebin_fan(
    values: np.ndarray, degrees: np.ndarray, axis: float, focal_length: float
) -> tuple[np.ndarray, np.ndarray]:
    """Return views of parallel rays over 180°, and their angles. The columns are unchanged."""
    directions = np.sort(degrees % 360)
    first = directions[
        (np.argmax(np.diff(directions, append=directions[0] + 360)) + 1) % len(degrees)
    ]
    order = np.argsort(positions := (degrees % 360 - first) % 360)
    positions, count = positions[order], int(len(degrees) * 180 / positions.max())
    parallel = (positions[-1] - 180) / 2 + (np.arange(count) + 0.5) * 180 / count
    fan_degrees = np.degrees(np.arctan((np.arange(values.shape[-1]) - axis) / focal_length))
    rows = np.interp(parallel[:, None] + fan_degrees, positions, np.arange(len(degrees)))
    points = np.broadcast_arrays(rows, np.arange(values.shape[-1]))
    rebinned = [scipy.ndimage.map_coordinates(part[order], points, order=1) for part in values]
    return np.stack(rebinned), parallel
