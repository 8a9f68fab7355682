"""Call a user's reconstruction method."""

from collections.abc import Callable
from typing import Any

import numpy as np
from jax import Array

from spectralreg._checks import Shape, as_finite_array
from spectralreg._gradients import require_concrete


def apply_method(method: Callable[[Any], Any], data: Array, shape: Shape, name: str) -> Array:
    """Return the validated images of `shape` that `method` computes from a batch of `data`."""
    # A NumPy copy, because PyTorch requires writable arrays.
    images = as_finite_array(method(np.array(data)), f"the output of {name}")
    require_concrete("An evaluation", **{name: images})
    if images.shape != shape:
        raise ValueError(
            f"For data of shape {data.shape}, {name} must return images of shape {shape}, "
            f"got {images.shape}. Remove any channel axis."
        )
    return images
