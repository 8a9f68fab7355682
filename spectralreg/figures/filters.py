"""The fitted filters of the four families, compared with their closed forms."""

import math

import jax
import numpy as np
from matplotlib.figure import Figure

import spectralreg as sr
from spectralreg.figures.experiment import Experiment
from spectralreg.figures.layout import create_panels, set_panel_titles
from spectralreg.figures.result import STANDARD_ERRORS, Claim, Result
from spectralreg.plotting import plot_filters, plot_modes
from spectralreg.plotting.style import COLORS, add_legend

_MODE_COUNT = 512
_SAMPLE_COUNT = 4096


def make_four_families() -> dict[str, sr.Family]:
    return {
        "supervised": sr.Supervised(),
        "Bayes": sr.Bayes(),
        "adversarial": sr.Adversarial(alpha=1.0, beta=1.0),
        "source condition": sr.SourceCondition(alpha=1.0, beta=10.0),
    }


def compute_result(_: Experiment) -> Result:
    spectra = sr.power_law(_MODE_COUNT, operator_decay=1.0, power_decay=2.0, noise_level=1e-2)
    samples = sr.sample(jax.random.key(0), spectra, _SAMPLE_COUNT)
    sigma = np.asarray(spectra.singular_values)
    wiener_asymptote = sigma * np.asarray(spectra.power) / np.asarray(spectra.noise_power)
    asymptotes = (wiener_asymptote, wiener_asymptote, sigma / 3, 10 * wiener_asymptote)
    # This is the relative standard error of Π/Δ, and no filter varies more than proportionally.
    standard_error = 2 / math.sqrt(_SAMPLE_COUNT)

    numbers, claims = {}, []
    for (name, family), asymptote in zip(make_four_families().items(), asymptotes, strict=True):
        fitted = np.asarray(sr.fit(family, samples).filter)
        formula = np.asarray(sr.analytic_filter(family, spectra))
        fit_error = abs(fitted / np.asarray(sr.analytic_filter(family, samples.spectra)) - 1)
        tail_log_ratios = np.log(fitted / asymptote)[_MODE_COUNT // 2 :]
        numbers[name] = {
            "fitted": fitted,
            "formula": formula,
            "asymptote": asymptote,
            "fit_error": fit_error,
            "sampling_error": abs(fitted / formula - 1),
        }
        claims += [
            Claim(f"{name}: fit against formula, worst mode", 0, fit_error.max(), 1e-6),
            Claim(
                f"{name}: last octave over its asymptote",
                1,
                np.exp(tail_log_ratios.mean()),
                STANDARD_ERRORS * standard_error / math.sqrt(len(tail_log_ratios)),
            ),
        ]
    return Result({"singular_values": sigma, "families": numbers}, claims)


def draw_figure(result: Result) -> Figure:
    figure, axes = create_panels(2, 4, 4.3, sharex=True, sharey="row", height_ratios=(3, 2))
    families = result.numbers["families"]
    marked_modes = np.unique(np.geomspace(1, _MODE_COUNT, 18).round().astype(int))
    labels = ("$\\sigma\\Pi/\\delta^2$",) * 2 + (
        "$\\sigma\\beta/3\\alpha$",
        "$\\beta\\sigma\\Pi/\\alpha\\delta^2$",
    )
    for (top, bottom), curves, label in zip(axes.T, families.values(), labels, strict=True):
        plot_filters(result.numbers["singular_values"], {"formula": curves["formula"]}, ax=top)
        top.plot(marked_modes, curves["fitted"][marked_modes - 1], "o", mfc="none", label="fitted")
        asymptote = {"asymptote": curves["asymptote"]}
        plot_modes(asymptote, "filter $g_n$", ax=top, linestyle="--", linewidth=0.8)
        top.text(150, curves["asymptote"][149] / 3, label, color=COLORS[2], ha="right", va="top")
        top.set_ylim(2e-5, 2e3)
        errors = {
            "against the true spectra": curves["sampling_error"],
            "against the sample's spectra": np.maximum(curves["fit_error"], 1e-16),
        }
        plot_modes(errors, "relative error of the fit", ax=bottom, ls="", marker=".", ms=2)
        bottom.set_ylim(2e-17, 3)
    for ax in axes.flat:
        ax.label_outer()
        ax.get_legend().remove()
    add_legend(axes[0, 0], loc="lower left", handlelength=1.6)
    add_legend(axes[1, 0], loc=(0, 0.22), handlelength=0.5, markerscale=2, fontsize=6.5)
    set_panel_titles(list(axes[0]), list(families))
    return figure
