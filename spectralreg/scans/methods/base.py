"""The interface of a reconstruction method for scans."""

import math
from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from spectralreg._checks import Shape
from spectralreg.analysis.charts import Chart
from spectralreg.operators.tomography.projector import Projector
from spectralreg.scans.options import ScanOptions
from spectralreg.scans.view_spectrum import ViewSpectrum


class Problem(NamedTuple):
    """A scan in units of one pixel, with some of its sinograms and their spectrum."""

    geometry: Projector
    samples: np.ndarray
    spectrum: ViewSpectrum
    options: ScanOptions


class Method(NamedTuple):
    """A function from a batch of sinograms to slices, with its description and its charts."""

    reconstruct: Callable[[Array], Array]
    description: str
    make_charts: Callable[[], tuple[Chart, ...]] = tuple


def cover_field_of_view(geometry: Projector) -> Projector:
    """Return the scan on a grid that holds every measured ray, as an iterative method needs."""
    size, radius = geometry.image_shape[0], geometry.outer_radius
    size += 2 * math.ceil(radius - size / 2)
    return geometry.replace(image_shape=(size, size))


def resize_canvas(images: Array, shape: Shape) -> Array:
    """Return a batch of square `images`, cropped or padded with zeros about their center."""
    margin = (shape[0] - images.shape[-1]) // 2
    return jax.lax.pad(images, jnp.zeros((), images.dtype), [(0, 0, 0), *[(margin, margin, 0)] * 2])


def make_disc_mask(shape: Shape, radius: float) -> np.ndarray:
    y, x = (np.arange(size) - (size - 1) / 2 for size in shape)
    return np.hypot(y[:, None], x) < radius


def count_overlaps(geometry: Projector, frequencies: np.ndarray) -> np.ndarray:
    """Return how many views measure a Fourier coefficient of the image, by cycles per pixel."""
    return geometry.views / (2 * np.pi * geometry.outer_radius * frequencies).clip(1)
