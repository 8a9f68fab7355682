"""Photon counting noise, for emission and for transmission measurements."""

from functools import cache

import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Float, PRNGKeyArray, Real
from scipy.special import gammaln

from spectralreg._checks import (
    ArrayLike,
    as_positive_scalar,
    as_real_array,
    compute_value_range,
    is_traced,
)
from spectralreg._gradients import forbid_gradient
from spectralreg._serialization import register_saveable
from spectralreg.noise.base import Noise
from spectralreg.noise.poisson import sample_poisson

_MIN_COUNT = 0.5
_NO_GRADIENT = (
    "corrupt has no gradient in data or in the expected counts, because Poisson counts are "
    "integers. Use variance, or apply jax.lax.stop_gradient."
)


@register_saveable("noise.emission", "counts")
class EmissionNoise(Noise):
    """Poisson noise: N/`counts`, where N is Poisson with the mean `counts`·f for the data f.

    The data must not be negative, beyond round-off.

    Args:
        counts: the expected number of counts for a data value of 1.

    Raises:
        ValueError: if `counts` is not a positive scalar.

    Examples:
        >>> noise = sr.EmissionNoise(counts=4.0)
        >>> print(noise.variance(jnp.array([0.0, 2.0])))
        [0.  0.5]
        >>> print(f"{noise.corrupt(jax.random.key(0), np.full(10_000, 2.0)).var():.1f}")
        0.5
    """

    counts: Float[Array, ""]

    def __init__(self, counts: Real[ArrayLike, ""] = 1.0) -> None:
        self.counts = as_positive_scalar(counts, "counts")

    def corrupt(self, key: PRNGKeyArray, data: Real[ArrayLike, "*shape"]) -> Float[Array, "*shape"]:
        """Return Poisson counts with the mean `counts`·`data`, divided by `counts`."""
        rates, counts = forbid_gradient((_as_poisson_rates(data), self.counts), _NO_GRADIENT)
        counts = counts.astype(rates.dtype)
        return sample_poisson(key, counts * rates) / counts

    def variance(self, data: Float[Array, "*shape"]) -> Float[Array, "*shape"]:
        """Return `data`/`counts`."""
        rates = _as_poisson_rates(data)
        return rates / self.counts.astype(rates.dtype)


@register_saveable("noise.transmission", "photons")
class TransmissionNoise(Noise):
    """X-ray noise: −log(N/`photons`), where N is Poisson with the mean `photons`·exp(−f).

    The data f are dimensionless line integrals of the attenuation, of at most 80, and negative only
    by noise. Zero counts are clamped to 0.5 before the logarithm.

    Args:
        photons: the expected number of counts for a ray without attenuation.

    Raises:
        ValueError: if `photons` is not a positive scalar.

    Examples:
        >>> noise = sr.TransmissionNoise(photons=10_000.0)
        >>> print(np.sqrt(noise.variance(jnp.array([0.0, 2.0]))).round(3))
        [0.01  0.027]
        >>> print(f"{noise.corrupt(jax.random.key(0), np.zeros(10_000)).std():.3f}")
        0.010
    """

    photons: Float[Array, ""]

    def __init__(self, photons: Real[ArrayLike, ""]) -> None:
        self.photons = as_positive_scalar(photons, "photons")

    def corrupt(self, key: PRNGKeyArray, data: Real[ArrayLike, "*shape"]) -> Float[Array, "*shape"]:
        """Return the line integrals computed from one realization of the counts."""
        log_mean = forbid_gradient(self._compute_log_mean(data), _NO_GRADIENT)
        counts = jnp.maximum(sample_poisson(key, jnp.exp(log_mean)), _MIN_COUNT)
        return jnp.log(self.photons.astype(counts.dtype) / counts)

    def variance(self, data: Float[Array, "*shape"]) -> Float[Array, "*shape"]:
        """Return E|η|², which includes the squared bias of the logarithm at low counts."""
        log_mean = self._compute_log_mean(data)
        table = _tabulate_squared_log_errors()
        grid, errors = (jnp.asarray(column, log_mean.dtype) for column in table)
        interpolated = jnp.exp(jnp.interp(log_mean, grid, jnp.log(errors)))
        zero_count_limit = (log_mean - np.log(_MIN_COUNT).item()) ** 2
        asymptotic = jnp.exp(-jnp.maximum(log_mean, 0))
        low_count_variance = jnp.where(log_mean < grid[0], zero_count_limit, interpolated)
        return jnp.where(log_mean > grid[-1], asymptotic, low_count_variance)

    def _compute_log_mean(self, data: ArrayLike) -> Array:
        data = as_real_array(data, "data")
        if not is_traced(data):
            minimum, maximum = compute_value_range(data)
            # No ray gains photons, but measured data are negative by their noise and by drift.
            photons = 1 if is_traced(self.photons) else float(self.photons)
            lower_limit = -np.log(10 + 30 / photons)
            if minimum < lower_limit or maximum > 80:
                raise ValueError(
                    f"data must be line integrals in [{lower_limit:.2g}, 80], got values from "
                    f"{minimum:.3g} to {maximum:.3g}. Scale the images or pixel_size so that "
                    "their product is dimensionless, and shift them so that air is 0."
                )
        return jnp.log(self.photons.astype(data.dtype)) - data


@cache
def _tabulate_squared_log_errors() -> tuple[np.ndarray, np.ndarray]:
    """Return a grid of log λ, and E log²(N/λ) on it, which tends to 1/λ only for large λ."""
    log_mean, counts = np.linspace(-8, 7, 151)[:, None], np.arange(1500)
    probability = np.exp(counts * log_mean - np.exp(log_mean) - gammaln(counts + 1))
    errors = (np.log(np.maximum(counts, _MIN_COUNT)) - log_mean) ** 2
    return log_mean[:, 0], (probability * errors).sum(axis=1)


def _as_poisson_rates(data: ArrayLike) -> Array:
    rates = as_real_array(data, "data")
    if not is_traced(rates):
        minimum, maximum = compute_value_range(rates)
        if minimum < -1e-5 * maximum:
            raise ValueError(
                f"data are Poisson rates and cannot be negative, got {minimum:g}. "
                "Shift the images so that they are not negative."
            )
    return jnp.maximum(rates, 0)
