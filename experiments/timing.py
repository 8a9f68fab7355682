"""Timing functions and table formatting for the benchmarks."""

import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from typing import Any, NamedTuple

import jax


class Row(NamedTuple):
    job: str
    seconds: float
    peer: str
    peer_seconds: float

    def __str__(self) -> str:
        speedup = self.peer_seconds / self.seconds
        times = (
            f"{format_duration(self.seconds)} | {self.peer} | {format_duration(self.peer_seconds)}"
        )
        return f"| {self.job} | {times} | {speedup:.1f}× |"


HEADER = "| job | spectralreg | peer | its time | speed-up |\n|---|--:|---|--:|--:|"


def time_call(function: Callable[..., Any], *arguments: Any) -> tuple[float, Any]:
    start = time.perf_counter()
    result = jax.block_until_ready(function(*arguments))
    return time.perf_counter() - start, result


def benchmark_interleaved(
    *jobs: Callable[[], Any], round_count: int = 7, pause_seconds: float = 0.2
) -> list[float]:
    """Return the median seconds of each of `jobs` after a warm-up call.

    The jobs alternate in each of `round_count` rounds, so that background load affects all equally.
    """
    times: list[list[float]] = [[] for _ in jobs]
    for _ in range(round_count):
        for job, medians in zip(jobs, times, strict=True):
            # The previous job's thread pool busy-waits briefly after it returns.
            time.sleep(pause_seconds)
            time_call(job)
            round_times: list[float] = []
            while len(round_times) < 3 or sum(round_times) < 0.2:
                round_times.append(time_call(job)[0])
            medians.append(statistics.median(round_times))
    return [statistics.median(medians) for medians in times]


def benchmark_subprocess(code: str) -> tuple[float, float, list[bytes]]:
    """Run `code` in a subprocess, and return its seconds, peak GiB and stdout tokens (Linux)."""
    # The peak from getrusage would include that of this process, which a child inherits.
    print_peak_code = "\nprint(open('/proc/self/status').read().split('VmHWM:')[1].split()[0])"
    command = [sys.executable, "-c", code + print_peak_code]
    seconds, output = time_call(lambda: subprocess.check_output(command, stderr=subprocess.DEVNULL))
    *tokens, peak_kib = output.split()
    return seconds, int(peak_kib) / 2**20, tokens


def format_duration(seconds: float) -> str:
    return f"{seconds:.3g} s" if seconds >= 1 else f"{1000 * seconds:.3g} ms"
