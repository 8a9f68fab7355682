"""Errors that name the file that caused them."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from spectralreg.io.frames import Frames


class FileReadError(ValueError):
    """An error that names its file already."""


@contextmanager
def name_path_in_errors(path: Path) -> Iterator[None]:
    """Convert any failure to read `path` into a `ValueError` that names it."""
    if not path.exists():
        raise FileNotFoundError(f"No such file or directory: {path}.")
    try:
        yield
    except ImportError, PermissionError, FileReadError:
        raise
    except Exception as error:
        # Each library has its own exception types for a corrupt file, and few name the path.
        raise FileReadError(f"Cannot read {path}: {str(error) or repr(error)}") from error


@dataclass(frozen=True)
class FileFrames(Frames):
    """The frames of `source` in native byte order, with errors that name `path`."""

    source: Frames
    path: Path

    @classmethod
    def from_frames(cls, source: Frames, path: Path) -> FileFrames:
        dtype = source.dtype.newbyteorder("=")
        return cls(source.shape, dtype, source.decodes_whole_frames, source, path)

    def read_block(self, frames: range, rows: range) -> np.ndarray:
        with name_path_in_errors(self.path):
            return self.source.read_block(frames, rows).astype(self.dtype, copy=False)
