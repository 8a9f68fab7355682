"""The array or the scan that a key selects in an HDF5 file."""

from contextlib import ExitStack
from pathlib import Path

from spectralreg.io import hdf5
from spectralreg.io.data_exchange import read_data_exchange
from spectralreg.io.frames import Frames
from spectralreg.io.nxtomo import find_projections, find_scan_data, read_nxtomo
from spectralreg.io.raw_scan import RawScan

_LAYOUTS = read_nxtomo, read_data_exchange


def open_hdf5_stack(path: Path, key: str | None, resources: ExitStack) -> Frames:
    """Return the dataset `key`. Of the frames of an NXtomo scan, only the projections remain."""
    file = resources.enter_context(hdf5.open_hdf5(path))
    datasets = hdf5.Datasets(file)
    is_group = key is None or key.strip("/") not in datasets
    dataset = find_scan_data(hdf5.Datasets(file, _make_prefix(key))) if is_group else None
    dataset = datasets.select_dataset(key) if dataset is None else dataset
    frames, views = hdf5.open_dataset(dataset), find_projections(datasets, dataset)
    return frames if views is None else frames.select_frames(views)


def open_hdf5_scan(path: Path, key: str | None, resources: ExitStack) -> RawScan | None:
    """Return the scan in the group `key`, or whose frames are the dataset `key`, or else None."""
    file = resources.enter_context(hdf5.open_hdf5(path))
    datasets, name = hdf5.Datasets(file), (key or "").strip("/")
    if name not in datasets:
        datasets = hdf5.Datasets(file, _make_prefix(key))
    elif name != "exchange/data":
        if find_projections(datasets, datasets[name]) is None:
            return None
        datasets = hdf5.Datasets(file, _make_prefix(name.rpartition("/")[0].partition("/")[0]))
    return next(filter(None, (read_layout(datasets) for read_layout in _LAYOUTS)), None)


def _make_prefix(group: str | None) -> str:
    return f"{(group or '').strip('/')}/".lstrip("/")
