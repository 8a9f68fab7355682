"""Benchmark spectralreg against its peers in one run, and print a Markdown table.

python experiments/benchmark.py [NAME...]
"""

import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from importlib.metadata import version

import jax
import numpy as np
import pytikhonov
import torch
from full_size_peers import benchmark_continuous_svd, benchmark_stack
from projector_peers import benchmark_large_svd, benchmark_projectors
from skimage.restoration import uft, wiener
from survey import benchmark_commands, benchmark_features
from timing import HEADER, Row, benchmark_interleaved, benchmark_subprocess, time_call
from variational_peers import benchmark_denoising, benchmark_total_variation_ct

import spectralreg as sr
from spectralreg.figures.registry import FIGURES


def benchmark_tomography() -> Iterator[Row]:
    """Benchmark the published CT setup: 64×64 pixels and 256 views, in float32."""
    geometry = sr.ParallelBeam((64, 64), views=256, pixel_size=1 / 64)
    seconds, operator = time_call(sr.radon, geometry)
    pixels = np.eye(64**2, dtype=np.float32).reshape(-1, 64, 64)
    matrix = torch.tensor(np.asarray(geometry(pixels)).reshape(len(pixels), -1).T.copy())
    dense_svd_seconds, (left, _, right) = time_call(
        lambda: torch.linalg.svd(matrix, full_matrices=False)
    )
    yield Row("Radon SVD, first call", seconds, "`torch.linalg.svd`", dense_svd_seconds)

    g = sr.tikhonov(operator.singular_values, 1e-2)
    for image_count in (1, 256):
        data = operator(sr.ellipses(jax.random.key(0), image_count))
        factors = (
            torch.tensor(np.asarray(data).reshape(image_count, -1)),
            left,
            torch.tensor(np.asarray(g)),
            right,
        )
        expected = _reconstruct_dense(*factors).reshape(image_count, 64, 64).numpy()
        np.testing.assert_allclose(sr.reconstruct(operator, g, data), expected, atol=1e-3)
        eager, jitted, *dense_seconds = benchmark_interleaved(
            partial(sr.reconstruct, operator, g, data),
            partial(jax.jit(sr.reconstruct), operator, g, data),
            partial(_reconstruct_dense, *factors),
            partial(_reconstruct_dense, *(factor.numpy() for factor in factors)),
        )
        peer = f"two dense products, {('PyTorch', 'NumPy')[np.argmin(dense_seconds)]}"
        yield Row(f"reconstruct {image_count}, eager", eager, peer, min(dense_seconds))
        yield Row(f"reconstruct {image_count}, jit", jitted, peer, min(dense_seconds))

    with tempfile.TemporaryDirectory() as output_directory:
        command = ["reproduce", *list(FIGURES)[:7], "--out", output_directory]
        seconds, memory, _ = benchmark_subprocess(
            f"from spectralreg.cli import main; assert main({command!r}) == 0"
        )
    yield Row(
        f"the first seven figures, cold, in {memory:.1f} GiB",
        seconds,
        "one dense SVD",
        dense_svd_seconds,
    )


def _reconstruct_dense(
    data: np.ndarray, left: np.ndarray, g: np.ndarray, right: np.ndarray
) -> np.ndarray:
    return (data @ left * g) @ right


def benchmark_deconvolution() -> Iterator[Row]:
    """Benchmark the deconvolution of a periodic blur in float32.

    scikit-image is timed twice: with the kernel, and with precomputed transfer functions.
    """
    kernel, noise = sr.gaussian_kernel(1.5).astype(np.float32), sr.WhiteNoise(0.01)
    for size in (512, 2048):
        operator = sr.convolution(kernel, (size, size))
        images = sr.ellipses(jax.random.key(0), 3, (size, size))
        model = sr.learn(operator, images[:2], noise)
        data = np.asarray(noise.corrupt(jax.random.key(1), operator(images[2])))
        transfer = uft.ir2tf(kernel, data.shape)
        penalty = uft.laplacian(2, data.shape)[0].astype(transfer.dtype)
        seconds, peer_seconds, precomputed_seconds = benchmark_interleaved(
            partial(model, data),
            partial(wiener, data, kernel, 0.1, clip=False),
            partial(wiener, data, transfer, 0.1, penalty, clip=False),
        )
        yield Row(f"deconvolve {size}×{size}", seconds, "scikit-image's `wiener`", peer_seconds)
        yield Row(
            f"deconvolve {size}×{size}",
            seconds,
            "`wiener` with precomputed transforms",
            precomputed_seconds,
        )


def benchmark_parameter_choice() -> Iterator[Row]:
    """Benchmark GCV on deriv2 in float64. The times exclude the factorization on both sides."""
    with jax.enable_x64():
        for size in (128, 1024):
            operator, solution, _ = sr.classical_problem("deriv2", size)
            clean = np.tile(operator(solution), (100, 1))
            data = np.asarray(sr.WhiteNoise(relative=0.01).corrupt(jax.random.key(0), clean))
            problem = np.asarray(operator(np.eye(size))).T, np.eye(size)
            factors = pytikhonov.TikhonovFamily(*problem, data[0]).gsvd
            run_gcv = partial(sr.choose_alpha, operator, data, "gcv")
            run_peer_gcv = partial(_run_pytikhonov_gcv, problem, factors, data)
            assert np.median(abs(run_gcv() / run_peer_gcv() - 1)) < 1e-4
            times = benchmark_interleaved(run_gcv, run_peer_gcv, round_count=2)
            yield Row(f"GCV, 100 data of {size}", times[0], "PyTikhonov", times[1])


def _run_pytikhonov_gcv(
    problem: tuple[np.ndarray, ...], factors: object, data: np.ndarray
) -> np.ndarray:
    families = (pytikhonov.TikhonovFamily(*problem, row, gsvd=factors) for row in data)
    return np.array([pytikhonov.gcvmin(family)["opt_lambdah"] for family in families])


def benchmark_streaming() -> Iterator[str]:
    """Benchmark `learn` on a generator of CT image batches, in a subprocess."""
    for count in (10_000, 100_000):
        seconds, memory, _ = benchmark_subprocess(
            "import jax, spectralreg as sr\n"
            f"keys = jax.random.split(jax.random.key(0), {count // 1000})\n"
            "operator = sr.radon(sr.ParallelBeam((64, 64), views=256))\n"
            "sr.learn(operator, (sr.ellipses(key, 1000) for key in keys), sr.WhiteNoise(0.3))"
        )
        yield f"| stream {count:,} images, cold, in {memory:.2f} GiB | {seconds:.3g} s | | | |"


BENCHMARKS = {
    "tomography": benchmark_tomography,
    "projectors": benchmark_projectors,
    "large_svd": benchmark_large_svd,
    "continuous_svd": benchmark_continuous_svd,
    "large_continuous_svd": partial(benchmark_continuous_svd, 1024, 1440),
    "stack": benchmark_stack,
    "streaming": benchmark_streaming,
    "deconvolution": benchmark_deconvolution,
    "parameter_choice": benchmark_parameter_choice,
    "denoising": benchmark_denoising,
    "total_variation_ct": benchmark_total_variation_ct,
    "features": benchmark_features,
    "commands": benchmark_commands,
}
# These run only if named on the command line, because each takes many minutes and 12 GiB.
OPTIONAL_BENCHMARKS = {
    "largest_svd": partial(benchmark_large_svd, 256),
    "largest_continuous_svd": partial(benchmark_continuous_svd, 2048, 1500),
}

if __name__ == "__main__":
    print(f"JAX {version('jax')} on {jax.devices()[0].device_kind}\n\n{HEADER}")
    for name in sys.argv[1:] or BENCHMARKS:
        for row in (BENCHMARKS | OPTIONAL_BENCHMARKS)[name]():
            print(row, flush=True)
