"""The norm and the variance of the filters in the infinite-dimensional limit."""

import math

import jax
import numpy as np
from matplotlib.figure import Figure

import spectralreg as sr
from spectralreg.figures.experiment import Experiment
from spectralreg.figures.layout import create_panels, set_panel_titles
from spectralreg.figures.result import Claim, Result
from spectralreg.plotting import plot_modes
from spectralreg.plotting.style import COLORS, add_legend, set_log_axes

# At this level the filters cut off even on the coarsest grid.
_NOISE_LEVEL = 0.1
_IMAGE_COUNT, _MIN_GRID_WIDTH = 96, 256
# The area of a ray in the published scan, to which `_NOISE_LEVEL` refers.
_PUBLISHED_RAY_AREA = math.pi / 256 / 64


def compute_result(experiment: Experiment) -> Result:
    mode_count = 10**7 if experiment.full else 10**6
    # Each case is (family, noise decay, expected verdict on the norm, and on the variance).
    cases = {
        "supervised": (sr.Supervised(), 0, "holds", "holds"),
        "adversarial": (sr.Adversarial(0.1), 0, "holds", "fails"),
        "post-processing": (sr.PostProcessing(), 0, "holds", "holds"),
        "supervised, Δ ∝ 1/n²": (sr.Supervised(), 2, "fails", "holds"),
    }
    power_law_limits, claims = {}, []
    for name, (family, noise_decay, *verdicts) in cases.items():
        spectra = sr.power_law(
            mode_count,
            operator_decay=0.25,
            power_decay=1.5,
            noise_level=_NOISE_LEVEL,
            noise_decay=noise_decay,
        )
        power_law_limits[name] = limit = sr.infinite_limit(family, spectra)
        claims.append(Claim(f"{name}: bounded norm", verdicts[0], limit.bounded_norm.verdict))
        claims.append(
            Claim(f"{name}: bounded variance", verdicts[1], limit.bounded_variance.verdict)
        )

    widths = 2 ** np.arange(4, 11 if experiment.full else 9)
    ct_spectra = {int(width): _measure_ct_spectra(int(width)) for width in widths}
    ct_results = {}
    for name in (*list(cases)[:3], "pseudo-inverse"):
        rows = []
        for spectra in ct_spectra.values():
            sigma = spectra.singular_values
            g = sr.analytic_filter(cases[name][0], spectra) if name in cases else 1 / sigma
            rows.append((np.max(g), sr.risk(g, spectra).variance))
        ct_results[name] = dict(zip(("norm", "variance"), np.array(rows).T, strict=True))
    max_singular_values = [float(spectra.singular_values[0]) for spectra in ct_spectra.values()]
    supervised_steps, adversarial_steps = (
        abs(np.diff(ct_results[name]["variance"])) for name in ("supervised", "adversarial")
    )
    claims += [
        Claim(
            f"CT: σ₁ at {widths[-1]} detectors is that at {widths[-2]}",
            max_singular_values[-2],
            max_singular_values[-1],
            max_singular_values[-2] * 4 / widths[-2] ** 2,
        ),
        Claim(
            "CT: doubling changes the supervised variance less each time",
            supervised_steps[-2],
            supervised_steps[-1],
            0,
            "<",
        ),
        Claim(
            "CT: and the adversarial variance more (ratio of steps)",
            1,
            adversarial_steps[-2] / adversarial_steps[-1],
            0,
            "<",
        ),
    ]
    numbers = {
        "power_law": power_law_limits,
        "widths": list(ct_spectra),
        "ct": ct_results,
        "largest_singular_values": max_singular_values,
    }
    curves = {
        f"{width} detectors": np.asarray([spectra.singular_values, spectra.power])
        for width, spectra in ct_spectra.items()
    }
    return Result(numbers, claims, curves)


def _measure_ct_spectra(detectors: int) -> sr.Spectra:
    """Return the spectra of the same ellipses in a scan of a disc of diameter 1, as integrals."""
    width = max(detectors, _MIN_GRID_WIDTH)
    geometry = sr.ParallelBeam(
        (width, width),
        views=3 * detectors // 2,
        detectors=detectors,
        pixel_size=1 / width,
        detector_size=1 / detectors,
    )
    keys = jax.random.split(jax.random.key(1), _IMAGE_COUNT // 32)
    images = (sr.ellipses(key, 32, geometry.image_shape) for key in keys)
    spectra = sr.measure_spectra(sr.ContinuousRadon(geometry), images, sr.WhiteNoise(1.0))
    noise_level = _NOISE_LEVEL * math.sqrt(_PUBLISHED_RAY_AREA)
    return sr.continuum_spectra(geometry, spectra).with_noise_level(noise_level)


def draw_figure(result: Result) -> Figure:
    figure, axes = create_panels(3, 2, 7.0)
    for row, (ax, label) in enumerate(zip(axes[0], ("$\\sigma_n$", "$\\Pi_n$"), strict=True)):
        grays = map(str, np.linspace(0.8, 0, len(result.plot_data)))
        for (name, sequences), gray in zip(result.plot_data.items(), grays, strict=True):
            plot_modes({name: sequences[row]}, label, bins=60, ax=ax, color=gray, linewidth=0.9)
    widths = result.numbers["widths"]
    for top, bottom, quantity in zip(axes[1], axes[2], ("norm", "variance"), strict=True):
        # The first two norms nearly coincide, so their markers differ in size.
        for (name, values), color, size in zip(
            result.numbers["ct"].items(), (*COLORS[:3], "0.4"), (6, 3, 3, 3), strict=True
        ):
            top.plot(widths, values[quantity], "o-", color=color, label=name, markersize=size)
        for name, limit in result.numbers["power_law"].items():
            bottom.plot(limit.modes, getattr(limit, quantity), label=name)
        set_log_axes(top, "detectors", quantity)
        set_log_axes(bottom, "number of modes $M$", quantity)
        top.set_xticks(widths, [str(width) for width in widths])
    axes[1, 0].set_ylim(None, 5 * axes[1, 0].get_ylim()[1])
    add_legend(axes[1, 0], loc="upper left", ncols=2)
    add_legend(axes[2, 0])
    titles = ["CT in continuum units", "the ellipses' power", "CT: norm", "CT: variance"]
    set_panel_titles(list(axes.flat), [*titles, "power laws: norm", "power laws: variance"])
    return figure
