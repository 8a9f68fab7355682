"""The power of the images against that of their reconstructions."""

import numpy as np
from matplotlib.figure import Figure

import spectralreg as sr
from spectralreg.figures.experiment import NOISE_LEVELS, Experiment
from spectralreg.figures.layout import create_panels, format_noise_level, set_panel_titles
from spectralreg.figures.result import STANDARD_ERRORS, Claim, Result
from spectralreg.plotting import plot_oversmoothing
from spectralreg.plotting.style import COLORS, add_legend


def compute_result(experiment: Experiment) -> Result:
    numbers, claims = {}, []
    for index, level in enumerate(NOISE_LEVELS[1:], start=1):
        g, spectra = experiment.filters[index], experiment.test_spectra[index]
        measured = experiment.trial.reconstructed_power[index]
        predicted = np.asarray(sr.reconstructed_power(g, spectra))
        label, energy = format_noise_level(level), np.sum(spectra.power)
        numbers[label] = {"filter": g, "spectra": spectra, "measured": measured}
        error = experiment.compute_noise_standard_error(index, spectra.singular_values * g)
        tolerance = STANDARD_ERRORS * error
        claims.append(
            Claim(f"reconstructed energy at {label}", predicted.sum(), measured.sum(), tolerance)
        )
        # The inequality assumes the training distribution, which a custom test set may not follow.
        if experiment.is_published:
            claims.append(
                Claim(f"it is below the images' at {label}", energy, measured.sum(), tolerance, "<")
            )
    return Result(numbers, claims)


def draw_figure(result: Result) -> Figure:
    figure, axes = create_panels(2, len(result.numbers), 4.6, sharey="row", height_ratios=(3, 2))
    rho = np.geomspace(1e-4, 1e4, 200)
    for (top, bottom), curves in zip(axes.T, result.numbers.values(), strict=True):
        spectra, measured = curves["spectra"], curves["measured"]
        plot_oversmoothing(curves["filter"], spectra, measured, ax=top)
        power = np.where(np.asarray(spectra.power) > 0, spectra.power, np.nan)
        ratio = np.asarray(spectra.singular_values) ** 2 * power / np.asarray(spectra.noise_power)
        marker_style = {"color": COLORS[1], "markersize": 1.5, "rasterized": True}
        bottom.plot(ratio, measured / power, ".", label="each mode", **marker_style)
        bottom.plot(rho, rho / (1 + rho), color="black", linewidth=0.7, label="ρ/(1 + ρ)")
        bottom.set(xscale="log", xlim=(rho[0], rho[-1]), ylim=(-0.03, 1.15), xlabel="ρ = σ²Π/Δ")
        bottom.minorticks_off()
        top.set_ylabel("")
        top.get_legend().remove()
    axes[0, 0].set_ylabel(r"power, $\Pi$ and $\tilde\Pi$")
    axes[1, 0].set_ylabel(r"$\tilde\Pi / \Pi$")
    add_legend(axes[0, 0], loc="lower left", handlelength=1.2)
    add_legend(axes[1, 0], loc="upper left", handlelength=1.2, markerscale=3)
    set_panel_titles(list(axes.flat), 2 * list(result.numbers))
    return figure
