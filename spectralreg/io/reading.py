"""Read arrays from files and directories, in the order and the units that they declare."""

from contextlib import ExitStack
from os import PathLike, fspath
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse
from jaxtyping import Shaped

from spectralreg._checks import require_memory
from spectralreg.io.errors import name_path_in_errors
from spectralreg.io.formats import (
    READERS as READERS,
    SLICE_READERS as SLICE_READERS,
    read_whole_file,
)
from spectralreg.io.streaming import open_path


def parse_source(source: str | PathLike[str]) -> tuple[Path, str | None]:
    """Split FILE or FILE:KEY. An existing file whose name has a colon takes precedence."""
    name, _, key = fspath(source).rpartition(":")
    if name and not Path(source).exists() and Path(name).exists():
        return Path(name), key
    return Path(source), None


def read_images(path: str | PathLike[str], key: str | None = None) -> Shaped[np.ndarray, " ..."]:
    """Return the array in a file, or the stacked images of a directory.

    The formats are NumPy, PNG, JPEG, BMP, TIFF, DICOM, NIfTI, HDF5, MATLAB, Matrix Market and CSV.
    The values keep their stored dtype, unless the file declares a scaling or a palette. A directory
    is read in numeric order (2.png before 10.png), and a DICOM series by slice position.

    Args:
        path: the file or directory.
        key: the name of the array, or the UID of the DICOM series, if `path` contains several.
            The error for a missing `key` lists the choices. For a directory of images, a pattern
            of file names such as "*.tif".

    Returns:
        A dense NumPy array in native byte order. For a directory, axis 0 indexes the images.

    Raises:
        FileNotFoundError: if `path` does not exist.
        ImportError: if the format requires an optional dependency that is not installed.
        ValueError: if the file is corrupt, incomplete, empty, in color or not numeric, if `key`
            selects no single array, or if the images differ in shape or bit depth, have no
            definite order or exceed the memory.

    Examples:
        >>> np.savez("scan.npz", slices=np.ones((3, 8, 8), np.uint16), degrees=np.arange(4.0))
        >>> images = sr.read_images("scan.npz", key="slices")
        >>> print(images.shape, images.dtype)
        (3, 8, 8) uint16
    """
    values = _read_path(Path(path), key)
    if scipy.sparse.issparse(values):
        size = values.dtype.itemsize * np.prod(values.shape, dtype=float)
        require_memory(size, f"{path} as a dense array", "Use read_matrix.")
        return values.toarray()
    return values


def read_matrix(
    path: str | PathLike[str], key: str | None = None
) -> Shaped[np.ndarray, "rows columns"] | scipy.sparse.sparray | scipy.sparse.spmatrix:
    """Return a matrix for `from_matrix`, from any format that `read_images` supports.

    Args:
        path: the file.
        key: the name of the matrix, if the file contains several arrays.

    Returns:
        The matrix in its stored dtype. A sparse matrix stays sparse.

    Raises:
        FileNotFoundError: if `path` does not exist.
        ImportError: if the format requires an optional dependency that is not installed.
        ValueError: if the file is corrupt, if `key` selects no single array, or if the array does
            not have 2 axes.

    Examples:
        >>> np.savetxt("system.csv", np.array([[3.0, 0.0], [0.0, 4.0]]), delimiter=",")
        >>> operator = sr.from_matrix(sr.read_matrix("system.csv"))
        >>> print(np.asarray(operator.singular_values).round(2))
        [4. 3.]
    """
    values = _read_path(Path(path), key)
    if values.ndim != 2:
        raise ValueError(f"{path} must contain a matrix with 2 axes, got shape {values.shape}.")
    return values


def _read_path(path: Path, key: str | None) -> Any:
    with name_path_in_errors(path), ExitStack() as resources:
        frames = open_path(path, key, resources)
        return read_whole_file(path, key) if frames is None else frames.read_all()
