"""List the files of a directory, and sort them by the numbers in their names."""

import re
from collections.abc import Sequence
from decimal import Decimal
from itertools import pairwise
from pathlib import Path

# The groups are the hyphens and the digits. Several dots, as in a date or a UID, separate integers.
_DECIMAL = re.compile(
    r"(-*)\+?((?<!\d[.,])\d+(?:[.,]\d+(?![.,]?\d))?(?:e[-+]\d{1,3}(?!\d))?|\d+)", re.ASCII
)
_INTEGER = re.compile(r"(-*)\+?(\d+)", re.ASCII)

type _SortKey = tuple[tuple[str, Decimal], ...]


def list_files(directory: Path, *, recursive: bool = False) -> list[Path]:
    """Return the files and the broken links of `directory` that are not hidden."""
    files = []
    for path in sorted(directory.iterdir()):
        if path.name.startswith("."):
            continue
        if path.is_file() or not path.exists():
            files.append(path)
        elif recursive and path.is_dir() and not _is_link_cycle(path):
            files += list_files(path, recursive=True)
    return files


def mask_numbers(name: str) -> str:
    """Return the part of `name` that the files of a numbered sequence have in common."""
    return _DECIMAL.sub("#", name.casefold())


def sort_by_number(files: Sequence[Path]) -> list[Path]:
    """Sort by the signed decimal numbers in the names, or raise if their order is ambiguous."""
    decimal_keys, integer_keys = (_make_sort_keys(files, regex) for regex in (_DECIMAL, _INTEGER))
    ordered, by_integers = (sorted(files, key=k.__getitem__) for k in (decimal_keys, integer_keys))
    # If 1.1 and 1.10 both occur, the dot separates two counters.
    if len(set(decimal_keys.values())) < len(files):
        ordered, decimal_keys = by_integers, integer_keys
    for first, second in pairwise(ordered):
        is_tied = decimal_keys[first] == decimal_keys[second]
        if is_tied and first.stem.casefold() != second.stem.casefold():
            raise ValueError(
                f"{first.name} and {second.name} have the same number. Remove or rename one."
            )
    padded = next((path for path in files if re.search(r"\d[.,]\d+0(?!\d)", path.stem)), None)
    if padded and ordered != by_integers:
        raise ValueError(
            f"The number in {padded.name} may be a decimal or two counters, which changes the "
            "order. Rename the files with equally many digits."
        )
    return ordered


def _make_sort_keys(files: Sequence[Path], number_pattern: re.Pattern) -> dict[Path, _SortKey]:
    """Return the (text, number) pairs in the stem of each file."""
    fields = {}
    for path in files:
        parts = [*number_pattern.split(path.stem.casefold()), "", "-Infinity"]
        # A field is identified by all the text before it.
        fields[path] = [
            (tuple(parts[: index + 1 : 3]), len(parts[index + 1]), parts[index + 2])
            for index in range(0, len(parts), 3)
        ]
    # A hyphen that follows a word in every name is a separator, and any other is a minus sign.
    separator_counts: dict[tuple[str, ...], int] = {}
    for texts, hyphen_count, _ in (field for entry in fields.values() for field in entry[:-1]):
        follows_word = texts[-1][-1:].isalnum() or (len(texts) > 1 and not texts[-1])
        separator_counts[texts] = min(separator_counts.get(texts, follows_word), hyphen_count)
    return {
        path: tuple(
            (
                texts[-1],
                Decimal("-" * (count > separator_counts.get(texts, 0)) + digits.replace(",", ".")),
            )
            for texts, count, digits in entry
        )
        for path, entry in fields.items()
    }


def _is_link_cycle(directory: Path) -> bool:
    return directory.is_symlink() and any(map(directory.samefile, directory.absolute().parents))
