"""The CT experiment of Kabri et al., which most of the figures share."""

import math
from functools import cached_property
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

import spectralreg as sr
from spectralreg._batches import iterate_batches
from spectralreg._checks import as_numeric_array
from spectralreg.operators.tomography.radon import Radon

NOISE_LEVELS = (0.0, 0.005, 0.01, 0.015)
METHODS: tuple[str, ...] = ("FBP", "Tikhonov", "learned")
_TRAINING_IMAGE_COUNT, _TEST_IMAGE_COUNT = 2000, 1000
_MAX_IMAGE_SIZE = 128
_MIN_IMAGE_COUNT = 5


class Trial(NamedTuple):
    """The results of projecting, corrupting and reconstructing the test images at each noise level.

    Attributes:
        errors: the MSE, of shape (method, level, image).
        examples: the first image's reconstructions, of shape (method, level, height, width).
        reconstructed_power: Π̃ of the learned filter, of shape (level, mode).
        unit_noise_power: Δ of noise with δ = 1.
    """

    errors: np.ndarray
    examples: np.ndarray
    reconstructed_power: np.ndarray
    unit_noise_power: np.ndarray


class Experiment:
    """Training and test images, and the quantities derived from them, computed on first use.

    `images=None` selects the published setup, on ellipses. `full` selects the longer studies.
    """

    def __init__(self, images: np.ndarray | None = None, *, full: bool = False) -> None:
        self.is_published, self.full = images is None, full
        self._images, self.preprocessing_summary = (
            (None, "") if images is None else _preprocess_images(images)
        )

    @cached_property
    def train_test_split(self) -> tuple[np.ndarray, np.ndarray]:
        """The training images, and the test images, on which nothing is trained or tuned."""
        if self._images is None:
            train = sr.ellipses(jax.random.key(1), _TRAINING_IMAGE_COUNT)
            return np.asarray(train), np.asarray(sr.ellipses(jax.random.key(2), _TEST_IMAGE_COUNT))
        # Adjacent slices are correlated, so the test set is a contiguous block and not random.
        test_start = len(self._images) * 4 // 5
        return self._images[:test_start], self._images[test_start:]

    @cached_property
    def operator(self) -> Radon:
        shape = self.train_test_split[0].shape[1:]
        return sr.radon(sr.ParallelBeam(shape, views=256, pixel_size=1 / max(shape)))

    @cached_property
    def spectra(self) -> list[sr.Spectra]:
        """The spectra of the training images, at each of `NOISE_LEVELS`."""
        return self._measure_spectra(self.train_test_split[0])

    @cached_property
    def test_spectra(self) -> list[sr.Spectra]:
        return self._measure_spectra(self.train_test_split[1])

    @cached_property
    def filters(self) -> list[Array]:
        return [sr.analytic_filter(sr.Supervised(), spectra) for spectra in self.spectra]

    @cached_property
    def alphas(self) -> list[float]:
        """Tikhonov's optimal α on the training images at each noise level, to within 2%."""
        grid = np.append(0, np.geomspace(1e-7, 1e3, 576))
        candidates = sr.tikhonov(self.operator.singular_values, grid)
        return [
            float(grid[np.argmin(sr.risk(candidates, spectra).total)]) for spectra in self.spectra
        ]

    @cached_property
    def trial(self) -> Trial:
        test, operator = self.train_test_split[1], self.operator
        filters = np.stack([sr.tikhonov(operator.singular_values, self.alphas), self.filters])
        batches = iterate_batches(test, operator.image_shape, entries=50 * 64**2)
        batch_results = [
            jax.device_get(
                _run_reconstruction_trial(operator, filters, batch, jax.random.key(100 + index))
            )
            for index, batch in enumerate(batches)
        ]
        errors, examples, power, noise_power = zip(*batch_results, strict=True)
        means = (np.asarray(operator.pool(sum(sums) / len(test))) for sums in (power, noise_power))
        return Trial(np.concatenate(errors, axis=-1), examples[0], *means)

    @cached_property
    def spectra_by_width(self) -> dict[int, tuple[sr.Spectra, sr.Spectra]]:
        """The training and test spectra of the same ellipses by grid width, in continuum units.

        Each scan has 4·width views. The noise corresponds to δ = 1 per entry of the published scan.
        """
        spectra_pairs = {}
        for width in (16, 32, 64, 128):
            geometry = sr.ParallelBeam((width, width), views=4 * width, pixel_size=1 / width)
            operator = self.operator if width == 64 and self.is_published else sr.radon(geometry)
            seeds_and_counts = (1, _TRAINING_IMAGE_COUNT), (2, _TEST_IMAGE_COUNT)
            image_sets = (
                sr.ellipses(jax.random.key(seed), count, (width, width))
                for seed, count in seeds_and_counts
            )
            pixel_spectra = (
                sr.measure_spectra(operator, images, sr.WhiteNoise(width / 64))
                for images in image_sets
            )
            spectra_pairs[width] = tuple(
                sr.continuum_spectra(geometry, entry) for entry in pixel_spectra
            )
        return spectra_pairs

    def compute_noise_standard_error(self, level_index: int, gain: Array) -> float:
        """Return the standard error, due to the noise e, of the test mean of Σ (gain·x + g·e)²."""
        spectra, g = self.test_spectra[level_index], self.filters[level_index]
        signal, noise = gain**2 * spectra.power, g**2 * spectra.noise_power
        return math.sqrt(np.sum(4 * signal * noise + 2 * noise**2) / len(self.train_test_split[1]))

    def _measure_spectra(self, images: np.ndarray) -> list[sr.Spectra]:
        spectra = sr.measure_spectra(self.operator, images, sr.WhiteNoise(1.0))
        return [spectra.with_noise_level(level) for level in NOISE_LEVELS]


@jax.jit
def _run_reconstruction_trial(
    operator: Radon, filters: Array, images: Array, key: Array
) -> tuple[Array, ...]:
    """Return the fields of `Trial` for one batch, with the two powers summed over `images`."""
    # Every method is linear, so the clean data and one noise realization suffice for all levels.
    clean_data = operator(images)
    components = jnp.stack([clean_data, jax.random.normal(key, clean_data.shape, jnp.float32)])
    mixing = jnp.array([[1, level] for level in NOISE_LEVELS])
    coefficients = operator.data_coefficients(components)
    filtered = filters[:, :, None] * jnp.tensordot(mixing, coefficients, 1)
    fbp_estimates = jnp.tensordot(
        mixing, sr.fbp(operator.geometry, components.astype(jnp.float32)), 1
    )
    estimates = jnp.concatenate([fbp_estimates[None], operator.image_from(filtered)])
    return (
        sr.mse(estimates, images, axis=(-2, -1)),
        estimates[:, :, 0],
        (filtered[1] ** 2).sum(axis=1),
        (coefficients[1] ** 2).sum(axis=0),
    )


def _preprocess_images(images: np.ndarray) -> tuple[np.ndarray, str]:
    """Return `images` downsampled and mapped to [0, 1], and a summary of these steps."""
    images = as_numeric_array(images, "--images")
    if images.ndim != 3 or len(images) < _MIN_IMAGE_COUNT or min(images.shape[1:]) < 8:
        raise ValueError(
            f"--images must be {_MIN_IMAGE_COUNT} or more images of at least 8×8 pixels, "
            f"of shape (count, height, width), got {images.shape}."
        )
    if np.iscomplexobj(images) or not np.isfinite(images).all():
        problem = f"dtype {images.dtype}" if np.iscomplexobj(images) else "NaN or infinity"
        raise ValueError(f"--images must be real and finite, got {problem}.")
    count, height, width = images.shape
    factor = min(math.ceil(max(height, width) / _MAX_IMAGE_SIZE), height, width)
    height, width = height // factor, width // factor
    blocks = images[:, : height * factor, : width * factor]
    images = blocks.reshape(count, height, factor, width, factor).mean(axis=(2, 4), dtype=float)
    minimum, maximum = images.min(), images.max()
    if minimum == maximum:
        raise ValueError(f"--images must not be constant, got {minimum:g} in every pixel.")
    downsampling_note = f"averaged down to {height}×{width} and " if factor > 1 else ""
    return (images - minimum) / (maximum - minimum), (
        f"The {count} images are {downsampling_note}mapped from [{minimum:g}, {maximum:g}] "
        "to [0, 1], the scale of the noise levels. The last fifth is held out for testing."
    )
