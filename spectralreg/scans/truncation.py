"""Extend views that end inside the object.

`fbp` extrapolates each view by a quarter of its width, which would triple the cost of an SVD. So a
method gets a narrow margin, and the rest, whose effect inside the field of view is smooth, is
backprojected on a coarse grid.
"""

import math

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import scipy.ndimage
from jax import Array

from spectralreg.operators.tomography.fbp import compute_taper, fbp, get_margin
from spectralreg.operators.tomography.projector import Projector

_MARGIN_FRACTION, _COARSE_SIZE = 1 / 24, 96
# An edge value is significant above this fraction of the peak, and this many standard errors.
_MIN_EDGE_FRACTION, _SIGNIFICANCE = 0.003, 5


class Padding(eqx.Module):
    """The extension of the views of a scan.

    Attributes:
        geometry: the scan with the extended detector.
        coarse_geometry: the grid and detector of the remainder.
        remainders: on that detector, the remainder for a unit value at the left and the right edge.
        counts: the detectors that are added on the left and on the right.
    """

    geometry: Projector
    coarse_geometry: Projector
    remainders: Array
    counts: tuple[int, int] = eqx.field(static=True)

    def __init__(self, geometry: Projector) -> None:
        size, offset = geometry.detectors, float(geometry.axis_offset)
        reaches = np.array([size / 2 + offset, size / 2 - offset])
        # Over a full turn, the opposite views measure what lies beyond the nearer edge.
        is_padded = (reaches == reaches.max()) | (geometry.completion is None)
        radius = reaches.max() * (1 + 2 * _MARGIN_FRACTION) + 2
        left, right = self.counts = tuple(int(count) for count in is_padded * (radius - reaches))  # pyright: ignore[reportAttributeAccessIssue]
        self.geometry = geometry.replace(
            detectors=size + left + right, axis_offset=offset + (left - right) / 2
        )

        factor, margin = max(size // _COARSE_SIZE, 1), get_margin(geometry.completion or geometry)
        count = 2 * math.ceil(max(reaches.max() + margin, radius) / factor)
        self.coarse_geometry = geometry.replace(
            image_shape=[-(-length // factor) for length in geometry.image_shape],
            pixel_size=factor * geometry.pixel_size,
            detector_size=factor * geometry.detector_size,
            detectors=count,
            axis_offset=0,
        )
        positions = np.outer([-factor, factor], np.arange(count) - (count - 1) / 2)
        distances = (positions - reaches[:, None] + 0.5).clip(0)
        remainders = compute_taper(distances, margin) - compute_taper(
            distances, np.array(self.counts)[:, None]
        )
        self.remainders = jnp.asarray(remainders * is_padded[:, None] * 2 / is_padded.sum())

    @jax.jit
    def pad_views(self, sinograms: Array) -> Array:
        left, right = (
            compute_taper(np.arange(1, count + 1), count).astype(sinograms.dtype)
            for count in self.counts
        )
        return jnp.concatenate(
            [sinograms[..., :1] * left[::-1], sinograms, sinograms[..., -1:] * right], -1
        )

    @jax.jit
    def reconstruct_remainder(self, sinograms: Array) -> Array:
        """Return what must be added to a reconstruction of `pad_views(sinograms)`."""
        left, right = self.remainders.astype(sinograms.dtype)
        views = sinograms[..., :1] * left + sinograms[..., -1:] * right
        coarse = fbp(self.coarse_geometry, views, "hann", assume_complete=True)
        shape = np.array(self.geometry.image_shape)
        scale = jnp.full(
            2, self.coarse_geometry.pixel_size / self.geometry.pixel_size, coarse.dtype
        )
        shift = (shape - scale * np.array(coarse.shape[1:])).astype(coarse.dtype) / 2
        return jax.image.scale_and_translate(
            coarse, (len(coarse), *shape), (1, 2), scale, shift, "linear"
        )


def measure_truncation(geometry: Projector, sinograms: np.ndarray) -> float:
    """Return the largest value at the edge of the field of view as a fraction of the peak, or 0."""
    columns = np.arange(geometry.detectors) - (geometry.detectors - 1) / 2 - geometry.axis_offset
    edges = abs(columns[[0, -1]])
    is_outside = abs(columns) > (edges.min() if geometry.completion is None else edges.max()) - 0.75
    values = sinograms[:, np.argsort(geometry.degrees)][..., is_outside]
    count = max(geometry.views // 8, 1)
    level = abs(scipy.ndimage.uniform_filter1d(values, count, axis=1)).max()
    noise = np.sqrt(np.mean(np.diff(values, axis=1) ** 2) / (2 * count))
    fraction = level / max(
        np.quantile(abs(sinograms[:, ::4]), 0.99), level, np.finfo(np.float32).tiny
    )
    return (
        float(fraction) if fraction > _MIN_EDGE_FRACTION and level > _SIGNIFICANCE * noise else 0.0
    )
