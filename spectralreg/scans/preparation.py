"""Examine a scan: find its geometry, and clean its sinograms."""

from collections.abc import Iterator
from contextlib import ExitStack
from itertools import batched
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from spectralreg.io.raw_scan import RawScan
from spectralreg.operators.tomography.axis import find_axis_offset
from spectralreg.operators.tomography.fan import FanBeam
from spectralreg.operators.tomography.parallel import ParallelBeam
from spectralreg.operators.tomography.preprocessing import bin_detectors
from spectralreg.operators.tomography.projector import Projector
from spectralreg.operators.tomography.redundancy import measure_arc
from spectralreg.scans import defects
from spectralreg.scans.angles import resolve_angles
from spectralreg.scans.calibration import estimate_flat
from spectralreg.scans.options import ScanOptions
from spectralreg.scans.orientation import orient_scan
from spectralreg.scans.sinograms import SinogramStack, parse_rows
from spectralreg.scans.stripes import estimate_stripes

# The geometry and the spectra are estimated from evenly spread rows, up to these limits.
_MAX_SAMPLES, _MAX_SAMPLE_ENTRIES, _MAX_AXIS_SAMPLES = 16, 2**23, 3


class Defects(NamedTuple):
    """What was repaired in a sinogram. `stripe_rms` is in the unit of the line integrals."""

    invalid_rays: Any
    dead_detectors: Any
    zingers: Any
    stripe_rms: Any


class Cleaner(NamedTuple):
    """Repairs sinograms whose views have `degrees`, and whose axis is in the column `center`."""

    options: ScanOptions
    degrees: np.ndarray
    center: float | None

    def clean_sinogram(self, sinogram: np.ndarray) -> tuple[np.ndarray, Defects]:
        is_invalid = np.isnan(sinogram)
        values = defects.interpolate_invalid(sinogram) if is_invalid.any() else sinogram
        is_dead, is_zinger = is_invalid.all(axis=0), np.False_
        invalid_count = is_invalid[:, ~is_dead].sum()
        if self.options.repair:
            is_dead |= defects.find_dead_detectors(values, self.center)
            is_zinger = defects.find_zingers(values) & ~is_dead
            if is_dead.any() or is_zinger.any():
                values = defects.interpolate_invalid(
                    np.where(is_dead | is_zinger, np.nan, sinogram)
                )
        stripes = np.zeros(1, values.dtype)
        if self.options.ring_filter:
            stripes = estimate_stripes(values[np.argsort(self.degrees)], self.center)
        return values - stripes, Defects(
            invalid_count, is_dead.sum(), is_zinger.sum(), stripes.std()
        )


class PreparedScan(NamedTuple):
    """A scan whose geometry is known.

    Attributes:
        stack: the raw sinograms.
        rows: those that are reconstructed.
        cleaner: their repair.
        geometry: of the binned sinograms and the output grid, with a `pixel_size` of 1.
        pixel_size: the true width of a pixel.
        sample_rows: some of `rows`, evenly spread.
        samples: their clean, binned sinograms.
        findings: sentences for the user, by topic.
    """

    stack: SinogramStack
    rows: range
    cleaner: Cleaner
    geometry: Projector
    pixel_size: float
    sample_rows: list[int]
    samples: np.ndarray
    findings: dict[str, str]

    def iterate_batches(self, batch_size: int) -> Iterator[np.ndarray]:
        """Yield the clean, binned sinograms of all `rows`."""
        for batch in batched(self.stack.iterate_sinograms(self.rows), batch_size, strict=False):
            cleaned = [self.cleaner.clean_sinogram(sinogram)[0] for sinogram in batch]
            yield _bin_sinograms(cleaned, self.cleaner.options.bin)


def prepare_scan(
    scan: RawScan | np.ndarray, options: ScanOptions, directory: Path | None, resources: ExitStack
) -> PreparedScan:
    """Return `scan` with its geometry. A temporary file, if one is needed, goes in `directory`."""
    angles = resolve_angles(options, None if isinstance(scan, np.ndarray) else scan.degrees)
    stack, order = orient_scan(scan, angles, options)
    view_count, row_count, detector_count = stack.shape
    if detector_count // options.bin < 8:
        raise ValueError(
            f"--bin must leave 8 of the {detector_count} detectors, got {options.bin}."
        )
    degrees, rows = angles.get_degrees(view_count), parse_rows(options.rows, row_count)
    stack = stack.stage_rows(rows, directory, resources)
    count = min(
        len(rows), _MAX_SAMPLES, max(_MAX_SAMPLE_ENTRIES // (view_count * detector_count), 2)
    )
    sample_rows = [rows[(2 * index + 1) * len(rows) // (2 * count)] for index in range(count)]
    stack, values_finding = _calibrate_stack(stack, sample_rows, options)
    raw_samples = _read_samples(stack, sample_rows)

    cleaner = Cleaner(options, degrees, None)
    center = _locate_axis(cleaner, raw_samples)
    cleaner = cleaner._replace(center=center)
    cleaned, sample_defects = zip(
        *map(cleaner.clean_sinogram, raw_samples, strict=True), strict=True
    )
    geometry, pixel_size = _make_geometry(options, degrees, detector_count, center)
    is_given = options.center is not None or options.axis_offset is not None
    findings = {
        "Scan": f"{view_count} views, {len(rows)} of {row_count} rows and {detector_count} "
        f"detectors, stored as {order} (--order, --rows, --bin)",
        "Angles": f"{degrees[0]:.6g}° to {degrees[-1]:.6g}°, which cover "
        f"{measure_arc(degrees, 360):.4g}° (--degrees, --radians)",
        "Values": values_finding,
        "Axis": f"{'given' if is_given else 'found'} at column {center:.2f}, an offset of "
        f"{geometry.axis_offset:.2f} (--center, --axis-offset)",
        **_describe_defects(options, Defects(*np.array(sample_defects).mean(axis=0))),
    }
    samples = _bin_sinograms(cleaned, options.bin)
    return PreparedScan(stack, rows, cleaner, geometry, pixel_size, sample_rows, samples, findings)


def _read_samples(stack: SinogramStack, rows: list[int]) -> np.ndarray:
    samples = np.concatenate([stack.read_rows(range(row, row + 1)) for row in rows])
    if (valid_fraction := np.isfinite(samples).mean()) < 0.25:
        raise ValueError(
            "The scan must be finite, and it and --flat must exceed --dark, got "
            f"{valid_fraction:.0%} such rays. Check for swapped files."
        )
    return samples


def _calibrate_stack(
    stack: SinogramStack, sample_rows: list[int], options: ScanOptions
) -> tuple[SinogramStack, str]:
    """Return `stack` with an estimated flat field if it holds intensities without one."""
    flat, dark = stack.calibration
    if flat is not None:
        dark_count = "a" if dark.any() else "no"
        kind = "a blank scan" if flat.ndim and len(flat) > 1 else "a flat field"
        return (
            stack,
            f"intensities, with {kind} and {dark_count} dark field (--flat, --dark)",
        )
    values = _read_samples(stack, sample_rows)
    level = None if options.log is False else estimate_flat(values)
    if level is None and (options.log or dark.any()):
        level = float(np.nanquantile(values, 0.99))
    if level is None:
        return stack, "line integrals (--flat, --log)"
    stack = stack._replace(calibration=stack.calibration._replace(flat=np.array(level, np.float32)))
    return stack, f"intensities, with an open beam estimated at {level:.4g} (--flat, --no-log)"


def _locate_axis(cleaner: Cleaner, samples: np.ndarray) -> float:
    """Return the column of the axis on the unbinned detector."""
    options, detector_count = cleaner.options, samples.shape[-1]
    if options.center is None and options.axis_offset is None:
        contrasts = np.nan_to_num(
            [np.nanstd(sinogram) if np.isfinite(sinogram).any() else 0 for sinogram in samples]
        )
        strongest = samples[np.argsort(contrasts)[-_MAX_AXIS_SAMPLES:]]
        focal_length = sum(options.fan or ()) / (options.detector_size or 1)
        offset = find_axis_offset(
            np.stack([cleaner.clean_sinogram(sinogram)[0] for sinogram in strongest]),
            degrees=cleaner.degrees,
            focal_length=focal_length or None,
        )
        center = (detector_count - 1) / 2 + offset
    elif options.center is None:
        used_count = detector_count - detector_count % options.bin
        center = (used_count - 1) / 2 + (options.axis_offset or 0) * options.bin
    else:
        center = options.center
    if not 0 <= center <= detector_count - options.bin:
        raise ValueError(
            f"The axis must be on the detector, in columns 0 to {detector_count - options.bin}, "
            f"got {center:.6g}. Give it as --center."
        )
    return center


def _make_geometry(
    options: ScanOptions, degrees: np.ndarray, detector_count: int, center: float
) -> tuple[Projector, float]:
    """Return the geometry in units of one pixel, which is one binned detector at the axis."""
    bin_count, shape = (
        detector_count // options.bin,
        (options.size or detector_count // options.bin,) * 2,
    )
    offset = (center - (bin_count * options.bin - 1) / 2) / options.bin
    common = {"degrees": degrees, "detectors": bin_count, "axis_offset": offset, "model": "strip"}
    bin_width = (options.detector_size or 1) * options.bin
    unit = 1 if options.detector_size else bin_width
    if options.fan is None:
        return ParallelBeam(shape, **common), bin_width / unit
    source, detector = options.fan
    if not (source > 0 and detector >= 0):
        raise ValueError(f"--fan must be two positive distances, got {source} and {detector}.")
    pixel = bin_width * source / (source + detector)
    return FanBeam(
        shape, source_distance=source / pixel, detector_distance=detector / pixel, **common
    ), pixel / unit


def _bin_sinograms(sinograms: Any, factor: int) -> np.ndarray:
    """Return the binned stack. Detectors that do not fill a last bin are dropped."""
    values = np.stack(sinograms)
    if factor == 1:
        return values
    return bin_detectors(values[..., : values.shape[-1] // factor * factor], factor).astype(
        values.dtype
    )


def _describe_defects(options: ScanOptions, mean: Defects) -> dict[str, str]:
    repairs = (
        f"{mean.dead_detectors:.3g} dead detectors, {mean.zingers:.3g} zingers and "
        f"{mean.invalid_rays:.0f} invalid rays in a row, interpolated (--no-repair)"
    )
    rings = f"stripes of RMS {mean.stripe_rms:.2g}, subtracted" if mean.stripe_rms else "none found"
    return {
        "Defects": repairs,
        "Rings": f"{rings} (--no-ring-filter)" if options.ring_filter else "not filtered",
    }
