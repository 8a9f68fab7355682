"""The other files in which a file keeps its data."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from spectralreg.io import hdf5, tiff
from spectralreg.io.errors import name_path_in_errors


def iterate_linked_files(path: Path) -> Iterator[Path]:
    """Yield the files that `path` refers to. A file that cannot be read refers to none."""
    with suppress(ValueError), name_path_in_errors(path):
        if path.suffix.lower() in hdf5.SUFFIXES:
            yield from _iterate_hdf5_files(path)
        elif path.suffix.lower() in (".tif", ".tiff"):
            yield from tiff.list_member_files(path)


def _iterate_hdf5_files(path: Path) -> Iterator[Path]:
    with hdf5.open_hdf5(path) as file:
        for dataset in hdf5.Datasets(file).values():
            owner = Path(dataset.file.filename)
            yield from (owner, *(owner.parent / name for name in _list_storage_files(dataset)))


def _list_storage_files(dataset: Any) -> list[str]:
    if dataset.is_virtual:
        return [source.file_name for source in dataset.virtual_sources()]
    return [name for name, _, _ in dataset.external or ()]
