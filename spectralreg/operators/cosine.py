"""The orthonormal cosine transform over all axes but the first.

`jax.scipy.fft.dct` uses complex FFTs. This one uses a real FFT of the even entries followed by the
odd entries in reverse order: Makhoul, A fast cosine transform in one and two dimensions (1980).
"""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from spectralreg._checks import Shape
from spectralreg._numerics import apply_to_real_and_imaginary, matmul
from spectralreg._serialization import register_saveable
from spectralreg.operators.transforms import Transform


@register_saveable("transform.cosine")
class CosineTransform(Transform):
    """The orthonormal DCT-II."""

    def apply(self, values: Array) -> Array:
        return apply_to_real_and_imaginary(_compute_dct, values)

    def invert(self, coefficients: Array) -> Array:
        return apply_to_real_and_imaginary(_compute_inverse_dct, coefficients)

    def compute_entry_power(self, powers: Array) -> Array:
        for size in powers.shape[1:]:
            k, position = jnp.indices((size, size), powers.dtype, sparse=True)
            squares = jnp.where(k > 0, 1 + jnp.cos(jnp.pi * k * (2 * position + 1) / size), 1)
            powers = matmul(jnp.moveaxis(powers, 1, -1), squares / size)
        return powers

    def get_frequencies(self, shape: Shape) -> list[np.ndarray]:
        return [np.arange(size) / (2 * size) for size in shape]


def _compute_dct(values: Array) -> Array:
    for size in values.shape[1:]:
        values = jnp.moveaxis(values, 1, -1)
        reordered = jnp.concatenate([values[..., ::2], values[..., 1::2][..., ::-1]], axis=-1)
        z = jnp.fft.rfft(reordered)
        z *= _compute_twiddle_factors(size).astype(z.dtype)
        values = jnp.concatenate([z.real, -z.imag[..., 1 : (size + 1) // 2][..., ::-1]], axis=-1)
    return values


def _compute_inverse_dct(values: Array) -> Array:
    for size in values.shape[1:]:
        values, half_size = jnp.moveaxis(values, 1, -1), size // 2
        tail = values[..., ::-1][..., :half_size]
        mirrored = jnp.concatenate([0 * values[..., :1], tail], axis=-1)
        z = jax.lax.complex(values[..., : half_size + 1], -mirrored)
        reordered = jnp.fft.irfft(z * (1 / _compute_twiddle_factors(size)).astype(z.dtype), size)
        index = np.arange(size)
        values = reordered[..., np.where(index % 2, size - 1 - index // 2, index // 2)]
    return values


def _compute_twiddle_factors(size: int) -> np.ndarray:
    k = np.arange(size // 2 + 1)
    return np.exp(-0.5j * np.pi * k / size) * np.sqrt(np.where(k, 2, 1) / size)
