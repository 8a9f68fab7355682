"""The `Noise` interface, and the estimate of the noise power Δ for each mode."""

import math
from abc import abstractmethod
from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Float, Inexact, PRNGKeyArray, Shaped

from spectralreg._checks import ArrayLike, Shape
from spectralreg._numerics import abs_squared, safe_sqrt
from spectralreg._record import Record
from spectralreg.operators.operator import Operator

_MAX_PROBE_COUNT, _MIN_PROBE_COUNT, _TOTAL_PROBE_ENTRIES = 1024, 64, 2**25


class Noise(Record):
    """A model of the measurement noise η, with the power Δₙ = E|⟨η, vₙ⟩|² in each mode.

    A subclass with independent entries implements `corrupt` and `variance`. One with correlated
    entries also overrides `power`.

    Examples:
        >>> class LaplaceNoise(sr.Noise):
        ...     def corrupt(self, key, data):
        ...         return data + jax.random.laplace(key, data.shape)
        ...
        ...     def variance(self, data):
        ...         return jnp.array(2.0)
        >>> noise, operator = LaplaceNoise(), sr.diagonal(np.array([3.0, 1.0]))
        >>> print(noise.power(operator, noise.variance(jnp.zeros(2))))
        [2. 2.]
    """

    @abstractmethod
    def corrupt(
        self, key: PRNGKeyArray, data: Shaped[ArrayLike, "*shape"]
    ) -> Inexact[Array, "*shape"]:
        """Return `data` with one realization of the noise.

        Args:
            key: the random key.
            data: noise-free data, with any batch axes.
        """

    @abstractmethod
    def variance(self, data: Inexact[Array, " ..."]) -> Float[Array, " ..."]:
        """Return E|η|² for noise-free `data`, as an array that broadcasts to `data.shape`."""

    @property
    def depends_on_data(self) -> bool:
        """Whether `variance` reads the values of `data`. If not, `learn` need not simulate them."""
        return True

    def _estimate_mean_variance(self, rms: float, shape: Shape) -> float:
        """Return the mean variance for data of `shape` whose root mean square is `rms`."""
        return float(np.mean(np.asarray(self.variance(jax.device_put(np.full(shape, rms))))))

    def power(self, operator: Operator, variance: Float[Array, " ..."]) -> Float[Array, " modes"]:
        """Return Δₙ = E|⟨η, vₙ⟩|² for each mode.

        For a scalar `variance`, `ContinuousRadon`, or data of up to 1,024 entries, the result is
        exact. Otherwise it is a stochastic estimate, with an error of 4% to 18% for each mode.

        Args:
            operator: the operator that defines the vₙ.
            variance: the result of `variance`. Any batch axes are averaged.
        """
        variance = variance.mean(axis=tuple(range(variance.ndim - len(operator.data_shape))))
        if variance.size == 1:
            return jnp.full_like(operator.singular_values, variance.reshape(()))
        if (power := operator.project_variance(variance)) is not None:
            return power
        return estimate_noise_power(
            operator, jax.tree_util.Partial(jnp.multiply, safe_sqrt(variance))
        )


def check_noise(noise: object) -> None:
    if not isinstance(noise, Noise):
        raise TypeError(f"noise must be a Noise, such as WhiteNoise(std=0.01), got {noise!r}.")


@jax.jit
def estimate_noise_power(operator: Operator, transform_noise: Callable[[Array], Array]) -> Array:
    """Return Δ for the noise `transform_noise(z)`, which is linear in z, white with unit variance.

    For data of up to 1,024 entries the result is exact. For larger data it is the mean over a fixed
    set of 64 to 1,024 Rademacher probes. Each mode then has a relative error of 18% to 4%, which
    increases the risk by less than 1%.
    """
    shape, dtype = operator.data_shape, operator.singular_values.dtype
    entry_count = math.prod(shape)
    is_exact = entry_count <= _MAX_PROBE_COUNT
    probe_count = min(max(_TOTAL_PROBE_ENTRIES // entry_count, _MIN_PROBE_COUNT), _MAX_PROBE_COUNT)
    if is_exact:
        probe_count = entry_count
    chunk_size = min(max(2**21 // entry_count, 1), probe_count)
    probe_indices = jnp.arange(probe_count + -probe_count % chunk_size).reshape(-1, chunk_size)

    def add_chunk(total: Array, probe_indices: Array) -> tuple[Array, None]:
        if is_exact:
            probes = jax.nn.one_hot(probe_indices, entry_count, dtype=dtype)
        else:
            key = jax.random.key(probe_indices[0])
            probes = jax.random.rademacher(key, (chunk_size, entry_count), dtype)
        coefficients = operator.data_coefficients(transform_noise(probes.reshape(-1, *shape)))
        return total + abs_squared(coefficients).sum(axis=0).astype(dtype), None

    total = jax.lax.scan(add_chunk, jnp.zeros_like(operator.singular_values), probe_indices)[0]
    return total if is_exact else total / probe_indices.size
