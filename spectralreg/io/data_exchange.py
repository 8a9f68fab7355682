"""Scans in the Data Exchange layout of HDF5."""

from collections.abc import Mapping
from typing import Any

from spectralreg.io.hdf5 import get_text_attribute, open_dataset, read_dataset
from spectralreg.io.raw_scan import RawScan, read_hdf5_degrees


def read_data_exchange(datasets: Mapping[str, Any]) -> RawScan | None:
    """Return the scan among the `datasets` of a file, or None if it has another layout."""
    data, theta, flat, dark = (
        datasets.get(f"exchange/{name}") for name in ("data", "theta", "data_white", "data_dark")
    )
    if data is None or data.ndim != 3:
        return None
    flat, dark = (
        None
        if frames is None or not frames.size
        else open_dataset(frames).compute_mean()
        if frames.ndim == 3
        else read_dataset(frames)
        for frames in (flat, dark)
    )
    degrees = None if theta is None or not theta.size else read_hdf5_degrees(theta)
    # The standard lets this attribute declare another order, such as that of sinograms.
    is_standard = get_text_attribute(data, "axes", "theta:y:x").startswith("theta")
    name = "Data Exchange" if is_standard else None
    return RawScan(name, open_dataset(data), None, degrees, flat, dark)
