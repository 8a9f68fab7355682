"""Files of view angles."""

from pathlib import Path

import numpy as np

from spectralreg.io import hdf5
from spectralreg.io.errors import name_path_in_errors
from spectralreg.io.nxtomo import find_projections, find_scan_data
from spectralreg.io.raw_scan import get_angle_unit
from spectralreg.io.reading import read_images


def read_degrees(path: Path, key: str | None, is_radians: bool = False) -> np.ndarray:
    """Return the angles in `path` in degrees. The file's own unit overrides `is_radians`."""
    angles = np.atleast_1d(read_images(path, key).squeeze())
    with name_path_in_errors(path):
        if angles.ndim != 1 or angles.dtype.kind == "c" or not np.isfinite(angles).all():
            raise ValueError(
                f"Expected one row or column of finite real angles, got shape {angles.shape} and "
                f"dtype {angles.dtype}. Use decimal points, and remove any other column."
            )
        if hdf5.is_hdf5(path):
            with hdf5.open_hdf5(path) as file:
                dataset = hdf5.Datasets(file).select_dataset(key)
                is_radians = unit == "radians" if (unit := get_angle_unit(dataset)) else is_radians
                # NXtomo also has an angle for each flat and dark frame.
                entry, separator, _ = (key or "").strip("/").partition("/")
                datasets = hdf5.Datasets(file, entry + separator if separator else "")
                if (data := find_scan_data(datasets)) is not None and len(data) == len(angles):
                    angles = angles[find_projections(datasets, data)]
    return np.degrees(angles, dtype=float) if is_radians else angles.astype(float)
