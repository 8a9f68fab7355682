"""The power of the signal and of the noise in a scan's views, by detector frequency."""

from typing import NamedTuple

import numpy as np

from spectralreg.learning.sinogram_noise import estimate_detector_variance, make_detector_window
from spectralreg.learning.spline import fit_smooth_power

# Views are correlated, so their mean counts as at most this many independent samples.
_EFFECTIVE_SAMPLES = 8


class ViewSpectrum(NamedTuple):
    """The `measured` power and its smooth `signal` part, from zero to the Nyquist frequency."""

    measured: np.ndarray
    signal: np.ndarray
    noise_variance: float

    def interpolate_signal(self, frequencies: np.ndarray) -> np.ndarray:
        """Return `signal` at `frequencies`, in cycles per detector."""
        grid = np.linspace(0, 0.5, len(self.signal))
        return np.exp(
            np.interp(np.log(frequencies + grid[1]), np.log(grid + grid[1]), np.log(self.signal))
        )


def estimate_view_spectrum(
    sinograms: np.ndarray, degrees: np.ndarray, noise_std: float | None
) -> ViewSpectrum:
    window = make_detector_window(sinograms.shape[-1])
    size = sinograms.shape[-1] + sinograms.shape[-1] % 2
    energies = [np.mean(abs(np.fft.rfft(views * window, size)) ** 2, axis=0) for views in sinograms]
    measured = np.mean(energies, axis=0) / np.sum(window**2)
    if noise_std is None:
        variance = min(
            estimate_detector_variance(sinograms, degrees).mean(),
            measured[len(measured) * 4 // 5 :].mean(),
        )
    else:
        variance = noise_std**2
    variance = max(variance, np.finfo(np.float32).eps ** 2 * measured.mean(), 1e-60)
    coordinates, ones = np.log(np.arange(1, len(measured) + 1))[None], np.ones(len(measured))
    signal = fit_smooth_power(coordinates, ones, measured / variance, _EFFECTIVE_SAMPLES / 2 * ones)
    return ViewSpectrum(measured, variance * signal.clip(1e-12), float(variance))
