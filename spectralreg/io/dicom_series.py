"""Divide DICOM frames into stacks, and sort each by slice position."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import lru_cache
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np

from spectralreg._checks import Shape
from spectralreg.io.arrays import select_array, stack_items
from spectralreg.io.dicom import DicomFile, is_dicom
from spectralreg.io.errors import name_path_in_errors
from spectralreg.io.file_names import mask_numbers, sort_by_number
from spectralreg.io.frames import Frames

# Frames that differ in one of these attributes show different quantities. Each has the
# functional group in which enhanced DICOM stores it.
_CONTRAST_ATTRIBUTES = {
    "EchoNumbers": "MREchoSequence",
    "EchoTime": "MREchoSequence",
    "EffectiveEchoTime": "MREchoSequence",
    "ComplexImageComponent": "MRImageFrameTypeSequence",
}
# These can vary within one stack, and divide a series only if its positions repeat.
_REPETITION_ATTRIBUTES = {
    "StackID": "FrameContentSequence",
    "TemporalPositionIndex": "FrameContentSequence",
    "TemporalPositionIdentifier": "FrameContentSequence",
    "DiffusionBValue": "MRDiffusionSequence",
    "AcquisitionNumber": "FrameContentSequence",
    "TriggerTime": "FrameContentSequence",
    "FrameReferenceTime": "FrameContentSequence",
}
_POSITION_TOLERANCE_MM = 1e-5
_DIRECTION_TOLERANCE = 0.01


class DicomFrame(NamedTuple):
    """One frame, without its pixels. `coordinate` is its position along the slice normal."""

    coordinate: float
    instance_number: int
    path: Path
    frame_index: int
    shape: Shape
    dtype: np.dtype
    series_uid: str
    instance_uid: str | None
    orientation: tuple[float, ...]
    attributes: dict[str, str]
    is_localizer: bool
    is_hounsfield: bool


def open_dicom(path: Path, key: str | None, resources: ExitStack) -> Frames:
    if not (frames := [*iterate_frames(path)]):
        raise ValueError("The DICOM file contains no image.")
    stack = stack_series(select_series(frames, key))
    return replace(stack, shape=stack.shape[1:]) if len(frames) == 1 else stack


def list_frames(files: Sequence[Path]) -> list[DicomFrame]:
    """Return the frames of the DICOM files among `files`."""
    dicom_files, frames = set(filter(is_dicom, files)), []
    templates = {(path.parent, mask_numbers(path.name)): path for path in sorted(dicom_files)}
    for path in files:
        if path in dicom_files:
            with name_path_in_errors(path):
                frames += iterate_frames(path)
        elif other := templates.get((path.parent, mask_numbers(path.name))):
            raise ValueError(
                f"{path.name} is numbered like {other.name}, but is not a DICOM file. "
                "Copy it again, or remove it."
            )
    return frames


def iterate_frames(path: Path) -> Iterator[DicomFrame]:
    file = DicomFile(path)
    header, groups = file.header, _CONTRAST_ATTRIBUTES | _REPETITION_ATTRIBUTES
    for index in range(file.count_frames()):
        position = file.get_value(index, "PlanePositionSequence", "ImagePositionPatient")
        orientation = file.get_value(index, "PlaneOrientationSequence", "ImageOrientationPatient")
        directions = np.array(orientation or (1, 0, 0, 0, 1, 0), float).reshape(2, 3)
        coordinate = np.cross(directions[0], directions[1]) @ np.array(position or (0, 0, 0), float)
        if offsets := header.get("GridFrameOffsetVector"):
            coordinate += np.ravel(offsets)[index]
        yield DicomFrame(
            float(coordinate),
            int(header.get("InstanceNumber") or 0),
            path,
            index,
            (header.Rows, header.Columns),
            file.get_dtype(index),
            str(header.get("SeriesInstanceUID")),
            header.get("SOPInstanceUID"),
            tuple(directions.flat) if position and orientation else (0.0,) * 6,
            {
                name: str(value)
                for name, sequence in groups.items()
                if (value := file.get_value(index, sequence, name)) is not None
            },
            "LOCALIZER" in (header.get("ImageType") or ()),
            file.is_hounsfield(index),
        )


def select_series(frames: list[DicomFrame], key: str | None) -> list[DicomFrame]:
    """Return the sorted frames of the stack `key`, which begins with the series' UID."""
    series = defaultdict(list)
    for frame in frames:
        series[frame.series_uid].append(frame)
    stacks = {
        name: stack
        for uid, members in series.items()
        for name, stack in _split_series(uid, _exclude_localizers(members)).items()
    }
    if key is None:
        stacks = {
            name: stack for name, stack in stacks.items() if not stack[0].is_localizer
        } or stacks
    return _sort_frames(select_array(stacks, key))


def stack_series(frames: list[DicomFrame]) -> Frames:
    open_file = lru_cache(maxsize=1)(DicomFile)

    def read_frame(index: int) -> np.ndarray:
        with name_path_in_errors(path := frames[index].path):
            return open_file(path).read_frame(frames[index].frame_index)

    stack = stack_items(((frame.path.name, frame) for frame in frames), read_frame)
    # Multi-frame files without slice positions, such as cine loops, are separate items.
    counts = Counter(frame.path for frame in frames)
    if len(counts) > 1 and max(counts.values()) > 1 and _count_positions(frames) == 1:
        if len(set(counts.values())) > 1:
            raise ValueError("The files have unequal numbers of frames. Give the path of one.")
        return replace(stack, shape=(len(counts), len(frames) // len(counts), *stack.shape[1:]))
    return stack


def _exclude_localizers(frames: list[DicomFrame]) -> list[DicomFrame]:
    return [frame for frame in frames if not frame.is_localizer] or frames


def _split_series(name: str, frames: list[DicomFrame]) -> dict[str, list[DicomFrame]]:
    """Return the stacks of a series, under `name` and the attributes that distinguish them."""
    for labels in _iterate_labelings(frames):
        if len(set(labels)) > 1:
            groups = defaultdict(list)
            for label, frame in zip(labels, frames, strict=True):
                groups[f"{name}/{label}"].append(frame)
            stacks = (_split_series(*group) for group in groups.items())
            return dict(item for stack in stacks for item in stack.items())
    return {name: frames}


def _iterate_labelings(frames: list[DicomFrame]) -> Iterator[list[str]]:
    """Yield, for each attribute that must be constant within a stack, a label for each frame."""
    orientations, labels = [], []
    for frame in frames:
        distances = [math.dist(frame.orientation, other) for other in orientations]
        if min(distances, default=math.inf) > _DIRECTION_TOLERANCE:
            orientations.append(frame.orientation)
            distances.append(0.0)
        labels.append(f"Orientation={np.argmin(distances)}")
    yield labels

    coordinates, is_volume = [frame.coordinate for frame in frames], _count_positions(frames) > 1
    for keyword in _CONTRAST_ATTRIBUTES | _REPETITION_ATTRIBUTES:
        labels = [f"{keyword}={frame.attributes.get(keyword)}" for frame in frames]
        is_repeated = len(set(zip(coordinates, labels, strict=True))) > len(set(coordinates))
        if keyword in _CONTRAST_ATTRIBUTES or (is_volume and is_repeated):
            yield labels


def _count_positions(frames: list[DicomFrame]) -> int:
    steps = np.diff(sorted(frame.coordinate for frame in frames))
    return 1 + int((steps > _POSITION_TOLERANCE_MM).sum())


def _sort_frames(frames: list[DicomFrame]) -> list[DicomFrame]:
    """Sort by position. Frames at one position are sorted by instance number, or by file name."""
    has_positions = _count_positions(frames) > 1
    has_numbers = len({frame.instance_number for frame in frames}) > 1
    if has_positions:
        frames = sorted(frames, key=lambda frame: frame.coordinate)
    elif has_numbers:
        frames = sorted(frames, key=lambda frame: frame.instance_number)
    else:
        paths = sort_by_number([*{frame.path: None for frame in frames}])
        ranks = {path: rank for rank, path in enumerate(paths)}
        frames = sorted(frames, key=lambda frame: ranks[frame.path])

    first_by_uid = {}
    for first, second in pairwise(frames):
        first_by_uid.setdefault(first.instance_uid, first)
        if has_positions:
            is_duplicate = second.coordinate - first.coordinate <= _POSITION_TOLERANCE_MM
        elif has_numbers:
            is_duplicate = (
                first.instance_number == second.instance_number and first.path != second.path
            )
        else:
            first = first_by_uid.get(second.instance_uid, second)
            is_duplicate = second.instance_uid and first.path != second.path
        if is_duplicate:
            raise ValueError(
                f"{_describe_frame(first)} and {_describe_frame(second)} are the same slice of "
                "one series. Remove the duplicate, or save each volume separately."
            )
    return frames


def _describe_frame(frame: DicomFrame) -> str:
    return frame.path.name + f" (frame {frame.frame_index})" * (frame.frame_index > 0)
