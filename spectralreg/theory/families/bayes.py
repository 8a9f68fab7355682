"""A Gaussian prior and likelihood, learned from unpaired images and noise."""

import jax.numpy as jnp
from jax import Array
from jaxtyping import Float, Inexact

from spectralreg._numerics import abs_squared, safe_divide
from spectralreg.theory.families.base import WienerFamily, compute_max_abs
from spectralreg.theory.filters import compute_weighted_filter
from spectralreg.theory.spectra import Spectra


class Bayes(WienerFamily):
    """The MAP estimate under a Gaussian model whose Π and Δ are fitted by maximum likelihood.

    The reconstruction is argmin ‖Ku − f‖²_{Δ⁻¹} + ‖u‖²_{Π⁻¹}, which gives w = Δ/Π. The parameters
    of each mode are log Π and log Δ.

    Burger and Kabri, Learned regularization for inverse problems, arXiv:2312.09845.

    Examples:
        >>> spectra = sr.Spectra(np.array([2.0]), power=1.0, noise_power=4.0)
        >>> g = sr.analytic_filter(sr.Bayes(), spectra)
        >>> print(f"{g[0]:.3f}")
        0.250
    """

    @property
    def second_moments_suffice(self) -> bool:
        """Whether the loss depends only on second moments, which is always True."""
        return True

    def weight(self, spectra: Spectra) -> Float[Array, "*batch modes"]:
        """Return w = Δ/Π."""
        return safe_divide(spectra.noise_power, spectra.power)

    def loss(
        self,
        parameters: Float[Array, " 2"],
        sigma: Float[Array, ""],
        signal: Inexact[Array, " count"],
        noise: Inexact[Array, " count"],
    ) -> Float[Array, ""]:
        """Return the Gaussian negative log-likelihood of `signal` and `noise`."""

        def compute_negative_log_likelihood(log_power: Array, values: Array) -> Array:
            return log_power + (abs_squared(values) * jnp.exp(-log_power)).mean()

        signal_loss = compute_negative_log_likelihood(parameters[0], signal)
        return signal_loss + compute_negative_log_likelihood(parameters[1], noise)

    def filter(self, parameters: Float[Array, " 2"], sigma: Float[Array, ""]) -> Float[Array, ""]:
        """Return g = σ / (σ² + Δ/Π) for `parameters` = (log Π, log Δ)."""
        return compute_weighted_filter(sigma, jnp.exp(parameters[1] - parameters[0]))

    def start(
        self, signal: Inexact[Array, " count"], noise: Inexact[Array, " count"]
    ) -> Float[Array, " 2"]:
        """Return the logarithms of max |x|² and max |e|², which bound the optimum from above."""
        # Above the optimum the gradient is at most 1, so the first steps cannot overshoot.
        return self.constrain(
            2 * jnp.log(jnp.stack([compute_max_abs(signal), compute_max_abs(noise)]))
        )

    def constrain(self, parameters: Float[Array, " 2"]) -> Float[Array, " 2"]:
        """Clamp both powers to at least ε⁴, where ε is the machine epsilon."""
        # Without noise the likelihood has no maximum. This bound does not affect the filter.
        return jnp.maximum(parameters, 4 * jnp.log(jnp.finfo(parameters.dtype).eps))

    def step_scales(
        self, slope: Float[Array, "modes size"], curvature: Float[Array, "modes size"]
    ) -> tuple[Float[Array, "modes size"], Float[Array, "modes size"]]:
        """Return ones for both the magnitudes and the curvatures."""
        # Logarithms are unitless, and their Fisher information is the same in every mode.
        return jnp.ones_like(slope), jnp.ones_like(slope)
