"""KK* for parallel strips in a disc, as one real symmetric block for each angular harmonic.

An entry of KK* is the area that two strips share inside the disc. It depends on their views only
through the angle between them, and is even in that angle. Lengths are in detector widths.
"""

from collections.abc import Callable
from concurrent.futures import Executor
from itertools import pairwise

import numpy as np
import scipy.fft

# Rows of the blocks in one task. Neighbouring rows share an edge, which a task computes once.
_ROWS_PER_TASK = 16


def compute_strip_blocks(
    edges: np.ndarray, radius: float, angle_count: int, executor: Executor
) -> Callable[[int], np.ndarray]:
    """Return a function from a harmonic to its block, of which only the lower triangle is set.

    Args:
        edges: the ascending offsets of the strips' edges.
        radius: of the disc.
        angle_count: the number of evenly spaced angles over 360°.
        executor: runs the rows in parallel.
    """
    size, harmonic_count = len(edges) - 1, angle_count // 2 + 1
    angles = np.arange(harmonic_count) * (2 * np.pi / angle_count)
    packed = np.empty((harmonic_count, size * (size + 1) // 2))

    def compute_rows(first: int) -> None:
        end = min(first + _ROWS_PER_TASK, size)
        areas = (
            np.diff(compute_shared_area(edges[row], edges[: row + 2], angles, radius), axis=0)
            for row in range(first, end + 1)
        )
        for row, (inner, outer) in enumerate(pairwise(areas), first):
            start = row * (row + 1) // 2
            entries = outer[: row + 1] - inner
            packed[:, start : start + row + 1] = _transform_even(entries, angle_count).T

    list(executor.map(compute_rows, reversed(range(0, size, _ROWS_PER_TASK))))
    is_lower = np.tri(size, dtype=bool)

    def unpack_block(harmonic: int) -> np.ndarray:
        block = np.zeros((size, size))
        block[is_lower] = packed[harmonic]
        return block

    return unpack_block


def compute_shared_area(
    offset: float, offsets: np.ndarray, angles: np.ndarray, radius: float
) -> np.ndarray:
    """Return the area of {x·e₁ > `offset`, x·e₂ > s} in the disc, in the shape (offsets, angles).

    `angles` in [0, π] are those between the unit vectors e₁ and e₂.
    """
    first, second = (np.clip(value, -radius, radius) for value in (offset, offsets[:, None]))
    a, b = np.arccos(first / radius), np.arccos(second / radius)
    first_cap, second_cap = (radius**2 * (x - np.sin(x) * np.cos(x)) for x in (a, b))
    # The angles 0 and π are always covered by one of the cases below.
    cosecant = 1 / np.maximum(np.sin(angles), 1e-30)
    by_offset = [first_cap + second_cap, 1 + 0 * second, 2 * first * second, first**2 + second**2]
    by_angle = [1 + 0 * angles, -(radius**2) * angles, cosecant, -np.cos(angles) * cosecant]
    area = np.hstack(by_offset) / 2 @ np.stack(by_angle)
    # Where the two lines do not cross inside the disc, the area does not depend on the angle.
    overlap = np.maximum(first_cap + second_cap - np.pi * radius**2, 0)
    np.copyto(area, overlap, where=angles >= np.minimum(a + b, 2 * np.pi - a - b) - 1e-12)
    np.copyto(area, np.minimum(first_cap, second_cap), where=angles <= abs(a - b))
    return area


def _transform_even(values: np.ndarray, angle_count: int) -> np.ndarray:
    """Return the DFT of an even sequence of `angle_count` values, from its first half."""
    if angle_count % 2 == 0:
        return np.asarray(scipy.fft.dct(values, 1, overwrite_x=True))
    return np.fft.hfft(values, angle_count)[:, : values.shape[1]]
