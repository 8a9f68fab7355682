"""Open a stack of frames without reading it."""

from contextlib import ExitStack
from pathlib import Path

from spectralreg.io.directories import open_directory
from spectralreg.io.formats import open_file
from spectralreg.io.frames import Frames


def open_frames(path: Path, key: str | None, resources: ExitStack) -> Frames | None:
    """Return the array that `read_images` would, but on disk. `resources` closes its files.

    The result is None if the array has fewer than 2 axes or its format must be read whole.
    """
    frames = open_path(path, key, resources)
    return frames if frames is not None and len(frames.shape) >= 2 else None


def open_path(path: Path, key: str | None, resources: ExitStack) -> Frames | None:
    return (open_directory if path.is_dir() else open_file)(path, key, resources)
