"""Open a CT scan in any format."""

from contextlib import ExitStack
from pathlib import Path

import numpy as np

from spectralreg.io import hdf5
from spectralreg.io.errors import FileFrames, name_path_in_errors
from spectralreg.io.hdf5_stacks import open_hdf5_scan
from spectralreg.io.raw_scan import RawScan
from spectralreg.io.reading import read_images
from spectralreg.io.streaming import open_frames


def open_scan(path: Path, key: str | None, resources: ExitStack) -> RawScan | np.ndarray:
    """Return the scan in `path`, or its array if the format must be read whole.

    `key` names an array, or the HDF5 group of a scan. `resources` closes the open files.
    """
    if hdf5.is_hdf5(path):
        with name_path_in_errors(path):
            if (scan := open_hdf5_scan(path, key, resources)) is not None:
                return scan._replace(frames=FileFrames.from_frames(scan.frames, path))
    # A scan reads its frames several times and out of order, which is slow in a ZIP archive.
    frames = None if path.suffix.lower() == ".npz" else open_frames(path, key, resources)
    if frames is None or len(frames.shape) != 3:
        return read_images(path, key)
    return RawScan(None, frames)
