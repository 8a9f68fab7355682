"""Supervised learning on pairs of images and data."""

from typing import ClassVar

import equinox as eqx
import jax
import jax.numpy as jnp
from jax import Array
from jaxtyping import Float, Inexact

from spectralreg._numerics import abs_squared, replace_nonpositive, safe_divide
from spectralreg.theory.families.base import WienerFamily, analytic_filter, compute_antithetic_mean
from spectralreg.theory.spectra import Spectra


class Supervised(WienerFamily):
    """The filter that minimizes E‖u − R(f; g)‖² on pairs of images and data, with w = Δ/Π.

    Kabri et al., Convergent data-driven regularizations for CT reconstruction, arXiv:2212.07786.

    Attributes:
        antithetic: whether each noise sample is used with both signs, which imposes the
            independence of images and noise. If False, the fit is ordinary least squares, and
            converges to g = (σΠ + Γ) / (σ²Π + 2σΓ + Δ) with Γ = mean(x·e).

    Examples:
        >>> spectra = sr.Spectra(np.array([2.0]), power=1.0, noise_power=4.0)
        >>> g = sr.analytic_filter(sr.Supervised(), spectra)
        >>> print(f"{g[0]:.3f}")
        0.250
    """

    antithetic: bool = eqx.field(static=True, default=True, kw_only=True)
    uses_pairs: ClassVar[bool] = True

    @property
    def second_moments_suffice(self) -> bool:
        """Whether the loss depends only on second moments, which is so if `antithetic` is True."""
        return self.antithetic

    def weight(self, spectra: Spectra) -> Float[Array, "*batch modes"]:
        """Return w = Δ/Π."""
        return safe_divide(spectra.noise_power, spectra.power)

    def loss(
        self,
        parameters: Float[Array, ""],
        sigma: Float[Array, ""],
        signal: Inexact[Array, " count"],
        noise: Inexact[Array, " count"],
    ) -> Float[Array, ""]:
        """Return the mean of |x − g(σx + e)|², where g is `parameters`."""

        def compute_error(signal: Array, noise: Array) -> Array:
            return abs_squared(signal - parameters * (sigma * signal + noise)).mean()

        if self.antithetic:
            return compute_antithetic_mean(compute_error, signal, noise)
        return compute_error(signal, noise)

    def filter(self, parameters: Float[Array, ""], sigma: Float[Array, ""]) -> Float[Array, ""]:
        """Return `parameters`, which is g itself."""
        return parameters


@jax.jit
def compute_least_squares_filter(spectra: Spectra, cross_power: Array) -> Array:
    """Return g = (σΠ + Γ) / (σ²Π + 2σΓ + Δ), where Γ is `cross_power`."""
    effective_spectra, sign = absorb_correlation(spectra, cross_power)
    return sign * analytic_filter(Supervised(), effective_spectra)


def absorb_correlation(spectra: Spectra, cross_power: Array) -> tuple[Spectra, Array]:
    """Return equivalent spectra with uncorrelated noise, and the sign of their corrected σ.

    With Γ = `cross_power`, they have the singular values |σ + Γ/Π| and the noise power Δ − Γ²/Π.
    """
    correction = cross_power / replace_nonpositive(spectra.power)
    sigma = spectra.singular_values + correction
    residual_power = (spectra.noise_power - correction * cross_power).clip(0)
    effective_spectra = Spectra(abs(sigma), spectra.power, residual_power, spectra.null_power)
    return effective_spectra, jnp.sign(sigma)
