"""The excess risk of a supervised filter learned from finitely many zero-mean Gaussian images.

The `estimator` is "plug-in" with Δ known, as in `learn`; "plug-in, both" with Δ estimated from as
many noise samples as there are images; or "least-squares" on pairs.
"""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Float, Int, PRNGKeyArray, Real

from spectralreg._checks import (
    ArrayLike,
    as_nonnegative_array,
    as_positive_integer,
    as_positive_scalar,
    is_traced,
    validate_choice,
)
from spectralreg._gradients import forbid_gradient
from spectralreg._numerics import abs_squared, safe_divide
from spectralreg._record import Record
from spectralreg.theory.families.base import analytic_filter
from spectralreg.theory.families.supervised import Supervised, compute_least_squares_filter
from spectralreg.theory.risk import risk
from spectralreg.theory.samples import sample
from spectralreg.theory.spectra import Spectra, check_spectra

ESTIMATORS = ("plug-in", "plug-in, both", "least-squares")
# sinh maps these nodes to standard deviations of log W, so that they cover its tails.
_QUADRATURE_NODES = np.linspace(-5, 5, 513)


class Generalization(Record):
    """The result of `generalization`: the excess risk of a filter over random training sets.

    Attributes:
        least_risk: the risk of the optimal filter, to which the excess is added.
        expected: the exact mean of the excess risk.
        simulated: the mean of `trials`.
        standard_error: the standard error of `simulated`. For least squares on fewer than five
            images the variance is infinite, and this value is not meaningful.
        trials: the excess risk for each simulated training set.
    """

    least_risk: Float[Array, "*batch"]
    expected: Float[Array, "*batch"]
    simulated: Float[Array, "*batch"]
    standard_error: Float[Array, "*batch"]
    trials: Float[Array, "*batch trials"]

    def quantile(
        self, level: Real[ArrayLike, "*levels"]
    ) -> tuple[Float[Array, "*levels_and_batch"], Float[Array, "*levels_and_batch"]]:
        """Estimate a quantile of the excess risk from `trials`.

        Args:
            level: the fraction in [0, 1] of training sets whose excess risk is below the quantile.
                A vector adds a leading axis to the results.

        Returns:
            The quantile and its standard error.
        """
        level = jnp.asarray(level)
        level_error = jnp.sqrt(level * (1 - level) / self.trials.shape[-1])
        low, quantile, high = (
            jnp.quantile(self.trials, (level + side * level_error).clip(0, 1), axis=-1)
            for side in (-1, 0, 1)
        )
        return quantile, (high - low) / 2


def excess_risk(
    spectra: Spectra, count: Real[ArrayLike, "*counts"], estimator: str = "plug-in"
) -> Float[Array, "*counts_and_batch"]:
    """Return the exact expected excess risk of a supervised filter trained on `count` images.

    The excess is the difference from the risk of the optimal filter. The images and the noise are
    assumed independent and Gaussian with mean zero.

    Args:
        spectra: the true σ, Π and Δ.
        count: the number of training images, at least 1. The axes of an array precede the batch
            axes of `spectra` in the result.
        estimator: "plug-in" with Δ known, as in `learn`; "plug-in, both" with Δ estimated from
            `count` noise samples; or "least-squares" on pairs.

    Returns:
        The expected excess risk. For "least-squares" it is infinite below three images.

    Raises:
        ValueError: if `count` is below 1 or not finite, or `estimator` is unknown.

    Examples:
        >>> spectra = sr.Spectra(np.array([1.0]), power=2.0, noise_power=2.0)
        >>> print(sr.excess_risk(spectra, np.array([2, 4, 6]), "least-squares"))
        [ inf 0.5  0.25]
    """
    check_spectra(spectra)
    count = as_nonnegative_array(count, "count").astype(spectra.power.dtype)
    if not is_traced(count) and np.any(np.asarray(count) < 1):
        raise ValueError(f"count must be at least 1, got {np.asarray(count).min():g}.")
    return _compute_excess_risk(spectra, count, validate_choice(estimator, ESTIMATORS, "estimator"))


@partial(jax.jit, static_argnames="estimator")
def _compute_excess_risk(spectra: Spectra, count: Array, estimator: str) -> Array:
    if count.ndim:
        return jax.lax.map(lambda item: _compute_excess_risk(spectra, item, estimator), count)
    g = analytic_filter(Supervised(), spectra)
    min_mode_risk = risk(g, spectra).per_mode
    if estimator == "least-squares":
        return safe_divide(min_mode_risk.sum(axis=-1), count - 2)

    # W is the ratio of the estimated Π/Δ to the true one. Its distribution is χ²/N or F(N, N).
    nodes = jnp.asarray(_QUADRATURE_NODES, g.dtype)
    log_w = (jnp.sqrt(2 / count) * jnp.sinh(nodes)).clip(-80, 40)
    if estimator == "plug-in":
        log_density = count / 2 * (log_w - jnp.expm1(log_w))
    else:
        log_density = -count * jnp.log1p(2 * jnp.sinh(log_w / 4) ** 2)
    weights = jax.nn.softmax(log_density + jnp.log(jnp.cosh(nodes)))
    # A mode with the risk r and ρ = σ²Π/Δ adds rρ(W − 1)²/(1 + ρW)². This is computed from the
    # signal and noise fractions of the data power, which stay finite as ρ → ∞.
    signal_fraction = spectra.singular_values * g
    noise_fraction = jnp.where(
        spectra.power > 0, min_mode_risk / jnp.where(spectra.power > 0, spectra.power, 1), 1
    )

    def compute_node_excess(log_w: Array) -> Array:
        divisor = noise_fraction + signal_fraction * jnp.exp(log_w)
        terms = min_mode_risk / divisor * signal_fraction * (noise_fraction / divisor)
        return terms.sum(axis=-1) * jnp.expm1(log_w) ** 2

    return (jnp.moveaxis(jax.lax.map(compute_node_excess, log_w), 0, -1) * weights).sum(axis=-1)


def images_needed(
    spectra: Spectra, share: Real[ArrayLike, ""], estimator: str = "plug-in"
) -> Int[Array, "*batch"]:
    """Return the minimum number of training images for a given relative excess risk.

    The result holds for independent Gaussian images. Real images vary more, and slices of one scan
    vary less.

    Args:
        spectra: the true σ, Π and Δ.
        share: the maximum expected excess risk, as a fraction of the risk of the optimal filter.
        estimator: "plug-in", "plug-in, both" or "least-squares", as in `excess_risk`.

    Returns:
        The number of images, at most 2³⁰.

    Raises:
        TypeError: if `spectra` or `share` is differentiated.
        ValueError: if `share` is not a positive scalar, or `estimator` is unknown.

    Examples:
        >>> print(sr.images_needed(sr.power_law(8), share=0.03, estimator="least-squares"))
        36
    """
    check_spectra(spectra)
    arguments = forbid_gradient(
        (spectra, as_positive_scalar(share, "share")),
        "images_needed has no gradient, because it returns an integer. Differentiate excess_risk.",
    )
    return _find_min_image_count(*arguments, validate_choice(estimator, ESTIMATORS, "estimator"))


@partial(jax.jit, static_argnames="estimator")
def _find_min_image_count(spectra: Spectra, fraction: Array, estimator: str) -> Array:
    if spectra.power.ndim > 1:
        return jax.vmap(lambda item: _find_min_image_count(item, fraction, estimator))(spectra)
    max_excess = fraction * risk(analytic_filter(Supervised(), spectra), spectra).total

    def bisect_count(bit: Array, count: Array) -> Array:
        trial_count = count - (2**29 >> bit)
        excess = _compute_excess_risk(spectra, trial_count.astype(max_excess.dtype), estimator)
        return jnp.where(excess <= max_excess, trial_count, count)

    return jax.lax.fori_loop(0, 30, bisect_count, jnp.asarray(2**30))


@partial(jax.jit, static_argnames=("count", "estimator", "trials"))
def generalization(
    key: PRNGKeyArray,
    spectra: Spectra,
    count: int,
    estimator: str = "plug-in",
    *,
    trials: int = 1000,
) -> Generalization:
    """Simulate training on `count` Gaussian images, and compare the excess risk with its formula.

    Args:
        key: the random key.
        spectra: the true σ, Π and Δ.
        count: the number of images in each training set.
        estimator: "plug-in", "plug-in, both" or "least-squares", as in `excess_risk`.
        trials: the number of independent training sets.

    Returns:
        The exact and the simulated excess risk.

    Raises:
        ValueError: if `count` or `trials` is not a positive integer, or `estimator` is unknown.

    Examples:
        >>> spectra = sr.Spectra(np.array([1.0]), power=2.0, noise_power=2.0)
        >>> result = sr.generalization(jax.random.key(0), spectra, 12, "least-squares", trials=500)
        >>> print(f"{result.expected:.1f} {result.simulated:.1f}")
        0.1 0.1
    """
    expected = excess_risk(spectra, count, estimator)
    optimal_filter = analytic_filter(Supervised(), spectra)
    sigma = spectra.singular_values

    def simulate_excess(key: Array) -> Array:
        samples = sample(key, spectra, count)
        empirical = samples.spectra
        if estimator == "least-squares":
            cross_power = (samples.signal * samples.noise).mean(axis=-2)
            g = compute_least_squares_filter(empirical, cross_power)
        else:
            noise_power = spectra.noise_power if estimator == "plug-in" else empirical.noise_power
            g = analytic_filter(Supervised(), Spectra(sigma, empirical.power, noise_power))
        error = g - optimal_filter
        return (
            abs_squared(sigma * error) * spectra.power + error * (error * spectra.noise_power)
        ).sum(-1)

    keys = jax.random.split(key, as_positive_integer(trials, "trials"))
    trial_excesses = jnp.moveaxis(jax.lax.map(simulate_excess, keys), 0, -1)
    standard_error = trial_excesses.std(axis=-1, ddof=1) / trials**0.5
    return Generalization(
        risk(optimal_filter, spectra).total,
        expected,
        trial_excesses.mean(axis=-1),
        standard_error,
        trial_excesses,
    )
