"""Conversion of raw detector counts to sinograms."""

import numpy as np
from jaxtyping import Float, Real

from spectralreg._checks import ArrayLike, as_numeric_array, as_positive_integer
from spectralreg._gradients import require_concrete


def line_integrals(
    counts: Real[ArrayLike, " views *frame_shape"],
    flat: Real[ArrayLike, " ..."],
    dark: Real[ArrayLike, " ..."] = 0.0,
) -> Float[np.ndarray, " views *frame_shape"]:
    """Return the line integrals −log((`counts` − `dark`) / (`flat` − `dark`)).

    A ray whose counts do not exceed `dark` gets the minimum transmission of the other rays. A dead
    detector, where `flat` does not exceed `dark`, is interpolated from its neighbors in the row.

    Args:
        counts: one frame of detector counts for each view.
        flat: the counts without an object: a scalar, one frame, or a stack of frames to average.
        dark: the counts without a beam, in any of the same forms.

    Returns:
        The line integrals, in float64.

    Raises:
        ValueError: if an input is complex or not finite, the frame shapes differ, all detectors of
            a row are dead, or `counts` exceeds `dark` in no ray.

    Examples:
        >>> counts = np.array([[90, 60, 35]])
        >>> print(sr.line_integrals(counts, flat=np.full(3, 110), dark=10).round(3))
        [[0.223 0.693 1.386]]
    """
    require_concrete("line_integrals", counts=counts, flat=flat, dark=dark)
    counts = _as_finite_real_array(counts, "counts")
    flat, dark = (_average_frames(*named, counts) for named in ((flat, "flat"), (dark, "dark")))
    is_responsive = flat > dark
    # These operations are in place because a scan can occupy much of the memory.
    transmission = counts - dark
    transmission /= np.where(is_responsive, flat - dark, np.inf)
    min_transmission = transmission.min(where=transmission > 0, initial=np.inf)
    if min_transmission == np.inf or not is_responsive.any(axis=-1).all():
        raise ValueError(
            "flat must exceed dark in some detector of each row, and counts in some ray, got "
            f"{is_responsive.sum()} such detectors and {np.count_nonzero(transmission > 0)} "
            "such rays. Check for swapped arguments."
        )
    transmission.clip(min_transmission, out=transmission)
    integrals = np.negative(np.log(transmission, out=transmission), out=transmission)

    for row in np.argwhere(~is_responsive.all(axis=-1)):
        valid_indices = np.flatnonzero(is_responsive[*row])
        dead_indices = np.flatnonzero(~is_responsive[*row])
        for view in integrals[:, *row]:
            view[dead_indices] = np.interp(dead_indices, valid_indices, view[valid_indices])
    return integrals


def bin_detectors(
    sinogram: Real[ArrayLike, "*batch detectors"], factor: int
) -> Float[np.ndarray, "*batch bins"]:
    """Average each group of `factor` adjacent detectors.

    The geometry of the result needs `axis_offset` divided by `factor`, and `detector_size`
    multiplied by it.

    Args:
        sinogram: an array with the detectors along its last axis.
        factor: the number of detectors in each bin.

    Returns:
        The means, in float64.

    Raises:
        ValueError: if `factor` does not divide the number of detectors, or `sinogram` is complex
            or not finite.

    Examples:
        >>> print(sr.bin_detectors(np.array([[1, 3, 5, 8]]), factor=2))
        [[2.  6.5]]
    """
    require_concrete("bin_detectors", sinogram=sinogram)
    values = np.atleast_1d(_as_finite_real_array(sinogram, "sinogram"))
    if values.shape[-1] % as_positive_integer(factor, "factor"):
        raise ValueError(
            f"factor={factor} must divide the number of detectors, got {values.shape[-1]}. "
            "Crop sinogram to a multiple."
        )
    return values.reshape(*values.shape[:-1], -1, factor).mean(axis=-1, dtype=float)


def _as_finite_real_array(values: ArrayLike, name: str) -> np.ndarray:
    array = as_numeric_array(values, name)
    if np.iscomplexobj(array) or not np.isfinite(array).all():
        raise ValueError(f"Found NaN, infinity or complex values in {name}. Replace those entries.")
    return array


def _average_frames(values: ArrayLike, name: str, counts: np.ndarray) -> np.ndarray:
    frames = _as_finite_real_array(values, name).astype(float)
    frame = frames.mean(axis=0) if frames.ndim == counts.ndim > 1 else frames
    if counts.ndim < 2 or frame.shape not in ((), counts.shape[1:]):
        raise ValueError(
            f"counts and {name} must have their frames along axis 0, with the same frame shape, "
            f"got shapes {counts.shape} and {frames.shape}."
        )
    return np.broadcast_to(frame, counts.shape[1:])
