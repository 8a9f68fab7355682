"""Functions of one scalar t near 1, through each argument of the public functions on images."""

import jax
import jax.numpy as jnp
import lineax as lx
import numpy as np
from support import sample_normal

import spectralreg as sr

KEY = jax.random.key(0)
IMAGES, DIRECTIONS = sample_normal(2, 5, 8, 8) / 8
MATRIX, VECTOR = sample_normal(12, 8) / np.arange(1, 9) ** 2, sample_normal(8, seed=1)
KERNEL, NOISE = sr.gaussian_kernel(0.7), sr.WhiteNoise(0.05)
BLUR, DENSE = sr.convolution(KERNEL, (8, 8)), sr.from_matrix(MATRIX)
SCAN = sr.ParallelBeam((8, 8), views=12, detectors=8)
FAN = sr.FanBeam((8, 8), views=12, source_distance=20, detector_distance=10)
SINOGRAM, DATA = sample_normal(12, 8), MATRIX @ VECTOR + 0.05 * sample_normal(12, seed=2)


def vary(values, t):
    """Return `values` at t = 1, with a derivative that is not parallel to them."""
    return values * (1 + (t - 1) * sample_normal(*np.shape(values), seed=3))


def contract(values):
    """Return a generic linear functional of `values`."""
    return jnp.sum(values * sample_normal(*jnp.shape(values), seed=4)).real


def learn_model(t=1.0):
    return sr.learn(BLUR, IMAGES, sr.WhiteNoise(0.05 * t))


def make_alpha_cases(rule):
    return {
        f"choose_alpha:data of {rule}": lambda t: sr.choose_alpha(
            DENSE, vary(DATA, t), rule, NOISE
        ),
        f"choose_alpha:operator of {rule}": lambda t: sr.choose_alpha(t * DENSE, DATA, rule, NOISE),
    }


ARRAY_CASES = {
    **make_alpha_cases("gcv"),
    **make_alpha_cases("l-curve"),
    "choose_alpha:noise of upre": lambda t: sr.choose_alpha(
        DENSE, DATA, "upre", sr.WhiteNoise(0.05 * t)
    ),
    "choose_alpha:noise of discrepancy": lambda t: sr.choose_alpha(
        DENSE, DATA, "discrepancy", sr.WhiteNoise(0.1 * t)
    ),
    "convolution:kernel": lambda t: sr.convolution(vary(KERNEL, t), (8, 8))(IMAGES),
    "convolution:reflected kernel": lambda t: sr.convolution(KERNEL**t, (8, 8), "reflect")(IMAGES),
    "diagonal:singular_values": lambda t: sr.diagonal(vary(VECTOR, t))(VECTOR),
    "downsample:images": lambda t: sr.downsample(vary(IMAGES, t), 2),
    "estimate_risk:g": lambda t: sr.estimate_risk(DENSE, vary(VECTOR, t), DATA, NOISE),
    "estimate_risk:data and noise": lambda t: sr.estimate_risk(
        DENSE, VECTOR, vary(DATA, t), sr.WhiteNoise(0.05 * t)
    ),
    "fbp:sinogram": lambda t: sr.fbp(SCAN, vary(SINOGRAM, t)),
    "fbp:window": lambda t: sr.fbp(SCAN, SINOGRAM, vary(VECTOR, t)),
    "fbp:cutoff": lambda t: sr.fbp(SCAN, SINOGRAM, "hann", 0.77 * t),
    "from_lineax:operator": lambda t: sr.from_lineax(lx.MatrixLinearOperator(vary(MATRIX, t)))(
        VECTOR
    ),
    "to_lineax:operator": lambda t: sr.to_lineax(t * DENSE).mv(jnp.asarray(VECTOR)),
    "FunctionMap:function": lambda t: sr.FunctionMap(lambda u: vary(MATRIX, t) @ u, (8,))(VECTOR),
    "stack_maps:maps": lambda t: sr.stack_maps(t * BLUR, SCAN)(IMAGES),
    "ParallelBeam:images": lambda t: SCAN(vary(IMAGES, t)),
    "FanBeam:images": lambda t: FAN(vary(IMAGES, t)),
    "radon:images": lambda t: sr.radon(SCAN).image_coefficients(vary(IMAGES, t)),
    "ContinuousRadon:data": lambda t: sr.ContinuousRadon(SCAN).data_coefficients(vary(SINOGRAM, t)),
    "learn:images": lambda t: sr.learn(BLUR, vary(IMAGES, t), NOISE).filter,
    "learn:noise": lambda t: learn_model(t).filter,
    "learn:operator": lambda t: sr.learn(t * BLUR, IMAGES, NOISE)(IMAGES),
    "learn:pairs": lambda t: (
        sr.learn(BLUR, IMAGES, data=vary(BLUR(IMAGES) + DIRECTIONS / 9, t)).filter
    ),
    "learn:window": lambda t: sr.learn(SCAN, vary(IMAGES, t), sr.WhiteNoise(0.1 * t))(SINOGRAM),
    "measure_spectra:images": lambda t: sr.measure_spectra(BLUR, vary(IMAGES, t), NOISE).power,
    "mse:estimate": lambda t: sr.mse(vary(IMAGES, t), DIRECTIONS),
    "psnr:truth and data_range": lambda t: sr.psnr(IMAGES, vary(DIRECTIONS, t), t),
    "ssim:estimate and data_range": lambda t: sr.ssim(vary(IMAGES, t), DIRECTIONS, t),
    "pixel_deviation:model": lambda t: sr.pixel_deviation(learn_model(t)),
    "posterior_samples:model and data": lambda t: sr.posterior_samples(
        KEY, learn_model(t), vary(IMAGES[0], t), 2
    ),
    "resolution_kernel:model": lambda t: sr.resolution_kernel(learn_model(t), (3, 3)),
    "reconstruct:g and data": lambda t: sr.reconstruct(DENSE, vary(VECTOR, t), vary(DATA, t)),
    "WhiteNoise:std": lambda t: sr.WhiteNoise(t).corrupt(KEY, IMAGES),
    "WhiteNoise:relative": lambda t: sr.WhiteNoise(relative=t).corrupt(KEY, vary(IMAGES, t)),
    "UniformNoise:std": lambda t: sr.UniformNoise(t).corrupt(KEY, IMAGES),
    "ColouredNoise:std and kernel": lambda t: sr.ColouredNoise(t, vary(KERNEL, t)).corrupt(
        KEY, IMAGES
    ),
    "MeasuredNoise:samples": lambda t: sr.MeasuredNoise(vary(DIRECTIONS, t)).corrupt(KEY, IMAGES),
    "EmissionNoise:variance": lambda t: sr.EmissionNoise(9 * t).variance(vary(IMAGES**2, t)),
    "TransmissionNoise:variance": lambda t: sr.TransmissionNoise(90 * t).variance(
        vary(IMAGES**2, t)
    ),
}
CASES = {name: lambda t, case=case: contract(case(t)) for name, case in ARRAY_CASES.items()}


def make_spectra(t):
    return sr.power_law(8, operator_decay=1, power_decay=2 * t, noise_level=0.1)


FORBIDDEN = {
    "airy_kernel:radius": lambda t: sr.airy_kernel(t),
    "gaussian_kernel:std": lambda t: sr.gaussian_kernel(t),
    "motion_kernel:degrees": lambda t: sr.motion_kernel(3, degrees=t),
    "bin_detectors:sinogram": lambda t: sr.bin_detectors(t * SINOGRAM, 2),
    "line_integrals:flat": lambda t: sr.line_integrals(SINOGRAM**2, t),
    "find_axis_offset:sinogram": lambda t: sr.find_axis_offset(t * SINOGRAM),
    "ParallelBeam:degrees": lambda t: sr.ParallelBeam((8, 8), degrees=t * np.arange(4)),
    "ParallelBeam:axis_offset": lambda t: sr.ParallelBeam((8, 8), views=4, axis_offset=t),
    "FanBeam:source_distance": lambda t: sr.FanBeam(
        (8, 8), views=4, source_distance=20 * t, detector_distance=9
    ),
    "ellipses:sizes": lambda t: sr.ellipses(KEY, 1, sizes=(0.1, t / 2)),
    "equispaced_mask:acceleration": lambda t: sr.equispaced_mask((8, 8), 2 * t),
    "random_line_mask:acceleration": lambda t: sr.random_line_mask(KEY, (8, 8), 2 * t),
    "variable_density_mask:centre": lambda t: sr.variable_density_mask(KEY, (8, 8), centre=t / 9),
    "inpainting:mask": lambda t: sr.inpainting(t * (IMAGES[0] > 0))(IMAGES),
    "masked_fourier:mask": lambda t: sr.masked_fourier(t * (IMAGES[0] > 0))(IMAGES),
    "from_matrix:matrix": lambda t: sr.from_matrix(t * MATRIX)(VECTOR),
    "from_function:function": lambda t: sr.from_function(lambda u: t * u, (8,)),
    "separable:factors": lambda t: sr.separable(t * MATRIX, MATRIX)(IMAGES),
    "compare:images": lambda t: sr.compare(KEY, learn_model(), t * IMAGES),
    "probe:method": lambda t: sr.probe(KEY, lambda data: t * data, BLUR, IMAGES, NOISE),
    "probe:noise": lambda t: sr.probe(KEY, np.copy, BLUR, IMAGES, sr.WhiteNoise(t)),
    "estimate_noise:data": lambda t: sr.estimate_noise(DENSE, t * DATA),
    "learn:data alone": lambda t: sr.learn(DENSE, data=t * DATA),
    "SpectralModel:adapt_to": lambda t: learn_model().adapt_to(t * IMAGES),
    "fit_filter_network:spectra": lambda t: sr.fit_filter_network(
        KEY, make_spectra(t), np.ones(2), steps=1
    ),
    "EmissionNoise:counts": lambda t: sr.EmissionNoise(t).corrupt(KEY, IMAGES**2),
    "EmissionNoise:data": lambda t: sr.EmissionNoise(9).corrupt(KEY, t * IMAGES**2),
    "TransmissionNoise:data": lambda t: sr.TransmissionNoise(90).corrupt(KEY, t * IMAGES**2),
}
