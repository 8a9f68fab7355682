"""Detect missing parts of an HDF5 dataset, for which the library would return the fill value."""

import math
from itertools import count
from pathlib import Path
from typing import Any

from spectralreg.io.arrays import import_optional_dependency

_MAX_VIRTUAL_DEPTH = 8


def check_storage(dataset: Any, depth: int = 0) -> None:
    """Raise if a source of a virtual `dataset` is missing, or a frame was never written."""
    h5py = import_optional_dependency("h5py")
    if not dataset.size or dataset.external:
        return
    if dataset.is_virtual:
        first_missing = _check_virtual_sources(dataset, depth)
    elif dataset.chunks and dataset.ndim > 2:
        starts = set()
        dataset.id.chunk_iter(lambda chunk: starts.add(chunk.chunk_offset[0]))
        first_missing = next(index for index in count(0, dataset.chunks[0]) if index not in starts)
    else:
        first_missing = math.inf if dataset.id.get_storage_size() else 0
    # An explicit fill value is the content of the parts that were not written.
    status = dataset.id.get_create_plist().fill_value_defined()
    has_fill_value = status == h5py.h5d.FILL_VALUE_USER_DEFINED and not dataset.is_virtual
    if first_missing < (*dataset.shape, 1)[0] and not has_fill_value:
        raise ValueError(
            f"{dataset.name} declares shape {dataset.shape}, {dataset.nbytes / 2**30:,.1f} GiB in "
            f"memory, but index {first_missing} was never written. Save only the complete frames."
        )


def _check_virtual_sources(dataset: Any, depth: int) -> float:
    """Raise for a missing source. Return the first index of axis 0 that no source covers."""
    h5py = import_optional_dependency("h5py")
    if depth > _MAX_VIRTUAL_DEPTH:
        raise ValueError(f"The virtual dataset {dataset.name} is its own source.")
    intervals = []
    for target, file_name, name, selection in dataset.virtual_sources():
        # With an unlimited mapping, the sources that exist determine the shape.
        if any(h5py.h5s.UNLIMITED in part for part in _get_hyperslab(target, h5py)):
            intervals.append((0, math.inf))
            continue
        path = _find_source_file(Path(dataset.file.filename), file_name.replace("%%", "%"))
        missing = ValueError(
            f"The source {file_name}:{name} of the virtual dataset {dataset.name} is missing or "
            "incomplete. Copy it again."
        )
        if path is None:
            raise missing
        with h5py.File(path) as file:
            if (source := file.get(name)) is None or source.size < target.get_select_npoints():
                raise missing
            if selection.get_select_type() == h5py.h5s.SEL_HYPERSLABS:
                last_indices = selection.get_select_bounds()[1]
                if any(
                    index >= size for index, size in zip(last_indices, source.shape, strict=True)
                ):
                    raise missing
            check_storage(source, depth + 1)
        intervals += _list_intervals(target, h5py) if dataset.ndim else [(0, 1)]
    first_missing = 0
    for start, stop in sorted(intervals):
        first_missing = max(first_missing, stop) if start <= first_missing else first_missing
    return first_missing


def _get_hyperslab(space: Any, h5py: Any) -> tuple[tuple[int, ...], ...]:
    """Return the start, stride, count and block of a regular selection, or else ()."""
    is_regular = space.get_select_type() == h5py.h5s.SEL_HYPERSLABS and space.is_regular_hyperslab()
    return space.get_regular_hyperslab() if is_regular else ()


def _list_intervals(space: Any, h5py: Any) -> list[tuple[int, int]]:
    """Return the intervals of axis 0 that `space` selects. Detectors interleave their files."""
    first, last = (indices[0] for indices in space.get_select_bounds())
    _, stride, _, block = [part[0] for part in _get_hyperslab(space, h5py)] or (1, 1, 1, 1)
    if stride <= block:
        return [(first, last + 1)]
    return [(start, start + block) for start in range(first, last + 1, stride)]


def _find_source_file(virtual_path: Path, name: str) -> Path | None:
    """Return the file that HDF5 opens for the source `name`, or None."""
    if name == ".":
        return virtual_path
    path = Path(name)
    relative = Path(path.name) if path.is_absolute() else path
    candidates = [path] * path.is_absolute() + [virtual_path.parent / relative, relative]
    candidates.append(virtual_path.resolve().parent / relative)
    return next(filter(Path.is_file, candidates), None)
