"""The cache of compiled code, which makes a second run of a command start sooner."""

import os
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import platformdirs

_MAX_CACHE_BYTES = 2**28
_READ_WARNING = r"Error reading persistent compilation cache entry for '(.*?)':"


@contextmanager
def use_compilation_cache() -> Iterator[None]:
    """Cache compiled code, unless the user configured a cache or the directory is read-only."""
    import jax

    directory = platformdirs.user_cache_path("spectralreg")
    with suppress(OSError):
        directory.mkdir(parents=True, exist_ok=True)
    if "JAX_COMPILATION_CACHE_DIR" in os.environ or not os.access(directory, os.W_OK):
        yield
        return
    jax.config.update("jax_compilation_cache_dir", str(directory))
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
    jax.config.update("jax_compilation_cache_max_size", _MAX_CACHE_BYTES)
    show_warning = warnings.showwarning

    # JAX only warns of an unreadable entry, and then writes the new one only if none exists.
    def remove_unreadable_entries(message: Any, *details: Any) -> None:
        if not (match := re.match(_READ_WARNING, str(message))):
            show_warning(message, *details)
            return
        for path in directory.iterdir():
            if path.name.startswith(f"{match[1]}-"):
                path.unlink(missing_ok=True)

    with warnings.catch_warnings():
        warnings.filterwarnings("always", _READ_WARNING)
        warnings.showwarning = remove_unreadable_entries  # pyright: ignore[reportAttributeAccessIssue]
        yield
