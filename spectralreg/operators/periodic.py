"""Periodic convolution with a real kernel, in a real Fourier basis."""

import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from spectralreg._checks import Shape, get_array_namespace, get_working_dtype
from spectralreg._numerics import apply_to_real_and_imaginary, flatten_batch
from spectralreg._serialization import register_saveable
from spectralreg.operators.linear_map import LinearMap
from spectralreg.operators.modes import (
    ModeOrder,
    compute_frequency_coordinates,
    compute_transform_cutoff,
    sort_slots,
)
from spectralreg.operators.operator import Operator, compute_uniform_power


@register_saveable("operator.periodic", "image_shape", "singular_values", "slots", "gain", "phase")
class Periodic(Operator):
    """A periodic convolution in the Hartley basis, cos + sin. The vₙ include the kernel's phase.

    With z the half spectrum of a real FFT, the coefficients at k and −k are Re z ∓ Im z. They form
    the two rows of the slots, and each such pair is one of the `groups`.
    """

    slots: Array
    slot_modes: Array
    gain: Array
    phase: Array

    def __init__(
        self, image_shape: Shape, singular_values: Array, slots: Any, gain: Array, phase: Array
    ) -> None:
        xp = get_array_namespace(slots)
        opposite, slot_frequencies = map(xp.asarray, _index_frequencies(image_shape))
        frequencies = slot_frequencies[xp.asarray(slots)]
        modes = xp.asarray(ModeOrder(frequencies, len(opposite)).modes)
        groups = xp.minimum(modes[frequencies], modes[opposite[frequencies]])
        self.image_shape = self.data_shape = image_shape
        self.singular_values, self.gain, self.phase = singular_values, gain, phase
        indices = jax.device_put((groups, slots, modes[slot_frequencies]))
        self.groups, self.slots, self.slot_modes = indices

    @classmethod
    def from_half_spectrum(cls, transfer: Any, shape: Shape) -> Periodic:
        """Return the convolution whose kernel has the real FFT `transfer`."""
        xp, dtype = get_array_namespace(transfer), get_working_dtype()
        transfer = xp.asarray(transfer)
        opposite, slot_frequencies = _index_frequencies(shape)
        frequency_slots = np.empty_like(opposite)
        frequency_slots[slot_frequencies] = np.arange(len(slot_frequencies))
        gain = abs(transfer)[None]
        phase = transfer / xp.where(gain > 0, gain, 1)

        sigma = gain.ravel()[frequency_slots % gain.size]
        sigma = (sigma + sigma[opposite]) / 2
        frequencies = sort_slots(sigma, compute_transform_cutoff(sigma))
        return cls(
            shape,
            jax.device_put(sigma[frequencies].astype(dtype)),
            xp.asarray(frequency_slots)[frequencies],
            jax.device_put(gain.astype(dtype)),
            jax.device_put(phase.astype(np.result_type(dtype, np.complex64))),
        )

    def get_mode_coordinates(self) -> list[np.ndarray]:
        flat_indices = _index_frequencies(self.image_shape)[1][np.asarray(self.slots)]
        fractions = np.array(np.unravel_index(flat_indices, self.image_shape)).T / self.image_shape
        return compute_frequency_coordinates(np.minimum(fractions, 1 - fractions).T)

    def _compose(self, inner: LinearMap) -> LinearMap:
        if isinstance(inner, Periodic):
            transfer = self.gain * self.phase * inner.gain * inner.phase
            return self.from_half_spectrum(transfer[0], self.image_shape)
        return super()._compose(inner)

    def _forward(self, images: Array) -> Array:
        return self._apply_transfer(self.gain * self.phase, images)

    def _adjoint(self, data: Array) -> Array:
        return self._apply_transfer(self.gain * self.phase.conj(), data)

    def _apply_transfer(self, transfer: Array, values: Array) -> Array:
        return apply_to_real_and_imaginary(
            lambda part: self._invert_fft(self._compute_fft(part) * transfer), values
        )

    def _image_coefficients(self, images: Array) -> Array:
        return apply_to_real_and_imaginary(
            lambda part: self._to_modes(self._compute_fft(part)), images
        )

    def _data_coefficients(self, data: Array) -> Array:
        return apply_to_real_and_imaginary(
            lambda part: self._to_modes(self._compute_fft(part) * self.phase.conj()), data
        )

    def _image_from(self, coefficients: Array) -> Array:
        return apply_to_real_and_imaginary(
            lambda part: self._invert_fft(self._to_spectrum(part)), coefficients
        )

    def _data_from(self, coefficients: Array) -> Array:
        return apply_to_real_and_imaginary(
            lambda c: self._invert_fft(self._to_spectrum(c) * self.phase), coefficients
        )

    def _filter_data(self, g: Array, data: Array) -> Array:
        if g.ndim > 1 or jnp.iscomplexobj(g) or jnp.iscomplexobj(data):
            return super()._filter_data(g, data)
        # Permuting `g` once is cheaper than permuting the spectrum of each image twice.
        plus, minus = self._to_slot_rows(g[None])
        z = self._compute_fft(data.reshape(-1, *self.data_shape)) * self.phase.conj()
        filtered = _assemble_spectrum(plus * (z.real - z.imag), minus * (z.real + z.imag))
        return self._invert_fft(filtered).reshape(data.shape)

    def _pixel_power(self, powers: Array) -> Array:
        # The squares of a pair of Hartley functions sum to a constant.
        return compute_uniform_power(powers, self.image_shape)

    _data_power = _pixel_power

    def _compute_fft(self, images: Array) -> Array:
        return jnp.fft.rfftn(images, axes=range(1, images.ndim)) * self._sqrt_pixel_count**-1

    def _invert_fft(self, spectrum: Array) -> Array:
        # XLA fuses this scaling with the preceding operation. `norm="ortho"` would add a pass.
        scaled = spectrum * self._sqrt_pixel_count
        return jnp.fft.irfftn(scaled, self.image_shape, range(1, spectrum.ndim))

    @property
    def _sqrt_pixel_count(self) -> float:
        return math.sqrt(math.prod(self.image_shape))

    def _to_slot_rows(self, coefficients: Array) -> list[Array]:
        rows = self.slot_modes.reshape(2, *self.phase.shape[1:])
        return [jnp.take(coefficients, row, axis=1, mode="fill", fill_value=0) for row in rows]

    def _to_modes(self, z: Array) -> Array:
        slots = flatten_batch(jnp.stack([z.real - z.imag, z.real + z.imag], axis=1))
        return jnp.take(slots, self.slots, axis=1, mode="clip")

    def _to_spectrum(self, coefficients: Array) -> Array:
        return _assemble_spectrum(*self._to_slot_rows(coefficients))


def _assemble_spectrum(plus: Array, minus: Array) -> Array:
    return jax.lax.complex((plus + minus) / 2, (minus - plus) / 2)


def _index_frequencies(shape: Shape) -> tuple[np.ndarray, np.ndarray]:
    """Return the flat index of −k for each frequency k, and of the frequency in each slot."""
    frequency = np.arange(math.prod(shape), dtype=np.int32).reshape(shape)
    opposite = np.roll(np.flip(frequency), 1, axis=tuple(range(len(shape))))
    half_spectrum = (..., slice(shape[-1] // 2 + 1))
    return opposite.ravel(), np.stack([frequency[half_spectrum], opposite[half_spectrum]]).ravel()
