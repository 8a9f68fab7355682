import jax
import numpy as np
import pytest
from support import assert_close, compute_best_fbp_error

import spectralreg as sr
from spectralreg.figures.learned_fbp import select_best_window

GEOMETRY, NOISE = sr.ParallelBeam((32, 32), views=48), sr.WhiteNoise(1.0)
TRAIN, TEST = np.asarray(sr.ellipses(jax.random.key(0), 80, (32, 32))).reshape(2, 40, 32, 32)


@pytest.fixture(scope="module")
def model():
    return sr.learn(GEOMETRY, TRAIN, NOISE)


def test_learned_window_outperforms_standard_windows_on_test_set(model):
    data = NOISE.corrupt(jax.random.key(1), GEOMETRY(TEST))
    standard = sr.fbp(GEOMETRY, data, *select_best_window(GEOMETRY, TEST, NOISE))
    assert sr.mse(model(data), TEST) < sr.mse(standard, TEST)


@pytest.mark.parametrize("antithetic", [True, False], ids=["moments", "real coefficients"])
def test_gradient_descent_matches_closed_form(model, antithetic):
    assert_close(
        sr.learn(
            GEOMETRY, TRAIN, NOISE, sr.Supervised(antithetic=antithetic), method="gradient-descent"
        ).filter,
        model.filter,
        1e-6,
    )


def test_save_load_round_trip(model, tmp_path):
    sr.save(tmp_path / "model.npz", model)
    data = GEOMETRY(TEST)
    np.testing.assert_array_equal(sr.load(tmp_path / "model.npz")(data), model(data))


def test_missing_images_raise():
    with pytest.raises(ValueError, match="learned from images"):
        sr.learn(GEOMETRY, data=GEOMETRY(TEST))


@pytest.mark.parametrize("is_fan", [False, True])
def test_window_ignores_pixels_outside_the_field_of_view(is_fan):
    options = {"source_distance": 90, "detector_distance": 30} if is_fan else {}
    geometry = (sr.FanBeam if is_fan else sr.ParallelBeam)(
        (48, 48), views=120, detectors=48, **options
    )
    is_inside = np.hypot(*(np.indices((48, 48)) - 23.5)) < 23
    train, test = is_inside * (0.5 + sr.ellipses(jax.random.key(0), 24, (48, 48))).reshape(
        2, 12, 48, 48
    )
    noise = sr.WhiteNoise(0.05)
    data = noise.corrupt(jax.random.key(1), geometry(test))
    is_interior = np.hypot(*(np.indices((48, 48)) - 23.5)) < 21

    def measure_error(images):
        return np.linalg.norm((images - test) * is_interior)

    assert measure_error(sr.learn(geometry, train, noise)(data)) < measure_error(
        sr.fbp(geometry, data)
    )


@pytest.mark.slow
def test_window_is_not_below_the_best_standard_window_inside_the_circle(float32):
    geometry = sr.ParallelBeam((256, 256), views=360, detectors=256)
    is_inside = np.hypot(*(np.indices((256, 256)) - 127.5)) < 127
    images = is_inside * sr.ellipses(jax.random.key(0), 10, (256, 256))
    train, test, noise = images[:8], images[8:], sr.WhiteNoise(relative=0.003)
    data = noise.corrupt(jax.random.key(1), geometry(test))

    def measure_error(estimate):
        return np.linalg.norm((estimate - test) * is_inside)

    best_error = compute_best_fbp_error(geometry, data, measure_error)
    assert measure_error(sr.learn(geometry, train, noise)(data)) < best_error
