"""The theory's functions under jit, vmap and grad, and at the boundary of their domain."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from support import FAMILIES, make_power_law_spectra

import spectralreg as sr

KEY = jax.random.key(0)


def compute_supervised_filter(spectra):
    return sr.analytic_filter(sr.Supervised(), spectra)


QUANTITIES = {
    "risk": lambda s: sr.risk(sr.analytic_filter(sr.Adversarial(), s), s).total,
    "power": lambda s: sr.reconstructed_power(
        compute_supervised_filter(s), sr.sample(KEY, s, 8)
    ).sum(),
    "range": lambda s: (
        sr.range_condition(compute_supervised_filter(s), jnp.sqrt(s.power)).decay.exponent
    ),
    "continuity": lambda s: sr.continuity(sr.Bayes(), s).norm,
    "assumptions": lambda s: sr.assumptions(s).finite_energy.decay.exponent,
    "convergence": lambda s: sr.convergence(sr.Supervised(), s, [0.2, 0.1]).measured_rate,
    "fit": lambda s: sr.fit(sr.SourceCondition(), sr.sample(KEY, s, 8)).filter.sum(),
}


@pytest.mark.parametrize("quantity", QUANTITIES.values(), ids=QUANTITIES)
def test_analysis_supports_jit_vmap_and_grad(quantity):
    def compute_quantity(b):
        return quantity(make_power_law_spectra(256, 1.0, b, 0.01))

    step = 1e-5
    points = 2.5 + step * np.array([-1, 0, 1])
    values, gradients = jax.jit(jax.vmap(jax.value_and_grad(compute_quantity)))(points)
    np.testing.assert_allclose(values[1], compute_quantity(2.5), rtol=1e-10)
    np.testing.assert_allclose(gradients[1], (values[2] - values[0]) / (2 * step), rtol=1e-6)


@pytest.mark.parametrize("family", FAMILIES.values(), ids=FAMILIES)
def test_filter_and_gradient_are_finite_at_zero_power(family, float32):
    def compute_filter(sigma, power, noise):
        return sr.analytic_filter(family, sr.Spectra(sigma, power, noise))

    arguments = jnp.full(3, 2.0), jnp.array([0.0, 1, 0]), jnp.array([1.0, 0, 0])
    g = compute_filter(*arguments)
    assert g[1] == 1 / 2
    assert g[0] == 0 or isinstance(family, sr.Adversarial)
    assert np.isfinite(
        [g, *jax.grad(lambda *a: compute_filter(*a).sum(), (0, 1, 2))(*arguments)]
    ).all()


def test_new_parameters_do_not_retrace():
    traces = []

    @jax.jit
    def compute_filter(family, spectra):
        traces.append(family)
        return sr.analytic_filter(family, spectra)

    small_alpha_filter, large_alpha_filter = (
        compute_filter(sr.Adversarial(alpha), make_power_law_spectra(8, 1, 2)) for alpha in (1, 2.5)
    )
    assert len(traces) == 1
    assert np.all(large_alpha_filter < small_alpha_filter)


def test_result_repr_includes_values():
    assert "total=0.5" in repr(sr.risk([0.5], sr.Spectra([1], [1], [1])))
    assert "verdict='holds'" in repr(sr.assumptions(make_power_law_spectra(4096, 1, 2)))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: sr.Spectra([1, 1], [1, -1], [1, 1]), "power cannot be negative"),
        (lambda: sr.Spectra([1, np.nan], [1, 1], [1, 1]), "NaN"),
        (lambda: sr.Spectra([1, 1], [1, 1, 1], [1, 1]), "one entry for each mode"),
        (lambda: sr.Samples([1], np.ones((0, 1)), np.ones((0, 1))), "at least one sample"),
        (lambda: sr.Adversarial(beta=0), "beta must be positive"),
        (lambda: sr.power_law(0), "modes must be a positive integer"),
        (lambda: sr.risk([1, 1], make_power_law_spectra(3, 1, 2)), r"must end in \(3,\)"),
        (
            lambda: sr.sample(KEY, make_power_law_spectra(3, 1, 2), 4, distribution="cauchy"),
            "Choose from",
        ),
    ],
)
def test_invalid_input_raises_descriptive_error(call, message):
    with pytest.raises(ValueError, match=message):
        call()
