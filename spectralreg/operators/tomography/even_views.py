"""Recognize views that are evenly spaced over a half turn or a full turn, in any order."""

import math
from typing import NamedTuple

import numpy as np

# A view may deviate from its ideal angle by this many detectors at the edge of the field of view.
_MAX_DISPLACEMENT = 0.25
# At most this fraction of the views, or one view, may repeat the direction of another.
_MAX_REPEATED_FRACTION = 0.1


class EvenViews(NamedTuple):
    """Views on an evenly spaced grid of angles.

    Attributes:
        turn: 180 or 360, the angle that the grid covers.
        degrees: the ideal angle of each view.
        positions: the index of each view on the grid, which is continued over 360°.
        views: for each of the grid's angles within `turn`, the first view in that direction.
    """

    turn: int
    degrees: np.ndarray
    positions: np.ndarray
    views: np.ndarray


def match_even_views(degrees: np.ndarray, turn: int, radius: float) -> EvenViews | None:
    """Return the grid over `turn` degrees that holds all views, or None if there is none.

    `radius` is that of the field of view, in detectors.
    """
    degrees = np.asarray(degrees, float)
    directions = np.sort(degrees % turn)
    gaps = np.diff(directions, append=directions[0] + turn)
    count = int((gaps > gaps.max() / 2).sum())
    step = turn / count
    steps = np.round((degrees - degrees[0]) / step).astype(int)
    residuals = degrees - steps * step
    start = np.median(residuals)
    tolerance = min(math.degrees(_MAX_DISPLACEMENT / radius), step / 10)
    occupied, views = np.unique(steps % count, return_index=True)
    max_view_count = count + max(1, int(_MAX_REPEATED_FRACTION * count))
    if abs(residuals - start).max() > tolerance or len(occupied) < count:
        return None
    if len(degrees) > max_view_count:
        return None
    return EvenViews(turn, start + steps * step, steps % (count * 360 // turn), views)
