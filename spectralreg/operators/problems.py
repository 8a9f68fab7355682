"""The classical test problems: first-kind integral equations ∫ k(s, t) u(t) dt = f(s).

The equations are those of Hansen's Regularization Tools. All are discretized by the midpoint rule,
so vectors hold function values, and singular values converge to those of the integral operator.
"""

from collections.abc import Callable
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Float

from spectralreg._checks import as_positive_integer, validate_choice
from spectralreg.operators.matrix import check_dense_size, from_matrix
from spectralreg.operators.operator import Operator


class Problem(NamedTuple):
    """The result of `classical_problem`.

    Attributes:
        operator: the discretized integral operator.
        solution: the standard solution u of the problem, evaluated at `points`.
        points: the midpoints t of the quadrature intervals.
    """

    operator: Operator
    solution: Float[Array, " size"]
    points: Float[Array, " size"]


class _Equation(NamedTuple):
    kernel: Callable[[np.ndarray, np.ndarray], np.ndarray]
    solution: Callable[[np.ndarray], np.ndarray]
    interval: tuple[float, float] = (0, 1)


def _evaluate_cosine_bump(x: np.ndarray) -> np.ndarray:
    return np.where(abs(x) < 3, 1 + np.cos(np.pi * x / 3), 0)


def _evaluate_heat_kernel(s: np.ndarray, t: np.ndarray) -> np.ndarray:
    # For delays below 1e-4, the kernel is zero to working precision.
    delay = np.maximum(s - t, 1e-4)
    return np.exp(-1 / (4 * delay)) / (2 * np.sqrt(np.pi * delay**3))


def _evaluate_heat_pulse(t: np.ndarray) -> np.ndarray:
    x = 20 * t
    branches = [3 * x**2 / 16, 0.75 + (x - 2) * (3 - x), 0.75 * np.exp(6 - 2 * x)]
    return np.select([x < 2, x < 3, x < 10], branches)


_EQUATIONS = {
    "integration": _Equation(lambda s, t: np.heaviside(s - t, 0.5), lambda t: np.sin(np.pi * t)),
    "deriv2": _Equation(lambda s, t: np.minimum(s, t) * (np.maximum(s, t) - 1), lambda t: t),
    "shaw": _Equation(
        lambda s, t: ((np.cos(s) + np.cos(t)) * np.sinc(np.sin(s) + np.sin(t))) ** 2,
        lambda t: 2 * np.exp(-6 * (t - 0.8) ** 2) + np.exp(-2 * (t + 0.5) ** 2),
        (-np.pi / 2, np.pi / 2),
    ),
    "phillips": _Equation(
        lambda s, t: _evaluate_cosine_bump(s - t), _evaluate_cosine_bump, (-6, 6)
    ),
    "gravity": _Equation(
        lambda s, t: 0.25 * (0.25**2 + (s - t) ** 2) ** -1.5,
        lambda t: np.sin(np.pi * t) + np.sin(2 * np.pi * t) / 2,
    ),
    "heat": _Equation(_evaluate_heat_kernel, _evaluate_heat_pulse),
}


def classical_problem(name: str, size: int) -> Problem:
    """Return a first-kind integral equation ∫ k(s, t) u(t) dt = f(s), as a test problem.

    The equations are those of Hansen's Regularization Tools. They are discretized by the midpoint
    rule, so the singular values converge to those of the integral operator.

    Args:
        name: "integration", "deriv2", "shaw", "phillips", "gravity" or "heat".
        size: the number of quadrature intervals.

    Returns:
        A named tuple of the `operator`, its standard `solution`, and the `points` t.

    Raises:
        ValueError: if `name` is unknown, or `size` is not a positive integer or too large for a
            dense SVD.

    Examples:
        The singular values of "deriv2" converge to 1/(nπ)².

        >>> operator, solution, points = sr.classical_problem("deriv2", 100)
        >>> print(np.asarray(np.pi**2 * operator.singular_values[:3]).round(2))
        [1.   0.25 0.11]
    """
    kernel, solution, (start, end) = _EQUATIONS[validate_choice(name, _EQUATIONS, "name")]
    check_dense_size(as_positive_integer(size, "size"), size, np.dtype(float))
    step = (end - start) / size
    points = start + step * (np.arange(size) + 0.5)
    operator = from_matrix(step * kernel(points[:, None], points[None]))
    return Problem(operator, jnp.asarray(solution(points)), jnp.asarray(points))
