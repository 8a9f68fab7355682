"""The base class of models with one gain per mode."""

import dataclasses
import math
from abc import abstractmethod
from collections.abc import Iterable

import equinox as eqx
import jax
import numpy as np
from jax import Array
from jaxtyping import Float, Inexact, Num, Shaped

from spectralreg._checks import (
    ArrayLike,
    as_array_with_trailing_shape,
    check_squared_range,
)
from spectralreg._gradients import require_concrete
from spectralreg.models.adaptation import (
    DataLevels,
    ModeLayout,
    TrainedPowers,
    estimate_levels,
    is_like_training,
    rescale_filter,
    split_powers,
)
from spectralreg.models.base import Adaptation, Reconstructor
from spectralreg.models.data_energies import BatchEnergies, measure_energies
from spectralreg.noise.additive import WhiteNoise
from spectralreg.theory.families.supervised import absorb_correlation
from spectralreg.theory.risk import risk
from spectralreg.theory.spectra import Spectra

SAVED_FILTER_FIELDS = (
    *("operator", "filter", "spectra", "cross_power"),
    *("means", "noise", "filter_limit", "intensity_offset"),
)


class FilterModel(Reconstructor):
    """A model that multiplies each mode of the data by a learned gain.

    Attributes:
        filter: g.
        spectra: σ, the Π of the training images, and the Δ of the difference between their data
            and Ku: the noise, and any error of the operator.
        cross_power: Γ = Re E[x·ē], if the training data were not simulated by `operator`.
        means: the mean training image and the mean of its data, if they are subtracted.
        filter_limit: the filter of the family for infinite noise. None means 0.
    """

    filter: Float[Array, " modes"]
    spectra: Spectra
    cross_power: Float[Array, " modes"] | None = None
    means: tuple[Inexact[Array, "*image_shape"], Inexact[Array, "*data_shape"]] | None = None
    filter_limit: Float[Array, " modes"] | None = eqx.field(default=None, kw_only=True)

    def reconstruct(
        self, g: Num[ArrayLike, "*#batch modes"], data: Shaped[ArrayLike, " ..."]
    ) -> Inexact[Array, " ..."]:
        """Return the reconstruction of `data` with the filter `g` instead of `filter`."""
        data = as_array_with_trailing_shape(data, self.operator.data_shape, "data")
        return self._reconstruct_with_filter(self.spectra.check_filter(g), data)

    @property
    def data_spectra(self) -> Spectra:
        """`spectra` with Γ absorbed into σ and Δ, so that the data have the power σ²Π + Δ."""
        if self.cross_power is None:
            return self.spectra
        return absorb_correlation(self.spectra, self.cross_power)[0]

    def _estimate_image_noise(self) -> float:
        g, noise_power = np.asarray(self.filter), np.asarray(self.spectra.noise_power)
        pixel_count = math.prod(self.operator.image_shape)
        return float(np.linalg.norm(g * np.sqrt(noise_power / pixel_count)))

    @jax.jit
    def compute_mode_errors(self, g: Float[Array, "*batch modes"]) -> Float[Array, "*batch modes"]:
        """Return each mode's mean squared error under the filter `g`, on the training set."""
        errors = risk(g, self.spectra).per_mode
        if self.cross_power is None:
            return errors
        bias_factors = 1 - self.spectra.singular_values * g
        return (errors - 2 * bias_factors * (g * self.cross_power)).clip(0)

    def estimate_adaptation(
        self, data: Shaped[ArrayLike, " ..."] | Iterable[Shaped[ArrayLike, " ..."]]
    ) -> Adaptation:
        """Return the model of `adapt_to`, with the scale and the noise level that it found."""
        require_concrete("adapt_to", model=self, data=data)
        layout, shape = self._get_mode_layout(), self.operator.data_shape
        mean = None if self.means is None else np.asarray(self.means[1])
        amplitudes = np.asarray(self.spectra.singular_values, float) * np.sqrt(self.spectra.power)
        deviation_energy = layout.data_energy_factor @ amplitudes**2
        mean_norm = 0.0 if mean is None else float(np.linalg.norm(mean))
        noise_variance = None
        if self.noise is not None and self.cross_power is not None:
            rms = math.sqrt((deviation_energy + mean_norm**2) / math.prod(shape))
            noise_variance = self.noise._estimate_mean_variance(rms, shape)
        trained = split_powers(self.spectra, self.cross_power, layout, noise_variance)
        measured = measure_energies(self._measure_energies, data, shape, mean, deviation_energy)
        levels = estimate_levels(trained, layout, measured)
        mean_shift = mean_norm * (measured.mean_factor - 1)
        is_same_mean = mean_shift**2 <= 4 * deviation_energy
        if is_same_mean and is_like_training(trained, levels, measured.item_count):
            return Adaptation(self)
        noise_ratio = levels.noise.sum() / trained.noise.sum() if trained.noise.any() else math.inf
        model = self._rescale(trained, levels, measured.mean_factor, layout)
        return Adaptation(model, math.sqrt(levels.signal), math.sqrt(noise_ratio), True)

    def _rescale(
        self, trained: TrainedPowers, levels: DataLevels, mean_factor: float, layout: ModeLayout
    ) -> FilterModel:
        spectra, g = self.spectra, np.asarray(self.filter)

        def multiply(values: Array, factor: float) -> Array:
            return jax.device_put(np.asarray(values) * float(factor))

        check_squared_range(np.sqrt(levels.signal * trained.image.max()).astype(g.dtype), "data")
        other_power = (np.asarray(spectra.noise_power, float) - trained.noise).clip(0)
        noise_power = (levels.signal * other_power + levels.noise).astype(g.dtype)
        power, null_power, cross_power = jax.tree.map(
            lambda values: multiply(values, levels.signal),
            (spectra.power, spectra.null_power, self.cross_power),
        )
        limit = np.zeros_like(g) if self.filter_limit is None else np.asarray(self.filter_limit)
        g = rescale_filter(g, limit, trained, levels, cross_power is not None)
        return dataclasses.replace(
            self,
            filter=jax.device_put(g),
            spectra=Spectra(spectra.singular_values, power, noise_power, null_power),
            cross_power=cross_power,
            means=jax.tree.map(lambda mean: multiply(mean, mean_factor), self.means),
            noise=WhiteNoise(math.sqrt(levels.noise.sum() / layout.white_power.sum())),
        )

    @abstractmethod
    def _get_mode_layout(self) -> ModeLayout: ...

    @abstractmethod
    def _measure_energies(self, batch: np.ndarray) -> BatchEnergies: ...

    @abstractmethod
    def _apply_filter(self, g: Array, data: Array) -> Array: ...

    def _reconstruct(self, data: Array) -> Array:
        return self._reconstruct_with_filter(self.filter, data)

    @jax.jit
    def _reconstruct_with_filter(self, g: Array, data: Array) -> Array:
        if self.means is None:
            return self._apply_filter(g, data)
        return self.means[0] + self._apply_filter(g, data - self.means[1])

    def _get_repr_fields(self) -> list[str]:
        return ["operator", "filter", "spectra", "noise"]
