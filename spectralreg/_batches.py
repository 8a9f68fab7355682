"""Iterate over images in chunks of bounded size."""

import math
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from jax import Array

from spectralreg._checks import (
    Shape,
    as_finite_array,
    as_numeric_array,
    check_trailing_shape,
    get_working_dtype,
    is_traced,
    require_memory,
)
from spectralreg._devices import get_batch_layout

_CHUNK_ENTRIES = 2**22
# A lower bound on the arrays of a batch's size that processing it holds at one time.
_WORKING_COPIES = 8


def iterate_batches(
    images: Any,
    shape: Shape,
    name: str = "images",
    *,
    entries: int = _CHUNK_ENTRIES,
    paired_item_size: int = 0,
) -> Iterator[Array]:
    """Yield arrays of shape (count, *shape) from an array, or from an iterable of arrays.

    Each source may have any batch axes, or none. Long ones are split, so that a memory-mapped
    file is never read whole. Two sources are split at the same indices if both get the size of the
    larger item as `paired_item_size`.
    """
    if isinstance(images, str | bytes):
        raise TypeError(
            f"{name} must be an array, got the string {images!r:.60}. Load a file with read_images."
        )
    is_array = hasattr(images, "shape") or not isinstance(images, Iterable)
    if isinstance(images, list | tuple) and images and np.ndim(images[0]) < len(shape):
        is_array = True
    max_chunk_size = max(entries // max(math.prod(shape), paired_item_size), 1)

    sources: Iterable[Any] = [images] if is_array else images
    for source in sources:
        if is_traced(source):
            source = as_finite_array(source, name)
        elif not hasattr(source, "shape"):
            source = as_numeric_array(source, name)
        check_trailing_shape(tuple(source.shape), shape, name)
        if len(source.shape) != len(shape) + 1:
            source = source.reshape(-1, *shape)
        # Under jit a loop over chunks saves no memory, and chunks would undo a sharding.
        chunk_size = (
            max(len(source), 1) if is_traced(source) or get_batch_layout(source) else max_chunk_size
        )
        for first in range(0, len(source), chunk_size):
            yield as_finite_array(source[first : first + chunk_size], name)


def require_batch_memory(entry_count: int, job: str) -> None:
    """Raise if `job` cannot process a batch of `entry_count` entries."""
    size = _WORKING_COPIES * entry_count * get_working_dtype().itemsize
    remedy = "Use smaller images, or raise the limit."
    require_memory(size, f"{job} in batches of {entry_count:,} entries", remedy, size / 2)
