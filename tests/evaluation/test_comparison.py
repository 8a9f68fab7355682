import re

import jax
import numpy as np
import pytest
import scipy.signal
import scipy.stats
from support import assert_close, sample_normal

import spectralreg as sr
from spectralreg import nonlinear
from spectralreg.evaluation.estimates import estimate_lead
from spectralreg.report.page import render_report

KEY = jax.random.key(0)
OPERATOR = sr.diagonal(1 / np.arange(1, 41))
TRAIN, TEST = sample_normal(2, 300, 40) / np.arange(1, 41)
NOISE = sr.WhiteNoise(0.01)


@pytest.fixture(scope="module")
def model():
    return sr.learn(OPERATOR, TRAIN, NOISE)


def test_scores_match_mean_and_standard_error(model):
    data = OPERATOR(TEST) + 0.01 * sample_normal(300, 40, seed=1)
    streams = [iter(np.split(values, 3)) for values in (TEST, data)]
    score = sr.compare(KEY, model, streams[0], data=streams[1], data_range=2, tv_count=0).scores[
        "this model"
    ]
    errors = np.mean((np.asarray(model.filter * data) - TEST) ** 2, axis=1)
    assert_close(score.mse, [errors.mean(), errors.std(ddof=1) / np.sqrt(300)])
    assert_close(score.psnr.mean, 10 * np.log10(4 / errors.mean()))


def test_baseline_settings_minimize_training_risk(model):
    sigma, scores = OPERATOR.singular_values, sr.compare(KEY, model, 9 * TEST, tv_count=0).scores
    weights = np.geomspace(1e-4, 1, 2000)
    adversarial = jax.vmap(lambda alpha: sr.analytic_filter(sr.Adversarial(alpha), model.spectra))
    candidates = {
        "Tikhonov": (weights, sr.tikhonov(sigma, weights)),
        "adversarial": (weights, adversarial(weights)),
        "truncated SVD": (np.arange(41), sr.truncated_svd(sigma, np.arange(41))),
        "Landweber": (np.arange(1000), sr.landweber(sigma, np.arange(1000))),
    }
    for name, (settings, filters) in candidates.items():
        optimal = settings[np.argmin(sr.risk(filters, model.spectra).total)]
        reported = float(re.search(r"\d[\d.]*", scores[name].setting)[0])
        # The setting is printed with three digits.
        np.testing.assert_allclose(reported, optimal, rtol=0.01)


def test_learned_filter_outperforms_tikhonov_in_table(model):
    comparison = sr.compare(KEY, model, TEST, tv_count=8)
    learned, tikhonov = (comparison.scores[name].mse for name in ("supervised", "Tikhonov"))
    assert learned.mean < tikhonov.mean
    assert len(comparison.scores) == 9
    assert f"{learned.mean:.3e} ± " in repr(comparison)
    assert comparison._repr_html_().count("<tr>") == 10


def test_single_image_omits_standard_error(model):
    assert "nan" not in repr(sr.compare(KEY, model, TEST[0]))


def test_custom_methods_receive_identical_data(model):
    methods = {"zero": np.zeros_like, "TV": lambda data: model(data)}
    scores = sr.compare(KEY, model, TEST, methods=methods).scores
    assert_close(scores["zero"].mse.mean, np.mean(TEST**2))
    assert scores["TV"].mse == scores["this model"].mse
    assert scores["TV"].lead is None


@pytest.mark.parametrize(
    ("methods", "message"),
    [
        ([np.sign], "names to callables"),
        ({"Tikhonov": np.sign}, "Rename"),
        ({"sum": np.sum}, "shape"),
    ],
)
def test_invalid_methods_raise(model, methods, message):
    with pytest.raises((TypeError, ValueError), match=message):
        sr.compare(KEY, model, TEST, methods=methods)


def test_tv_is_near_its_best_alpha_on_evenly_spread_images():
    steps = sample_normal(32, 40) * (np.random.default_rng(1).random((32, 40)) < 0.08)
    images, identity = steps.cumsum(axis=1), sr.diagonal(np.ones(40))
    data = images + 0.3 * sample_normal(32, 40, seed=2)
    model = sr.learn(identity, images, sr.WhiteNoise(0.3))
    streams = [iter(np.split(values, 4)) for values in (images, data)]
    comparison = sr.compare(KEY, model, streams[0], data=streams[1], data_range=1, tv_count=8)
    score = comparison.scores["TV"]

    alphas = np.geomspace(0.05, 20, 30)[:, None]
    estimates = nonlinear.solve(identity, data[None, ::4], nonlinear.TotalVariation(), alphas).image
    least_errors = np.mean((estimates - images[::4]) ** 2, axis=-1).min(axis=0)
    # No common α beats the best α of each image, and cross-validation may cost a standard error.
    common_error = np.mean((estimates - images[::4]) ** 2, axis=(1, 2)).min()
    assert least_errors.mean() < score.mse.mean < common_error + score.mse.error
    assert score.image_count == 8
    assert "on 8 of the images" in repr(comparison)
    assert "dB worse than total variation" in render_report(model, comparison, "model", "steps")


def test_report_states_no_lead_for_one_image(model):
    page = render_report(model, sr.compare(KEY, model, TEST[0], tv_count=0), "model", "one image")
    assert "does not distinguish" in page
    assert not re.search("dB (better|worse)", page)


@pytest.mark.parametrize("correlation", [0, 0.9])
def test_equal_methods_rarely_get_a_lead(correlation):
    trial_count, innovations = 1000, sample_normal(1000, 200)
    differences = scipy.signal.lfilter([1], [1, -correlation], innovations)
    count = sum(estimate_lead(np.full(200, 20), 20 + row) is not None for row in differences)
    assert count < scipy.stats.binom(trial_count, 0.05).isf(1e-4)


def test_large_lead_is_significant_despite_a_trend():
    errors = np.linspace(1, 3, 133)
    assert_close(estimate_lead(errors, 10 * errors).mean, 10)


def test_lead_matches_paired_t_test():
    # Alternating differences have a negative correlation, which does not change the sample size.
    errors = np.geomspace(1, 100, 10)
    for shift in np.linspace(-1.5, 1.5, 31):
        other_errors = errors + 3 + shift + (-1) ** np.arange(10)
        lead = estimate_lead(errors + 3, other_errors)
        assert (lead is not None) == (scipy.stats.ttest_rel(errors + 3, other_errors).pvalue < 0.05)
        if lead is not None:
            assert_close(lead.mean, 10 * np.log10(1 + shift / (errors.mean() + 3)))
