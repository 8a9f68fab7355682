"""Post-processing by a U-Net."""

from jax import Array
from jaxtyping import PRNGKeyArray

from spectralreg._checks import as_positive_integer
from spectralreg._serialization import register_saveable
from spectralreg.nonlinear.networks.base import SAVED_NETWORK_FIELDS, Network
from spectralreg.nonlinear.networks.layers import (
    UNetBlock,
    compute_unet_widths,
    from_channels,
    make_generator,
    to_channels,
)
from spectralreg.nonlinear.normalized import NormalizedMap
from spectralreg.operators.linear_map import LinearMap


@register_saveable("network.unet", *SAVED_NETWORK_FIELDS, constructor="_restore")
class UNet(Network):
    """FBP followed by a residual U-Net, trained on pairs of images and simulated data.

    If `operator` has no FBP, the initial estimate is a weakly damped least-squares solution.

    Jin, McCann, Froustey and Unser, Deep convolutional neural network for inverse problems in
    imaging (2017).

    Args:
        key: the random key for the initial weights.
        operator: K, for 2-D images.
        width: the number of channels at full resolution.

    Raises:
        ValueError: if the images are not 2-D, or `width` is not a positive integer.

    Examples:
        >>> key, operator = jax.random.key(0), sr.inpainting(np.eye(4))
        >>> network = nonlinear.UNet(key, operator, width=2)
        >>> images, noise = np.ones((2, 4, 4)), sr.WhiteNoise(0.1)
        >>> network = nonlinear.train(key, network, images, noise, steps=2, progress=False)
        >>> print(network(operator(images)).shape)
        (2, 4, 4)
    """

    def __init__(self, key: PRNGKeyArray, operator: LinearMap, *, width: int = 32) -> None:
        super().__init__(operator)
        widths = compute_unet_widths(as_positive_integer(width, "width"))
        self.layers = UNetBlock.initialize(
            make_generator(key), self.channels, self.channels, widths
        )

    def _reconstruct(self, normalized: NormalizedMap, data: Array) -> Array:
        estimate = self._compute_initial_estimate(normalized, data)
        return estimate + from_channels(self.layers(to_channels(estimate)), estimate)
