"""The truth, FBP, Tikhonov and the learned filter at each noise level."""

import math

import numpy as np
from matplotlib.figure import Figure

import spectralreg as sr
from spectralreg.figures.experiment import METHODS, NOISE_LEVELS, Experiment
from spectralreg.figures.layout import create_panels, format_noise_level
from spectralreg.figures.result import STANDARD_ERRORS, Claim, Result, compute_standard_error
from spectralreg.plotting import plot_image

# These are the mean MSEs of an independent implementation on 2,000 test images, to within 5e-6.
# The published errors are those of one image.
_REFERENCE_MSE = {
    ("learned", 0.005): 8.2e-4,
    ("learned", 0.015): 2.18e-3,
    ("Tikhonov", 0.005): 9.1e-4,
    ("Tikhonov", 0.015): 2.69e-3,
}


def compute_result(experiment: Experiment) -> Result:
    errors = dict(zip(METHODS, experiment.trial.errors, strict=True))
    truth = experiment.train_test_split[1][0]
    claims = []
    for index, level in enumerate(NOISE_LEVELS[1:], start=1):
        g, spectra = experiment.filters[index], experiment.test_spectra[index]
        predicted = sr.risk(g, spectra).total / truth.size
        gain = 1 - spectra.singular_values * g
        error = experiment.compute_noise_standard_error(index, gain) / truth.size
        statement = f"learned MSE is the risk at {format_noise_level(level)}"
        claims.append(
            Claim(statement, predicted, errors["learned"][index].mean(), STANDARD_ERRORS * error)
        )
    if experiment.is_published:
        claims += _make_ellipse_claims(errors)
    numbers = {
        "noise_levels": NOISE_LEVELS,
        "test_images": len(experiment.train_test_split[1]),
        "tikhonov_alpha": experiment.alphas,
        "mse": {method: values.mean(axis=1) for method, values in errors.items()},
        "mse_of_the_image_shown": {method: values[:, 0] for method, values in errors.items()},
    }
    return Result(numbers, claims, {"truth": truth, "estimates": experiment.trial.examples})


def _make_ellipse_claims(errors: dict[str, np.ndarray]) -> list[Claim]:
    claims = [Claim("learned MSE without noise", 0, errors["learned"][0].mean(), 1e-16)]
    for (method, level), reference in _REFERENCE_MSE.items():
        values = errors[method][NOISE_LEVELS.index(level)]
        combined_error = compute_standard_error(values) * math.sqrt(1 + len(values) / 2000)
        tolerance = STANDARD_ERRORS * combined_error + 5e-6
        statement = f"{method} MSE at {format_noise_level(level)}"
        claims.append(Claim(statement, reference, values.mean(), tolerance))
    for index, level in enumerate(NOISE_LEVELS[1:], start=1):
        learned, tikhonov = errors["learned"][index], errors["Tikhonov"][index]
        statement = f"learned beats Tikhonov at {format_noise_level(level)}"
        margin = STANDARD_ERRORS * compute_standard_error(learned - tikhonov)
        claims.append(Claim(statement, tikhonov.mean(), learned.mean(), margin, "<"))
    return claims


def draw_figure(result: Result) -> Figure:
    figure, axes = create_panels(len(METHODS), 1 + len(NOISE_LEVELS), 4.9)
    plot_image(result.plot_data["truth"], "truth", limits=(0, 1), ax=axes[0, 0])
    for row, (method, estimates) in enumerate(
        zip(METHODS, result.plot_data["estimates"], strict=True)
    ):
        errors = result.numbers["mse_of_the_image_shown"][method]
        for ax, level, estimate, error in zip(
            axes[row, 1:], NOISE_LEVELS, estimates, errors, strict=True
        ):
            plot_image(estimate, "" if row else format_noise_level(level), limits=(0, 1), ax=ax)
            is_exact = error < 1e-16
            ax.set_xlabel("exact" if is_exact else f"{-10 * math.log10(error):.1f} dB", labelpad=2)
        axes[row, 1].set_ylabel(method)
    for ax in axes[1:, 0]:
        ax.set_axis_off()
    colorbar_ax = axes[1, 0].inset_axes((0, 0.85, 1, 0.08))
    figure.colorbar(
        axes[0, 0].images[0], cax=colorbar_ax, orientation="horizontal", label="pixel value"
    )
    return figure
