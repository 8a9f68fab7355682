"""The means and second moments of training data, in one pass and constant memory."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple, cast

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from spectralreg._checks import check_squared_range, is_traced
from spectralreg._devices import get_batch_layout, make_sharded_function
from spectralreg._numerics import abs_squared, flatten_batch
from spectralreg.noise.base import Noise
from spectralreg.operators.linear_map import LinearMap

type MomentFunction = Callable[[Any, Array, Array | None], Moments]


class Moments(NamedTuple):
    """Second moments over the training set, with x = ⟨u, uₙ⟩ and e = ⟨f − Ku, vₙ⟩.

    Attributes:
        power: Π = E|x|².
        null_power: the mean energy of the images in the null space.
        error_power: E|e|², or None if the data are Ku.
        cross_power: Γ = Re E[x·ē], or None if the data are Ku.
    """

    power: Array
    null_power: Array
    error_power: Array | None
    cross_power: Array | None

    @classmethod
    def from_coefficients(cls, signal: Array, error: Array | None, null_power: Array) -> Moments:
        """Return the means over the first axis of `signal` x and `error` e."""
        power = abs_squared(signal).mean(axis=0)
        if error is None:
            return cls(power, null_power, None, None)
        return cls(
            power,
            null_power,
            *_compute_batch_mean((abs_squared(error), (signal * error.conj()).real)),
        )

    def smooth(self, half_width: float) -> Moments:
        """Apply `smooth_over_modes` to every sequence, which preserves Γ² ≤ ΠΔ."""
        if not half_width:
            return self
        return jax.tree.map(
            lambda p: smooth_over_modes(p, half_width) if p.ndim else p, self
        )._clip_powers()

    def _clip_powers(self) -> Moments:
        """Return the moments without the negative powers that cancellation can leave."""
        *powers, cross_power = self
        return Moments(*jax.tree.map(lambda power: power.clip(0), powers), cross_power)  # pyright: ignore[reportCallIssue]


@dataclass(frozen=True)
class Summary:
    """Statistics of `count` training pairs. `moments` are centered on `means`, if not None."""

    count: int
    moments: Moments
    means: tuple[Array, Array] | None
    noise_variance: Array | None


def summarize_pairs(
    operator: LinearMap,
    measure_moments: MomentFunction,
    pairs: Iterable[tuple[Array, Array | None]],
    noise: Noise | None,
    subtract_mean: bool,
    requires_contrast: bool = True,
) -> Summary:
    """Return the mean of `measure_moments` over the batches in `pairs`, in a single pass.

    With `requires_contrast`, as for training, constant images are pooled or rejected.
    """
    count, running_means, origin, extents = 0, None, None, (0.0, 0.0)
    noise_depends_on_data = noise is not None and noise.depends_on_data
    for images, data in pairs:
        if subtract_mean and origin is None:
            # An origin near the mean avoids cancellation when the moments are centered.
            origin = _compute_batch_mean((images, data))
        variance = None
        if noise is not None and noise_depends_on_data:
            variance = noise.variance(operator(images) if data is None else data)
            variance = variance.mean(axis=0) if variance.ndim else variance
        count += len(images)
        measure_shards = make_sharded_function(
            _center_moments(measure_moments), get_batch_layout(images), average=True
        )
        batch_means = *measure_shards((operator, origin), (images, data)), variance
        running_means, extents = _update_running_means(
            running_means, batch_means, extents, images, count
        )
        # Without blocking, asynchronous dispatch would queue all batches in memory.
        jax.block_until_ready(running_means)
    if running_means is None:
        raise ValueError(
            "images must not be empty, got no images. An iterator can be read only once."
        )
    max_magnitude, max_contrast = map(jnp.asarray, extents)
    check_squared_range(max_magnitude, "images")

    moments, mean_offset, variance = running_means
    if requires_contrast and not is_traced((moments, max_contrast)) and not max_contrast:
        moments = _handle_constant_images(moments, count)
    if noise is not None and not noise_depends_on_data:
        # This view needs no memory, and lets the noise have one level for each image.
        zeros = np.broadcast_to(np.zeros((), moments.power.dtype), (count, *operator.data_shape))
        variance = noise.variance(cast(Array, zeros))
    if origin is None:
        return Summary(count, moments, None, variance)
    if count < 2:
        raise ValueError(f"subtract_mean=True requires at least 2 images, got {count}.")
    offset_moments = measure_moments(operator, *jax.tree.map(lambda mean: mean[None], mean_offset))
    image_mean, data_mean = jax.tree.map(jnp.add, origin, mean_offset)
    means = image_mean, operator(image_mean) if data_mean is None else data_mean
    moments = jax.tree.map(jnp.subtract, moments, offset_moments)._clip_powers()
    if not is_traced(moments):
        _check_images_differ(moments, count, float(max_magnitude))
    return Summary(count, moments, means, variance)


def _handle_constant_images(moments: Moments, count: int) -> Moments:
    """Return moments under which no mode is taken as known to be zero."""
    power = np.asarray(moments.power)
    if power.min() > 1e-6 * power.max():
        return moments
    if count == 1:
        return moments._replace(power=jnp.maximum(moments.power, power.mean()))
    raise ValueError(
        f"images must have contrast, got {count} constant images, which do not determine Π. "
        "Pass images like those to be reconstructed."
    )


def _check_images_differ(moments: Moments, count: int, magnitude: float) -> None:
    round_off = (np.finfo(moments.power.dtype).eps * magnitude) ** 2
    if np.mean(np.asarray(moments.power)) <= 16 * round_off:
        raise ValueError(
            f"subtract_mean=True requires images that differ, got {count} whose data are equal. "
            "Pass other images, or use subtract_mean=False."
        )


@cache  # The same function object lets jit reuse its compilation.
def _center_moments(measure_moments: MomentFunction) -> Callable[[Any, Any], tuple[Moments, Any]]:
    """Return a function for the moments and the mean of a batch, both relative to an origin."""

    def measure_batch(shared: tuple[LinearMap, Any], pair: Any) -> tuple[Moments, Any]:
        operator, origin = shared
        if origin is None:
            return measure_moments(operator, *pair), None
        pair = jax.tree.map(jnp.subtract, pair, origin)
        return measure_moments(operator, *pair), _compute_batch_mean(pair)

    return measure_batch


@jax.jit
def _update_running_means(
    running_means: Any, batch_means: Any, extents: Any, images: Array, count: int
) -> Any:
    """Return the new means, and the largest magnitude and contrast within an image so far."""
    fraction, rows = len(images) / count, flatten_batch(jax.lax.stop_gradient(images))
    extents = jax.tree.map(jnp.maximum, extents, (abs(rows).max(), abs(rows - rows[:, :1]).max()))
    if running_means is None:
        return batch_means, extents
    return jax.tree.map(
        lambda mean, new: mean + fraction * (new - mean), running_means, batch_means
    ), extents


def smooth_over_modes(values: Array, half_width: float) -> Array:
    """Return the mean of `values` over the mode numbers n ± `half_width` · n."""
    index = np.arange(len(values))
    radius = (half_width * (index + 1)).astype(int)
    start, end = np.maximum(index - radius, 0), np.minimum(index + radius + 1, len(values))
    # Summed from the last mode, so that large low modes do not absorb small high ones.
    tail_sums = jnp.append(jax.lax.cumsum(values, reverse=True), 0)
    return (tail_sums[start] - tail_sums[end]) / jnp.asarray(end - start, values.dtype)


def _compute_batch_mean(batch: Any) -> Any:
    return jax.tree.map(lambda values: values.mean(axis=0), batch)
