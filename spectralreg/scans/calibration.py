"""Convert stored values to line integrals. A ray without a valid value becomes NaN."""

from typing import NamedTuple

import numpy as np

from spectralreg._checks import Shape
from spectralreg.scans.defects import interpolate_invalid


class Calibration(NamedTuple):
    """Flat and dark fields, each of shape (1 or views, rows, detectors) or a scalar.

    `flat` is None if the stored values are line integrals.
    """

    flat: np.ndarray | None
    dark: np.ndarray

    def convert_rows(self, values: np.ndarray, rows: range) -> np.ndarray:
        """Return the sinograms, in float32, of `values` of shape (view, `rows`, detector)."""
        with np.errstate(all="ignore"):
            if self.flat is not None:
                flat, dark = (
                    field[:, rows] if field.ndim else field for field in (self.flat, self.dark)
                )
                values = -np.log((values - dark) / np.where(flat > dark, flat - dark, np.nan))
            sinograms = np.ascontiguousarray(values.swapaxes(0, 1), np.float32)
        return np.where(np.isfinite(sinograms), sinograms, np.nan)


def arrange_field(field: np.ndarray, axes: tuple[int, ...], shape: Shape) -> np.ndarray | None:
    """Return a flat or dark field for `Calibration`, or None if it does not fit the scan.

    Args:
        field: a scalar, one frame, a stack of frames, or one value for each ray of the scan.
        axes: the stored axes of (view, row, detector), in an array that has the field's layout.
        shape: of the scan, as (views, rows, detectors).
    """
    if field.size == 1:
        return field.reshape(()).astype(np.float32)
    if field.ndim == len(axes):
        frames = field.transpose(axes)
        frames = frames[:, None] if frames.ndim == 2 else frames
        if frames.shape[1:] == shape[1:]:
            # A blank scan with the shape of the scan, as in PET, has its own value for each ray.
            is_per_ray = len(frames) == shape[0] and len(axes) == 2
            return (
                frames if is_per_ray else frames.mean(axis=0, keepdims=True, dtype=float)
            ).astype(np.float32)
    frame = field.T if field.ndim == 2 and len(axes) == 3 and axes[1] > axes[2] else field
    if frame.shape == shape[1:] or (shape[1] == 1 and frame.squeeze().shape == shape[2:]):
        return frame.reshape(1, *shape[1:]).astype(np.float32)
    return None


def estimate_flat(values: np.ndarray) -> float | None:
    """Return the open-beam level if `values` of shape (..., detector) look like intensities."""
    views = interpolate_invalid(values.reshape(-1, values.shape[-1]))
    profile = np.median(views, axis=0)
    margin = max(len(profile) // 32, 1)
    edges = np.median(profile[:margin]), np.median(profile[-margin:])
    # Line integrals are least at the edges of the detector, and intensities are greatest there.
    is_bright = max(edges) > 0.8 * np.quantile(views, 0.95)
    is_intensity = is_bright and min(edges) > max(profile.mean(), 0)
    return float(np.mean(edges)) if is_intensity else None
