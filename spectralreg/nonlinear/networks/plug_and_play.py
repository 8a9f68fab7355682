"""Plug-and-play reconstruction, in which a trained denoiser replaces a proximal map."""

from typing import Self

import jax
import jax.numpy as jnp
from jax import Array
from jaxtyping import Float, Inexact, PRNGKeyArray

from spectralreg._checks import as_positive_integer
from spectralreg._numerics import abs_squared
from spectralreg._serialization import register_saveable
from spectralreg.nonlinear.linear_steps import solve_damped_least_squares
from spectralreg.nonlinear.networks.base import SAVED_NETWORK_FIELDS, Prior
from spectralreg.nonlinear.networks.layers import (
    UNetBlock,
    compute_unet_widths,
    from_channels,
    make_generator,
    to_channels,
)
from spectralreg.nonlinear.normalized import NormalizedMap
from spectralreg.nonlinear.penalties import broadcast_per_row
from spectralreg.operators.linear_map import LinearMap

# The denoiser's noise levels, as fractions of the maximum pixel magnitude.
_MAX_NOISE_LEVEL, _MIN_NOISE_LEVEL = 0.3, 0.03
_ITERATIONS = 30


@register_saveable("network.plug_and_play", *SAVED_NETWORK_FIELDS, "alpha", constructor="_restore")
class PlugAndPlay(Prior):
    """Half-quadratic splitting with a U-Net that is trained to remove white noise from images.

    It alternates between denoising at a decreasing level s, which gives z, and minimizing
    ‖Ku − f‖² + (α/s²)‖u − z‖². There is no convergence guarantee.

    Zhang et al., Plug-and-play image restoration with deep denoiser prior (2021).

    Args:
        key: the random key for the initial weights.
        operator: K, for 2-D images.
        width: the number of channels of the U-Net at full resolution.

    Attributes:
        alpha: α. The first training sets it to the noise variance. Tune it with `with_alpha`.

    Raises:
        ValueError: if the images are not 2-D, or `width` is not a positive integer.

    Examples:
        >>> key, operator = jax.random.key(0), sr.inpainting(np.ones((4, 4)))
        >>> network = nonlinear.PlugAndPlay(key, operator, width=2)
        >>> images, noise = np.ones((64, 4, 4)), sr.WhiteNoise(0.1)
        >>> network = nonlinear.train(key, network, images, noise, steps=2, progress=False)
        >>> print(f"{network.alpha:.2f}")
        0.01
    """

    def __init__(self, key: PRNGKeyArray, operator: LinearMap, *, width: int = 32) -> None:
        super().__init__(operator)
        widths = compute_unet_widths(as_positive_integer(width, "width"))
        self.layers = UNetBlock.initialize(
            make_generator(key), self.channels + 1, self.channels, widths
        )

    def calibrate_hyperparameters(
        self,
        images: Inexact[Array, "batch height width"],
        noise: Inexact[Array, " batch *data_shape"],
    ) -> Self:
        """Return a copy with `unit` set from `images`, and `alpha` the mean square of `noise`."""
        network = super().calibrate_hyperparameters(images, noise)
        return network.with_alpha(abs_squared(noise).mean())

    def _denoise_images(self, images: Array, levels: Array) -> Array:
        channels = to_channels(images)
        level_map = jnp.broadcast_to(
            broadcast_per_row(levels / _MAX_NOISE_LEVEL, channels), (*images.shape, 1)
        )
        return images + from_channels(
            self.layers(jnp.concatenate([channels, level_map], -1)), images
        )

    def compute_loss(
        self,
        key: PRNGKeyArray,
        normalized: NormalizedMap,
        images: Inexact[Array, "batch height width"],
        data: Inexact[Array, " batch *data_shape"],
    ) -> Float[Array, ""]:
        """Return the denoising MSE relative to the noise variance, at log-uniform noise levels."""
        level_key, noise_key = jax.random.split(key)
        exponents = jax.random.uniform(level_key, (len(images),))
        levels = _MIN_NOISE_LEVEL * (_MAX_NOISE_LEVEL / _MIN_NOISE_LEVEL) ** exponents
        std = broadcast_per_row(levels, images)
        noisy = images + std * jax.random.normal(noise_key, images.shape, images.dtype)
        return abs_squared((self._denoise_images(noisy, levels) - images) / std).mean()

    def _reconstruct(self, normalized: NormalizedMap, data: Array) -> Array:
        weight = self.alpha / (self.norm * self._unit) ** 2

        def take_step(carry: tuple[Array, Array], level: Array) -> tuple[tuple[Array, Array], None]:
            images, denoised = carry
            images = solve_damped_least_squares(
                normalized, data, denoised, weight / level**2, images, steps=12
            )
            return (images, self._denoise_images(images, level[None])), None

        estimate = self._compute_initial_estimate(normalized, data)
        levels = jnp.geomspace(_MAX_NOISE_LEVEL, _MIN_NOISE_LEVEL, _ITERATIONS)
        initial_carry = estimate, self._denoise_images(estimate, levels[:1])
        return jax.lax.scan(take_step, initial_carry, levels)[0][1]
