"""Bregman iteration with the regularizer of another family."""

import equinox as eqx
import jax
import jax.numpy as jnp
from jax import Array
from jaxtyping import Float, Inexact, Real

from spectralreg._checks import ArrayLike, as_positive_integer, as_positive_scalar
from spectralreg._numerics import safe_divide
from spectralreg.theory.families.base import Family, check_family
from spectralreg.theory.spectra import Spectra


class Bregman(Family):
    """Bregman iteration with the regularizer that `family` learns.

    Each iteration adds the residual back to the data, which reduces the bias and increases the
    variance. The filter is g = (1 − (λ/(λ + τσ²))ʲ)/σ, where λ is the w of `family`.

    Osher et al., An iterative regularization method for total variation-based image restoration
    (2005).

    Args:
        family: the family that defines the training loss and λ.
        iterations: j, the number of iterations.
        step: τ > 0, the step size.

    Raises:
        TypeError: if `family` is not a `Family` instance.
        ValueError: if `iterations` is not a positive integer, or `step` is not a positive scalar.

    Examples:
        >>> spectra = sr.Spectra(np.array([2.0]), power=1.0, noise_power=4.0)
        >>> g = sr.analytic_filter(sr.Bregman(sr.Supervised(), iterations=2), spectra)
        >>> print(f"{g[0]:.3f}")
        0.375
    """

    family: Family
    iterations: int = eqx.field(static=True)
    step: Float[Array, ""]

    def __init__(self, family: Family, iterations: int, step: Real[ArrayLike, ""] = 1.0) -> None:
        check_family(family)
        self.family, self.step = family, as_positive_scalar(step, "step")
        self.iterations = as_positive_integer(iterations, "iterations")

    @property
    def second_moments_suffice(self) -> bool:
        """Whether the loss of `family` depends only on second moments."""
        return self.family.second_moments_suffice

    def weight(self, spectra: Spectra) -> Float[Array, "*batch modes"]:
        """Return the w for which σ / (σ² + w) is the filter after `iterations` steps."""
        sigma, step_weight = spectra.singular_values, self.family.weight(spectra) / self.step
        is_finite = jnp.isfinite(step_weight)
        step_weight = jnp.where(is_finite, step_weight, 1)
        # Outside these bounds `weight_ratio` equals its limit, and its factors would overflow.
        gain = safe_divide(sigma, safe_divide(step_weight, sigma)).clip(1e-15, 1e15)
        log_growth = self.iterations * jnp.log1p(gain)
        weight_ratio = gain * jnp.exp(-log_growth) / -jnp.expm1(-log_growth)
        return jnp.where(is_finite, step_weight * weight_ratio, jnp.inf)

    def filter(
        self, parameters: Float[Array, "*parameters"], sigma: Float[Array, ""]
    ) -> Float[Array, ""]:
        """Return g after `iterations` Bregman steps with the filter of `family`."""
        base_filter = self.family.filter(parameters, sigma)
        step_filter = self.step * base_filter / (1 + (self.step - 1) * sigma * base_filter)
        return jax.lax.fori_loop(
            1, self.iterations, lambda _, g: g + step_filter * (1 - sigma * g), step_filter
        )

    def loss(
        self,
        parameters: Float[Array, "*parameters"],
        sigma: Float[Array, ""],
        signal: Inexact[Array, " count"],
        noise: Inexact[Array, " count"],
    ) -> Float[Array, ""]:
        """Delegate to `family.loss`."""
        return self.family.loss(parameters, sigma, signal, noise)

    def start(
        self, signal: Inexact[Array, " count"], noise: Inexact[Array, " count"]
    ) -> Float[Array, "*parameters"]:
        """Delegate to `family.start`."""
        return self.family.start(signal, noise)

    def constrain(self, parameters: Float[Array, "*parameters"]) -> Float[Array, "*parameters"]:
        """Delegate to `family.constrain`."""
        return self.family.constrain(parameters)

    def units(
        self,
        sigma: Float[Array, ""],
        signal: Inexact[Array, " count"],
        noise: Inexact[Array, " count"],
    ) -> tuple[Float[Array, ""], Float[Array, ""]]:
        """Delegate to `family.units`."""
        return self.family.units(sigma, signal, noise)

    def step_scales(
        self, slope: Float[Array, "modes size"], curvature: Float[Array, "modes size"]
    ) -> tuple[Float[Array, "modes size"], Float[Array, "modes size"]]:
        """Delegate to `family.step_scales`."""
        return self.family.step_scales(slope, curvature)

    def rate(
        self,
        operator_decay: Float[Array, ""],
        power_decay: Float[Array, ""],
        noise_decay: Float[Array, ""],
    ) -> Float[Array, ""]:
        """Delegate to `family.rate`."""
        return self.family.rate(operator_decay, power_decay, noise_decay)
