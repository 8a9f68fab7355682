"""Delimited text tables of numbers, with detection of the separator and the decimal mark."""

import csv
import re
from pathlib import Path

import numpy as np

from spectralreg._checks import require_memory
from spectralreg.io.text_checks import (
    Row,
    check_commas,
    check_decimal_column,
    check_index_labels,
    check_single_column,
    raise_cell_error,
)

# Fortran writes exponents with D.
_NUMBER = re.compile(
    r"[+-]?((\d++[.,]?\d*+|[.,]\d++)([ed][+-]?\d++)?|nan|inf(inity)?)", re.IGNORECASE | re.ASCII
)
_TO_PYTHON_SYNTAX = str.maketrans(",dD", ".ee")
_DEGREE_SIGN = re.compile(r"(?<=[\d.]) ?(°|º|deg\b)")
# Spreadsheets write these for a missing number. They must not start a comment or a title.
_MISSING_VALUE = r"#(N/A|NV|[A-Z/0]+[!?])|(?i:n/?a|null|none|missing)|-|—|\?"
_COMMENT = re.compile(rf'[ "]*+(?!{_MISSING_VALUE})#')
_DATE_OR_TIME = re.compile(
    r"\b(\d{4}([-/.]\d\d?){2}|(\d\d?[-/.]){2}\d{4}|(\d\d?/){2}\d\d|\d\d?(:\d\d)+)\b"
)
_NUMBER_WITH_UNIT = re.compile(r"\W{0,2}\d\S*+( \S{1,3})?")
# A cell such as "about 0.5" or "x=0" is a value, unlike "Scan 12".
_EMBEDDED_VALUE = re.compile(r"(?<![\w.,])(\d++[.,]\d++|0)(?![\w.,])")


def read_table(path: Path, key: str | None) -> np.ndarray:
    """Return a float64 matrix, without titles, header, comments, and empty rows and columns.

    The separator is a semicolon, tab, vertical bar, comma or space. A comma within a cell is a
    decimal mark.
    """
    require_memory(32 * path.stat().st_size, "Parsing the table", "Save it as .npy.")
    try:
        text = path.read_text("utf-8-sig")
    except UnicodeDecodeError:
        raise ValueError("Expected UTF-8 text. Save the file as CSV in UTF-8.") from None
    rows, separator = _parse_rows(_DEGREE_SIGN.sub("", text.replace("\N{MINUS SIGN}", "-")))
    data_start = next((index for index, (_, cells) in enumerate(rows) if _is_data_row(cells)), None)
    if data_start is None:
        raise ValueError("Found no row of numbers. Remove any column of names or units.")
    header, rows = rows[data_start - 1] if data_start else (0, []), rows[data_start:]
    check_index_labels(header[1], rows)
    columns = sorted({index for _, cells in rows for index, cell in enumerate(cells) if cell})
    # A header that contains numbers, and is as wide as the table, is a row with an invalid cell.
    labels = [cell for cell in header[1] if cell]
    if separator is None and len(columns) == 1:
        labels = [" ".join(labels)]
    has_values = any(_NUMBER.fullmatch(cell) or _EMBEDDED_VALUE.search(cell) for cell in labels)
    if has_values and header[0] + 1 == rows[0][0] and len(labels) == len(columns):
        raise_cell_error(header[0], next(c for c in labels if not _NUMBER.fullmatch(c)))
    table = [_select_numbers(row, columns) for row in rows]
    check_commas(table)
    if len(columns) == 1:
        check_single_column(text.split("\n"), header[0])
    if separator == "," and len(columns) == 2 and len(labels) != 2:
        check_decimal_column(text.split("\n"), table)
    return np.array(
        [[float(cell.translate(_TO_PYTHON_SYNTAX)) for cell in cells] for _, cells in table]
    )


def _select_numbers(row: Row, columns: list[int]) -> Row:
    line_number, cells = row
    cells = [cells[index] if index < len(cells) else "" for index in columns]
    for cell in cells:
        if not _NUMBER.fullmatch(cell):
            raise_cell_error(line_number, cell)
    return line_number, cells


def _parse_rows(text: str) -> tuple[list[Row], str | None]:
    """Return the rows of `text` that are neither empty nor comments, and the separator."""
    lines = [entry for entry in enumerate(text.split("\n"), 1) if not _COMMENT.match(entry[1])]
    # Titles contain punctuation, so only lines that start with a number determine the separator.
    numeric_lines = (line for _, line in lines if re.match(r"(?i)\W*+(\d|(nan|inf)\b)", line))
    unquoted_text = "\n".join(re.sub(r'"[^"]*"', "0", line).strip() for line in numeric_lines)
    separator = next((candidate for candidate in ";\t|," if candidate in unquoted_text), None)
    is_space_separated = (re.search(r"\d +[+-]?\d", line) for line in unquoted_text.split("\n"))
    if separator == "," and all(is_space_separated):
        separator = None
    rows = []
    for line_number, line in lines:
        reader = csv.reader([line], delimiter=separator or " ", skipinitialspace=True)
        cells = [cell.strip() for cell in next(reader, [])]
        if any(cells):
            rows.append((line_number, cells))
    return rows, separator


def _is_data_row(cells: list[str]) -> bool:
    """Return whether `cells` are data, which may be invalid, and not a title or a header."""
    cells = [cell for cell in cells if cell]
    is_numeric = [bool(_NUMBER.fullmatch(c) or re.fullmatch(_MISSING_VALUE, c)) for c in cells]
    if _NUMBER.fullmatch(cells[0]) or 2 * sum(is_numeric) > len(is_numeric):
        return True
    # Numbers with units or typing errors are still data, unlike a date or labels such as x10.
    cells = [_DATE_OR_TIME.sub("date", cell) for cell in cells]
    text = " ".join(cells)
    digit_count, letter_count = sum(map(str.isdecimal, text)), sum(map(str.isalpha, text))
    is_unlabeled = re.match(r"\W*+\d", text) or re.search(r"\.\d", text)
    has_units = all(map(_NUMBER_WITH_UNIT.fullmatch, cells))
    return has_units or bool(is_unlabeled and digit_count >= letter_count)
