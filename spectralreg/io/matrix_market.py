"""Matrix Market files."""

import re
from io import BytesIO
from pathlib import Path
from typing import Any

from spectralreg._checks import require_memory
from spectralreg.io.arrays import import_optional_dependency

_INTEGER = r"-?\d++"
_REAL = r"-?(?:(?:\d++\.?\d*+|\.\d++)(?:e[+-]?\d++)?|nan|inf(?:inity)?)"
_VALUE_PATTERNS = {"pattern": [], "complex": [_REAL] * 2, "integer": [_INTEGER]}
_HEADER = re.compile(r"(?:[ \t]*+(?:%.*+)?\n)*+.*\n")


def read_matrix_market(path: Path, key: str | None) -> Any:
    scipy_io = import_optional_dependency("scipy.io")
    require_memory(4 * path.stat().st_size, "Parsing the file", "Save it as .npz.")
    text = path.read_text("utf-8-sig", errors="replace").lstrip() + "\n"
    header = _HEADER.match(text)
    header_end = header.end() if header else 0
    *_, entry_count, layout, field, _ = scipy_io.mminfo(BytesIO(text[:header_end].encode()))
    require_memory(32.0 * entry_count, f"A matrix of {entry_count:,} entries", "Check its header.")
    # Fortran writes exponents with D, and SciPy rejects a leading plus sign.
    body = re.sub(r"(?<!\S)\+(?=[\d.])", "", text[header_end:].lower().replace("d", "e"))
    # SciPy ignores whatever follows a number, and would read 1,5 as 1.
    cells = [r"\d++"] * (2 if layout == "coordinate" else 0) + _VALUE_PATTERNS.get(field, [_REAL])
    line = r"[ \t]++".join(cells)
    if invalid := re.search(rf"^(?![ \t]*+(?:{line})?[ \t]*+$).+", body, re.MULTILINE | re.ASCII):
        index = text.count("\n", 0, header_end) + body.count("\n", 0, invalid.start())
        raise ValueError(
            f"Expected {len(cells)} numbers of a {field} matrix on line {index + 1}, "
            f"got {text.split('\n')[index][:60]!r}. Use decimal points, and spaces as separators."
        )
    return scipy_io.mmread(BytesIO((text[:header_end] + body).encode()), spmatrix=False)
