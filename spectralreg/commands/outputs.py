"""Write the arrays that a command computes."""

import math
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import chain
from pathlib import Path

import numpy as np

from spectralreg._checks import Shape, get_working_dtype
from spectralreg.commands.terminal import make_console
from spectralreg.io.writing import TIFF_SUFFIXES, check_output_size, write_blocks


class _PrecisionLossError(Exception):
    """Single precision cannot hold a block."""


def check_result_size(path: Path, shape: Shape) -> None:
    """Raise if `write_result` cannot write real values of `shape`."""
    is_tiff = path.suffix.lower() in TIFF_SUFFIXES
    check_output_size(path, shape, get_working_dtype(np.float32 if is_tiff else float))


def write_result(
    path: Path,
    shape: Shape,
    iterate_blocks: Callable[[], Iterable[np.ndarray]],
    *,
    max_rounding_error: float = math.inf,
    is_stack_axis_last: bool = False,
) -> None:
    """Write the array of `shape` whose parts along the first axis `iterate_blocks` returns.

    A TIFF file has one page for each image. It is in single precision, which ImageJ requires,
    unless the values are out of its range or would change by more than `max_rounding_error`.
    """
    order = "C"
    if path.suffix.lower() in TIFF_SUFFIXES:
        with suppress(_PrecisionLossError):
            return _write(path, shape, _round_blocks(iterate_blocks(), max_rounding_error), order)
        make_console().print(f"{path} is in double precision, because float32 would lose digits.")
    blocks = iterate_blocks()
    if is_stack_axis_last and path.suffix.lower() not in TIFF_SUFFIXES:
        shape, order = (*shape[1:], shape[0]), "F"
        blocks = (np.moveaxis(block, 0, -1).T for block in blocks)
    return _write(path, shape, iter(blocks), order)


def _write(path: Path, shape: Shape, blocks: Iterator[np.ndarray], order: str) -> None:
    first_block = next(blocks)
    write_blocks(path, shape, first_block.dtype, chain([first_block], blocks), order)
    make_console().print(f"Wrote {path}, of shape {shape}.")


def _round_blocks(blocks: Iterable[np.ndarray], max_error: float) -> Iterator[np.ndarray]:
    for block in blocks:
        with np.errstate(over="ignore"):
            rounded = block.astype(np.complex64 if np.iscomplexobj(block) else np.float32)
        if abs(rounded - block).max() > min(max_error, 1e-6 * abs(block).max()):
            raise _PrecisionLossError
        yield rounded
