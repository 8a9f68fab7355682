"""Filtered backprojection."""

from collections.abc import Callable

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Inexact, Real, Shaped

from spectralreg._checks import (
    ArrayLike,
    as_array_with_trailing_shape,
    as_positive_scalar,
    as_real_array,
    validate_choice,
)
from spectralreg._devices import map_over_shards
from spectralreg._numerics import apply_to_real_and_imaginary
from spectralreg.operators.tomography.projector import Projector
from spectralreg.operators.tomography.redundancy import compute_ray_weights, compute_view_weights
from spectralreg.operators.tomography.scanner import Scanner

# Each window is a function of x = frequency / cutoff, for x in [0, 1].
WINDOWS: dict[str, Callable[[Array], Array]] = {
    "ramp": jnp.ones_like,
    "shepp-logan": lambda x: jnp.sinc(x / 2),
    "cosine": lambda x: jnp.cos(jnp.pi * x / 2),
    "hann": lambda x: jnp.cos(jnp.pi * x / 2) ** 2,
}


def fbp(
    geometry: Projector,
    sinogram: Shaped[ArrayLike, "*batch views detectors"],
    window: str | Real[ArrayLike, " frequencies"] = "ramp",
    cutoff: float = 1.0,
    *,
    assume_complete: bool = False,
) -> Inexact[Array, "*batch height width"]:
    """Reconstruct by filtered backprojection, for any view angles and any image size.

    A line that is measured twice counts once, with weights that vary smoothly. This covers short
    fan-beam scans, and scans over 360° with the axis near the detector's edge. Each view is
    extrapolated from its edge values to zero over a quarter of its width, so that an object wider
    than the detector gets no bright rim. The result is linear in `sinogram`.

    Args:
        geometry: a `ParallelBeam` or a `FanBeam`.
        sinogram: the line integrals.
        window: the factor on the ramp filter. It is "ramp" (no window), "shepp-logan", "cosine" or
            "hann", or two or more values at evenly spaced frequencies from zero to `cutoff`.
        cutoff: the highest frequency, as a fraction of the Nyquist frequency of the detectors.
        assume_complete: whether to assume that every view contains the whole object. The views are
            then zero beyond the detector, and an off-center axis does not change the weights.

    Returns:
        One image for each sinogram.

    Raises:
        TypeError: if `geometry` is not a CT geometry.
        ValueError: if `sinogram` has the wrong shape or is not finite, `window` is invalid, or
            `cutoff` is not positive.

    Examples:
        >>> geometry = sr.ParallelBeam((16, 16), views=24)
        >>> image = sr.fbp(geometry, geometry(np.pad(np.ones((8, 8)), 4)), window="hann")
        >>> print(image.shape, f"{image[6:10, 6:10].mean():.1f}")
        (16, 16) 1.0
    """
    if not isinstance(geometry, Projector):
        raise TypeError(
            f"geometry must be a ParallelBeam or a FanBeam, got {type(geometry).__name__}. "
            "For radon(...), pass its .geometry."
        )
    sinogram = as_array_with_trailing_shape(sinogram, geometry.data_shape, "sinogram")
    backprojector = geometry if assume_complete else geometry.completion or geometry
    margin = 0 if assume_complete else get_margin(backprojector)
    frequency_count = 2 ** (2 * (backprojector.detectors + margin) - 1).bit_length() // 2 + 1
    ramp_window = sample_window(window, frequency_count, cutoff)
    method = _FilteredBackprojection(geometry.scanner, backprojector, ramp_window, margin)
    return map_over_shards(_FilteredBackprojection.__call__, method, sinogram, 2)


def sample_window(window: str | ArrayLike, count: int, cutoff: ArrayLike = 1.0) -> Array:
    """Return `window` at `count` evenly spaced frequencies, from zero to the Nyquist frequency."""
    x = jnp.linspace(0, 1, count) / as_positive_scalar(cutoff, "cutoff")
    if isinstance(window, str):
        return jnp.where(x <= 1, WINDOWS[validate_choice(window, WINDOWS, "window")](x), 0)
    values = as_real_array(window, "window")
    if values.ndim != 1 or len(values) < 2:
        raise ValueError(
            f"window must be a name or a vector of 2 or more values, got shape {values.shape}."
        )
    return jnp.interp(x, jnp.linspace(0, 1, len(values)), values, right=0)


class _FilteredBackprojection(eqx.Module):
    """FBP of the sinograms of `scanner`, whose views are extrapolated by `margin` detectors."""

    scanner: Scanner
    backprojector: Projector
    window: Array
    margin: int = eqx.field(static=True)

    def __call__(self, sinogram: Array) -> Array:
        return apply_to_real_and_imaginary(self._reconstruct_real, sinogram)

    def _reconstruct_real(self, sinogram: Array) -> Array:
        scanner = self.backprojector.scanner.cast_lengths(jnp, sinogram.dtype)
        positions = jnp.arange(scanner.data_shape[1], dtype=sinogram.dtype)
        fan_cosines = jnp.cos(scanner.locate_rays(positions)[1])
        filtered = self._filter_views(self._weight_rays(sinogram) * fan_cosines)
        # Strips tile the plane, so their adjoint interpolates. The line model would cause moiré.
        backprojector = self.backprojector.with_scanner(scanner.with_model("fbp"))
        factors = scanner.spacing * fan_cosines**2 / scanner.pixel_size
        return backprojector.adjoint(filtered * factors) / scanner.pixel_size

    def _weight_rays(self, sinogram: Array) -> Array:
        """Return the weighted sinogram, on the detector of `backprojector`."""
        scanner = self.scanner.cast_lengths(jnp, sinogram.dtype)
        added_count = self.backprojector.detectors - scanner.data_shape[1]
        if not (added_count or scanner.is_divergent):
            return sinogram * compute_view_weights(scanner.degrees, 180)[:, None]
        weighted = sinogram * compute_ray_weights(scanner, added_count > 0)
        padded = jnp.pad(weighted, [(0, 0)] * (sinogram.ndim - 1) + [(0, added_count)])
        return jnp.where(scanner.axis_offset < 0, jnp.roll(padded, added_count, -1), padded)

    def _filter_views(self, views: Array) -> Array:
        size, margin = 2 * (len(self.window) - 1), self.margin
        response = (self.window * _compute_ramp_filter(size)).astype(views.dtype)
        taper = compute_taper(np.arange(1, margin + 1), margin).astype(views.dtype)
        parts = views[..., :1] * taper[::-1], views, views[..., -1:] * taper
        spectrum = jnp.fft.rfft(jnp.concatenate(parts, axis=-1), size) * response
        return jnp.fft.irfft(spectrum, size)[..., margin : margin + views.shape[-1]]


def get_margin(geometry: Projector) -> int:
    """Return the number of detectors by which `fbp` extrapolates each end of a view."""
    return geometry.detectors // 4


def compute_taper(distances: np.ndarray, margin: np.ndarray | int) -> np.ndarray:
    """Return the factor on a view's edge value at `distances` beyond the edge, in detectors."""
    return np.cos(np.pi / 2 * np.minimum(distances / (margin + 1), 1))


def _compute_ramp_filter(size: int) -> np.ndarray:
    """Return |ω| from its band-limited kernel. Sampling |ω| directly would bias the image mean."""
    lag = np.minimum(np.arange(size), size - np.arange(size))
    kernel = np.where(lag % 2, -1 / (np.pi * lag.clip(1)) ** 2, 0)
    kernel[0] = 1 / 4
    return np.fft.rfft(kernel).real
