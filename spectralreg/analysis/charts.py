"""The curves of the standard plots, as data that does not depend on a plotting library."""

from collections.abc import Mapping
from typing import Literal, NamedTuple

import numpy as np

from spectralreg._checks import ArrayLike
from spectralreg.operators.operator import Operator
from spectralreg.theory.risk import reconstructed_power
from spectralreg.theory.spectra import Spectra

MAX_POINTS = 8192


class Curves(NamedTuple):
    """Labeled sequences in one `style`. Those longer than `bins` are averaged in bins."""

    values: Mapping[str, ArrayLike]
    style: Literal["line", "markers", "prediction", "guide"] = "line"
    bins: int = MAX_POINTS


class Chart(NamedTuple):
    """The curves of one plot, against the mode number or the detector frequency."""

    ylabel: str
    curves: tuple[Curves, ...]
    x_axis: Literal["mode", "frequency"] = "mode"
    y_scale: Literal["log", "linear"] = "log"


def make_spectra_chart(spectra: Spectra) -> Chart:
    values = {
        "images, Π": spectra.power,
        "clean data, σ²Π": np.asarray(spectra.singular_values, float) ** 2 * spectra.power,
        "noise, Δ": spectra.noise_power,
    }
    return Chart("power", (Curves(values, bins=200),))


def make_filter_chart(
    singular_values: ArrayLike, filters: Mapping[str, ArrayLike], bins: int = MAX_POINTS
) -> Chart:
    pseudoinverse = Curves({"1/σ": 1 / np.asarray(singular_values)}, "guide")
    return Chart("filter $g_n$", (Curves(filters, bins=bins), pseudoinverse))


def make_oversmoothing_chart(
    g: ArrayLike, spectra: Spectra, measured: ArrayLike | None = None
) -> Chart:
    curves = [Curves({"images": spectra.power}, bins=100)]
    if measured is not None:
        curves.append(Curves({"reconstructions, measured": measured}, "markers", 100))
    predicted = {"reconstructions, predicted": reconstructed_power(g, spectra)}
    return Chart("power", (*curves, Curves(predicted, "prediction", 100)))


def make_picard_chart(operator: Operator, data: ArrayLike) -> Chart:
    coefficients = np.reshape(operator.data_coefficients(data), (-1, operator.modes))
    sigma, magnitude = operator.singular_values, np.sqrt(np.mean(abs(coefficients) ** 2, axis=0))
    values = {"σ": sigma, "data's coefficients": magnitude, "divided by σ": magnitude / sigma}
    return Chart("magnitude", (Curves(values, bins=200),))
