"""Scans in the NXtomo layout of NeXus, whose `image_key` labels each frame."""

from collections.abc import Mapping
from pathlib import PurePosixPath
from typing import Any

import numpy as np

from spectralreg.io.hdf5 import open_dataset, read_dataset
from spectralreg.io.raw_scan import RawScan, read_hdf5_degrees

_PROJECTION, _FLAT, _DARK = 0, 1, 2


def read_nxtomo(datasets: Mapping[str, Any]) -> RawScan | None:
    """Return the scan among the `datasets` of a file, or None if it has another layout."""
    if (group := _select_detector_group(datasets)) is None:
        return None
    frames, keys = open_dataset(_get_data(datasets, group)), _read_image_keys(datasets, group)
    views = np.flatnonzero(keys == _PROJECTION)
    flat, dark = (
        frames.select_frames(np.flatnonzero(keys == key)).compute_mean() if key in keys else None
        for key in (_FLAT, _DARK)
    )
    angle_paths = [path for path in map(PurePosixPath, datasets) if path.name == "rotation_angle"]
    nearest = (
        path for parent in (group, *group.parents) for path in angle_paths if parent in path.parents
    )
    degrees = next((read_hdf5_degrees(datasets[str(path)]) for path in nearest), None)
    if degrees is not None and len(degrees) == len(keys):
        degrees = degrees[views]
    return RawScan("NXtomo", frames, views, degrees, flat, dark)


def find_scan_data(datasets: Mapping[str, Any]) -> Any:
    """Return the dataset of the frames, or None if `datasets` have another layout."""
    group = _select_detector_group(datasets)
    return None if group is None else _get_data(datasets, group)


def find_projections(datasets: Mapping[str, Any], dataset: Any) -> np.ndarray | None:
    """Return the indices of the projections in `dataset`, or None if no `image_key` labels it."""
    for group in _list_detector_groups(datasets):
        if any(datasets[name] == dataset for name in _list_data_paths(datasets, group)):
            return np.flatnonzero(_read_image_keys(datasets, group) == _PROJECTION)
    return None


def _list_detector_groups(datasets: Mapping[str, Any]) -> list[PurePosixPath]:
    """Return the groups with `image_key` and `data`. The originals precede the links to them."""
    parents = (path.parent for path in map(PurePosixPath, datasets) if path.name == "image_key")
    groups = (group for group in parents if _list_data_paths(datasets, group))
    return sorted(groups, key=lambda group: "instrument" not in group.parts)


def _list_data_paths(datasets: Mapping[str, Any], group: PurePosixPath) -> list[str]:
    """Return the paths of the frames: beside `image_key`, or in the entry's NXdata group."""
    paths = group / "data", PurePosixPath(*group.parts[:1], "data", "data")
    return [name for name in map(str, paths) if name in datasets]


def _get_data(datasets: Mapping[str, Any], group: PurePosixPath) -> Any:
    return datasets[_list_data_paths(datasets, group)[0]]


def _select_detector_group(datasets: Mapping[str, Any]) -> PurePosixPath | None:
    groups = _list_detector_groups(datasets)
    if len(entries := sorted({"".join(group.parts[:1]) for group in groups})) > 1:
        raise ValueError(
            f"Found the NXtomo entries {', '.join(entries)}. Select one as FILE:ENTRY."
        )
    return groups[0] if groups else None


def _read_image_keys(datasets: Mapping[str, Any], group: PurePosixPath) -> np.ndarray:
    # `image_key_control` also marks the views that were repeated for alignment, as −1.
    labels = datasets.get(str(group / "image_key_control"), datasets[str(group / "image_key")])
    data, keys = _get_data(datasets, group), read_dataset(labels).ravel()
    if data.ndim != 3 or len(keys) != len(data) or _PROJECTION not in keys:
        raise ValueError(
            f"image_key must label each frame and some projections, got {len(keys)} labels, "
            f"{(keys == _PROJECTION).sum()} projections and data of shape {data.shape}."
        )
    return keys
