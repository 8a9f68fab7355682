"""The order in which a matrix expects the entries of images and of data."""

import itertools
import math
from typing import Any

import numpy as np
import scipy.sparse

from spectralreg._checks import Shape
from spectralreg.commands.inputs import Input, is_matlab_file
from spectralreg.commands.options import LearnOptions
from spectralreg.commands.terminal import make_console

_PAIR_COUNT = 32


def convert_to_row_major(
    matrix: Any,
    arguments: LearnOptions,
    shapes: tuple[Shape, Shape],
    images: Input | None,
    data: Input | None,
) -> Any:
    """Return `matrix` for row-major images and data of `shapes`. MATLAB's u(:) is column-major."""
    if all(max(shape) == math.prod(shape) for shape in shapes):
        return matrix
    matrix = matrix.tocsr() if scipy.sparse.issparse(matrix) else matrix
    if arguments.matrix_order is not None:
        are_column_major = (arguments.matrix_order == "column",) * 2
    elif arguments.pairs is not None and images is not None and data is not None:
        samples = images.get_items(shapes[0], "IMAGES"), data.get_items(shapes[1], "--pairs")
        are_column_major = _fit_orders(matrix, *(stack[:_PAIR_COUNT] for stack in samples))
    else:
        sources = [arguments.matrix, *(given.source for given in (images, data) if given)]
        if len(formats := {is_matlab_file(source) for source in sources if source}) > 1:
            raise ValueError(
                f"Only some of {', '.join(map(str, sources))} are MATLAB files, so the matrix may "
                "act on u(:) or on u.ravel(). Pass --matrix-order column or --matrix-order row."
            )
        are_column_major = (formats.pop(),) * 2
    if not any(are_column_major):
        return matrix
    names = itertools.compress(("images", "data"), are_column_major)
    make_console().print(f"The matrix takes {' and '.join(names)} in column-major order, as u(:).")
    columns, rows = (
        np.arange(math.prod(shape)).reshape(shape, order="F" if is_column_major else "C").ravel()
        for shape, is_column_major in zip(shapes, are_column_major, strict=True)
    )
    return matrix[rows][:, columns]


def _fit_orders(matrix: Any, images: np.ndarray, data: np.ndarray) -> tuple[bool, bool]:
    """Return whether `images` and `data` are column-major, as their best correlation shows."""
    count = min(len(images), len(data))

    def flatten_items(items: np.ndarray, is_column_major: bool) -> np.ndarray:
        columns = np.moveaxis(items[:count], 0, -1).astype(np.result_type(items, float))
        return columns.reshape(-1, count, order="F" if is_column_major else "C")

    def compute_correlation(orders: tuple[bool, bool]) -> float:
        predicted = matrix @ flatten_items(images, orders[0])
        product = np.vdot(predicted, flatten_items(data, orders[1]))
        return float(abs(product) / (np.linalg.norm(predicted) or 1))

    candidates = (False, False), (True, True), (True, False), (False, True)
    return max(candidates, key=compute_correlation)
