"""Linear reconstructions that need no SVD, in the units of a `NormalizedMap`."""

from functools import partial

import jax
from jax import Array

from spectralreg.nonlinear.normalized import NormalizedMap
from spectralreg.operators.linear_map import LinearMap

LEAST_SQUARES, COMPLETE_FBP = "least-squares", "FBP of complete views"


def approximate_pseudoinverse(
    operator: LinearMap, normalized: NormalizedMap, data: Array, method: str
) -> Array:
    """Approximate K⁺f by `method`: a direct inverse of `operator`, or damped `LEAST_SQUARES`."""
    if method != LEAST_SQUARES:
        inverses = operator.get_direct_inverses()
        is_complete = method == COMPLETE_FBP
        inverse = (
            partial(inverses["FBP"], assume_complete=True) if is_complete else inverses[method]
        )
        return inverse(data) * normalized.norm.astype(data.real.dtype)
    start = normalized.adjoint(data)
    return solve_damped_least_squares(normalized, data, 0 * start, 2e-3, start, steps=40)


def solve_damped_least_squares(
    normalized: NormalizedMap,
    data: Array,
    prior: Array,
    damping: Array | float,
    start: Array,
    steps: int,
) -> Array:
    """Approximate argmin ‖Ku − f‖² + damping · ‖u − prior‖² by `steps` of Nesterov's method."""
    inverse_root_condition = (damping / (1 + damping)) ** 0.5
    momentum = (1 - inverse_root_condition) / (1 + inverse_root_condition)

    def take_step(carry: tuple[Array, Array], _: None) -> tuple[tuple[Array, Array], None]:
        previous, extrapolated = carry
        residual = normalized(extrapolated) - data
        gradient = normalized.adjoint(residual) + damping * (extrapolated - prior)
        image = extrapolated - gradient / (1 + damping)
        return (image, image + momentum * (image - previous)), None

    return jax.lax.scan(take_step, (start, start), length=steps)[0][0]
