"""One small network in place of the per-mode filters, across noise levels and grid widths."""

import jax
import numpy as np
from jax import Array
from matplotlib.figure import Figure

import spectralreg as sr
from spectralreg.figures.experiment import NOISE_LEVELS, Experiment
from spectralreg.figures.layout import create_panels, format_noise_level, set_panel_titles
from spectralreg.figures.result import Claim, Result
from spectralreg.plotting.style import COLORS, GUIDE_STYLE, add_legend, set_log_axes

_TRAINING_LEVELS = np.array([0.003, 0.007, 0.02, 0.05])
_TEST_LEVELS = np.array(sorted({*NOISE_LEVELS[1:], 0.002, 0.03, 0.07}))
_MAX_GAP_DB = 0.3


def compute_result(experiment: Experiment) -> Result:
    train = experiment.spectra_by_width[64][0]
    level_unit, steps = train.noise_level, 4000 if experiment.full else 600
    training_levels, test_levels = level_unit * _TRAINING_LEVELS, level_unit * _TEST_LEVELS
    network = sr.fit_filter_network(jax.random.key(0), train, training_levels, steps=steps)
    gaps = {
        f"{width}×{width}": _compute_gaps_db(network(pair[0].singular_values, test_levels), *pair)
        for width, pair in experiment.spectra_by_width.items()
    }
    sigma, noisy_spectra = train.singular_values, train.with_noise_level(test_levels)
    candidates = sr.tikhonov(sigma, np.geomspace(1e-5, 10, 300))
    best_indices = np.argmin(sr.risk(candidates[:, None], noisy_spectra).total, axis=0)
    tikhonov_gaps = _compute_gaps_db(candidates[best_indices], *experiment.spectra_by_width[64])

    statement = "dB below the per-mode filter at the unseen"
    claims = [
        Claim(f"{statement} {format_noise_level(level)}", _MAX_GAP_DB, gap, 0, "<")
        for level, gap in zip(_TEST_LEVELS, gaps["64×64"], strict=True)
        if _TRAINING_LEVELS[0] < level < _TRAINING_LEVELS[-1]
    ]
    plotted_levels = level_unit * np.array([0.005, 0.015, 0.03])
    plot_data = {
        "sigma": sigma,
        "network": network(sigma, plotted_levels),
        "per_mode": sr.analytic_filter(sr.Supervised(), train.with_noise_level(plotted_levels)),
    }
    numbers = {
        "trained": _TRAINING_LEVELS,
        "tested": _TEST_LEVELS,
        "gaps_db": gaps,
        "tikhonov_gaps_db": tikhonov_gaps,
    }
    return Result(numbers, claims, jax.device_get(plot_data))


def _compute_gaps_db(g: Array, train: sr.Spectra, test: sr.Spectra) -> np.ndarray:
    """Return the risk of `g` on `test` over that of the per-mode filter of `train`, in dB."""
    train, test = (
        spectra.with_noise_level(spectra.noise_level * _TEST_LEVELS) for spectra in (train, test)
    )
    per_mode = sr.analytic_filter(sr.Supervised(), train)
    return 10 * np.log10(sr.risk(g, test).total / sr.risk(per_mode, test).total)


def draw_figure(result: Result) -> Figure:
    figure, (filter_ax, gap_ax) = create_panels(1, 2, 3.1)
    sigma, curves = result.plot_data["sigma"], result.plot_data
    rows = zip((0.005, 0.015, 0.03), curves["network"], curves["per_mode"], COLORS, strict=False)
    for level, network, per_mode, color in rows:
        filter_ax.plot(sigma, per_mode, ".", color=color, markersize=1, alpha=0.25, rasterized=True)
        filter_ax.plot(sigma, network, color=color, label=format_noise_level(level), zorder=3)
    filter_ax.plot(sigma, 1 / sigma, label="1/σ", **GUIDE_STYLE)
    set_log_axes(filter_ax, "$\\sigma$, in continuum units", "filter $g$")
    filter_ax.set(xlim=(0.01, 2), ylim=(0.05, 30))
    for (name, values), gray, marker in zip(
        result.numbers["gaps_db"].items(), ("0.7", "0.5", "black", "0.3"), "v^oD", strict=True
    ):
        linestyle = "-" if name == "64×64" else "--"
        gap_ax.plot(
            _TEST_LEVELS, values, marker=marker, color=gray, label=name, ls=linestyle, lw=0.9
        )
    gap_ax.plot(
        _TEST_LEVELS, result.numbers["tikhonov_gaps_db"], color=COLORS[3], label="Tikhonov, 64×64"
    )
    gap_ax.axhline(_MAX_GAP_DB, **GUIDE_STYLE)
    set_log_axes(gap_ax, "noise level $\\delta$", "dB below the per-mode filter")
    gap_ax.set_xticks(_TEST_LEVELS, [f"{level:g}" for level in _TEST_LEVELS])
    gap_ax.set_yticks([0.1, _MAX_GAP_DB, 1, 3, 10], ["0.1", f"{_MAX_GAP_DB}", "1", "3", "10"])
    gap_ax.set_ylim(None, 4 * gap_ax.get_ylim()[1])
    add_legend(filter_ax, loc="lower right")
    add_legend(gap_ax, loc="upper left", ncols=2)
    set_panel_titles(
        [filter_ax, gap_ax],
        ["the network (lines) and each mode's filter", "at unseen noise levels and widths"],
    )
    return figure
