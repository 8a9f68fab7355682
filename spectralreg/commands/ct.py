"""`spectralreg ct`."""

import math
import os
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np
from jaxtyping import Float, Real

from spectralreg._atomic import open_atomic_writer
from spectralreg._checks import ArrayLike, as_numeric_array, require_memory, validate_choice
from spectralreg.commands.inputs import Source
from spectralreg.commands.paths import check_output_paths
from spectralreg.commands.terminal import make_console, show_progress, track_batches
from spectralreg.io.reading import parse_source
from spectralreg.io.scans import open_scan
from spectralreg.io.writing import WRITERS, check_output_size, write_blocks
from spectralreg.scans.options import ScanOptions
from spectralreg.scans.preparation import PreparedScan, prepare_scan
from spectralreg.scans.reconstruction import METHODS, fit_reconstructor


def reconstruct_scan(
    scan: Source | Real[ArrayLike, " ..."],
    *,
    out: Source | None = None,
    report: Source | None = None,
    **options: Any,
) -> Float[np.ndarray, "*rows size size"] | None:
    """Reconstruct the slices of a CT scan without training images, as `spectralreg ct` does.

    It prints what it found. A slice is D×D for D detectors, centered on the rotation axis, in
    attenuation per detector width, and zero outside the field of view.

    Args:
        scan: a Data Exchange or NXtomo file, a file or directory of projections or sinograms,
            FILE:KEY, or an array.
        out: the .tif, .npy or .mat file for the slices. The scan is then streamed.
        report: an HTML file for a page that shows the result beside FBP.
        **options: the options of `spectralreg ct --help`, with underscores in their names.
            `degrees`, `radians`, `flat` and `dark` also take arrays. A flag such as `--no-pad` is
            `pad=False`.

    Returns:
        The slices in float32, or None if they were written to `out`. A scan with 2 axes gives one
        slice with 2 axes.

    Raises:
        ValueError: if the angles are missing, the inputs do not match each other, the order of the
            axes is ambiguous, or an output would overwrite an input.
        OSError: if an input does not exist or an output is not writable.
        TypeError: if an option is unknown.

    Examples:
        >>> disc = np.hypot(*(np.indices((32, 32)) - 13.0)) < 8
        >>> sinogram = sr.ParallelBeam((32, 32), views=48, detectors=32, model="strip")(disc)
        >>> image = commands.reconstruct_scan(sinogram, degrees="0:180")
        Scan ...
        >>> print(image.shape, f"{image[10:16, 10:16].mean():.1f}")
        (32, 32) 1.0
    """
    arguments = ScanOptions(**options)
    name = os.fspath(scan) if isinstance(scan, str | os.PathLike) else None
    validate_choice(arguments.method, ("auto", *METHODS), "--method")
    values = scan, arguments.degrees, arguments.radians, arguments.flat, arguments.dark
    paths = (value for value in values if isinstance(value, str | os.PathLike))
    sources = [path for path in paths if parse_source(path)[0].exists()]
    check_output_paths({"--out": (out, WRITERS), "--report": (report, (".html", ".htm"))}, sources)

    with ExitStack() as resources:
        with show_progress("Reading"):
            raw = (
                open_scan(*parse_source(name), resources)
                if name
                else as_numeric_array(scan, "scan")
            )
            directory = None if out is None else Path(out).parent
            prepared = prepare_scan(raw, arguments, directory, resources)
        _print_findings(prepared.findings)
        is_single = isinstance(raw, np.ndarray) and raw.ndim == 2
        shape = (len(prepared.rows),) * (not is_single) + prepared.geometry.image_shape
        if out is None:
            require_memory(8 * math.prod(shape), f"A result of shape {shape}", "Give out=.")
        else:
            check_output_size(Path(out), shape, np.dtype(np.float32))
        with show_progress("Fitting the method"):
            reconstructor = fit_reconstructor(prepared)
        findings = reconstructor.findings | {"Slices": _describe_slices(prepared)}
        _print_findings(findings)

        slices, blocks = (
            None,
            track_batches(reconstructor.iterate_slices(), len(prepared.rows), "Reconstructing"),
        )
        if out is None:
            slices = np.concatenate([*blocks]).reshape(shape)
        else:
            write_blocks(Path(out), shape, np.dtype(np.float32), blocks)
            make_console().print(f"Wrote {out}, of shape {shape}.")
    if report is not None:
        # Matplotlib takes half a second to import.
        from spectralreg.report.scan import render_scan_report

        with show_progress("Drawing"), open_atomic_writer(report) as file:
            file.write(
                render_scan_report(
                    reconstructor, name or "a scan", prepared.findings | findings
                ).encode()
            )
        make_console().print(f"Wrote {report}.")
    return slices


def _describe_slices(scan: PreparedScan) -> str:
    options, size = scan.cleaner.options, scan.geometry.image_shape[0]
    unit = (
        "unit of --detector-size"
        if options.detector_size
        else f"{'binned ' * (options.bin > 1)}detector width"
    )
    diameter = math.floor(2 * scan.geometry.field_radius)
    hint = f". The field of view is {diameter} wide" * (diameter > 1.05 * size)
    return f"{size}×{size}, in attenuation per {unit}{hint} (--size, --detector-size)"


def _print_findings(findings: dict[str, str]) -> None:
    for topic, text in findings.items():
        make_console().print(f"{topic:<11}{text}", soft_wrap=True)
