"""Decide which axes of a stored array are the views, the rows and the detectors."""

from collections.abc import Iterator
from itertools import permutations
from typing import Any

import numpy as np
import scipy.ndimage

from spectralreg.io.frames import ArrayFrames
from spectralreg.io.raw_scan import RawScan
from spectralreg.io.reading import parse_source, read_images
from spectralreg.scans.angles import Angles
from spectralreg.scans.calibration import Calibration, arrange_field, estimate_flat
from spectralreg.scans.defects import interpolate_invalid
from spectralreg.scans.options import ScanOptions, Values
from spectralreg.scans.sinograms import SinogramStack

_MIN_VIEWS, _MIN_DETECTORS = 3, 8
# The most consistent order is accepted if every other is this many times less consistent.
_MIN_SCORE_RATIO = 1.5


def orient_scan(
    scan: RawScan | np.ndarray, angles: Angles, options: ScanOptions
) -> tuple[SinogramStack, str]:
    """Return the scan as sinograms, and the order of its stored axes in the form of --order."""
    is_array = isinstance(scan, np.ndarray)
    shape, dtype = (scan.shape, scan.dtype) if is_array else (scan.frames.shape, scan.frames.dtype)
    if len(shape) not in (2, 3) or dtype.kind == "c":
        raise ValueError(
            f"SCAN must be real with 2 or 3 axes, got shape {shape} and dtype {dtype}."
        )
    flat, dark = (None, None) if is_array or options.log is False else (scan.flat, scan.dark)
    flat, dark = _read_field(options.flat, flat), _read_field(options.dark, dark)
    dark = np.zeros(()) if dark is None else dark

    if flat is not None and flat.mean() <= dark.mean():
        raise ValueError(
            f"--flat must exceed --dark, got the means {flat.mean():g} and {dark.mean():g}."
        )

    candidates, reasons = {}, []
    for order, axes, stack in _iterate_orders(scan, options.order):
        fields = [
            field if field is None else arrange_field(field, axes, stack.shape)
            for field in (flat, dark)
        ]
        if stack.shape[0] < _MIN_VIEWS or stack.shape[2] < _MIN_DETECTORS:
            reasons.append((2, f"at least {_MIN_VIEWS} views and {_MIN_DETECTORS} detectors"))
        elif not angles.accepts_count(stack.shape[0]):
            reasons.append((1, f"one view for each of the {len(angles.get_degrees(0))} angles"))
        elif fields[1] is None or (flat is not None and fields[0] is None):
            name, field = ("--dark", dark) if fields[1] is None else ("--flat", flat)
            reasons.append((0, f"frames that match {name}, of shape {np.asarray(field).shape}"))
        else:
            candidates[order] = stack._replace(calibration=Calibration(fields[0], fields[1]))
    if not candidates:
        raise ValueError(f"SCAN must have {min(reasons)[1]}, got shape {shape}.")
    order = (
        _select_consistent_order(candidates, angles, shape)
        if len(candidates) > 1
        else next(iter(candidates))
    )
    return candidates[order], order


def _read_field(source: Values | None, stored: np.ndarray | None) -> np.ndarray | None:
    if source is None:
        return stored
    try:
        return np.asarray(source, float)
    except ValueError, TypeError:
        return read_images(*parse_source(str(source)))


def _iterate_orders(
    scan: RawScan | np.ndarray, requested: str | None
) -> Iterator[tuple[str, tuple[int, ...], SinogramStack]]:
    """Yield each possible order, the stored axes of (view, row, detector), and the stack."""
    is_array = isinstance(scan, np.ndarray)
    names = ("view", "detector") if is_array and scan.ndim == 2 else ("view", "row", "detector")
    # A stack that is streamed is read along its last axis.
    orders = [
        ",".join(order) for order in permutations(names) if is_array or order[-1] == "detector"
    ]
    if requested is not None:
        if (order := requested.replace(" ", "").lower()) not in orders:
            raise ValueError(
                f"--order must be {' or '.join(orders)} for this scan, got {requested}."
            )
        orders = [order]
    elif not is_array and scan.format_name:
        orders = orders[:1]
    for order in orders:
        axes, calibration = (
            tuple(map(order.split(",").index, names)),
            Calibration(None, np.zeros(())),
        )
        if is_array:
            frames, holds_sinograms, views = (
                ArrayFrames.from_array(scan.transpose(axes)),
                False,
                None,
            )
        else:
            frames, holds_sinograms, views = scan.frames, axes[0] == 1, scan.views
        rows = range(frames.shape[not holds_sinograms])
        yield order, axes, SinogramStack(frames, holds_sinograms, views, calibration, rows)


def _select_consistent_order(
    candidates: dict[str, SinogramStack], angles: Angles, shape: Any
) -> str:
    scores = {order: _measure_inconsistency(stack, angles) for order, stack in candidates.items()}
    best, second = sorted(scores, key=scores.__getitem__)[:2]
    if not scores[second] > _MIN_SCORE_RATIO * scores[best]:
        raise ValueError(
            f"The order of the axes of SCAN, of shape {shape}, is ambiguous. "
            f"Give --order {best} or --order {second}."
        )
    return best


def _measure_inconsistency(stack: SinogramStack, angles: Angles) -> float:
    """Return how far the middle sinogram is from having equal view sums and mirrored ends."""
    middle = stack.shape[1] // 2
    sinogram = interpolate_invalid(stack.read_rows(range(middle, middle + 1))[0]).astype(float)
    if stack.calibration.flat is None and (flat := estimate_flat(sinogram)) is not None:
        sinogram = flat - sinogram
    sinogram = scipy.ndimage.gaussian_filter1d(sinogram, max(sinogram.shape[1] / 100, 1))
    if not (contrast := sinogram.std()):
        return np.inf
    score = sinogram.mean(axis=1).std() / contrast

    degrees = angles.get_degrees(len(sinogram))
    distances = abs((degrees - degrees[0]) % 360 - 180)
    if distances.min() < 2 * 360 / len(degrees):
        first, opposite = sinogram[0] - sinogram[0].mean(), sinogram[distances.argmin()]
        shift = np.convolve(first, opposite - opposite.mean()).argmax()
        columns = np.arange(len(first))
        score += np.std(first - np.interp(shift - columns, columns, opposite)) / contrast / 4
    # Few views are consistent by chance, such as the nearly equal slices of a short stack.
    return score + 0.3 / len(sinogram) + 0.3 / stack.shape[2]
