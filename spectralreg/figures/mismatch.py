"""The cost of training with mismatched noise or mismatched images."""

import math

import jax
import numpy as np
from matplotlib.figure import Figure

import spectralreg as sr
from spectralreg.figures.experiment import Experiment
from spectralreg.figures.layout import create_panels, set_panel_titles
from spectralreg.figures.result import STANDARD_ERRORS, Claim, Result, compute_standard_error
from spectralreg.plotting.style import GUIDE_STYLE, add_legend, set_log_axes

_MODE_COUNT = 2**18
_CUTOFFS = (1000.0, 2000.0)


def compute_result(experiment: Experiment) -> Result:
    kappas, actual = np.geomspace(1e-2, 1e2, 9), sr.power_law(_MODE_COUNT, noise_level=1e-6)
    results = [sr.mismatch(actual.with_noise_level(1e-6 * k**0.5), actual) for k in kappas]
    level_costs = {"kappa": kappas} | {
        name: np.array([getattr(result, name) for result in results])
        for name in ("cost", "limiting_cost", "worst_cost")
    }
    # The truncated modes have the energy 1/_MODE_COUNT, which is missing from both risks.
    truncation_error = 2 / _MODE_COUNT / float(results[4].risk)
    deviation = abs(level_costs["cost"] / level_costs["limiting_cost"] - 1).max()
    claims = [Claim("wrong level: cost against its limit, worst κ", 0, deviation, truncation_error)]

    color_rates = _measure_rates([(2.0, c) for c in np.linspace(-1, 1.5, 11)])
    smoothness_rates = _measure_rates([(b, 0.0) for b in np.linspace(0.5, 4, 15)])
    for name, rates, index in (("c′", color_rates, 1), ("b′", smoothness_rates, 0)):
        for exponents, predicted, measured in zip(*rates.values(), strict=True):
            if exponents[index] % 0.5 == 0 and exponents[index] <= 2.5:
                statement = f"rate in δ after training with {name} = {exponents[index]:g}"
                # The faster decaying of bias and variance is still 1/√cutoff of the other.
                claims.append(Claim(statement, predicted, measured, 0.03))

    ct_costs = _measure_image_mismatch(experiment)
    for name, (predicted, measured, error) in ct_costs.items():
        claims.append(
            Claim(f"CT: cost of training on {name}", predicted, measured, STANDARD_ERRORS * error)
        )
    return Result(
        {"level": level_costs, "colour": color_rates, "kind": smoothness_rates, "ct": ct_costs},
        claims,
    )


def _measure_rates(exponents: list[tuple[float, float]]) -> dict[str, np.ndarray]:
    """Return the rates for white noise and Π = 1/n², after training with each (b′, c′)."""
    predicted, measured = [], []
    for b, c in exponents:
        levels = np.array(_CUTOFFS) ** (-(2 + b - c) / 2)
        coarse, fine = (
            sr.mismatch(
                sr.power_law(_MODE_COUNT, power_decay=b, noise_level=level, noise_decay=c),
                sr.power_law(_MODE_COUNT, noise_level=level),
            )
            for level in levels
        )
        predicted.append(fine.predicted_rate)
        measured.append(math.log(fine.risk / coarse.risk) / math.log(levels[1] / levels[0]))
    return {
        "exponents": np.array(exponents),
        "predicted": np.array(predicted),
        "measured": np.array(measured),
    }


def _measure_image_mismatch(experiment: Experiment) -> dict[str, tuple[float, float, float]]:
    """Return the predicted cost, the measured cost and its standard error, on 200 test images."""
    operator, noise, key = experiment.operator, sr.WhiteNoise(0.01), jax.random.key(5)
    train, test = experiment.train_test_split[0], experiment.train_test_split[1][:200]
    training_sets = {
        "the right images": train,
        "large ellipses": sr.ellipses(key, 200, sizes=(0.3, 0.8)),
        "blurred ellipses": sr.convolution(sr.gaussian_kernel(0.8), (64, 64))(train[:200]),
        "white noise": train.std() * jax.random.normal(key, test.shape),
    }
    actual, data = sr.measure_spectra(operator, test, noise), noise.corrupt(key, operator(test))
    costs = {}
    for name, images in training_sets.items():
        model = sr.learn(operator, images, noise)
        result = sr.mismatch(model.spectra, actual)
        errors = np.sum((np.asarray(model(data)) - test) ** 2, axis=(1, 2))
        per_image_spectra = sr.Spectra(
            actual.singular_values, operator.image_coefficients(test) ** 2, actual.noise_power
        )
        # The prediction is conditional on these test images, so only the noise is random.
        predicted_errors = np.asarray(sr.risk(model.filter, per_image_spectra).total)
        error = compute_standard_error(errors - predicted_errors)
        min_risk = result.risk / result.cost
        costs[name] = float(result.cost), float(errors.mean() / min_risk), float(error / min_risk)
    return costs


def draw_figure(result: Result) -> Figure:
    figure, axes = create_panels(2, 2, 5.2)
    (level_ax, color_ax, smoothness_ax, ct_ax), numbers = axes.flat, result.numbers
    costs = numbers["level"]
    level_ax.plot(costs["kappa"], costs["limiting_cost"], label="limit as δ → 0")
    level_ax.plot(costs["kappa"], costs["cost"], "o", mfc="none", label="δ = 10⁻⁶")
    level_ax.plot(costs["kappa"], costs["worst_cost"], label="bound", **GUIDE_STYLE)
    set_log_axes(level_ax, "κ, trained over actual variance", "risk over the least risk")
    level_ax.set_yticks([1, 2, 5, 10, 20], ["1", "2", "5", "10", "20"])
    labels = (
        "c′ in the trained Δ = δ² / $n^{c′}$",
        "b′ in the trained Π = 1 / $n^{b′}$",
    )
    for ax, name, index, label in zip(
        (color_ax, smoothness_ax), ("colour", "kind"), (1, 0), labels, strict=True
    ):
        rates = numbers[name]
        ax.plot(rates["exponents"][:, index], rates["predicted"], label="predicted")
        ax.plot(rates["exponents"][:, index], rates["measured"], "o", mfc="none", label="measured")
        ax.axhspan(-0.5, 0, color="0.92")
        ax.text(0.5, 0.05, "no convergence", transform=ax.transAxes, ha="center", color="0.3")
        ax.set(xlabel=label, ylabel="rate $r$ of $\\delta^r$", ylim=(-0.5, 0.6))
    predicted, measured, errors = np.array(list(numbers["ct"].values())).T
    rows = np.arange(len(predicted))
    ct_ax.plot(predicted, rows, "|", markersize=14, markeredgewidth=1.4, label="predicted")
    ct_ax.errorbar(measured, rows, xerr=errors, fmt="o", mfc="none")[0].set_label("measured")
    ct_ax.set(yticks=rows, yticklabels=list(numbers["ct"]), ylim=(rows[-1] + 0.5, -0.5))
    ct_ax.set_xlabel("risk over the least risk")
    for ax, location in zip(
        axes.flat, ("upper center", (0.02, 0.52), (0.66, 0.52), "upper right"), strict=True
    ):
        add_legend(ax, loc=location)
    titles = ["wrong level", "wrong colour", "wrong smoothness", "CT, δ = 0.01, trained on"]
    set_panel_titles(list(axes.flat), titles)
    return figure
