"""The header of a .npy file."""

from typing import IO

import numpy as np

from spectralreg._checks import Shape


def read_npy_header(file: IO[bytes]) -> tuple[Shape, bool, np.dtype]:
    """Return the shape, whether the order is column-major, and the dtype."""
    npy = np.lib.format
    is_version_1 = npy.read_magic(file) == (1, 0)
    return (npy.read_array_header_1_0 if is_version_1 else npy.read_array_header_2_0)(file)
