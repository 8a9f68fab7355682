"""The strongest FBP baseline: its window and cut-off are chosen on the reference itself."""

from collections.abc import Callable, Sequence

import numpy as np

import spectralreg as sr
from spectralreg.operators.tomography.fbp import WINDOWS, sample_window

CUTOFFS = 2.0 ** (np.arange(-16, 4) / 3)


def compute_least_fbp_errors(
    geometry: sr.LinearMap, sinograms: np.ndarray, metrics: Sequence[Callable[[np.ndarray], float]]
) -> np.ndarray:
    """Return for each of `metrics` its minimum over all standard windows and `CUTOFFS`."""
    size, errors = sinograms.shape[-1], []
    spectrum = np.fft.rfft(
        np.pad(sinograms, [(0, 0)] * (sinograms.ndim - 1) + [(size, size)], "edge")
    )
    for name in WINDOWS:
        # Windowing the views first lets one batch hold all cut-offs, which is much faster.
        windows = (
            np.asarray(sample_window(name, spectrum.shape[-1], cutoff)) for cutoff in CUTOFFS
        )
        windowed = np.stack(
            [np.fft.irfft(spectrum * window, 3 * size)[..., size:-size] for window in windows]
        )
        errors += [
            [metric(images) for metric in metrics]
            for images in np.asarray(sr.fbp(geometry, windowed))
        ]
    return np.min(errors, axis=0)
