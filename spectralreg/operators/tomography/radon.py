"""The SVD of a CT projector, from the eigenvectors of the blocks of KᵀK."""

import itertools
import math
from collections.abc import Callable
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from spectralreg._checks import get_working_dtype, require_memory
from spectralreg._gradients import require_concrete
from spectralreg._numerics import abs_squared, flatten_batch, matmul
from spectralreg._serialization import register_saveable
from spectralreg.operators.linear_map import LinearMap
from spectralreg.operators.matrix import HAS_64_BIT_LAPACK
from spectralreg.operators.modes import ModeOrder, label_tied_groups, sort_slots
from spectralreg.operators.operator import Operator
from spectralreg.operators.tomography.blocks import compute_gram_blocks
from spectralreg.operators.tomography.gather import (
    Table,
    drop_zero_terms,
    gather_sum,
    map_column_chunks,
)
from spectralreg.operators.tomography.projector import Projector
from spectralreg.operators.tomography.scanner import Scanner
from spectralreg.operators.tomography.symmetry import (
    Sector,
    count_repeats,
    decode_runs,
    encode_runs,
    find_symmetry,
)
from spectralreg.operators.tomography.weights import make_backprojection_terms

# Above this size the workspace of LAPACK's eigh overflows its 32-bit integers.
_MAX_BLOCK_SIZE = 32_000
_SINOGRAM_CHUNK_SIZE = 64


@register_saveable(
    "operator.radon",
    *("geometry", "singular_values", "groups", "order", "vectors"),
    *("sectors", "transform", "orbit_pixels", "ray_runs"),
)
class Radon(Operator):
    """The operator that `radon` returns.

    It stores only the uₙ, block by block, and uses ⟨f, vₙ⟩ = ⟨K*f, uₙ⟩/σₙ. Its private methods
    exchange images as `orbit_values` of shape (symmetry, orbit, batch).

    Attributes:
        geometry: the projector.
    """

    geometry: Projector
    order: ModeOrder
    vectors: tuple[Array, ...]
    sectors: tuple[Sector, ...] = eqx.field(static=True)
    transform: Array
    orbit_pixels: Array
    ray_permutations: Array
    pixel_indices: Array
    repeat_counts: Array
    representative_columns: Table
    dominant_sinogram: Array

    def __init__(
        self,
        geometry: Projector,
        singular_values: Array,
        groups: Array | None,
        order: ModeOrder,
        vectors: tuple[Array, ...],
        sectors: tuple[tuple[int, int], ...],
        transform: Any,
        orbit_pixels: Any,
        ray_runs: Any,
    ) -> None:
        self.image_shape, self.data_shape = geometry.image_shape, geometry.data_shape
        self.geometry, self.singular_values, self.groups = geometry, singular_values, groups
        self.order, self.vectors = order, vectors
        self.sectors = tuple(Sector(*sector) for sector in sectors)

        dtype, pixels = vectors[0].dtype, np.asarray(orbit_pixels)
        ray_permutations = decode_runs(ray_runs).reshape(len(pixels), -1)
        rays, weights = _tabulate_columns(geometry.scanner, pixels[0])
        # K has no negative entry, so u₁ is invariant under every symmetry and is in block 0.
        first_vector = np.asarray(vectors[0])[-1]
        contributions = (weights * first_vector).ravel()
        partial_sinogram = np.bincount(rays.ravel(), contributions, ray_permutations.shape[1])
        dominant = partial_sinogram[ray_permutations].sum(axis=0)
        dominant /= np.linalg.norm(dominant) or 1

        self.transform = jax.device_put(np.asarray(transform, dtype))
        self.orbit_pixels, self.ray_permutations = jax.device_put((pixels, ray_permutations))
        self.pixel_indices = jax.device_put(np.unique(pixels, True)[1].astype(np.int32))
        self.repeat_counts = jax.device_put(count_repeats(pixels).astype(dtype))
        self.representative_columns = jax.device_put(drop_zero_terms(rays, weights.astype(dtype)))
        self.dominant_sinogram = jax.device_put(dominant.astype(dtype))

    @property
    def ray_runs(self) -> np.ndarray:
        """The permutation of the rays under each symmetry, run-length encoded."""
        return encode_runs(np.asarray(self.ray_permutations))

    def prepare(self) -> LinearMap:
        return self.geometry.prepare()

    def drop_svd(self) -> LinearMap:
        return self.geometry

    @property
    def is_refinable(self) -> bool:
        return True

    def refine(self, factor: int) -> LinearMap:
        return self.geometry.refine(factor)

    def get_direct_inverses(self) -> dict[str, Callable[[Array], Array]]:
        return self.geometry.get_direct_inverses()

    def _forward(self, images: Array) -> Array:
        return self.geometry(images)

    def _adjoint(self, data: Array) -> Array:
        return self.geometry.adjoint(data)

    def _image_coefficients(self, images: Array) -> Array:
        return self._compute_mode_coefficients(flatten_batch(images).T[self.orbit_pixels]).T

    def _data_coefficients(self, data: Array) -> Array:
        dtype = self.transform.dtype
        # Both K* and σ are in units of `pixel_size` here, so that extreme units cannot overflow.
        scale = jnp.asarray(self.geometry.pixel_size, dtype) / self.singular_values
        is_first_mode = jnp.arange(self.modes) == self.order.modes[len(self.vectors[0]) - 1]
        # v₁ dominates a sinogram, and its round-off in K*f would be divided by the smallest σ.
        # Subtracting it first gains up to 25 dB on noise-free data in float32.
        dominant_coefficients = matmul(flatten_batch(data), self.dominant_sinogram)
        backproject = self._make_orbit_backprojector(len(data))

        def backproject_residual(sinograms: Array, coefficients: Array) -> Array:
            return backproject(sinograms - self.dominant_sinogram[:, None] * coefficients[None])

        orbit_values = map_column_chunks(
            backproject_residual, _SINOGRAM_CHUNK_SIZE, flatten_batch(data), dominant_coefficients
        )
        residual = scale[:, None] * self._compute_mode_coefficients(orbit_values)
        return (residual + is_first_mode[:, None] * dominant_coefficients[None]).T

    def _image_from(self, coefficients: Array) -> Array:
        slots = self.order.to_slots(coefficients.T, axis=0)
        parts = self._multiply_blocks(slots, axis=0)
        orbit_values = self._transform_orbits(self.transform.T, parts)
        return self._to_images(orbit_values * self.repeat_counts[None, :, None])

    def _pixel_power(self, powers: Array) -> Array:
        slots, orbit_values = self.order.to_slots(powers), jnp.zeros((), powers.dtype)
        slot_offset = row_offset = 0
        for vectors, (copies, width) in zip(self.vectors, self.sectors, strict=True):
            parts = vectors.reshape(len(vectors), width, -1)
            for _ in range(copies):
                rows = self.transform[row_offset : row_offset + width]
                block_powers = slots[:, slot_offset : slot_offset + len(vectors)]
                # A pixel of uₙ is Σ_j rows[j] · parts[n, j], so its square has these terms.
                for j, k in itertools.product(range(width), repeat=2):
                    sums = matmul(block_powers, parts[:, j] * parts[:, k]).T
                    orbit_values = orbit_values + (rows[j] * rows[k])[:, None, None] * sums
                slot_offset, row_offset = slot_offset + len(vectors), row_offset + width
        return self._to_images(orbit_values * self.repeat_counts[None, :, None] ** 2)

    def _data_power(self, powers: Array) -> Array:
        # The vₙ are not stored, so each is computed as Kuₙ/σₙ.
        chunk_size = min(self.modes, 256)

        def add_chunk(total: Array, modes: Array) -> tuple[Array, None]:
            selection = jax.nn.one_hot(modes, self.modes, dtype=total.dtype)
            squares = abs_squared(flatten_batch(self._data_from(selection)))
            return total + matmul(matmul(powers, selection.T), squares), None

        dtype = jnp.result_type(powers, self.singular_values)
        total = jnp.zeros((len(powers), math.prod(self.data_shape)), dtype)
        modes = jnp.arange(self.modes + -self.modes % chunk_size).reshape(-1, chunk_size)
        return jax.lax.scan(add_chunk, total, modes)[0].reshape(-1, *self.data_shape)

    def _to_images(self, orbit_values: Array) -> Array:
        rows = orbit_values.reshape(self.orbit_pixels.size, orbit_values.shape[-1])
        return rows[self.pixel_indices].T.reshape(-1, *self.image_shape)

    def _data_from(self, coefficients: Array) -> Array:
        return self.geometry(self._image_from(coefficients / self.singular_values[None]))

    def _compute_mode_coefficients(self, orbit_values: Array) -> Array:
        parts = self._transform_orbits(self.transform, orbit_values)
        parts = parts.reshape(self.orbit_pixels.size, orbit_values.shape[-1])
        return self.order.to_modes(self._multiply_blocks(parts, axis=1), axis=0)

    def _transform_orbits(self, transform: Array, values: Array) -> Array:
        group_order, batch_size = len(transform), values.shape[-1]
        transformed = matmul(transform, values.reshape(group_order, values.size // group_order))
        return transformed.reshape(*self.orbit_pixels.shape, batch_size)

    def _multiply_blocks(self, slots: Array, axis: int) -> Array:
        """Contract `axis` of the vectors of each block with the rows of `slots` for that block."""

        def multiply_block(vectors: Array, part: Array) -> Array:
            if part.shape[1] == 1:
                # On slices, XLA's matrix product with one column takes up to six times as long.
                return (vectors * (part.T if axis else part)).sum(axis)[:, None]
            return matmul(vectors if axis else vectors.T, part)

        results, offset = [], 0
        for vectors, sector in zip(self.vectors, self.sectors, strict=True):
            for _ in range(sector.copies):
                results.append(multiply_block(vectors, slots[offset : offset + len(vectors)]))
                offset += len(vectors)
        return jnp.concatenate(results)

    def _make_orbit_backprojector(self, batch_size: int) -> Callable[[Array], Array]:
        """Return K* as a function from sinograms of shape (ray, batch) to orbit values."""
        group_order, orbit_count = self.orbit_pixels.shape

        def backproject_copies(sinograms: Array) -> Array:
            copies = sinograms[self.ray_permutations.T].reshape(
                len(sinograms), group_order * batch_size
            )
            sums = gather_sum(self.representative_columns, copies)
            return sums.reshape(orbit_count, group_order, batch_size).swapaxes(0, 1)

        if batch_size < 16:
            # The batch does not fill a vector register, so its symmetric copies become columns too.
            return backproject_copies
        rays, weights = self.representative_columns
        table = (
            self.ray_permutations[np.arange(group_order)[:, None], rays[:, None]],
            weights[:, None],
        )
        return lambda sinograms: gather_sum(table, sinograms)


def radon(geometry: Projector) -> Radon:
    """Return a CT projector with its exact SVD.

    Each symmetry that the scan has in common with the pixel grid makes the factorization faster. An
    even number of evenly spaced views of a square image has all eight, and a scan may have none.

    The SVD is computed from KᵀK, which squares the condition number. Modes that the working
    precision cannot resolve are dropped: below 5e-4·σ₁ in float32, and about 1e-6·σ₁ in float64.

    Args:
        geometry: a `ParallelBeam` or a `FanBeam`.

    Returns:
        An `Operator` whose attribute `geometry` is the projector.

    Raises:
        TypeError: if `geometry` is not a projector, or is traced.
        ValueError: if the SVD exceeds the memory or LAPACK's size limit.

    Examples:
        The row and column sums of four pixels have a null space of dimension one.

        >>> operator = sr.radon(sr.ParallelBeam((2, 2), views=2, detectors=2))
        >>> print(np.asarray(operator.singular_values**2).round(3))
        [4. 2. 2.]
    """
    if not isinstance(geometry, Projector):
        raise TypeError(
            f"geometry must be a ParallelBeam or a FanBeam, got {type(geometry).__name__}."
        )
    require_concrete("radon", geometry=geometry)
    scanner = geometry.scanner.cast_lengths(np, float)
    # The most symmetric case bounds the size from below, and needs no computation.
    _check_size(scanner, group_order=8, block_fraction=1 / 4)
    symmetry = find_symmetry(scanner)
    group_order = len(symmetry.pixels)
    _check_size(scanner, group_order, symmetry.sectors[-1].width / group_order)

    dtype = get_working_dtype()
    blocks = compute_gram_blocks(_tabulate_columns(scanner, symmetry.pixels[0]), symmetry)
    block_eigenvalues, vectors = [], []
    for copies, width in symmetry.sectors:
        values, columns = np.linalg.eigh(blocks.pop(0))
        columns /= np.tile(np.sqrt(count_repeats(symmetry.pixels)), width)[:, None]
        block_eigenvalues += [values] * copies
        vectors.append(jax.device_put(columns.T.astype(dtype, order="C")))

    eigenvalues = np.concatenate(block_eigenvalues)
    solver_error = np.finfo(float).eps * eigenvalues.max()
    cutoff = max(
        2 * np.finfo(dtype).eps * eigenvalues.max(), max(eigenvalues.size, 64) * solver_error
    )
    slots = sort_slots(eigenvalues, cutoff)
    return Radon(
        geometry=geometry.with_scanner(scanner),
        singular_values=jax.device_put(
            (scanner.pixel_size * np.sqrt(eigenvalues[slots])).astype(dtype)
        ),
        groups=jax.device_put(label_tied_groups(eigenvalues[slots], 64 * solver_error)),
        order=ModeOrder(slots, len(eigenvalues)),
        vectors=tuple(vectors),
        sectors=symmetry.sectors,
        transform=symmetry.transform,
        orbit_pixels=symmetry.pixels,
        ray_runs=encode_runs(symmetry.rays),
    )


def _tabulate_columns(scanner: Scanner, pixels: np.ndarray) -> Table:
    """Return the columns of K for `pixels`, in float64 and in units of the pixel size."""
    return make_backprojection_terms(scanner.cast_lengths(np, float), pixels).tabulate(np)


def _check_size(scanner: Scanner, group_order: int, block_fraction: float) -> None:
    pixel_count = math.prod(scanner.image_shape)
    block_size = pixel_count * block_fraction
    job = f"The SVD of a geometry with image_shape={scanner.image_shape}"
    remedy = "Use a coarser grid, or fbp or learn on the geometry itself, which need no SVD."
    # This counts all blocks, the four copies that `eigh` makes of the largest, and K's columns.
    basis_entry_count = pixel_count**2 / group_order / 2
    entry_count = basis_entry_count + 5 * block_size**2
    tap_count, view_count = scanner.max_footprint_width + 2, scanner.data_shape[0]
    entry_count += 8 * tap_count * view_count * pixel_count / group_order
    require_memory(8 * entry_count, job, remedy, device_size=4 * basis_entry_count)
    if block_size > _MAX_BLOCK_SIZE and not HAS_64_BIT_LAPACK:
        raise ValueError(
            f"{job} has a block of size {block_size:,.0f}, above 32-bit LAPACK's limit of "
            f"{_MAX_BLOCK_SIZE:,}. {remedy}"
        )
