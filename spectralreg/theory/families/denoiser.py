"""The base class of the families that use a learned denoiser."""

import jax.numpy as jnp
from jax import Array
from jaxtyping import Float, Inexact

from spectralreg._numerics import abs_squared
from spectralreg.theory.families.base import Family, compute_antithetic_mean, compute_max_abs
from spectralreg.theory.spectra import Spectra


class LearnedDenoiser(Family):
    """A family that learns the linear denoiser d = Π/(Π + Δ′), independently of the operator.

    Training adds the noise times `noise_scale` to the images, so Δ′ = `noise_scale`² · Δ. The
    parameters are d and the noise estimator 1 − d. Both are fitted, because either can be too small
    to compute from the other.
    """

    noise_scale: Float[Array, ""]

    def compute_image_noise_power(self, spectra: Spectra) -> Float[Array, "*batch modes"]:
        """Return Δ′ = `noise_scale`² · Δ, the power of the training noise."""
        return self.noise_scale**2 * spectra.noise_power

    def loss(
        self,
        parameters: Float[Array, " 2"],
        sigma: Float[Array, ""],
        signal: Inexact[Array, " count"],
        noise: Inexact[Array, " count"],
    ) -> Float[Array, ""]:
        """Return the sum of the mean squared errors of the image and noise estimates."""

        def compute_error(image: Array, noise: Array) -> Array:
            noisy = image + noise
            image_estimate, noise_estimate = parameters[0] * noisy, parameters[1] * noisy
            errors = abs_squared(image - image_estimate) + abs_squared(noise - noise_estimate)
            return errors.mean()

        return compute_antithetic_mean(compute_error, signal, self.noise_scale * noise)

    def start(
        self, signal: Inexact[Array, " count"], noise: Inexact[Array, " count"]
    ) -> Float[Array, " 2"]:
        """Return zeros for d and for the noise estimator."""
        return jnp.zeros(2, signal.real.dtype)

    def units(
        self,
        sigma: Float[Array, ""],
        signal: Inexact[Array, " count"],
        noise: Inexact[Array, " count"],
    ) -> tuple[Float[Array, ""], Float[Array, ""]]:
        """Return max(max |x|, `noise_scale` · max |e|) for both the images and the data."""
        # The two units are equal, because the noise is added to the images.
        unit = jnp.maximum(compute_max_abs(signal), self.noise_scale * compute_max_abs(noise))
        return unit, unit
