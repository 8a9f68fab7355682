"""FBP with the Wiener window of the scan's own spectrum, which needs little memory at any size."""

from functools import partial

import numpy as np

from spectralreg.operators.tomography.fbp import fbp
from spectralreg.scans.methods.base import Method, Problem, count_overlaps


def make_wiener_method(problem: Problem) -> Method:
    geometry, (_, signal, noise_variance) = problem.geometry, problem.spectrum
    frequencies = np.linspace(0, 0.5, len(signal))
    overlaps = count_overlaps(geometry, frequencies)
    window = signal * overlaps / (signal * overlaps.clip(1) + noise_variance)
    # The width of a detector blurs once in the measurement, and once in the backprojection.
    window /= np.sinc(frequencies) ** 2
    return Method(
        partial(fbp, geometry, window=window, assume_complete=geometry.completion is None),
        "FBP with a window learned from the scan",
    )
