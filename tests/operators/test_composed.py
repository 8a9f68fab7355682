import jax.numpy as jnp
import numpy as np
import pytest
from support import assert_close, sample_normal, to_dense_matrix

import spectralreg as sr


def test_separable_is_the_kronecker_product():
    left, right = sample_normal(4, 3), sample_normal(2, 5, seed=1)
    assert_close(to_dense_matrix(sr.separable(left, right)), np.kron(left, right))


def test_separable_and_dense_models_agree():
    factor = sample_normal(3, 3)
    images, data = sample_normal(4, 3, 3, seed=1), sample_normal(3, 3, seed=2)
    dense = sr.from_matrix(np.kron(factor, factor), (3, 3), (3, 3))
    actual = sr.learn(sr.separable(factor, factor), images, sr.WhiteNoise(1))(data)
    assert_close(actual, sr.learn(dense, images, sr.WhiteNoise(1))(data), 1e-10)


def test_from_function_matches_dense_matrix():
    assert_close(to_dense_matrix(sr.from_function(jnp.cumsum, (4,))), np.tri(4))


def test_truncated_svd_finds_repeated_singular_values(float32):
    geometry = sr.ParallelBeam((12, 12), views=16)
    truncated = sr.from_function(geometry, (12, 12), rank=20)
    sigma = np.linalg.svd(to_dense_matrix(geometry).astype(float), compute_uv=False)
    assert_close(truncated.singular_values, sigma[:20], 1e-5)
    assert truncated.groups[1] == truncated.groups[2]


@pytest.mark.parametrize("function", [jnp.abs, lambda x: x + 1, lambda x: x.clip(0)])
def test_from_function_rejects_nonlinear_function(function):
    with pytest.raises(ValueError, match="not linear"):
        sr.from_function(function, (8,))


def test_from_function_size_error_suggests_rank():
    with pytest.raises(ValueError, match="rank="):
        sr.from_function(lambda image: image, (1024, 1024))
