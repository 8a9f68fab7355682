"""Spectra, filters and the theory's diagnostics, on logarithmic axes."""

from collections.abc import Mapping
from itertools import cycle
from typing import Any

import numpy as np
from jaxtyping import Num, Real
from matplotlib.axes import Axes

from spectralreg._checks import ArrayLike
from spectralreg.analysis import charts
from spectralreg.analysis.convergence import Convergence
from spectralreg.analysis.range import RangeCondition
from spectralreg.operators.operator import Operator
from spectralreg.plotting.style import GUIDE_STYLE, add_legend, get_or_create_axes, set_log_axes
from spectralreg.theory.spectra import Spectra

_CURVE_STYLES: dict[str, dict[str, Any]] = {
    "line": {},
    "markers": {"linestyle": "", "marker": "o", "markersize": 2.5},
    "prediction": {"color": "black", "linewidth": 0.5},
    "guide": GUIDE_STYLE,
}


def plot_modes(
    curves: Mapping[str, Num[ArrayLike, " _modes"]],
    ylabel: str = "",
    *,
    bins: int = charts.MAX_POINTS,
    ax: Axes | None = None,
    **style: Any,
) -> Axes:
    """Plot the magnitudes of sequences against the mode number, on logarithmic axes.

    Args:
        curves: the sequences by label. Their lengths may differ. Zeros are not drawn.
        ylabel: the label of the y axis.
        bins: a sequence of more than `bins` modes is averaged over at most `bins` intervals of
            equal logarithmic width.
        ax: the axes to draw on. By default a new figure is created.
        **style: keyword arguments for matplotlib's `Axes.plot`.

    Returns:
        The axes.

    Raises:
        ValueError: if a sequence does not have exactly one axis.

    Examples:
        >>> ax = plotting.plot_modes({"σ": np.array([1.0, 0.5, 0.25])}, "singular value")
        >>> print(ax.lines[0].get_xdata(), ax.get_yscale())
        [1. 2. 3.] log
    """
    ax = get_or_create_axes(ax)
    for label, curve in curves.items():
        values = abs(np.asarray(curve)).astype(float)
        if values.ndim != 1:
            raise ValueError(f"The curve {label!r} must have shape (modes,), got {values.shape}.")
        edges = np.arange(1, len(values) + 2)
        if len(values) > bins:
            edges = np.unique(np.geomspace(1, len(values) + 1, bins).round().astype(int))
        means = np.add.reduceat(values, edges[:-1] - 1) / np.diff(edges)
        modes = np.sqrt(edges[:-1] * (edges[1:] - 1.0))
        ax.plot(modes, np.where(means > 0, means, np.nan), label=label, **style)
    set_log_axes(ax, "mode $n$", ylabel)
    add_legend(ax)
    return ax


def plot_frequencies(
    curves: Mapping[str, Real[ArrayLike, " _frequencies"]],
    ylabel: str = "",
    *,
    ax: Axes | None = None,
    **style: Any,
) -> Axes:
    """Plot values against the detector frequency, such as the windows of FBP.

    Args:
        curves: the values by label, at evenly spaced frequencies from 0 to the Nyquist frequency.
            Their lengths may differ.
        ylabel: the label of the y axis.
        ax: the axes to draw on. By default a new figure is created.
        **style: keyword arguments for matplotlib's `Axes.plot`.

    Returns:
        The axes.

    Raises:
        TypeError: if a curve is a scalar.

    Examples:
        >>> ax = plotting.plot_frequencies({"Hann": np.array([1.0, 0.5, 0.0])}, "window")
        >>> print(ax.lines[0].get_xdata())
        [0.  0.5 1. ]
    """
    ax = get_or_create_axes(ax)
    for label, curve in curves.items():
        values = np.asarray(curve)
        ax.plot(np.linspace(0, 1, len(values)), values, label=label, **style)
    ax.set(xlabel="frequency / Nyquist frequency", ylabel=ylabel)
    add_legend(ax)
    return ax


def plot_chart(chart: charts.Chart, *, ax: Axes | None = None) -> Axes:
    """Draw all curves of `chart` on one pair of axes."""
    ax = get_or_create_axes(ax)
    for values, style, bins in chart.curves:
        if chart.x_axis == "mode":
            plot_modes(values, chart.ylabel, bins=bins, ax=ax, **_CURVE_STYLES[style])
        else:
            plot_frequencies(values, chart.ylabel, ax=ax, **_CURVE_STYLES[style])
    if chart.y_scale != ax.get_yscale():
        ax.set_yscale(chart.y_scale, **{"nonpositive": "mask"} if chart.y_scale == "log" else {})
    return ax


def plot_spectra(spectra: Spectra, *, ax: Axes | None = None) -> Axes:
    """Plot the power of the images (Π), of the clean data (σ²Π) and of the noise (Δ).

    The supervised filter cuts off where σ²Π = Δ.

    Args:
        spectra: the spectra, without batch axes.
        ax: the axes to draw on. By default a new figure is created.

    Returns:
        The axes.

    Raises:
        ValueError: if `spectra` has batch axes.

    Examples:
        >>> ax = plotting.plot_spectra(sr.power_law(64))
        >>> print([line.get_label() for line in ax.lines])
        ['images, Π', 'clean data, σ²Π', 'noise, Δ']
    """
    return plot_chart(charts.make_spectra_chart(spectra), ax=ax)


def plot_filters(
    singular_values: Real[ArrayLike, " modes"],
    filters: Mapping[str, Num[ArrayLike, " modes"]],
    *,
    bins: int = charts.MAX_POINTS,
    ax: Axes | None = None,
) -> Axes:
    """Plot filters g and the pseudoinverse 1/σ against the mode number.

    Args:
        singular_values: σ.
        filters: the filters by label.
        bins: a filter of more than `bins` modes is averaged, as in `plot_modes`.
        ax: the axes to draw on. By default a new figure is created.

    Returns:
        The axes.

    Raises:
        ValueError: if `singular_values` or a filter does not have exactly one axis.

    Examples:
        >>> sigma = 1 / np.arange(1, 65)
        >>> ax = plotting.plot_filters(sigma, {"Tikhonov": sr.tikhonov(sigma, 0.01)})
        >>> print([line.get_label() for line in ax.lines])
        ['Tikhonov', '1/σ']
    """
    return plot_chart(charts.make_filter_chart(singular_values, filters, bins), ax=ax)


def plot_oversmoothing(
    g: Num[ArrayLike, " modes"],
    spectra: Spectra,
    measured: Real[ArrayLike, " modes"] | None = None,
    *,
    ax: Axes | None = None,
) -> Axes:
    """Plot the power Π of the images and the power Π̃ = g²(σ²Π + Δ) of their reconstructions.

    Args:
        g: the filter.
        spectra: the spectra, without batch axes.
        measured: an empirical Π̃, such as `reconstructed_power(g, samples)`. It is drawn as markers.
        ax: the axes to draw on. By default a new figure is created.

    Returns:
        The axes.

    Raises:
        ValueError: if `g` does not have one entry per mode, or if an argument has batch axes.

    Examples:
        >>> spectra = sr.power_law(64)
        >>> ax = plotting.plot_oversmoothing(sr.analytic_filter(sr.Supervised(), spectra), spectra)
        >>> print([line.get_label() for line in ax.lines])
        ['images', 'reconstructions, predicted']
    """
    return plot_chart(charts.make_oversmoothing_chart(g, spectra, measured), ax=ax)


def plot_picard(
    operator: Operator, data: Num[ArrayLike, " ..."], *, ax: Axes | None = None
) -> Axes:
    """Draw the Picard plot: σₙ, |⟨f, vₙ⟩| and |⟨f, vₙ⟩|/σₙ against the mode number.

    Args:
        operator: an operator with an SVD.
        data: f, of shape `(*batch, *operator.data_shape)`. The coefficients of a batch are reduced
            to their root mean square.
        ax: the axes to draw on. By default a new figure is created.

    Returns:
        The axes.

    Raises:
        ValueError: if `data` is not finite, or its shape does not end in `operator.data_shape`.

    Examples:
        >>> ax = plotting.plot_picard(sr.diagonal(np.array([2.0, 0.5])), np.array([4.0, -3.0]))
        >>> print(ax.lines[-1].get_label(), ax.lines[-1].get_ydata().round(2))
        divided by σ [2. 6.]
    """
    return plot_chart(charts.make_picard_chart(operator, data), ax=ax)


def plot_range(results: Mapping[str, RangeCondition], *, ax: Axes | None = None) -> Axes:
    """Plot n·|⟨u, uₙ⟩|²/gₙ², which decreases with n if the range condition holds.

    Args:
        results: results of `range_condition` by label, each for a single image.
        ax: the axes to draw on. By default a new figure is created.

    Returns:
        The axes. The legend shows the verdicts.

    Raises:
        ValueError: if a result has batch axes.

    Examples:
        >>> n = np.arange(1.0, 257.0)
        >>> ax = plotting.plot_range({"smooth": sr.range_condition(1 / n, n**-3)})
        >>> print(ax.lines[0].get_label())
        smooth: holds
    """
    curves = {
        f"{name}: {result.verdict}": np.arange(1, result.terms.shape[-1] + 1) * result.terms
        for name, result in results.items()
    }
    return plot_modes(curves, r"$n \, \langle u, u_n \rangle^2 / g_n^2$", bins=32, ax=ax)


def plot_convergence(results: Mapping[str, Convergence], *, ax: Axes | None = None) -> Axes:
    """Plot the risk at the resolved noise levels, with a line of the predicted slope.

    Args:
        results: results of `convergence` by label, without batch axes.
        ax: the axes to draw on. By default a new figure is created.

    Returns:
        The axes. The legend shows the measured rates, and the predicted ones in parentheses.

    Raises:
        TypeError: if a result has batch axes.

    Examples:
        >>> result = sr.convergence(sr.Supervised(), sr.power_law(1024))
        >>> ax = plotting.plot_convergence({"supervised": result})
        >>> print(ax.lines[0].get_label())
        supervised: 0.5... (0.500)
    """
    ax = get_or_create_axes(ax)
    for (name, result), marker in zip(results.items(), cycle("o+s^xv")):
        # With too few modes no level is resolved. The risks are valid then, so all are plotted.
        is_plotted = np.asarray(result.resolved) | ~np.any(result.resolved)
        levels, risks = (
            np.asarray(result.noise_levels)[is_plotted],
            np.asarray(result.risk)[is_plotted],
        )
        label = f"{name}: {result.measured_rate:.3f} ({result.predicted_rate:.3f})"
        law = (levels / levels.min()) ** float(result.predicted_rate)
        if np.isfinite(rate := float(result.logarithmic_rate)):
            label = f"{name}: logarithmic ({rate:.3f})"
            law = np.log(1 / np.where(levels < 1, levels, np.nan)) ** -rate
        (marker_line,) = ax.plot(levels, risks, marker, markerfacecolor="none", label=label)
        predicted_risks = risks[levels.argmin()] * law / law[levels.argmin()]
        ax.plot(levels, predicted_risks, color=marker_line.get_color(), linewidth=0.6)
    set_log_axes(ax, "noise level $\\delta$", "expected squared error")
    add_legend(ax, title="rate, measured (predicted)", title_fontsize="small", alignment="left")
    return ax
