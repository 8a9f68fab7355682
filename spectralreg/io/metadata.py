"""What an input declares about its values."""

from contextlib import ExitStack
from pathlib import Path

import numpy as np

from spectralreg.io import dicom, dicom_series, hdf5
from spectralreg.io.directories import list_dicom_frames
from spectralreg.io.errors import name_path_in_errors
from spectralreg.io.file_names import list_files
from spectralreg.io.hdf5_stacks import open_hdf5_scan


def is_hounsfield(path: Path, key: str | None) -> bool:
    """Return whether the DICOM file or directory `path` declares Hounsfield units."""
    with name_path_in_errors(path):
        if path.is_dir():
            frames = list_dicom_frames(path)
        else:
            frames = [*dicom_series.iterate_frames(path)] if dicom.is_dicom(path) else []
        return bool(frames) and dicom_series.select_series(frames, key)[0].is_hounsfield


def is_matlab(path: Path) -> bool:
    return path.suffix.lower() == ".mat" and path.is_file()


def list_input_files(path: Path) -> list[Path]:
    """Return the file `path`, or all files below the directory `path`."""
    files = list_files(path, recursive=True) if path.is_dir() else [path]
    return [*filter(Path.exists, files)]


def read_flat_and_dark(path: Path, key: str | None) -> tuple[np.ndarray | None, np.ndarray | None]:
    """Return the mean flat and dark frames of an NXtomo or Data Exchange scan. None is absent."""
    with name_path_in_errors(path), ExitStack() as resources:
        scan = open_hdf5_scan(path, key, resources) if hdf5.is_hdf5(path) else None
    return (None, None) if scan is None else (scan.flat, scan.dark)
