"""The norm and the variance of a reconstruction as the number of modes tends to infinity."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Float, Int

from spectralreg._record import Record
from spectralreg.analysis.continuity import Continuity, continuity
from spectralreg.analysis.cutoff import is_asymptotic
from spectralreg.analysis.tails import Hypothesis, fit_tail_decay, safe_log
from spectralreg.theory.families.base import Family, analytic_filter
from spectralreg.theory.spectra import Spectra


class InfiniteLimit(Record):
    """The result of `infinite_limit`: the reconstruction on the first M modes, as M → ∞.

    Attributes:
        modes: the values of M, in ascending order.
        norm: max |g| over the first M modes.
        variance: Σ g²Δ over the first M modes.
        bounded_norm: the result of `continuity`, whose `verdict` is whether `norm` stays finite.
        bounded_variance: the `verdict` whether `variance` stays finite, with the `decay` of g²Δ.
    """

    modes: Int[Array, " truncations"]
    norm: Float[Array, "*batch truncations"]
    variance: Float[Array, "*batch truncations"]
    bounded_norm: Continuity
    bounded_variance: Hypothesis


@jax.jit
def infinite_limit(family: Family, spectra: Spectra) -> InfiniteLimit:
    """Evaluate the norm and the variance of `family` as the number of modes doubles.

    Args:
        family: the family whose closed form is evaluated.
        spectra: σ, Π and Δ. The number of modes runs from 1 to `spectra.modes`.

    Returns:
        The norm and the variance for each number of modes, with verdicts on their limits. Those
        are "undecided" until the filter has cut off.

    Raises:
        TypeError: if `family` is not a `Family` instance, or `spectra` is not a `Spectra`.

    Examples:
        >>> spectra = sr.power_law(256, operator_decay=0.25, power_decay=1.5, noise_level=0.3)
        >>> limit = sr.infinite_limit(sr.Adversarial(), spectra)
        >>> print(limit.modes[-3:], limit.bounded_variance.verdict)
        [ 64 128 256] fails
    """
    g = abs(analytic_filter(family, spectra))
    mode_variance = g * (g * spectra.noise_power)
    divisors = 2.0 ** np.arange(spectra.modes.bit_length() + 1)
    mode_counts = jnp.asarray(np.unique(np.ceil(spectra.modes / divisors)), int)
    index = jnp.arange(spectra.modes)

    def reduce_prefix(mode_count: Array) -> tuple[Array, Array]:
        mask = index < mode_count
        return jnp.max(g, -1, where=mask, initial=0), jnp.sum(mode_variance, -1, where=mask)

    norm, variance = (
        jnp.moveaxis(values, 0, -1) for values in jax.lax.map(reduce_prefix, mode_counts)
    )
    decay = fit_tail_decay(2 * safe_log(g) + safe_log(spectra.noise_power))
    bounded_variance = Hypothesis(
        decay.compare_exponent(1) * is_asymptotic(spectra, family.weight(spectra)), decay
    )
    return InfiniteLimit(mode_counts, norm, variance, continuity(family, spectra), bounded_variance)
