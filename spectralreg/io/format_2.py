"""Format 2: each object is a stable tag and the fields that its class registered for that tag."""

import importlib
import math
import pkgutil
from collections.abc import Callable, Mapping
from typing import Any, NoReturn

import equinox as eqx
import jax
import numpy as np
from jax import Array

from spectralreg._checks import as_finite_array, require_memory
from spectralreg._serialization import (
    SAVED_TYPES_BY_CLASS,
    SAVED_TYPES_BY_TAG,
    encode_leaves,
    encode_object,
    get_array_leaves,
)

# A class is registered when its module is imported. These packages are searched for each prefix.
_PACKAGES_BY_TAG_PREFIX = {
    **dict.fromkeys(("map", "operator", "transform"), ("operators",)),
    "model": ("models", "learning"),
    "network": ("nonlinear",),
    "noise": ("noise",),
    "prior": ("priors", "nonlinear"),
    "theory": ("theory",),
}

# Constructors allocate tables whose size these fields declare, whatever the size of the file.
_DECLARED_ENTRY_COUNTS: dict[str, Callable[[Any], float]] = {
    **dict.fromkeys(("image_shape", "data_shape"), lambda shape: math.prod(map(float, shape))),
    "slot_count": float,
    "ray_runs": lambda runs: np.sum(runs[1], dtype=float),
}
_TABLE_BYTES_PER_ENTRY = 64

type Archive = Mapping[str, np.ndarray]


class UnsupportedContentError(Exception):
    """The file is intact but cannot be restored. `load` prefixes the message with the path."""


def encode_content(model: eqx.Module) -> tuple[Any, dict[str, Any]]:
    """Return the JSON content of the header, and the arrays by key."""
    arrays: dict[str, Any] = {}
    is_unregistered_module = type(model) not in SAVED_TYPES_BY_CLASS and not _is_library_class(
        type(model)
    )
    return encode_object(
        model, "model", arrays, encode_leaves if is_unregistered_module else _reject_unregistered
    ), arrays


def _is_library_class(cls: type) -> bool:
    return cls.__module__.startswith("spectralreg.")


def _reject_unregistered(value: Any, name: str, arrays: Any) -> NoReturn:
    raise TypeError(
        f"{name} is a {type(value).__name__}, which cannot be saved. Register your own class with "
        "register_saveable, or factorize a function with from_function."
    )


def decode_content(entry: Any, archive: Archive, like: eqx.Module | None = None) -> Any:
    """Return the object that the JSON `entry` describes, with its arrays from `archive`."""
    if isinstance(entry, list):
        return tuple(decode_content(item, archive) for item in entry)
    if not isinstance(entry, dict):
        return entry
    if "host_array" in entry:
        return archive[entry["host_array"]]
    if "device_array" in entry:
        return read_device_array(archive, entry["device_array"])
    if "module" in entry:
        return _restore_module(entry, archive, like)
    fields = {key: decode_content(value, archive) for key, value in entry["fields"].items()}
    return construct_object(entry["tag"], **fields)


def read_device_array(archive: Archive, key: str) -> Array:
    values = archive[key]
    # This conversion rejects values that overflow float32. It is skipped for values that are
    # not finite, because a diverged fit is stored with NaN.
    if values.dtype.kind in "fc" and np.isfinite(values).all():
        return as_finite_array(values, key)
    return jax.device_put(values)


def construct_object(tag: str, **fields: Any) -> Any:
    """Return an instance of the class that is registered for `tag`."""
    for package in _PACKAGES_BY_TAG_PREFIX.get(tag.partition(".")[0], ()):
        if tag not in SAVED_TYPES_BY_TAG:
            _import_until_registered(f"spectralreg.{package}", tag)
    if tag not in SAVED_TYPES_BY_TAG:
        raise UnsupportedContentError(
            f"contains an object with the unknown tag {tag!r:.80}. "
            "Import the module that registers it, or upgrade spectralreg."
        )
    for name, count_entries in _DECLARED_ENTRY_COUNTS.items():
        if name in fields:
            check_declared_size(_TABLE_BYTES_PER_ENTRY * count_entries(fields[name]))
    return SAVED_TYPES_BY_TAG[tag].constructor(**fields)


def check_declared_size(size: float, device_size: float = 0) -> None:
    try:
        require_memory(size, "Its content", "Raise the limit, or copy the file again.", device_size)
    except ValueError as error:
        raise UnsupportedContentError(f"is too large to load. {error}") from None


def _import_until_registered(package: str, tag: str) -> None:
    modules = pkgutil.walk_packages(importlib.import_module(package).__path__, f"{package}.")
    # Modules whose name occurs in `tag` are tried first, which minimizes the imports.
    for name in sorted(
        (module.name for module in modules), key=lambda name: name.rpartition(".")[2] not in tag
    ):
        importlib.import_module(name)
        if tag in SAVED_TYPES_BY_TAG:
            return


def _restore_module(entry: dict[str, Any], archive: Archive, like: eqx.Module | None) -> Any:
    saved_arrays = {key.removeprefix(entry["name"]): archive[key] for key in entry["leaves"]}
    if like is None:
        raise UnsupportedContentError(
            f"contains the arrays of a {entry['module']}. Pass such a module as like=."
        )
    leaves = get_array_leaves(like)
    for path in saved_arrays | leaves:
        shapes = [
            source[path].shape if path in source else None for source in (saved_arrays, leaves)
        ]
        if shapes[0] != shapes[1]:
            raise UnsupportedContentError(
                f"has the shape {shapes[0]} at {path}, where like has {shapes[1]}. "
                f"Pass a {entry['module']} with the saved structure."
            )
    # NumPy stores extension dtypes, such as bfloat16, as raw bytes.
    arrays = [
        jax.device_put(
            saved_arrays[path].view(leaf.dtype)
            if saved_arrays[path].dtype.kind == "V"
            else saved_arrays[path]
        )
        for path, leaf in leaves.items()
    ]
    like_arrays, static = eqx.partition(like, eqx.is_array)
    return eqx.combine(jax.tree.unflatten(jax.tree.structure(like_arrays), arrays), static)
