"""Convolution in one to three dimensions, without a matrix."""

import math
from collections.abc import Sequence
from typing import Any

import jax.numpy as jnp
import numpy as np
import scipy.fft
from jaxtyping import Real

from spectralreg._checks import (
    ArrayLike,
    Shape,
    as_real_array,
    as_shape,
    get_array_namespace,
    is_traced,
    require_memory,
    validate_choice,
)
from spectralreg.operators.cosine import CosineTransform
from spectralreg.operators.diagonal import Diagonal
from spectralreg.operators.operator import Operator
from spectralreg.operators.periodic import Periodic


def convolution(
    kernel: Real[ArrayLike, "*kernel_shape"], image_shape: Sequence[int], boundary: str = "periodic"
) -> Operator:
    """Return the convolution with a real kernel, whose SVD is a Fourier or cosine transform.

    Frequencies that the kernel attenuates to round-off belong to the null space.

    Args:
        kernel: an array with as many axes as the images, and its center at `size // 2` along each.
            It is not normalized. It may be traced, and then has a gradient.
        image_shape: one to three sizes.
        boundary: "periodic" wraps the image around. "reflect" mirrors it at its edges, which
            suits photographs better, and requires a `kernel` that is symmetric along each axis.

    Returns:
        An operator whose data have the shape `image_shape`.

    Raises:
        ValueError: if the numbers of axes differ, `boundary` is unknown, `kernel` is zero or lacks
            the required symmetry, or the operator would not fit into memory.

    Examples:
        >>> kernel, image = np.array([0.25, 0.5, 0.25]), np.array([8.0, 4.0, 4.0, 4.0])
        >>> print(np.asarray(sr.convolution(kernel, (4,))(image)).round(3))
        [6. 5. 4. 5.]
        >>> print(np.asarray(sr.convolution(kernel, (4,), boundary="reflect")(image)).round(3))
        [7. 5. 4. 4.]
    """
    shape = as_shape(image_shape, "image_shape")
    validate_choice(boundary, ("periodic", "reflect"), "boundary")
    kernel_array = as_real_array(kernel, "kernel")
    weights = kernel_array if is_traced(kernel) else np.asarray(kernel, float)
    if not 1 <= len(shape) == weights.ndim <= 3 or not weights.size:
        raise ValueError(
            "kernel must be nonempty and have as many axes as image_shape, from 1 to 3, "
            f"got kernel.shape={weights.shape} and image_shape={shape}."
        )
    job = f"A convolution with image_shape={shape}"
    size = 128 * math.prod(shape)
    require_memory(size, job, "Split the images into tiles.", device_size=size / 4)
    if boundary == "periodic":
        fft = jnp.fft if is_traced(kernel) else scipy.fft
        return Periodic.from_half_spectrum(fft.rfftn(_wrap_kernel(weights, shape)), shape)  # pyright: ignore[reportArgumentType]

    if not is_traced(kernel):
        _check_symmetric(np.asarray(weights))
    for size in shape:
        lags = np.arange(len(weights)) - len(weights) // 2
        cosines = np.cos(np.pi / size * np.outer(lags, np.arange(size)))
        weights = (get_array_namespace(weights).moveaxis(weights, 0, -1)) @ cosines
    return Diagonal.from_factors(weights, CosineTransform(), CosineTransform())


def _wrap_kernel(kernel: Any, shape: Shape) -> Any:
    """Return `kernel` on a periodic grid of `shape`, with its center at the origin."""
    axes = zip(kernel.shape, shape, strict=True)
    indices = np.ix_(*((np.arange(length) - length // 2) % size for length, size in axes))
    if is_traced(kernel):
        return jnp.zeros(shape, kernel.dtype).at[indices].add(kernel)
    grid = np.zeros(shape)
    np.add.at(grid, indices, kernel)
    return grid


def _check_symmetric(kernel: np.ndarray) -> None:
    padded = np.pad(kernel, [(0, 1 - length % 2) for length in kernel.shape])
    for axis in range(kernel.ndim):
        if abs(padded - np.flip(padded, axis)).max() > 1e-6 * abs(padded).max():
            raise ValueError(
                'boundary="reflect" requires a kernel that is symmetric about its center, got one '
                f'that is asymmetric along axis {axis}. Use boundary="periodic", or from_function.'
            )
