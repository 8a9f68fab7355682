"""Write a stack of images block by block."""

import math
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import BinaryIO

import numpy as np
import scipy.io
import tifffile

from spectralreg._atomic import open_atomic_writer, require_disk_space
from spectralreg._checks import Shape, require_memory

type Blocks = Iterable[np.ndarray]

TIFF_SUFFIXES = ".tif", ".tiff"
_MAX_MATLAB_BYTES = 2**31 - 2**10


def write_blocks(
    path: Path, shape: Shape, dtype: np.dtype, blocks: Blocks, order: str = "C"
) -> None:
    """Write an array of `shape`, whose consecutive parts are `blocks`, in the format of `path`.

    With `order="F"`, which TIFF does not support, they are the parts of its transpose.
    """
    check_output_size(path, shape, dtype)
    with open_atomic_writer(path) as file:
        typed_blocks = (np.ascontiguousarray(block, dtype) for block in blocks)
        WRITERS[path.suffix.lower()](file, shape, np.dtype(dtype), typed_blocks, order)


def check_output_size(path: Path, shape: Shape, dtype: np.dtype) -> None:
    """Raise if such an array is too large for the format of `path`, or for its disk."""
    size = math.prod(shape) * dtype.itemsize
    if path.suffix.lower() == ".mat":
        if size > _MAX_MATLAB_BYTES:
            raise ValueError(
                f"{path} would hold {size / 2**30:,.1f} GiB, and a .mat file holds at most 2 GiB. "
                "Use .tif or .npy."
            )
        require_memory(2 * size, f"Writing {path}", "Use .tif or .npy, which are streamed.")
    require_disk_space(size, path.resolve().parent, f"{path}, of shape {shape},")


def _write_npy(file: BinaryIO, shape: Shape, dtype: np.dtype, blocks: Blocks, order: str) -> None:
    header = {"descr": dtype.str, "fortran_order": order == "F", "shape": shape}
    np.lib.format.write_array_header_1_0(file, header)
    file.writelines(block.data for block in blocks)


def _write_tiff(file: BinaryIO, shape: Shape, dtype: np.dtype, blocks: Blocks, order: str) -> None:
    tifffile.imwrite(
        file,
        (block.tobytes() for block in blocks),
        shape=shape if len(shape) > 1 else (1, *shape),
        dtype=dtype,
        bigtiff=math.prod(shape) * dtype.itemsize > 2**32 - 2**25,
        photometric="minisblack",
    )


def _write_matlab(
    file: BinaryIO, shape: Shape, dtype: np.dtype, blocks: Blocks, order: str
) -> None:
    values, start = np.empty(math.prod(shape), dtype), 0
    for block in blocks:
        values[start : start + block.size] = block.ravel()
        start += block.size
    array = values.reshape(shape[::-1]).T if order == "F" else values.reshape(shape)
    scipy.io.savemat(file, {"images": array})


WRITERS: dict[str, Callable[[BinaryIO, Shape, np.dtype, Blocks, str], None]] = {
    ".npy": _write_npy,
    **dict.fromkeys(TIFF_SUFFIXES, _write_tiff),
    ".mat": _write_matlab,
}
