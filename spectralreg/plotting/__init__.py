"""Plots. Each function draws on `ax`, or on new axes if `ax` is None, and returns the axes."""

from spectralreg.plotting.curves import (
    plot_convergence,
    plot_filters,
    plot_frequencies,
    plot_modes,
    plot_oversmoothing,
    plot_picard,
    plot_range,
    plot_spectra,
)
from spectralreg.plotting.images import plot_image
from spectralreg.plotting.style import JOURNAL

__all__ = [
    "JOURNAL",
    "plot_convergence",
    "plot_filters",
    "plot_frequencies",
    "plot_image",
    "plot_modes",
    "plot_oversmoothing",
    "plot_picard",
    "plot_range",
    "plot_spectra",
]
