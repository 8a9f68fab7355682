"""The learned window of FBP, which requires no SVD, compared with the SVD filter."""

import math

import jax
import numpy as np
from matplotlib.figure import Figure

import spectralreg as sr
from spectralreg.figures.experiment import Experiment
from spectralreg.figures.layout import create_panels, format_noise_level, set_panel_titles
from spectralreg.figures.result import STANDARD_ERRORS, Claim, Result, compute_standard_error
from spectralreg.operators.tomography.fbp import WINDOWS, sample_window
from spectralreg.operators.tomography.projector import Projector
from spectralreg.plotting import plot_frequencies
from spectralreg.plotting.style import COLORS, add_legend

_NOISE_LEVELS = (0.005, 0.015, 0.03, 0.06)
_CUTOFFS = np.linspace(0.1, 1, 19)


def compute_result(experiment: Experiment) -> Result:
    operator, geometry = experiment.operator, experiment.operator.geometry
    train, test = (
        images[: 400 if experiment.full else 100] for images in experiment.train_test_split
    )
    numbers, claims = {}, []
    for level in _NOISE_LEVELS:
        noise, label = sr.WhiteNoise(level), format_noise_level(level)
        model = sr.learn(geometry, train, noise)
        g = sr.analytic_filter(sr.Supervised(), experiment.spectra[1].with_noise_level(level))
        window, cutoff = select_best_window(geometry, train[:: math.ceil(len(train) / 8)], noise)
        data = noise.corrupt(jax.random.key(7), geometry(test))
        estimates = {
            "SVD filter": sr.reconstruct(operator, g, data),
            "learned window": model(data),
            "best standard window": sr.fbp(geometry, data, window, cutoff),
            "ramp": sr.fbp(geometry, data),
        }
        errors = {
            name: np.asarray(sr.mse(estimate, test, axis=(1, 2)))
            for name, estimate in estimates.items()
        }
        numbers[label] = {
            "window": model.filter,
            "best_standard": (window, cutoff),
            "psnr": {name: -10 * np.log10(values.mean()) for name, values in errors.items()},
        }
        if experiment.is_published:
            learned, standard = errors["learned window"], errors["best standard window"]
            margin = STANDARD_ERRORS * compute_standard_error(learned - standard)
            statement = f"MSE is below the best standard window's at {label}"
            claims.append(Claim(statement, standard.mean(), learned.mean(), margin, "<"))
    # Without antithetic sampling, the loss is evaluated on every coefficient of every image.
    family, noise = sr.Supervised(antithetic=False), sr.WhiteNoise(_NOISE_LEVELS[-1])
    descent_model = sr.learn(geometry, train, noise, family, method="gradient-descent")
    closed_form = numbers[format_noise_level(_NOISE_LEVELS[-1])]["window"]
    difference = np.max(abs(descent_model.filter - closed_form))
    claims.append(Claim("gradient descent against the closed form", 0, difference, 1e-6))
    return Result(numbers, claims)


def select_best_window(
    geometry: Projector, images: np.ndarray, noise: sr.Noise
) -> tuple[str, float]:
    """Return the standard window and cutoff with the minimum MSE on `images`, by grid search."""
    data = noise.corrupt(jax.random.key(6), geometry(images)).astype(np.float32)

    def compute_errors(name: str) -> list[float]:
        estimates = jax.vmap(lambda cutoff: sr.fbp(geometry, data, name, cutoff))(_CUTOFFS)
        return sr.mse(estimates, images, axis=(1, 2, 3)).tolist()

    table = np.array([compute_errors(name) for name in WINDOWS])
    row, column = np.unravel_index(table.argmin(), table.shape)
    return list(WINDOWS)[row], float(_CUTOFFS[column])


def draw_figure(result: Result) -> Figure:
    figure, (window_ax, gap_ax) = create_panels(1, 2, 3.0)
    for (label, run), color in zip(result.numbers.items(), COLORS, strict=False):
        plot_frequencies({label: run["window"]}, "window", ax=window_ax, color=color)
        standard = sample_window(run["best_standard"][0], 400, run["best_standard"][1])
        window_ax.plot(np.linspace(0, 1, 400), standard, "--", color=color, linewidth=0.6)
    add_legend(window_ax, loc="upper left", ncols=2)
    window_ax.set_ylim(0, 1.15 * window_ax.get_ylim()[1])
    table = [run["psnr"] for run in result.numbers.values()]
    for name, style in zip(list(table[0])[1:], ("o-", "s--", "^:"), strict=True):
        gaps = [row[name] - row["SVD filter"] for row in table]
        gap_ax.plot(
            _NOISE_LEVELS, gaps, style, color="black", mfc="white", linewidth=0.9, label=name
        )
    gap_ax.axhline(0, color="0.6", linewidth=0.6)
    gap_ax.set(
        xscale="log", xlabel="noise level $\\delta$", ylabel="PSNR less the SVD filter's (dB)"
    )
    gap_ax.minorticks_off()
    gap_ax.set_xticks(_NOISE_LEVELS, [f"{level:g}" for level in _NOISE_LEVELS])
    gap_ax.set_ylim(-3, None)
    add_legend(gap_ax, loc="lower left")
    set_panel_titles(
        [window_ax, gap_ax], ["learned, and best standard (dashed)", "the gap to the SVD filter"]
    )
    return figure
