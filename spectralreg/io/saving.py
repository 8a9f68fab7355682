"""Save and load objects as a NumPy archive with a JSON header, and no pickle."""

import json
import math
import textwrap
import zipfile
from os import PathLike
from pathlib import Path
from typing import Any

import equinox as eqx
import numpy as np

from spectralreg._atomic import open_atomic_writer
from spectralreg._checks import is_traced
from spectralreg._memory import is_out_of_memory
from spectralreg.io import format_1, format_2
from spectralreg.io.npy_header import read_npy_header

_VERSION = 2
_DECODERS = {1: format_1.decode_content, 2: format_2.decode_content}
_HEADER_KEY = "spectralreg"
# An array without entries takes no bytes, so the file does not bound the length of its other axes.
_MAX_EMPTY_LENGTH = 2**20


def save(path: str | PathLike[str], model: eqx.Module) -> None:
    """Write a model, a network, an operator or any other Equinox module to one file.

    The file is a NumPy archive with a JSON header, and contains no pickle. The write is atomic: if
    it fails, an existing file is unchanged.

    Args:
        path: the file to write.
        model: the object. Of a module whose class is not registered with `register_saveable`,
            only the arrays are stored, and `load` needs `like`.

    Raises:
        TypeError: if `model` is not a module, is traced, or contains a part that cannot be stored,
            such as a `FunctionMap`.
        FileNotFoundError: if the directory of `path` does not exist.
        PermissionError: if `path` or its directory is not writable.
        ValueError: if `path` exists and is not a regular file.

    Examples:
        >>> sr.save("operator.npz", sr.diagonal(np.array([2.0, 1.0])))
        >>> print(sr.load("operator.npz").singular_values)
        [2. 1.]
    """
    if not isinstance(model, eqx.Module) or is_traced(model):
        raise TypeError(
            f"model must be a model or an operator outside jit, got {type(model).__name__}. "
            "The arguments are save(path, model)."
        )
    content, arrays = format_2.encode_content(model)
    header = json.dumps({"version": _VERSION, "content": content})
    arrays[_HEADER_KEY] = np.frombuffer(header.encode(), np.uint8)
    with open_atomic_writer(path) as file:
        np.savez(file, allow_pickle=False, **arrays)


def load(path: str | PathLike[str], like: eqx.Module | None = None) -> Any:
    """Restore an object that any version of `save` wrote, without recomputing its SVD.

    Args:
        path: the file to read.
        like: an instance with the saved structure. It is required for a module whose class is not
            registered with `register_saveable`, and is otherwise ignored.

    Returns:
        The saved object. Its arrays have at most JAX's precision.

    Raises:
        FileNotFoundError: if `path` does not exist.
        ValueError: if the file is corrupt, has a newer format or an unknown tag, or was not written
            by `save`, if it exceeds the memory, or if a required `like` is missing or has arrays of
            other shapes.

    Examples:
        >>> operator = sr.diagonal(np.array([2.0, 1.0]))
        >>> sr.save("model.npz", sr.learn(operator, np.ones((8, 2)), sr.WhiteNoise(1.0)))
        >>> print(np.asarray(sr.load("model.npz").filter).round(2))
        [0.4 0.5]
    """
    with Path(path).open("rb") as file:
        if file.read(2) != b"PK":
            raise ValueError(f"{path} was not written by spectralreg's save.")
        try:
            with np.lib.npyio.NpzFile(file) as archive:
                return _decode_archive(archive, like)
        except format_2.UnsupportedContentError as error:
            raise ValueError(f"{path} {error}") from None
        except Exception as error:
            if isinstance(error, ImportError) or is_out_of_memory(error):
                raise
            # Each decompressor and each constructor has its own exception types.
            reason = textwrap.shorten(str(error), 160)
            raise ValueError(
                f"{path} is truncated or corrupt ({reason}). Copy it again."
            ) from error


def _decode_archive(archive: Any, like: eqx.Module | None) -> Any:
    if _HEADER_KEY not in archive:
        raise format_2.UnsupportedContentError(
            "was not written by spectralreg's save. For arrays, use read_images."
        )
    sizes = [_read_array_size(archive.zip, member) for member in archive.zip.infolist()]
    # The arrays are read one by one, and copied to JAX.
    format_2.check_declared_size(sum(sizes) + max(sizes), device_size=sum(sizes))
    header = json.loads(archive[_HEADER_KEY].tobytes())
    if (version := header["version"]) > _VERSION:
        raise format_2.UnsupportedContentError(
            f"has format {version:g}, which is newer than {_VERSION}. Upgrade spectralreg."
        )
    return _DECODERS[version](header["content"], archive, like)


def _read_array_size(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> int:
    """Return the verified size in bytes. NumPy would allocate whatever the header declares."""
    with archive.open(member) as file:
        shape, _, dtype = read_npy_header(file)
        size = member.file_size - file.tell()
    if math.prod(shape) * dtype.itemsize != size or (not size and max(shape) > _MAX_EMPTY_LENGTH):
        raise ValueError(f"{member.filename} declares shape {shape} and holds {size:,} bytes")
    return size
