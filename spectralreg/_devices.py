"""Map functions over the shards of a batch.

Otherwise XLA would gather the batch before a projector's loops and before an FFT.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

import jax
from jax import Array
from jax.core import Tracer
from jax.sharding import NamedSharding, PartitionSpec

type BatchLayout = tuple[Any, Any] | None


def get_batch_layout(values: Any) -> BatchLayout:
    """Return the mesh and the mesh axes over which axis 0 is sharded, or None."""
    # A traced array carries its sharding only if the mesh's axes are explicit.
    traced = isinstance(values, Tracer)
    sharding = getattr(jax.typeof(values) if traced else values, "sharding", None)
    if isinstance(sharding, NamedSharding) and len(sharding.spec) and sharding.spec[0] is not None:
        return sharding.mesh, sharding.spec[0]
    return None


def map_over_shards(
    function: Callable[..., Array], shared: Any, batch: Array, item_axes: int
) -> Array:
    """Return `function(shared, batch)`, for a `function` that treats each item independently."""
    layout = get_batch_layout(batch) if batch.ndim > item_axes else None
    return make_sharded_function(function, layout)(shared, batch)


@cache
def make_sharded_function(
    function: Callable[..., Any], layout: BatchLayout, *, average: bool = False
) -> Callable:
    """Return a jitted `function(shared, batch)` that is mapped over the shards in `layout`.

    The outputs are concatenated along axis 0, or reduced with `pmean` if `average` is set.
    """
    if layout is None:
        return jax.jit(function)
    mesh, axes = layout
    replicated, split = PartitionSpec(), PartitionSpec(axes)

    def apply_to_shard(shared: Any, batch: Any) -> Any:
        return jax.lax.pmean(function(shared, batch), axes) if average else function(shared, batch)

    specs = {"in_specs": (replicated, split), "out_specs": replicated if average else split}
    return jax.jit(jax.shard_map(apply_to_shard, mesh=mesh, check_vma=False, **specs))
