"""The eigenvectors of a block-circulant KK*, and the transform into their basis."""

import os
from concurrent.futures import ThreadPoolExecutor

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from threadpoolctl import threadpool_limits

from spectralreg._checks import get_working_dtype
from spectralreg._numerics import matmul
from spectralreg.operators.tomography.circulant import CirculantLayout


def estimate_factorization_bytes(layout: CirculantLayout) -> float:
    """Return the peak memory of `factorize_blocks`: the blocks, and their eigenvectors."""
    is_complex = layout.projector.scanner.is_divergent
    entry_size = (4 + get_working_dtype().itemsize) * (2 if is_complex else 1)
    # The eigenvectors are copied once to JAX, after the blocks are freed.
    return max(entry_size, 2 * entry_size - 8) * np.prod(layout.block_shape, dtype=float)


def factorize_blocks(layout: CirculantLayout) -> tuple[np.ndarray, Array]:
    """Return the descending eigenvalues of each block, and its eigenvectors as columns."""
    dtype = get_working_dtype(complex if layout.projector.scanner.is_divergent else float)
    values, vectors = np.empty(layout.block_shape[:2]), np.empty(layout.block_shape, dtype)
    # Many small factorizations run best with one for each core, and a single-threaded BLAS.
    with threadpool_limits(1), ThreadPoolExecutor(_count_cores()) as executor:
        get_block = layout.compute_blocks(executor)

        def factorize_block(harmonic: int) -> None:
            block_values, block_vectors = np.linalg.eigh(get_block(harmonic))  # noqa: F821
            values[harmonic], vectors[harmonic] = block_values[::-1], block_vectors[:, ::-1]

        list(executor.map(factorize_block, range(len(values))))
    del get_block
    return values, jax.device_put(vectors)


def _count_cores() -> int:
    # A process on a cluster may be restricted to some of the machine's cores.
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def count_harmonic_parts(angle_count: int) -> np.ndarray:
    """Return for each harmonic 2 if it has a cosine and a sine part, and 1 if only a cosine."""
    return np.where(2 * np.arange(angle_count // 2 + 1) % angle_count, 2, 1)


def analyze_rings(vectors: Array, rings: Array) -> Array:
    """Return the coefficients of a batch of real rings, as (batch, harmonic, part, rank)."""
    scale = np.sqrt(count_harmonic_parts(rings.shape[1]), dtype=rings.dtype)[:, None]
    # The block product is fastest with the harmonic first and the batch in the rows.
    spectrum = (jnp.fft.rfft(rings, axis=1, norm="ortho") * scale).swapaxes(0, 1)
    if jnp.iscomplexobj(vectors):
        product = matmul(spectrum.conj(), vectors)
        parts = jnp.concatenate([product.real, -product.imag], axis=1)
    else:
        parts = matmul(jnp.concatenate([spectrum.real, spectrum.imag], axis=1), vectors)
    return parts.reshape(len(vectors), 2, len(rings), vectors.shape[2]).transpose(2, 0, 1, 3)


def synthesize_rings(vectors: Array, coefficients: Array, angle_count: int) -> Array:
    """Return the rings that have these `coefficients`. It inverts `analyze_rings`."""
    batch_size, parts = len(coefficients), coefficients.transpose(1, 2, 0, 3)
    if jnp.iscomplexobj(vectors):
        spectrum = matmul(jax.lax.complex(parts[:, 0], parts[:, 1]), vectors.mT)
    else:
        product = matmul(parts.reshape(len(vectors), 2 * batch_size, vectors.shape[2]), vectors.mT)
        spectrum = jax.lax.complex(product[:, :batch_size], product[:, batch_size:])
    scale = np.sqrt(count_harmonic_parts(angle_count), dtype=spectrum.real.dtype)[:, None]
    return jnp.fft.irfft(spectrum.swapaxes(0, 1) / scale, angle_count, axis=1, norm="ortho")
