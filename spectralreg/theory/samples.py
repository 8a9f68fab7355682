"""Images and noise as coefficients in the singular basis."""

import math
from collections.abc import Callable
from functools import partial

import jax
import jax.numpy as jnp
from jax import Array
from jaxtyping import Float, Inexact, Num, PRNGKeyArray, Real

from spectralreg._checks import (
    ArrayLike,
    Shape,
    as_array_with_trailing_shape,
    as_nonnegative_array,
    as_positive_integer,
    validate_choice,
)
from spectralreg._numerics import abs_squared, safe_sqrt
from spectralreg._record import Record
from spectralreg.theory.spectra import Spectra, check_spectra


class Samples(Record):
    """Training data as real or complex coefficients in the singular basis.

    Batch axes index independent problems. The arguments are stored as attributes of the same
    names, in a common precision.

    Args:
        singular_values: σ. It is broadcast to the batch axes of `signal`.
        signal: the image coefficients x = ⟨u, uₙ⟩.
        noise: the noise coefficients e = ⟨η, vₙ⟩.

    Raises:
        ValueError: if the shapes disagree, `signal` is empty, an entry is not finite or
            `singular_values` is negative.

    Examples:
        >>> signal, noise = np.array([[1.0], [3.0]]), np.array([[1.0], [-1.0]])
        >>> samples = sr.Samples(np.array([2.0]), signal, noise)
        >>> print(samples.count, samples.data[:, 0], samples.spectra.power)
        2 [3. 5.] [5.]
    """

    singular_values: Float[Array, "*batch modes"]
    signal: Inexact[Array, "*batch count modes"]
    noise: Inexact[Array, "*batch count modes"]

    def __init__(
        self,
        singular_values: Real[ArrayLike, "*#batch modes"],
        signal: Num[ArrayLike, "*batch count modes"],
        noise: Num[ArrayLike, "*batch count modes"],
    ) -> None:
        singular_values = jnp.atleast_1d(as_nonnegative_array(singular_values, "singular_values"))
        mode_shape = singular_values.shape[-1:]
        signal, noise = (
            as_array_with_trailing_shape(signal, mode_shape, "signal"),
            as_array_with_trailing_shape(noise, mode_shape, "noise"),
        )
        if signal.shape != noise.shape or signal.ndim < 2 or not signal.size:
            raise ValueError(
                "signal and noise must have the same shape (count, modes) with at least one "
                f"sample, got {signal.shape} and {noise.shape}."
            )
        dtype = jnp.result_type(singular_values, signal, noise)
        self.signal, self.noise = signal.astype(dtype), noise.astype(dtype)
        self.singular_values = jnp.broadcast_to(
            singular_values.astype(jnp.finfo(dtype).dtype), signal.shape[:-2] + mode_shape
        )

    @property
    def count(self) -> int:
        """The number of samples in each problem."""
        return self.signal.shape[-2]

    @property
    def data(self) -> Inexact[Array, "*batch count modes"]:
        """The data coefficients ⟨f, vₙ⟩ = σx + e."""
        return self.singular_values[..., None, :] * self.signal + self.noise

    @property
    def spectra(self) -> Spectra:
        """The empirical second moments of `signal` and `noise`, with `singular_values`."""
        return Spectra(
            self.singular_values, compute_mean_square(self.signal), compute_mean_square(self.noise)
        )


@jax.jit
def compute_mean_square(coefficients: Array) -> Array:
    """Return the power of each mode in `coefficients` of shape (*batch, count, modes)."""
    return abs_squared(coefficients).mean(axis=-2)


_UNIT_SAMPLERS: dict[str, Callable[[Array, Shape, jnp.dtype], Array]] = {
    "gaussian": jax.random.normal,
    "uniform": partial(jax.random.uniform, minval=-math.sqrt(3), maxval=math.sqrt(3)),
    "laplace": lambda key, shape, dtype: jax.random.laplace(key, shape, dtype) / math.sqrt(2),
    "rademacher": jax.random.rademacher,
}


@partial(jax.jit, static_argnames=("count", "distribution"))
def sample(
    key: PRNGKeyArray, spectra: Spectra, count: int, *, distribution: str = "gaussian"
) -> Samples:
    """Sample independent image and noise coefficients with mean zero and the powers Π and Δ.

    Args:
        key: the random key.
        spectra: σ, Π and Δ.
        count: the number of samples.
        distribution: "gaussian", "uniform", "laplace" or "rademacher" (±√Π and ±√Δ). The theorems
            depend only on the second moments, which are the same for all four.

    Returns:
        Samples whose `signal` and `noise` have the shape (*batch, count, modes).

    Raises:
        ValueError: if `count` is not a positive integer, or `distribution` is unknown.

    Examples:
        >>> spectra = sr.Spectra(np.array([1.0, 0.5]), np.array([4.0, 1.0]), 0.01)
        >>> samples = sr.sample(jax.random.key(0), spectra, 8, distribution="rademacher")
        >>> print(samples.signal.shape, samples.spectra.power)
        (8, 2) [4. 1.]
    """
    check_spectra(spectra)
    sampler = _UNIT_SAMPLERS[validate_choice(distribution, _UNIT_SAMPLERS, "distribution")]
    shape = (*spectra.power.shape[:-1], as_positive_integer(count, "count"), spectra.modes)

    def sample_coefficients(key: Array, power: Array) -> Array:
        return safe_sqrt(power)[..., None, :] * sampler(key, shape, power.dtype)

    signal_key, noise_key = jax.random.split(key)
    return Samples(
        spectra.singular_values,
        sample_coefficients(signal_key, spectra.power),
        sample_coefficients(noise_key, spectra.noise_power),
    )
