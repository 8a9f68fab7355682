"""Compare data with the spectra of a model, and recompute its filter, in NumPy."""

import math
from typing import NamedTuple

import numpy as np

from spectralreg._checks import ArrayLike
from spectralreg.models.data_energies import DataEnergies
from spectralreg.models.spectrum_fit import (
    WEAK_GAIN,
    Bins,
    Levels,
    compute_noise_only_cost,
    fit_levels,
)
from spectralreg.theory.spectra import Spectra

# The bins narrow towards the strongest modes, where the spectra change fastest.
_BIN_EDGES = np.linspace(0, 1, 25) ** 2.5
# The difference of log-likelihoods that decides between two explanations of the data.
_SIGNIFICANT_COST = 8
# Data are rejected if this fraction of their energy is neither in the range of K nor noise.
_MAX_RESIDUAL_FRACTION = 0.05
# Data with no detectable image are rejected if their Δ/Π is this many times that of training.
_MAX_NOISE_GROWTH = 300
# They are rejected if this fraction is unexplained energy in modes of small σ, or if the weakest
# modes of the training data have this many times the power of the strongest.
_MAX_EXCESS_FRACTION, _MAX_REVERSAL = 0.007, 30
# Unexplained energy is correlated noise if the two bounds on the noise agree within this ratio.
_MAX_GAUSSIAN_RATIO = 1.3


class ModeLayout(NamedTuple):
    """How white noise of unit variance enters the modes of a model.

    Attributes:
        white_power: its Δ.
        sizes: the number of independent coefficients in each mode.
        data_energy_factor: the energy of the data for a unit of signal power in each mode.
        redundancy: the dimension of the data outside the modes.
    """

    white_power: np.ndarray
    sizes: np.ndarray
    data_energy_factor: np.ndarray
    redundancy: int


class TrainedPowers(NamedTuple):
    """The parts of the training data's power, with any correlation Γ absorbed into `gains`.

    Attributes:
        gains: σ².
        image: σ²Π.
        error: the error of the operator, which scales with the images.
        noise: the rest of Δ.
    """

    gains: np.ndarray
    image: np.ndarray
    error: np.ndarray
    noise: np.ndarray


class DataLevels(NamedTuple):
    """The factor on the `image` and `error` powers, and the new `noise` power."""

    signal: float
    noise: np.ndarray


def split_powers(
    spectra: Spectra,
    cross_power: ArrayLike | None,
    layout: ModeLayout,
    noise_variance: float | None,
) -> TrainedPowers:
    """Return the parts of the power. With pairs, the noise is white with `noise_variance`."""
    sigma, power, noise_power = (
        np.asarray(values, float)
        for values in (spectra.singular_values, spectra.power, spectra.noise_power)
    )
    if cross_power is None:
        return TrainedPowers(sigma**2, sigma**2 * power, 0 * power, noise_power)
    correction = np.asarray(cross_power) / np.where(power > 0, power, 1)
    gains, rest = (sigma + correction) ** 2, (noise_power - correction**2 * power).clip(0)
    if noise_variance is None:
        # Measured pairs give no level, so the floor of their errors does, with its scatter.
        parts = np.array_split(np.flatnonzero(layout.sizes), 8)
        floors = (rest[p].sum() / layout.white_power[p].sum() for p in parts if len(p))
        noise_variance = 2 * float(min(floors))
    noise = np.minimum(rest, noise_variance * layout.white_power)
    return TrainedPowers(gains, gains * power, rest - noise, noise)


def estimate_levels(trained: TrainedPowers, layout: ModeLayout, data: DataEnergies) -> DataLevels:
    """Return the levels of `data`. Both have one factor unless the data contradict that."""
    _check_residual(layout, data)
    (energies, residual, bounds), signal = data.energies, trained.image + trained.error
    if not energies.any() or not signal.any():
        raise ValueError(
            "data and the training images must have energy in the modes of the model, got "
            f"{energies.sum():g} and {signal.sum():g}. Learn a model for these data."
        )
    round_off = data.precision**2 * data.total_energy / layout.sizes.sum() * layout.white_power
    energies = np.maximum(energies, round_off)
    indices, sizes = _assign_bins(signal, layout), layout.sizes

    def sum_bins(values: np.ndarray) -> np.ndarray:
        sums = np.bincount(indices, values * (sizes > 0))
        return sums.clip(1e-40 * sums.max())

    # Noise of zero power, or below round-off, has no spectrum of its own.
    noise = np.maximum(trained.noise, 1e-36 * signal.mean() * layout.white_power)
    gains = sum_bins(trained.gains * sizes) / sum_bins(sizes)
    counts = (data.item_count * sum_bins(sizes)).clip(1)
    bins = Bins(sum_bins(energies), sum_bins(signal), sum_bins(noise), gains, counts)
    unit_variance = noise.sum() / layout.white_power.sum()
    # Beyond the bound lies error of the operator, which counts as noise only where σ is small.
    limit = bounds.min() / unit_variance if gains.min() > WEAK_GAIN * gains.max() else np.inf

    is_white = np.ptp(noise) <= 1e-3 * noise.max() and not trained.error.any()
    variance = residual / max(layout.redundancy, 1)
    count = data.item_count * layout.redundancy if is_white and 0 < variance <= bounds[0] else 0
    levels = fit_levels(bins, limit, (variance / unit_variance, count))
    if not is_white:
        white = unit_variance * layout.white_power
        white_bins = bins._replace(noise=sum_bins(white))
        white_levels = fit_levels(white_bins, limit, (0, 0))
        if white_levels.cost < levels.cost - _SIGNIFICANT_COST:
            bins, noise, levels = white_bins, white, white_levels
    _check_signal(bins, levels)
    _check_spectrum(bins, levels, is_gaussian=bounds[0] <= _MAX_GAUSSIAN_RATIO * bounds[1])

    is_significant = levels.excess > levels.noise * bins.noise / 4
    excess = (is_significant * levels.excess / sum_bins(layout.white_power))[indices]
    if abs(math.log(levels.noise / levels.signal)) < _get_tolerance(data.item_count):
        # The more precise of the two levels stands for both.
        is_noisy = (levels.noise * bins.noise > levels.signal * bins.signal).any()
        factor = levels.noise if is_noisy else levels.mean_signal
        levels, noise = levels._replace(signal=factor, noise=factor), trained.noise
    noise = np.maximum(levels.noise * noise + excess * layout.white_power, round_off)
    return DataLevels(float(levels.signal), noise)


def is_like_training(trained: TrainedPowers, levels: DataLevels, item_count: int) -> bool:
    """Return whether `levels` are within the scatter between data sets of `item_count` items."""
    ratio = math.exp(_get_tolerance(item_count))
    old, new = trained.noise * levels.signal, levels.noise
    is_same_ratio = (new <= ratio * old).all() and (old <= ratio * new).all()
    return bool(is_same_ratio) and ratio**-2 < levels.signal < ratio**2


def _get_tolerance(item_count: int) -> float:
    """Return the logarithm of the ratio by which the powers of similar data sets may differ."""
    return 0.35 + 0.6 / math.sqrt(item_count)


def _assign_bins(signal: np.ndarray, layout: ModeLayout) -> np.ndarray:
    """Return the bin of each mode, in order of descending signal-to-noise ratio."""
    ratios = np.log(signal.clip(1e-40 * signal.max()) / layout.white_power.clip(1e-40))
    # Sorting by the sampling error of Π would make the last bins look noisy.
    radius = min(len(signal) // 64, 8)
    keys = np.convolve(np.pad(ratios, radius, "edge"), np.ones(2 * radius + 1), "valid")
    order = np.argsort(np.where(layout.sizes > 0, -keys, np.inf), stable=True)
    count = np.count_nonzero(layout.sizes)
    edges = np.unique(np.round(count * _BIN_EDGES))[1:-1]
    indices = np.empty_like(order)
    indices[order] = np.searchsorted(edges, np.arange(len(order)), "right")
    return indices


def _check_residual(layout: ModeLayout, data: DataEnergies) -> None:
    energies, residual, (bound, _) = data.energies
    if not residual:
        return
    fraction = (residual - 2 * bound * layout.redundancy) / (residual + energies.sum())
    if fraction > _MAX_RESIDUAL_FRACTION:
        raise ValueError(
            f"data do not match the model's operator: {fraction:.0%} of their energy is neither "
            "the data of an image nor noise. Check the geometry, the order of the axes and the "
            "preprocessing, or learn a model for these data."
        )


def _check_signal(bins: Bins, levels: Levels) -> None:
    is_noise = levels.noise > _MAX_NOISE_GROWTH * levels.signal
    is_noise &= 2 * levels.noise * bins.noise.sum() > bins.energies.sum()
    if is_noise and compute_noise_only_cost(bins) < levels.cost + _SIGNIFICANT_COST:
        raise ValueError(
            "data do not match the model's spectra: they have the spectrum of noise, with no "
            "detectable image. Check the order of their entries, or learn a model for these data."
        )


def _check_spectrum(bins: Bins, levels: Levels, is_gaussian: bool) -> None:
    # The first bin holds any constant background, which should count little.
    fraction = levels.excess.sum() / (bins.energies[1:].sum() + bins.energies[0] / 100)
    # The factor 3 leaves room for the sampling error of the noise.
    powers = (bins.energies - 3 * levels.noise * bins.noise) / bins.counts
    is_reversed = len(powers) > 16 and powers[-1] > _MAX_REVERSAL * powers[:8].max() > 0
    # As an image, the unexplained energy would exceed the image itself.
    is_dominant = (2 * levels.excess - bins.energies * (powers > 0)) @ (1 / bins.gains) > 0
    if (fraction > _MAX_EXCESS_FRACTION and is_dominant and not is_gaussian) or is_reversed:
        raise ValueError(
            "data do not match the model's spectra: they have more energy in its weakest modes "
            "than an image and Gaussian noise explain. Check the operator, the "
            "order of the entries and the preprocessing, or learn a model for these data."
        )


def rescale_filter(
    g: np.ndarray, limit: np.ndarray, trained: TrainedPowers, levels: DataLevels, has_pairs: bool
) -> np.ndarray:
    """Return the filter for `levels`, given its `limit` for infinite noise.

    Apart from Bregman iterations, every family's σ²/w is that of `limit` plus a multiple of the
    signal-to-noise ratio. So `g` determines the result, and the family need not be saved.
    """
    image = trained.image.clip(1e-60 * trained.image.max())
    old = (trained.error + trained.noise) / image
    new = (trained.error + levels.noise / levels.signal) / image
    factors = np.sqrt(trained.gains) * np.array([g, limit], float)
    # Where σg is almost 1, w is lost to round-off, and is taken as Δ/Π.
    max_factor = 1 - 1e3 * np.finfo(g.dtype).eps
    odds, limit_odds = 1 / (1 - factors.clip(0, max_factor)) * factors.clip(0, max_factor)
    is_known = (factors[0] < max_factor) & (odds > limit_odds) & (old > 0) & (not has_pairs)
    slopes = np.where(is_known, (odds - limit_odds) * old, 1)

    def compute_factor(noise_ratio: np.ndarray) -> np.ndarray:
        numerator = limit_odds * noise_ratio + slopes
        return numerator / (numerator + noise_ratio)

    return (g * compute_factor(new) / compute_factor(old)).astype(g.dtype)
