"""Total variation as a baseline.

A model does not keep its training images, so α is tuned on some of the test images. Each of these
gets the α that is best for the others.
"""

import math
from collections.abc import Callable
from functools import partial
from itertools import batched
from typing import Any

import numpy as np

from spectralreg._checks import Shape
from spectralreg._numerics import flatten_batch
from spectralreg.models.base import Baseline, Reconstructor
from spectralreg.operators.linear_map import LinearMap

# TV takes hundreds of times as long as a filter, so it gets this many pixels in total.
_DEFAULT_PIXEL_COUNT = 2**16
# The pixels in one call of the solver. One such batch is also the validation set.
_BATCH_PIXEL_COUNT, _MIN_BATCH_SIZE = 2**14, 4
_ALPHA_RATIO, _MAX_ALPHA_STEPS, _TOLERANCE = 2.5, 8, 1e-3
_PIXEL_ITERATIONS, _ITERATION_RANGE = 2**24, (100, 2000)

# A function from (data, initial images, α) to a `Solution`.
type Solver = Callable[[np.ndarray, np.ndarray, Any], Any]


def get_default_image_count(image_shape: Shape) -> int:
    return max(_DEFAULT_PIXEL_COUNT // math.prod(image_shape), 2)


def cross_validate_tv(
    model: Reconstructor, truth: np.ndarray, data: np.ndarray
) -> tuple[np.ndarray, Baseline]:
    """Return the TV reconstructions of `data`, and TV as a method with its α."""
    operator = model.operator.drop_svd()
    iteration_limit = int(np.clip(_PIXEL_ITERATIONS // truth[0].size, *_ITERATION_RANGE))
    solve = partial(_solve, operator, iteration_limit)
    # Full batches are compiled once, so the last one repeats images.
    batch_size = min(max(_BATCH_PIXEL_COUNT // truth[0].size, _MIN_BATCH_SIZE), len(truth))
    batches = [
        np.resize(indices, batch_size)
        for indices in batched(range(len(truth)), batch_size, strict=False)
    ]
    validation = (2 * np.arange(batch_size) + 1) * len(truth) // (2 * batch_size)
    initial = np.asarray(model(data))
    log_alphas, errors = _search_alpha(
        solve, operator, truth[validation], data[validation], initial[validation]
    )
    total = errors.sum(axis=1)
    alpha = math.exp(_locate_minimum(log_alphas, total))
    alphas = np.full(len(truth), alpha)
    if len(truth) > 1:
        alphas[validation] = np.exp([_locate_minimum(log_alphas, total - own) for own in errors.T])
    solutions = [solve(data[batch], initial[batch], alphas[batch]) for batch in batches]

    setting = f"α = {alpha:.3g}, " + ("cross-validated" if len(truth) > 1 else "tuned on the image")
    if not all(solution.converged.all() for solution in solutions):
        setting += f", stopped after {iteration_limit:,} iterations"

    def reconstruct(data: Any) -> Any:
        return solve(data, np.asarray(model(data)), alpha).image

    images = np.concatenate([solution.image for solution in solutions])[: len(truth)]
    return images, Baseline(reconstruct, setting, is_illustrated=True)


def _solve(operator: LinearMap, iteration_limit: int, data: Any, start: Any, alpha: Any) -> Any:
    # The package imports its networks too, which programs that never compare do not need.
    from spectralreg.nonlinear import TotalVariation, solve

    alphas = np.broadcast_to(alpha, data.shape[: -len(operator.data_shape)])
    limits: dict[str, Any] = {"tolerance": _TOLERANCE, "max_iterations": iteration_limit}
    return solve(
        operator, data, TotalVariation(), alphas.astype(start.real.dtype), start=start, **limits
    )


def _search_alpha(
    solve: Solver, operator: LinearMap, truth: np.ndarray, data: np.ndarray, start: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return a grid of log α that brackets the least error, and each image's error on it."""
    # The noise of K*f in one pixel is the force that the regularizer must balance.
    noise_force, data_force = (
        float(np.std(np.asarray(operator.adjoint(values), complex)))
        for values in (data - np.asarray(operator(truth)), data)
    )
    center = math.log(max(noise_force, 1e-4 * data_force) or 1)
    errors, images, step = {}, {}, 0
    for _ in range(_MAX_ALPHA_STEPS):
        nearest = images.get(step - np.sign(step), start)
        images[step] = np.asarray(solve(data, nearest, math.exp(center) * _ALPHA_RATIO**step).image)
        errors[step] = flatten_batch(abs(images[step] - truth).astype(float) ** 2).sum(axis=1)
        best = min(errors, key=lambda step: errors[step].sum())
        if (step := next((s for s in (best - 1, best + 1) if s not in errors), None)) is None:
            break
    steps = sorted(errors)
    return center + math.log(_ALPHA_RATIO) * np.array(steps), np.array([errors[s] for s in steps])


def _locate_minimum(grid: np.ndarray, values: np.ndarray) -> float:
    """Return the vertex of the parabola through the least of `values` and its two neighbors."""
    index = int(values.argmin())
    if not 0 < index < len(grid) - 1:
        return grid[index]
    left, right = values[[index - 1, index + 1]] - values[index]
    return grid[index] + (grid[1] - grid[0]) * (left - right) / (2 * (left + right))
