"""Directories of slices: one image in each file, a DICOM series or a multi-file TIFF."""

import re
from contextlib import ExitStack
from fnmatch import fnmatchcase
from pathlib import Path

import numpy as np

from spectralreg.io import dicom_series, tiff
from spectralreg.io.arrays import stack_items
from spectralreg.io.errors import FileFrames, name_path_in_errors
from spectralreg.io.file_names import list_files, mask_numbers, sort_by_number
from spectralreg.io.formats import SLICE_READERS, open_file, read_whole_file
from spectralreg.io.frames import ArrayFrames, Frames

_COPY_SUFFIX = re.compile(r"( ?\(\d+\)|[ _-]+copy( \(?\d+\)?)?| \((\w+ )?copy\))$", re.IGNORECASE)
_SUFFIX_ALIASES = {".jpeg": ".jpg", ".tiff": ".tif"}
_REMEDY = "Remove one, or select files with a pattern as the key, such as DIRECTORY:*.tif."


def open_directory(directory: Path, key: str | None, resources: ExitStack) -> Frames:
    """Return the stack in `directory`. `key` is a DICOM series, or a pattern of file names."""
    with name_path_in_errors(directory):
        if dicom_frames := list_dicom_frames(directory):
            frames = dicom_series.stack_series(dicom_series.select_series(dicom_frames, key))
        else:
            frames = _stack_files(_list_slices(directory, key), resources)
        return FileFrames.from_frames(frames, directory)


def list_dicom_frames(directory: Path) -> list[dicom_series.DicomFrame]:
    """Return the frames in `directory`, or those below it if it contains no image itself."""
    files = list_files(directory)
    if (frames := dicom_series.list_frames(files)) or any(map(_is_slice, files)):
        return frames
    return dicom_series.list_frames(list_files(directory, recursive=True))


def _is_slice(path: Path) -> bool:
    return path.suffix.lower() in SLICE_READERS


def _list_slices(directory: Path, pattern: str | None) -> list[Path]:
    files = [path for path in list_files(directory) if fnmatchcase(path.name, pattern or "*")]
    if not (slices := [*filter(_is_slice, files)]):
        condition = "" if pattern is None else f" that matches key={pattern!r}"
        raise ValueError(
            f"Found no DICOM series and no file ending in {', '.join(SLICE_READERS)}{condition}."
        )
    if pattern is None:
        _check_single_sequence(slices, files)
    return sort_by_number(slices)


def _check_single_sequence(slices: list[Path], files: list[Path]) -> None:
    """Raise if stacking `slices` would duplicate an image, insert a preview or omit a file."""
    by_stem = {path.stem: path for path in slices}
    for path in slices:
        for other in (by_stem[path.stem], by_stem.get(_COPY_SUFFIX.sub("", path.stem), path)):
            if other != path:
                raise ValueError(f"{path.name} appears to be a copy of {other.name}. {_REMEDY}")

    by_template = {mask_numbers(path.stem): path for path in slices}
    by_format = {_SUFFIX_ALIASES.get(p.suffix.lower(), p.suffix.lower()): p for p in slices}
    if len(by_format) > 1 and len(by_template) > 1:
        first, second, *_ = by_format.values()
        raise ValueError(
            f"{first.name} and {second.name} differ in format, and the files are not one numbered "
            f"sequence. {_REMEDY}"
        )
    for path in files:
        # A file with the stem of a slice holds its metadata.
        if path.stem not in by_stem and (other := by_template.get(mask_numbers(path.stem))):
            raise ValueError(
                f"{path.name} is numbered like {other.name}, but its format is not one of "
                f"{', '.join(SLICE_READERS)}. Convert or remove it."
            )


def _stack_files(files: list[Path], resources: ExitStack) -> Frames:
    with name_path_in_errors(files[0]):
        is_tiff = SLICE_READERS[files[0].suffix.lower()] is tiff.open_tiff
        members = tiff.list_member_files(files[0]) if is_tiff else set()
    if len(members) > 1:
        if other := next((path for path in files if path.resolve() not in members), None):
            raise ValueError(
                f"{files[0].name} is part of a multi-file TIFF, and {other.name} is not. "
                "Give the path of one file of the set."
            )
        return _open_slice(files[0], resources)

    def read_header(path: Path) -> tuple[str, Frames]:
        with ExitStack() as file_resources:
            return path.name, _open_slice(path, file_resources)

    def read_slice(index: int) -> np.ndarray:
        with name_path_in_errors(files[index]), ExitStack() as file_resources:
            return _open_slice(files[index], file_resources).read_all()

    return stack_items(map(read_header, files), read_slice)


def _open_slice(path: Path, resources: ExitStack) -> Frames:
    if (frames := open_file(path, None, resources)) is not None:
        return frames
    values = read_whole_file(path, None)
    return ArrayFrames(values.shape, values.dtype, True, values)
