"""σ, Π, Δ and the learned filters for CT."""

import math

import numpy as np
from matplotlib.figure import Figure

import spectralreg as sr
from spectralreg.figures.experiment import NOISE_LEVELS, Experiment
from spectralreg.figures.layout import create_panels, format_noise_level, set_panel_titles
from spectralreg.figures.result import STANDARD_ERRORS, Claim, Result
from spectralreg.plotting import plot_filters, plot_modes
from spectralreg.plotting.style import add_legend

# These are from Kabri et al. They use another projector, in float32, so two digits should agree.
_PUBLISHED_SINGULAR_VALUES = {"largest": 1.96525, "median": 0.21308, "smallest": 0.001953}


def compute_result(experiment: Experiment) -> Result:
    operator, (train, test) = experiment.operator, experiment.train_test_split
    sigma, unit_noise = np.asarray(operator.singular_values), experiment.trial.unit_noise_power
    # White noise has independent coefficients in any orthonormal basis.
    signal = operator.image_coefficients(train)
    noise = NOISE_LEVELS[1] * np.random.default_rng(0).standard_normal(signal.shape)
    samples = sr.Samples(sigma, signal, noise)
    fitted = np.asarray(sr.fit(sr.Supervised(), samples, groups=operator.groups).filter)
    powers = map(operator.pool, (samples.spectra.power, samples.spectra.noise_power))
    formula = np.asarray(sr.analytic_filter(sr.Supervised(), sr.Spectra(sigma, *powers)))
    claims = [
        Claim(
            "Δ/δ² of white noise, mean over the modes",
            1,
            unit_noise.mean(),
            STANDARD_ERRORS * math.sqrt(2 / (len(test) * len(sigma))),
        ),
        Claim(
            "gradient descent against formula, worst mode",
            0,
            np.max(abs(fitted - formula) / np.where(formula > 0, formula, 1)),
            1e-6,
        ),
    ]
    if experiment.is_published:
        measured = sigma[0], np.median(sigma), sigma[-1]
        references = _PUBLISHED_SINGULAR_VALUES.items()
        for (name, reference), value in zip(references, measured, strict=True):
            claims.append(Claim(f"{name} singular value", reference, value, reference / 100))
    numbers = {
        "singular_values": sigma,
        "power": experiment.spectra[0].power,
        "noise_levels": NOISE_LEVELS,
        "noise_power": np.outer(np.square(NOISE_LEVELS), unit_noise),
        "filters": experiment.filters,
    }
    return Result(numbers, claims)


def draw_figure(result: Result) -> Figure:
    figure, axes = create_panels(2, 2, 5.0)
    numbers, (sigma_ax, power_ax, noise_ax, filter_ax) = result.numbers, axes.flat
    sigma = numbers["singular_values"]
    labels = [format_noise_level(level) for level in NOISE_LEVELS[1:]]
    plot_modes({"σ": sigma}, "$\\sigma_n$", ax=sigma_ax, color="black")
    sigma_ax.get_legend().remove()
    plot_modes({"images, Π": numbers["power"]}, ax=power_ax, color="black", linewidth=0.6)
    clean_power = {"clean data, σ²Π": sigma**2 * numbers["power"]}
    plot_modes(clean_power, "power", ax=power_ax, color="0.6", linewidth=0.6)
    noise_powers = dict(zip(labels, numbers["noise_power"][1:], strict=True))
    plot_modes(noise_powers, "$\\Delta_n$", ax=noise_ax, linewidth=0.6)
    noise_ax.set_ylim(1e-6, 1e-3)
    add_legend(noise_ax, loc="lower left")
    plot_filters(sigma, dict(zip(labels, numbers["filters"][1:], strict=True)), ax=filter_ax)
    # The filters differ in the last octaves, which a logarithmic axis would compress.
    filter_ax.set(xscale="linear", xlim=(0, 1.02 * len(sigma)), ylim=(0.03, 100))
    for line in filter_ax.lines[:-1]:
        line.set(linestyle="", marker=".", markersize=1.2, rasterized=True)
    add_legend(filter_ax, loc="upper left", ncols=2, markerscale=4)
    titles = ["singular values", "training images", "noise, measured", "learned filters"]
    set_panel_titles(list(axes.flat), titles)
    return figure
