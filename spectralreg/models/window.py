"""The model that applies FBP with a learned window."""

import dataclasses
import math
from functools import partial

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Shaped

from spectralreg._checks import ArrayLike
from spectralreg._serialization import register_saveable
from spectralreg.analysis.charts import Chart, Curves
from spectralreg.models.adaptation import ModeLayout
from spectralreg.models.base import Baseline, ReportSection
from spectralreg.models.data_energies import BatchEnergies, bound_noise_variance
from spectralreg.models.fbp_tuning import tune_cutoffs
from spectralreg.models.filtered import SAVED_FILTER_FIELDS, FilterModel
from spectralreg.models.rings import compute_pixel_weights, sum_rings
from spectralreg.operators.tomography.fbp import fbp, sample_window
from spectralreg.operators.tomography.projector import Projector


@register_saveable("model.window", *SAVED_FILTER_FIELDS, "assume_complete")
class WindowModel(FilterModel):
    """`fbp` with the window `filter`, which `learn` returns for a bare CT geometry.

    Its modes are evenly spaced detector frequencies, from zero to the Nyquist frequency.

    Attributes:
        operator: the scan geometry.
        filter: the window that multiplies the ramp filter.
        spectra: σ = 1, the Π of the training images, and the Δ of the error of plain FBP.
        cross_power: Γ, the correlation of the images with the error of plain FBP.
        means: the mean training image and the mean of its data, or None without `subtract_mean`.
        noise: the noise model that it was trained with, or None.
        assume_complete: the argument of `fbp` that the window was learned for.

    Examples:
        >>> geometry = sr.ParallelBeam((8, 8), views=6)
        >>> images = np.random.default_rng(0).random((4, 8, 8))
        >>> model = sr.learn(geometry, images, sr.WhiteNoise(0.1))
        >>> print(type(model).__name__, model.filter.shape)
        WindowModel (5,)
    """

    operator: Projector
    assume_complete: bool = eqx.field(default=False, static=True, kw_only=True)

    def get_baselines(self) -> dict[str, Baseline]:
        """Return FBP with each standard window at its tuned cut-off, by name."""
        return {
            f"FBP, {name}": Baseline(
                partial(fbp, self.operator, window=name, cutoff=cutoff),
                f"cut-off {cutoff:.2f}",
                is_classical=True,
                is_illustrated=name != "shepp-logan",
            )
            for name, cutoff in self._tune_cutoffs().items()
        }

    def get_report_sections(self, data: Shaped[ArrayLike, " ..."]) -> list[ReportSection]:
        """Return the charts of the spectra and the windows. `data` is not used."""
        energies = {"images": self.spectra.power, "error of plain FBP": self.spectra.noise_power}
        windows = {"this model": self.filter}
        windows |= {
            name: sample_window(name, 400, cutoff) for name, cutoff in self._tune_cutoffs().items()
        }
        text = (
            "Left: the energy of the training images at each detector frequency, and that of plain "
            "FBP's error. Right: the window that multiplies the ramp. It exceeds 1 where it "
            "compensates FBP's own blur."
        )
        charts = (
            Chart("energy", (Curves(energies),), "frequency"),
            Chart("window", (Curves(windows),), "frequency", "linear"),
        )
        return [ReportSection("Spectra and windows", text, charts)]

    def get_findings(self) -> dict[str, str]:
        """Return sentences on resolution and convergence, keyed by topic."""
        fraction = np.mean(np.asarray(self.data_spectra.singular_values * self.filter) > 0.5)
        return {
            "Resolution": f"{fraction:.0%} of the frequencies keep over half their amplitude.",
            "Convergence": "FBP's streaks and blur remain as the noise vanishes, so the "
            "convergence theorem does not apply.",
        }

    def _get_mode_layout(self) -> ModeLayout:
        geometry, pixel_count = self.operator, math.prod(self.operator.image_shape)
        spacing, pixel_size = float(geometry.scanner.spacing), float(geometry.pixel_size)
        sizes = sum_rings(geometry, np.ones(pixel_count))
        # The frequency of each ring in cycles per pixel. Ring 0 extends to half a ring.
        frequencies = np.arange(len(sizes)).clip(0.3) / (2 * spacing * (len(sizes) - 1))
        # The Fourier slice theorem gives the density with which the views sample each ring.
        density = geometry.views * pixel_size**2 / (np.pi * spacing * frequencies)
        blur = (np.sinc(frequencies * spacing) * np.sinc(frequencies)) ** 2
        coverage = np.mean(compute_pixel_weights(geometry, np) ** 2)
        return ModeLayout(coverage * sizes * blur / density, coverage * sizes, density, 0)

    def _measure_energies(self, batch: np.ndarray) -> BatchEnergies:
        # This model has the same structure, so that it shares the compiled reconstruction.
        plain = dataclasses.replace(
            self,
            filter=jax.device_put(np.ones_like(self.filter)),
            means=jax.tree.map(lambda mean: jax.device_put(np.zeros_like(mean)), self.means),
        )
        weights = compute_pixel_weights(self.operator, np)
        coefficients = np.fft.fft2(weights * np.asarray(plain(batch)), norm="ortho")
        energies = sum_rings(self.operator, np.mean(abs(coefficients) ** 2, axis=0))
        # The factor covers the error of the approximate white power in `_get_mode_layout`.
        return BatchEnergies(energies, 0.0, 2 * bound_noise_variance(batch))

    def _apply_filter(self, g: Array, data: Array) -> Array:
        return fbp(self.operator, data, g, assume_complete=self.assume_complete)

    def _compute_pixel_variance(self) -> Array:
        # A Fourier mode has constant magnitude, so its error is uniform over the pixels.
        total = self.compute_mode_errors(self.filter).sum() + self.spectra.null_power
        return jnp.full(self.operator.image_shape, total / math.prod(self.operator.image_shape))

    def _tune_cutoffs(self) -> dict[str, float]:
        """Return for each standard window the cut-off with the least training error."""
        tuned = tune_cutoffs(lambda g: self.compute_mode_errors(g).sum(axis=-1), self.spectra.modes)
        return {name: cutoff for name, (_, cutoff) in tuned.items()}
