"""Tune each baseline filter to minimize its error on the training set of a model."""

from collections.abc import Callable
from functools import partial

import jax
import jax.numpy as jnp
from jax import Array

from spectralreg._numerics import replace_nonpositive
from spectralreg.models.filtered import FilterModel
from spectralreg.theory.families.adversarial import Adversarial
from spectralreg.theory.families.base import analytic_filter
from spectralreg.theory.families.bayes import Bayes
from spectralreg.theory.families.source_condition import SourceCondition
from spectralreg.theory.families.supervised import Supervised
from spectralreg.theory.filters import landweber, tikhonov, truncated_svd

_GRID_POINTS = 33


def tune_filters(model: FilterModel) -> dict[str, tuple[Array, str]]:
    """Return each baseline's filter and its formatted parameter value, by name."""
    spectra = model.spectra
    filters = {
        "supervised": (analytic_filter(Supervised(), spectra), "plug-in"),
        "Bayes": (analytic_filter(Bayes(), spectra), "plug-in"),
    }
    templates = {
        "adversarial": "α/β = {:.3g}",
        "source condition": "α/β = {:.3g}",
        "Tikhonov": "α = {:.3g}",
        "truncated SVD": "rank {:,.0f}",
        "Landweber": "{:,.0f} iterations",
    }
    tuned = _tune_parameters(model)
    return filters | {
        name: (tuned[name][0], template.format(tuned[name][1]))
        for name, template in templates.items()
    }


@jax.jit
def _tune_parameters(model: FilterModel) -> dict[str, tuple[Array, Array]]:
    spectra, sigma = model.spectra, model.spectra.singular_values
    # The search for log(α/σ₁²) extends beyond the smallest and the largest σ² by 14.
    log_min = 2 * jnp.log(sigma[-1] / sigma[0]) - 14
    search_grid = partial(_search_parameter_grid, model)

    def search_in_sigma_units(make_filter: Callable[[Array], Array]) -> tuple[Array, Array]:
        g, factor = search_grid(lambda factor: make_filter(factor * sigma[0] ** 2), log_min, 14)
        return g, factor * sigma[0] ** 2

    truncated_errors = model.compute_mode_errors(0 * sigma)
    error_reductions = truncated_errors - model.compute_mode_errors(1 / replace_nonpositive(sigma))
    # The excess error of a rank is the sum of `error_reductions` over the modes that it truncates.
    # Ranks that would split a group of equal σ are excluded.
    excess_errors = jnp.where(
        jnp.diff(sigma, append=0) < 0,
        jax.lax.cumsum(error_reductions, reverse=True) - error_reductions,
        jnp.inf,
    )
    rank = jnp.argmin(jnp.append(error_reductions.sum(), excess_errors))
    g, iterations = search_grid(lambda count: landweber(sigma, count), 0, -log_min - 10)
    return {
        "adversarial": search_in_sigma_units(
            lambda ratio: analytic_filter(Adversarial(ratio), spectra)
        ),
        "source condition": search_grid(
            lambda ratio: analytic_filter(SourceCondition(ratio), spectra), -5, 5
        ),
        "Tikhonov": search_in_sigma_units(lambda alpha: tikhonov(sigma, alpha)),
        "truncated SVD": (truncated_svd(sigma, rank), rank),
        "Landweber": (g, jnp.round(iterations)),
    }


def _search_parameter_grid(
    model: FilterModel,
    make_filter: Callable[[Array], Array],
    log_min: Array | float,
    log_max: Array | float,
) -> tuple[Array, Array]:
    """Return the optimal filter and its parameter in [exp(`log_min`), exp(`log_max`)].

    Each of three passes searches a logarithmic grid around the minimizer of the previous pass.
    """

    def refine_interval(bounds: Array, _: None) -> tuple[Array, None]:
        grid = jnp.linspace(bounds[0], bounds[1], _GRID_POINTS)
        index = jnp.argmin(
            jax.lax.map(lambda t: model.compute_mode_errors(make_filter(jnp.exp(t))).sum(), grid)
        )
        return jnp.take(grid, jnp.stack([index - 1, index + 1]).clip(0), mode="clip"), None

    bounds = jnp.array([log_min, log_max], model.filter.real.dtype)
    setting = jnp.exp(jax.lax.scan(refine_interval, bounds, length=3)[0].mean())
    return make_filter(setting), setting
