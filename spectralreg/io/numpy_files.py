"""NumPy files, and sparse matrices that SciPy saved."""

from contextlib import ExitStack
from pathlib import Path
from typing import IO, Any, NamedTuple
from zipfile import ZIP_STORED, ZipFile

import numpy as np
import scipy.sparse

from spectralreg._checks import Shape
from spectralreg.io.arrays import NUMERIC_KINDS, select_array
from spectralreg.io.frames import Frames, RawFrames, require_array_memory


class _Header(NamedTuple):
    shape: Shape
    is_column_major: bool
    dtype: np.dtype
    member_name: str


def open_npy(path: Path, key: str | None, resources: ExitStack) -> Frames | None:
    return _open_array(resources.enter_context(path.open("rb")), path.stat().st_size, False)


def read_npy(path: Path, key: str | None) -> np.ndarray:
    with path.open("rb") as file:
        return _read_array(file)


def open_npz(path: Path, key: str | None, resources: ExitStack) -> Frames | None:
    archive = resources.enter_context(ZipFile(path))
    if (name := _select_member(archive, key)) is None:
        return None
    member = archive.getinfo(name)
    # zipfile verifies the checksum of an uncompressed member only if it is read without seeking.
    if member.compress_type == ZIP_STORED:
        with archive.open(member) as file:
            while file.read(2**20):
                pass
    return _open_array(resources.enter_context(archive.open(member)), member.file_size, True)


def read_npz(path: Path, key: str | None) -> Any:
    with ZipFile(path) as archive:
        if (name := _select_member(archive, key)) is not None:
            with archive.open(name) as file:
                return _read_array(file)
        for header in _read_headers(archive).values():
            require_array_memory(header.shape, header.dtype, copies=3)
    matrix = scipy.sparse.load_npz(path)
    # SciPy does not check compressed indices, and would write out of bounds.
    if matrix.format in ("csr", "csc", "bsr"):
        matrix.check_format()
    return matrix


def _select_member(archive: ZipFile, key: str | None) -> str | None:
    """Return the name of the member that `key` selects, or None for a sparse matrix."""
    headers = _read_headers(archive)
    if key is None and {"format", "shape", "data"} < set(headers):
        return None
    numeric = {name: entry for name, entry in headers.items() if entry.dtype.kind in NUMERIC_KINDS}
    return select_array(numeric, key).member_name


def _read_headers(archive: ZipFile) -> dict[str, _Header]:
    headers = {}
    for name in archive.namelist():
        if name.endswith(".npy"):
            with archive.open(name) as file:
                headers[name.removesuffix(".npy")] = _read_header(file, name)
    return headers


def _read_header(file: IO[bytes], member_name: str = "") -> _Header:
    npy = np.lib.format
    is_version_1 = npy.read_magic(file) == (1, 0)
    read_header = npy.read_array_header_1_0 if is_version_1 else npy.read_array_header_2_0
    return _Header(*read_header(file), member_name)


def _open_array(file: IO[bytes], file_size: int, is_sequential: bool) -> Frames | None:
    shape, is_column_major, dtype, _ = _read_header(file)
    if len(shape) < 2 or is_column_major or dtype.hasobject:
        return None
    return RawFrames(shape, dtype, is_sequential, file, file.tell()).require_file_size(file_size)


def _read_array(file: IO[bytes]) -> np.ndarray:
    header = _read_header(file)
    require_array_memory(header.shape, header.dtype)
    file.seek(0)
    return np.lib.format.read_array(file)
