"""The filter on the exact SVD, learned from the scan itself."""

from spectralreg.analysis import charts
from spectralreg.learning.learn import learn
from spectralreg.noise.additive import WhiteNoise
from spectralreg.operators.tomography.continuous import ContinuousRadon
from spectralreg.scans.methods.base import Method, Problem


def make_spectral_method(problem: Problem) -> Method:
    operator, noise_std = ContinuousRadon(problem.geometry), problem.options.noise
    model = learn(
        operator, None, None if noise_std is None else WhiteNoise(noise_std), data=problem.samples
    )
    kept_count = int((model.filter * operator.singular_values > 0.5).sum())

    def make_charts() -> tuple[charts.Chart, ...]:
        filters = {"learned": model.filter}
        return charts.make_spectra_chart(model.spectra), charts.make_filter_chart(
            operator.singular_values, filters, 200
        )

    return Method(
        model,
        f"a filter on the exact SVD, learned from the scan, which keeps "
        f"{kept_count:,} of {operator.modes:,} modes",
        make_charts,
    )
