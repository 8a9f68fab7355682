"""Benchmarks of `ContinuousRadon` and `spectralreg ct` against LAPACK and ASTRA, in float32."""

import os
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import astra
import jax
import numpy as np
from threadpoolctl import threadpool_limits
from timing import Row, benchmark_interleaved, benchmark_subprocess, time_call

import spectralreg as sr
from spectralreg.operators.tomography.circulant import find_circulant_layout

_FACTORIZATION_SCRIPT = """
import time, jax, numpy as np, spectralreg as sr
factorize, learn = sr.ContinuousRadon, sr.learn
geometry = sr.ParallelBeam(({0}, {0}), views={1}, detectors={0})
noise = np.random.default_rng(0).standard_normal((4, {1}, {0}), np.float32)
data = noise + np.asarray(geometry(sr.ellipses(jax.random.key(0), 1, ({0}, {0}))))
start = time.perf_counter()
operator = jax.block_until_ready(factorize(geometry))
middle = time.perf_counter()
jax.block_until_ready(learn(operator, data=data))
print(middle - start, time.perf_counter() - middle)
"""


def benchmark_continuous_svd(detectors: int = 512, views: int = 720) -> Iterator[Row]:
    """Benchmark the first calls of the factorization and of `learn`, in a subprocess."""
    _, memory, times = benchmark_subprocess(_FACTORIZATION_SCRIPT.format(detectors, views))
    seconds, learning_seconds = map(float, times)
    layout = find_circulant_layout(sr.ParallelBeam((8, 8), views=views, detectors=detectors))
    with threadpool_limits(1), ThreadPoolExecutor(os.process_cpu_count()) as executor:
        get_block = layout.compute_blocks(executor)
        eigh_seconds = 0.0
        for harmonics in np.array_split(range(layout.block_shape[0]), 16):
            blocks = [*map(get_block, harmonics)]
            eigh_seconds += time_call(
                lambda blocks: [*executor.map(np.linalg.eigh, blocks)], blocks
            )[0]
    job = f"`ContinuousRadon` {detectors} × {views}, in {memory:.1f} GiB"
    yield Row(job, seconds, "its bare `eigh` calls, on all cores", eigh_seconds)
    yield Row(
        f"Π from 4 sinograms of {detectors} × {views}",
        learning_seconds,
        "the factorization",
        seconds,
    )


def benchmark_stack() -> Iterator[Row]:
    """Benchmark 512 detectors and 720 views. The times are per slice."""
    size, views, count = 512, 720, 256
    geometry = sr.ParallelBeam((size, size), views=views, detectors=size, axis_offset=3.3)
    clean = geometry(sr.ellipses(jax.random.key(0), 32, (size, size))) / size
    data = np.array(sr.WhiteNoise(0.005).corrupt(jax.random.key(1), clean))
    model = sr.learn(sr.ContinuousRadon(geometry), data=data)
    astra_geometry = astra.create_proj_geom("parallel", 1, size, np.radians(geometry.degrees))
    projector = astra.create_projector("linear", astra_geometry, astra.create_vol_geom(size))
    seconds, peer_seconds = benchmark_interleaved(
        partial(model, data),
        partial(astra.OpTomo(projector).reconstruct, "FBP", data[0]),
        round_count=2,
    )
    yield Row("a stack of 512 × 720, per slice of 32", seconds / 32, "ASTRA's FBP", peer_seconds)
    with tempfile.TemporaryDirectory() as directory:
        np.save(
            f"{directory}/scan.npy",
            np.tile(1000 * np.exp(-data), (count // 32, 1, 1)).swapaxes(0, 1).copy(),
        )
        command = [
            "ct",
            f"{directory}/scan.npy",
            "--flat=1000",
            "--degrees=180",
            f"--out={directory}/slices.tif",
        ]
        seconds, memory, _ = benchmark_subprocess(
            f"from spectralreg.cli import main; assert main({command!r}) == 0"
        )
    yield Row(
        f"`spectralreg ct`, cold, per slice of {count}, in {memory:.1f} GiB",
        seconds / count,
        "ASTRA's FBP",
        peer_seconds,
    )
