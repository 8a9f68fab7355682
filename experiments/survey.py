"""Benchmark every feature through each interface, at its base size and at ten times that."""

import os
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import jax
import numpy as np
from features import JOB_FACTORIES, Job
from timing import benchmark_interleaved, benchmark_subprocess, format_duration, time_call

import spectralreg as sr

_COLUMNS = (
    "job",
    "first call",
    "eager",
    "jit",
    "10× the size",
    "its MiB",
    "peer",
    "speed-up",
    "at 10×",
)


def benchmark_features(name_filter: str = "") -> Iterator[str]:
    yield f"\n| {' | '.join(_COLUMNS)} |\n|---|--:|--:|--:|--:|--:|---|--:|--:|"
    for make_jobs in JOB_FACTORIES:
        if name_filter in make_jobs.__name__:
            yield f"| *{make_jobs.__doc__}* |" + " |" * (len(_COLUMNS) - 1)
            base, scaled = make_jobs(1), make_jobs(10)
            yield from (_format_feature_row(name, job, scaled[name]) for name, job in base.items())


def _format_feature_row(name: str, base: Job, scaled: Job) -> str:
    calls = [partial(job.function, *job.arguments) for job in (base, scaled)]
    jax.clear_caches()
    first, memory = time_call(calls[0])[0], _measure_peak_increase(calls[1])
    jitted = [partial(jax.jit(base.function), *base.arguments)] * base.is_jittable
    peers = [job.peer_function for job in (base, scaled) if job.peer_function]
    eager, scaled_eager, *other_times = benchmark_interleaved(
        *calls, *peers, *jitted, round_count=1, pause_seconds=0.03
    )
    times = first, eager, other_times.pop() if jitted else None, scaled_eager
    speedups = [
        f"{peer_seconds / seconds:.2g}×"
        for peer_seconds, seconds in zip(other_times, (eager, scaled_eager), strict=False)
    ]
    cells = [format_duration(time) if time else "" for time in times] + [f"{memory:.0f}", base.peer]
    return f"| {name} | {' | '.join(cells + (speedups or ['', '']))} |"


def _measure_peak_increase(function: Callable) -> float:
    """Return the increase of peak memory in MiB from calling and compiling `function` (Linux)."""

    def read_peak_kib() -> int:
        return int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])

    Path("/proc/self/clear_refs").write_text("5")
    initial_peak = read_peak_kib()
    time_call(function)
    return (read_peak_kib() - initial_peak) / 1024


def benchmark_commands() -> Iterator[str]:
    """Benchmark the commands on 200 images of 64×64. The second run uses the compilation cache."""
    yield "\n| command | first run | second run | GiB |\n|---|--:|--:|--:|"
    with tempfile.TemporaryDirectory() as directory:
        os.environ["XDG_CACHE_HOME"] = directory
        images = sr.ellipses(jax.random.key(0), 200)
        np.save(f"{directory}/images.npy", images)
        np.save(f"{directory}/data.npy", sr.ParallelBeam((64, 64), views=64)(images))
        for command_line in (
            "--help",
            "learn images.npy --views 64 --noise 0.3 -o model.npz",
            "reconstruct model.npz data.npy -o out.npy",
            "report model.npz images.npy -o page.html",
        ):
            code = _COMMAND_SCRIPT.format(directory, [sys.argv[0], *command_line.split()])
            first_seconds, memory, _ = benchmark_subprocess(code)
            second_seconds, *_ = benchmark_subprocess(code)
            durations = f"{format_duration(first_seconds)} | {format_duration(second_seconds)}"
            yield f"| `{command_line.split()[0]}` | {durations} | {memory:.2f} |"


_COMMAND_SCRIPT = """
import os, sys
from spectralreg.cli import main
os.chdir({!r})
sys.argv = {!r}
try:
    assert main() == 0
except SystemExit as error:
    assert not error.code
"""
