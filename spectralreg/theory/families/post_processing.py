"""A learned denoiser applied after the pseudoinverse."""

import jax.numpy as jnp
from jax import Array
from jaxtyping import Float, Real

from spectralreg._checks import ArrayLike, as_positive_scalar
from spectralreg._numerics import safe_divide
from spectralreg.theory.families.base import compute_cutoff_rate
from spectralreg.theory.families.denoiser import LearnedDenoiser
from spectralreg.theory.spectra import Spectra


class PostProcessing(LearnedDenoiser):
    """A learned linear denoiser applied to the pseudoinverse reconstruction K⁺f.

    The denoiser is trained on noise of the power Δ′ = `noise_scale`² · Δ, which gives w = σ²Δ′/Π.

    Args:
        noise_scale: the positive factor by which the noise is multiplied to train the denoiser.

    Raises:
        ValueError: if `noise_scale` is not a positive scalar.

    Examples:
        >>> spectra = sr.Spectra(np.array([2.0]), power=1.0, noise_power=4.0)
        >>> g = sr.analytic_filter(sr.PostProcessing(noise_scale=0.5), spectra)
        >>> print(f"{g[0]:.3f}")
        0.250
    """

    def __init__(self, noise_scale: Real[ArrayLike, ""] = 1.0) -> None:
        self.noise_scale = as_positive_scalar(noise_scale, "noise_scale")

    @property
    def second_moments_suffice(self) -> bool:
        """Whether the loss depends only on second moments, which is always True."""
        return True

    def weight(self, spectra: Spectra) -> Float[Array, "*batch modes"]:
        """Return w = σ²Δ′/Π."""
        sigma, noise_power = spectra.singular_values, self.compute_image_noise_power(spectra)
        return safe_divide(sigma * noise_power, safe_divide(spectra.power, sigma))

    def filter(self, parameters: Float[Array, " 2"], sigma: Float[Array, ""]) -> Float[Array, ""]:
        """Return g = d/σ, for `parameters` = (d, 1 − d)."""
        return parameters[0] / sigma

    def rate(
        self,
        operator_decay: Float[Array, ""],
        power_decay: Float[Array, ""],
        noise_decay: Float[Array, ""],
    ) -> Float[Array, ""]:
        """Return 2 if c > 2a + 1, and else 2(b − 2a − 1)/(b − c), or 0 if b ≤ 2a + 1."""
        # At the cutoff the variance exceeds the bias by the factor 1/σ², which reduces b by 2a.
        cutoff_exponent = power_decay - noise_decay
        rate = compute_cutoff_rate(power_decay - 2 * operator_decay, cutoff_exponent)
        return jnp.where(noise_decay > 2 * operator_decay + 1, 2, rate)
