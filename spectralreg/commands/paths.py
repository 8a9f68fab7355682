"""Validate the output paths of a command, so that none replaces an input."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from pathlib import Path

from spectralreg._atomic import check_writable
from spectralreg.commands.inputs import Source
from spectralreg.io.dicom import is_dicom
from spectralreg.io.linked_files import iterate_linked_files
from spectralreg.io.metadata import list_input_files
from spectralreg.io.reading import SLICE_READERS, parse_source


def check_output_paths(
    outputs: Mapping[str, tuple[Source | None, Collection[str]]], sources: Iterable[Source | None]
) -> None:
    """Raise if an output is not writable, or would modify another or one of `sources`.

    `outputs` has for each flag its value, and the allowed suffixes if there is a restriction.
    """
    input_paths = [parse_source(source)[0] for source in sources if source is not None]
    for input_path in input_paths:
        if not input_path.exists():
            raise FileNotFoundError(f"No such file or directory: {input_path}.")
    flags_by_target: dict[Path, str] = {}
    for flag, (value, suffixes) in outputs.items():
        if value is None:
            continue
        path = Path(value)
        if suffixes and path.suffix.lower() not in suffixes:
            raise ValueError(f"{flag} must end in {' or '.join(suffixes)}, got {path}.")
        if (other_flag := flags_by_target.setdefault(path.resolve(), flag)) != flag:
            raise ValueError(f"{other_flag} and {flag} must be different files, got {path} twice.")
        check_writable(path.resolve() if path.is_symlink() else path)
        for input_path in input_paths:
            _check_against_input(path, flag, input_path)


def _check_against_input(path: Path, flag: str, input_path: Path) -> None:
    # In an input directory, the output would overwrite a slice or be read as one later.
    for name in (path, path.resolve()):
        is_slice = name.exists() or name.suffix.lower() in SLICE_READERS
        if is_slice and input_path.samefile(name.parent):
            raise ValueError(
                f"{flag} {path} is in the input directory {input_path}. Choose another directory."
            )
    if path.exists() and any(
        file.exists() and file.samefile(path) for file in _iterate_input_files(input_path)
    ):
        raise ValueError(
            f"{flag} {path} is an input of this command, through {input_path}. Choose another path."
        )


def _iterate_input_files(path: Path) -> Iterator[Path]:
    for file in list_input_files(path):
        # Subdirectories are searched only for DICOM.
        if path in (file, file.parent) or is_dicom(file):
            yield from (file, *iterate_linked_files(file))
