"""The sequences σ, Π and Δ, which are the only inputs of the theory."""

import jax.numpy as jnp
from jax import Array
from jaxtyping import Float, Inexact, Num, Real

from spectralreg._checks import (
    ArrayLike,
    as_array_with_trailing_shape,
    as_nonnegative_array,
    as_positive_integer,
    as_positive_scalar,
    as_real_array,
)
from spectralreg._record import Record
from spectralreg._serialization import register_saveable


@register_saveable("theory.spectra", "singular_values", "power", "noise_power", "null_power")
class Spectra(Record):
    """The singular value σ, the image power Π and the noise power Δ of each mode.

    The first three arguments are broadcast to a common `shape` = (*batch, modes), and `null_power`
    to its batch axes. All are stored as attributes of the same names.

    Args:
        singular_values: σ.
        power: Π = E|⟨u, uₙ⟩|², a second moment and not a variance.
        noise_power: Δ = E|⟨η, vₙ⟩|².
        null_power: the mean energy of the images in the null space, which no filter recovers.

    Raises:
        ValueError: if an entry is negative or not finite, or the shapes do not broadcast to at
            least one mode.

    Examples:
        >>> spectra = sr.Spectra(np.array([1.0, 0.5]), np.array([4.0, 1.0]), noise_power=0.25)
        >>> print(spectra.modes, spectra.noise_level)
        2 0.5
        >>> print(spectra.with_noise_level(2.0).noise_power)
        [4. 4.]
    """

    singular_values: Float[Array, "*batch modes"]
    power: Float[Array, "*batch modes"]
    noise_power: Float[Array, "*batch modes"]
    null_power: Float[Array, "*batch"]

    def __init__(
        self,
        singular_values: Real[ArrayLike, "*#shape"],
        power: Real[ArrayLike, "*#shape"],
        noise_power: Real[ArrayLike, "*#shape"],
        null_power: Real[ArrayLike, "*#batch"] = 0.0,
    ) -> None:
        sequences = (
            as_nonnegative_array(singular_values, "singular_values"),
            as_nonnegative_array(power, "power"),
            as_nonnegative_array(noise_power, "noise_power"),
        )
        shapes = [sequence.shape for sequence in sequences]
        try:
            shape = jnp.broadcast_shapes(*shapes)
        except ValueError:
            shape = ()
        if not shape or not shape[-1]:
            raise ValueError(
                "singular_values, power and noise_power must have one entry for each mode, "
                f"got shapes {shapes[0]}, {shapes[1]} and {shapes[2]}."
            )
        # A scalar such as noise_power=1e-4 must not promote the dtype of the sequences.
        dtype = jnp.result_type(*(sequence for sequence in sequences if sequence.ndim))
        self.singular_values, self.power, self.noise_power = (
            jnp.broadcast_to(sequence.astype(dtype), shape) for sequence in sequences
        )
        null_power = as_nonnegative_array(null_power, "null_power").astype(dtype)
        self.null_power = jnp.broadcast_to(null_power, shape[:-1])

    @property
    def modes(self) -> int:
        """The number of modes."""
        return self.singular_values.shape[-1]

    @property
    def noise_level(self) -> Float[Array, "*batch"]:
        """The noise level δ = √(sup Δ), a standard deviation per entry."""
        return jnp.sqrt(self.noise_power.max(axis=-1))

    def with_noise_level(self, noise_level: Real[ArrayLike, "*batch"]) -> Spectra:
        """Return a copy whose `noise_power` is rescaled to the given level.

        The relative noise spectrum Δ/δ² is preserved. If all Δ are 0, the new noise is white.

        Args:
            noise_level: the new δ. An array broadcasts with the batch axes, or adds them.

        Returns:
            The spectra with the same σ, Π and `null_power`.

        Raises:
            ValueError: if `noise_level` is negative or not finite.
        """
        max_power = self.noise_power.max(axis=-1, keepdims=True)
        relative_power = jnp.where(
            max_power > 0, self.noise_power / jnp.where(max_power > 0, max_power, 1), 1
        )
        level = as_nonnegative_array(noise_level, "noise_level").astype(relative_power.dtype)
        noise_power = level[..., None] ** 2 * relative_power
        return Spectra(self.singular_values, self.power, noise_power, self.null_power)

    def check_filter(self, g: Num[ArrayLike, "*batch modes"]) -> Inexact[Array, "*batch modes"]:
        """Validate a filter for these spectra.

        Args:
            g: the filter.

        Returns:
            `g` as a floating-point array.

        Raises:
            ValueError: if `g` is not finite, or its last axis does not have `modes` entries.
        """
        return as_array_with_trailing_shape(g, (self.modes,), "g")


def check_spectra(spectra: object, name: str = "spectra") -> None:
    if not isinstance(spectra, Spectra):
        raise TypeError(
            f"{name} must be a Spectra instance, got {type(spectra).__name__}. "
            "Use Spectra(singular_values, power, noise_power), or the .spectra of a model."
        )


def power_law(
    modes: int,
    *,
    operator_decay: Real[ArrayLike, ""] = 1.0,
    power_decay: Real[ArrayLike, ""] = 2.0,
    noise_level: Real[ArrayLike, ""] = 1e-3,
    noise_decay: Real[ArrayLike, ""] = 0.0,
) -> Spectra:
    """Return the spectra σ = n^−a, Π = n^−b and Δ = δ² n^−c, for n from 1 to `modes`.

    Args:
        modes: the number of modes.
        operator_decay: a ≥ 0. Two-dimensional CT has a = 1/4.
        power_decay: b ≥ 0. Images with edges have b ≈ 3/2.
        noise_level: δ ≥ 0.
        noise_decay: c. White noise has c = 0.

    Returns:
        The spectra, with `null_power` 0.

    Raises:
        ValueError: if `modes` is not a positive integer, an argument is not finite, or
            `operator_decay`, `power_decay` or `noise_level` is negative.

    Examples:
        >>> spectra = sr.power_law(4, operator_decay=1.0, power_decay=2.0)
        >>> print(f"{spectra.singular_values[-1]:.4f} {spectra.power[-1]:.4f}")
        0.2500 0.0625
    """
    n = jnp.arange(1, as_positive_integer(modes, "modes") + 1, dtype=float)
    return Spectra(
        n ** -as_positive_scalar(operator_decay, "operator_decay", zero_allowed=True),
        n ** -as_positive_scalar(power_decay, "power_decay", zero_allowed=True),
        as_positive_scalar(noise_level, "noise_level", zero_allowed=True) ** 2
        * n ** -as_real_array(noise_decay, "noise_decay"),
    )
