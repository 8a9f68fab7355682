"""Point spread functions. Each has odd sizes and sums to 1. Lengths are in pixels."""

import math

import numpy as np
from jaxtyping import Float
from scipy.special import cosdg, j1, jn_zeros, sindg

from spectralreg._checks import as_positive_integer, as_positive_scalar, require_memory
from spectralreg._gradients import require_concrete


def gaussian_kernel(std: float, dimensions: int = 2) -> Float[np.ndarray, "*kernel_shape"]:
    """Return the Gaussian kernel exp(−r²/(2·`std`²)), normalized to sum to 1.

    Args:
        std: the standard deviation in pixels.
        dimensions: the number of axes.

    Returns:
        The kernel, truncated at 4·`std` along each axis, which has the size 2⌈4·`std`⌉ + 1.

    Raises:
        ValueError: if `std` or `dimensions` is not positive, or the kernel does not fit in memory.

    Examples:
        >>> print(sr.gaussian_kernel(0.5, dimensions=1).round(3))
        [0.    0.106 0.787 0.106 0.   ]
    """
    require_concrete("gaussian_kernel", std=std)
    as_positive_scalar(std, "std")
    kernel = np.exp(-((_compute_radius_grid(4 * std, dimensions) / std) ** 2) / 2)
    return kernel / kernel.sum()


def airy_kernel(radius: float) -> Float[np.ndarray, "size size"]:
    """Return the diffraction pattern (2J₁(x)/x)² of a circular aperture, normalized to sum to 1.

    Args:
        radius: the radius of the first dark ring, in pixels.

    Returns:
        The kernel, truncated at 6·`radius` along each axis, which has the size 2⌈6·`radius`⌉ + 1.

    Raises:
        ValueError: if `radius` is not positive, or the kernel does not fit in memory.

    Examples:
        >>> kernel = sr.airy_kernel(2.0)
        >>> print(kernel.shape, (kernel[12, 12:15] / kernel.max()).round(3))
        (25, 25) [1.    0.368 0.   ]
    """
    require_concrete("airy_kernel", radius=radius)
    as_positive_scalar(radius, "radius")
    phase = _compute_radius_grid(6 * radius, 2) * jn_zeros(1, 1)[0] / radius
    kernel = np.divide(2 * j1(phase), phase, out=np.ones_like(phase), where=phase > 0) ** 2
    return kernel / kernel.sum()


def motion_kernel(length: float, *, degrees: float = 0.0) -> Float[np.ndarray, "height width"]:
    """Return the blur kernel of motion along a line at constant speed.

    Args:
        length: the length of the line, in pixels.
        degrees: its direction, counterclockwise from the horizontal.

    Returns:
        The fraction of the exposure time in each pixel. Both sizes are odd.

    Raises:
        ValueError: if `length` is not positive.

    Examples:
        >>> print(sr.motion_kernel(4.0))
        [[0.125 0.25  0.25  0.25  0.125]]
    """
    require_concrete("motion_kernel", length=length, degrees=degrees)
    as_positive_scalar(length, "length")
    entry_time, exit_time = np.full((1, 1), -length / 2), np.full((1, 1), length / 2)
    for axis, velocity in enumerate((-sindg(degrees), cosdg(degrees))):
        if velocity:
            half_width = math.ceil(abs(velocity) * length / 2 - 0.5)
            times = np.expand_dims(np.arange(-half_width, half_width + 1), 1 - axis) / velocity
            entry_time = np.maximum(entry_time, times - 0.5 / abs(velocity))
            exit_time = np.minimum(exit_time, times + 0.5 / abs(velocity))
    return (exit_time - entry_time).clip(0) / length


def _compute_radius_grid(max_radius: float, dimensions: int) -> np.ndarray:
    half_width = math.ceil(max_radius)
    shape = (2 * half_width + 1,) * as_positive_integer(dimensions, "dimensions")
    remedy = "Check that std or radius is in pixels."
    require_memory(32 * math.prod(shape), f"A kernel of shape {shape}", remedy)
    return np.sqrt(sum((index - half_width) ** 2 for index in np.indices(shape, sparse=True)))
