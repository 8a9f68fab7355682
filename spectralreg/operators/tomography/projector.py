"""Projection and its exact adjoint, for any `Scanner` and without a matrix."""

import copy
import math
from functools import partial
from typing import Any, ClassVar, Self

import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Float

from spectralreg._checks import Shape, require_memory
from spectralreg._serialization import SAVED_TYPES_BY_CLASS
from spectralreg.operators.linear_map import LinearMap
from spectralreg.operators.tomography.gather import Table, gather_sum, stream_by_tiles
from spectralreg.operators.tomography.orbits import Orbits, Product, apply_by_orbits
from spectralreg.operators.tomography.redundancy import covers_full_turn
from spectralreg.operators.tomography.scanner import Scanner
from spectralreg.operators.tomography.symmetry import find_symmetry_group
from spectralreg.operators.tomography.weights import (
    count_taps,
    make_backprojection_terms,
    make_projection_terms,
)

# With this many entries in each table, a prepared projector uses about 0.5 GB.
_MAX_TABLE_ENTRIES = 2**25
# Measured: fewer symmetries save no time, and a larger batch amortizes the weights by itself.
_MIN_SYMMETRY_COUNT, _MAX_SYMMETRIC_BATCH_SIZE = 4, 64
# Batch columns in one chunk. Without stored tables, each chunk recomputes the weights.
_STORED_CHUNK_COLUMNS, _STREAMED_CHUNK_COLUMNS = 32, 128

SAVED_GEOMETRY_FIELDS = (
    *("image_shape", "degrees", "detectors"),
    *("pixel_size", "detector_size", "axis_offset"),
)


class Projector(LinearMap):
    """The linear map of a `Scanner`, from images to sinograms of shape (view, detector).

    Both directions only gather, and use the same weights: the projection follows each ray across
    the grid, and the adjoint looks up the detectors whose rays cross each pixel.

    Attributes:
        scanner: the description of the scan.
        orbits: the symmetries of its pixels and rays, if there are enough to save time.
        completion: for a full turn with an off-center axis, the scan whose detector is extended on
            its short side. FBP needs it, and under jit it could not be constructed.
    """

    scanner: Scanner
    orbits: tuple[Orbits, Orbits] | None
    # Equinox evaluates this annotation before the class exists.
    completion: "Projector | None"

    _is_nonnegative: ClassVar[bool] = True

    def __init__(self, scanner: Scanner) -> None:
        self.image_shape, self.data_shape = scanner.image_shape, scanner.data_shape
        self.scanner = scanner
        entry_count = math.prod(self.image_shape) + math.prod(self.data_shape)
        require_memory(
            entry_count * 64 * (count_taps(scanner.max_footprint_width) + 2),
            f"Projecting image_shape={self.image_shape} to data_shape={self.data_shape}",
            "Reduce them, and check that pixel_size and detector_size have the same unit.",
            device_size=entry_count * 64,
        )
        _, pixels, rays = find_symmetry_group(scanner)
        is_symmetric = len(pixels) >= _MIN_SYMMETRY_COUNT
        self.orbits = (
            (Orbits.from_permutations(pixels), Orbits.from_permutations(rays))
            if is_symmetric
            else None
        )
        offset = float(scanner.axis_offset)
        added_count = math.floor(2 * abs(offset))
        is_off_center = 0.5 <= abs(offset) < self.detectors / 2
        self.completion = (
            self.replace(
                detectors=self.detectors + added_count,
                axis_offset=offset - math.copysign(added_count / 2, offset),
            )
            if is_off_center and covers_full_turn(scanner.degrees)
            else None
        )

    @classmethod
    def _restore(cls, **fields: Any) -> Self:
        """Return the geometry with the saved `fields`, whose angles are known to be in degrees."""
        fields["allow_narrow_arc"] = True
        return cls(**fields)

    @property
    def field_radius(self) -> Any:
        """The radius in pixels of the disc in which every line is measured."""
        scanner = (self.completion or self).scanner
        near, far = scanner.locate_rays(np.array([-0.5, scanner.data_shape[1] - 0.5]))[0]
        return (far - near - abs(far + near)) / 2

    @property
    def outer_radius(self) -> float:
        """The radius in pixels of the disc that the outermost ray touches."""
        return float(abs(self.scanner.locate_rays(np.array([-0.5, self.detectors - 0.5]))[0]).max())

    @property
    def views(self) -> int:
        """The number of views."""
        return self.data_shape[0]

    @property
    def detectors(self) -> int:
        """The number of detectors."""
        return self.data_shape[1]

    @property
    def degrees(self) -> Float[np.ndarray, " views"]:
        """The angle of each view, in degrees."""
        return self.scanner.degrees

    @property
    def pixel_size(self) -> Float[np.ndarray, ""]:
        """The width of a pixel."""
        return self.scanner.pixel_size

    @property
    def detector_size(self) -> Float[np.ndarray, ""]:
        """The spacing of the detectors."""
        return self.scanner.detector_size

    @property
    def axis_offset(self) -> Float[np.ndarray, ""]:
        """The distance in detectors from the center of the detector row to the rotation axis."""
        return self.scanner.axis_offset

    @property
    def model(self) -> str:
        """The ray model, "line" or "strip"."""
        return self.scanner.model

    @property
    def is_refinable(self) -> bool:
        """True, because the rays do not depend on the pixel grid."""
        return True

    def refine(self, factor: int) -> Self:
        """Return the same scan of images with `factor` times as many pixels per axis."""
        image_shape = [size * factor for size in self.image_shape]
        return self.replace(image_shape=image_shape, pixel_size=self.pixel_size / factor)

    def replace(self, **changes: Any) -> Self:
        """Return a geometry of the same kind, with some constructor arguments replaced."""
        _, fields, constructor = next(filter(None, map(SAVED_TYPES_BY_CLASS.get, type(self).mro())))
        return constructor(**{name: getattr(self, name) for name in fields} | changes)

    def with_scanner(self, scanner: Scanner) -> Self:
        """Return the projector of a `scanner` that has the same rays, and so the same orbits."""
        projector = copy.copy(self)
        object.__setattr__(projector, "scanner", scanner)
        return projector

    def prepare(self) -> LinearMap:
        """Return the same map with precomputed weights, if they need at most about 0.5 GB."""
        pixels, rays = self.orbits or self._make_trivial_orbits()
        tap_count = count_taps(self.scanner.max_footprint_width + 1)
        if len(pixels.representative_indices) * self.views * tap_count > _MAX_TABLE_ENTRIES:
            return self
        scanner = self.scanner.cast_lengths(jnp, float)
        tables = (
            make_projection_terms(scanner, rays.representative_indices).tabulate(jnp),
            make_backprojection_terms(scanner, pixels.representative_indices).tabulate(jnp),
        )
        rows, columns = ((indices, weights * scanner.pixel_size) for indices, weights in tables)
        return _TabulatedProjector(self.image_shape, self.data_shape, rows, columns, pixels, rays)

    def _forward(self, images: Array) -> Array:
        scanner, (pixels, rays) = self._select_for_batch(images)
        make_terms = partial(make_projection_terms, scanner)
        product = partial(stream_by_tiles, make_terms, rays.representative_indices)
        product = _append_transposes(product, self.image_shape)
        sums = apply_by_orbits(product, pixels, rays, images, _STREAMED_CHUNK_COLUMNS)
        return sums.reshape(len(images), *self.data_shape) * scanner.pixel_size

    def _adjoint(self, data: Array) -> Array:
        scanner, (pixels, rays) = self._select_for_batch(data)
        make_terms = partial(make_backprojection_terms, scanner)
        product = partial(stream_by_tiles, make_terms, pixels.representative_indices)
        sums = apply_by_orbits(product, rays, pixels, data, _STREAMED_CHUNK_COLUMNS)
        return sums.reshape(len(data), *self.image_shape) * scanner.pixel_size

    def _select_for_batch(self, batch: Array) -> tuple[Scanner, tuple[Orbits, Orbits]]:
        orbits = self.orbits if len(batch) <= _MAX_SYMMETRIC_BATCH_SIZE else None
        scanner = self.scanner.cast_lengths(jnp, batch.real.dtype)
        return scanner, orbits or self._make_trivial_orbits()

    def _make_trivial_orbits(self) -> tuple[Orbits, Orbits]:
        return Orbits.make_trivial(self.image_shape), Orbits.make_trivial(self.data_shape)

    def __repr__(self) -> str:
        counts = f"views={self.views}, detectors={self.detectors}"
        return f"{type(self).__name__}({self.image_shape}, {counts}, model={self.model!r})"


class _TabulatedProjector(LinearMap):
    """A projector with precomputed weights."""

    projection_table: Table
    backprojection_table: Table
    pixels: Orbits
    rays: Orbits

    def _forward(self, images: Array) -> Array:
        product = _make_table_product(self.projection_table, images)
        product = _append_transposes(product, self.image_shape)
        sums = apply_by_orbits(product, self.pixels, self.rays, images, _STORED_CHUNK_COLUMNS)
        return sums.reshape(len(images), *self.data_shape)

    def _adjoint(self, data: Array) -> Array:
        product = _make_table_product(self.backprojection_table, data)
        sums = apply_by_orbits(product, self.rays, self.pixels, data, _STORED_CHUNK_COLUMNS)
        return sums.reshape(len(data), *self.image_shape)


def _make_table_product(tabulate: Table, batch: Array) -> Product:
    return partial(gather_sum, (tabulate[0], tabulate[1].astype(batch.real.dtype)))


def _append_transposes(product: Product, shape: Shape) -> Product:
    """Return `product`, applied to images that are followed by their transposes."""

    def apply_product(columns: Array) -> Array:
        transposes = columns.reshape(*shape, columns.shape[1]).swapaxes(0, 1)
        return product(jnp.concatenate([columns, transposes.reshape(columns.shape)]))

    return apply_product
