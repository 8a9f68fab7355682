"""Analyze any reconstruction method in the singular basis of its operator."""

from collections.abc import Callable, Iterable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Float, Inexact, PRNGKeyArray, Shaped

from spectralreg._batches import iterate_batches
from spectralreg._checks import ArrayLike, as_positive_integer
from spectralreg._gradients import require_concrete
from spectralreg._numerics import abs_squared, replace_nonpositive
from spectralreg._record import Record
from spectralreg.evaluation.methods import apply_method
from spectralreg.noise.base import Noise, check_noise
from spectralreg.operators.operator import Operator, check_operator
from spectralreg.theory.spectra import Spectra

_BATCH_ENTRIES = 2**18


class Probe(Record):
    """The result of `probe`: statistics of a method's output in each mode and in the null space.

    Attributes:
        spectra: σ, and the empirical Π, Δ and null power of the images and the simulated noise.
        filter: the real g that predicts the output coefficients from the data coefficients with the
            least squared error.
        reconstructed_power: Π̃, the power of the output in each mode.
        bias: the squared bias of each mode. The estimate is unbiased, so it can be negative near
            zero.
        variance: the unbiased variance of each mode over the noise. `bias + variance` is the mode's
            mean squared error.
        unexplained: the fraction of the output energy that no diagonal filter explains.
        unexplained_per_mode: that fraction within each mode.
        null_power: the output energy in the null space, which the data do not constrain.
        null_error: the squared error in the null space. For zero output it is `spectra.null_power`.
        null_example: the null-space component of the first reconstruction.
    """

    spectra: Spectra
    filter: Float[Array, " modes"]
    reconstructed_power: Float[Array, " modes"]
    bias: Float[Array, " modes"]
    variance: Float[Array, " modes"]
    unexplained: Float[Array, ""]
    unexplained_per_mode: Float[Array, " modes"]
    null_power: Float[Array, ""]
    null_error: Float[Array, ""]
    null_example: Inexact[Array, "*image_shape"]


def probe(
    key: PRNGKeyArray,
    method: Callable[[Any], Any],
    operator: Operator,
    images: Shaped[ArrayLike, " ..."] | Iterable[Shaped[ArrayLike, " ..."]],
    noise: Noise,
    *,
    draws: int = 2,
) -> Probe:
    """Simulate data from `images`, reconstruct them with `method`, and analyze the output by mode.

    Args:
        key: the random key for the noise.
        method: a function from a NumPy array of shape (count, *data_shape) to images of shape
            (count, *image_shape). It need not be linear or written in JAX.
        operator: K, with its SVD.
        images: images of shape (*batch, *image_shape), or an iterable of such batches. They are
            read once, in constant memory.
        noise: the noise model.
        draws: the number of noise realizations per image. Separating bias from variance requires 2.

    Returns:
        The effective filter, the bias and variance of each mode, and the null-space statistics.

    Raises:
        TypeError: if `operator` has no SVD, or `noise` is not a noise model.
        ValueError: if `draws` is less than 2, `images` is empty, or `images` or the output of
            `method` is not finite or of the wrong shape.

    Examples:
        >>> operator, noise = sr.diagonal(np.array([2.0, 1.0])), sr.WhiteNoise(0.1)
        >>> result = sr.probe(jax.random.key(0), lambda f: f / 4, operator, np.ones((3, 2)), noise)
        >>> print(np.asarray(result.filter).round(3))
        [0.25 0.25]
    """
    check_operator(operator)
    check_noise(noise)
    if as_positive_integer(draws, "draws") < 2:
        raise ValueError(f"draws must be at least 2 to estimate the variance, got {draws}.")
    count, totals, example = 0, {}, None
    require_concrete("probe", operator=operator, images=images, noise=noise)
    for batch in iterate_batches(images, operator.image_shape, entries=_BATCH_ENTRIES):
        clean_data, keys = operator(batch), jax.random.split(jax.random.fold_in(key, count), draws)
        data = jnp.stack([noise.corrupt(subkey, clean_data) for subkey in keys])
        outputs = jnp.stack([apply_method(method, noisy, batch.shape, "method") for noisy in data])
        sums, null_component = _sum_statistics(operator, batch, data, outputs)
        example = null_component if example is None else example
        totals = {
            name: totals.get(name, 0) + np.asarray(value, float) for name, value in sums.items()
        }
        count += len(batch)
    if example is None:
        raise ValueError("images must not be empty, got no images.")

    means = {name: jnp.asarray(total / count) for name, total in totals.items()}
    g, power = means["product"] / replace_nonpositive(means["data"]), means["output"]
    unexplained_power = (power - g * means["product"]).clip(0)
    return Probe(
        Spectra(operator.singular_values, means["image"], means["noise"], means["null_image"]),
        g,
        power,
        means["error"] - means["variance"],
        means["variance"],
        (unexplained_power.sum() + means["null_output"])
        / replace_nonpositive(power.sum() + means["null_output"]),
        unexplained_power / replace_nonpositive(power),
        means["null_output"],
        means["null_error"],
        example,
    )


@jax.jit
def _sum_statistics(
    operator: Operator, images: Array, data: Array, outputs: Array
) -> tuple[dict[str, Array], Array]:
    """Return the statistics summed over `images`, and the first output's null-space component.

    Each statistic is first averaged over the noise realizations, axis 0 of `data` and `outputs`.
    """
    x, y = operator.image_coefficients(images), operator.image_coefficients(outputs)
    f = operator.data_coefficients(data)
    image_null_component = images - operator.image_from(x)
    output_null_component = outputs - operator.image_from(y)
    per_mode = {
        "image": abs_squared(x[None]),
        "noise": abs_squared(f - operator.singular_values * x),
        "data": abs_squared(f),
        "output": abs_squared(y),
        "product": (y * f.conj()).real,
        "error": abs_squared(y - x),
        "variance": y.var(axis=0, ddof=1, keepdims=True),
    }
    null_components = {
        "null_image": image_null_component[None],
        "null_output": output_null_component,
        "null_error": output_null_component - image_null_component,
    }
    sums = {name: values.mean(axis=0).sum(axis=0) for name, values in per_mode.items()}
    sums |= {
        name: abs_squared(values).mean(axis=0).sum() for name, values in null_components.items()
    }
    return sums, output_null_component[0, 0]
