"""A scan as a stack of sinograms of line integrals, whatever the order of its stored axes."""

from collections.abc import Iterator
from contextlib import ExitStack
from tempfile import TemporaryFile
from typing import Any, NamedTuple

import numpy as np

from spectralreg._checks import Shape
from spectralreg.io.frames import BLOCK_BYTES, ArrayFrames, Frames
from spectralreg.scans.calibration import Calibration


class SinogramStack(NamedTuple):
    """A stored scan, with the interpretation of its axes and values.

    Attributes:
        frames: the stored values.
        holds_sinograms: whether a frame is a sinogram, instead of a projection.
        views: the indices of the projections among the frames, or None for all.
        calibration: the conversion to line integrals.
        stored_rows: the row of the scan for each row that `frames` holds.
    """

    frames: Frames
    holds_sinograms: bool
    views: np.ndarray | None
    calibration: Calibration
    stored_rows: range

    @property
    def shape(self) -> Shape:
        """(views, rows, detectors)."""
        views = self.frames.shape[self.holds_sinograms] if self.views is None else len(self.views)
        return views, len(self.stored_rows), self.frames.shape[2]

    def read_rows(self, rows: range) -> np.ndarray:
        """Return the sinograms of the scan's `rows`, with NaN for invalid rays."""
        first, step = self.stored_rows.index(rows[0]), max(rows.step // self.stored_rows.step, 1)
        stored = range(first, first + step * (len(rows) - 1) + 1, step)
        if self.holds_sinograms:
            values = self.frames.read_block(stored, range(self.frames.shape[1])).swapaxes(0, 1)
        else:
            values = self.frames.read_block(range(self.frames.shape[0]), stored)
        return self.calibration.convert_rows(
            values if self.views is None else values[self.views], rows
        )

    def iterate_sinograms(self, rows: range) -> Iterator[np.ndarray]:
        """Yield the sinograms of `rows`, which are read in blocks of bounded size."""
        count = max(BLOCK_BYTES // (16 * self.shape[0] * self.shape[2]), 1)
        for first in range(0, len(rows), count):
            yield from self.read_rows(rows[first : first + count])

    def stage_rows(self, rows: range, directory: Any, resources: ExitStack) -> SinogramStack:
        """Return a stack from which `rows` can be read one by one, without repeated decoding."""
        if self.holds_sinograms or not self.frames.decodes_whole_frames:
            return self
        if (
            self.frames.shape[0] * len(rows) * self.shape[2] * self.frames.dtype.itemsize
            <= BLOCK_BYTES
        ):
            frames = ArrayFrames.from_array(np.concatenate([*self.frames.iterate_blocks(rows)]))
        else:
            file = resources.enter_context(TemporaryFile(dir=directory))  # noqa: SIM115
            frames = self.frames.copy_rows(rows, file)
        return self._replace(frames=frames, stored_rows=rows)


def parse_rows(rows: str | int | slice | None, row_count: int) -> range:
    """Return the rows that an index or START:STOP:STEP selects, with Python's conventions."""
    try:
        if isinstance(rows, str):
            parts = [int(part) if part.strip() else None for part in rows.split(":")]
            rows = parts[0] if len(parts) == 1 else slice(*parts)
        selected = range(row_count)[slice(None) if rows is None else rows]
    except ValueError, TypeError, IndexError:
        selected = range(0)
    if isinstance(selected, int):
        return range(selected, selected + 1)
    if not selected or selected.step < 0:
        raise ValueError(
            f"--rows must be an index or an ascending START:STOP:STEP within {row_count} rows, "
            f"got {rows}."
        )
    return selected
