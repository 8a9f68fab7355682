"""Benchmarks of CT against ASTRA and LAPACK."""

import tempfile
from collections.abc import Iterator
from functools import partial

import astra
import jax
import numpy as np
from timing import Row, benchmark_interleaved, benchmark_subprocess

import spectralreg as sr


def benchmark_projectors() -> Iterator[Row]:
    """Benchmark the line model with 256 views. The times are per image."""
    for size in (64, 128, 256, 512):
        geometry = sr.ParallelBeam((size, size), views=256)
        astra_geometry = astra.create_proj_geom(
            "parallel", 1, geometry.detectors, np.radians(geometry.degrees)
        )
        astra_operator = astra.OpTomo(
            astra.create_projector("line", astra_geometry, astra.create_vol_geom(size))
        )
        images = np.array(sr.ellipses(jax.random.key(0), 32, (size, size)))
        jobs = {"project": (geometry, astra_operator.FP, images)}
        jobs["backproject"] = geometry.adjoint, astra_operator.BP, np.array(geometry(images))
        for name, (function, peer, batch) in jobs.items():
            calls = [partial(peer, batch[0]), partial(function, batch[0])]
            calls += [partial(function, batch)] * (size <= 128)
            peer_seconds, single_seconds, *batch_seconds = benchmark_interleaved(
                *calls, round_count=2
            )
            yield Row(f"{name} {size}×{size}", single_seconds, "ASTRA", peer_seconds)
            yield from (
                Row(f"{name} {size}×{size}, per image of 32", t / 32, "ASTRA", peer_seconds)
                for t in batch_seconds
            )


_SVD_SCRIPT = """
import time, jax, numpy as np, spectralreg as sr
eigh, eigh_seconds, start = np.linalg.eigh, 0.0, time.perf_counter()
def time_eigh(block):
    global eigh_seconds
    eigh_seconds -= time.perf_counter()
    result = eigh(block)
    eigh_seconds += time.perf_counter()
    return result
np.linalg.eigh = time_eigh
operator = sr.radon(sr.ParallelBeam(({0}, {0}), views=256, pixel_size=1 / {0}))
print(time.perf_counter() - start, eigh_seconds)
noise = sr.WhiteNoise(0.005)
train, test = (sr.ellipses(jax.random.key(n), n, ({0}, {0})) for n in (500, 50))
sr.save("{1}", sr.learn(operator, train, noise))
del operator
model = sr.load("{1}")
print(sr.mse(model(noise.corrupt(jax.random.key(0), model.operator(test))), test))
"""


def benchmark_large_svd(size: int = 128) -> Iterator[Row]:
    """Benchmark the Radon SVD in a subprocess, then learn, save, load and test a model."""
    with tempfile.TemporaryDirectory() as directory:
        _, memory, (seconds, eigh_seconds, error) = benchmark_subprocess(
            _SVD_SCRIPT.format(size, f"{directory}/model.npz")
        )
    job = f"Radon SVD {size}×{size}, in {memory:.1f} GiB (MSE {float(error):.2e})"
    yield Row(job, float(seconds), "its bare `eigh` calls", float(eigh_seconds))
