"""Undersampled MRI: a masked Fourier transform."""

from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Shaped

from spectralreg._checks import ArrayLike, Shape
from spectralreg._serialization import register_saveable
from spectralreg.operators.diagonal import Diagonal, as_mask
from spectralreg.operators.masks import compute_frequency_radius
from spectralreg.operators.operator import Operator, compute_uniform_power
from spectralreg.operators.transforms import Transform


@register_saveable("transform.centered_fourier")
class CenteredFourierTransform(Transform):
    """The unitary DFT, with the zero frequency and the image's origin both at `size // 2`."""

    def apply(self, values: Array) -> Array:
        return _apply_centered(jnp.fft.fftn, values)

    def invert(self, coefficients: Array) -> Array:
        return _apply_centered(jnp.fft.ifftn, coefficients)

    def get_frequencies(self, shape: Shape) -> list[np.ndarray]:
        return [np.fft.fftshift(np.fft.fftfreq(size)) for size in shape]

    def compute_entry_power(self, powers: Array) -> Array:
        return compute_uniform_power(powers, powers.shape[1:])


def _apply_centered(transform: Any, values: Array) -> Array:
    axes = tuple(range(1, values.ndim))
    return jnp.fft.fftshift(
        transform(jnp.fft.ifftshift(values, axes), axes=axes, norm="ortho"), axes
    )


def masked_fourier(mask: Shaped[ArrayLike, "*image_shape"]) -> Operator:
    """Return the unitary Fourier transform, sampled where `mask` is not zero.

    The zero frequency and the origin of the image are both at `size // 2`. Reconstructions are
    complex.

    Args:
        mask: zeros and one other value, with one to three axes. `equispaced_mask` makes one.

    Returns:
        An operator with complex data in the shape of `mask`. Their masked entries are ignored.

    Raises:
        ValueError: if `mask` is all zero, or has more than one nonzero value or more than 3 axes.

    Examples:
        >>> operator = sr.masked_fourier(np.array([False, True, True, True]))
        >>> print(np.asarray(abs(operator(np.ones(4)))).round(3), operator.modes)
        [0. 0. 2. 0.] 3
    """
    mask = as_mask(mask)
    if mask.ndim > 3:
        raise ValueError(f"mask must have at most 3 axes, got shape {mask.shape}.")
    radii = compute_frequency_radius(mask.shape).ravel()
    return Diagonal.from_factors(mask, CenteredFourierTransform(), tie_keys=radii)
