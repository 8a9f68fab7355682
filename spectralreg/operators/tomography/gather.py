"""Sparse matrix products that gather and never scatter, because XLA gathers fast on a CPU."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

type Table = tuple[Array, Array]

# Measured: a larger group of fused terms spills registers, and a larger table exceeds the cache.
_GROUP_SIZE = 8
_CHUNK_TABLE_ENTRIES = 2**18
_TILE_ENTRIES = 2**20


class Terms(NamedTuple):
    """A sparse matrix defined by a formula.

    `compute_term(step, tap)` returns one source index and one weight for each output. Its arguments
    broadcast against the outputs, and the weight is zero for `step >= step_count`.
    """

    compute_term: Callable[[Any, Any], Table]
    step_count: int
    tap_count: int
    output_count: int

    def tabulate(self, xp: Any, steps: Any = None) -> Table:
        """Return `(indices, weights)`, each of shape `(len(steps) * tap_count, output_count)`.

        `steps=None` selects all steps. `xp` is `numpy` or `jax.numpy`.
        """
        steps = xp.arange(self.step_count, dtype=np.int32) if steps is None else steps
        taps = xp.arange(self.tap_count, dtype=np.int32)
        indices, weights = self.compute_term(steps[:, None, None], taps[:, None])
        return indices.reshape(-1, self.output_count), weights.reshape(-1, self.output_count)


def gather_sum(table: Table, source: Array, total: Array | None = None) -> Array:
    """Return total + Σₖ weights[k, ..., None] · source[indices[k]]. The batch axis is last."""
    term_count, *output_shape = table[0].shape
    if total is None:
        total = jnp.zeros((*output_shape, source.shape[1]), source.dtype)

    def compute_product(index: Array, weight: Array) -> Array:
        if source.shape[1] == 1:
            # Without a trailing axis of size 1, XLA vectorizes the loop over the outputs.
            return weight * _take_rows(source[:, 0], index)
        return weight[..., None] * _take_rows(source, index)

    def add_group(total: Array, rows: Table) -> tuple[Array, None]:
        # Summing a group before adding it to `total` reduces round-off.
        first, *remaining = map(compute_product, *rows, strict=True)
        return total + sum(remaining, start=first).reshape(total.shape), None

    padding = [(0, -term_count % _GROUP_SIZE), *[(0, 0)] * len(output_shape)]
    groups = (jnp.pad(part, padding).reshape(-1, _GROUP_SIZE, *part.shape[1:]) for part in table)
    return jax.lax.scan(add_group, total, tuple(groups))[0]  # pyright: ignore[reportArgumentType]


def drop_zero_terms(indices: Any, weights: Any) -> tuple[np.ndarray, np.ndarray]:
    """Return an equivalent table, without the terms of zero weight that every output can omit."""
    term_count = max(np.count_nonzero(weights, axis=0).max(), 1)
    term_count += -term_count % _GROUP_SIZE
    order = np.argsort(weights == 0, axis=0, stable=True)[:term_count]
    return np.take_along_axis(indices, order, 0), np.take_along_axis(weights, order, 0)


def stream_by_tiles(make_terms: Callable[[Array], Terms], outputs: Array, source: Array) -> Array:
    """Return `stream_gather_sum` for the indices `outputs`, in tiles whose sums fit the cache."""
    tile_count = -(-len(outputs) * source.shape[1] // _TILE_ENTRIES)
    if tile_count == 1:
        return stream_gather_sum(make_terms(outputs), source)
    tiles = jnp.pad(outputs, (0, -len(outputs) % tile_count)).reshape(tile_count, -1)
    sums = jax.lax.map(lambda tile: stream_gather_sum(make_terms(tile), source), tiles)
    return sums.reshape(-1, source.shape[1])[: len(outputs)]


def stream_gather_sum(terms: Terms, source: Array) -> Array:
    """Return `gather_sum` over all `terms`, which are computed in chunks of steps."""
    is_fused = source.shape[1] == 1 and terms.tap_count <= _GROUP_SIZE
    if is_fused:
        chunk_size = _GROUP_SIZE // terms.tap_count
    else:
        chunk_size = max(_CHUNK_TABLE_ENTRIES // terms.output_count // _GROUP_SIZE, 1) * _GROUP_SIZE
    chunk_size = min(chunk_size, terms.step_count)
    step_indices = jnp.arange(terms.step_count + -terms.step_count % chunk_size, dtype=jnp.int32)

    def add_table(total: Array, steps: Array) -> tuple[Array, None]:
        return gather_sum(terms.tabulate(jnp, steps), source, total), None

    def add_terms(total: Array, steps: Array) -> tuple[Array, None]:
        # One column uses each weight once, so a table saves nothing. XLA fuses this into one loop.
        evaluated = (
            terms.compute_term(steps[0] + k, tap)
            for k in range(chunk_size)
            for tap in range(terms.tap_count)
        )
        first, *remaining = (
            weight * _take_rows(source[:, 0], index) for index, weight in evaluated
        )
        return total + sum(remaining, start=first), None

    total = jnp.zeros((terms.output_count, *source.shape[1 + is_fused :]), source.dtype)
    # The backward pass recomputes the terms instead of storing them all.
    add_chunk = jax.checkpoint(add_terms if is_fused else add_table)
    total, _ = jax.lax.scan(add_chunk, total, step_indices.reshape(-1, chunk_size))
    return total.reshape(terms.output_count, source.shape[1])


def _take_rows(source: Array, index: Array) -> Array:
    return source.at[index].get(mode="promise_in_bounds", wrap_negative_indices=False)


def map_column_chunks(product: Callable[..., Array], max_columns: int, *batches: Array) -> Array:
    """Apply `product` to the transposes of `batches`, in chunks of at most `max_columns` columns.

    The batch axis is first in `batches`, and last in the arguments of `product` and in the result.
    """
    batch_size = len(batches[0])
    if batch_size <= max_columns:
        return product(*(rows.T for rows in batches))
    chunk_count = -(-batch_size // max_columns)
    chunk_size = min(-(-batch_size // (16 * chunk_count)) * 16, max_columns)

    def split_into_chunks(rows: Array) -> Array:
        padding = [(0, chunk_count * chunk_size - batch_size), *[(0, 0)] * (rows.ndim - 1)]
        return jnp.pad(rows, padding).reshape(chunk_count, chunk_size, *rows.shape[1:])

    chunks = [*map(split_into_chunks, batches)]
    results = jax.lax.map(lambda chunk: product(*(rows.T for rows in chunk)), chunks)
    return jnp.moveaxis(results, 0, -2).reshape(*results.shape[1:-1], -1)[..., :batch_size]
