"""Each public function has a right gradient, or raises an error that says it has none."""

import inspect

import gradient_cases_images
import gradient_cases_theory
import jax
import pytest

import spectralreg as sr
from spectralreg import nonlinear

CASES = gradient_cases_images.CASES | gradient_cases_theory.CASES
FORBIDDEN = gradient_cases_images.FORBIDDEN | gradient_cases_theory.FORBIDDEN
# These take only integers, names and paths, or write a file.
NON_NUMERIC_FUNCTIONS = {
    *("classical_problem", "radial_mask", "register_saveable"),
    *("load", "save", "read_images", "read_matrix"),
}
# Central differences have a relative error of about STEP² from truncation, and 1e-16/STEP from
# round-off. The tolerance leaves a factor for third derivatives and for cancellation.
STEP, TOLERANCE = 1e-5, 1e-5


@pytest.mark.slow
@pytest.mark.parametrize("name", CASES)
def test_gradient_matches_finite_differences(name):
    function = CASES[name]
    expected = (function(1 + STEP) - function(1 - STEP)) / (2 * STEP)
    assert expected != 0
    assert float(jax.grad(function)(1.0)) == pytest.approx(float(expected), rel=TOLERANCE, abs=0)


@pytest.mark.parametrize("name", FORBIDDEN)
def test_missing_gradient_raises(name):
    with pytest.raises((TypeError, ValueError), match="no gradient"):
        jax.grad(FORBIDDEN[name])(1.0)


def test_every_public_function_has_a_case():
    covered = {name.partition(":")[0] for name in CASES | FORBIDDEN} | NON_NUMERIC_FUNCTIONS
    members = [
        (name, getattr(module, name)) for module in (sr, nonlinear) for name in module.__all__
    ]
    assert {name for name, member in members if not inspect.isclass(member)} <= covered
