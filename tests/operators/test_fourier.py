import jax
import numpy as np
import pytest
from support import assert_close

import spectralreg as sr


def test_centered_impulse_has_constant_real_spectrum():
    assert_close(sr.masked_fourier(np.ones(5))([0, 0, 1, 0, 0]), np.full(5, 5**-0.5))


@pytest.mark.parametrize("shape", [(4, 6), (5, 3)])
def test_zero_frequency_is_centered_and_is_first_mode(shape):
    operator, expected = sr.masked_fourier(np.ones(shape)), np.zeros(shape)
    expected[shape[0] // 2, shape[1] // 2] = np.sqrt(expected.size)
    assert_close(operator(np.ones(shape)), expected)
    assert_close(operator.image_coefficients(np.ones(shape))[0], expected.max())


def test_masks_sample_requested_fraction_and_center():
    key, shape = jax.random.key(0), (48, 64)
    line_masks = sr.equispaced_mask(shape, 4), sr.random_line_mask(key, shape, 4)
    point_mask = sr.variable_density_mask(key, shape, 4)
    assert line_masks[1].mean() == point_mask.mean() == 1 / 4
    for mask in (*line_masks, point_mask):
        assert mask[23:26, 31:34].all()
    assert all((mask == mask[0]).all() for mask in line_masks)
    assert point_mask[12:36, 16:48].mean() > 2 * point_mask[:12].mean()
    assert_close(sr.radial_mask((3, 3), 2) * 1, [[0, 1, 0], [1, 1, 1], [0, 1, 0]])


@pytest.mark.parametrize(
    ("acceleration", "centre", "spacing"), [(4, 0.08, 5), (8, 0.04, 11), (3, 0, 3)]
)
def test_equispaced_mask_has_one_spacing_outside_the_center(acceleration, centre, spacing):
    frequencies = np.arange(372) - 186
    is_outside = abs(frequencies) > centre * 186 + 1
    mask = sr.equispaced_mask((4, 372), acceleration, centre=centre)[0]
    assert (mask == (frequencies % spacing == 0))[is_outside].all()


def test_inpainting_accepts_only_binary_masks():
    assert_close(sr.inpainting(np.array([255, 0, 255], np.uint8))([1, 2, 3]), [1, 0, 3])
    with pytest.raises(ValueError, match="Threshold"):
        sr.inpainting([0, 0.5, 1])
