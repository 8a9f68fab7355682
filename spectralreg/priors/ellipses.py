"""Random images of ellipses."""

from collections.abc import Sequence
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import scipy.special
from jax import Array
from jaxtyping import Float, PRNGKeyArray

from spectralreg._checks import Shape, as_positive_integer, as_shape, require_memory
from spectralreg._gradients import require_concrete

_MEAN_ELLIPSE_COUNT = 10
# A Poisson(10) variate exceeds this with probability 2e-13.
_MAX_ELLIPSE_COUNT = 40


def ellipses(
    key: PRNGKeyArray,
    count: int,
    image_shape: Sequence[int] = (64, 64),
    *,
    sizes: tuple[float, float] = (0.05, 0.2),
) -> Float[Array, "count height width"]:
    """Generate random images of overlapping ellipses, as in Kabri et al., arXiv:2212.07786.

    The number of ellipses in an image has the distribution Poisson(10). Their opacities are uniform
    in [0.1, 1], and overlaps combine as 1 − ∏(1 − opacity).

    Args:
        key: the random key. The same `key` gives the same ellipses at every resolution.
        count: the number of images.
        image_shape: the height and the width in pixels.
        sizes: the minimum and the maximum length of a full axis of an ellipse, as fractions of the
            image size. The lengths are uniform in this interval.

    Returns:
        The images, with values in [0, 1].

    Raises:
        ValueError: if `count` or an entry of `image_shape` is not a positive integer, if
            `image_shape` does not have two entries, if 0 < `sizes[0]` ≤ `sizes[1]` ≤ 1 does not
            hold, or if the images exceed the installed memory.

    Examples:
        >>> images = sr.ellipses(jax.random.key(0), 3, (16, 24))
        >>> print(images.shape, images.min(), images.max() <= 1)
        (3, 16, 24) 0.0 True
    """
    shape = as_shape(image_shape, "image_shape", axes=2)
    count = as_positive_integer(count, "count")
    byte_count = 4 * count * shape[0] * shape[1]
    require_memory(byte_count, f"A stack of {count:,} images", "Generate them in batches.")
    require_concrete("ellipses", sizes=sizes)
    if not 0 < sizes[0] <= sizes[1] <= 1:
        raise ValueError(f"sizes must satisfy 0 < sizes[0] <= sizes[1] <= 1, got {sizes}.")
    return _generate_ellipses(key, count, shape, *sizes)


@partial(jax.jit, static_argnames=("count", "shape"))
def _generate_ellipses(
    key: Array, count: int, shape: Shape, min_size: float, max_size: float
) -> Array:
    # The variates are float32, so that `key` gives the same images in both precisions.
    uniform = jax.random.uniform(key, (count, _MAX_ELLIPSE_COUNT + 1, 6), jnp.float32).astype(float)
    cumulative = scipy.special.pdtr(np.arange(_MAX_ELLIPSE_COUNT), _MEAN_ELLIPSE_COUNT)
    ellipse_counts = (uniform[:, 0, :1] > cumulative[None]).sum(axis=1)
    size_a, size_b, rotation, opacity, direction, distance = jnp.moveaxis(uniform[:, 1:], -1, 0)

    a, b = ((min_size + (max_size - min_size) * fraction) / 2 for fraction in (size_a, size_b))
    cos, sin = jnp.cos(jnp.pi * rotation), jnp.sin(jnp.pi * rotation)
    free_width = 1 - 2 * jnp.hypot(a * cos, b * sin)
    free_height = 1 - 2 * jnp.hypot(a * sin, b * cos)
    center_x = 0.3 * distance * jnp.cos(2 * jnp.pi * direction) * free_width
    center_y = 0.3 * distance * jnp.sin(2 * jnp.pi * direction) * free_height
    transparency = 1 - (0.1 + 0.9 * opacity)
    parameters = jnp.stack(
        [center_x, center_y, cos / a, sin / a, -sin / b, cos / b, transparency], axis=-1
    )
    y, x = jnp.meshgrid(*((jnp.arange(n) + 0.5) / n - 0.5 for n in shape), indexing="ij")

    def render_image(image_parameters: tuple[Array, Array]) -> Array:
        ellipse_count, rows = image_parameters

        def composite_ellipse(index: int, transmittance: Array) -> Array:
            center_x, center_y, xx, xy, yx, yy, transparency = rows[index]
            dx, dy = x - center_x, y - center_y
            is_inside = (xx * dx + xy * dy) ** 2 + (yx * dx + yy * dy) ** 2 <= 1
            return jnp.where(is_inside, transmittance * transparency, transmittance)

        return 1 - jax.lax.fori_loop(0, ellipse_count, composite_ellipse, jnp.ones(shape))

    return jax.lax.map(render_image, (ellipse_counts, parameters))
