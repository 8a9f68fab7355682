"""Batches of images paired with their data, which are measured or simulated on a finer grid."""

import math
from collections.abc import Iterator
from itertools import zip_longest
from typing import Any

import jax
from jax import Array
from jaxtyping import Inexact, Shaped

from spectralreg._batches import iterate_batches
from spectralreg._checks import ArrayLike, as_finite_array, as_positive_integer
from spectralreg.operators.linear_map import LinearMap

# A projector recomputes its weights for each batch, so fine images use larger batches.
_FINE_BATCH_ENTRIES = 2**24


def iterate_pairs(
    operator: LinearMap, images: Any, data: Any = None, oversampling: int = 1
) -> Iterator[tuple[Array, Array | None]]:
    """Yield batches `(images, data)` on the grid of `operator`. `data` is None if it equals Ku."""
    if as_positive_integer(oversampling, "oversampling") > 1:
        if data is not None:
            raise ValueError(
                f"oversampling={oversampling} simulates the data, so data must be None. "
                "For measured data, downsample the images."
            )
        fine_operator = operator.refine(oversampling)
        for batch in iterate_batches(
            images, fine_operator.image_shape, "the fine images", entries=_FINE_BATCH_ENTRIES
        ):
            yield downsample(batch, oversampling), fine_operator(batch)
        return

    shapes = operator.image_shape, operator.data_shape
    item_size = max(map(math.prod, shapes))
    image_batches = iterate_batches(images, shapes[0], paired_item_size=item_size)
    if data is None:
        yield from ((batch, None) for batch in image_batches)
        return
    data_batches = iterate_batches(data, shapes[1], "data", paired_item_size=item_size)
    for index, (batch, data_batch) in enumerate(zip_longest(image_batches, data_batches)):
        if batch is None or data_batch is None or len(batch) != len(data_batch):
            sizes = [0 if part is None else len(part) for part in (batch, data_batch)]
            raise ValueError(
                f"images and data must have equal batch sizes, got {sizes[0]} and {sizes[1]} "
                f"in batch {index}."
            )
        yield batch, data_batch


def downsample(
    images: Shaped[ArrayLike, "*batch height width"], factor: int
) -> Inexact[Array, "*batch height//{factor} width//{factor}"]:
    """Average `images` over blocks of `factor` × `factor` pixels.

    Args:
        images: the images, whose height and width are multiples of `factor`.
        factor: the side length of a block, in pixels.

    Returns:
        The mean of each block.

    Raises:
        ValueError: if `factor` is not a positive integer that divides the height and the width, or
            if `images` is not finite.

    Examples:
        >>> print(sr.downsample(np.arange(8).reshape(2, 4), 2))
        [[2.5 4.5]]
    """
    images = as_finite_array(images, "images")
    as_positive_integer(factor, "factor")
    if images.ndim < 2 or any(size % factor for size in images.shape[-2:]):
        raise ValueError(
            f"factor={factor} must divide the last 2 axes of images, got shape {images.shape}."
        )
    return _compute_block_means(images, factor)


@jax.jit(static_argnames="factor")
def _compute_block_means(images: Array, factor: int) -> Array:
    *batch, height, width = images.shape
    return images.reshape(*batch, height // factor, factor, width // factor, factor).mean((-3, -1))
