"""A container that lets any pytree be a field of a map that is passed to `jax.jit`."""

from typing import Any

import equinox as eqx
import jax


class Partitioned(eqx.Module):
    """A pytree whose arrays are leaves, and whose other leaves, such as functions, are static."""

    arrays: Any
    # Flattened, because jit compares static fields by hash.
    static_leaves: tuple[Any, ...] = eqx.field(static=True)
    static_structure: Any = eqx.field(static=True)

    def __init__(self, tree: Any) -> None:
        self.arrays, static = eqx.partition(tree, eqx.is_array)
        leaves, self.static_structure = jax.tree.flatten(static)
        self.static_leaves = tuple(leaves)

    def combine(self) -> Any:
        """Return the original pytree."""
        static = jax.tree.unflatten(self.static_structure, self.static_leaves)
        return eqx.combine(self.arrays, static)
