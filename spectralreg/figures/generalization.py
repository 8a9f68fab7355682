"""The excess risk and the convergence of a filter that is learned from N images."""

import math

import jax
import numpy as np
from matplotlib.figure import Figure

import spectralreg as sr
from spectralreg.analysis.generalization import ESTIMATORS
from spectralreg.figures.experiment import NOISE_LEVELS, Experiment
from spectralreg.figures.layout import create_panels, format_noise_level, set_panel_titles
from spectralreg.figures.result import STANDARD_ERRORS, Claim, Result, compute_standard_error
from spectralreg.plotting.style import COLORS, GUIDE_STYLE, add_legend, set_log_axes

_IMAGE_COUNTS = (6, 16, 64)
_CURVE_IMAGE_COUNTS = np.geomspace(4, 100, 24)
_VANISHING_LEVELS = np.logspace(-1, -5, 5)
_FIXED_IMAGE_COUNT = 6
_EXCESS_FRACTIONS = (0.05, 0.02, 0.01, 0.005)


def compute_result(experiment: Experiment) -> Result:
    trial_count = 20_000 if experiment.full else 2000
    spectra = sr.power_law(64, operator_decay=1.0, power_decay=2.0, noise_level=1e-2)
    numbers, claims = {}, []
    for name in ESTIMATORS:
        runs = [
            sr.generalization(jax.random.key(n), spectra, n, name, trials=trial_count)
            for n in _IMAGE_COUNTS
        ]
        min_risk = runs[0].least_risk
        numbers[name] = {
            "exact": sr.excess_risk(spectra, _CURVE_IMAGE_COUNTS, name) / min_risk,
            "simulated": np.array([(run.simulated, run.standard_error) for run in runs]) / min_risk,
            "quantile_99": np.array([run.quantile(0.99) for run in runs]) / min_risk,
            "quantile_90": np.array([run.quantile(0.90) for run in runs]) / min_risk,
        }
        for count, run in zip(_IMAGE_COUNTS, runs, strict=True):
            tolerance = STANDARD_ERRORS * run.standard_error
            claims.append(
                Claim(f"{name}: excess at N = {count}", run.expected, run.simulated, tolerance)
            )

    vanishing_spectra = sr.power_law(2**14).with_noise_level(_VANISHING_LEVELS)
    optimal_filter = sr.analytic_filter(sr.Supervised(), vanishing_spectra)
    min_risk = sr.risk(optimal_filter, vanishing_spectra).total
    vanishing_risks = {"N = ∞": np.asarray(min_risk)}
    for name in ("plug-in", "least-squares"):
        vanishing_risks[name] = risks = np.asarray(
            min_risk + sr.excess_risk(vanishing_spectra, _FIXED_IMAGE_COUNT, name)
        )
        statement = f"{name}: rate in δ at N = {_FIXED_IMAGE_COUNT}"
        claims.append(Claim(statement, 0.5, math.log10(risks[-2] / risks[-1]), 0.02))

    ct_results = _measure_excess_on_images(experiment)
    if experiment.is_published:
        for fraction, count, (mean, error) in zip(*ct_results.values(), strict=True):
            statement = f"CT: the excess after {count} images is not above {fraction:.1%}"
            claims.append(Claim(statement, fraction + STANDARD_ERRORS * error, mean, 0, "<"))
    return Result(
        {"estimators": numbers, "vanishing_noise": vanishing_risks, "images": ct_results}, claims
    )


def _measure_excess_on_images(experiment: Experiment) -> dict[str, np.ndarray]:
    """Train on `images_needed` images per excess fraction, and measure the excess on test data."""
    operator, train = experiment.operator, experiment.train_test_split[0]
    spectra, test_spectra = experiment.spectra[1], experiment.test_spectra[1]
    squares = np.asarray(operator.image_coefficients(train)) ** 2
    reference_risk = sr.risk(experiment.filters[1], test_spectra).total
    counts = [int(sr.images_needed(spectra, fraction)) for fraction in _EXCESS_FRACTIONS]
    rng, measured = np.random.default_rng(0), []
    for count in counts:
        subset_powers = [
            squares[rng.choice(len(squares), min(count, 2000))].mean(0) for _ in range(200)
        ]
        subset_spectra = sr.Spectra(
            spectra.singular_values, operator.pool(subset_powers), spectra.noise_power
        )
        g = sr.analytic_filter(sr.Supervised(), subset_spectra)
        excess = np.asarray(sr.risk(g, test_spectra).total / reference_risk - 1)
        measured.append((excess.mean(), compute_standard_error(excess)))
    return {
        "shares": np.array(_EXCESS_FRACTIONS),
        "counts": np.array(counts),
        "measured": np.array(measured),
    }


def draw_figure(result: Result) -> Figure:
    figure, axes = create_panels(2, 2, 5.2)
    mean_ax, quantile_ax, limit_ax, ct_ax = axes.flat
    for (name, curves), color in zip(result.numbers["estimators"].items(), COLORS, strict=False):
        mean_ax.plot(_CURVE_IMAGE_COUNTS, curves["exact"], color=color, label=name)
        mean_ax.errorbar(_IMAGE_COUNTS, *curves["simulated"].T, fmt="o", color=color, mfc="white")
        for percentile, style in ((99, "s-"), (90, "^--")):
            quantile_ax.errorbar(
                _IMAGE_COUNTS, *curves[f"quantile_{percentile}"].T, fmt=style, color=color, lw=0.8
            )
    for percentile, style in ((99, "s-"), (90, "^--")):
        quantile_ax.plot(
            [], style, color="black", linewidth=0.8, label=f"{percentile}% of training sets"
        )
    for (name, risks), color in zip(
        result.numbers["vanishing_noise"].items(), ("0.3", *COLORS[::2]), strict=False
    ):
        limit_ax.plot(_VANISHING_LEVELS, risks, color=color, label=name, linewidth=0.9)
    ct_results = result.numbers["images"]
    ct_counts = ct_results["counts"]
    ct_ax.plot(ct_counts, ct_results["shares"], marker="x", label="share asked for", **GUIDE_STYLE)
    ct_ax.errorbar(ct_counts, *ct_results["measured"].T, fmt="o")[0].set_label("measured")

    for ax in (mean_ax, quantile_ax, ct_ax):
        set_log_axes(ax, "training images $N$", "excess over the least risk")
        ax.yaxis.set_major_formatter(lambda fraction, _: f"{100 * fraction:g}%")
    for ax, counts in ((mean_ax, _IMAGE_COUNTS), (quantile_ax, _IMAGE_COUNTS), (ct_ax, ct_counts)):
        ax.set_xticks(counts, [str(count) for count in counts])
    ct_ax.set_yticks(_EXCESS_FRACTIONS)
    set_log_axes(limit_ax, "noise level $\\delta$", "expected squared error")
    for ax in axes.flat:
        add_legend(ax)
    titles = [
        "mean: exact (lines) and simulated",
        "upper quantiles",
        f"N = {_FIXED_IMAGE_COUNT}, as δ → 0",
        f"images needed for CT, {format_noise_level(NOISE_LEVELS[1])}",
    ]
    set_panel_titles(list(axes.flat), titles)
    return figure
