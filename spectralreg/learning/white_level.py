"""Fit the level of white noise to the energies of the modes, jointly with a power law for Π."""

from typing import NamedTuple

import numpy as np
import scipy.optimize

# A law fits if each of this many bins is within its sampling error and this relative error.
_BIN_COUNT, _LAW_ERROR = 16, 0.1
# The log-likelihood by which the fit must exceed that with half of its δ.
_SIGNIFICANT_COST = 2


class LevelFit(NamedTuple):
    """The fitted δ², whether the data determine δ to a factor of 2, and an upper bound on δ²."""

    variance: float
    is_determined: bool
    upper_bound: float


def fit_white_level(
    sigma: np.ndarray, energies: np.ndarray, residual: float, redundancy: int, item_count: int
) -> LevelFit:
    """Return the δ² that maximizes the Gaussian likelihood, jointly with Π = A·n^−b.

    Images follow a power law only over a limited range. If it does not fit, it would distort δ, so
    the leading modes are dropped.
    """
    numbers = np.arange(1, len(sigma) + 1)
    # The normalization makes the likelihood independent of the units of the operator and the data.
    unit = energies.max()
    likelihood = _Likelihood(
        numbers, sigma / sigma[0], energies / unit, residual / unit, redundancy
    )
    cost, parameters = likelihood.minimize()
    for start in (len(sigma) // 64, len(sigma) // 16, len(sigma) // 4):
        if likelihood.is_consistent(parameters, item_count):
            break
        likelihood = likelihood.keep_last(len(sigma) - start)
        cost, parameters = likelihood.minimize()

    variance = unit * np.exp(parameters[2])
    tail = energies[-max(len(sigma) // _BIN_COUNT, min(len(sigma), 64 // item_count), 1) :]
    upper_bound = (tail.sum() + residual) / (len(tail) + redundancy)
    excess_cost = item_count / 2 * (likelihood.minimize(parameters[2] - np.log(4))[0] - cost)
    is_determined = variance > upper_bound / 3 and excess_cost > _SIGNIFICANT_COST
    return LevelFit(float(variance), bool(is_determined), float(upper_bound))


class _Likelihood(NamedTuple):
    """The likelihood of the parameters (log A, b, log δ²)."""

    numbers: np.ndarray
    sigma: np.ndarray
    energies: np.ndarray
    residual: float
    redundancy: int

    def keep_last(self, count: int) -> _Likelihood:
        numbers, sigma, energies = (values[-count:] for values in self[:3])
        return self._replace(numbers=numbers / numbers[0], sigma=sigma, energies=energies)

    def compute_signal(self, parameters: np.ndarray) -> np.ndarray:
        return np.exp(parameters[0] + 2 * np.log(self.sigma) - parameters[1] * np.log(self.numbers))

    def compute_cost_and_gradient(self, parameters: np.ndarray) -> tuple[float, np.ndarray]:
        signal, level = self.compute_signal(parameters), np.exp(parameters[2])
        total, residual_ratio = signal + level, self.residual / level
        derivative = (1 - self.energies / total) / total
        cost = np.sum(np.log(total) + self.energies / total)
        gradient = (
            derivative @ signal,
            -(derivative * signal) @ np.log(self.numbers),
            derivative.sum() * level + self.redundancy - residual_ratio,
        )
        return cost + self.redundancy * parameters[2] + residual_ratio, np.array(gradient)

    def minimize(self, max_log_level: float = 5) -> tuple[float, np.ndarray]:
        size = max(len(self.sigma) // 10, 1)
        log_floor = min(np.log(max(np.median(self.energies[-size:]), 1e-30)), max_log_level)
        log_amplitude = np.log(max((self.energies / self.sigma**2)[:size].max(), 1e-30))
        bounds = [(-70, 70), (0, 12), (min(-80, max_log_level), max_log_level)]
        # The likelihood can have a second local maximum, which confuses noise and signal.
        results = (
            scipy.optimize.minimize(
                self.compute_cost_and_gradient,
                [min(log_amplitude, 0), decay, log_floor],
                jac=True,
                bounds=bounds,
                tol=1e-12,
            )
            for decay in (1, 3)
        )
        result = min(results, key=lambda result: result.fun)
        return result.fun, result.x

    def is_consistent(self, parameters: np.ndarray, item_count: int) -> bool:
        ratios = self.energies / (self.compute_signal(parameters) + np.exp(parameters[2]))
        return all(
            abs(part.mean() - 1) < _LAW_ERROR + 4 * np.sqrt(2 / (item_count * len(part)))
            for part in np.array_split(ratios, min(len(ratios), _BIN_COUNT))
        )
