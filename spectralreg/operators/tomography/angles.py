"""Validation of the view angles of a scan."""

import numpy as np

from spectralreg._checks import ArrayLike, as_numeric_array, as_positive_integer
from spectralreg._gradients import require_concrete


def resolve_view_degrees(
    views: int | None,
    degrees: ArrayLike | None,
    radians: ArrayLike | None,
    *,
    arc_degrees: float,
    allow_narrow_arc: bool = False,
) -> np.ndarray:
    """Return the angles in degrees, in float64. `views` are evenly spaced on [0, `arc_degrees`)."""
    arguments = {"views": views, "degrees": degrees, "radians": radians}
    if len(names := [name for name, value in arguments.items() if value is not None]) != 1:
        raise ValueError(
            "Expected exactly one of views (a count), degrees and radians (lists), "
            f"got {' and '.join(names) or 'none'}."
        )
    require_concrete("A CT geometry", degrees=degrees, radians=radians)
    if views is not None:
        return np.arange(as_positive_integer(views, "views")) * arc_degrees / views

    name = "degrees" if radians is None else "radians"
    raw_angles = as_numeric_array(degrees if radians is None else radians, name)
    if (
        raw_angles.ndim != 1
        or not raw_angles.size
        or np.iscomplexobj(raw_angles)
        or not np.isfinite(raw_angles).all()
    ):
        raise ValueError(
            f"{name} must be a nonempty list of real, finite angles, got shape {raw_angles.shape}, "
            f"dtype {raw_angles.dtype} and {(~np.isfinite(raw_angles)).sum()} nonfinite entries."
        )
    angles = raw_angles.astype(float)
    if radians is not None:
        if abs(angles).max() > 4 * np.pi * (1 + 1e-6) and not looks_like_radians(angles):
            raise ValueError(
                f"radians must be within ±4π or one turn, got magnitude {abs(angles).max():g}. "
                "Pass angles in degrees as degrees=..., or reduce them modulo 2π."
            )
        angles = np.degrees(angles)
    elif looks_like_radians(angles) and np.ptp(angles) and not allow_narrow_arc:
        raise ValueError(
            f"degrees has {len(angles)} angles that span only {np.ptp(angles):.3g}°. If they are "
            "radians, pass them as radians=. If not, pass allow_narrow_arc=True to the geometry."
        )

    # π/2 in float32 is not a right angle, and linspace in float32 is not evenly spaced. Removing
    # that round-off keeps rays on pixel borders and preserves the symmetries of the scan.
    round_off = 2 * np.finfo(raw_angles.dtype if raw_angles.dtype.kind == "f" else float).eps
    for divisions in (len(angles), 2):
        nearest = np.round(angles * divisions / 180) * 180 / divisions
        angles = np.where(abs(nearest - angles) <= round_off * abs(angles).max(), nearest, angles)
    return angles


def looks_like_radians(angles: np.ndarray) -> bool:
    """Return whether `angles` span so little that they are implausible as degrees."""
    return len(angles) > 8 and np.ptp(angles) < 2 * np.pi + 0.1
