import numpy as np
import pytest
from support import assert_close, sample_normal

import spectralreg as sr


@pytest.mark.parametrize("step", [None, 1.9])
def test_landweber_filter_matches_explicit_iteration(step):
    matrix, data, image = sample_normal(6, 4), sample_normal(6, seed=1), np.zeros(4)
    matrix /= np.linalg.norm(matrix, 2)
    for _ in range(7):
        image += (step or 1) * matrix.T @ (data - matrix @ image)
    operator = sr.from_matrix(matrix)
    assert_close(
        sr.reconstruct(operator, sr.landweber(operator.singular_values, 7, step), data), image
    )


def test_landweber_float32_accuracy_and_step_limit(float32):
    np.testing.assert_allclose(sr.landweber([1, 1e-5], 100), [1, 1e-3], rtol=1e-5)
    with pytest.raises(ValueError, match="diverges"):
        sr.landweber([2, 1], 3, step=0.5)


def test_truncated_svd_includes_tied_singular_values():
    filters = sr.truncated_svd([4, 2, 2, 1], [0, 1, 2, 9])
    assert_close(4 * filters, [[0, 0, 0, 0], [1, 0, 0, 0], [1, 2, 2, 0], [1, 2, 2, 4]])


@pytest.mark.parametrize("make_filter", [sr.truncated_svd, sr.landweber])
def test_batched_singular_values_are_independent_problems(make_filter):
    sigma = np.array([[4, 2, 1], [0.4, 0.2, 0.1]])
    assert_close(make_filter(sigma, 2), [make_filter(row, 2) for row in sigma])
