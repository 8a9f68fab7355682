"""The statistics of new data that `adapt_to` compares with the training spectra."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from spectralreg._batches import iterate_batches
from spectralreg._checks import Shape

_MEDIAN_OF_CHI_SQUARED = 0.455


class BatchEnergies(NamedTuple):
    """Means over a batch.

    Attributes:
        modes: the energy in each mode.
        residual: the energy outside the range of K.
        noise_bounds: the results of `bound_noise_variance`.
    """

    modes: np.ndarray
    residual: float
    noise_bounds: np.ndarray


class DataEnergies(NamedTuple):
    """The `energies` of `item_count` measurements, less `mean_factor` times the training mean."""

    energies: BatchEnergies
    item_count: int
    mean_factor: float
    total_energy: float
    precision: float


def measure_energies(
    measure_batch: Callable[[np.ndarray], BatchEnergies],
    data: Any,
    shape: Shape,
    mean: np.ndarray | None,
    deviation_energy: float,
) -> DataEnergies:
    """Apply `measure_batch` to all `data`, after subtracting the best multiple of `mean`."""
    sums: list[Any] = [0.0] * 5
    count, precision = 0, 0.0
    for batch in map(np.asarray, iterate_batches(data, shape, "data")):
        precision = max(precision, float(np.finfo(batch.dtype).eps))
        total_energy, factor = np.square(abs(batch), dtype=float).sum() / len(batch), 1.0
        if mean is not None:
            factor = _fit_mean_factor(batch, mean, deviation_energy)
            batch = batch - factor * mean
        terms = *measure_batch(batch), factor, total_energy
        count += len(batch)
        sums = [total + len(batch) * term for total, term in zip(sums, terms, strict=True)]
    if not sums[-1]:
        raise ValueError(f"data must not be empty or zero, got {count} measurements of zeros.")
    *energies, factor, total_energy = (total / count for total in sums)
    return DataEnergies(BatchEnergies(*energies), count, factor, total_energy, precision)


def _fit_mean_factor(batch: np.ndarray, mean: np.ndarray, deviation_energy: float) -> float:
    """Return the least-squares factor, or for a negligible `mean` the ratio of the amplitudes."""
    batch, mean = batch.astype(complex), mean.astype(complex)
    energy, weight = np.vdot(mean, mean).real, deviation_energy / 10
    ratio = np.sqrt(np.vdot(batch, batch).real / len(batch) / (energy + deviation_energy))
    return float((np.vdot(mean, batch.mean(axis=0)).real + weight * ratio) / (energy + weight))


def bound_noise_variance(batch: np.ndarray) -> np.ndarray:
    """Return upper bounds on the variance of independent noise, from differences within `batch`.

    The first holds for any distribution. The second ignores edges, and holds for Gaussian noise of
    one level. Zeros are skipped, because they mark entries that are not measured.
    """
    values, bounds = np.where(batch == 0, np.nan, batch), np.full(2, np.inf)
    for order, axis in enumerate(range(batch.ndim - 1, 0, -1), 1):
        values = np.diff(values, 2, axis)
        squares = np.square(abs(values[abs(values) > 0]), dtype=float) / 6**order
        if len(squares) >= 32:
            # Adjacent differences are correlated, which doubles their variance for each axis.
            margins = 1 + np.array([4, 7]) * np.sqrt(2 ** (order + 1) / len(squares))
            estimates = squares.mean(), np.median(squares) / _MEDIAN_OF_CHI_SQUARED
            bounds = np.minimum(bounds, margins * estimates)
    return bounds
