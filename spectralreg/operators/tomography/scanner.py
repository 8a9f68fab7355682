"""The description of a CT scan: its pixel grid and its rays. It computes no projection."""

import copy
from abc import abstractmethod
from typing import Any, ClassVar, Self

import equinox as eqx
import jax
import numpy as np

from spectralreg._checks import Shape, as_numeric_array
from spectralreg._gradients import require_concrete
from spectralreg.operators.tomography.rays import AnyArray, Rays


class Scanner(eqx.Module):
    """A pixel grid, and one ray for each view and detector.

    Its arrays are NumPy float64 at any JAX precision, because an SVD is built from them.
    """

    image_shape: Shape = eqx.field(static=True)
    data_shape: Shape = eqx.field(static=True)
    degrees: np.ndarray
    pixel_size: np.ndarray
    detector_size: np.ndarray
    axis_offset: np.ndarray
    model: str = eqx.field(static=True)
    # The distance between adjacent rays at the axis, in pixels.
    spacing: float = eqx.field(static=True)

    # Whether the rays of a view diverge from a source.
    is_divergent: ClassVar[bool] = False

    @abstractmethod
    def locate_rays(self, detector: AnyArray) -> tuple[AnyArray, AnyArray]:
        """Return for fractional detector indices the ray offsets in pixels, and the fan angles."""

    @abstractmethod
    def get_rays(self, view: AnyArray, detector: AnyArray) -> Rays:
        """Return the rays with these indices."""

    @abstractmethod
    def locate_detector(self, view: AnyArray, x: AnyArray, y: AnyArray) -> AnyArray:
        """Return the fractional index of the detector whose ray passes through (x, y)."""

    @property
    @abstractmethod
    def max_footprint_width(self) -> float:
        """The maximum number of detectors that a pixel's diagonal spans."""

    @property
    @abstractmethod
    def ray_width(self) -> float:
        """The maximum number of pixels that a detector's strip spans."""

    def _center_detectors(self, detector: AnyArray) -> AnyArray:
        return detector - (self.data_shape[1] - 1) / 2 - self.axis_offset

    def locate_pixels(self, pixels: AnyArray, dtype: Any) -> tuple[AnyArray, AnyArray]:
        """Return (x, y) of the centers of the pixels with these row-major indices."""
        height, width = self.image_shape
        row, column = (pixels // width).astype(dtype), (pixels % width).astype(dtype)
        return column - (width - 1) / 2, (height - 1) / 2 - row

    def with_model(self, model: str) -> Self:
        """Return the same scan under another ray `model`."""
        # `eqx.tree_at` cannot set a static field, and the constructor rejects traced lengths.
        scanner = copy.copy(self)
        object.__setattr__(scanner, "model", model)
        return scanner

    def cast_lengths(self, xp: Any, dtype: Any) -> Self:
        """Return the scanner with arrays of `dtype`. `xp` is `numpy` or `jax.numpy`."""
        return jax.tree.map(lambda leaf: xp.asarray(leaf, dtype), self)


def as_length(value: Any, name: str, *, signed: bool = False) -> np.ndarray:
    """Return `value` as a finite float64 scalar, which must be positive unless `signed`."""
    require_concrete("A CT geometry", **{name: value})
    length = as_numeric_array(value, name).astype(float)
    if length.ndim or not np.isfinite(length) or (length <= 0 and not signed):
        kind = "finite" if signed else "positive"
        raise ValueError(f"{name} must be one {kind} number, got {length}.")
    return length
