import jax
import numpy as np

import spectralreg as sr


def test_moments_match_published_values():
    images = np.asarray(sr.ellipses(jax.random.key(0), 4000))
    assert 0 == images.min() < images.max() <= 1
    for power, reference in ((1, 0.056), (2, 0.042)):
        means = (images**power).mean(axis=(1, 2))
        assert abs(means.mean() - reference) < 4 * means.std() / np.sqrt(len(means)) + 0.0005


def test_ellipses_are_independent_of_resolution():
    coarse, fine = (sr.ellipses(jax.random.key(0), 3, (8 * n, 12 * n)) for n in (1, 3))
    np.testing.assert_allclose(fine[:, 1::3, 1::3], coarse)
