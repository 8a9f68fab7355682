"""A benchmark job for each public feature, with the fastest equivalent peer.

The docstring of each function in `JOB_FACTORIES` is printed as a row of the table.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import astra
import jax
import numpy as np
import scipy.fft
import scipy.ndimage
import scipy.sparse.linalg
import skimage

import spectralreg as sr
from spectralreg import nonlinear

KEY, NOISE, RNG = jax.random.key(0), sr.WhiteNoise(0.1), np.random.default_rng(0)


class Job(NamedTuple):
    """A timed call `function(*arguments)`. `is_jittable` is False if it computes on the host."""

    function: Callable
    arguments: tuple
    peer: str = ""
    peer_function: Callable | None = None
    is_jittable: bool = True


def apply_function(function: Callable, values: np.ndarray) -> jax.Array:
    return function(values)


def sample_uniform(*shape: int) -> np.ndarray:
    return RNG.random(shape, np.float32)


def make_theory_jobs(scale: int) -> dict[str, Job]:
    """4,096 modes."""
    spectra, family = sr.power_law(4096 * scale, noise_level=1e-2), sr.Supervised()
    sigma, power, noise = map(np.asarray, jax.tree.leaves(spectra)[:3])
    g = np.asarray(sr.analytic_filter(family, spectra))
    sample_normal = partial(RNG.standard_normal, (2, 256, len(g)), np.float32)
    return {
        "analytic_filter": Job(
            sr.analytic_filter,
            (family, spectra),
            "NumPy",
            lambda: sigma / (sigma**2 + noise / power),
        ),
        "risk": Job(
            sr.risk,
            (g, spectra),
            "NumPy",
            lambda: ((1 - sigma * g) ** 2 * power + g**2 * noise).sum(),
        ),
        "sample 256": Job(
            partial(sr.sample, count=256),
            (KEY, spectra),
            "NumPy",
            lambda: sample_normal() * np.sqrt([power, noise])[:, None],
        ),
        "fit, adversarial": Job(sr.fit, (sr.Adversarial(), sr.sample(KEY, spectra, 256))),
        "range_condition": Job(sr.range_condition, (g, power**0.5)),
        "convergence": Job(sr.convergence, (family, spectra)),
        "infinite_limit": Job(sr.infinite_limit, (family, spectra)),
        "mismatch": Job(sr.mismatch, (spectra.with_noise_level(0.1), spectra)),
        "images_needed": Job(sr.images_needed, (spectra, 0.01)),
        "generalization": Job(partial(sr.generalization, count=8, trials=50), (KEY, spectra)),
    }


def make_operator_jobs(scale: int) -> dict[str, Job]:
    """Eight images of 128×128, or a matrix of 1,000 × 200."""
    images, kernel, mask = (
        sample_uniform(8 * scale, 128, 128),
        sr.gaussian_kernel(1.5),
        sample_uniform(128, 128) > 0.5,
    )
    periodic, reflecting = (
        sr.convolution(kernel, mask.shape, kind) for kind in ("periodic", "reflect")
    )
    transfer, factor = scipy.fft.rfft2(np.float32(kernel), mask.shape), sample_uniform(128, 128)
    matrix, shift = sample_uniform(1000 * scale, 200), partial(scipy.fft.fftshift, axes=(1, 2))
    return {
        "periodic blur": Job(
            apply_function,
            (periodic, images),
            "SciPy",
            lambda: scipy.fft.irfft2(scipy.fft.rfft2(images) * transfer),
        ),
        "reflecting blur": Job(
            apply_function,
            (reflecting, images),
            "SciPy",
            lambda: scipy.ndimage.gaussian_filter(images, 1.5, axes=(1, 2)),
        ),
        "masked_fourier": Job(
            apply_function,
            (sr.masked_fourier(mask), images),
            "SciPy",
            lambda: mask * shift(scipy.fft.fft2(shift(images), norm="ortho")),
        ),
        "inpainting": Job(
            apply_function, (sr.inpainting(mask), images), "NumPy", lambda: mask * images
        ),
        "separable": Job(
            apply_function,
            (sr.separable(factor, factor), images),
            "NumPy",
            lambda: factor @ images @ factor.T,
        ),
        "from_matrix": Job(
            sr.from_matrix,
            (matrix,),
            "NumPy, in float64",
            lambda: np.linalg.svd(matrix.astype(float), False),
        ),
    }


def make_tomography_jobs(scale: int) -> dict[str, Job]:
    """One image of 128×128, with 60 views."""
    image, geometry = sample_uniform(128, 128), sr.ParallelBeam((128, 128), views=60 * scale)
    fan = sr.FanBeam(image.shape, views=geometry.views, source_distance=300, detector_distance=200)
    astra_geometries = (
        (
            "line_fanflat",
            "fanflat",
            float(fan.detector_size),
            fan.detectors,
            np.radians(fan.degrees),
            300,
            200,
        ),
        ("linear", "parallel", 1, geometry.detectors, np.radians(geometry.degrees)),
    )
    astra_fan, astra_parallel = (
        astra.OpTomo(
            astra.create_projector(
                kind, astra.create_proj_geom(*geometry_arguments), astra.create_vol_geom(128)
            )
        )
        for kind, *geometry_arguments in astra_geometries
    )
    data, counts = np.array(geometry(image)), 1 + sample_uniform(geometry.views, 16, 512)
    flat = 2 + counts[:4]
    return {
        "fan beam": Job(apply_function, (fan, image), "ASTRA", lambda: astra_fan.FP(image)),
        "fbp": Job(
            sr.fbp, (geometry, data), "ASTRA", lambda: astra_parallel.reconstruct("FBP", data)
        ),
        "learn FBP's window": Job(sr.learn, (geometry, sample_uniform(4, 128, 128), NOISE)),
        "line_integrals": Job(
            sr.line_integrals,
            (counts, flat),
            "NumPy, unchecked",
            lambda: -np.log(counts / flat.mean(0, float)),
            False,
        ),
        "mlem, 20 steps": Job(partial(nonlinear.mlem, iterations=20), (geometry, data)),
    }


def make_learning_jobs(scale: int) -> dict[str, Job]:
    """100 images of 64×64, and CT with 32 views."""
    images, operator = (
        np.array(sr.ellipses(KEY, 100 * scale)),
        sr.radon(sr.ParallelBeam((64, 64), views=32)),
    )
    model, data = sr.learn(operator, images, NOISE), np.array(operator(images))
    noisy_images = images + sample_uniform(*images.shape) / 10
    compute_peer_ssim = partial(skimage.metrics.structural_similarity, data_range=1)
    return {
        "ellipses": Job(partial(sr.ellipses, count=len(images)), (KEY,)),
        "white noise": Job(
            sr.WhiteNoise.corrupt,
            (NOISE, KEY, data),
            "NumPy",
            lambda: data + 0.1 * RNG.standard_normal(data.shape, np.float32),
        ),
        "Poisson noise": Job(
            sr.EmissionNoise.corrupt,
            (sr.EmissionNoise(10), KEY, data),
            "NumPy",
            lambda: RNG.poisson(10 * data) / 10,
        ),
        "learn": Job(sr.learn, (operator, images, NOISE)),
        "posterior_samples": Job(
            partial(sr.posterior_samples, count=len(images)), (KEY, model, data[0])
        ),
        "compare": Job(sr.compare, (KEY, model, images), is_jittable=False),
        "probe": Job(sr.probe, (KEY, model, operator, images, NOISE), is_jittable=False),
        "psnr": Job(
            sr.psnr,
            (noisy_images, images),
            "scikit-image",
            lambda: skimage.metrics.peak_signal_noise_ratio(images, noisy_images, data_range=1),
        ),
        "ssim": Job(
            sr.ssim,
            (noisy_images, images),
            "scikit-image",
            lambda: [*map(compute_peer_ssim, noisy_images, images, strict=True)],
        ),
        "downsample": Job(
            partial(sr.downsample, factor=2),
            (images,),
            "scikit-image",
            lambda: skimage.transform.downscale_local_mean(images, (1, 2, 2)),
        ),
    }


def make_variational_jobs(scale: int) -> dict[str, Job]:
    """Two blurred images of 64×64."""
    blur, images = sr.convolution(sr.gaussian_kernel(1), (64, 64)), sr.ellipses(KEY, 2 * scale)
    data = NOISE.corrupt(KEY, blur(images))
    network = nonlinear.train(
        KEY, nonlinear.UNet(KEY, blur), images, NOISE, steps=1, progress=False
    )
    return {
        "solve, TGV": Job(
            nonlinear.solve, (blur, data, nonlinear.TotalGeneralizedVariation(), 0.1)
        ),
        "solve, wavelets": Job(nonlinear.solve, (blur, data, nonlinear.WaveletL1(), 0.1)),
        "U-Net": Job(apply_function, (network, data)),
    }


JOB_FACTORIES = (
    make_theory_jobs,
    make_operator_jobs,
    make_tomography_jobs,
    make_learning_jobs,
    make_variational_jobs,
)
