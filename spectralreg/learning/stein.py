"""Stein's unbiased estimate of a filter's risk, which needs no ground truth."""

from functools import partial

import jax
from jax import Array
from jaxtyping import Float, Real, Shaped

from spectralreg._checks import ArrayLike, as_array_with_trailing_shape, as_real_array
from spectralreg._numerics import abs_squared
from spectralreg.noise.base import Noise, check_noise
from spectralreg.operators.operator import Operator, check_operator


def estimate_risk(
    operator: Operator,
    g: Real[ArrayLike, "*filters modes"],
    data: Shaped[ArrayLike, " ..."],
    noise: Noise,
) -> Float[Array, " ..."]:
    """Estimate the squared error of `reconstruct(operator, g, data)` from `data` alone.

    With fₙ = ⟨f, vₙ⟩, Stein's estimate is Σ ((1 − σg)²(|fₙ|² − Δ)/σ² + g²Δ). A filter is linear,
    so its mean over the noise is exactly the risk of the true image, for any noise distribution.
    It omits the image's energy in the null space, which no filter changes.

    Its variance grows like Σ(1 − σg)⁴Δ²/σ⁴, so it can be negative if many σ are small. That part
    is nearly the same for all filters that suppress those modes, and cancels in their differences.

    Args:
        operator: the operator K, with its SVD.
        g: the filter. Its batch axes broadcast against those of `data`.
        data: the noisy measurements.
        noise: the noise that `data` hold.

    Returns:
        One estimate for each filter and measurement.

    Raises:
        TypeError: if `operator` has no SVD, or `noise` is not a `Noise`.
        ValueError: if the shape of `g` or of `data` does not match `operator`.

    Examples:
        >>> operator, noise = sr.diagonal(np.array([2.0])), sr.WhiteNoise(1.0)
        >>> print(sr.estimate_risk(operator, np.array([0.25]), np.array([3.0]), noise))
        0.5625
    """
    check_operator(operator)
    check_noise(noise)
    g = as_array_with_trailing_shape(as_real_array(g, "g"), (operator.modes,), "g")
    data = as_array_with_trailing_shape(data, operator.data_shape, "data")
    return _estimate_risk(operator, g, data, noise)


@jax.jit
def _estimate_risk(operator: Operator, g: Array, data: Array, noise: Noise) -> Array:
    axis_count, rows = len(operator.data_shape), data.reshape(-1, *operator.data_shape)
    if noise.depends_on_data:
        batch_shape, variances = data.shape[:-axis_count], jax.lax.map(noise.variance, rows)
    else:
        variance = noise.variance(data)
        batch_shape = variance.shape[:-axis_count]
        variances = variance.reshape(-1, *variance.shape[-axis_count:])
    powers = jax.lax.map(partial(noise.power, operator), variances)
    noise_power = powers.reshape(*batch_shape, operator.modes)
    signal = abs_squared(operator.data_coefficients(data)) - noise_power
    bias = (1 / operator.singular_values - g) ** 2 * signal
    return (bias + g * (g * noise_power)).sum(axis=-1)
