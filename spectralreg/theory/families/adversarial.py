"""A regularizer trained to discriminate images from unregularized reconstructions."""

import equinox as eqx
import jax.numpy as jnp
from jax import Array
from jaxtyping import Float, Inexact, Real

from spectralreg._checks import ArrayLike
from spectralreg._numerics import safe_divide
from spectralreg.theory.critic import adversarial_loss
from spectralreg.theory.families.base import (
    compute_antithetic_mean,
    compute_cutoff_rate,
    compute_max_abs,
)
from spectralreg.theory.families.regularizer import LearnedRegularizer
from spectralreg.theory.spectra import Spectra


class Adversarial(LearnedRegularizer):
    """A quadratic regularizer J, trained adversarially with a gradient penalty.

    Training minimizes E J(u) − E J(u + K⁺η) + (β/8) E‖∇J(uₜ)‖², and the reconstruction is
    argmin ‖Ku − f‖² + αJ(u). This gives w = (α/β) · 3Δ / (2σ²Π + Δ).

    Lunz, Öktem and Schönlieb, Adversarial regularizers in inverse problems (2018), as analyzed
    by Burger and Kabri, arXiv:2312.09845.

    Args:
        alpha: α > 0, the weight of J in the reconstruction. α/β has the units of σ².
        beta: β > 0, the weight of the gradient penalty.
        paired: whether uₜ interpolates toward the image u itself, instead of an independent image
            of mean zero. If True, the factor 2 in w becomes 3.
        antithetic: whether each noise sample and each independent image is used with both signs.
            If False, the loss includes the term 2xe/σ, which has mean zero but dominates the
            estimate at low modes.

    Raises:
        ValueError: if `alpha` or `beta` is not a positive scalar.

    Examples:
        >>> spectra = sr.Spectra(np.array([2.0]), power=1.0, noise_power=4.0)
        >>> g = sr.analytic_filter(sr.Adversarial(alpha=2.0, beta=1.0), spectra)
        >>> print(f"{g[0]:.3f}")
        0.333
    """

    paired: bool = eqx.field(static=True)

    def __init__(
        self,
        alpha: Real[ArrayLike, ""] = 1.0,
        beta: Real[ArrayLike, ""] = 1.0,
        paired: bool = False,
        *,
        antithetic: bool = True,
    ) -> None:
        super().__init__(alpha, beta, antithetic=antithetic)
        self.paired = paired

    @property
    def second_moments_suffice(self) -> bool:
        """Whether the loss depends only on second moments, which is so if `antithetic` is True."""
        return self.antithetic

    def weight(self, spectra: Spectra) -> Float[Array, "*batch modes"]:
        """Return w = (α/β) · 3Δ / (2σ²Π + Δ), with 3σ²Π if `paired` is True."""
        sigma = spectra.singular_values
        signal_to_noise = safe_divide(
            sigma, safe_divide(safe_divide(spectra.noise_power, spectra.power), sigma)
        )
        weight = safe_divide(
            3 * self.alpha / self.beta, (3 if self.paired else 2) * signal_to_noise + 1
        )
        return jnp.where((spectra.power > 0) | (spectra.noise_power > 0), weight, jnp.inf)

    def loss(
        self,
        parameters: Float[Array, ""],
        sigma: Float[Array, ""],
        signal: Inexact[Array, " count"],
        noise: Inexact[Array, " count"],
    ) -> Float[Array, ""]:
        """Return `adversarial_loss` of J(x) = λ|x|², where λ is `parameters`."""

        def estimate_loss(
            clean: Array, artifacts: Array, independent_images: Array | None = None
        ) -> Array:
            partners = clean if independent_images is None else independent_images
            functional = self.make_functional(parameters)
            return adversarial_loss(functional, clean, clean + artifacts, partners, self.beta)

        if self.paired:
            variates = (signal, noise / sigma)
        else:
            # Antithetic sampling cancels the cross terms, so the pairing does not affect the loss.
            variates = (signal, noise / sigma, signal if self.antithetic else jnp.roll(signal, 1))
        if self.antithetic:
            return compute_antithetic_mean(estimate_loss, *variates)
        return estimate_loss(*variates)

    def units(
        self,
        sigma: Float[Array, ""],
        signal: Inexact[Array, " count"],
        noise: Inexact[Array, " count"],
    ) -> tuple[Float[Array, ""], Float[Array, ""]]:
        """Return max(max |x|, max |e|/σ) for both the images and the data."""
        # The two units are equal, because α/β fixes the scale of σ.
        unit = jnp.maximum(compute_max_abs(signal), compute_max_abs(noise) / sigma)
        return unit, unit

    def rate(
        self,
        operator_decay: Float[Array, ""],
        power_decay: Float[Array, ""],
        noise_decay: Float[Array, ""],
    ) -> Float[Array, ""]:
        """Return min(2(b − 1)/(4a + b − c), 2) if b > 1 and 2a + c > 1, and else 0."""
        rate = compute_cutoff_rate(power_decay, 4 * operator_decay + power_decay - noise_decay)
        return jnp.where(2 * operator_decay + noise_decay > 1, rate, 0)
