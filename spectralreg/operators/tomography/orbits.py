"""Evaluate a projector on one representative of each symmetry orbit.

Computing the weights dominates the cost of a projector, unless a batch reuses them. The transformed
copies of the input are such a batch: the sum along a ray through a copy equals the sum along
another ray of the same orbit through the original.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from spectralreg._checks import Shape
from spectralreg._numerics import flatten_batch
from spectralreg.operators.tomography.gather import map_column_chunks

type Product = Callable[[Array], Array]


class Orbits(NamedTuple):
    """The orbits of the pixels, or of the rays, under G symmetries.

    Attributes:
        source_indices: (entries, G), the entry that each symmetry maps to each index.
        representative_indices: the smallest index in each orbit.
        output_indices: the flat index of each entry in an array of shape (representatives, G).
    """

    source_indices: Array
    representative_indices: Array
    output_indices: Array

    @classmethod
    def from_permutations(cls, permutations: np.ndarray) -> Orbits:
        """Return the orbits. `permutations[k, i]` is the index to which symmetry k maps entry i."""
        group_order, entry_count = permutations.shape
        source_indices = np.empty((entry_count, group_order), np.int32)
        np.put_along_axis(source_indices, permutations.T, np.arange(entry_count)[:, None], axis=0)
        representative_indices, orbit = np.unique(permutations.min(axis=0), return_inverse=True)
        output_indices = orbit * group_order + permutations.argmin(axis=0)
        tables = source_indices, representative_indices, output_indices
        with jax.ensure_compile_time_eval():
            return cls(*(jax.device_put(table.astype(np.int32, copy=False)) for table in tables))

    @classmethod
    def make_trivial(cls, shape: Shape) -> Orbits:
        """Return the orbits under the identity alone, with one entry in each."""
        entries = jnp.arange(math.prod(shape), dtype=jnp.int32)
        return cls(entries[:, None], entries, entries)


def apply_by_orbits(
    product: Product, inputs: Orbits, outputs: Orbits, batch: Array, max_columns: int
) -> Array:
    """Return all outputs, with one row for each item of `batch`.

    `product` computes only `outputs.representative_indices`, for at most `max_columns` columns.
    """
    group_order = inputs.source_indices.shape[1]

    def compute_all_outputs(columns: Array) -> Array:
        column_count = columns.shape[1]
        copies = columns[inputs.source_indices].reshape(len(columns), group_order * column_count)
        sums = product(copies)
        return sums.reshape(len(sums) * group_order, column_count)[outputs.output_indices]

    full_product = compute_all_outputs if group_order > 1 else product
    return map_column_chunks(full_product, max_columns // group_order, flatten_batch(batch)).T
