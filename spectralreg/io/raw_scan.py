"""The content of a CT file, before any correction."""

from typing import Any, NamedTuple

import numpy as np

from spectralreg.io.frames import Frames
from spectralreg.io.hdf5 import get_text_attribute, read_dataset
from spectralreg.operators.tomography.angles import looks_like_radians


class RawScan(NamedTuple):
    """Projections or sinograms, and what their file says about them.

    Attributes:
        format_name: the standard that fixes the axes as (view, row, detector), or None.
        frames: the stored array.
        views: the indices of the frames that are projections, or None for all.
        degrees: the angle of each projection, or None.
        flat: the mean frame without the object, or None.
        dark: the mean frame without the beam, or None.
    """

    format_name: str | None
    frames: Frames
    views: np.ndarray | None = None
    degrees: np.ndarray | None = None
    flat: np.ndarray | None = None
    dark: np.ndarray | None = None


def read_hdf5_degrees(dataset: Any) -> np.ndarray:
    """Return the angles of `dataset` in degrees. Without `units`, their range decides."""
    angles, unit = read_dataset(dataset).astype(float).ravel(), get_angle_unit(dataset)
    is_radians = unit == "radians" if unit else looks_like_radians(angles)
    return np.degrees(angles) if is_radians else angles


def get_angle_unit(dataset: Any) -> str | None:
    """Return "degrees" or "radians", or None if `dataset` declares no unit."""
    units = get_text_attribute(dataset, "units", get_text_attribute(dataset, "unit"))
    if not (units := units.strip().lower()):
        return None
    if not units.startswith(("deg", "rad", "°")):
        raise ValueError(f"{dataset.name} must be in degrees or radians, got units={units!r}.")
    return "radians" if units.startswith("rad") else "degrees"
