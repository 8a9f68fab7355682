import jax
import numpy as np
import pytest
from support import assert_close, sample_normal, to_dense_matrix

import spectralreg as sr

# Each entry holds the order of the symmetry group, `image_shape` and the geometry options.
GEOMETRIES = {
    "even": (8, (8, 8), {"views": 12}),
    "odd, strips": (8, (7, 7), {"views": 12, "model": "strip", "detector_size": 0.7}),
    "odd views": (4, (6, 6), {"views": 9}),
    "not square": (4, (5, 8), {"views": 12}),
    "diagonals": (4, (7, 7), {"degrees": [10, 30, 45, 60, 80]}),
    "quarter turns": (4, (7, 7), {"degrees": [10, 35, 100, 125]}),
    "half turn": (2, (6, 5), {"degrees": [3, 20, 77, 101, 140]}),
    "mirror": (2, (6, 5), {"degrees": [20, -20, 50, -50], "axis_offset": 0.3}),
    "one diagonal": (2, (5, 5), {"degrees": [10, 80, 30, 60], "axis_offset": 0.3}),
    "none": (1, (6, 6), {"views": 10, "axis_offset": 0.3}),
    "repeated views": (8, (4, 4), {"degrees": [0, 90, 180, 270]}),
    "one pixel": (8, (1, 1), {"views": 2}),
}


@pytest.mark.parametrize(("group_order", "shape", "options"), GEOMETRIES.values(), ids=GEOMETRIES)
def test_radon_matches_dense_svd(group_order, shape, options):
    geometry = sr.ParallelBeam(shape, **options)
    operator, matrix = sr.radon(geometry), to_dense_matrix(geometry)
    assert len(operator.transform) == group_order
    sigma = np.linalg.svd(matrix, compute_uv=False)
    assert_close(operator.singular_values, sigma[sigma > 1e-10], 1e-10)
    data = sample_normal(40, *geometry.data_shape)
    expected = data.reshape(40, -1) @ np.linalg.pinv(matrix, rcond=1e-10).T
    estimate = sr.reconstruct(operator, 1 / operator.singular_values, data)
    round_off = 100 * np.finfo(float).eps * (sigma[0] / operator.singular_values[-1]) ** 2
    assert_close(estimate.reshape(40, -1), expected, round_off)


def test_two_views_of_four_pixels_have_a_null_space():
    operator = sr.radon(sr.ParallelBeam((2, 2), degrees=[0, 90], detectors=2))
    assert_close(operator.singular_values, np.sqrt([4, 2, 2]))
    model = sr.learn(operator, [[[2, 0], [0, 2]]], sr.WhiteNoise(0))
    assert_close(sr.risk(model.filter, model.spectra).total, 4)


def test_published_geometry_matches_reference_in_float32(float32):
    operator = sr.radon(sr.ParallelBeam((64, 64), views=256, pixel_size=1 / 64))
    sigma = np.asarray(operator.singular_values)
    # The references are from an independent implementation, within one unit of the last digit.
    errors = np.array([sigma[0], np.median(sigma), sigma[-1]]) - [1.96522, 0.21292, 0.001945]
    np.testing.assert_array_less(abs(errors), [1e-5, 1e-5, 1e-6])
    assert operator.modes - len(np.unique(operator.groups)) == 1024
    images = sr.ellipses(jax.random.key(0), 50)
    model = sr.learn(operator, images[:42], sr.WhiteNoise(0))
    assert sr.psnr(model(operator(images[42:])), images[42:]) > 60


def test_limited_angle_round_off_is_bounded_in_float32(float32):
    operator = sr.radon(sr.ParallelBeam((32, 32), degrees=np.linspace(0, 60, 40)))
    images = sr.ellipses(jax.random.key(0), 8, (32, 32))
    estimates = sr.learn(operator, images, sr.WhiteNoise(0))(operator(images))
    error = sr.mse(estimates, operator.image_from(operator.image_coefficients(images)))
    # The projection, the backprojection and the product with the basis each add a relative error
    # of ε. So ⟨K*f, uₙ⟩ has an error of √3 ε times the RMS of K*f, which is then divided by σₙ².
    round_off = 3 * np.finfo(np.float32).eps ** 2 * np.mean(operator.adjoint(operator(images)) ** 2)
    bound = round_off * np.sum(np.asarray(operator.singular_values, float) ** -4) / 32**2
    assert error < bound < np.mean(images**2) / 100


def test_oversized_geometry_raises_before_factorization():
    with pytest.raises(ValueError, match=r"GiB.*fbp"):
        sr.radon(sr.ParallelBeam((2048, 2048), views=1024))
