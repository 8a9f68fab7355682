"""Adapting a model to the noise level and scale of new data."""

import dataclasses
from pathlib import Path

import jax
import numpy as np
import pytest
from scipy.ndimage import gaussian_filter
from support import FAMILIES, assert_close, sample_normal

import spectralreg as sr

KEY, SHAPE, STD = jax.random.key(0), (32, 32), 0.01
TRAIN, TEST = np.split(np.asarray(sr.ellipses(KEY, 72, SHAPE)), [64])
NOISE, BLUR = sr.WhiteNoise(STD), sr.convolution(sr.gaussian_kernel(1.5), SHAPE)
GEOMETRY = sr.ParallelBeam(SHAPE, views=48, pixel_size=1 / 16)
OPERATORS = {
    "blur": lambda: BLUR,
    "fourier": lambda: sr.masked_fourier(sample_normal(*SHAPE) > -1),
    "inpainting": lambda: sr.inpainting(sample_normal(*SHAPE) > -1),
    "radon": lambda: sr.radon(GEOMETRY),
    "continuous": lambda: sr.ContinuousRadon(GEOMETRY),
    "window": lambda: GEOMETRY,
}


@pytest.fixture(scope="module", params=OPERATORS)
def model(request):
    return sr.learn(OPERATORS[request.param](), TRAIN, NOISE)


@pytest.fixture(scope="module")
def blur_model():
    return sr.learn(BLUR, TRAIN, NOISE)


def simulate_data(operator, std=STD, images=TEST):
    return np.asarray(sr.WhiteNoise(std).corrupt(KEY, operator(images)))


def test_matching_data_leave_the_model_unchanged(model):
    adaptation = model.estimate_adaptation(simulate_data(model.operator))
    assert adaptation.model is model
    assert adaptation[1:] == (1, 1, False)


@pytest.mark.parametrize("scale", [1, 1e-3])
def test_adapted_model_matches_retraining_at_higher_noise(model, scale):
    data = simulate_data(model.operator, 20 * STD)
    retrained = sr.learn(model.operator, TRAIN, sr.WhiteNoise(20 * STD))
    adaptation = model.estimate_adaptation(scale * data)
    assert sr.mse(adaptation.model(data), TEST) < 1.05 * sr.mse(retrained(data), TEST)
    np.testing.assert_allclose(adaptation.noise_factor, 20 * scale, rtol=0.25)
    np.testing.assert_allclose(adaptation.scale, scale, rtol=0.25)


def test_other_units_change_the_deviation_but_not_the_filter(model):
    adapted = model.adapt_to(1e3 * simulate_data(model.operator))
    assert_close(adapted.filter, model.filter)
    assert_close(sr.pixel_deviation(adapted), 1e3 * sr.pixel_deviation(model), 0.25)


@pytest.mark.parametrize("kind", ["smooth", "texture"])
def test_images_of_another_kind_are_not_harmed(model, kind):
    images = gaussian_filter(TEST, (0, 2, 2))
    if kind == "texture":
        images = 0.5 + gaussian_filter(sample_normal(*TEST.shape), (0, 1, 1))
    data = simulate_data(model.operator, images=images)
    assert sr.mse(model.adapt_to(data)(data), images) < 1.1 * sr.mse(model(data), images)


@pytest.mark.parametrize("factor", [0.1, 10])
@pytest.mark.parametrize("family", FAMILIES.values(), ids=FAMILIES)
def test_filter_is_that_of_the_family_for_the_adapted_spectra(family, factor):
    adapted = sr.learn(BLUR, TRAIN, NOISE, family).adapt_to(simulate_data(BLUR, factor * STD))
    np.testing.assert_allclose(adapted.spectra.noise_level, factor * STD, rtol=0.1)
    assert_close(adapted.filter, sr.analytic_filter(family, adapted.spectra), 1e-6)


def test_mean_image_follows_the_units():
    model, data = sr.learn(BLUR, TRAIN, NOISE, subtract_mean=True), simulate_data(BLUR)
    error = sr.mse(1e3 * model.adapt_to(1e-3 * data)(1e-3 * data), TEST)
    assert error < 1.02 * sr.mse(model(data), TEST)


def test_large_background_is_subtracted_exactly():
    model = sr.learn(BLUR, 1e4 + TRAIN, NOISE, subtract_mean=True)
    adaptation = model.estimate_adaptation(simulate_data(BLUR, 10 * STD, 1e4 + TEST))
    np.testing.assert_allclose(adaptation[1:3], (1, 10), rtol=0.25)


def test_gain_error_learned_from_pairs_is_kept():
    def learn_from_pairs(std):
        return sr.learn(BLUR, TRAIN, data=simulate_data(2 * BLUR, std, TRAIN))

    data = simulate_data(2 * BLUR, 10 * STD)
    adapted = learn_from_pairs(STD).adapt_to(data)
    assert sr.mse(adapted(data), TEST) < 1.05 * sr.mse(learn_from_pairs(10 * STD)(data), TEST)


@pytest.mark.parametrize("noise", [sr.WhiteNoise(0), sr.ColouredNoise(STD / 10, [1, 2, 1])])
def test_model_of_other_noise_adapts_to_white_noise(blur_model, noise):
    data = simulate_data(BLUR)
    adapted = sr.learn(BLUR, TRAIN, noise).adapt_to(data)
    assert sr.mse(adapted(data), TEST) < 1.05 * sr.mse(blur_model(data), TEST)


def test_residual_gives_the_noise_where_no_mode_does():
    operator, images = sr.from_matrix(sample_normal(200, 5)), sample_normal(50, 5, seed=1)
    data = simulate_data(operator, 10 * STD, images)
    # The standard error of δ is 1/√(2·50·195) = 0.7%.
    factor = sr.learn(operator, images, NOISE).estimate_adaptation(data).noise_factor
    np.testing.assert_allclose(factor, 10, rtol=0.035)


def test_batches_give_the_same_model_as_one_array(blur_model):
    data = simulate_data(BLUR, 10 * STD)
    assert_close(blur_model.adapt_to(iter(data)).filter, blur_model.adapt_to(data).filter, 1e-9)


def test_adapted_model_is_saved_with_its_offset(blur_model, tmp_path):
    data = simulate_data(BLUR, 10 * STD)
    adapted = dataclasses.replace(blur_model, intensity_offset=-1000.0).adapt_to(data)
    sr.save(tmp_path / "model", adapted)
    assert sr.load(tmp_path / "model").intensity_offset == -1000
    np.testing.assert_array_equal(sr.load(tmp_path / "model")(data), adapted(data))


@pytest.mark.parametrize("name", ["periodic", "parallel", "window"])
def test_format_1_model_adapts_to_other_units(name):
    path = Path(__file__).parents[1] / "io" / "format_1" / f"{name}.model"
    model, data = sr.load(path), np.load(path.with_suffix(".npz"))["data"]
    assert_close(
        model.adapt_to(1e6 * data)(1e6 * data), 1e3 * model.adapt_to(1e3 * data)(1e3 * data), 1e-4
    )


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (sample_normal(*TEST.shape), "spectrum of noise"),
        (np.zeros(TEST.shape), "empty or zero"),
        (np.ones((32, 8)), "must end in"),
    ],
    ids=["noise", "zeros", "shape"],
)
def test_data_without_an_image_raise(blur_model, data, message):
    with pytest.raises(ValueError, match=message):
        blur_model.adapt_to(data)


@pytest.mark.parametrize("model", ["radon"], indirect=True)
def test_counts_instead_of_line_integrals_raise(model):
    with pytest.raises(ValueError, match="do not match the model's"):
        model.adapt_to(1e4 * np.exp(-simulate_data(model.operator)))


def test_traced_data_raise(blur_model):
    with pytest.raises(TypeError, match="no gradient"):
        jax.jit(lambda data: blur_model.adapt_to(data).filter)(TEST)


def test_correlated_noise_is_not_taken_for_detail(blur_model):
    noise = sr.ColouredNoise(5 * STD, np.outer([1, 2, 1], [1, 2, 1]))
    data = noise.corrupt(KEY, BLUR(TEST))
    assert sr.mse(blur_model.adapt_to(data)(data), TEST) < sr.mse(blur_model(data), TEST)


def test_constant_data_keep_their_level(blur_model):
    data = np.ones(SHAPE)
    assert_close(blur_model.adapt_to(data)(data), blur_model(data), 1e-4)


def test_sharp_images_in_place_of_blurred_ones_raise():
    model = sr.learn(sr.convolution(sr.gaussian_kernel(2.0), SHAPE), TRAIN, NOISE)
    with pytest.raises(ValueError, match="more energy in its weakest modes"):
        model.adapt_to(TEST)


@pytest.mark.parametrize("model", ["fourier"], indirect=True)
def test_k_space_with_zero_frequency_in_the_corner_raises(model):
    with pytest.raises(ValueError, match="more energy in its weakest modes"):
        model.adapt_to(np.fft.fft2(TEST, norm="ortho"))
