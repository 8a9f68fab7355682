"""The quadrature weights of FBP, which count each line once however often it is measured."""

import jax.numpy as jnp
import numpy as np
from jax import Array

from spectralreg.operators.tomography.rays import AnyArray
from spectralreg.operators.tomography.scanner import Scanner

# A gap between views is a missing wedge if it is this many times wider than every other gap.
_WEDGE_FACTOR = 3


def compute_view_weights(degrees: AnyArray, turn: int) -> Array:
    """Return the arc in radians that each view represents, for directions modulo `turn`."""
    order, gaps, _ = _measure_gaps(degrees, turn)
    return jnp.zeros_like(gaps).at[order].set((gaps + jnp.roll(gaps, 1)) / 2)


def measure_arc(degrees: np.ndarray, turn: int) -> float:
    """Return the degrees of `turn` that concrete `degrees` cover: all but a missing wedge."""
    directions = np.sort(degrees % turn)
    second_largest, largest = np.sort(
        np.diff([*directions, directions[0] + turn], prepend=directions[0])
    )[-2:]
    is_wedge = largest > min(_WEDGE_FACTOR * second_largest, turn / 3)
    return float(turn - (largest - second_largest) * is_wedge)


def covers_full_turn(degrees: np.ndarray) -> bool:
    """Return whether concrete `degrees` go around the whole circle, up to a few missing views."""
    directions = np.sort(degrees % 360)
    largest_gap = np.diff(directions, append=directions[0] + 360).max()
    return bool(largest_gap <= 120 and measure_arc(degrees, 360) >= 350)


def compute_ray_weights(scanner: Scanner, is_off_center: bool) -> Array:
    """Return the weight of each ray, for scans that measure only some lines twice.

    A ray and its conjugate, the same line traversed the other way, share the line in proportion to
    a smooth coverage function that vanishes at the ends of the scanned arc and, if `is_off_center`,
    at the nearer edge of the detector.

    Noo, Defrise, Clackdoyle and Kudo, Image reconstruction from fan-beam projections on less than
    a short scan (2002).
    """
    angles, detector_count = jnp.radians(scanner.degrees), scanner.data_shape[1]
    positions = jnp.arange(detector_count, dtype=angles.dtype)
    fan_angles = scanner.locate_rays(positions)[1]
    order, gaps, wedge = _measure_gaps(scanner.degrees, 360)
    last = jnp.argmax(wedge)
    arc_start = angles[order[(last + 1) % len(order)]] - gaps[last] / 2
    arc = 2 * jnp.pi - wedge[last]
    transition = jnp.minimum(jnp.maximum(2 * abs(fan_angles).max(), jnp.pi / 9), arc / 2)

    def compute_arc_coverage(angles: Array) -> Array:
        position = (angles - arc_start) % (2 * jnp.pi)
        distance = jnp.minimum(position, arc - position)
        return jnp.where(wedge[last] > 0, smooth_step(distance / transition), 1)

    direct = compute_arc_coverage(angles[:, None])
    conjugate = compute_arc_coverage(angles[:, None] + jnp.pi - 2 * fan_angles)
    if is_off_center:
        offset = scanner.axis_offset
        near_edge = detector_count / 2 - abs(offset)
        inward = -jnp.sign(offset) * (positions - (detector_count - 1) / 2 - offset)
        width = jnp.minimum(2 * near_edge, 4 * abs(offset) + 4)
        direct = direct * smooth_step((near_edge + inward) / width)
        conjugate = conjugate * smooth_step((near_edge - inward) / width)
    fractions = jnp.where(
        conjugate > 0, direct / jnp.where(conjugate > 0, direct + conjugate, 1), 1
    )
    return fractions * compute_view_weights(scanner.degrees, 360)[:, None]


def _measure_gaps(degrees: AnyArray, turn: int) -> tuple[Array, Array, Array]:
    """Return the order of the views, the gap after each, and the part of it that is a wedge."""
    direction = jnp.radians(degrees % turn)
    order = jnp.argsort(direction)
    gaps = covered = jnp.diff(direction[order], append=direction[order[:1]] + turn / 180 * jnp.pi)
    if len(gaps) > 1:
        second_largest = jnp.sort(gaps)[-2]
        is_wedge = (gaps > _WEDGE_FACTOR * second_largest) & (second_largest > 1e-5)
        covered = jnp.where(is_wedge, second_largest, gaps)
    return order, covered, gaps - covered


def smooth_step(x: AnyArray) -> Array:
    """Return 0 for `x` ≤ 0 and 1 for `x` ≥ 1, such that the values at x and 1 − x sum to 1."""
    return jnp.sin(jnp.pi / 2 * x.clip(0, 1)) ** 2
