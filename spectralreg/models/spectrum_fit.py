"""Fit the levels of signal and noise to the energies of data, in a few bins of modes.

Bin k has the expected energy exp(zₖ)·Sₖ + b·Nₖ, where S and N come from training. Images of another
kind have another spectrum, so z is a random walk whose steps grow with the change of log Π. Energy
therefore counts as noise only where no plausible image explains it.
"""

from typing import NamedTuple

import numpy as np

# A step of z across a change L of log Π has the variance _WALK_VARIANCE·L + (_WALK_SLOPE·L)².
_WALK_VARIANCE, _WALK_SLOPE = 0.08, 0.3
# The relative errors of Sₖ and of Nₖ that no amount of data reduces.
_SIGNAL_ERROR, _NOISE_ERROR = 0.2, 0.07
# The candidates for log b, relative to the quietest bin.
_LOG_LEVELS = np.concatenate([np.arange(-7, -1, 0.3), np.arange(-1, 1.5, 0.05)])
# The weights of the prior against a new signal-to-noise ratio, and of the posterior volume of z.
# The Laplace approximation would weight the volume by 0.5, which takes fine texture for noise.
_CHANGE_COST, _VOLUME_COST = 3, 0.22
# The candidates for the one factor on S, relative to the mean of z. It also scales the error bars.
_LOG_SCALES = np.linspace(-1.5, 0.5, 41)
# Π may rise by the first factor. More is removed if it reaches the second factor in some bin.
_MAX_POWER_RISE, _MIN_EXCESS_RISE = 1.5, 2
_MIN_RELIABLE_COUNT = 30
# Below this fraction of the largest σ², the filter amplifies errors of the operator.
WEAK_GAIN = 0.04
_ITERATIONS, _MAX_STEP = 16, 2.0


class Bins(NamedTuple):
    """Sums over the modes of each bin, in order of descending signal-to-noise ratio.

    Attributes:
        energies: of the data.
        signal: S, the part of the training data's energy that scales with the images.
        noise: N.
        gains: the mean σ² of the bin.
        counts: the number of independent samples in `energies`.
    """

    energies: np.ndarray
    signal: np.ndarray
    noise: np.ndarray
    gains: np.ndarray
    counts: np.ndarray


class Levels(NamedTuple):
    """The result of `fit_levels`.

    Attributes:
        signal: the factor on S that gives the best filter.
        mean_signal: the geometric mean of exp(z) where the signal dominates.
        noise: b.
        excess: for each bin, the energy that is neither white noise nor a plausible image.
        cost: the negative log-likelihood.
    """

    signal: float
    mean_signal: float
    noise: float
    excess: np.ndarray
    cost: float


def fit_levels(bins: Bins, noise_limit: float, residual: tuple[float, float]) -> Levels:
    """Return the most probable levels. They are equal unless the data contradict that.

    Args:
        bins: the energies.
        noise_limit: the b that is not exceeded, unless the signal grows as much.
        residual: a direct estimate of b, and its number of samples, which may be 0.
    """
    weights = _compute_weights(bins.counts)
    upper_bounds = bins.energies / bins.noise * np.exp(2 / np.sqrt(weights))
    levels = upper_bounds.min() * np.exp(_LOG_LEVELS)
    extra_levels = [level for level in (noise_limit, residual[0]) if 0 < level < levels[-1]]
    levels = np.sort(np.append(levels, extra_levels))
    levels = np.append(levels[0], levels)
    noise = levels[:, None] * bins.noise
    log_factors, costs = _fit_random_walk(bins, noise, weights)
    fitted_signal = np.exp(log_factors) * bins.signal
    log_factors = log_factors - _measure_power_rise(bins, log_factors, fitted_signal > noise / 2)
    signal = np.exp(log_factors) * bins.signal
    excess = fitted_signal - signal
    noise = noise + excess

    # Each row's factor on S is the one with the best Wiener filter.
    log_means = np.average(log_factors, 1, (signal / (signal + noise)) ** 2)
    signal = np.maximum(signal, bins.energies / 2 - noise)
    candidates = log_means + _LOG_SCALES[:, None]
    risks = _compute_excess_risk(np.exp(candidates)[..., None] * bins.signal, signal, noise, bins)
    log_scales = candidates[risks.argmin(axis=0), np.arange(len(levels))]

    # The lowest level is negligible in every bin, so its fit holds for all levels below it.
    levels[0] = min(levels[0], np.exp(log_scales[0]))
    if residual[1]:
        costs += _compute_weights(residual[1]) * _compute_deviance(residual[0] / levels)
    distances = abs(np.log(levels) - log_scales)
    costs += _CHANGE_COST * np.log1p(distances.clip(max=5)) + distances / 10
    best = np.where(levels > np.maximum(noise_limit, np.exp(log_scales)), np.inf, costs).argmin()
    scale, level = np.exp(log_scales[best]), levels[best]
    # No single factor suits a very different spectrum, and the trained ratio may be the better one.
    trained_risk = _compute_excess_risk(level * bins.signal, signal[best], noise[best], bins)
    if 2 * trained_risk < risks[:, best].min():
        scale = level
    return Levels(scale, np.exp(log_means[best]), level, excess[best], costs[best])


def _measure_power_rise(bins: Bins, log_factors: np.ndarray, is_visible: np.ndarray) -> np.ndarray:
    """Return by how much log Π rises for good, beyond its rise in training, where σ is small.

    Such energy is correlated noise or an error of the operator, which the filter would amplify if
    it were taken for detail. The peak of a periodic texture falls again.
    """
    is_weak = np.maximum.accumulate(bins.gains[::-1])[::-1] < WEAK_GAIN * bins.gains.max()
    is_weak &= bins.counts >= _MIN_RELIABLE_COUNT
    log_power = log_factors + np.minimum.accumulate(np.log(bins.signal / bins.gains / bins.counts))
    limits = np.minimum.accumulate(np.where(is_weak, log_power, np.inf), axis=1)
    rises = (log_power - limits - np.log(_MAX_POWER_RISE)).clip(0)
    later_rises = np.minimum.accumulate(np.where(is_visible, rises, np.inf)[:, ::-1], axis=1)
    rises = np.minimum(rises, later_rises[:, ::-1])
    return rises * (rises.max(axis=1, keepdims=True) > np.log(_MIN_EXCESS_RISE))


def _compute_excess_risk(
    assumed_signal: np.ndarray, signal: np.ndarray, noise: np.ndarray, bins: Bins
) -> np.ndarray:
    """Return the risk of the Wiener filter for `assumed_signal`, less that of the best filter."""
    differences = noise / (assumed_signal + noise) - noise / (signal + noise)
    return np.sum(differences**2 * (signal + noise) / bins.gains, axis=-1)


def compute_noise_only_cost(bins: Bins) -> float:
    """Return the negative log-likelihood that the data hold no image."""
    weights, ratios = _compute_weights(bins.counts), bins.energies / bins.noise
    return float(weights @ _compute_deviance(ratios / np.average(ratios, weights=weights)))


def _compute_weights(counts: np.ndarray | float) -> np.ndarray:
    return 1 / (2 / np.asarray(counts) + _NOISE_ERROR**2)


def _compute_deviance(ratios: np.ndarray) -> np.ndarray:
    return ratios - 1 - np.log(ratios)


def _fit_random_walk(
    bins: Bins, noise: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return z and its negative log-posterior for each row of `noise`, by Fisher scoring."""
    log_power = np.log(bins.signal / bins.gains / bins.counts)
    changes = abs(np.diff(log_power, prepend=log_power[0]))
    variances = np.cumsum(_WALK_VARIANCE * changes + (_WALK_SLOPE * changes) ** 2)
    identity = np.eye(len(changes))
    covariance = np.minimum.outer(variances, variances) + _SIGNAL_ERROR**2 * identity
    precision = np.linalg.inv(covariance)
    # The mean of z is free, because the data may have any units.
    precision -= np.outer(precision.sum(0), precision.sum(0)) / precision.sum()

    # No signal exceeds the energy of its bin, and noise inflates the later bins most.
    start = np.minimum.accumulate(np.log(bins.energies / bins.signal))
    log_factors = np.tile(start, (len(noise), 1))
    for _ in range(_ITERATIONS):
        signal = np.exp(log_factors) * bins.signal
        fractions, ratios = signal / (signal + noise), bins.energies / (signal + noise)
        gradient = weights * fractions * (1 - ratios) + log_factors @ precision
        curvature = weights * fractions**2 * ratios.clip(1) + 1e-6
        steps = np.linalg.solve(precision + curvature[..., None] * identity, gradient[..., None])
        log_factors -= steps[..., 0].clip(-_MAX_STEP, _MAX_STEP)
    signal = np.exp(log_factors) * bins.signal
    ratios = bins.energies / (signal + noise)
    information = (weights * (signal / (signal + noise)) ** 2 + 0.01)[..., None] * identity
    volume_costs = _VOLUME_COST * np.linalg.slogdet(precision + information)[1]
    prior_costs = np.sum(log_factors @ precision * log_factors, axis=1) / 2
    return log_factors, _compute_deviance(ratios) @ weights + prior_costs + volume_costs
