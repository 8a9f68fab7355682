import numpy as np
import pytest
from skimage.metrics import peak_signal_noise_ratio, structural_similarity
from support import assert_close, sample_normal

import spectralreg as sr


def test_unsigned_integers_do_not_wrap():
    estimate, truth = np.array([[20, 180], [0, 200]], np.uint8)
    assert_close(sr.mse(estimate, truth), 400)
    assert_close(sr.psnr(estimate, truth, 200), 20)


def test_mse_reduces_over_axis():
    assert_close(sr.mse([[1, 1], [2j, 0]], [0, 0], axis=-1), [1, 2])


def test_broadcastable_shape_mismatch_raises():
    with pytest.raises(ValueError, match="must agree"):
        sr.mse(np.ones((3, 1)), np.ones(3))


@pytest.mark.parametrize("shape", [(20,), (9, 12), (8, 9, 7)])
def test_ssim_matches_scikit_image(shape):
    truth = sample_normal(*shape) + 3
    estimate = truth + sample_normal(*shape, seed=1)
    expected = structural_similarity(estimate, truth, data_range=6)
    assert_close(sr.ssim([estimate, truth], truth, 6, dimensions=len(shape)), [expected, 1])


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
def test_default_range_of_integer_images_matches_scikit_image(dtype):
    truth = np.random.default_rng(0).integers(20, 200, (9, 12)).astype(dtype)
    estimate = (truth + 5 * sample_normal(9, 12)).astype(dtype)
    assert_close(sr.psnr(estimate, truth), peak_signal_noise_ratio(truth, estimate))
    expected = structural_similarity(truth, estimate, data_range=np.iinfo(dtype).max)
    assert_close(sr.ssim(estimate, truth), expected)


@pytest.mark.parametrize("metric", [sr.psnr, sr.ssim])
def test_floats_beyond_the_unit_range_require_data_range(metric):
    with pytest.raises(ValueError, match=r"data_range is required .* 255"):
        metric(np.zeros((8, 8)), 255 * np.eye(8))
