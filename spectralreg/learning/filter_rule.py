"""Compute the filter of `learn` from the second moments or the samples of its training set."""

import warnings
from dataclasses import dataclass

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array

from spectralreg._checks import is_traced, validate_choice
from spectralreg._numerics import replace_nonpositive, safe_sqrt
from spectralreg.theory.families.base import Family, analytic_filter, check_family
from spectralreg.theory.families.supervised import absorb_correlation
from spectralreg.theory.fitting import fit
from spectralreg.theory.samples import Samples
from spectralreg.theory.spectra import Spectra

METHODS = ("plug-in", "least-squares", "gradient-descent")


@dataclass(frozen=True)
class FilterRule:
    """The arguments of `learn` that select the family and the training method."""

    family: Family
    method: str | None
    optimizer: optax.GradientTransformation | None
    steps: int | None

    def __post_init__(self) -> None:
        check_family(self.family)
        validate_choice(self.method or "plug-in", METHODS, "method")
        has_fit_options = self.optimizer is not None or self.steps is not None
        if has_fit_options and self.method != "gradient-descent":
            raise ValueError(
                'optimizer and steps require method="gradient-descent", '
                f"got method={self.method!r}."
            )
        if self.method == "least-squares" and not self.family.uses_pairs:
            raise ValueError(
                f'method="least-squares" requires the supervised family, got {self.family!r}.'
            )

    @property
    def needs_samples(self) -> bool:
        """Whether the filter depends on more than the second moments."""
        return self.method == "gradient-descent" and not self.family.second_moments_suffice

    def fit_moments(
        self, spectra: Spectra, cross_power: Array | None, shrinkage: Array | float
    ) -> Array:
        """Return the filter for `spectra` and `cross_power` Γ. `shrinkage` multiplies Γ."""
        sign = 1
        if cross_power is not None and self.family.uses_pairs and self.method != "plug-in":
            fraction = 1 if self.method == "least-squares" else shrinkage
            (spectra, sign), cross_power = absorb_correlation(spectra, fraction * cross_power), None
        if self.method == "gradient-descent":
            return sign * self.fit_samples(_make_moment_samples(spectra, cross_power), None)
        return sign * analytic_filter(self.family, spectra)

    def compute_filter_limit(self, spectra: Spectra) -> Array | None:
        """Return the filter for infinite noise, from which `adapt_to` recovers the family."""
        if self.method == "gradient-descent":
            return None
        ones = np.ones(spectra.modes, spectra.power.dtype)
        noise_only = Spectra(spectra.singular_values, 0 * ones, ones)
        return jax.lax.stop_gradient(analytic_filter(self.family, noise_only))

    def fit_samples(self, samples: Samples, groups: Array | None) -> Array:
        """Return the filter that minimizes the family's loss on `samples`."""
        result = fit(
            self.family, samples, optimizer=self.optimizer, steps=self.steps, groups=groups
        )
        if not is_traced(result) and not result.converged:
            warnings.warn(
                f"The fit did not converge: a mode has the relative error {result.error.max():.1e}."
                " Increase steps, or leave optimizer at its default.",
                skip_file_prefixes=(__file__.removesuffix("filter_rule.py"),),
            )
        return result.filter


def _make_moment_samples(spectra: Spectra, cross_power: Array | None) -> Samples:
    """Return four zero-mean samples whose second moments are exactly Π, Δ and Γ."""
    signal = safe_sqrt(spectra.power)
    correlated = 0 * signal if cross_power is None else cross_power / replace_nonpositive(signal)
    independent = safe_sqrt(spectra.noise_power - correlated**2)
    signal_signs, noise_signs = jnp.array([[1, 1, -1, -1], [1, -1, 1, -1]])[..., None]
    return Samples(
        spectra.singular_values,
        signal_signs * signal,
        signal_signs * correlated + noise_signs * independent,
    )
