"""The risk as δ → 0, and the divergence of the adversarial filter's variance."""

import numpy as np
from matplotlib.figure import Figure

import spectralreg as sr
from spectralreg.figures.experiment import Experiment
from spectralreg.figures.filters import make_four_families
from spectralreg.figures.layout import create_panels, set_panel_titles
from spectralreg.figures.result import Claim, Result
from spectralreg.plotting import plot_convergence
from spectralreg.plotting.style import COLORS, GUIDE_STYLE, add_legend, set_log_axes

_OCTAVE_COUNT = 18
# Truncation removes up to 3% of the risk at a resolved level, or 0.013 of a slope over one decade.
_RATE_TOLERANCE = 0.02


def compute_result(_: Experiment) -> Result:
    spectra = sr.power_law(2**_OCTAVE_COUNT, operator_decay=1.0, power_decay=2.0)
    families = make_four_families()
    rates = {name: sr.convergence(family, spectra) for name, family in families.items()}
    claims = [
        Claim(f"{name}: rate in δ", study.predicted_rate, study.measured_rate, _RATE_TOLERANCE)
        for name, study in rates.items()
    ]

    ct_spectra = sr.power_law(
        2**_OCTAVE_COUNT, operator_decay=0.25, power_decay=1.5, noise_level=0.1
    )
    modes, variances = 2 ** np.arange(_OCTAVE_COUNT + 1), {}
    # The terms g²Δ tend to n^(−7/2) and n^(−1/2), so each octave adds M^(−5/2) and M^(1/2).
    for name, exponent in (("supervised", -2.5), ("adversarial", 0.5)):
        g = np.asarray(sr.analytic_filter(families[name], ct_spectra))
        octave_variances = np.add.reduceat(g**2 * np.asarray(ct_spectra.noise_power), modes // 2)
        variances[name] = np.cumsum(octave_variances)
        measured = np.log2(octave_variances[-1] / octave_variances[-2])
        statement = f"{name}: exponent of the variance added by M modes"
        claims.append(Claim(statement, exponent, measured, _RATE_TOLERANCE))
    return Result({"rates": rates, "modes": modes, "variances": variances}, claims)


def draw_figure(result: Result) -> Figure:
    figure, (rate_ax, variance_ax) = create_panels(1, 2, 3.0)
    plot_convergence(result.numbers["rates"], ax=rate_ax)
    rate_ax.set_ylim(bottom=2e-5)
    modes, variances = result.numbers["modes"], result.numbers["variances"]
    for (name, values), color, marker in zip(variances.items(), COLORS[::2], "os", strict=False):
        variance_ax.plot(modes, values, marker=marker, mfc="none", lw=0.6, color=color, label=name)
    tail_modes = modes[_OCTAVE_COUNT // 2 :]
    guide = variances["adversarial"][-1] * np.sqrt(tail_modes / tail_modes[-1])
    variance_ax.plot(tail_modes, guide, label="∝ √M", **GUIDE_STYLE)
    set_log_axes(variance_ax, "number of modes $M$", "variance of the reconstruction")
    add_legend(variance_ax)
    titles = ["σ = 1/n, Π = 1/n², white noise", "CT-like: $σ = n^{-1/4}$, $Π = n^{-3/2}$, δ = 0.1"]
    set_panel_titles([rate_ax, variance_ax], titles)
    return figure
