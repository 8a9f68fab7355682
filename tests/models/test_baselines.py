import jax
import numpy as np
import pytest
from support import compute_best_fbp_error

import spectralreg as sr

SHAPE, NOISE = (24, 24), sr.WhiteNoise(1.0)
PARALLEL = sr.ParallelBeam(SHAPE, views=32)
FAN = sr.FanBeam(SHAPE, views=48, source_distance=60, detector_distance=30)


@pytest.mark.parametrize(
    ("factorize", "geometry"),
    [(sr.radon, PARALLEL), (sr.ContinuousRadon, PARALLEL), (sr.ContinuousRadon, FAN)],
    ids=["radon", "continuous", "fan"],
)
def test_fbp_baseline_matches_a_search_on_the_training_images(factorize, geometry):
    images = sr.ellipses(jax.random.key(0), 32, SHAPE)
    baseline = sr.learn(factorize(geometry), images, NOISE).get_baselines()["FBP"]
    data = NOISE.corrupt(jax.random.key(1), geometry(images))
    best_error = compute_best_fbp_error(geometry, data, lambda estimate: sr.mse(estimate, images))
    assert sr.mse(baseline.method(data), images) < 1.05 * best_error
    assert sr.mse(sr.fbp(geometry, data), images) > 1.3 * best_error
    window, cutoff = baseline.setting.split(", cut-off ")
    np.testing.assert_allclose(baseline.method(data), sr.fbp(geometry, data, window, float(cutoff)))
