"""The report on a reconstructed scan, which needs no ground truth."""

import matplotlib.style
import numpy as np
from matplotlib.figure import Figure

from spectralreg.analysis.charts import Chart, Curves
from spectralreg.operators.tomography.fbp import fbp
from spectralreg.plotting import plot_image
from spectralreg.report.images import STYLE, encode_data_uri, render_charts
from spectralreg.report.page import render_template
from spectralreg.scans.methods.base import make_disc_mask
from spectralreg.scans.reconstruction import ScanReconstructor

_MAX_SLICES, _ZOOM = 3, 4


def render_scan_report(
    reconstructor: ScanReconstructor, name: str, findings: dict[str, str]
) -> str:
    """Return the HTML page. `name` and `findings` are plain text."""
    scan, spectrum = reconstructor.scan, reconstructor.spectrum
    indices = [
        part[len(part) // 2]
        for part in np.array_split(range(len(scan.samples)), _MAX_SLICES)
        if len(part)
    ]
    sinograms, geometry = scan.samples[indices], scan.geometry
    mask = make_disc_mask(geometry.image_shape, geometry.outer_radius)
    methods = {"this reconstruction": reconstructor.reconstruct_batch(sinograms)}
    for window in ("ramp", "hann"):
        methods[f"FBP, {window} window"] = (
            np.asarray(fbp(geometry, sinograms, window)) * mask / scan.pixel_size
        )
    slices = {
        scan.sample_rows[index]: _render_slices(
            {title: images[position] for title, images in methods.items()}, mask
        )
        for position, index in enumerate(indices)
    }

    middle = len(indices) // 2
    residual = sinograms[middle] - np.asarray(
        geometry(methods["this reconstruction"][middle] * scan.pixel_size)
    )
    order = np.argsort(geometry.degrees)
    powers = {"measured": spectrum.measured, "signal, fitted": spectrum.signal}
    noise = {"noise": np.full(2, spectrum.noise_variance)}
    view_chart = Chart("power of a view", (Curves(powers), Curves(noise, "guide")), "frequency")
    model_charts = reconstructor.method.make_charts()
    return render_template(
        "scan.html",
        name=name,
        findings=findings,
        slices=slices,
        view_spectrum=render_charts([view_chart]),
        model_charts=model_charts and render_charts(model_charts),
        residual_row=scan.sample_rows[indices[middle]],
        residual_ratio=np.sqrt(np.mean(residual**2) / spectrum.noise_variance),
        is_cropped=reconstructor.padding is not None
        or geometry.image_shape[0] < 1.9 * geometry.field_radius,
        residual=_render_residual(
            sinograms[middle][order], residual[order], geometry.degrees[order]
        ),
    )


def _render_slices(images: dict[str, np.ndarray], mask: np.ndarray) -> str:
    first = next(iter(images.values()))
    low, high = np.quantile(first[mask], [0.002, 0.998])
    size = max(len(first) // _ZOOM, 1)
    # The detail is centered on the mean position of the edges.
    edges = sum(part**2 for part in np.gradient(first * mask)) + np.finfo(np.float32).tiny
    starts = (
        np.average(np.arange(len(first)), weights=edges.sum(axis=axis)) - size / 2
        for axis in (1, 0)
    )
    detail = tuple(
        slice(start, start + size) for start in np.clip([*starts], 0, len(first) - size).astype(int)
    )
    with matplotlib.style.context(STYLE):
        figure = Figure((7.2, 4.7))
        axes = figure.subplots(2, len(images))
        for (title, image), (whole_ax, detail_ax) in zip(images.items(), axes.T, strict=True):
            plot_image(image, title, limits=(low, high), ax=whole_ax).images[0].set_interpolation(
                "auto"
            )
            plot_image(image[detail], f"detail, {_ZOOM}×", limits=(low, high), ax=detail_ax)
        figure.colorbar(axes[0, 0].images[0], ax=axes, shrink=0.6, label="attenuation")
        return encode_data_uri(figure)


def _render_residual(sinogram: np.ndarray, residual: np.ndarray, degrees: np.ndarray) -> str:
    limit = np.quantile(abs(residual), 0.995) or 1
    panels = {
        "sinogram": (sinogram, {"cmap": "gray"}),
        "residual": (residual, {"cmap": "RdBu_r", "vmin": -limit, "vmax": limit}),
    }
    with matplotlib.style.context(STYLE):
        figure = Figure((7.2, 2.9))
        for ax, (title, (values, style)) in zip(figure.subplots(1, 2), panels.items(), strict=True):
            figure.colorbar(ax.imshow(values, aspect="auto", **style), ax=ax)
            ax.set(
                title=title,
                xlabel="detector",
                ylabel=f"view, {degrees[0]:.0f}° to {degrees[-1]:.0f}°",
            )
        return encode_data_uri(figure)
