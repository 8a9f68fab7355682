"""Atomic file writes."""

import os
import shutil
import signal
import threading
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

# By default these end the process without running `finally` blocks. Windows has no SIGHUP.
_TERMINATION_SIGNALS = [entry for entry in signal.Signals if entry.name in ("SIGTERM", "SIGHUP")]
_temporary_paths: set[Path] = set()


@contextmanager
def open_atomic_writer(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """Yield a temporary file, which replaces `path` if the block exits without an exception."""
    target = Path(path).resolve()
    check_writable(target)
    with _reserve_temporary_path(target.parent) as temporary_path:
        with temporary_path.open("x+b") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        if target.exists():
            shutil.copymode(target, temporary_path)
        temporary_path.replace(target)


@contextmanager
def _reserve_temporary_path(directory: Path) -> Iterator[Path]:
    """Yield an unused path, whose file is removed when the block exits or the process is ended."""
    path = directory / f".{uuid.uuid4().hex}.part"
    _temporary_paths.add(path)
    # Only the main thread can set a handler, and one that the application has set is kept.
    signals = _TERMINATION_SIGNALS if threading.current_thread() is threading.main_thread() else []
    signals = [number for number in signals if signal.getsignal(number) == signal.SIG_DFL]
    try:
        for number in signals:
            signal.signal(number, _remove_files_and_terminate)
        yield path
    finally:
        path.unlink(missing_ok=True)
        _temporary_paths.remove(path)
        for number in signals:
            signal.signal(number, signal.SIG_DFL)


def _remove_files_and_terminate(number: int, frame: object) -> None:
    for path in tuple(_temporary_paths):
        path.unlink(missing_ok=True)
    signal.signal(number, signal.SIG_DFL)
    signal.raise_signal(number)
    # The first process of a container ignores signals that have no handler.
    raise SystemExit(128 + number)


def check_writable(path: Path) -> None:
    if not path.parent.is_dir():
        raise FileNotFoundError(f"The directory {path.parent} does not exist. Create it first.")
    if path.exists() and not path.is_file():
        raise ValueError(f"path={path} is not a regular file. Give a file name.")
    if not all(os.access(part, os.W_OK) for part in (path, path.parent) if part.exists()):
        raise PermissionError(
            f"No write permission for path={path} or its directory. Choose another path."
        )


def require_disk_space(size: int, directory: Path, content: str) -> None:
    """Raise if `content`, of `size` bytes, does not fit into `directory`."""
    usage = shutil.disk_usage(directory)
    # Some network file systems report no capacity.
    if usage.total and size > usage.free:
        raise ValueError(
            f"{content} requires {size / 2**30:,.2f} GiB, and the disk of {directory.resolve()} "
            f"has {usage.free / 2**30:,.2f} GiB free. Write to another disk."
        )
