"""Fit a smooth power spectrum to noisy energies, by penalized Gaussian maximum likelihood."""

import numpy as np
import scipy.linalg
import scipy.sparse

_KNOT_COUNTS = {1: (24,), 2: (14, 10)}
# The weight of the squared differences of log Π between knots, against the log-likelihood.
_ROUGHNESS_WEIGHT = {1: 8.0, 2: 2.0}
# Modes are pooled if their coordinates agree to a sixth of a knot interval, and their gains to 20%.
_BINS_PER_INTERVAL, _LOG_GAIN_RESOLUTION = 6, 0.2
_MAX_ITERATIONS, _MAX_STEP, _TOLERANCE = 100, 3.0, 0.01


def fit_smooth_power(
    coordinates: np.ndarray, gains: np.ndarray, energies: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """Return the Π that makes `energies` most likely, if their mean is `gains` · Π + 1.

    log Π is a linear or bilinear spline. Where the data do not determine it, it continues as a
    straight line in the first coordinate, and as a constant in the second.

    Args:
        coordinates: of the modes, in the shape (dimensions, modes).
        gains: σ²/Δ.
        energies: the mean of |⟨f, vₙ⟩|²/Δ.
        weights: half the number of real samples in each mean. Modes of weight 0 are not fitted.
    """
    knot_counts, is_fitted = _KNOT_COUNTS[len(coordinates)], weights > 0
    low, high = (reduce(coordinates[:, is_fitted], axis=1)[:, None] for reduce in (np.min, np.max))
    fractions = np.clip((coordinates - low) / np.where(high > low, high - low, 1), 0, 1)
    positions = fractions * (np.array(knot_counts)[:, None] - 1)

    samples = np.vstack([positions, np.log(gains), energies])[:, is_fitted]
    scales = np.array([*[_BINS_PER_INTERVAL] * len(positions), 1 / _LOG_GAIN_RESOLUTION])
    cells = np.round(samples[:-1].T * scales).astype(int).T
    cells -= cells.min(axis=1, keepdims=True)
    bins = np.unique(
        np.ravel_multi_index(tuple(cells), cells.max(axis=1) + 1), return_inverse=True
    )[1]
    totals = np.bincount(bins, weights[is_fitted])
    *means, log_gains, mean_energies = (
        np.bincount(bins, weights[is_fitted] * row) / totals for row in samples
    )

    basis = _make_basis(np.array(means), knot_counts)
    penalty = _ROUGHNESS_WEIGHT[len(knot_counts)] * _make_roughness_matrix(knot_counts)
    knot_values = _maximize_likelihood(basis, penalty, log_gains, mean_energies, totals)
    return np.exp(_make_basis(positions, knot_counts) @ knot_values)


def _make_basis(positions: np.ndarray, knot_counts: tuple[int, ...]) -> scipy.sparse.csr_array:
    """Return the matrix that interpolates the knots at `positions`, which count knot intervals."""
    count = positions.shape[1]
    indices, weights = np.zeros((count, 1), int), np.ones((count, 1))
    for position, knot_count in zip(positions, knot_counts, strict=True):
        left = np.minimum(position.astype(int), knot_count - 2)[:, None]
        fraction = position[:, None] - left
        indices = np.hstack([indices * knot_count + left, indices * knot_count + left + 1])
        weights = np.hstack([weights * (1 - fraction), weights * fraction])
    starts = np.arange(count + 1) * weights.shape[1]
    shape = count, int(np.prod(knot_counts))
    return scipy.sparse.csr_array((weights.ravel(), indices.ravel(), starts), shape)


def _make_roughness_matrix(knot_counts: tuple[int, ...]) -> np.ndarray:
    size = int(np.prod(knot_counts))
    identity = np.eye(size).reshape(*knot_counts, size)
    rows = [np.diff(identity, 1 if axis else 2, axis) for axis in range(len(knot_counts))]
    # A very weak penalty on the slope keeps the matrix definite when one mode is all there is.
    rows.append(1e-2 * np.diff(identity, axis=0))
    differences = np.vstack([part.reshape(-1, size) for part in rows])
    return differences.T @ differences


def _maximize_likelihood(
    basis: scipy.sparse.csr_array,
    penalty: np.ndarray,
    log_gains: np.ndarray,
    energies: np.ndarray,
    weights: np.ndarray,
) -> np.ndarray:
    """Return log Π at the knots, by Fisher scoring with a backtracking line search."""

    def solve_weighted(row_weights: np.ndarray, right_side: np.ndarray) -> np.ndarray:
        matrix = (basis.T @ (basis * row_weights[:, None])).toarray() + penalty
        return scipy.linalg.cho_solve(
            scipy.linalg.cho_factor(matrix + 1e-6 * np.eye(len(matrix))), right_side
        )

    def compute_cost(values: np.ndarray) -> float:
        log_total = np.logaddexp(log_gains + basis @ values, 0)
        return weights @ (log_total + energies * np.exp(-log_total)) + values @ penalty @ values / 2

    # From above the cost is never steep, so the start exceeds the estimate that ignores the noise.
    values = 1 + solve_weighted(
        weights, basis.T @ (weights * (np.log(energies.clip(1)) - log_gains))
    )
    cost = compute_cost(values)
    for _ in range(_MAX_ITERATIONS):
        log_signal = log_gains + basis @ values
        log_total = np.logaddexp(log_signal, 0)
        fraction, ratio = np.exp(log_signal - log_total), energies * np.exp(-log_total)
        gradient = basis.T @ (weights * fraction * (1 - ratio)) + penalty @ values
        step = solve_weighted(weights * fraction**2, gradient)
        step /= max(1, abs(step).max() / _MAX_STEP)
        while (new_cost := compute_cost(values - step)) > cost and abs(step).max() > 1e-4:
            step /= 2
        values, cost, decrease = values - step, new_cost, cost - new_cost
        if decrease < _TOLERANCE:
            break
    return values
