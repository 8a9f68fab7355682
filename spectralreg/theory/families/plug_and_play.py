"""A learned denoiser that replaces a proximal map."""

from jax import Array
from jaxtyping import Float, Real

from spectralreg._checks import ArrayLike, as_positive_scalar
from spectralreg._numerics import safe_divide
from spectralreg.theory.families.base import WienerFamily
from spectralreg.theory.families.denoiser import LearnedDenoiser
from spectralreg.theory.filters import compute_weighted_filter
from spectralreg.theory.spectra import Spectra


class PlugAndPlay(LearnedDenoiser, WienerFamily):
    """The fixed point of u ← D(u − τK*(Ku − f)), for a learned linear denoiser D.

    D is trained on noise of the power Δ′ = `noise_scale`² · Δ, which gives w = Δ′/(τΠ).

    Venkatakrishnan, Bouman and Wohlberg, Plug-and-play priors for model based reconstruction
    (2013).

    Args:
        step: τ > 0, the step size.
        noise_scale: the positive factor by which the noise is multiplied to train D.

    Raises:
        ValueError: if `step` or `noise_scale` is not a positive scalar.

    Examples:
        >>> spectra = sr.Spectra(np.array([2.0]), power=1.0, noise_power=4.0)
        >>> g = sr.analytic_filter(sr.PlugAndPlay(step=0.25), spectra)
        >>> print(f"{g[0]:.3f}")
        0.100
    """

    step: Float[Array, ""]

    def __init__(
        self, step: Real[ArrayLike, ""] = 1.0, noise_scale: Real[ArrayLike, ""] = 1.0
    ) -> None:
        self.step = as_positive_scalar(step, "step")
        self.noise_scale = as_positive_scalar(noise_scale, "noise_scale")

    @property
    def second_moments_suffice(self) -> bool:
        """Whether the loss depends only on second moments, which is always True."""
        return True

    def weight(self, spectra: Spectra) -> Float[Array, "*batch modes"]:
        """Return w = Δ′/(τΠ)."""
        return safe_divide(self.compute_image_noise_power(spectra) / self.step, spectra.power)

    def filter(self, parameters: Float[Array, " 2"], sigma: Float[Array, ""]) -> Float[Array, ""]:
        """Return g with w = (1 − d)/(τd), for `parameters` = (d, 1 − d)."""
        return compute_weighted_filter(sigma, safe_divide(parameters[1], self.step * parameters[0]))
