"""Convolutional layers on arrays of shape (batch, height, width, channel).

The layers of Equinox use the channels-first layout instead.
"""

import math
from collections.abc import Sequence
from itertools import pairwise

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from numpy.random import Generator

from spectralreg._serialization import register_saveable


def make_generator(key: Array) -> Generator:
    """Return a NumPy generator for initial weights. JAX's would compile for a second per shape."""
    return np.random.default_rng(np.asarray(jax.random.key_data(key)))


@register_saveable("network.convolution", "weight", "bias")
class Convolution(eqx.Module):
    """A 3×3 convolution with zero padding."""

    weight: Array
    bias: Array

    @classmethod
    def initialize(
        cls, generator: Generator, input_channels: int, output_channels: int, gain: float = 1.0
    ) -> Convolution:
        std = gain * math.sqrt(2 / (9 * input_channels))
        weight = generator.normal(0, std, (3, 3, input_channels, output_channels))
        return cls(*jax.device_put((weight, np.zeros(output_channels))))

    def __call__(self, values: Array, *, positive: bool = False) -> Array:
        weight = (abs(self.weight) if positive else self.weight).astype(values.dtype)
        layout = "NHWC", "HWIO", "NHWC"
        outputs = jax.lax.conv_general_dilated(
            values, weight, (1, 1), "SAME", dimension_numbers=layout, precision="highest"
        )
        return outputs + self.bias.astype(values.dtype)


@register_saveable("network.stack", "convolutions")
class Stack(eqx.Module):
    """Convolutions separated by ReLUs. `gain` scales the last layer's initial weights."""

    convolutions: tuple[Convolution, ...]

    @classmethod
    def initialize(cls, generator: Generator, widths: Sequence[int], gain: float = 1.0) -> Stack:
        gains = [1.0] * (len(widths) - 2) + [gain]
        parts = zip(pairwise(widths), gains, strict=True)
        return cls(tuple(Convolution.initialize(generator, *pair, gain) for pair, gain in parts))

    def __call__(self, values: Array) -> Array:
        for convolution in self.convolutions[:-1]:
            values = jax.nn.relu(convolution(values))
        return self.convolutions[-1](values)


@register_saveable("network.unet_block", "down", "inner", "up")
class UNetBlock(eqx.Module):
    """One U-Net level for any image size: `down`, then `inner` at half resolution, then `up`."""

    down: Stack
    inner: "UNetBlock | None"
    up: Stack

    @classmethod
    def initialize(
        cls,
        generator: Generator,
        input_channels: int,
        output_channels: int,
        widths: Sequence[int],
        gain: float = 0.0,
    ) -> UNetBlock:
        width, *inner_widths = widths
        return cls(
            Stack.initialize(generator, (input_channels, width, width)),
            cls.initialize(generator, width, width, inner_widths, 0.5) if inner_widths else None,
            Stack.initialize(
                generator,
                (width, width, output_channels) if inner_widths else (width, output_channels),
                gain,
            ),
        )

    def __call__(self, values: Array) -> Array:
        values = jax.nn.relu(self.down(values))
        if self.inner is not None:
            batch_size, height, width, channels = values.shape
            padded = jnp.pad(values, ((0, 0), (0, height % 2), (0, width % 2), (0, 0)), "edge")
            blocks = padded.reshape(
                batch_size, padded.shape[1] // 2, 2, padded.shape[2] // 2, 2, channels
            )
            coarse = self.inner(sum(blocks[:, :, i, :, j] for i in (0, 1) for j in (0, 1)) / 4)  # pyright: ignore[reportArgumentType]
            values += coarse.repeat(2, axis=1).repeat(2, axis=2)[:, :height, :width]
        return self.up(values)


def compute_unet_widths(width: int) -> tuple[int, ...]:
    return width, 3 * width // 2, 2 * width


def to_channels(values: Array) -> Array:
    """Append a channel axis: of length 1 for real `values`, and 2 for complex ones."""
    parts = (values.real, values.imag) if jnp.iscomplexobj(values) else (values,)
    return jnp.stack(parts, axis=-1)


def from_channels(channels: Array, like: Array) -> Array:
    """Invert `to_channels`, ignoring additional channels. The result is complex if `like` is."""
    first = channels[..., 0]
    return jax.lax.complex(first, channels[..., 1]) if jnp.iscomplexobj(like) else first
