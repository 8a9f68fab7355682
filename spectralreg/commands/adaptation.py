"""Check a data set against a model, and adapt the model to it."""

import math
from dataclasses import replace

import numpy as np

import spectralreg as sr
from spectralreg.commands import hounsfield
from spectralreg.commands.terminal import make_console
from spectralreg.io.stack import Stack

NO_ADAPT_REMEDY = "--no-adapt applies the saved filter unchanged."
# Sets of images whose amplitudes differ by more than this factor are not of one kind.
MAX_AMPLITUDE_RATIO = 3
_MAX_SAMPLE_COUNT, _SMALL_SAMPLE_ENTRIES = 256, 2**17
# Of large items at most this many are analyzed, and at most one in this many.
_MAX_LARGE_COUNT = 8


def adapt_model(
    model: sr.Reconstructor, data: Stack, name: str, remedy: str, min_factor: float = 1
) -> sr.Reconstructor:
    """Return `model` for the noise level and scale of `data`, and print what changed.

    `model` is kept if both differ from the training set's by less than `min_factor`.
    """
    sample = _select_sample(data, name)
    if not sample.any():
        return model
    try:
        adaptation = model.estimate_adaptation(sample)
    except ValueError as error:
        raise ValueError(f"Cannot adapt the model to {name}: {error} {remedy}") from error
    factors = adaptation.scale, adaptation.noise_factor
    if all(1 / min_factor < factor < min_factor for factor in factors):
        return model
    if adaptation.is_significant:
        make_console().print(
            f"{name} has {adaptation.scale:.3g} times the signal and {adaptation.noise_factor:.3g} "
            "times the noise of the training set. The filter is adapted to that."
        )
    offset = hounsfield.select_offset(model.intensity_offset, adaptation.scale, name)
    return replace(adaptation.model, intensity_offset=offset)


def get_sample_size(data: Stack) -> int:
    """Return the number of items that `adapt_model` analyzes."""
    large_count = min(math.ceil(len(data) / _MAX_LARGE_COUNT), _MAX_LARGE_COUNT)
    small_count = min(_SMALL_SAMPLE_ENTRIES // data.item_size, _MAX_SAMPLE_COUNT, len(data))
    return max(small_count, large_count)


def _select_sample(data: Stack, name: str) -> np.ndarray:
    count = get_sample_size(data)
    candidates = data.read_sample(max(count, 4 * _MAX_LARGE_COUNT))
    check_finite(candidates, name)
    if len(candidates) <= count:
        return candidates
    # Items are chosen in proportion to their magnitude, so that empty slices do not stand for all.
    totals = np.cumsum([abs(item.astype(complex)).mean() for item in candidates])
    return candidates[totals.searchsorted((np.arange(count) + 0.5) / count * totals[-1])]


def check_finite(values: np.ndarray, name: str) -> None:
    if not np.isfinite(values).all():
        raise ValueError(f"Found NaN or infinity in {name}. Remove or replace those entries.")
