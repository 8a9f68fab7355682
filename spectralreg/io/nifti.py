"""NIfTI volumes as stacks of slices, in scaled units."""

import io
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from spectralreg.io.arrays import import_optional_dependency
from spectralreg.io.frames import Frames, RawFrames


def open_nifti(path: Path, key: str | None, resources: ExitStack) -> Frames:
    """Return the voxels (i, j, k, time) in file order, with the axes (time, k, j, i)."""
    nibabel = import_optional_dependency("nibabel")
    voxels = nibabel.load(path).dataobj
    shape = [*voxels.shape, 1][: max(len(voxels.shape), 2)]
    shape = (*(size for size in shape[:2:-1] if size != 1), *shape[2::-1])
    file = resources.enter_context(nibabel.openers.ImageOpener(path)).fobj
    is_compressed = path.suffix.lower() == ".gz"
    frames = RawFrames(shape, voxels.dtype, is_compressed, file, voxels.offset)
    # Seeking to the end of a compressed file also verifies its checksum.
    frames.require_file_size(file.seek(0, io.SEEK_END))
    if (voxels.slope, voxels.inter) == (1, 0):
        return frames
    slope, intercept = np.float64(voxels.slope), np.float64(voxels.inter)
    return frames.convert_values(lambda values: values * slope + intercept)
