"""Plausible detail finer than the pixels of training images."""

import jax
import jax.numpy as jnp
from jax import Array


@jax.jit(static_argnames="factor")
def sharpen_edges(images: Array, factor: int) -> Array:
    """Return a batch of real images `factor` times finer, whose block means are `images`.

    Each fine pixel takes the nearer of the extremes of its coarse neighborhood. So a blurred edge
    becomes a step, whose sinogram differs from that of the pixels as a real object's does.
    """
    count, height, width = images.shape

    def repeat_pixels(values: Array) -> Array:
        return values.repeat(factor, axis=1).repeat(factor, axis=2)

    low, high = (
        repeat_pixels(jax.lax.reduce_window(images, start, reduce, (1, 3, 3), (1, 1, 1), "SAME"))
        for start, reduce in ((jnp.inf, jax.lax.min), (-jnp.inf, jax.lax.max))
    )
    smooth = jax.image.resize(images, low.shape, "linear")
    fine = jnp.where(2 * smooth > low + high, high, low)
    means = fine.reshape(count, height, factor, width, factor).mean(axis=(2, 4))
    return fine + repeat_pixels(images - means)
