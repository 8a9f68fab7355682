"""The SVD of CT as a map from functions on a disc to the measured numbers."""

import math
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Float, Inexact

from spectralreg._checks import get_working_dtype, require_memory
from spectralreg._gradients import require_concrete
from spectralreg._numerics import (
    abs_squared,
    apply_to_real_and_imaginary,
    average_groups,
    flatten_batch,
    matmul,
    safe_sqrt,
)
from spectralreg._serialization import register_saveable
from spectralreg.operators.linear_map import LinearMap
from spectralreg.operators.modes import ModeOrder, sort_slots
from spectralreg.operators.operator import Operator
from spectralreg.operators.tomography.circulant import CirculantLayout, find_circulant_layout
from spectralreg.operators.tomography.harmonics import (
    analyze_rings,
    count_harmonic_parts,
    estimate_factorization_bytes,
    factorize_blocks,
    synthesize_rings,
)
from spectralreg.operators.tomography.projector import Projector

# `pixel_power` synthesizes at most this many pixels in total, and at least one chunk of images.
_PROBE_PIXELS, _PROBE_CHUNK_SIZE = 2**22, 32
# The pixels in each ring over which the random probes of `pixel_power` are averaged.
_PIXELS_PER_RING = 64


@register_saveable(
    "operator.continuous_radon",
    *("geometry", "singular_values", "order", "vectors"),
    constructor="_restore",
)
class ContinuousRadon(Operator):
    """The exact SVD of a CT scan of functions on a disc, in seconds at 512 detectors.

    A datum is the mean line integral over a detector's strip. KK* is block-circulant, so its
    eigenvectors vₙ come from one small block for each angular harmonic. The uₙ = K*vₙ/σₙ are
    orthonormal as functions. Images hold their pixel means on the grid of `geometry`, so
    Σ|⟨u, uₙ⟩|² ≤ ‖u‖². Pixels that are not wholly inside the disc are ignored, and are zero in
    reconstructions.

    The disc is the field of view: it touches the nearer edge of the detector in a scan over 180°,
    and the farther edge in a scan over 360°. A view that repeats a direction is not used.

    Args:
        geometry: a `ParallelBeam` with evenly spaced views over 180° or 360°, or a `FanBeam` with
            evenly spaced views over 360°. The views may be in any order, and the axis may be
            anywhere on the detector. Its `model` is ignored.

    Raises:
        TypeError: if `geometry` is not a CT geometry, or is traced.
        ValueError: if the views are not evenly spaced, or the basis does not fit into memory.

    Examples:
        >>> geometry = sr.ParallelBeam((32, 32), views=48, detectors=32)
        >>> operator = sr.ContinuousRadon(geometry)
        >>> disc = np.hypot(*(np.indices((32, 32)) - 15.5)) < 10
        >>> data = sr.WhiteNoise(0.1).corrupt(jax.random.key(0), operator(disc))
        >>> print(f"{sr.learn(operator, data=data)(data)[12:20, 12:20].mean():.1f}")
        1.0
    """

    geometry: Projector
    layout: CirculantLayout
    order: ModeOrder
    vectors: Array

    def __init__(self, geometry: Projector) -> None:
        if not isinstance(geometry, Projector):
            raise TypeError(f"geometry must be a ParallelBeam or a FanBeam, got {geometry!r:.80}.")
        require_concrete("ContinuousRadon", geometry=geometry)
        layout = _require_layout(geometry)
        require_memory(
            estimate_factorization_bytes(layout),
            f"ContinuousRadon for data_shape={geometry.data_shape}",
            "Bin the detectors, or use fbp or learn on the geometry itself.",
            device_size=estimate_factorization_bytes(layout) / 2,
        )
        eigenvalues, vectors = factorize_blocks(layout)
        # Negative eigenvalues show the error of the blocks, which for fan beams is not round-off.
        cutoff = max(2 * np.finfo(get_working_dtype()).eps, 1e-10) * eigenvalues.max()
        cutoff = max(cutoff, -4 * eigenvalues.min())
        exists = np.arange(2)[:, None] < count_harmonic_parts(layout.angle_count)[:, None, None]
        squares = (eigenvalues[:, None] * exists).ravel()
        slots = sort_slots(squares, cutoff)
        sigma = (float(geometry.pixel_size) * np.sqrt(squares[slots])).astype(get_working_dtype())
        self._assign(
            geometry, layout, jax.device_put(sigma), ModeOrder(slots, len(squares)), vectors
        )

    @classmethod
    def _restore(cls, geometry: Projector, **basis: Any) -> ContinuousRadon:
        operator = object.__new__(cls)
        operator._assign(geometry, _require_layout(geometry), **basis)
        return operator

    def _assign(
        self,
        geometry: Projector,
        layout: CirculantLayout,
        singular_values: Array,
        order: ModeOrder,
        vectors: Array,
    ) -> None:
        # The cosine and the sine part of an eigenvector are a group, named by the cosine's mode.
        slots = np.asarray(order.slots)
        cosine_slots = slots - slots // layout.ring_count % 2 * layout.ring_count
        fields = {
            "image_shape": geometry.image_shape,
            "data_shape": geometry.data_shape,
            "singular_values": singular_values,
            "groups": jax.device_put(np.asarray(order.modes)[cosine_slots]),
            "geometry": geometry,
            "layout": layout,
            "order": order,
            "vectors": vectors,
        }
        for name, value in fields.items():
            object.__setattr__(self, name, value)

    @property
    def measurement_count(self) -> int:
        return len(self.layout.ordered_views) * self.data_shape[1]

    @property
    def redundancy(self) -> int:
        return self.measurement_count - self.modes

    @property
    def may_have_null_space(self) -> bool:
        return True

    @property
    def has_orthonormal_images(self) -> bool:
        return False

    @property
    def is_refinable(self) -> bool:
        return True

    def refine(self, factor: int) -> LinearMap:
        return self.geometry.replace(model="strip").refine(factor)

    def mask_unmeasured(self, data: Inexact[Array, " ..."]) -> Inexact[Array, " ..."]:
        is_used = jnp.zeros(self.data_shape[0], bool).at[self.layout.ordered_views].set(True)
        return jnp.where(is_used[:, None], data, 0)

    def get_direct_inverses(self) -> dict[str, Callable[..., Any]]:
        return self.geometry.get_direct_inverses()

    def drop_svd(self) -> LinearMap:
        return self.geometry.with_scanner(self.geometry.scanner.with_model("strip"))

    def project_variance(self, variance: Float[Array, " ..."]) -> Float[Array, " modes"]:
        return self._project_variance(variance)

    @jax.jit
    def _project_variance(self, variance: Array) -> Array:
        # The squares of a cosine and a sine part have the same sum in every view.
        detector_variance = jnp.broadcast_to(variance, self.data_shape).mean(axis=0)
        ring_variance = self.layout.get_ring_variance(detector_variance)
        return self._gather_modes(_weight_squares(self.vectors, ring_variance))

    def get_mode_coordinates(self) -> list[Float[np.ndarray, "dimensions modes"]]:
        harmonic, _, rank = np.unravel_index(np.asarray(self.order.slots), self._slot_shape)
        # A Zernike function of this harmonic and rank has about this spatial frequency, and is
        # small within this fraction of the disc's radius.
        frequency = np.pi * rank + harmonic + 1
        inner_radius = harmonic / frequency
        # With few views the rank says little, and the eigenvector's own extent says more.
        detector_frequency = self.get_detector_frequencies()
        squared_radii = jnp.asarray(self.layout.get_ring_radii() ** 2, self.singular_values.dtype)
        radius = np.asarray(self._gather_modes(_weight_squares(self.vectors, squared_radii)))
        return [np.sqrt([frequency, inner_radius]), np.sqrt([detector_frequency, radius])]

    def get_detector_frequencies(self) -> Float[np.ndarray, " modes"]:
        """Return the RMS frequency of each vₙ along the detector, as a fraction of the maximum."""
        return np.asarray(self._gather_modes(_measure_detector_frequencies(self.vectors)))

    @property
    @jax.jit
    def reliability_threshold(self) -> Float[Array, ""]:
        # Below it a filter's gain could far exceed that of FBP's ramp at the Nyquist frequency.
        rank = (self.layout.ring_count - 1) * 9 // 10
        radial_sigma = self.order.to_slots(self.singular_values)[: rank + 1]
        return radial_sigma.min(where=radial_sigma > 0, initial=jnp.inf) / math.sqrt(2)

    @property
    def _slot_shape(self) -> tuple[int, int, int]:
        return len(self.vectors), 2, self.layout.ring_count

    @jax.jit
    def _gather_modes(self, eigenvector_values: Array) -> Array:
        """Return a value for each mode, from one for each (harmonic, rank)."""
        return self.order.to_modes(eigenvector_values.repeat(2, axis=0).ravel())

    def _analyze_aligned(self, aligned: Array) -> Array:
        return analyze_rings(self.vectors, self.layout.to_rings(aligned))

    def _synthesize_aligned(self, coefficients: Array) -> Array:
        slots = self.order.to_slots(coefficients).reshape(len(coefficients), *self._slot_shape)
        rings = synthesize_rings(self.vectors, slots, self.layout.angle_count)
        return _apply_transpose(self.layout.to_rings, self.layout.projector.data_shape, rings)

    def _unalign(self, aligned: Array) -> Array:
        def transpose(part: Array) -> Array:
            return _apply_transpose(self.layout.align, self.data_shape, part)

        return apply_to_real_and_imaginary(transpose, aligned)

    def _project(self, images: Array) -> Array:
        return self.layout.projector._forward(self._mask_pixels(images))

    def _backproject(self, aligned: Array) -> Array:
        """Return the pixel means of K*f. Every image that the operator makes comes from here."""
        return self._mask_pixels(self.layout.projector._adjoint(aligned))

    def _mask_pixels(self, images: Array) -> Array:
        y, x = (abs(jnp.arange(size) - (size - 1) / 2) + 0.5 for size in self.image_shape)
        return jnp.where(jnp.hypot(y[:, None], x) <= self.layout.radius, images, 0)

    def _forward(self, images: Array) -> Array:
        return self._unalign(self._project(images))

    def _adjoint(self, data: Array) -> Array:
        return self._backproject(apply_to_real_and_imaginary(self.layout.align, data))

    def _compute_coefficients(self, aligned: Array) -> Array:
        slots = apply_to_real_and_imaginary(self._analyze_aligned, aligned)
        return self.order.to_modes(flatten_batch(slots))

    def _image_coefficients(self, images: Array) -> Array:
        return self._compute_coefficients(self._project(images)) / self.singular_values

    def _data_coefficients(self, data: Array) -> Array:
        return self._compute_coefficients(apply_to_real_and_imaginary(self.layout.align, data))

    def _image_from(self, coefficients: Array) -> Array:
        scaled = coefficients / self.singular_values
        return self._backproject(apply_to_real_and_imaginary(self._synthesize_aligned, scaled))

    def _data_from(self, coefficients: Array) -> Array:
        return self._unalign(apply_to_real_and_imaginary(self._synthesize_aligned, coefficients))

    def _data_power(self, powers: Array) -> Array:
        return self._probe_power(self._data_from, powers)[0]

    def _pixel_power(self, powers: Array) -> Array:
        power, is_exact = self._probe_power(self._image_from, powers)
        if is_exact:
            return power
        # The power depends almost only on the distance from the axis.
        y, x = (np.arange(size) - (size - 1) / 2 for size in self.image_shape)
        rings = (np.pi * (y[:, None] ** 2 + x**2) // _PIXELS_PER_RING).astype(np.int32).ravel()
        inside = self._mask_pixels(jnp.ones(self.image_shape, power.dtype)).ravel()
        means = average_groups(flatten_batch(power).T, jnp.asarray(rings)).T
        fraction = average_groups(inside, jnp.asarray(rings))
        return (means * inside / jnp.where(fraction > 0, fraction, 1)).reshape(power.shape)

    def _probe_power(
        self, synthesize: Callable[[Array], Array], powers: Array
    ) -> tuple[Array, bool]:
        """Return Σ pₙ|basis vector|² and True, or for many modes a random estimate and False."""
        max_count = max(_PROBE_PIXELS // math.prod(self.image_shape), _PROBE_CHUNK_SIZE)
        chunk_count = math.ceil(min(self.modes, max_count) / _PROBE_CHUNK_SIZE)
        is_exact, dtype = self.modes <= max_count, self.singular_values.dtype

        def add_chunk(chunk: Array, amplitudes: Array) -> Array:
            shape = _PROBE_CHUNK_SIZE, self.modes
            if is_exact:
                probes = jax.nn.one_hot(
                    chunk * shape[0] + jnp.arange(shape[0]), shape[1], dtype=dtype
                )
            else:
                signs = jax.random.rademacher(jax.random.key(chunk), shape, dtype)
                probes = signs / math.sqrt(chunk_count * _PROBE_CHUNK_SIZE)
            return abs_squared(synthesize(probes * amplitudes)).sum(axis=0)

        def sum_chunks(power: Array) -> Array:
            amplitudes = safe_sqrt(power)
            zeros = jnp.zeros_like(jax.eval_shape(add_chunk, 0, amplitudes))
            return jax.lax.fori_loop(
                0, chunk_count, lambda chunk, total: total + add_chunk(chunk, amplitudes), zeros
            )

        return jax.lax.map(sum_chunks, powers), is_exact


def _require_layout(geometry: Projector) -> CirculantLayout:
    if (layout := find_circulant_layout(geometry)) is None:
        raise ValueError(
            "geometry must have its axis on the detector, and evenly spaced views over 180° or "
            f"360° (360° for fan beams), got axis_offset={geometry.axis_offset:g} and "
            f"{geometry.views} views over {np.ptp(geometry.degrees):.4g}°. "
            "Use radon, fbp, nonlinear.solve or the command ct with its default method."
        )
    return layout


@jax.jit
def _measure_detector_frequencies(vectors: Array) -> Array:
    differences = jax.lax.map(lambda block: _sum_squares(jnp.diff(block, axis=0)), vectors)
    return 2 / jnp.pi * jnp.arcsin(jnp.sqrt(differences).clip(0, 2) / 2)


@jax.jit
def _weight_squares(vectors: Array, ring_weights: Array) -> Array:
    """Return Σ weight · |v|² over the rings, for each (harmonic, rank)."""
    weights = jnp.broadcast_to(ring_weights, vectors.shape[:2])
    return jax.lax.map(lambda pair: _sum_squares(*pair), (vectors, weights))


def _sum_squares(block: Array, weights: Array | None = None) -> Array:
    # XLA's sum over the rows takes ten times as long as this product.
    weights = jnp.ones(len(block), block.real.dtype) if weights is None else weights
    return matmul(weights, abs_squared(block))


def _apply_transpose(
    linear: Callable[[Array], Array], shape: tuple[int, ...], batch: Array
) -> Array:
    return jax.linear_transpose(linear, jnp.zeros((len(batch), *shape), batch.dtype))(batch)[0]
