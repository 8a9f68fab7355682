"""Rearrange an evenly spaced scan so that its KK* is block-circulant.

Each layout is an isometry from sinograms to *rings*, of shape (angle over 360°, ring).
"""

import math
from abc import abstractmethod
from collections.abc import Callable
from concurrent.futures import Executor

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from spectralreg._checks import Shape
from spectralreg.operators.tomography.even_views import EvenViews, match_even_views
from spectralreg.operators.tomography.projector import Projector
from spectralreg.operators.tomography.strip_gram import compute_strip_blocks
from spectralreg.operators.tomography.wedge_gram import compute_wedge_blocks

type BlockFunction = Callable[[int], np.ndarray]


class CirculantLayout(eqx.Module):
    """The map from a scan's sinograms to rings.

    Attributes:
        projector: the strip projector of the ideal scan, whose sinograms `align` returns.
        ordered_views: the views that are used, one for each direction, by ascending angle.
        angle_count: the number of angles over 360°.
        ring_count: the size of a block.
        radius: of the disc, in pixels.
    """

    projector: Projector
    ordered_views: Array
    angle_count: int = eqx.field(static=True)
    ring_count: int = eqx.field(static=True)
    radius: float = eqx.field(static=True)

    @property
    def block_shape(self) -> Shape:
        return self.angle_count // 2 + 1, self.ring_count, self.ring_count

    @abstractmethod
    def align(self, data: Array) -> Array:
        """Return a batch of the scan's real sinograms as sinograms of `projector`."""

    @abstractmethod
    def to_rings(self, aligned: Array) -> Array:
        """Return a batch of aligned real sinograms as rings."""

    @abstractmethod
    def get_ring_variance(self, detector_variance: Array) -> Array:
        """Return the variance of each (harmonic, ring), for independent noise in the detectors."""

    @abstractmethod
    def get_ring_radii(self) -> np.ndarray:
        """Return the distance of each ring's rays from the axis, as a fraction of `radius`."""

    @abstractmethod
    def compute_blocks(self, executor: Executor) -> BlockFunction:
        """Return a function from a harmonic to its block of KK*, for a pixel size of 1."""


class FullTurnLayout(CirculantLayout):
    """Views over 360°, for any axis offset and for fan beams. Each detector is one ring."""

    def align(self, data: Array) -> Array:
        return data

    def to_rings(self, aligned: Array) -> Array:
        return aligned[:, self.ordered_views]

    def get_ring_variance(self, detector_variance: Array) -> Array:
        return jnp.broadcast_to(detector_variance, self.block_shape[:2])

    def get_ring_radii(self) -> np.ndarray:
        offsets = self.projector.scanner.locate_rays(np.arange(self.ring_count))[0]
        return abs(np.asarray(offsets)) / self.radius

    def compute_blocks(self, executor: Executor) -> BlockFunction:
        scanner = self.projector.scanner
        offsets, fan_angles = scanner.locate_rays(np.arange(self.ring_count + 1) - 0.5)
        if scanner.is_divergent:
            return compute_wedge_blocks(fan_angles, self.angle_count, executor)
        edges = offsets / scanner.spacing
        return compute_strip_blocks(edges, abs(edges).max(), self.angle_count, executor)


class HalfTurnLayout(CirculantLayout):
    """Parallel views over 180°. The half of a view left of the axis is a view 180° later.

    The detector is shifted onto the axis by a Fourier shift, which keeps white noise white, and
    cropped to the part that is symmetric about the axis.

    Attributes:
        rows: for each angle, its row among all right halves followed by all left halves.
        shift: the factors of the Fourier shift, or None if the detector is aligned.
        first_detector: the start of the crop.
    """

    rows: Array
    shift: Array | None
    first_detector: int = eqx.field(static=True)

    def align(self, data: Array) -> Array:
        if self.shift is not None:
            spectrum = jnp.fft.rfft(data)
            data = jnp.fft.irfft(spectrum * self.shift.astype(spectrum.dtype), data.shape[-1])
        return data[..., self.first_detector : self.first_detector + self.projector.detectors]

    def to_rings(self, aligned: Array) -> Array:
        halves = [side[..., -self.ring_count :] for side in (aligned, aligned[..., ::-1])]
        return jnp.concatenate(halves, axis=1)[:, self.rows] * self._weights.astype(aligned.dtype)

    def get_ring_variance(self, detector_variance: Array) -> Array:
        variance = detector_variance[self.first_detector :][: self.projector.detectors]
        variance = (variance + variance[::-1])[-self.ring_count :] / 2
        # A middle detector has the same value 180° later, so it has no odd harmonics.
        is_odd = np.arange(self.block_shape[0])[:, None] % 2 == 1
        return jnp.where(is_odd & (self._weights < 1), 0, variance)

    def get_ring_radii(self) -> np.ndarray:
        edges = self._edges
        return (edges[1:] - 0.5) / edges[-1]

    def compute_blocks(self, executor: Executor) -> BlockFunction:
        get_block = compute_strip_blocks(self._edges, self._edges[-1], self.angle_count, executor)
        if self._weights[0] == 1:
            return get_block
        return lambda harmonic: get_block(harmonic) * np.outer(self._weights, self._weights)

    @property
    def _edges(self) -> np.ndarray:
        return self.projector.detectors / 2 - np.arange(self.ring_count, -1, -1)

    @property
    def _weights(self) -> np.ndarray:
        """The factor of each ring. A middle detector is in both halves, with the factor 1/√2."""
        return np.where(self._edges[:-1] < 0, math.sqrt(0.5), 1)


def find_circulant_layout(geometry: Projector) -> CirculantLayout | None:
    """Return the layout of a concrete `geometry`, or None if its views are not evenly spaced."""
    offsets = geometry.scanner.locate_rays(np.array([-0.5, geometry.detectors - 0.5]))[0]
    if not offsets[0] < 0 < offsets[1]:
        return None
    detector_radius = geometry.detectors / 2 + abs(float(geometry.axis_offset))
    if grid := match_even_views(geometry.degrees, 360, detector_radius):
        projector = _make_ideal_projector(
            geometry, grid, geometry.detectors, float(geometry.axis_offset)
        )
        sizes = len(grid.views), geometry.detectors, geometry.outer_radius
        return FullTurnLayout(projector, jax.device_put(grid.views), *sizes)
    grid = match_even_views(geometry.degrees, 180, detector_radius)
    if grid is None or geometry.scanner.is_divergent:
        return None
    return _make_half_turn_layout(geometry, grid)


def _make_half_turn_layout(geometry: Projector, grid: EvenViews) -> HalfTurnLayout:
    detectors, offset = geometry.detectors, float(geometry.axis_offset)
    width = max(round(detectors - 2 * abs(offset)), 1)
    first_detector = detectors - width if offset > 0 else 0
    displacement = (detectors - 1) / 2 + offset - (first_detector + (width - 1) / 2)
    shift = None
    if abs(displacement) > 1e-6:
        frequencies = np.fft.rfftfreq(detectors)
        # A real sequence cannot be shifted at the Nyquist frequency.
        phases = 2j * np.pi * displacement * np.where(frequencies < 0.5, frequencies, 0)
        shift = jax.device_put(np.exp(phases))

    angle_count, positions = 2 * len(grid.views), grid.positions[grid.views]
    rows = np.empty(angle_count, np.int32)
    rows[positions] = grid.views
    rows[(positions + angle_count // 2) % angle_count] = grid.views + geometry.views
    projector = _make_ideal_projector(geometry, grid, width, 0)
    sizes = angle_count, (width + 1) // 2, width / 2 * geometry.scanner.spacing
    views, rows = jax.device_put((grid.views, rows))
    return HalfTurnLayout(projector, views, *sizes, rows, shift, first_detector)


def _make_ideal_projector(
    geometry: Projector, grid: EvenViews, detectors: int, axis_offset: float
) -> Projector:
    is_ideal = (detectors, axis_offset) == (geometry.detectors, geometry.axis_offset)
    if is_ideal and abs(grid.degrees - geometry.degrees).max() < 1e-11:
        # This saves the search for the symmetries.
        return geometry.with_scanner(geometry.scanner.with_model("strip"))
    return geometry.replace(
        degrees=grid.degrees, detectors=detectors, axis_offset=axis_offset, model="strip"
    )
