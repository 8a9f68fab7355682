"""The file formats, by suffix.

A reader returns a whole array. An opener returns `Frames`, or None to defer to the reader.
"""

from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from spectralreg.io import dicom, dicom_series, hdf5, matlab, nifti, numpy_files, png_jpeg, tiff
from spectralreg.io.arrays import NUMERIC_KINDS
from spectralreg.io.errors import FileFrames, name_path_in_errors
from spectralreg.io.frames import Frames
from spectralreg.io.hdf5_stacks import open_hdf5_stack
from spectralreg.io.matrix_market import read_matrix_market
from spectralreg.io.text import read_table

type Opener = Callable[[Path, str | None, ExitStack], Frames | None]

# The formats that a directory of slices can have.
SLICE_READERS: dict[str, Opener] = {
    **dict.fromkeys((".png", ".jpg", ".jpeg", ".bmp"), png_jpeg.open_png_or_jpeg),
    **dict.fromkeys((".tif", ".tiff"), tiff.open_tiff),
    ".npy": numpy_files.open_npy,
}
OPENERS: dict[str, Opener] = {
    **SLICE_READERS,
    ".npz": numpy_files.open_npz,
    **dict.fromkeys(hdf5.SUFFIXES, open_hdf5_stack),
    **dict.fromkeys((".nii", ".nii.gz"), nifti.open_nifti),
    **dict.fromkeys(dicom.SUFFIXES, dicom_series.open_dicom),
}
READERS: dict[str, Callable[[Path, str | None], Any]] = {
    ".npy": numpy_files.read_npy,
    ".npz": numpy_files.read_npz,
    ".mat": matlab.read_matlab,
    ".mtx": read_matrix_market,
    **dict.fromkeys((".csv", ".tsv", ".txt"), read_table),
}


def identify_format(path: Path) -> str:
    """Return the suffix under which the format of the file `path` is registered."""
    suffixes = OPENERS | READERS
    for suffix in (path.suffix.lower(), "".join(path.suffixes[-2:]).lower()):
        if suffix in suffixes:
            return suffix
    if dicom.is_dicom(path):
        return dicom.SUFFIXES[0]
    raise ValueError(f"Unknown suffix {path.suffix!r}. Use one of {', '.join(suffixes)}.")


def open_file(path: Path, key: str | None, resources: ExitStack) -> Frames | None:
    """Return the array in `path` without reading it, or None if it requires `read_whole_file`."""
    with name_path_in_errors(path):
        open_format = OPENERS.get(identify_format(path))
        if open_format is None or (frames := open_format(path, key, resources)) is None:
            return None
        _check_numeric(frames)
        return FileFrames.from_frames(frames, path)


def read_whole_file(path: Path, key: str | None) -> Any:
    """Return the dense or sparse array in `path`, in native byte order."""
    with name_path_in_errors(path):
        values = READERS[identify_format(path)](path, key)
        _check_numeric(values)
        return values if values.dtype.isnative else values.astype(values.dtype.newbyteorder("="))


def _check_numeric(values: Any) -> None:
    if values.dtype.kind not in NUMERIC_KINDS or min(values.shape, default=1) < 1:
        raise ValueError(
            f"Expected a nonempty numeric array, got shape {values.shape} and dtype {values.dtype}."
        )
