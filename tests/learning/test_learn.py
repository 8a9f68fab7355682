import weakref

import jax
import numpy as np
import pytest
from support import FAMILIES, assert_close, assert_mean, sample_normal

import spectralreg as sr

KEY = jax.random.key(0)
MATRIX, IMAGES, NOISE = sample_normal(9, 12), sample_normal(50, 12, seed=1), sr.WhiteNoise(0.5)


@pytest.fixture(scope="module")
def operator():
    return sr.from_matrix(MATRIX)


def test_risk_predicts_error_with_null_space(operator):
    model, images = sr.learn(operator, IMAGES, NOISE), np.tile(IMAGES, (200, 1, 1))
    errors = (model(NOISE.corrupt(KEY, operator(images))) - images) ** 2
    assert_mean(errors.sum(axis=2).mean(axis=1), sr.risk(model.filter, model.spectra).total)


@pytest.mark.parametrize("family", FAMILIES.values(), ids=FAMILIES)
def test_gradient_descent_agrees_with_plug_in(operator, family):
    fitted = sr.learn(operator, IMAGES, NOISE, family, method="gradient-descent")
    assert_close(fitted.filter, sr.learn(operator, IMAGES, NOISE, family).filter, 1e-6)


def test_unconverged_gradient_descent_warns(operator):
    with pytest.warns(UserWarning, match="did not converge"):
        sr.learn(operator, IMAGES, NOISE, method="gradient-descent", steps=1)


def test_filter_is_invariant_to_batch_sizes(operator):
    batches = iter([IMAGES[0], IMAGES[1:8], IMAGES[8:8], IMAGES[8:].reshape(6, 7, 12)])
    assert_close(
        sr.learn(operator, batches, NOISE).filter, sr.learn(operator, IMAGES, NOISE).filter
    )


def test_learn_releases_consumed_batches(operator):
    references = []

    def generate_batches():
        for _ in range(20):
            batch = IMAGES.copy()
            references.append(weakref.ref(batch))
            assert sum(reference() is not None for reference in references) <= 4
            yield batch

    sr.learn(operator, generate_batches(), NOISE)
    assert len(references) == 20


def test_jitted_gradient_matches_finite_difference(operator):
    def compute_minimum_risk(std):
        model = sr.learn(operator, IMAGES, sr.WhiteNoise(std))
        return sr.risk(model.filter, model.spectra).total

    finite_difference = (compute_minimum_risk(0.5 + 1e-5) - compute_minimum_risk(0.5 - 1e-5)) / 2e-5
    assert_close(jax.jit(jax.grad(compute_minimum_risk))(0.5), finite_difference, 1e-7)


@pytest.mark.parametrize("method", ["plug-in", "gradient-descent"])
@pytest.mark.parametrize("kind", ["matrix", "radon"])
def test_learn_is_scale_invariant_in_float32(kind, method, float32):
    images = sample_normal(20, 4, 3)

    def reconstruct_images(gain, intensity):
        if kind == "matrix":
            operator = sr.from_matrix(gain * MATRIX, (4, 3))
        else:
            operator = sr.radon(sr.ParallelBeam((4, 3), views=4, pixel_size=gain))
        noise = sr.WhiteNoise(0.5 * gain * intensity)
        model = sr.learn(operator, intensity * images, noise, method=method)
        return model(noise.corrupt(KEY, operator(intensity * images))) / intensity

    for scale in (1e-12, 1e12):
        for units in [(scale, 1), (1, scale), (scale, 1 / scale)]:
            assert_close(reconstruct_images(*units), reconstruct_images(1, 1), 1e-5)


@pytest.mark.parametrize(("intensity", "std"), [(1, 1e-24), (1e-24, 1), (1, 1e24), (1e24, 1)])
def test_powers_outside_float32_range_raise(intensity, std, float32):
    with pytest.raises(ValueError, match="enable x64"):
        sr.learn(sr.from_matrix(MATRIX), intensity * IMAGES, sr.WhiteNoise(std))


def test_integer_images_are_not_clipped():
    images = np.full((2, 3), 100, np.uint8)
    assert_close(sr.learn(sr.diagonal(np.ones(3)), images, sr.WhiteNoise(0))(images), images)


@pytest.mark.parametrize(
    ("images", "message"),
    [
        ([], "no images"),
        (np.ones((0, 12)), "no images"),
        (np.ones((12, 5)), "must end in"),
        (np.full((2, 12), np.nan), "NaN"),
    ],
)
def test_invalid_images_raise(operator, images, message):
    with pytest.raises(ValueError, match=message):
        sr.learn(operator, images, NOISE)


@pytest.mark.parametrize("level", [0, 3])
@pytest.mark.parametrize(
    "operator", [sr.convolution([[1, 2]], (4, 4)), sr.ParallelBeam((4, 4), views=4)]
)
def test_constant_images_raise(operator, level):
    with pytest.raises(ValueError, match="got 5 constant images"):
        sr.learn(operator, level * np.arange(5)[:, None, None] * np.ones((4, 4)), NOISE)


def test_one_constant_image_does_not_understate_the_error():
    blur, test = sr.convolution([[1, 2]], (4, 4)), 1 + sample_normal(100, 4, 4) / 2
    model = sr.learn(blur, np.ones((4, 4)), NOISE)
    error = sr.mse(model(NOISE.corrupt(KEY, blur(test))), test)
    assert error < 1.5 * np.mean(sr.pixel_deviation(model) ** 2)


def test_subtract_mean_of_equal_images_raises(operator):
    with pytest.raises(ValueError, match="images that differ"):
        sr.learn(operator, np.tile(IMAGES[0], (7, 1)), NOISE, subtract_mean=True)
