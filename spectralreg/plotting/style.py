"""The style that all plots share."""

from typing import Any

from matplotlib.axes import Axes
from matplotlib.rcsetup import cycler

# The palette of Okabe and Ito stays distinguishable under color blindness.
COLORS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
GUIDE_STYLE: dict[str, Any] = {"color": "0.35", "linestyle": ":", "linewidth": 0.9}

JOURNAL: dict[Any, Any] = {
    "axes.linewidth": 0.6,
    "axes.prop_cycle": cycler(color=COLORS),
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlesize": 8,
    "figure.constrained_layout.use": True,
    "font.size": 8,
    "legend.fontsize": 7,
    "legend.frameon": False,
    "lines.linewidth": 1.2,
    "lines.markersize": 3.5,
    "pdf.fonttype": 42,
    "savefig.dpi": 220,
    "xtick.labelsize": 7,
    "ytick.labelsize": 7,
}
"""The `rcParams` of the paper figures, for `matplotlib.rc_context`."""


def get_or_create_axes(ax: Axes | None) -> Axes:
    if ax is not None:
        return ax
    # The import is deferred because pyplot searches for a GUI backend.
    from matplotlib import pyplot

    return pyplot.subplots(layout="constrained")[1]


def add_legend(ax: Axes, **options: Any) -> None:
    """Add a legend of the labeled lines. Labels with $ or a leading _ are shown as plain text."""
    unlabeled_prefixes = "_child", "_nolegend_"
    lines = [line for line in ax.lines if not str(line.get_label()).startswith(unlabeled_prefixes)]
    legend = ax.legend(lines, [""] * len(lines), **options)
    for text, line in zip(legend.get_texts(), lines, strict=True):
        text.set(text=line.get_label(), parse_math=False)


def set_log_axes(ax: Axes, xlabel: str, ylabel: str) -> None:
    ax.set_xscale("log")
    ax.set_yscale("log", nonpositive="mask")
    # Minor ticks clutter axes that span many decades, and dominate the rendering time.
    ax.minorticks_off()
    ax.set(xlabel=xlabel, ylabel=ylabel)
