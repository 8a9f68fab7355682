"""Additive noise models: white, uniform, colored and measured."""

import math
from itertools import zip_longest

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Float, Inexact, PRNGKeyArray, Real, Shaped

from spectralreg._checks import (
    ArrayLike,
    Shape,
    as_finite_array,
    as_nonnegative_array,
    as_positive_scalar,
    as_real_array,
    check_squared_range,
    check_trailing_shape,
)
from spectralreg._numerics import (
    abs_squared,
    apply_to_real_and_imaginary,
    replace_nonpositive,
    safe_sqrt,
)
from spectralreg._serialization import register_saveable
from spectralreg.noise.base import Noise, estimate_noise_power
from spectralreg.operators.operator import Operator


@register_saveable("noise.white", "std", "relative")
class WhiteNoise(Noise):
    """Independent Gaussian noise. On complex data it is complex, with E|η|² = `std`².

    Args:
        std: δ, the standard deviation of each entry. An array broadcasts against the data as in
            NumPy, from the last axis: for data of shape (count, height, width), the shape (width,)
            gives a level for each column, and (count, 1, 1) one for each sample.
        relative: instead of `std`, δ as a fraction of the root mean square of all data in a call.

    Raises:
        ValueError: unless exactly one of `std` and `relative` is given, finite and not negative.

    Examples:
        >>> noisy = sr.WhiteNoise(std=0.5).corrupt(jax.random.key(0), np.zeros(10_000))
        >>> print(f"{noisy.std():.1f}")
        0.5
        >>> print(f"{sr.WhiteNoise(relative=0.1).variance(jnp.array([1.0, 7.0])):.2f}")
        0.25
    """

    std: Float[Array, " ..."] | None
    relative: Float[Array, ""] | None

    def __init__(
        self,
        std: Real[ArrayLike, " ..."] | None = None,
        *,
        relative: Real[ArrayLike, ""] | None = None,
    ) -> None:
        if (std is None) == (relative is None):
            raise ValueError(
                "Exactly one of std and relative is required, "
                f"got {'neither' if std is None else 'both'}."
            )
        self.std = None if std is None else as_nonnegative_array(std, "std")
        self.relative = (
            None
            if relative is None
            else as_positive_scalar(relative, "relative", zero_allowed=True)
        )
        if self.std is not None:
            check_squared_range(self.std.max(), "std")

    def corrupt(
        self, key: PRNGKeyArray, data: Shaped[ArrayLike, "*shape"]
    ) -> Inexact[Array, "*shape"]:
        """Return `data` plus one realization of the noise."""
        return _add_noise(self, key, as_finite_array(data, "data"))

    def variance(self, data: Inexact[Array, " ..."]) -> Float[Array, " ..."]:
        """Return `std`², or `relative`² times the mean square of `data`."""
        if self.std is None:
            return abs_squared(jnp.asarray(self.relative, data.real.dtype) * data).mean()
        sizes = zip_longest(self.std.shape[::-1], data.shape[::-1][: self.std.ndim])
        if any(size is None or std_size not in (1, size) for std_size, size in sizes):
            raise ValueError(
                f"std must broadcast to data, got shapes {self.std.shape} and {data.shape}. Their "
                "last axes are aligned, so one level for each sample needs trailing axes of size 1."
            )
        return self.std.astype(data.real.dtype) ** 2

    @property
    def depends_on_data(self) -> bool:
        """Whether the level is `relative`."""
        return self.std is None

    def _estimate_mean_variance(self, rms: float, shape: Shape) -> float:
        std = rms * np.asarray(self.relative) if self.std is None else np.asarray(self.std)
        return float(np.mean(np.square(std, dtype=float)))

    def _sample_unit_noise(self, key: Array, data: Array) -> Array:
        return jax.random.normal(key, data.shape, data.dtype)

    def _get_repr_fields(self) -> list[str]:
        return [name for name in super()._get_repr_fields() if getattr(self, name) is not None]


@jax.jit
def _add_noise(noise: WhiteNoise, key: Array, data: Array) -> Array:
    return data + safe_sqrt(noise.variance(data)) * noise._sample_unit_noise(key, data)


@register_saveable("noise.uniform", "std", "relative")
class UniformNoise(WhiteNoise):
    """Independent noise that is uniform on [−√3·`std`, √3·`std`].

    On complex data the real and imaginary parts are independent and uniform, with E|η|² = `std`².

    Args:
        std: δ, the standard deviation of each entry. An array broadcasts against the data as in
            NumPy, from the last axis: for data of shape (count, height, width), the shape (width,)
            gives a level for each column, and (count, 1, 1) one for each sample.
        relative: instead of `std`, δ as a fraction of the root mean square of all data in a call.

    Raises:
        ValueError: unless exactly one of `std` and `relative` is given, finite and not negative.

    Examples:
        >>> noisy = sr.UniformNoise(std=1.0).corrupt(jax.random.key(0), np.zeros(10_000))
        >>> print(f"{noisy.std():.1f} {abs(noisy).max():.2f}")
        1.0 1.73
    """

    def _sample_unit_noise(self, key: Array, data: Array) -> Array:
        shape = (2, *data.shape)
        parts = jax.random.uniform(key, shape, data.real.dtype, -1, 1) * math.sqrt(3)
        return jax.lax.complex(*parts) / math.sqrt(2) if jnp.iscomplexobj(data) else parts[0]


@register_saveable("noise.colored", "std", "kernel")
class ColouredNoise(WhiteNoise):
    """Gaussian white noise, convolved periodically with `kernel` along the last axes of the data.

    Args:
        std: the standard deviation of each entry, after the convolution.
        kernel: determines only the correlation, because it is normalized. It must not be larger
            than the data along any axis.

    Raises:
        ValueError: if `std` is negative or not a scalar, or `kernel` is zero or complex.

    Examples:
        >>> noise = sr.ColouredNoise(std=1.0, kernel=np.array([1.0, 1.0]))
        >>> noisy = noise.corrupt(jax.random.key(0), np.zeros(10_000))
        >>> print(f"{np.corrcoef(noisy[1:], noisy[:-1])[0, 1]:.1f}")
        0.5
    """

    kernel: Float[Array, "*kernel_shape"]

    def __init__(self, std: Real[ArrayLike, ""], kernel: Real[ArrayLike, "*kernel_shape"]) -> None:
        super().__init__(as_positive_scalar(std, "std", zero_allowed=True))
        self.kernel = jnp.atleast_1d(as_real_array(kernel, "kernel"))
        as_positive_scalar(abs(self.kernel).max(), "max(abs(kernel))")

    def power(self, operator: Operator, variance: Float[Array, " ..."]) -> Float[Array, " modes"]:
        """Return Δ for each mode, including the correlation that `kernel` causes."""
        return variance * estimate_noise_power(
            operator, jax.tree_util.Partial(_convolve_noise, self.kernel)
        )

    def _sample_unit_noise(self, key: Array, data: Array) -> Array:
        return _convolve_noise(self.kernel, super()._sample_unit_noise(key, data))


def _convolve_noise(kernel: Array, noise: Array) -> Array:
    shape, axes = noise.shape[-kernel.ndim :], range(-kernel.ndim, 0)
    if noise.ndim < kernel.ndim or any(n < k for n, k in zip(shape, kernel.shape, strict=True)):
        raise ValueError(
            f"kernel must fit into the last axes of data, got shapes {kernel.shape} and {shape}."
        )
    kernel = (kernel / abs(kernel).max()).astype(noise.real.dtype)
    transfer = jnp.fft.rfftn(kernel / jnp.linalg.norm(kernel.ravel()), shape, axes)
    return apply_to_real_and_imaginary(
        lambda part: jnp.fft.irfftn(jnp.fft.rfftn(part, axes=axes) * transfer, shape, axes), noise
    )


@register_saveable("noise.measured", "samples")
class MeasuredNoise(Noise):
    """Recorded noise, for example from scans without an object.

    Args:
        samples: realizations of the noise. With 32 or fewer, Δ is pooled over neighboring modes.

    Raises:
        ValueError: if `samples` is empty, is not finite or has fewer than 2 axes.

    Examples:
        >>> noise = sr.MeasuredNoise(np.array([[1.0, 2.0], [-1.0, -2.0]]))
        >>> print(noise.variance(jnp.zeros(2)))
        [1. 4.]
        >>> print(abs(noise.corrupt(jax.random.key(0), np.zeros(2))))
        [1. 2.]
    """

    samples: Inexact[Array, " count *data_shape"]

    def __init__(self, samples: Shaped[ArrayLike, " count *data_shape"]) -> None:
        self.samples = as_finite_array(samples, "samples")
        if self.samples.ndim < 2 or not self.samples.size:
            raise ValueError(
                f"samples must be nonempty with shape (count, *data_shape), "
                f"got {self.samples.shape}."
            )
        check_squared_range(abs(self.samples).max(), "samples")

    def corrupt(
        self, key: PRNGKeyArray, data: Shaped[ArrayLike, "*shape"]
    ) -> Inexact[Array, "*shape"]:
        """Return `data` plus one of the `samples`, chosen at random for each item of the batch."""
        data, shape = as_finite_array(data, "data"), self.samples.shape[1:]
        check_trailing_shape(data.shape, shape, "data (to match samples)")
        return data + jax.random.choice(key, self.samples, data.shape[: -len(shape)])

    def variance(self, data: Inexact[Array, " ..."]) -> Float[Array, " ..."]:
        """Return the mean square of the `samples` for each entry."""
        check_trailing_shape(data.shape, self.samples.shape[1:], "data (to match samples)")
        return abs_squared(self.samples).mean(axis=0)

    @property
    def depends_on_data(self) -> bool:
        """False, because the `samples` determine the variance."""
        return False

    def power(self, operator: Operator, variance: Float[Array, " ..."]) -> Float[Array, " modes"]:
        """Return Δ as the mean of |⟨η, vₙ⟩|² over the `samples`. `variance` is not used."""
        check_trailing_shape(self.samples.shape[1:], operator.data_shape, "samples[0]")
        power = abs_squared(operator.data_coefficients(self.samples)).mean(axis=0)
        return _pool_power(power, len(self.samples))


def _pool_power(power: Array, sample_count: int) -> Array:
    """Return the moving average of `power` over about 64 samples, except at significant peaks."""
    window = jnp.ones(2 * min(32 // sample_count, len(power) // 16) + 1, power.dtype)

    def average_neighbors(values: Array, weights: Array) -> Array:
        sums, counts = (
            jnp.convolve(terms, window, "same", precision="highest")
            for terms in (weights * values, weights)
        )
        return sums / replace_nonpositive(counts)

    # The mean of the squares of normal samples exceeds this ratio with a probability below e⁻⁶.
    max_ratio = 1 + math.sqrt(24 / sample_count) + 12 / sample_count
    is_peak = power > max_ratio * average_neighbors(power, jnp.ones_like(power))
    return jnp.where(is_peak, power, average_neighbors(power, (~is_peak).astype(power.dtype)))
