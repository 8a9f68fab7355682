"""The angles of a scan, as a list or as a range that does not know the number of views."""

import re
from typing import NamedTuple

import numpy as np

from spectralreg.io.angles import read_degrees
from spectralreg.io.reading import parse_source
from spectralreg.operators.tomography.angles import looks_like_radians
from spectralreg.scans.options import ScanOptions

_NUMBER = r"\s*([-+]?\d*\.?\d+(?:[eE][-+]?\d+)?)\s*"
_RANGE = re.compile(rf"(?:{_NUMBER}(:|\.\.))?{_NUMBER}")


class Angles(NamedTuple):
    """Angles in degrees: `values`, or if that is None an even range from `start` to `stop`."""

    values: np.ndarray | None
    start: float = 0.0
    stop: float = 0.0
    includes_stop: bool = False

    def accepts_count(self, view_count: int) -> bool:
        return self.values is None or len(self.values) == view_count

    def get_degrees(self, view_count: int) -> np.ndarray:
        if self.values is not None:
            return self.values
        return np.linspace(self.start, self.stop, view_count, endpoint=self.includes_stop)


def resolve_angles(options: ScanOptions, stored_degrees: np.ndarray | None) -> Angles:
    """Return the angles that `options` give, or else `stored_degrees`."""
    is_radians = options.radians is not None
    source, flag = (options.radians, "--radians") if is_radians else (options.degrees, "--degrees")
    if source is None:
        if stored_degrees is None:
            raise ValueError(
                "The scan holds no angles. Give --degrees or --radians, as a file or a range: "
                "0:180 excludes the end, and 0..180 includes it."
            )
        return Angles(stored_degrees)
    factor = 180 / np.pi if is_radians else 1.0
    if np.ndim(source) == 0 and (match := _RANGE.fullmatch(str(source))):
        start, stop = factor * float(match[1] or 0), factor * float(match[3])
        angles = Angles(None, start, stop, match[2] == "..")
    elif np.ndim(source) == 0:
        angles = Angles(read_degrees(*parse_source(str(source)), is_radians))
    else:
        values = np.squeeze(source)
        if values.ndim != 1 or not np.isfinite(values).all():
            raise ValueError(f"{flag} must be a list of finite angles, got shape {values.shape}.")
        angles = Angles(factor * values.astype(float))

    degrees = angles.get_degrees(100)
    if not is_radians and looks_like_radians(degrees):
        raise ValueError(
            f"--degrees spans only {np.ptp(degrees):.3g}. If these are radians, use --radians."
        )
    if is_radians and len(degrees) > 8 and np.median(abs(np.diff(np.sort(degrees)))) > 20:
        raise ValueError(
            f"--radians spans {np.ptp(degrees) / factor:.3g}. If these are degrees, use --degrees."
        )
    return angles
