from collections.abc import Callable

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from scipy.optimize import brentq
from support import ALPHA, BETA, FAMILIES, make_power_law_spectra, sample_normal

import spectralreg as sr

parametrize_main_families = pytest.mark.parametrize("family", FAMILIES.values(), ids=FAMILIES)
FURTHER_FAMILIES = {
    "post-processing": sr.PostProcessing(BETA),
    "plug-and-play": sr.PlugAndPlay(ALPHA, BETA),
    "bregman": sr.Bregman(FAMILIES["source"], 3, ALPHA),
}
parametrize_all_families = pytest.mark.parametrize(
    "family", (FAMILIES | FURTHER_FAMILIES).values(), ids=FAMILIES | FURTHER_FAMILIES
)


def compute_max_fit_error(family, samples, **options):
    fitted = sr.fit(family, samples, **options)
    assert fitted.converged
    return np.max(abs(fitted.filter / sr.analytic_filter(family, samples.spectra) - 1))


def make_wide_range_samples():
    """Return samples on a grid of σ, Π and Δ, each of which spans twelve decades."""
    grids = np.meshgrid(*[np.logspace(0, -12, 7)] * 3)
    return sr.sample(jax.random.key(0), sr.Spectra(*(grid.ravel() for grid in grids)), 128)


def make_small_samples():
    return sr.sample(jax.random.key(1), make_power_law_spectra(32, 1.0, 2.0, 1e-2), 256)


@parametrize_all_families
def test_fit_converges_over_twelve_decades_in_float64(family):
    assert compute_max_fit_error(family, make_wide_range_samples()) < 1e-6


@parametrize_all_families
def test_fit_converges_over_twelve_decades_in_float32(family, float32):
    assert compute_max_fit_error(family, make_wide_range_samples()) < 1e-3


@parametrize_main_families
def test_minibatch_fit_converges_to_closed_form(family):
    assert (
        compute_max_fit_error(family, make_small_samples(), batch_size=32, key=jax.random.key(2))
        < 1e-6
    )


def test_minibatch_fit_without_key_and_with_remainder():
    assert compute_max_fit_error(sr.Supervised(), make_small_samples(), batch_size=100) < 1e-6


@pytest.mark.parametrize("family", [sr.Bayes(), sr.Adversarial()])
@pytest.mark.parametrize(
    ("optimizer", "steps"),
    [(optax.adam(optax.cosine_decay_schedule(0.1, 1000)), None), (optax.lbfgs(), 40)],
    ids=["adam", "lbfgs"],
)
def test_fit_converges_with_optax_optimizer(family, optimizer, steps):
    assert (
        compute_max_fit_error(family, make_small_samples(), optimizer=optimizer, steps=steps) < 1e-6
    )


@parametrize_main_families
def test_fit_converges_on_complex_samples(family):
    signal, noise = sample_normal(2, 64, 3, dtype=complex)
    assert compute_max_fit_error(family, sr.Samples([1, 0.1, 0.01], signal, noise / 10)) < 1e-6


@pytest.mark.parametrize("options", [{"steps": 2}, {"optimizer": optax.sgd(1e9)}])
def test_fit_reports_nonconvergence(options):
    assert not sr.fit(sr.Supervised(), make_small_samples(), **options).converged


class UserLoss(sr.Family):
    function: Callable = eqx.field(static=True)

    def weight(self, spectra):
        raise NotImplementedError

    def loss(self, g, sigma, signal, noise):
        return self.function(signal - g * (sigma * signal + noise)).mean()

    def filter(self, g, sigma):
        return g


@pytest.mark.parametrize(
    ("function", "scale"),
    [(jnp.square, 1e-25), (lambda r: jnp.minimum(r**2, 1), 100), (jnp.cos, 2 * np.pi)],
    ids=["underflow", "plateau", "maximum"],
)
def test_fit_does_not_report_convergence_at_other_stationary_points(function, scale, float32):
    fitted = sr.fit(UserLoss(function), sr.Samples([1], [[scale]], [[0]]))
    # Each loss is minimal at g = 1, except for the cosine, which is minimal at g = ±1/2.
    assert not fitted.converged or abs(fitted.filter[0]) > 0.49


def test_losses_decrease_monotonically():
    losses = sr.fit(sr.Supervised(), make_small_samples(), steps=8).losses
    assert losses.shape == (8,)
    assert np.all(np.diff(losses) < 0)


def test_fit_never_evaluates_the_closed_form(monkeypatch):
    samples, families = sr.Samples([1.0], [[2.0]], [[1.0]]), (FAMILIES | FURTHER_FAMILIES).values()
    expected = [sr.analytic_filter(family, samples.spectra) for family in families]
    for family in families:
        monkeypatch.setattr(type(family), "weight", lambda *_: pytest.fail("fit called weight"))
    # Functions in the jit cache would not call the patched method.
    jax.clear_caches()
    np.testing.assert_allclose([sr.fit(f, samples).filter for f in families], expected, rtol=1e-6)


PENALTIES = {
    "smoothed L1": lambda r: jnp.sqrt(r**2 + 1e-4),
    "Huber": lambda r: optax.huber_loss(r, delta=0.05),
    "log-cosh": lambda r: jnp.logaddexp(20 * r, -20 * r),
    "quartic": lambda r: r**4,
    "Cauchy": lambda r: jnp.log1p(r**2),
}


class PenalizedResidual(sr.Supervised):
    penalty: str = eqx.field(static=True)

    def loss(self, g, sigma, signal, noise):
        return PENALTIES[self.penalty](signal - g * (sigma * signal + noise)).mean()

    def units(self, sigma, signal, noise):
        return sr.Family.units(self, sigma, signal, noise)


@pytest.mark.parametrize("batch_size", [None, 64])
@pytest.mark.parametrize("penalty", PENALTIES)
def test_fit_minimizes_smooth_losses_that_are_not_quadratic(penalty, batch_size):
    spectra = sr.Spectra([1, 1, 0.1, 1e-3], [1, 400, 1, 1], [1, 1, 1e-4, 1e-8])
    samples, family = sr.sample(jax.random.key(0), spectra, 256), PenalizedResidual(penalty)
    fitted = sr.fit(family, samples, batch_size=batch_size)
    compute_gradient = jax.jit(jax.grad(family.loss))
    modes = zip(samples.singular_values, samples.signal.T, samples.noise.T, strict=True)
    expected = [brentq(compute_gradient, 0, 1.5 / mode[0], args=mode) for mode in modes]
    assert fitted.converged
    np.testing.assert_allclose(fitted.filter, expected, rtol=1e-6)


def test_fit_with_coupled_parameters_and_an_active_bound():
    class TwoParameters(sr.Supervised):
        def start(self, signal, noise):
            return jnp.zeros(2)

        def loss(self, p, sigma, signal, noise):
            return (p[0] + p[1] - 1) ** 2 + 1e-3 * (p[0] - p[1] - 3) ** 2

        def constrain(self, p):
            return jnp.maximum(p, 0)

        def filter(self, p, sigma):
            return p[0]

    fitted = sr.fit(TwoParameters(), sr.Samples([1], [[1]], [[1]]))
    assert fitted.converged
    np.testing.assert_allclose(fitted.filter, 1.003 / 1.001, rtol=1e-6)


def test_grouped_modes_have_equal_filter_values():
    samples = sr.Samples([1, 1, 1], [[2, 0, 1]], [[1, 1, 1]])
    fitted = sr.fit(sr.Supervised(), samples, groups=[0, 0, 1])
    np.testing.assert_allclose(fitted.filter, [2 / 3, 2 / 3, 1 / 2], rtol=1e-6)


def test_fit_on_single_sample():
    np.testing.assert_allclose(sr.fit(sr.Supervised(), sr.Samples([1], [[1]], [[1]])).filter, 0.5)


@parametrize_all_families
def test_fit_with_zero_signal_or_noise(family):
    samples = sr.Samples([2, 2, 2], [[0, 1, 0]], [[1, 0, 0]])
    fitted = sr.fit(family, samples)
    assert fitted.converged
    np.testing.assert_allclose(fitted.filter, sr.analytic_filter(family, samples.spectra), 1e-6)


def test_fit_converges_for_user_defined_family():
    class Ridge(sr.Family):
        penalty: float = eqx.field(static=True)

        def weight(self, spectra):
            return (spectra.noise_power + self.penalty) / spectra.power

        def loss(self, g, sigma, signal, noise):
            return jnp.mean(((1 - g * sigma) * signal) ** 2 + g**2 * (noise**2 + self.penalty))

        def filter(self, g, sigma):
            return g

    assert compute_max_fit_error(Ridge(0.1), make_small_samples()) < 1e-6
