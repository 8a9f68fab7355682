"""Arrays that stay on disk, and are read in blocks."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import product
from typing import IO, Any

import numpy as np

from spectralreg._checks import Shape, require_memory

# The size of one read.
BLOCK_BYTES = 2**26


@dataclass(frozen=True)
class Frames(ABC):
    """An array of `shape` (frame, row, ...). With fewer than 2 axes, only `read_all` applies.

    Attributes:
        decodes_whole_frames: whether reading one row of a frame costs as much as reading all.
    """

    shape: Shape
    dtype: np.dtype
    decodes_whole_frames: bool

    @abstractmethod
    def read_block(self, frames: range, rows: range) -> np.ndarray:
        """Return the `rows` of the `frames`. Both ranges ascend."""

    def read_all(self) -> np.ndarray:
        require_array_memory(self.shape, self.dtype)
        return self.read_block(*map(range, (*self.shape, 1, 1)[:2]))

    def read_frame(self, index: int) -> np.ndarray:
        return self.read_block(range(index, index + 1), range(self.shape[1]))[0]

    def iterate_blocks(self, rows: range | None = None) -> Iterator[np.ndarray]:
        """Yield `rows` of all frames, in consecutive blocks of bounded size."""
        rows = range(self.shape[1]) if rows is None else rows
        frame_shape = len(rows), *self.shape[2:]
        require_array_memory(frame_shape, self.dtype)
        count = max(BLOCK_BYTES // (math.prod(frame_shape) * self.dtype.itemsize), 1)
        for first in range(0, self.shape[0], count):
            yield self.read_block(range(self.shape[0])[first : first + count], rows)

    def compute_mean(self) -> np.ndarray:
        """Return the mean of the frames."""
        require_array_memory(self.shape[1:], float, copies=2)
        total = np.zeros(self.shape[1:])
        for block in self.iterate_blocks():
            total += block.sum(axis=0, dtype=float)
        return total / self.shape[0]

    def copy_rows(self, rows: range, file: IO[bytes]) -> Frames:
        """Return `rows` of all frames as a stack in `file`, after decoding each frame once."""
        for block in self.iterate_blocks(rows):
            file.write(np.ascontiguousarray(block, self.dtype).data)
        return RawFrames((self.shape[0], len(rows), *self.shape[2:]), self.dtype, False, file, 0)

    def convert_values(self, convert: Callable[[np.ndarray], np.ndarray]) -> Frames:
        """Return the frames after the elementwise function `convert`."""
        dtype = convert(np.zeros(0, self.dtype)).dtype
        return _ConvertedFrames(self.shape, dtype, self.decodes_whole_frames, self, convert)

    def select_frames(self, indices: np.ndarray) -> Frames:
        shape = len(indices), *self.shape[1:]
        return _SelectedFrames(shape, self.dtype, self.decodes_whole_frames, self, indices)


@dataclass(frozen=True)
class ArrayFrames(Frames):
    """A NumPy array, or an HDF5 dataset."""

    values: Any

    @classmethod
    def from_array(cls, values: Any, decodes_whole_frames: bool = False) -> ArrayFrames:
        """Return a stack with 3 axes. An array with 2 axes has one row in each frame."""
        values = values[()][:, None] if values.ndim == 2 else values
        return cls(values.shape, values.dtype, decodes_whole_frames, values)

    def read_block(self, frames: range, rows: range) -> np.ndarray:
        return np.asarray(self.values[_to_slices(frames, rows)[: len(self.shape)]])


@dataclass(frozen=True)
class RawFrames(Frames):
    """An array in row-major order, from the byte `offset` of `file`.

    A memory map would count towards the limits on resident memory and address space.
    """

    file: IO[bytes]
    offset: int

    def require_file_size(self, size: int) -> RawFrames:
        """Return `self`, or raise if a file of `size` bytes cannot contain the array."""
        if size < (expected_size := self.offset + math.prod(self.shape) * self.dtype.itemsize):
            raise ValueError(
                f"The file is truncated: it has {size:,} of {expected_size:,} bytes. Copy it again."
            )
        return self

    def read_block(self, frames: range, rows: range) -> np.ndarray:
        block = np.empty((len(frames), len(rows), *self.shape[2:]), self.dtype)
        row_bytes = math.prod(self.shape[2:]) * self.dtype.itemsize
        # Consecutive rows, and consecutive whole frames, are contiguous in the file.
        row_count = len(rows) if rows.step == 1 else 1
        frame_count = len(frames) if frames.step == 1 and row_count == self.shape[1] else 1
        starts = product(frames[::frame_count], rows[::row_count])
        targets = block.view(np.uint8).reshape(-1, frame_count * row_count * row_bytes)
        for (frame, row), target in zip(starts, targets, strict=True):
            self.file.seek(self.offset + (frame * self.shape[1] + row) * row_bytes)
            # A decompressing file makes a temporary copy of each read.
            for start in range(0, len(target), BLOCK_BYTES):
                chunk = target[start : start + BLOCK_BYTES]
                if self.file.readinto(chunk) < len(chunk):  # pyright: ignore[reportAttributeAccessIssue]
                    raise ValueError(f"The file is truncated after {self.file.tell():,} bytes.")
        return block


@dataclass(frozen=True)
class DecodedFrames(Frames):
    """An array of items, such as pages or files, that are decoded one at a time.

    Attributes:
        decode_item: returns the item with an index, which counts in row-major order.
        item_ndim: the number of trailing axes that belong to one item.
    """

    decode_item: Callable[[int], np.ndarray]
    item_ndim: int

    def read_block(self, frames: range, rows: range) -> np.ndarray:
        ranges = [frames, rows, *map(range, self.shape[2:])][: len(self.shape)]
        leading_ndim = len(self.shape) - self.item_ndim
        leading_shape, item_shape = self.shape[:leading_ndim], self.shape[leading_ndim:]
        require_array_memory(item_shape, self.dtype, copies=2)
        block = np.empty([*map(len, ranges)], self.dtype)
        targets = block.reshape(-1, *block.shape[leading_ndim:])
        for position, indices in enumerate(product(*ranges[:leading_ndim])):
            item = self.decode_item(int(np.ravel_multi_index(indices or (0,), leading_shape or 1)))
            targets[position] = item.reshape(item_shape)[_to_slices(*ranges[leading_ndim:])]
        return block


@dataclass(frozen=True)
class _ConvertedFrames(Frames):
    source: Frames
    convert: Callable[[np.ndarray], np.ndarray]

    def read_block(self, frames: range, rows: range) -> np.ndarray:
        require_array_memory((len(frames), len(rows), *self.shape[2:]), self.dtype, copies=2)
        return np.asarray(self.convert(self.source.read_block(frames, rows)))


@dataclass(frozen=True)
class _SelectedFrames(Frames):
    source: Frames
    indices: np.ndarray

    def read_block(self, frames: range, rows: range) -> np.ndarray:
        block = np.empty((len(frames), len(rows), *self.shape[2:]), self.dtype)
        for position, index in enumerate(self.indices[frames]):
            block[position] = self.source.read_block(range(index, index + 1), rows)[0]
        return block


def require_array_memory(shape: Shape, dtype: Any, copies: int = 1) -> None:
    """Raise if `copies` of an array of the declared `shape` and `dtype` exceed the memory."""
    if (size := copies * math.prod(map(int, shape)) * np.dtype(dtype).itemsize) > BLOCK_BYTES:
        job = f"An array of shape {shape} and dtype {np.dtype(dtype).name}"
        require_memory(size, job, "Split it, or check that the file is intact.")


def _to_slices(*ranges: range) -> tuple[slice, ...]:
    return tuple(slice(indices.start, indices.stop, indices.step) for indices in ranges)
