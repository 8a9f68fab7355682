"""The entries of a projector's matrix, by row and by column, as formulas."""

import math

import jax.numpy as jnp
import numpy as np
from jax import Array

from spectralreg.operators.tomography.gather import Table, Terms
from spectralreg.operators.tomography.rays import AnyArray
from spectralreg.operators.tomography.scanner import Scanner


def make_backprojection_terms(scanner: Scanner, pixels: AnyArray) -> Terms:
    """Return for each of `pixels`, view by view, the rays that may cross it and their weights.

    Rays are indexed as in a flattened sinogram.
    """
    x, y = scanner.locate_pixels(pixels, scanner.pixel_size.dtype)
    xp, (view_count, detector_count) = x.__array_namespace__(), scanner.data_shape
    tap_count = count_taps(scanner.max_footprint_width + (scanner.model != "line"))

    def compute_term(step: AnyArray, tap: AnyArray) -> Table:
        view = xp.minimum(step, view_count - 1)
        requested = _compute_tap_index(scanner.locate_detector(view, x, y), tap, tap_count)
        detector = xp.clip(requested, 0, detector_count - 1)
        weights = scanner.get_rays(view, detector).make_weight_function()(x, y)
        is_valid = (detector == requested) & (view == step)
        return view * detector_count + detector, xp.where(is_valid, weights, 0)

    return Terms(compute_term, view_count, tap_count, len(x))


def make_projection_terms(scanner: Scanner, ray_indices: Array) -> Terms:
    """Return for each ray, row by row, the pixels that it may cross and their weights.

    A ray closer to horizontal is traversed by column. Its pixels are indexed in a
    transposed copy of the image that is appended to the image.
    """
    height, width = scanner.image_shape
    # Values that depend on the ray alone are computed outside the loop over the rows.
    rays = scanner.get_rays(*jnp.divmod(ray_indices, scanner.data_shape[1]))
    is_vertical = abs(rays.normal[0]) >= abs(rays.normal[1])
    line_count = jnp.where(is_vertical, height, width)
    line_length = jnp.where(is_vertical, width, height)

    def to_traversal_axes(x: Array, y: Array) -> tuple[Array, Array]:
        # With y negated, both coordinates increase with their index.
        return jnp.where(is_vertical, x, -y), jnp.where(is_vertical, -y, x)

    cos, sin = zip(*map(to_traversal_axes, rays.cos, rays.sin, strict=True), strict=True)
    gradient = rays.width_gradient and to_traversal_axes(*rays.width_gradient)
    rays = rays._replace(cos=cos, sin=sin, width_gradient=gradient)
    (cos, sin), compute_weight = rays.normal, rays.make_weight_function()
    line_origin, tap_origin = (
        (size - 1).astype(cos.dtype) / 2 for size in (line_count, line_length)
    )
    center, slope = sum(rays.offset) / cos + tap_origin, sin / cos
    index_offset = jnp.where(is_vertical, 0, height * width).astype(jnp.int32)
    # At 45° the weight of a line reaches zero exactly where a third pixel would begin.
    tap_count = 2 if scanner.model == "line" else count_taps(2 + math.sqrt(2) * scanner.ray_width)

    def compute_term(line: Array, tap: AnyArray) -> Table:
        line_position = line.astype(cos.dtype) - line_origin
        requested = _compute_tap_index(center - line_position * slope, tap, tap_count)
        is_valid = (requested >= 0) & (requested < line_length) & (line < line_count)
        index = jnp.where(is_valid, index_offset + line * line_length + requested, 0)
        weights = compute_weight(requested.astype(cos.dtype) - tap_origin, line_position)
        return index, jnp.where(is_valid, weights, 0)

    return Terms(compute_term, max(height, width), tap_count, len(cos))


def count_taps(span: float) -> int:
    """Return how many consecutive integers cover any interval of length `span`, after round-off."""
    return math.floor(span + 0.01) + 1


def _compute_tap_index(center: AnyArray, tap: AnyArray, tap_count: int) -> AnyArray:
    """Return the integer ≡ `tap` mod `tap_count` among the `tap_count` nearest to `center`."""
    # XLA computes `center` anew for each use, and a tie can round differently. So it is used once
    # here, and the index and the weight can only exchange the two ends, whose weight is zero.
    xp, start = center.__array_namespace__(), center - tap_count / 2
    if tap_count & (tap_count - 1):
        period = xp.ceil((start - xp.asarray(tap, center.dtype)) * (1 / tap_count))
        return tap + tap_count * period.astype(np.int32)
    return tap + ((xp.ceil(start).astype(np.int32) + (tap_count - 1 - tap)) & -tap_count)
