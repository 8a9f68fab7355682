"""Reject text tables that have more than one plausible reading."""

import re
from typing import NoReturn

import numpy as np

_AMBIGUOUS_COMMA = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}")
# A longer table of two integer columns is more likely to be a list with decimal commas.
_MAX_PLAIN_ROWS = 6

# A row is its line number and its cells.
Row = tuple[int, list[str]]


def raise_cell_error(line_number: int, cell: str) -> NoReturn:
    description = repr(cell[:40]) if cell else "an empty cell"
    raise ValueError(
        f"Expected a number on line {line_number}, got {description}. Correct or remove it."
    )


def check_single_column(lines: list[str], header_line: int) -> None:
    """Raise for an empty cell, which CSV writers quote if it is the only one in its row."""
    for line_number, line in enumerate(lines[header_line:], header_line + 1):
        if line.strip() == '""':
            raise_cell_error(line_number, "")


def check_decimal_column(lines: list[str], table: list[Row]) -> None:
    """Raise if two columns of integers could be one column with decimal commas."""
    texts = [lines[line_number - 1].strip() for line_number, _ in table]
    if not all(re.fullmatch(r"[-+−]?\d++,\d++([eE][+-]?\d+)?°?", text) for text in texts):
        return
    integers = np.array([cells for _, cells in table], float)
    steps = np.diff([float(".".join(cells)) for _, cells in table])
    is_sorted = len(table) > 2 and ((steps > 0).all() or (steps < 0).all())
    is_counting = (np.diff(integers, axis=0) > 0).all() and len(table) <= _MAX_PLAIN_ROWS
    has_leading_zero = any(re.match(r"0\d", cells[1]) for _, cells in table)
    if has_leading_zero or len(table) > _MAX_PLAIN_ROWS or (is_sorted and not is_counting):
        raise ValueError(
            f"In {texts[0]!r} on line {table[0][0]}, the comma may separate decimals or columns. "
            "Use decimal points, or put a space after a comma that separates columns."
        )


def check_commas(table: list[Row]) -> None:
    """Raise if the commas within cells could be thousands separators."""
    comma_cells = [(number, cell) for number, cells in table for cell in cells if "," in cell]
    has_decimal_point = any("." in cell for _, cells in table for cell in cells)
    is_ambiguous = all(_AMBIGUOUS_COMMA.fullmatch(cell) for _, cell in comma_cells)
    if comma_cells and (has_decimal_point or is_ambiguous):
        line_number, cell = comma_cells[0]
        raise ValueError(
            f"In {cell!r} on line {line_number}, the comma may separate decimals or thousands. "
            "Save the numbers with decimal points and without thousands separators."
        )


def check_index_labels(header: list[str], rows: list[Row]) -> None:
    """Raise for the row or column indices that pandas and R write, which would be read as data."""

    def is_consecutive(cells: list[str], start: int) -> bool:
        return cells == [str(start + index) for index in range(len(cells))]

    def raise_label_error(axis_name: str) -> NoReturn:
        raise ValueError(
            f"The first {axis_name} appears to be an index. Save the file without index and header."
        )

    first_column, first_row = [cells[0] for _, cells in rows], rows[0][1]
    if not first_column[0]:
        header, first_column = first_row, first_column[1:]
    is_index_column = is_consecutive(first_column, 0) or is_consecutive(first_column, 1)
    if header and first_column and not header[0] and is_index_column:
        raise_label_error("column")
    # Where 1 is written as 1.0, even a short row of bare integers is not data.
    float_pattern = re.compile(r"\." if len(first_row) > 2 else r"\.0$")
    has_floats = (float_pattern.search(cell) for _, cells in rows for cell in cells)
    if not header and is_consecutive(first_row, 0) and any(has_floats):
        raise_label_error("row")
