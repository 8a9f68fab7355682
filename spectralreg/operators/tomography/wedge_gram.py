"""KK* for the wedges of a fan beam in a disc, as one Hermitian block for each angular harmonic.

A detector averages the line integrals over its wedge, which weights a point by 1/(ρΔγ), for the
distance ρ from the source and the wedge angle Δγ. An entry of KK* is the integral of two such
weights. It is exact along each line of the first wedge, and a midpoint rule across that wedge.
"""

from collections.abc import Callable
from concurrent.futures import Executor

import numpy as np

_LINES_PER_WEDGE = 8
# The distance below which a line is moved off the second source, where its formula is 0/0.
_MIN_SOURCE_OFFSET = 1e-7


def compute_wedge_blocks(
    edges: np.ndarray, view_count: int, executor: Executor
) -> Callable[[int], np.ndarray]:
    """Return a function from a harmonic to its block, for the disc that the widest ray touches.

    Args:
        edges: the ascending fan angles of the wedges' edges, in radians.
        view_count: the number of evenly spaced views over 360°.
        executor: runs the rows in parallel.
    """
    size, widths = len(edges) - 1, np.diff(edges)
    views = np.arange(view_count)[:, None] * (2 * np.pi / view_count)
    fractions = (np.arange(_LINES_PER_WEDGE) + 0.5) / _LINES_PER_WEDGE
    # The quadrature error exceeds the round-off of single precision.
    blocks = np.empty((view_count // 2 + 1, size, size), np.complex64)

    def compute_row(row: int) -> None:
        lines = edges[row] + fractions * widths[row]
        entries = sum(_integrate_along_line(line, views, edges) for line in lines)
        blocks[:, row] = np.conj(np.fft.rfft(entries / (len(lines) * widths), axis=0))

    list(executor.map(compute_row, range(size)))

    def symmetrize_block(harmonic: int) -> np.ndarray:
        block = (blocks[harmonic].astype(complex) + blocks[harmonic].conj().T) / 2
        # These two harmonics of a real sinogram are real, and their eigenvectors must be too.
        return block.real if 2 * harmonic % view_count == 0 else block

    return symmetrize_block


def _integrate_along_line(fan_angle: float, views: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """Return ∫ dl/ρ along one line of view 0, inside the disc and each wedge of each view.

    Lengths are in units of the source distance. With the angle θ between the line and a ray of
    the other view, the integrand is dθ/|sin θ|, whose antiderivative is log tan(θ/2).
    """
    offset, turn = np.sin(fan_angle), views + fan_angle
    half_chord = np.sqrt(np.sin(abs(edges).max()) ** 2 - offset**2)
    across = np.sin(turn) - offset
    across = np.where(abs(across) < _MIN_SOURCE_OFFSET, _MIN_SOURCE_OFFSET, across)
    end_angles = np.arctan2(across, np.cos(turn) + np.array([-half_chord, half_chord]))
    limits = np.sort(np.tan((turn - end_angles) / 2), axis=1)
    tangents = np.clip(np.tan(edges / 2), limits[:, :1], limits[:, 1:])
    sin, cos = np.sin(turn / 2), np.cos(turn / 2)
    return abs(np.diff(np.log(abs((sin - cos * tangents) / (cos + sin * tangents))), axis=1))
