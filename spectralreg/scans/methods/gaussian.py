"""The posterior mean under a Gaussian prior that is learned from the scan, for any angles.

The prior is stationary, with the power spectrum that the views imply by the Fourier slice theorem.
It is multiplied by an envelope from a first solution, which confines noise and streaks to where the
object has detail. The normal equations are solved by preconditioned conjugate gradients.
"""

from collections.abc import Callable
from typing import cast

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import scipy.fft
from jax import Array

from spectralreg._numerics import replace_nonpositive
from spectralreg.operators.tomography.fbp import fbp
from spectralreg.operators.tomography.projector import Projector
from spectralreg.scans.methods.base import (
    Method,
    Problem,
    count_overlaps,
    cover_field_of_view,
    make_disc_mask,
    resize_canvas,
)

# The fraction of the signal's power that is taken as model error. It bounds the condition number.
_MODEL_ERROR = 1e-3
_MAX_ITERATIONS, _ENVELOPE_ITERATIONS, _TOLERANCE = 30, 6, 5e-4
# The prior's mean is FBP up to this fraction of the Nyquist frequency.
_MEAN_CUTOFF = 0.04
# The envelope is smooth over this fraction of the image, and its variance has this lower bound.
_ENVELOPE_FRACTION, _ENVELOPE_FLOOR = 1 / 40, 0.05


class _GaussianSolver(eqx.Module):
    """The solver. Its last three arrays are Fourier multipliers."""

    geometry: Projector
    disc: Array
    prior_root: Array
    view_weights: Array
    preconditioner: Array

    @jax.jit
    def __call__(self, sinograms: Array) -> Array:
        is_complete = self.geometry.completion is None
        mean = fbp(self.geometry, sinograms, "hann", _MEAN_CUTOFF, assume_complete=is_complete)
        mean *= self.disc
        estimate = self._solve(sinograms, mean, self.disc, _ENVELOPE_ITERATIONS)
        return self._solve(sinograms, mean, self._estimate_envelope(estimate), _MAX_ITERATIONS)

    def _solve(self, sinograms: Array, mean: Array, envelope: Array, max_iterations: int) -> Array:
        projector = self.geometry.prepare()
        envelope /= jnp.linalg.norm(envelope, axis=(-2, -1), keepdims=True)

        def to_image(white: Array) -> Array:
            return self._crop(_multiply_spectrum(white, self.prior_root)) * envelope

        def backproject(residuals: Array) -> Array:
            spectrum = jnp.fft.rfft(residuals, 2 * residuals.shape[-1]) * self.view_weights
            weighted = jnp.fft.irfft(spectrum)[..., : residuals.shape[-1]]
            return _multiply_spectrum(projector.adjoint(weighted) * envelope, self.prior_root)

        white = _solve_each_image(
            lambda white: white + backproject(projector(to_image(white))),
            lambda residual: _multiply_spectrum(residual, self.preconditioner),
            backproject(sinograms - projector(mean)),
            max_iterations,
        )
        return mean + to_image(white)

    def _estimate_envelope(self, images: Array) -> Array:
        frequencies = _compute_frequency_radius(len(self.prior_root))

        def blur(values: Array, std: float) -> Array:
            transfer = np.exp(-2 * (np.pi * std * frequencies) ** 2).astype(values.dtype)
            return self._crop(_multiply_spectrum(values, transfer))

        energy = jnp.square(jnp.asarray(jnp.gradient(blur(images, 1.5), axis=(1, 2)))).sum(axis=0)
        activity = jnp.sqrt(blur(energy, _ENVELOPE_FRACTION * len(self.disc)).clip(0)) * self.disc
        level = activity.sum(axis=(1, 2), keepdims=True) / self.disc.sum()
        return jnp.sqrt(activity / replace_nonpositive(level) + _ENVELOPE_FLOOR) * self.disc

    def _crop(self, images: Array) -> Array:
        return images[:, : len(self.disc), : len(self.disc)]


def make_gaussian_method(problem: Problem) -> Method:
    geometry, spectrum = cover_field_of_view(problem.geometry), problem.spectrum
    size, unit = geometry.image_shape[0], np.sqrt(spectrum.measured.mean()) or 1

    def compute_error_power(frequencies: np.ndarray) -> np.ndarray:
        overlaps = count_overlaps(geometry, frequencies).clip(1)
        signal = spectrum.interpolate_signal(frequencies)
        return spectrum.noise_variance + _MODEL_ERROR * overlaps * signal

    frequencies = _compute_frequency_radius(
        2 * cast(int, scipy.fft.next_fast_len(size * 5 // 8 + 1, True))
    )
    signal, overlaps = (
        spectrum.interpolate_signal(frequencies),
        count_overlaps(geometry, frequencies),
    )
    arrays = (
        make_disc_mask(geometry.image_shape, geometry.outer_radius),
        np.sqrt(geometry.detectors * signal) / unit,
        unit**2 / compute_error_power(np.fft.rfftfreq(2 * geometry.detectors)),
        1 / (1 + signal * overlaps / compute_error_power(frequencies)),
    )
    solver = _GaussianSolver(geometry, *(jnp.asarray(array, np.float32) for array in arrays))

    def reconstruct(sinograms: Array) -> Array:
        images = solver(sinograms / float(unit)) * float(unit)
        return resize_canvas(images, problem.geometry.image_shape)

    return Method(reconstruct, "the posterior mean under a Gaussian prior learned from the scan")


def _solve_each_image(
    apply_matrix: Callable[[Array], Array],
    precondition: Callable[[Array], Array],
    right_side: Array,
    max_iterations: int,
) -> Array:
    """Run conjugate gradients on a batch, with separate steps for each image."""

    def sum_products(first: Array, second: Array) -> Array:
        return (first * second).sum(axis=(1, 2), keepdims=True)

    def take_step(state: tuple[Array, ...]) -> tuple[Array, ...]:
        count, is_active, solution, residual, direction, previous = state
        preconditioned = precondition(residual)
        product = sum_products(residual, preconditioned)
        direction = preconditioned + is_active * product / replace_nonpositive(previous) * direction
        mapped = apply_matrix(direction)
        step = is_active * product / replace_nonpositive(sum_products(direction, mapped))
        solution += step * direction
        # The decrease of the objective is compared with the objective's prior term.
        is_active = step * product > _TOLERANCE * sum_products(solution, solution)
        return count + 1, is_active, solution, residual - step * mapped, direction, product

    zeros, ones = jnp.zeros_like(right_side), jnp.ones_like(right_side[:, :1, :1])
    state = jnp.array(0), ones > 0, zeros, right_side, zeros, ones
    return jax.lax.while_loop(lambda s: (s[0] < max_iterations) & s[1].any(), take_step, state)[2]


def _multiply_spectrum(images: Array, factors: Array | np.ndarray) -> Array:
    shape = (len(factors),) * 2
    return jnp.fft.irfft2(jnp.fft.rfft2(images, shape) * factors, shape)


def _compute_frequency_radius(size: int) -> np.ndarray:
    return np.hypot(np.fft.fftfreq(size)[:, None], np.fft.rfftfreq(size))
