"""Image quality metrics: MSE, PSNR and SSIM."""

import math

import jax
import jax.numpy as jnp
from jax import Array
from jaxtyping import Float, Real, Shaped

from spectralreg._checks import (
    ArrayLike,
    as_finite_array,
    as_positive_integer,
    as_positive_scalar,
    get_array_namespace,
    is_traced,
)
from spectralreg._numerics import abs_squared

_Axes = int | tuple[int, ...] | None
_CHUNK_PIXELS = 2**17
# Images of the range 1 may overshoot it up to this magnitude.
_MAX_UNIT_RANGE_PEAK = 2


def mse(
    estimate: Shaped[ArrayLike, "*#shape"],
    truth: Shaped[ArrayLike, "*#shape"],
    *,
    axis: _Axes = None,
) -> Float[Array, " ..."]:
    """Return the mean squared error, the mean of |estimate − truth|².

    Args:
        estimate: the reconstructions.
        truth: the reference images. Either array may have additional leading batch axes.
        axis: the axes to average over, by default all. `(-2, -1)` gives one value for each 2-D
            image.

    Returns:
        The MSE, with the axes that are not in `axis`.

    Raises:
        ValueError: if the shapes differ in more than leading axes, or an entry is not finite.

    Examples:
        >>> print(sr.mse(np.array([[1.0, 1.0], [2.0, 0.0]]), np.zeros(2), axis=-1))
        [1. 2.]
    """
    return _compute_mse(*_as_image_pair(estimate, truth), 1.0, axis)


def psnr(
    estimate: Shaped[ArrayLike, "*#shape"],
    truth: Shaped[ArrayLike, "*#shape"],
    data_range: Real[ArrayLike, ""] | None = None,
    *,
    axis: _Axes = None,
) -> Float[Array, " ..."]:
    """Return the peak signal-to-noise ratio 10·log₁₀(data_range² / MSE), in dB.

    For a batch the default is the PSNR of the mean MSE, which is the quantity that `risk` predicts.

    Args:
        estimate: the reconstructions.
        truth: the reference images. Either array may have additional leading batch axes.
        data_range: the difference between the maximum and the minimum possible value. The
            default is the range of the dtype of an 8-bit or 16-bit `truth`, and otherwise 1.
        axis: the axes over which the MSE is averaged, by default all.

    Returns:
        The PSNR, with the axes that are not in `axis`.

    Raises:
        ValueError: if the shapes differ in more than leading axes, an entry is not finite, or
            `data_range` is not positive, or is missing for a `truth` with values beyond ±2.

    Examples:
        >>> print(f"{sr.psnr(np.full((4, 4), 0.1), np.zeros((4, 4))):.1f}")
        20.0
    """
    pair = _as_image_pair(estimate, truth)
    return -10 * jnp.log10(_compute_mse(*pair, _resolve_data_range(data_range, truth), axis))


@jax.jit(static_argnames="axis")
def _compute_mse(estimate: Array, truth: Array, unit: Array, axis: _Axes) -> Array:
    difference = estimate - truth
    return abs_squared(difference / unit.astype(difference.real.dtype)).mean(axis=axis)


def ssim(
    estimate: Shaped[ArrayLike, "*#shape"],
    truth: Shaped[ArrayLike, "*#shape"],
    data_range: Real[ArrayLike, ""] | None = None,
    *,
    dimensions: int = 2,
) -> Float[Array, "*batch"]:
    """Return the structural similarity index of each image.

    The window is uniform and 7 pixels wide, as in scikit-image. Complex images are compared by
    magnitude.

    Args:
        estimate: the reconstructions.
        truth: the reference images. Either array may have additional leading batch axes.
        data_range: the difference between the maximum and the minimum possible value. The
            default is the range of the dtype of an 8-bit or 16-bit `truth`, and otherwise 1.
        dimensions: the number of trailing axes that form one image.

    Returns:
        The SSIM of each image, which is 1 for equal images.

    Raises:
        ValueError: if the shapes differ in more than leading axes or have fewer than `dimensions`
            axes, an entry is not finite, or `data_range` is not positive, or is missing for a
            `truth` with values beyond ±2.

    Examples:
        >>> truth = np.eye(8)
        >>> print(np.asarray(sr.ssim(np.stack([truth, truth / 2]), truth)).round(2))
        [1.   0.64]
    """
    pair = _as_image_pair(estimate, truth)
    axis_count = max(array.ndim for array in pair)
    if axis_count < as_positive_integer(dimensions, "dimensions"):
        raise ValueError(
            f"dimensions={dimensions} exceeds the number of axes of estimate and truth, which is "
            f"{axis_count}. For 1-D signals pass dimensions=1."
        )
    return _compute_batch_ssim(pair, _resolve_data_range(data_range, truth), dimensions)


@jax.jit(static_argnames="dimensions")
def _compute_batch_ssim(images: tuple[Array, Array], data_range: Array, dimensions: int) -> Array:
    estimate, truth = jnp.broadcast_arrays(*images)
    batch_shape, shape = truth.shape[:-dimensions], truth.shape[-dimensions:]
    rows = [array.reshape(math.prod(batch_shape), *shape) for array in (estimate, truth)]
    chunk_size = max(_CHUNK_PIXELS // math.prod(shape), 1)
    scores = jax.lax.map(
        lambda pair: _compute_image_ssim(jnp.stack(pair), data_range), rows, batch_size=chunk_size
    )
    return scores.reshape(batch_shape)


def _compute_image_ssim(pair: Array, data_range: Array) -> Array:
    pair = (abs(pair) if jnp.iscomplexobj(pair) else pair) / data_range.astype(pair.real.dtype)
    axes = tuple(range(1 - pair.ndim, 0))
    widths = [min(pair.shape[axis], 7) for axis in axes]

    def compute_local_mean(values: Array) -> Array:
        for axis, width in zip(axes, widths, strict=True):
            end = values.shape[axis] - width + 1
            shifted = (jax.lax.slice_in_dim(values, i, end + i, axis=axis) for i in range(width))
            values = sum(shifted, start=jnp.zeros((), values.dtype)) / width
        return values

    # Subtracting the mean of the reference image reduces cancellation in the variances.
    offset = pair[1].mean(axis=axes, keepdims=True)
    x, y = pair - offset
    mean_x, mean_y, squares, product = map(compute_local_mean, (x, y, x * x + y * y, x * y))
    bessel_factor = math.prod(widths) / max(math.prod(widths) - 1, 1)
    variances = bessel_factor * (squares - mean_x**2 - mean_y**2)
    structure = (2 * bessel_factor * (product - mean_x * mean_y) + 0.03**2) / (variances + 0.03**2)
    mean_x, mean_y = mean_x + offset, mean_y + offset
    luminance = (2 * mean_x * mean_y + 0.01**2) / (mean_x**2 + mean_y**2 + 0.01**2)
    return (luminance * structure).mean(axis=axes)


def _resolve_data_range(data_range: ArrayLike | None, truth: ArrayLike) -> Array:
    if data_range is None:
        values = get_array_namespace(truth).asarray(truth)
        if values.dtype.kind in "iu" and values.dtype.itemsize <= 2:
            data_range = 2.0 ** (8 * values.dtype.itemsize) - 1
        elif not is_traced(truth) and (peak := abs(values).max(initial=0)) > _MAX_UNIT_RANGE_PEAK:
            raise ValueError(
                f"data_range is required unless truth is in [-1, 1], got values up to {peak:g}. "
                "Pass the maximum minus the minimum possible value."
            )
    return as_positive_scalar(1.0 if data_range is None else data_range, "data_range")


def _as_image_pair(estimate: ArrayLike, truth: ArrayLike) -> tuple[Array, Array]:
    estimate, truth = as_finite_array(estimate, "estimate"), as_finite_array(truth, "truth")
    shorter, longer = sorted((estimate.shape, truth.shape), key=len)
    if longer[len(longer) - len(shorter) :] != shorter:
        raise ValueError(
            "The shapes of estimate and truth must agree apart from leading batch axes, "
            f"got {estimate.shape} and {truth.shape}."
        )
    return estimate, truth
