"""The background of a variational problem, which is subtracted before the solver runs.

A solver's round-off and stopping criterion are then relative to the contrast of the image.
"""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

from spectralreg._checks import Shape
from spectralreg._numerics import flatten_batch, matmul, replace_nonpositive
from spectralreg.nonlinear.normalized import NormalizedMap
from spectralreg.nonlinear.penalties import broadcast_per_row, compute_row_norms

# A background whose squared gain under K/‖K‖ is below this is not determined by the data.
_MIN_SQUARED_GAIN = 1e-5
# A background that J penalizes is subtracted only if it leaves at most this fraction of the data.
_MAX_RESIDUAL_FRACTION = 0.25


class Background(NamedTuple):
    """The least-squares `images` u₀, and the `residual` f − Ku₀. Each has one batch axis."""

    images: Array
    residual: Array


def fit_background(
    normalized: NormalizedMap, data: Array, null_order: int, nonnegative: bool
) -> Background:
    """Fit a constant image to each row of `data`, or an affine one if `null_order` is 2."""
    shape = normalized.linear_map.image_shape
    basis = jnp.asarray(_make_basis(shape, null_order > 1), data.dtype)
    responses = flatten_batch(normalized(basis))
    analysis = responses.conj().T / basis[0].size
    gains, directions = jnp.linalg.eigh(matmul(responses, analysis))
    inverse_gains = jnp.where(gains > _MIN_SQUARED_GAIN, 1 / replace_nonpositive(gains), 0)
    pseudoinverse = matmul(analysis, matmul(directions * inverse_gains, directions.conj().T))

    rows = flatten_batch(data)
    coefficients = matmul(rows, pseudoinverse)
    residual = rows - matmul(coefficients, responses)
    # One step of iterative refinement removes the round-off of the long sum.
    coefficients += matmul(residual, pseudoinverse)
    if not null_order:
        max_residual = _MAX_RESIDUAL_FRACTION * compute_row_rms(rows)
        coefficients *= (compute_row_rms(residual) < max_residual)[:, None]
    if nonnegative:
        coefficients *= coefficients[:, :1] > 0
    residual = rows - matmul(coefficients, responses)
    residual *= ~_is_round_off(residual, rows)[:, None]
    images = matmul(coefficients / normalized.norm.astype(gains.dtype), flatten_batch(basis))
    return Background(images.reshape(-1, *shape), residual.reshape(data.shape))


def compute_row_rms(batch: Array) -> Array:
    """Return the root mean square of each row, even if its squares would overflow."""
    peak = replace_nonpositive(abs(flatten_batch(batch)).max(axis=1))
    return peak * (compute_row_norms(batch / broadcast_per_row(peak, batch)) / batch[0].size ** 0.5)


def _is_round_off(residual: Array, rows: Array) -> Array:
    epsilon = jnp.finfo(rows.dtype).eps
    has_outlier = abs(residual).max(axis=1) > 8 * epsilon * abs(rows).max(axis=1)
    return (compute_row_rms(residual) <= epsilon * compute_row_rms(rows)) & ~has_outlier


def _make_basis(shape: Shape, is_affine: bool) -> np.ndarray:
    """Return the constant image and, if `is_affine`, a ramp along each axis. Each has RMS 1."""
    coordinates = np.indices(shape) if is_affine else ()
    ramps = [(values - values.mean()) / values.std() for values in coordinates if values.any()]
    return np.stack([np.ones(shape), *ramps])
