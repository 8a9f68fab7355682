"""Train, tune, score and probe every network on sparse-view CT. It takes 30 minutes.

python experiments/learned_methods.py [CHECKPOINT_DIRECTORY]

A second run with the same CHECKPOINT_DIRECTORY skips the training. The results are written to
paper_figures/learned-methods.json, which `learned_methods_figure.py` plots.
"""

import json
import sys
import time
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path

import jax
import numpy as np
from timing import time_call

import spectralreg as sr
from spectralreg import nonlinear

RESULTS_PATH = Path(__file__).parents[1] / "paper_figures" / "learned-methods.json"
GEOMETRY, NOISE = sr.ParallelBeam((64, 64), views=32, pixel_size=1 / 64), sr.WhiteNoise(0.01)
OPERATOR = sr.radon(GEOMETRY)
TRAIN, VALIDATION, TEST = (
    sr.ellipses(jax.random.key(seed), count) for seed, count in ((10, 8000), (11, 16), (12, 96))
)
VALIDATION_DATA = NOISE.corrupt(jax.random.key(13), GEOMETRY(VALIDATION))
TEST_DATA = NOISE.corrupt(jax.random.key(14), GEOMETRY(TEST))
BIN_EDGES = np.unique(np.geomspace(1, OPERATOR.modes + 1, 41).round().astype(int)) - 1
make_convex_regularizer = partial(nonlinear.AdversarialRegularizer, convex=True)
# Each network has candidate step counts, because a nonconvex critic degrades with long training.
NETWORKS = {
    "U-Net": (nonlinear.UNet, [3000]),
    "learned primal-dual": (nonlinear.LearnedPrimalDual, [2000]),
    "plug-and-play": (nonlinear.PlugAndPlay, [3000]),
    "adversarial": (nonlinear.AdversarialRegularizer, [300, 1500]),
    "convex": (make_convex_regularizer, [1500]),
    "convex, source condition": (partial(make_convex_regularizer, source_condition=0.02), [1500]),
}


def compute_validation_psnr(method: Callable) -> float:
    return float(sr.psnr(method(VALIDATION_DATA), VALIDATION))


def select_best_setting(make_method: Callable, settings: Iterable) -> object:
    return max(settings, key=lambda setting: compute_validation_psnr(make_method(setting)))


def search_geometric_grid(
    make_method: Callable[[float], Callable], factor: float, ratio: float = 2**0.5
) -> float:
    """Return the nearest local maximum of the validation PSNR on the grid `factor` · `ratio`ᵏ.

    The search takes at most ten steps, each of which must gain 0.005 dB.
    """
    best_psnr = compute_validation_psnr(make_method(factor))
    for step in (ratio, 1 / ratio):
        start = factor
        for _ in range(10):
            trial_psnr = compute_validation_psnr(make_method(factor * step))
            if trial_psnr < best_psnr + 0.005:
                break
            factor, best_psnr = factor * step, trial_psnr
        if factor != start:
            break
    return factor


def tune_network(network: nonlinear.Network) -> tuple[nonlinear.Network, str]:
    if not hasattr(network, "alpha"):
        return network, ""
    setting = ""
    if getattr(network, "convex", True) is False:
        reach_factor = search_geometric_grid(
            lambda factor, net=network: net.with_reach(factor * net.reach), 1, 2
        )
        network = network.with_reach(reach_factor * network.reach)
        setting = f", reach × {reach_factor:.2g}"
    alpha_factor = search_geometric_grid(
        lambda factor: network.with_alpha(factor * network.alpha), 1
    )
    return network.with_alpha(alpha_factor * network.alpha), f", α × {alpha_factor:.2g}{setting}"


def make_total_variation_method(alpha: float) -> Callable:
    return lambda data: nonlinear.solve(GEOMETRY, data, nonlinear.TotalVariation(), alpha).image


def make_bregman_method(network: nonlinear.AdversarialRegularizer, factor: float) -> Callable:
    arguments = network.functional, factor * network.alpha, NOISE
    return lambda data: nonlinear.bregman(GEOMETRY, data, *arguments, max_iterations=200).image


def iterate_methods(checkpoint_directory: Path) -> Iterable[tuple[str, Callable, int, str]]:
    """Yield each method's name, function, parameter count and tuned setting."""

    def make_fbp_method(setting: tuple[str, float]) -> Callable:
        return partial(sr.fbp, GEOMETRY, window=setting[0], cutoff=setting[1])

    windows = "ramp", "shepp-logan", "cosine", "hann"
    window = select_best_setting(
        make_fbp_method, [(name, tenths / 10) for name in windows for tenths in range(3, 11)]
    )
    yield "FBP", make_fbp_method(window), 0, "{} window, cut-off {}".format(*window)
    yield "spectral filter", sr.learn(OPERATOR, TRAIN, NOISE), OPERATOR.modes, ""
    alpha = search_geometric_grid(make_total_variation_method, 1e-3)
    yield "TV", make_total_variation_method(alpha), 0, f"α = {alpha:.2g}"
    for index, (name, (make_network, step_counts)) in enumerate(NETWORKS.items()):
        init_key, train_key = jax.random.split(jax.random.key(index))
        train = partial(nonlinear.train, train_key, make_network(init_key, GEOMETRY), TRAIN, NOISE)
        runs = []
        for steps in step_counts:
            network, setting = tune_network(
                train(steps=steps, checkpoint=checkpoint_directory / f"{index}-{steps}.npz")
            )
            runs.append((compute_validation_psnr(network), network, f"{steps} steps{setting}"))
            print(f"{name}, {runs[-1][2]}: {runs[-1][0]:.2f} dB in validation", flush=True)
        _, network, setting = max(runs, key=lambda run: run[0])
        yield name, network, network.parameter_count, setting
    factor = select_best_setting(partial(make_bregman_method, network), (2, 4, 8))
    yield (
        "convex, source condition, Bregman",
        make_bregman_method(network, factor),
        network.parameter_count,
        f"its α × {factor}",
    )


def compute_bin_means(values: np.ndarray) -> list[float]:
    means = np.add.reduceat(np.asarray(values, float), BIN_EDGES[:-1]) / np.diff(BIN_EDGES)
    return [float(f"{mean:.4g}") for mean in means]


def compute_mean_and_standard_error(values: np.ndarray) -> list[float]:
    return [float(values.mean()), float(values.std(ddof=1) / len(values) ** 0.5)]


def evaluate_method(method: Callable) -> dict:
    """Score and probe `method` in batches of 16, the batch size compiled during tuning."""

    def apply_in_batches(data: np.ndarray) -> np.ndarray:
        return np.concatenate([method(batch) for batch in np.split(data, len(data) // 16)])

    compute_validation_psnr(method)
    seconds, images = time_call(apply_in_batches, np.asarray(TEST_DATA))
    probe = sr.probe(jax.random.key(15), apply_in_batches, OPERATOR, TEST[:48], NOISE)
    return {
        "psnr": compute_mean_and_standard_error(np.asarray(sr.psnr(images, TEST, axis=(1, 2)))),
        "ssim": compute_mean_and_standard_error(np.asarray(sr.ssim(images, TEST))),
        "seconds": seconds / len(TEST),
        "filter_factors": compute_bin_means(probe.filter * OPERATOR.singular_values),
        "reconstructed_power": compute_bin_means(probe.reconstructed_power),
        "power": compute_bin_means(probe.spectra.power),
        "unexplained_per_mode": compute_bin_means(probe.unexplained_per_mode),
        "unexplained": float(probe.unexplained),
        "bias": float(probe.bias.sum()),
        "variance": float(probe.variance.sum()),
        "null_power": float(probe.null_power / probe.spectra.null_power),
        "null_error": float(probe.null_error / probe.spectra.null_power),
    }


def predict_supervised_curves() -> dict:
    """Return the supervised filter's curves, predicted from the training images only."""
    spectra = sr.measure_spectra(OPERATOR, TRAIN, NOISE)
    g = sr.analytic_filter(sr.Supervised(), spectra)
    return {
        "modes": np.sqrt((BIN_EDGES[:-1] + 1.0) * BIN_EDGES[1:]).round(1).tolist(),
        "filter_factors": compute_bin_means(g * spectra.singular_values),
        "reconstructed_power": compute_bin_means(sr.reconstructed_power(g, spectra)),
        "power": compute_bin_means(spectra.power),
    }


if __name__ == "__main__":
    checkpoint_directory = Path(sys.argv[1] if sys.argv[1:] else "checkpoints")
    start_time = time.monotonic()
    checkpoint_directory.mkdir(exist_ok=True)
    rows = {}
    for name, method, parameter_count, setting in iterate_methods(checkpoint_directory):
        rows[name] = row = evaluate_method(method) | {
            "parameters": parameter_count,
            "setting": setting,
        }
        minutes = (time.monotonic() - start_time) / 60
        print(f"{name}: {row['psnr'][0]:.2f} dB, {setting} (at {minutes:.0f} min)", flush=True)
    RESULTS_PATH.write_text(
        json.dumps({"theory": predict_supervised_curves(), "methods": rows}) + "\n"
    )
