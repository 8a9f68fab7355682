"""Estimate the noise in data, without clean images."""

from collections.abc import Iterable
from functools import partial, singledispatch
from typing import Any

import jax
import numpy as np
from jax import Array
from jaxtyping import Shaped

from spectralreg._checks import ArrayLike
from spectralreg.learning.data_statistics import DataStatistics, measure_data
from spectralreg.learning.sinogram_noise import (
    VarianceEstimator,
    estimate_sinogram_variance,
    infer_sinogram_noise,
    measure_sinogram_noise,
)
from spectralreg.learning.white_level import LevelFit, fit_white_level
from spectralreg.models.data_energies import bound_noise_variance
from spectralreg.noise.additive import WhiteNoise
from spectralreg.operators.operator import Operator
from spectralreg.operators.tomography.continuous import ContinuousRadon
from spectralreg.operators.tomography.radon import Radon

# This many entries outside the range of K, which contain only noise, determine δ to 5%.
_MIN_RESIDUAL_ENTRIES = 200
# A residual whose variance exceeds that of a sinogram's differences by this factor is model error.
_MODEL_ERROR_RATIO = 1.5


def estimate_noise(
    operator: Operator, data: Shaped[ArrayLike, " ..."] | Iterable[Shaped[ArrayLike, " ..."]]
) -> WhiteNoise:
    """Estimate the level δ of white noise in `data`.

    If the data have at least 200 dimensions outside the range of K in total, δ² is their mean
    energy per dimension. Otherwise δ is fitted by maximum likelihood together with a power law for
    Π, which requires noise-dominated modes. For CT the finest detail of the sinograms gives the
    noise, so that an object finer than the grid does not count as noise.

    Args:
        operator: K, with its SVD.
        data: noisy measurements of shape (*batch, *data_shape), or an iterable of such batches.

    Returns:
        White noise with `std` δ.

    Raises:
        TypeError: if `operator` has no SVD, or under `jit`, `vmap` or `grad`.
        ValueError: if `data` is empty, zero, not finite or of the wrong shape, or if it does not
            determine δ to a factor of 2.

    Examples:
        >>> operator = sr.from_matrix(np.ones((400, 1)))
        >>> data = 5 + 0.1 * np.resize([1.0, -1.0], 400)
        >>> print(f"{sr.estimate_noise(operator, data).std:.2f}")
        0.10
    """
    power = infer_noise_power(operator, data, estimate_sinogram_variance)[1]
    return WhiteNoise(np.sqrt(power.mean()))


@singledispatch
def infer_noise_power(
    operator: Operator, data: Any, estimate_variance: VarianceEstimator
) -> tuple[DataStatistics, np.ndarray]:
    """Return the statistics of `data` and an estimate of Δ, from one pass over `data`.

    `estimate_variance` is used for CT only.
    """
    statistics = measure_data(operator, data, partial(_bound_variance_in_images, operator))
    fit, bound = _fit_level(operator, statistics), float(statistics.extra)
    if fit.variance > 2 * bound and not _has_residual(operator, statistics):
        fit = LevelFit(fit.variance, False, bound)
    return statistics, np.full(operator.modes, _require_level(fit))


def _bound_variance_in_images(operator: Operator, batch: Array) -> float:
    """Return an upper bound on δ², from the typical difference between adjacent pixels of K*f.

    Edges can flatten the tail of a spectrum as noise does, but they are rare among the pixels.
    """
    white_noise = jax.random.normal(jax.random.key(0), batch.shape, batch.dtype)
    bounds = [
        bound_noise_variance(np.asarray(operator.adjoint(f)))[1] for f in (batch, white_noise)
    ]
    return bounds[0] / bounds[1] if np.isfinite(bounds[1]) else np.inf


@infer_noise_power.register
def _infer_radon_noise(
    operator: Radon, data: Any, estimate_variance: VarianceEstimator
) -> tuple[DataStatistics, np.ndarray]:
    measure_variance = partial(estimate_variance, degrees=operator.geometry.degrees)
    statistics = measure_data(operator, data, measure_variance)
    fit, variance = _fit_level(operator, statistics), statistics.extra.mean()
    is_fit_valid = fit.is_determined and fit.variance <= _MODEL_ERROR_RATIO * variance
    if is_fit_valid or not 0 < variance < np.inf:
        variance = _require_level(fit)
    return statistics, np.full(operator.modes, variance)


@infer_noise_power.register
def _infer_continuous_noise(
    operator: ContinuousRadon, data: Any, estimate_variance: VarianceEstimator
) -> tuple[DataStatistics, np.ndarray]:
    statistics = measure_data(
        operator, data, partial(measure_sinogram_noise, operator, estimate_variance)
    )
    power = infer_sinogram_noise(operator, statistics)
    if power is None:
        power = np.full(operator.modes, _require_level(_fit_level(operator, statistics)))
    return statistics, power


def _has_residual(operator: Operator, statistics: DataStatistics) -> bool:
    return statistics.item_count * operator.redundancy >= _MIN_RESIDUAL_ENTRIES


def _fit_level(operator: Operator, statistics: DataStatistics) -> LevelFit:
    count, redundancy = statistics.item_count, operator.redundancy
    if _has_residual(operator, statistics):
        return LevelFit(statistics.residual / redundancy, True, statistics.residual / redundancy)
    sigma = np.asarray(operator.singular_values, float)
    return fit_white_level(sigma, statistics.energies, statistics.residual, redundancy, count)


def _require_level(fit: LevelFit) -> float:
    if not fit.is_determined:
        raise ValueError(
            "The noise level δ is not identifiable from data, because noise dominates too few "
            f"modes. It is at most about {fit.upper_bound**0.5:.3g}. Pass noise=WhiteNoise(std), "
            "or --noise on the command line."
        )
    return fit.variance
