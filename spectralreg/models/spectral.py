"""The model that applies a filter in the singular basis of its operator.

Its uncertainty is that of independent Gaussian modes with the powers Π and Δ. The null space is
white, with the energy that the training images have there.
"""

import math
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Shaped

from spectralreg._checks import ArrayLike, Shape
from spectralreg._numerics import replace_nonpositive, safe_sqrt
from spectralreg._serialization import register_saveable
from spectralreg.analysis import charts
from spectralreg.models.adaptation import ModeLayout
from spectralreg.models.base import Baseline, ReportSection
from spectralreg.models.data_energies import BatchEnergies, bound_noise_variance
from spectralreg.models.fbp_tuning import tune_direct_inverses
from spectralreg.models.filtered import SAVED_FILTER_FIELDS, FilterModel
from spectralreg.models.findings import describe_spectral_model
from spectralreg.models.round_off import damp_round_off
from spectralreg.models.tuning import tune_filters
from spectralreg.operators.operator import Operator, reconstruct

_CLASSICAL_FILTERS = "Tikhonov", "truncated SVD", "Landweber"


@register_saveable("model.spectral", *SAVED_FILTER_FIELDS)
class SpectralModel(FilterModel):
    """R(f) = Σ gₙ ⟨f, vₙ⟩ uₙ, which `learn` returns for an `Operator`.

    Attributes:
        operator: K, with its SVD.
        filter: g.
        spectra: σ, the Π of the training images, and the Δ of f − Ku, which includes the noise and
            any error of the operator.
        cross_power: Γ = Re E[x·ē] with x = ⟨u, uₙ⟩ and e = ⟨f − Ku, vₙ⟩, or None if the training
            data were simulated by `operator`.
        means: the mean training image and the mean of its data, or None without `subtract_mean`.
        noise: the noise model that it was trained with, or None.

    Examples:
        >>> model = sr.learn(sr.diagonal(np.array([2.0, 1.0])), np.ones(2), sr.WhiteNoise(1.0))
        >>> print(type(model).__name__, np.asarray(model.filter).round(3))
        SpectralModel [0.4 0.5]
        >>> image = model.reconstruct(np.array([0.5, 1.0]), np.array([4.0, 3.0]))
        >>> print(np.asarray(image).round(3))
        [2. 3.]
    """

    operator: Operator

    def get_baselines(self) -> dict[str, Baseline]:
        """Return the four families, the classical filters and any direct inverse, by name."""
        inverses = tune_direct_inverses(self.operator.drop_svd(), self)
        illustrated = _CLASSICAL_FILTERS[: 1 if inverses else 2]
        baselines = {
            name: Baseline(
                partial(self.reconstruct, g),
                setting,
                name in _CLASSICAL_FILTERS,
                name in illustrated,
            )
            for name, (g, setting) in tune_filters(self).items()
        }
        return baselines | inverses

    def get_report_sections(self, data: Shaped[ArrayLike, " ..."]) -> list[ReportSection]:
        """Return charts of spectra, filters and oversmoothing, and the Picard plot of `data`."""
        tuned = tune_filters(self)
        filters = {"this model": self.filter}
        filters |= {name: tuned[name][0] for name in ("adversarial", "Tikhonov", "Landweber")}
        return [
            ReportSection(
                "Spectra and filters",
                "Modes are in order of descending singular value σ. A mode can be recovered while "
                "the power of the clean data exceeds that of the noise. Up to there a good filter "
                "follows 1/σ.",
                (
                    charts.make_spectra_chart(self.spectra),
                    charts.make_filter_chart(self.operator.singular_values, filters, bins=200),
                ),
            ),
            ReportSection(
                "Oversmoothing and the Picard plot",
                "Left: detail is lost where the reconstructions have less power than the images. "
                "Right: where the coefficients of the first test measurement reach the noise "
                "level, dividing them by σ only amplifies noise.",
                (
                    charts.make_oversmoothing_chart(self.filter, self.data_spectra),
                    charts.make_picard_chart(self.operator, data),
                ),
            ),
        ]

    def get_findings(self) -> dict[str, str]:
        """Return sentences on resolution, error, stability and convergence, keyed by topic."""
        return describe_spectral_model(self)

    def _reconstruct(self, data: Array) -> Array:
        mean = None if self.means is None else self.means[1]
        g = damp_round_off(self.filter, self.spectra, mean, data.dtype)
        return self._reconstruct_with_filter(g, data)

    def _get_mode_layout(self) -> ModeLayout:
        ones = np.ones(self.spectra.modes)
        return ModeLayout(ones, ones, ones, self.operator.redundancy)

    def _measure_energies(self, batch: np.ndarray) -> BatchEnergies:
        coefficients, measured = map(np.asarray, _analyze_data(self.operator, batch))
        energies = np.square(abs(coefficients), dtype=float).mean(axis=0)
        total, residual = np.square(abs(measured), dtype=float).sum() / len(batch), 0.0
        if self.operator.redundancy:
            residual = total - energies.sum()
            precision = max(np.finfo(self.filter.dtype).eps, np.finfo(coefficients.dtype).eps)
            # A synthesis doubles the cost, so it runs only if the difference is lost to round-off.
            if residual < 1e3 * precision * total:
                rest = measured - np.asarray(self.operator.data_from(coefficients))
                residual = np.square(abs(rest), dtype=float).sum() / len(batch)
        return BatchEnergies(energies, residual, bound_noise_variance(measured))

    def _apply_filter(self, g: Array, data: Array) -> Array:
        return reconstruct(self.operator, g, data)

    def _compute_pixel_variance(self) -> Array:
        variance = self.operator.pixel_power(self.compute_mode_errors(self.filter))
        if self.operator.may_have_null_space:
            variance += self._compute_null_variance()
        return variance

    def _compute_null_variance(self) -> Array:
        """Return `null_power`, divided among the pixels by the part of each that no mode holds."""
        ones = jnp.ones_like(self.operator.singular_values)
        fractions = (1 - self.operator.pixel_power(ones)).clip(0)
        return self.spectra.null_power * fractions / replace_nonpositive(fractions.sum())

    def _sample_errors(self, key: Array, shape: Shape, dtype: jnp.dtype) -> Array:
        operator, mode_std = self.operator, safe_sqrt(self.compute_mode_errors(self.filter))
        white_noise = jax.random.normal(key, shape, dtype)
        if not operator.has_orthonormal_images:
            mode_shape = *shape[: -len(operator.image_shape)], operator.modes
            coefficients = mode_std * jax.random.normal(
                jax.random.fold_in(key, 1), mode_shape, dtype
            )
            null_part = safe_sqrt(self._compute_null_variance()) * white_noise
            return null_part + operator.image_from(coefficients)
        # White noise at the level of the null space, rescaled in each mode to that mode's error.
        dimension = math.prod(operator.image_shape) - operator.modes
        null_std = safe_sqrt(self.spectra.null_power * (1 / dimension if dimension else 0))
        coefficients = (mode_std - null_std) * operator.image_coefficients(white_noise)
        return null_std * white_noise + operator.image_from(coefficients)


@jax.jit
def _analyze_data(operator: Operator, data: Array) -> tuple[Array, Array]:
    return operator.data_coefficients(data), operator.mask_unmeasured(data)
