"""The rings of the image's Fourier plane, each of which is one detector frequency of FBP."""

import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from spectralreg._numerics import flatten_batch
from spectralreg.operators.tomography.fbp import fbp
from spectralreg.operators.tomography.projector import Projector

_TAPER_FRACTION = 0.08


def compute_ring_indices(geometry: Projector) -> tuple[np.ndarray, int]:
    """Return each frequency's ring index, and the ring count, which is the index of the corners."""
    spacing = geometry.scanner.spacing
    last_ring = max(math.floor(min(geometry.image_shape) / 2 / spacing), 1)
    rows, columns = (np.fft.fftfreq(size) for size in geometry.image_shape)
    radius = np.hypot(rows[:, None], columns).ravel()
    return np.minimum(
        np.round(radius * (2 * spacing * last_ring)).astype(int), last_ring + 1
    ), last_ring + 1


def sum_rings(geometry: Projector, values: np.ndarray) -> np.ndarray:
    """Return for each ring the sum of `values`, which has one entry for each frequency."""
    rings, ring_count = compute_ring_indices(geometry)
    return np.bincount(rings, np.ravel(values), ring_count + 1)[:-1]


def compute_pixel_weights(geometry: Projector, xp: Any) -> Any:
    """Return 1 in the field of view and 0 outside it, where no window makes FBP right."""
    y, x = (np.arange(size) - (size - 1) / 2 for size in geometry.image_shape)
    distances, radius = np.hypot(y[:, None], x), geometry.field_radius
    # A hard edge would add high frequencies that FBP appears to reconstruct without error.
    depth = xp.clip((radius - distances) / (_TAPER_FRACTION * radius), 0, 1)
    return xp.where((radius >= distances.max()) | (radius < 1), 1, xp.sin(np.pi / 2 * depth) ** 2)


@jax.jit
def compute_fbp_coefficients(
    geometry: Projector, images: Array, data: Array | None
) -> tuple[Array, Array]:
    """Return the Fourier coefficients of the images, and of the error of their plain FBP."""
    error = fbp(geometry, geometry(images) if data is None else data) - images
    weights = compute_pixel_weights(geometry, jnp).astype(error.real.dtype)
    signal, error = jnp.fft.fft2(weights * jnp.stack([images, error]), norm="ortho")
    return flatten_batch(signal), flatten_batch(error)
