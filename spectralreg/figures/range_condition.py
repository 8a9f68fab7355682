"""The range condition, for images inside and outside the range of a learned filter."""

import jax
import numpy as np
from matplotlib.figure import Figure

import spectralreg as sr
from spectralreg.figures.experiment import Experiment
from spectralreg.figures.layout import create_panels, format_noise_level, set_panel_titles
from spectralreg.figures.result import Claim, Result
from spectralreg.plotting import plot_modes, plot_range
from spectralreg.plotting.style import add_legend

_MODE_COUNT = 4096
# The verdict depends on the modes from 256 on. At the strong noise level the filter cuts off near
# mode 256. At the weak level it cuts off at the last modes, which leaves no tail to test.
_STRONG_NOISE_LEVEL, _WEAK_NOISE_LEVEL = 0.1, 0.005


def compute_result(experiment: Experiment) -> Result:
    spectra = sr.power_law(_MODE_COUNT, operator_decay=1.0, power_decay=2.0, noise_level=1.0)
    g, n = sr.analytic_filter(sr.Supervised(), spectra), np.arange(1.0, _MODE_COUNT + 1)
    # g decays like n⁻³, so coefficients n⁻ᵏ are in the range if k > 7/2. The source condition
    # requires k > 3/2.
    cases = {
        "Gaussian training image": (sr.sample(jax.random.key(3), spectra, 1).signal[0], "fails"),
        "source condition only, k = 2": (n**-2, "fails"),
        "borderline, k = 3.5": (n**-3.5, "undecided"),
        "smooth, k = 4": (n**-4, "holds"),
    }
    power_law_results = {name: sr.range_condition(g, values) for name, (values, _) in cases.items()}
    claims = [
        Claim(name, verdict, power_law_results[name].verdict)
        for name, (_, verdict) in cases.items()
    ]

    operator, train = experiment.operator, experiment.train_test_split[0]
    coefficients = operator.image_coefficients(train[len(train) // 2])
    g_weak, g_strong = (
        sr.analytic_filter(sr.Supervised(), experiment.spectra[1].with_noise_level(level))
        for level in (_WEAK_NOISE_LEVEL, _STRONG_NOISE_LEVEL)
    )
    weak_label, strong_label = map(format_noise_level, (_WEAK_NOISE_LEVEL, _STRONG_NOISE_LEVEL))
    reconstruction = g_strong * operator.singular_values * coefficients
    ct_results = {
        f"training image, {strong_label}": sr.range_condition(g_strong, coefficients),
        "its reconstruction": sr.range_condition(g_strong, reconstruction),
        f"training image, {weak_label}": sr.range_condition(g_weak, coefficients),
    }
    if experiment.is_published:
        for name, verdict in zip(ct_results, ("fails", "holds"), strict=False):
            claims.append(Claim(f"CT: {name}", verdict, ct_results[name].verdict))
    return Result({"power_law": power_law_results, "ct": ct_results}, claims)


def draw_figure(result: Result) -> Figure:
    figure, axes = create_panels(2, 2, 4.9, sharex="col", height_ratios=(3, 2))
    for (top, bottom), cases in zip(axes.T, result.numbers.values(), strict=True):
        plot_range(cases, ax=top).set_xlabel("")
        sums = {name: case.partial_sums for name, case in cases.items()}
        plot_modes(sums, r"$\sum_{j \leq n} \langle u, u_j \rangle^2 / g_j^2$", ax=bottom)
        bottom.get_legend().remove()
    axes[1, 0].set_ylim(1, 1e3)
    add_legend(axes[0, 1], loc="upper left")
    titles = ["σ = 1/n, Π = 1/n², δ = 1, coefficients $n^{-k}$", "CT", *["partial sums"] * 2]
    set_panel_titles(list(axes.flat), titles)
    return figure
