"""Standard MRI sampling patterns, with the zero frequency at `size // 2`."""

from collections.abc import Sequence

import jax
import numpy as np
from jaxtyping import Bool, PRNGKeyArray

from spectralreg._checks import Shape, as_positive_integer, as_shape
from spectralreg._gradients import require_concrete


def equispaced_mask(
    shape: Sequence[int], acceleration: float = 4, *, centre: float = 0.08
) -> Bool[np.ndarray, "*shape"]:
    """Return a mask of the central columns and of evenly spaced other columns.

    Args:
        shape: the shape of the images. Columns are indexed by its last axis.
        acceleration: the other columns are at the multiples of the one spacing that brings the
            sampled fraction nearest to 1/`acceleration`.
        centre: the fraction of the columns, nearest to zero frequency, that is always sampled.

    Returns:
        A mask for `masked_fourier`, with the zero frequency at `size // 2`.

    Raises:
        ValueError: unless `acceleration` ≥ 1 and 0 ≤ `centre` ≤ 1/`acceleration`.

    Examples:
        >>> print(sr.equispaced_mask((2, 12), acceleration=2, centre=0.25).astype(int))
        [[1 0 0 1 0 1 1 1 0 1 0 0]
         [1 0 0 1 0 1 1 1 0 1 0 0]]
    """
    shape = as_shape(shape, "shape")
    mask, candidates, additional_count = _make_center_mask(shape[-1:], acceleration, centre)
    # A spacing that varies, even by one column, spreads the aliases over the whole image.
    frequencies = candidates - shape[-1] // 2
    spacing = min(
        range(1, shape[-1] + 1),
        key=lambda spacing: abs(np.sum(frequencies % spacing == 0) - additional_count),
    )
    mask[candidates[frequencies % spacing == 0]] = True
    return np.broadcast_to(mask, shape).copy()


def random_line_mask(
    key: PRNGKeyArray, shape: Sequence[int], acceleration: float = 4, *, centre: float = 0.08
) -> Bool[np.ndarray, "*shape"]:
    """Return a mask of the central columns and of uniformly random other columns.

    Args:
        key: the random key.
        shape: the shape of the images. Columns are indexed by its last axis.
        acceleration: the fraction 1/`acceleration` of the columns is sampled.
        centre: the fraction of the columns, nearest to zero frequency, that is always sampled.

    Returns:
        A mask for `masked_fourier`, with the zero frequency at `size // 2`.

    Raises:
        ValueError: unless `acceleration` ≥ 1 and 0 ≤ `centre` ≤ 1/`acceleration`.

    Examples:
        >>> mask = sr.random_line_mask(jax.random.key(0), (32, 32), acceleration=4)
        >>> print(mask.mean(), mask[:, 15:18].all())
        0.25 True
    """
    shape = as_shape(shape, "shape")
    mask, candidates, additional_count = _make_center_mask(shape[-1:], acceleration, centre)
    mask[np.asarray(jax.random.permutation(key, candidates))[:additional_count]] = True
    return np.broadcast_to(mask, shape).copy()


def variable_density_mask(
    key: PRNGKeyArray, shape: Sequence[int], acceleration: float = 4, *, centre: float = 0.01
) -> Bool[np.ndarray, "*shape"]:
    """Return a mask of the central frequencies and of others sampled with the weight 1/|k|².

    Args:
        key: the random key.
        shape: the shape of the images.
        acceleration: the fraction 1/`acceleration` of the frequencies is sampled.
        centre: the fraction of the frequencies, nearest to zero, that is always sampled.

    Returns:
        A mask for `masked_fourier`, with the zero frequency at `size // 2`.

    Raises:
        ValueError: unless `acceleration` ≥ 1 and 0 ≤ `centre` ≤ 1/`acceleration`.

    Examples:
        >>> mask = sr.variable_density_mask(jax.random.key(0), (32, 32), acceleration=8)
        >>> print(mask.mean(), mask[15:18, 15:18].all())
        0.125 True
    """
    shape = as_shape(shape, "shape")
    mask, candidates, additional_count = _make_center_mask(shape, acceleration, centre)
    # The earliest exponential arrivals are a weighted sample without replacement.
    arrival_times = np.asarray(jax.random.exponential(key, candidates.shape))
    radii = compute_frequency_radius(shape).ravel()[candidates]
    mask[candidates[np.argsort(arrival_times * radii**2)[:additional_count]]] = True
    return mask.reshape(shape)


def radial_mask(shape: Sequence[int], spokes: int) -> Bool[np.ndarray, "height width"]:
    """Return a mask of the frequencies within half a grid step of lines through the center.

    Args:
        shape: (height, width).
        spokes: the number of lines. Their angles are evenly spaced, and the first is horizontal.

    Returns:
        A mask for `masked_fourier`, with the zero frequency at `size // 2`.

    Raises:
        ValueError: if `shape` does not have 2 entries, or `spokes` is not a positive integer.

    Examples:
        >>> print(sr.radial_mask((3, 5), spokes=2).astype(int))
        [[0 0 1 0 0]
         [1 1 1 1 1]
         [0 0 1 0 0]]
    """
    height, width = as_shape(shape, "shape", axes=2)
    y, x = np.ogrid[:height, :width]
    frequency = (x - width // 2) + 1j * (y - height // 2)
    angle_step = np.pi / as_positive_integer(spokes, "spokes")
    angle_to_spoke = (np.angle(frequency) + angle_step / 2) % angle_step - angle_step / 2
    return abs(frequency * np.sin(angle_to_spoke)) <= 0.5


def compute_frequency_radius(shape: Shape) -> np.ndarray:
    """Return |k| in cycles per pixel, with the zero frequency at `size // 2`."""
    axes = zip(np.indices(shape, sparse=True), shape, strict=True)
    return np.sqrt(sum(((index - size // 2) / size) ** 2 for index, size in axes))


def _make_center_mask(
    shape: Shape, acceleration: float, center_fraction: float
) -> tuple[np.ndarray, np.ndarray, int]:
    """Return a flat mask of the lowest frequencies, the other indices, and the number to add."""
    require_concrete("A mask", acceleration=acceleration, centre=center_fraction)
    if not (acceleration >= 1 and 0 <= center_fraction <= 1 / acceleration):
        raise ValueError(
            "acceleration must be at least 1 and centre in [0, 1/acceleration], "
            f"got acceleration={acceleration:g} and centre={center_fraction:g}."
        )
    radius = compute_frequency_radius(shape).ravel()
    center_count = max(round(center_fraction * radius.size), 1)
    mask = np.zeros(radius.size, bool)
    mask[np.argsort(radius, stable=True)[:center_count]] = True
    return mask, np.flatnonzero(~mask), max(round(radius.size / acceleration) - center_count, 0)
