"""Learn a filter in the singular basis of an operator."""

from functools import partial

import jax
import jax.numpy as jnp
from jax import Array

from spectralreg._numerics import abs_squared, flatten_batch
from spectralreg.learning.blind import estimate_spectra
from spectralreg.learning.filter_rule import FilterRule
from spectralreg.learning.moments import Moments, Summary, summarize_pairs
from spectralreg.learning.shrinkage import estimate_shrinkage
from spectralreg.learning.training_set import Pairs, TrainingSet, store_pairs
from spectralreg.models.round_off import apply_round_off_floor
from spectralreg.models.spectral import SpectralModel
from spectralreg.operators.operator import Operator
from spectralreg.theory.samples import Samples
from spectralreg.theory.spectra import Spectra


def learn_spectral_model(
    operator: Operator, training: TrainingSet, rule: FilterRule
) -> SpectralModel:
    if training.images is None:
        return _learn_from_data(operator, training, rule)
    pairs = training.iterate_pairs(operator)
    if rule.needs_samples:
        pairs = store_pairs(pairs)
    summary, moments, spectra = measure_training_set(operator, training, pairs)
    spectra = apply_round_off_floor(spectra, None if summary.means is None else summary.means[1])

    if rule.needs_samples:
        batches = [
            _compute_coefficients(operator, *pair) for pair in training.add_noise(operator, pairs)
        ]
        samples = Samples(operator.singular_values, *training.join_samples(batches))
        g = rule.fit_samples(samples, operator.groups)
    elif moments.cross_power is None:
        g = rule.fit_moments(spectra, None, 0)
    else:
        sample_counts = (summary.count - training.subtract_mean) * _count_group_members(operator)
        power, _, error_power, cross_power = _pool_moments(operator, summary.moments)
        shrinkage = operator.pool(
            estimate_shrinkage(power, error_power, cross_power, sample_counts)
        )
        g = rule.fit_moments(spectra, moments.cross_power, shrinkage)
    parts = operator, g, spectra, moments.cross_power, summary.means
    return SpectralModel(
        *parts, noise=training.noise, filter_limit=rule.compute_filter_limit(spectra)
    )


def measure_training_set(
    operator: Operator, training: TrainingSet, pairs: Pairs, requires_contrast: bool = True
) -> tuple[Summary, Moments, Spectra]:
    """Return the statistics of `pairs`, their smoothed and pooled moments, and the spectra."""
    is_fine, noise = (
        training.oversampling > 1 and not operator.has_orthonormal_images,
        training.noise,
    )
    measure_moments = _measure_fine_moments if is_fine else _measure_moments
    summary = summarize_pairs(
        operator, measure_moments, pairs, noise, training.subtract_mean, requires_contrast
    )
    moments = _pool_moments(operator, summary.moments.smooth(training.smoothing))
    noise_power = 0 if moments.error_power is None else moments.error_power
    if noise is not None and summary.noise_variance is not None:
        noise_power += operator.pool(noise.power(operator, summary.noise_variance))
    spectra = Spectra(operator.singular_values, moments.power, noise_power, moments.null_power)
    return summary, moments, spectra


def _pool_moments(operator: Operator, moments: Moments) -> Moments:
    return jax.tree.map(lambda values: operator.pool(values) if values.ndim else values, moments)


def _learn_from_data(operator: Operator, training: TrainingSet, rule: FilterRule) -> SpectralModel:
    if rule.needs_samples:
        raise ValueError(
            f'method="gradient-descent" trains {type(rule.family).__name__} on images, got '
            "images=None. Pass images, or use the default method."
        )
    spectra, noise = estimate_spectra(operator, training.data, training.noise)
    g, limit = rule.fit_moments(spectra, None, 0), rule.compute_filter_limit(spectra)
    return SpectralModel(operator, g, spectra, noise=noise, filter_limit=limit)


def _count_group_members(operator: Operator) -> Array:
    if operator.groups is None:
        return jnp.ones_like(operator.singular_values)
    counts = jnp.bincount(operator.groups, length=operator.modes)[operator.groups]
    return counts.astype(operator.singular_values.dtype)


def _compute_coefficients(
    operator: Operator, images: Array, data: Array, is_fine: bool = False
) -> tuple[Array, Array]:
    """Return x = ⟨u, uₙ⟩ and e = ⟨f − Ku, vₙ⟩.

    `is_fine` declares that the uₙ are functions and `data` noise-free. They then give x for the
    fine image, including the detail that its pixel means `images` lack.
    """
    signal, measured = operator.image_coefficients(images), operator.data_coefficients(data)
    sigma = operator.singular_values
    if is_fine:
        signal = jnp.where(sigma >= operator.reliability_threshold, measured / sigma, signal)
    return signal, measured - sigma * signal


@jax.jit(static_argnames="is_fine")
def _measure_moments(
    operator: Operator, images: Array, data: Array | None, is_fine: bool = False
) -> Moments:
    if data is None:
        signal, error = operator.image_coefficients(images), None
    else:
        signal, error = _compute_coefficients(operator, images, data, is_fine)
    null_power = jnp.zeros((), signal.real.dtype)
    if operator.may_have_null_space:
        null_part = flatten_batch(images - operator.image_from(signal))
        null_power = abs_squared(null_part).sum(axis=1).mean()
    return Moments.from_coefficients(signal, error, null_power)


_measure_fine_moments = partial(_measure_moments, is_fine=True)
