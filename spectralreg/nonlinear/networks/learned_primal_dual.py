"""An unrolled primal-dual method whose steps are small networks."""

import jax.numpy as jnp
from jax import Array
from jaxtyping import PRNGKeyArray

from spectralreg._checks import as_positive_integer
from spectralreg._serialization import register_saveable
from spectralreg.nonlinear.networks.base import SAVED_NETWORK_FIELDS, Network
from spectralreg.nonlinear.networks.layers import Stack, from_channels, make_generator, to_channels
from spectralreg.nonlinear.normalized import NormalizedMap
from spectralreg.operators.linear_map import LinearMap

_STATE_CHANNELS = 5
# With ‖K‖ = 1, both K and K* attenuate fine details. Compensating for that speeds up training.
_GAIN = 8


@register_saveable("network.primal_dual", *SAVED_NETWORK_FIELDS, constructor="_restore")
class LearnedPrimalDual(Network):
    """An unrolled primal-dual network, trained on pairs of images and simulated data.

    Each block applies one CNN in data space and one in image space. The initial estimate is that of
    `UNet`.

    Adler and Öktem, Learned primal-dual reconstruction (2018).

    Args:
        key: the random key for the initial weights.
        operator: K, for 2-D images and 2-D data.
        iterations: the number of blocks.
        width: the number of hidden channels in image space. Data space uses half as many.

    Raises:
        ValueError: if the images or the data are not 2-D, or `iterations` or `width` is not a
            positive integer.

    Examples:
        >>> key, operator = jax.random.key(0), sr.inpainting(np.eye(4))
        >>> network = nonlinear.LearnedPrimalDual(key, operator, iterations=1, width=2)
        >>> images, noise = np.ones((2, 4, 4)), sr.WhiteNoise(0.1)
        >>> network = nonlinear.train(key, network, images, noise, steps=2, progress=False)
        >>> print(network.parameter_count, network(operator(images)).shape)
        357 (2, 4, 4)
    """

    def __init__(
        self, key: PRNGKeyArray, operator: LinearMap, *, iterations: int = 6, width: int = 32
    ) -> None:
        super().__init__(operator)
        if len(operator.data_shape) != 2:
            raise ValueError(f"operator.data_shape must have 2 axes, got {operator.data_shape}.")
        generator, width = make_generator(key), as_positive_integer(width, "width")
        dual_widths = _STATE_CHANNELS + 2 * self.channels, -(-width // 2), _STATE_CHANNELS
        primal_widths = _STATE_CHANNELS + self.channels, width, width, _STATE_CHANNELS
        self.layers = tuple(
            (
                Stack.initialize(generator, dual_widths, 0.5),
                Stack.initialize(generator, primal_widths, 0.02),
            )
            for _ in range(as_positive_integer(iterations, "iterations"))
        )

    def _reconstruct(self, normalized: NormalizedMap, data: Array) -> Array:
        estimate = self._compute_initial_estimate(normalized, data)
        primal = jnp.tile(to_channels(estimate), _STATE_CHANNELS)[..., :_STATE_CHANNELS]
        dual = jnp.zeros((*data.shape, _STATE_CHANNELS), primal.dtype)
        for dual_block, primal_block in self.layers:
            residual = _GAIN * (normalized(from_channels(primal, estimate)) - data)
            dual += dual_block(jnp.concatenate([dual, *map(to_channels, (residual, data))], -1))
            backprojection = _GAIN * normalized.adjoint(from_channels(dual, data))
            primal += primal_block(jnp.concatenate([primal, to_channels(backprojection)], -1))
        return from_channels(primal, estimate)
