"""Helpers for the readers. `read_images` prefixes their `ValueError` messages with the path."""

import importlib
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np

from spectralreg.io.frames import DecodedFrames, Frames

NUMERIC_KINDS = "biufc"
_MAX_LISTED_KEYS = 20


def import_optional_dependency(module: str) -> Any:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise ImportError(
            f"This file format requires {module}. Install it, or spectralreg with the extra [all]."
        ) from error


def select_array[Entry](entries: Mapping[str, Entry], key: str | None) -> Entry:
    """Return `entries[key]`, or the only entry if `key` is None. Errors list keys and shapes."""
    if key is None and len(entries) == 1:
        return next(iter(entries.values()))
    if key is not None and key.lstrip("/") in entries:
        return entries[key.lstrip("/")]
    if not entries:
        raise ValueError("Found no numeric array. Save the values as a plain array.")
    labels = [f"{name} {getattr(entry, 'shape', '')}".strip() for name, entry in entries.items()]
    listing = ", ".join(labels[:_MAX_LISTED_KEYS] + ["..."] * (len(labels) > _MAX_LISTED_KEYS))
    reason = (
        f"Found {len(entries)} arrays"
        if key is None
        else f"Found no numeric array with key={key!r}"
    )
    raise ValueError(f"{reason}. Select one with key=, or with FILE:KEY in a command: {listing}.")


def extract_grayscale_channel(channels: np.ndarray, label: str = "RGB") -> np.ndarray:
    """Return the values that all channels have in common. The last axis is the channel."""
    first = channels[..., 0]
    for index in range(1, channels.shape[-1]):
        if not np.array_equal(channels[..., index], first, equal_nan=True):
            raise ValueError(
                f"Expected a grayscale image, got shape {channels.shape} with unequal {label} "
                "channels. Convert it to grayscale, or save one channel."
            )
    return first


def stack_items(
    headers: Iterable[tuple[str, Any]], decode_item: Callable[[int], np.ndarray]
) -> Frames:
    """Return a stack of items. A header is a name, and an object with `shape` and `dtype`."""
    (first_name, first), *others = ((name, (item.shape, item.dtype)) for name, item in headers)
    shape, dtype = first
    for name, (other_shape, other_dtype) in others:
        # Unsigned integers of different bit depths have different intensity scales.
        is_unsigned = other_dtype.kind in "ub" and first[1].kind in "ub"
        if other_shape != shape or (is_unsigned and other_dtype.itemsize != first[1].itemsize):
            raise ValueError(
                f"{name} has shape {other_shape} and dtype {other_dtype.name}, but {first_name} "
                f"has {shape} and {first[1].name}. A stack requires equal shapes and bit depths."
            )
        dtype = np.result_type(dtype, other_dtype)
    return DecodedFrames((1 + len(others), *shape), dtype, True, decode_item, len(shape))
