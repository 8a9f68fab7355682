"""The expected error of a filter, and the power spectrum of its reconstructions."""

import jax
from jax import Array
from jaxtyping import Float, Num

from spectralreg._checks import ArrayLike
from spectralreg._numerics import abs_squared
from spectralreg._record import Record
from spectralreg.theory.samples import Samples, compute_mean_square
from spectralreg.theory.spectra import Spectra, check_spectra


class Risk(Record):
    """The expected squared error E‖u − R(f)‖², summed over the whole image.

    Attributes:
        bias: Σ (1 − σg)²Π, plus the energy of the images in the null space.
        variance: Σ g²Δ.
        total: `bias + variance`.
        per_mode: (1 − σg)²Π + g²Δ, the contribution of each mode to `total`.
    """

    bias: Float[Array, "*batch"]
    variance: Float[Array, "*batch"]
    total: Float[Array, "*batch"]
    per_mode: Float[Array, "*batch modes"]


def risk(g: Num[ArrayLike, "*batch modes"], spectra: Spectra) -> Risk:
    """Return the expected squared error of the filter `g`, split into bias and variance.

    The risk is Σ (1 − σg)²Π + Σ g²Δ, plus `spectra.null_power`.

    Args:
        g: the filter. Its batch axes broadcast with those of `spectra`.
        spectra: σ, Π and Δ of the problem.

    Returns:
        The bias, the variance, their sum and the risk of each mode.

    Raises:
        ValueError: if `g` is not finite, or its last axis does not have `spectra.modes` entries.

    Examples:
        >>> spectra = sr.Spectra(np.array([1.0]), power=4.0, noise_power=1.0)
        >>> sr.risk(np.array([0.5]), spectra)
        Risk(bias=1, variance=0.25, total=1.25, per_mode=[1.25])
    """
    check_spectra(spectra)
    return _compute_risk(spectra.check_filter(g), spectra)


@jax.jit
def _compute_risk(g: Array, spectra: Spectra) -> Risk:
    mode_bias = abs_squared(1 - spectra.singular_values * g) * spectra.power
    mode_variance = _compute_filtered_noise_power(g, spectra)
    bias, variance = mode_bias.sum(axis=-1) + spectra.null_power, mode_variance.sum(axis=-1)
    return Risk(bias, variance, bias + variance, mode_bias + mode_variance)


def reconstructed_power(
    g: Num[ArrayLike, "*filter_batch modes"], source: Spectra | Samples
) -> Float[Array, "*batch modes"]:
    """Return the power Π̃ = E|⟨Rf, uₙ⟩|² of the reconstructions with the filter `g`.

    Args:
        g: the filter. Its batch axes broadcast with those of `source`.
        source: a `Spectra`, from which Π̃ is predicted as g²(σ²Π + Δ), or a `Samples`, on which it
            is measured.

    Returns:
        Π̃ for each mode.

    Raises:
        ValueError: if `g` is not finite, or its last axis does not match the modes of `source`.

    Examples:
        >>> spectra = sr.Spectra(np.array([2.0, 1.0]), power=1.0, noise_power=1.0)
        >>> print(sr.reconstructed_power(np.array([0.5, 0.5]), spectra))
        [1.25 0.5 ]
    """
    if isinstance(source, Samples):
        return compute_mean_square(source.spectra.check_filter(g)[..., None, :] * source.data)
    check_spectra(source, "source")
    g = source.check_filter(g)
    signal_power = abs_squared(source.singular_values * g) * source.power
    return signal_power + _compute_filtered_noise_power(g, source)


def _compute_filtered_noise_power(g: Array, spectra: Spectra) -> Array:
    # `g` is multiplied by Δ first, because g² can overflow.
    return (g.conj() * (g * spectra.noise_power)).real
