"""Error bars and resolution of any model.

For the supervised and Bayes filters they describe the Gaussian posterior. For any other filter
they describe that filter's error under the same Gaussian model.
"""

from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Float, Inexact, PRNGKeyArray, Shaped

from spectralreg._checks import ArrayLike, Shape, as_positive_integer
from spectralreg._numerics import safe_sqrt
from spectralreg.models.base import Reconstructor, check_model


def pixel_deviation(model: Reconstructor) -> Float[Array, "*image_shape"]:
    """Return the standard deviation of each pixel's reconstruction error.

    It assumes independent Gaussian modes and a white null space, and does not depend on the data.
    For real-valued images, the estimate ± 1.96 deviations is a 95% interval.

    Args:
        model: a model from `learn`.

    Returns:
        The root mean squared error of each pixel. For the supervised and Bayes filters this is the
        posterior standard deviation.

    Raises:
        TypeError: if `model` is not a `Reconstructor`.

    Examples:
        >>> model = sr.learn(sr.diagonal(np.array([2.0, 1.0])), np.ones(2), sr.WhiteNoise(1.0))
        >>> print(np.asarray(sr.pixel_deviation(model)).round(3))
        [0.447 0.707]
    """
    check_model(model)
    return _compute_deviation(model)


@jax.jit
def _compute_deviation(model: Reconstructor) -> Array:
    return safe_sqrt(model._compute_pixel_variance())


def posterior_samples(
    key: PRNGKeyArray, model: Reconstructor, data: Shaped[ArrayLike, " ..."], count: int
) -> Inexact[Array, "{count} ..."]:
    """Sample images from the Gaussian posterior given `data`.

    For a filter other than the supervised or Bayes one, the samples are `model(data)` plus Gaussian
    errors with that filter's mean squared error in each mode.

    Args:
        key: the random key.
        model: a model from `learn`, for an operator with an SVD.
        data: measurements of shape (*batch, *data_shape).
        count: the number of samples for each measurement.

    Returns:
        Images of shape (count, *batch, *image_shape).

    Raises:
        TypeError: if `model` is not a `Reconstructor`, or has no posterior, like a `WindowModel`.
        ValueError: if `count` is not a positive integer, or `data` is not finite or of the wrong
            shape.

    Examples:
        >>> model = sr.learn(sr.diagonal(np.array([2.0, 1.0])), np.ones(2), sr.WhiteNoise(1.0))
        >>> samples = sr.posterior_samples(jax.random.key(0), model, np.array([5.0, 2.0]), 4000)
        >>> print(samples.shape, np.asarray(samples.mean(axis=0)).round(1))
        (4000, 2) [2. 1.]
    """
    check_model(model)
    estimate = model(data)
    shape = as_positive_integer(count, "count"), *estimate.shape
    return estimate + _sample_errors(key, model, shape, estimate.dtype)


@jax.jit(static_argnames=("shape", "dtype"))
def _sample_errors(key: Array, model: Reconstructor, shape: Shape, dtype: np.dtype) -> Array:
    return model._sample_errors(key, shape, dtype)


def resolution_kernel(
    model: Reconstructor, pixel: Sequence[int] | int
) -> Inexact[Array, "*image_shape"]:
    """Return the point spread function of `model` at `pixel`.

    Args:
        model: a model from `learn`.
        pixel: an index into `image_shape`, with one entry for each axis.

    Returns:
        The reconstruction of a unit impulse at `pixel` from noise-free data, without the constant
        term of `subtract_mean`.

    Raises:
        TypeError: if `model` is not a `Reconstructor`.
        ValueError: if `pixel` has the wrong length or is out of bounds.

    Examples:
        >>> model = sr.learn(sr.diagonal(np.array([2.0, 1.0])), np.ones(2), sr.WhiteNoise(1.0))
        >>> print(np.asarray(sr.resolution_kernel(model, 0)).round(3))
        [0.8 0. ]
    """
    check_model(model)
    index, shape = tuple(np.atleast_1d(pixel)), model.operator.image_shape
    if len(index) != len(shape) or any(not -n <= i < n for i, n in zip(index, shape, strict=True)):
        raise ValueError(f"pixel must be an index into image_shape={shape}, got {pixel}.")
    return model._apply_linear_part(model.operator(jnp.zeros(shape).at[index].set(1)))
