"""Learn the window of FBP, which needs no SVD.

A detector frequency is a ring in the image's Fourier plane, so rings replace modes. The plain FBP
is the measurement, σ is 1, and Δ and Γ describe all of FBP's error: noise, streaks and blur.
"""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from spectralreg.learning.filter_rule import FilterRule
from spectralreg.learning.moments import Moments, summarize_pairs
from spectralreg.learning.training_set import TrainingSet, store_pairs
from spectralreg.models.rings import compute_fbp_coefficients, compute_ring_indices
from spectralreg.models.window import WindowModel
from spectralreg.operators.tomography.projector import Projector
from spectralreg.theory.samples import Samples
from spectralreg.theory.spectra import Spectra


def learn_window_model(geometry: Projector, training: TrainingSet, rule: FilterRule) -> WindowModel:
    if training.images is None:
        raise ValueError(
            "The window of FBP is learned from images, got images=None. Pass images, such as "
            "those of ellipses()."
        )
    # A ring averages many frequencies, so one noise realization per image suffices.
    pairs = training.add_noise(geometry, training.iterate_pairs(geometry))
    if rule.needs_samples:
        pairs = store_pairs(pairs)
    summary = summarize_pairs(geometry, _measure_moments, pairs, None, training.subtract_mean)
    power, null_power, error_power, cross_power = summary.moments.smooth(training.smoothing)
    spectra = Spectra(1, power, 0 if error_power is None else error_power, null_power)
    if rule.needs_samples:
        batches = [compute_fbp_coefficients(geometry, *pair) for pair in pairs]
        window = _fit_rings(geometry, rule, *training.join_samples(batches))
    else:
        # The average over a ring leaves Γ little sampling error, so it needs no shrinkage.
        window = rule.fit_moments(spectra, cross_power, 1)
    parts = geometry, window, spectra, cross_power, summary.means
    return WindowModel(
        *parts, noise=training.noise, filter_limit=rule.compute_filter_limit(spectra)
    )


@jax.jit
def _measure_moments(geometry: Projector, images: Array, data: Array | None) -> Moments:
    rings, ring_count = compute_ring_indices(geometry)
    signal, error = compute_fbp_coefficients(geometry, images, data)
    per_frequency = Moments.from_coefficients(signal, error, signal.real[0])
    sums = jax.tree.map(
        lambda values: jax.ops.segment_sum(values, rings, ring_count + 1), per_frequency
    )
    return jax.tree.map(lambda values: values[:-1], sums)._replace(null_power=sums.power[-1])


def _fit_rings(geometry: Projector, rule: FilterRule, signal: Array, error: Array) -> Array:
    rings, ring_count = compute_ring_indices(geometry)
    frequency_indices = np.flatnonzero(rings < ring_count)
    rings = rings[frequency_indices]
    # Scaled so that the mean square over a ring is its Π, which is a sum.
    scale = np.sqrt(np.bincount(rings))[rings].astype(signal.real.dtype)
    samples = Samples(
        np.ones_like(scale),
        scale * signal[:, frequency_indices],
        scale * error[:, frequency_indices],
    )
    g = rule.fit_samples(samples, jnp.asarray(np.unique(rings, return_inverse=True)[1]))
    return jnp.zeros(ring_count, g.dtype).at[rings].set(g)
