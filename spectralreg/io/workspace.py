"""Open any array as a `Stack`."""

import math
from contextlib import ExitStack
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import IO

import numpy as np

from spectralreg._atomic import require_disk_space
from spectralreg.io.errors import name_path_in_errors
from spectralreg.io.frames import Frames
from spectralreg.io.npy_header import read_npy_header
from spectralreg.io.reading import read_images
from spectralreg.io.stack import BLOCK_ENTRIES, Stack
from spectralreg.io.streaming import open_frames


class Workspace(ExitStack):
    """The open files of a command, and its temporary files, which are nameless in `directory`."""

    def __init__(self, directory: Path) -> None:
        super().__init__()
        self.directory = directory

    def create_file(self, size: int) -> IO[bytes]:
        """Return a temporary file for `size` bytes. A small one stays in memory."""
        require_disk_space(size, self.directory, "A temporary copy of the input")
        file = self.enter_context(SpooledTemporaryFile(dir=str(self.directory)))  # noqa: SIM115
        if size > BLOCK_ENTRIES:
            file.rollover()
        return file

    def open_stack(self, path: Path, key: str | None) -> Stack:
        """Return the array that `read_images` would, without reading it if the format allows."""
        if (frames := open_frames(path, key, self)) is not None:
            return _wrap_frames(frames)
        if path.suffix.lower() == ".npy" and path.is_file():
            file = self.enter_context(path.open("rb"))
            with name_path_in_errors(path):
                shape, is_column_major, dtype = read_npy_header(file)
                if is_column_major and dtype.kind in "biufc" and min(shape, default=0) > 0:
                    transpose = Stack.from_file(shape[::-1], dtype, file, file.tell())
                    stack = transpose.move_last_axis_first(self.create_file)
                    return stack.map_items(lambda items: np.moveaxis(items.T, -1, 0))
        return Stack.from_array(np.atleast_1d(read_images(path, key)))


def _wrap_frames(frames: Frames) -> Stack:
    indices, rows = map(range, frames.shape[:2])
    if frames.decodes_whole_frames or math.prod(frames.shape[1:]) <= BLOCK_ENTRIES:
        return Stack.from_items(
            frames.shape, frames.dtype, lambda items: frames.read_block(indices[items], rows)
        )

    # A frame may hold many images, or with the stack axis last a part of each.
    def read_rows(items: slice) -> np.ndarray:
        blocks = []
        for index in indices[items.start // len(rows) : math.ceil(items.stop / len(rows))]:
            start, stop = (max(end - index * len(rows), 0) for end in (items.start, items.stop))
            blocks.append(frames.read_block(indices[index : index + 1], rows[start:stop]))
        return np.concatenate(blocks, axis=1)

    shape = len(indices) * len(rows), *frames.shape[2:]
    return Stack.from_items(shape, frames.dtype, read_rows).reshape(frames.shape)
