import numpy as np
import pytest
from scipy.integrate import quad
from scipy.special import erfc

import spectralreg as sr

SIZE = 400
MODE_NUMBERS = np.arange(1, 11)


@pytest.mark.parametrize(
    ("name", "frequencies", "order"),
    [("integration", (MODE_NUMBERS - 0.5) * np.pi, 1), ("deriv2", MODE_NUMBERS * np.pi, 2)],
)
def test_singular_values_match_closed_form(name, frequencies, order):
    sigma = sr.classical_problem(name, SIZE).operator.singular_values[:10]
    # The relative error of the midpoint rule is (ωh)²/12.
    assert np.all(abs(sigma * frequencies**order - 1) < (frequencies / SIZE) ** 2 / 11)


def compute_shaw_data(s):
    def evaluate_integrand(t):
        u = np.pi * (np.sin(s) + np.sin(t))
        solution = 2 * np.exp(-6 * (t - 0.8) ** 2) + np.exp(-2 * (t + 0.5) ** 2)
        return ((np.cos(s) + np.cos(t)) * (np.sin(u) / u if u else 1)) ** 2 * solution

    return quad(evaluate_integrand, -np.pi / 2, np.pi / 2)[0]


def compute_phillips_data(s):
    angle = np.pi * abs(s) / 3
    return (6 - abs(s)) * (1 + np.cos(angle) / 2) + 9 / (2 * np.pi) * np.sin(angle)


@pytest.mark.parametrize(
    ("name", "is_constant", "compute_exact_data"),
    [
        ("integration", False, lambda s: (1 - np.cos(np.pi * s)) / np.pi),
        ("deriv2", False, lambda s: (s**3 - s) / 6),
        ("phillips", False, compute_phillips_data),
        ("shaw", False, np.vectorize(compute_shaw_data)),
        ("gravity", True, lambda s: 4 * (s / np.hypot(s, 0.25) + (1 - s) / np.hypot(1 - s, 0.25))),
        ("heat", True, lambda s: erfc(1 / (2 * np.sqrt(s)))),
    ],
)
def test_data_converge_to_integral_at_second_order(name, is_constant, compute_exact_data):
    def compute_max_error(size):
        operator, solution, points = sr.classical_problem(name, size)
        data = operator(np.ones(size) if is_constant else solution)
        return abs(data - compute_exact_data(np.asarray(points))).max()

    order = 1 if name == "heat" else 2
    assert compute_max_error(SIZE) < compute_max_error(SIZE // 4) / 3.9**order
