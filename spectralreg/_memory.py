"""The limits on the memory of this process."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import NamedTuple

import jax
import psutil

_CGROUP_LIST, _CGROUP_ROOT = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
# The file that holds the limit, by controller. Version 2 of cgroups lists no controller.
_CGROUP_LIMIT_FILES = {"": "memory.max", "memory": "memory.limit_in_bytes"}
_ADDRESS_SPACE = "the address space limit (ulimit -v)"
# The threads of XLA and OpenBLAS reserve at least this much, and abort the process if they cannot.
_RUNTIME_ADDRESS_SPACE = 0.75 * 2**30
# XLA and Python's threads report a failed allocation as a RuntimeError with one of these texts.
_OUT_OF_MEMORY_TEXTS = "RESOURCE_EXHAUSTED", "Out of memory", "can't start new thread"


class MemoryLimit(NamedTuple):
    """The `size` in bytes that can still be allocated, and the `name` of what limits it."""

    size: float
    name: str


def get_host_memory_limit() -> MemoryLimit:
    """Return the tightest of the installed memory, the cgroup's limit and the resource limits."""
    process = psutil.Process()
    usage = process.memory_info()
    limits = [MemoryLimit(psutil.virtual_memory().total - usage.rss, "this machine")]
    if psutil.LINUX:
        limits += [MemoryLimit(size - usage.rss, "the cgroup") for size in _read_cgroup_limits()]
        for resource, used, name in (
            (psutil.RLIMIT_AS, usage.vms, _ADDRESS_SPACE),
            (psutil.RLIMIT_DATA, usage.data, "the data size limit (ulimit -d)"),
        ):
            if (size := process.rlimit(resource)[0]) != psutil.RLIM_INFINITY:
                limits.append(MemoryLimit(size - used, name))
    return min(limits)


def get_device_memory_limit() -> MemoryLimit:
    """Return the unused part of JAX's memory pool on its first device, or on a CPU the host's."""
    device = jax.local_devices()[0]
    statistics = device.memory_stats() or {}
    if not statistics.get("bytes_limit"):
        return get_host_memory_limit()
    return MemoryLimit(statistics["bytes_limit"] - statistics["bytes_in_use"], f"device {device}")


def require_runtime_memory() -> None:
    """Raise if the address space is too small to start the numerical libraries."""
    size, name = get_host_memory_limit()
    if name == _ADDRESS_SPACE and size < _RUNTIME_ADDRESS_SPACE:
        raise ValueError(
            f"Starting JAX requires {_RUNTIME_ADDRESS_SPACE / 2**30:g} GiB of memory, and {name} "
            f"leaves {size / 2**30:.2f} GiB. Raise the limit."
        )


def is_out_of_memory(error: Exception) -> bool:
    is_reported = any(text in str(error) for text in _OUT_OF_MEMORY_TEXTS)
    return isinstance(error, MemoryError) or (isinstance(error, RuntimeError) and is_reported)


def _read_cgroup_limits() -> Iterator[int]:
    """Yield the limits of this process's cgroup and of its ancestors, which all apply."""
    for line in _CGROUP_LIST.read_text().splitlines() if _CGROUP_LIST.exists() else ():
        _, controller, name = line.split(":", 2)
        if controller in _CGROUP_LIMIT_FILES:
            group = PurePosixPath(name.lstrip("/"))
            for ancestor in (group, *group.parents):
                path = _CGROUP_ROOT / controller / ancestor / _CGROUP_LIMIT_FILES[controller]
                # A container sees only some ancestors, and "max" stands for no limit.
                with suppress(OSError, ValueError):
                    yield int(path.read_text())
