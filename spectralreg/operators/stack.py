"""Several measurements of the same image, as one linear map."""

import itertools
import math
from collections.abc import Sequence

import jax.numpy as jnp
from jax import Array
from jaxtyping import Inexact, Shaped

from spectralreg._checks import ArrayLike, as_array_with_trailing_shape
from spectralreg._serialization import register_saveable
from spectralreg.operators.linear_map import LinearMap, check_linear_map


@register_saveable("map.stacked", "maps")
class StackedMap(LinearMap):
    """The map that `stack_maps` returns.

    Attributes:
        maps: the stacked maps, in order.
    """

    maps: tuple[LinearMap, ...]

    def __init__(self, maps: tuple[LinearMap, ...]) -> None:
        shapes = [operand.data_shape for operand in maps]
        self.maps, self.image_shape = maps, maps[0].image_shape
        is_uniform = len(set(shapes)) == 1
        self.data_shape = (len(maps), *shapes[0]) if is_uniform else (sum(map(math.prod, shapes)),)

    def split_data(self, data: Shaped[ArrayLike, " ..."]) -> tuple[Inexact[Array, " ..."], ...]:
        """Return the data of each map, each with the batch axes of `data`."""
        data = as_array_with_trailing_shape(data, self.data_shape, "data")
        batch_shape = data.shape[: -len(self.data_shape)]
        sizes = (math.prod(operand.data_shape) for operand in self.maps)
        *offsets, size = itertools.accumulate(sizes)
        blocks = jnp.split(data.reshape(*batch_shape, size), offsets, -1)
        pairs = zip(blocks, self.maps, strict=True)
        return tuple(block.reshape(*batch_shape, *operand.data_shape) for block, operand in pairs)

    def join_data(self, parts: Sequence[Shaped[ArrayLike, " ..."]]) -> Inexact[Array, " ..."]:
        """Return the stacked data, from the data of each map. It inverts `split_data`."""
        if len(parts) != len(self.maps):
            raise ValueError(f"parts must hold {len(self.maps)} arrays, got {len(parts)}.")
        blocks = []
        for index, (values, operand) in enumerate(zip(parts, self.maps, strict=True)):
            block = as_array_with_trailing_shape(values, operand.data_shape, f"parts[{index}]")
            batch_shape = block.shape[: -len(operand.data_shape)]
            blocks.append(block.reshape(*batch_shape, math.prod(operand.data_shape)))
        joined = jnp.concatenate(blocks, axis=-1)
        return joined.reshape(*joined.shape[:-1], *self.data_shape)

    def prepare(self) -> LinearMap:
        return StackedMap(tuple(operand.prepare() for operand in self.maps))

    def drop_svd(self) -> LinearMap:
        return StackedMap(tuple(operand.drop_svd() for operand in self.maps))

    @property
    def measurement_count(self) -> int:
        return sum(operand.measurement_count for operand in self.maps)

    def mask_unmeasured(self, data: Array) -> Array:
        blocks = zip(self.maps, self.split_data(data), strict=True)
        return self.join_data([operand.mask_unmeasured(block) for operand, block in blocks])

    def _forward(self, images: Array) -> Array:
        return self.join_data([operand._forward(images) for operand in self.maps])

    def _adjoint(self, data: Array) -> Array:
        blocks = zip(self.maps, self.split_data(data), strict=True)
        first, *remaining = (operand._adjoint(block) for operand, block in blocks)
        return sum(remaining, start=first)


def stack_maps(*maps: LinearMap) -> StackedMap:
    """Return the map u ↦ (Au, Bu, …), whose adjoint is A*f₁ + B*f₂ + ….

    If all maps have the same `data_shape`, their data are stacked along a new first axis.
    Otherwise they are flattened and concatenated. `split_data` and `join_data` convert both ways.

    Args:
        *maps: one or more maps with the same `image_shape`.

    Returns:
        A `LinearMap` without an SVD.

    Raises:
        TypeError: if an argument is not a `LinearMap`.
        ValueError: if `maps` is empty or the image shapes differ.

    Examples:
        >>> stack = sr.stack_maps(sr.FunctionMap(jnp.diff, (3,)), sr.FunctionMap(jnp.sum, (3,)))
        >>> data = stack(np.array([1.0, 4.0, 9.0]))
        >>> print(data)
        [ 3.  5. 14.]
        >>> print(*stack.split_data(data))
        [3. 5.] [14.]
    """
    for index, operand in enumerate(maps):
        check_linear_map(operand, f"maps[{index}]")
    if len(shapes := {operand.image_shape for operand in maps}) != 1:
        raise ValueError(
            f"maps must be one or more maps with the same image_shape, got {sorted(shapes)}."
        )
    return StackedMap(maps)
