"""The statistics of noisy data that estimation without images needs, in one pass."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import numpy as np
from jax import Array

from spectralreg._batches import iterate_batches
from spectralreg._gradients import require_concrete
from spectralreg.learning.residuals import compute_data_energies
from spectralreg.operators.operator import Operator, check_operator


class DataStatistics(NamedTuple):
    """Means over `item_count` measurements.

    Attributes:
        energies: |⟨f, vₙ⟩|² for each mode.
        residual: the energy outside the range of K.
        extra: the results of a further measurement function.
    """

    item_count: int
    energies: np.ndarray
    residual: float
    extra: Any


def measure_data(
    operator: Operator, data: Any, measure_extra: Callable[[Array], Any]
) -> DataStatistics:
    """Return the statistics of `data`. `measure_extra` returns a pytree of means over a batch."""
    check_operator(operator)
    require_concrete("Estimation from data alone", operator=operator, data=data)
    count, sums = 0, None
    for batch in iterate_batches(data, operator.data_shape, "data"):
        energies = [
            np.asarray(part).mean(axis=0, dtype=float)
            for part in compute_data_energies(operator, batch)
        ]
        means, size = (*energies, measure_extra(batch)), len(batch)
        terms = jax.tree.map(lambda mean, size=size: size * np.asarray(mean, float), means)
        count, sums = count + size, terms if sums is None else jax.tree.map(np.add, sums, terms)
    if sums is None or not sums[0].any():
        raise ValueError(
            f"data must not be empty or zero, got {count} measurements with no energy in any mode."
        )
    return DataStatistics(count, *jax.tree.map(lambda total: total / count, sums))
