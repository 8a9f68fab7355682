"""Arrays of any shape that are read on demand."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache
from typing import IO, Any

import numpy as np

from spectralreg._checks import Shape
from spectralreg.io.frames import require_array_memory

BLOCK_ENTRIES = 2**21


@dataclass(frozen=True)
class Stack:
    """An array that can be sliced along its first axis, whose elements are called items.

    Attributes:
        read_entries: returns the entries from a start to a stop index, in row-major order.
    """

    shape: Shape
    dtype: np.dtype
    read_entries: Callable[[int, int], np.ndarray]

    @classmethod
    def from_items(cls, shape: Shape, dtype: Any, read_items: Callable[[slice], Any]) -> Stack:
        item_size = math.prod(shape[1:])

        def read_entries(start: int, stop: int) -> np.ndarray:
            items = read_items(slice(start // item_size, -(-stop // item_size)))
            return np.ravel(items)[start % item_size :][: stop - start]

        return cls(shape, np.dtype(dtype), read_entries)

    @classmethod
    def from_array(cls, values: np.ndarray) -> Stack:
        return cls.from_items(values.shape, values.dtype, values.__getitem__)

    @classmethod
    def from_file(cls, shape: Shape, dtype: np.dtype, file: IO[bytes], offset: int) -> Stack:
        """Return the row-major array from the byte `offset` of `file`."""
        if (size := file.seek(0, 2)) < (end := offset + math.prod(shape) * dtype.itemsize):
            raise ValueError(f"The file is truncated: it has {size:,} of {end:,} bytes.")

        def read_entries(start: int, stop: int) -> np.ndarray:
            file.seek(offset + start * dtype.itemsize)
            return np.frombuffer(file.read((stop - start) * dtype.itemsize), dtype)

        return cls(shape, dtype, read_entries)

    @property
    def item_size(self) -> int:
        return math.prod(self.shape[1:])

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, items: slice) -> np.ndarray:
        start, stop, _ = items.indices(len(self))
        shape, dtype = (stop - start, *self.shape[1:]), self.dtype.newbyteorder("=")
        require_array_memory(shape, dtype, copies=2)
        entries = self.read_entries(start * self.item_size, stop * self.item_size)
        return entries.astype(dtype, copy=False).reshape(shape)

    def __iter__(self) -> Iterator[np.ndarray]:
        return (item for block in self.iterate_blocks() for item in block)

    def iterate_blocks(self) -> Iterator[np.ndarray]:
        count = max(BLOCK_ENTRIES // self.item_size, 1)
        return (self[start : start + count] for start in range(0, len(self), count))

    def read_sample(self, max_count: int) -> np.ndarray:
        """Return at most `max_count` evenly spaced items, and fewer if they are large."""
        count = min(max_count, max(BLOCK_ENTRIES // self.item_size, 4))
        if count >= len(self):
            return self[:]
        indices = ((2 * index + 1) * len(self) // (2 * count) for index in range(count))
        return np.concatenate([self[index : index + 1] for index in indices])

    def reshape(self, shape: Shape) -> Stack:
        return replace(self, shape=shape)

    def flatten_batch(self, item_shape: Shape) -> Stack:
        return self.reshape((math.prod(self.shape) // math.prod(item_shape), *item_shape))

    def map_items(self, function: Callable[[np.ndarray], Any]) -> Stack:
        """Return the stack of the results of `function`, which maps a batch to a batch."""
        example = function(np.zeros((1, *self.shape[1:]), self.dtype))
        shape = len(self), *example.shape[1:]
        return Stack.from_items(shape, example.dtype, lambda items: function(self[items]))

    def move_last_axis_first(self, create_file: Callable[[int], IO[bytes]]) -> Stack:
        """Return the rearranged stack. Its first read copies it to a file from `create_file`."""
        shape, itemsize = (self.shape[-1], *self.shape[:-1]), self.dtype.itemsize
        matrix = self.flatten_batch(self.shape[-1:])

        @cache
        def transpose_to_file() -> Stack:
            file, start = create_file(math.prod(shape) * itemsize), 0
            for block in matrix.iterate_blocks():
                for index, column in enumerate(np.ascontiguousarray(block.T, self.dtype)):
                    file.seek((index * len(matrix) + start) * itemsize)
                    file.write(column.data)
                start += len(block)
            return Stack.from_file(shape, self.dtype, file, 0)

        return Stack(shape, self.dtype, lambda *ends: transpose_to_file().read_entries(*ends))
