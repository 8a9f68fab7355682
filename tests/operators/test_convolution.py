import jax
import numpy as np
import pytest
import scipy.ndimage
from support import assert_close, sample_normal

import spectralreg as sr

IMPULSE = [0, 0, 1, 0, 0]


@pytest.mark.parametrize(
    ("kernel", "expected"), [([1, 2, 3], [0, 1, 2, 3, 0]), ([1, 2], [0, 1, 2, 0, 0])]
)
def test_kernel_center_is_at_half_size(kernel, expected):
    assert_close(sr.convolution(kernel, (5,))(IMPULSE), expected)


@pytest.mark.parametrize("shape", [(3, 5), (4, 5), (5, 4)])
def test_identity_kernel_round_trip(shape):
    operator, image = sr.convolution([[1]], shape), sample_normal(*shape)
    estimate = sr.reconstruct(operator, 1 / operator.singular_values, operator(image))
    assert np.isrealobj(estimate)
    assert_close(estimate, image)


def test_coefficients_preserve_norm_and_white_noise_power():
    operator, impulse = sr.convolution([[3, 1]], (4, 4)), np.eye(16).reshape(16, 4, 4)
    assert_close((operator.image_coefficients(impulse[0]) ** 2).sum(), 1)
    assert_close((operator.data_coefficients(impulse) ** 2).sum(axis=0), np.ones(16))


@pytest.mark.parametrize(
    ("boundary", "mode", "kernel"),
    [
        ("periodic", "wrap", sample_normal(3, 4)),
        ("reflect", "reflect", np.outer([1, 5, 1], [2, 1, 2])),
    ],
)
def test_convolution_and_kernel_derivative_match_scipy(boundary, mode, kernel):
    image = sample_normal(6, 7, dtype=complex)
    expected = scipy.ndimage.convolve(image, kernel, mode=mode)
    assert_close(sr.convolution(kernel, (6, 7), boundary)(image), expected)
    compute_derivative = jax.jacfwd(
        lambda scale: sr.convolution(scale * kernel, (6, 7), boundary)(image)
    )
    assert_close(jax.jit(compute_derivative)(1.0), expected)


def test_reconstruct_supports_filter_asymmetric_in_frequency():
    operator, g, data = (
        sr.convolution(sample_normal(3, 2), (4, 6)),
        sample_normal(24),
        sample_normal(2, 4, 6),
    )
    expected = operator.image_from(g * operator.data_coefficients(data))
    assert_close(sr.reconstruct(operator, g, data), expected)


def test_learned_filter_commutes_with_shifts():
    model = sr.learn(
        sr.convolution(sample_normal(3, 2), (4, 6)), sample_normal(2, 4, 6), sr.WhiteNoise(1)
    )
    data = sample_normal(4, 6, seed=1)
    assert_close(model(np.roll(data, 1, 1)), np.roll(model(data), 1, 1))


@pytest.mark.slow
@pytest.mark.parametrize("boundary", ["periodic", "reflect"])
def test_deconvolution_scales_to_four_megapixels(boundary, float32):
    operator = sr.convolution(sr.gaussian_kernel(0.7), (2048, 2048), boundary)
    image = sample_normal(2048, 2048, dtype=np.float32)
    assert_close(sr.learn(operator, image, sr.WhiteNoise(0))(operator(image)), image, 1e-4)


def test_reflect_boundary_rejects_asymmetric_kernel():
    with pytest.raises(ValueError, match=r"symmetric.*periodic"):
        sr.convolution([1, 1], (5,), "reflect")


def test_kernels_match_reference_values():
    impulse = np.zeros((17, 17))
    impulse[8, 8] = 1
    assert_close(sr.gaussian_kernel(2), scipy.ndimage.gaussian_filter(impulse, 2, mode="constant"))
    assert_close(sr.motion_kernel(4), np.array([[1, 2, 2, 2, 1]]) / 8)
    assert_close(
        sr.motion_kernel(2.9 * np.sqrt(2), degrees=45), np.diag([0.95, 1, 0.95])[::-1] / 2.9
    )
    airy = sr.airy_kernel(100)
    profile = airy[600, 600:] / airy[600, 600]
    assert_close(airy.sum(), 1)
    # The first minimum is at `radius`, and the next maximum is 1.75% of the peak.
    assert profile[100] < 1e-20
    assert abs(profile[100:].max() - 0.0175) < 5e-5
