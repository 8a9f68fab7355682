"""Open the input files of a command, and arrange their axes."""

import math
import os
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from tempfile import gettempdir
from typing import Any

import numpy as np

import spectralreg as sr
from spectralreg._checks import Shape, check_trailing_shape, get_working_dtype, validate_choice
from spectralreg.io import hdf5
from spectralreg.io.metadata import is_matlab, read_flat_and_dark
from spectralreg.io.reading import parse_source
from spectralreg.io.stack import Stack
from spectralreg.io.streaming import open_frames
from spectralreg.io.workspace import Workspace

type Source = str | os.PathLike[str]

# These leave the order of the axes open. Image formats and directories define it.
_ARRAY_SUFFIXES = ".npy", ".npz", ".mat", ".mtx", ".csv", ".tsv", ".txt", *hdf5.SUFFIXES


def read_array(source: Source) -> np.ndarray:
    return sr.read_images(*parse_source(source))


def is_matlab_file(source: Source) -> bool:
    return is_matlab(parse_source(source)[0])


@dataclass(frozen=True)
class Input:
    """Images or measurements with their stored axes. `stack_axis` is None if it is unknown."""

    values: Stack
    source: Source
    stack_axis: str | None
    is_array_format: bool
    workspace: Workspace

    def infer_item_shape(self, axis_count: int) -> Shape:
        """Return the shape of one image or measurement, given that it has `axis_count` axes."""
        shape = self.values.shape
        if len(shape) != axis_count + 1:
            return shape[-axis_count:]
        appears_last = axis_count == 2 and shape[0] == shape[1] != shape[2]
        is_ambiguous = appears_last or (axis_count > 1 and is_matlab_file(self.source))
        if self.stack_axis is None and self.is_array_format and is_ambiguous:
            raise self._make_ambiguity_error()
        is_last = self.stack_axis == "last" and (self.is_array_format or appears_last)
        return shape[:-1] if is_last else shape[1:]

    def arrange_axes(self, item_shape: Shape, name: str) -> Stack:
        """Return the array with the shape (*batch, *item_shape), or raise an error about `name`."""
        values, shape = self.values, self.values.shape
        # MATLAB drops trailing axes of length 1, so a stack of one item has no stack axis.
        if shape + (1,) * (len(item_shape) - len(shape)) == item_shape:
            return values.reshape(item_shape)
        if shape in ((1, *item_shape), (*item_shape, 1)):
            return values.reshape((1, *item_shape))
        fits_first, fits_last = shape[1:] == item_shape, shape[:-1] == item_shape
        if self.stack_axis == "last" and (self.is_array_format or not fits_first):
            if not fits_last:
                raise ValueError(
                    f"With --stack-axis last, the shape of {name} must be {item_shape} followed by "
                    f"a count, got {shape}."
                )
            return values.move_last_axis_first(self.workspace.create_file)
        if self.stack_axis is None and fits_last:
            if not fits_first:
                raise ValueError(
                    f"The shape of {name} must end in {item_shape}, got {shape}. If its last axis "
                    "indexes the items, pass --stack-axis last."
                )
            if is_matlab_file(self.source):
                raise self._make_ambiguity_error()
        check_trailing_shape(shape, item_shape, name)
        return values

    def get_items(self, item_shape: Shape, name: str) -> Stack:
        """Return the array with the shape (count, *item_shape)."""
        return self.arrange_axes(item_shape, name).flatten_batch(item_shape)

    def _make_ambiguity_error(self) -> ValueError:
        return ValueError(
            f"{self.source} has shape {self.values.shape}, whose first or last axis may index the "
            "images. Pass --stack-axis first or --stack-axis last."
        )


@dataclass(frozen=True, kw_only=True)
class DataReader:
    """The options that determine how files of images and of measurements are read."""

    stack_axis: str | None = None
    flat: Source | None = None
    dark: Source | None = None
    bin: int | None = None

    def __post_init__(self) -> None:
        validate_choice(self.stack_axis or "first", ("first", "last"), "--stack-axis")
        if self.dark is not None and self.flat is None:
            raise ValueError(f"--dark {self.dark} requires --flat.")

    @property
    def is_raw_scan(self) -> bool:
        return self.flat is not None or self.bin is not None

    def open_images(self, source: Source, workspace: Workspace) -> Input:
        path, key = parse_source(source)
        is_array_format = path.suffix.lower() in _ARRAY_SUFFIXES and path.is_file()
        values = workspace.open_stack(path, key)
        return Input(values, source, self.stack_axis, is_array_format, workspace)

    def open_data(self, source: Source, workspace: Workspace) -> Input:
        """Return measurements. A raw scan is corrected, and gives a sinogram per detector row."""
        if self.flat is None:
            flat, dark = read_flat_and_dark(*parse_source(source))
        else:
            flat, dark = read_array(self.flat), read_array(self.dark) if self.dark else None
        if flat is None:
            data = self.open_images(source, workspace)
        else:
            dark = np.zeros(()) if dark is None else dark
            sinograms = _open_sinograms(source, flat, dark, workspace)
            data = Input(sinograms, source, "first", False, workspace)
        if self.bin is None:
            return data
        stack = data.arrange_axes(data.infer_item_shape(2), str(source))
        rows = stack.flatten_batch(stack.shape[-1:])
        binned = rows.map_items(partial(sr.bin_detectors, factor=self.bin))
        values = binned.reshape((*stack.shape[:-1], binned.shape[-1]))
        return replace(data, values=values, stack_axis="first")


def _open_sinograms(
    source: Source, flat: np.ndarray, dark: np.ndarray, workspace: Workspace
) -> Stack:
    """Return the line integrals of counts of shape (view, row, detector), row by row."""
    counts = open_frames(*parse_source(source), workspace)
    if counts is None or len(counts.shape) != 3:
        integrals = sr.line_integrals(read_array(source), flat, dark)
        return Stack.from_array(np.moveaxis(integrals, 0, -2))
    views, rows, detectors = map(range, counts.shape)
    fields = []
    for frames, flag in ((flat, "--flat"), (dark, "--dark")):
        field = frames.mean(axis=0, dtype=float) if frames.ndim == 3 else frames
        if field.shape not in ((), counts.shape[1:]):
            raise ValueError(
                f"{flag} must have frames of shape {counts.shape[1:]}, as {source} has, "
                f"got shape {frames.shape}."
            )
        fields.append(np.broadcast_to(field, counts.shape[1:]))
    if counts.decodes_whole_frames:
        size = math.prod(counts.shape) * counts.dtype.itemsize
        counts = counts.copy_rows(rows, workspace.create_file(size))

    def read_sinograms(items: slice) -> np.ndarray:
        block = counts.read_block(views, rows[items])
        return sr.line_integrals(block, *(field[items] for field in fields)).swapaxes(0, 1)

    return Stack.from_items((len(rows), len(views), len(detectors)), float, read_sinograms)


def read_image_stack(source: Source, stack_axis: str | None) -> np.ndarray:
    """Return all images of `source`, with 2 axes each."""
    with Workspace(Path(gettempdir())) as workspace:
        images = DataReader(stack_axis=stack_axis).open_images(source, workspace)
        return images.arrange_axes(images.infer_item_shape(2), "--images")[:]


def get_image_items(operator: Any, images: Input) -> tuple[Stack, int]:
    """Return the items of `images`, and the factor by which they are finer than a CT `operator`."""
    shape, factor = operator.image_shape, 1
    if operator.is_refinable:
        given_shape = images.infer_item_shape(2)
        factor = max(given_shape[-1] // shape[1], 1)
        factor = factor if given_shape == tuple(factor * size for size in shape) else 1
    return images.get_items(tuple(factor * size for size in shape), "IMAGES"), factor


def downsample_stack(images: Stack, factor: int) -> Stack:
    if factor == 1:
        return images
    shape = len(images), *(size // factor for size in images.shape[1:])

    def read_items(items: slice) -> np.ndarray:
        # A batch of the coarse images may be too large at the fine resolution.
        indices = range(len(images))[items]
        return np.concatenate([sr.downsample(images[i : i + 1], factor) for i in indices])

    return Stack.from_items(shape, get_working_dtype(images.dtype), read_items)


def check_pair_count(images: Stack, data: Stack) -> None:
    if len(images) != len(data):
        raise ValueError(
            f"--pairs must have one measurement per image, got {len(data)} for {len(images)}."
        )
