"""`spectralreg ct` with its defaults, on a simulated scan with the faults of a real one."""

from contextlib import ExitStack

import jax
import numpy as np
from matplotlib.figure import Figure

import spectralreg as sr
from spectralreg.figures.experiment import Experiment
from spectralreg.figures.layout import create_panels
from spectralreg.figures.result import Claim, Result
from spectralreg.operators.tomography.fbp import WINDOWS, sample_window
from spectralreg.plotting import plot_image
from spectralreg.scans.options import ScanOptions
from spectralreg.scans.preparation import prepare_scan
from spectralreg.scans.reconstruction import fit_reconstructor

_SIZE, _VIEW_COUNT, _AXIS_OFFSET = 512, 720, -7.3
_PHOTONS, _GAIN_ERROR, _DEAD_DETECTORS = 5000, 0.01, (171, 330)
_ATTENUATION = 0.008
_CUTOFFS = np.geomspace(0.18, 1, 7)


@jax.enable_x64(False)
def compute_result(_: Experiment) -> Result:
    geometry = sr.ParallelBeam(
        (_SIZE, _SIZE), views=_VIEW_COUNT, detectors=_SIZE, axis_offset=_AXIS_OFFSET, model="strip"
    )
    phantom, generator = _make_phantom(2 * _SIZE), np.random.default_rng(0)
    gains = 1 + _GAIN_ERROR * generator.normal(size=_SIZE)
    gains[[*_DEAD_DETECTORS]] = 0.5
    counts = generator.poisson(
        _PHOTONS * gains * np.exp(-_ATTENUATION * np.asarray(geometry.refine(2)(phantom)))
    )
    with ExitStack() as resources:
        scan = prepare_scan(counts, ScanOptions(degrees="0:180", flat=_PHOTONS), None, resources)
        estimate = next(fit_reconstructor(scan).iterate_slices())[0] / _ATTENUATION

    truth = np.asarray(sr.downsample(phantom, 2))
    is_inside = np.hypot(*(np.indices(truth.shape) - (_SIZE - 1) / 2)) < geometry.field_radius

    # The tuned FBP gets the true axis and the repaired sinogram. One batch holds all its windows.
    windows = np.array(
        [sample_window(name, _SIZE + 1, cutoff) for name in WINDOWS for cutoff in _CUTOFFS]
    )
    windowed = np.fft.irfft(np.fft.rfft(scan.samples, 2 * _SIZE) * windows[:, None])[..., :_SIZE]
    sinograms = np.concatenate([sr.line_integrals(counts, _PHOTONS)[None], windowed])
    plain, *tuned = np.asarray(sr.fbp(geometry, sinograms)) * is_inside / _ATTENUATION
    images = {
        "FBP": plain,
        "FBP, repaired and tuned on the truth": max(
            tuned, key=lambda image: float(sr.psnr(image, truth))
        ),
        "spectralreg ct": estimate,
    }
    psnr = {name: float(sr.psnr(image, truth)) for name, image in images.items()}
    tuned_psnr, default_psnr = list(psnr.values())[1:]
    claims = [
        Claim("the axis offset is found", _AXIS_OFFSET, float(scan.geometry.axis_offset), 0.25),
        Claim("the tuned FBP is below the default (dB)", default_psnr, tuned_psnr, 0, "<"),
    ]
    return Result({"psnr": psnr, "findings": scan.findings}, claims, images)


def _make_phantom(size: int) -> np.ndarray:
    """Return an elliptical body with pores and dense inclusions."""
    y, x = np.indices((size, size)) / size - 0.5
    dense, *pores = np.asarray(sr.ellipses(jax.random.key(3), 7, (size, size), sizes=(0.008, 0.09)))
    large = np.asarray(sr.ellipses(jax.random.key(5), 1, (size, size), sizes=(0.1, 0.3))[0])
    solid = np.prod([1 - layer for layer in pores], axis=0)
    return (np.hypot((x + 0.2 * y) / 0.43, y / 0.36) < 1) * (
        0.5 * solid + 0.25 * large + 0.4 * dense
    )


def draw_figure(result: Result) -> Figure:
    figure, axes = create_panels(1, len(result.plot_data), 2.75)
    for ax, (name, image) in zip(axes, result.plot_data.items(), strict=True):
        plot_image(image, name, limits=(0, 1), ax=ax)
        ax.set_xlabel(f"{result.numbers['psnr'][name]:.1f} dB", labelpad=2)
    return figure
