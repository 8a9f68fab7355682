"""The test whether an image is in the range of a reconstruction."""

import jax
import jax.numpy as jnp
from jax import Array
from jaxtyping import Bool, Float, Num, Real

from spectralreg._checks import (
    ArrayLike,
    as_array_with_trailing_shape,
    as_finite_array,
    as_nonnegative_array,
)
from spectralreg._numerics import abs_squared
from spectralreg.analysis.cutoff import has_cut_off
from spectralreg.analysis.tails import AsymptoticTestResult, Decay, fit_tail_decay, safe_log

# An image synthesized from coefficients has a round-off error of a few ε in every direction.
_ROUND_OFF_EPSILONS = 100


class RangeCondition(AsymptoticTestResult):
    """The result of `range_condition`: whether Σ |⟨u, uₙ⟩|²/gₙ² < ∞.

    Attributes:
        verdict: "holds" if `terms` decays significantly faster than 1/n, and g has cut off.
            "fails" if it decays significantly more slowly, or if `reachable` is False. Otherwise
            "undecided".
        sign: `verdict` as 1, −1 or 0, which is available under `jit`.
        decay: the power-law fit to `terms`, with its `exponent` and `uncertainty`.
        reachable: whether the image has no component in the null space of K or where g = 0.
        terms: the terms |⟨u, uₙ⟩|²/gₙ² of the series, or 0 where g = 0.
    """

    decay: Decay
    reachable: Bool[Array, "*batch"]
    terms: Float[Array, "*batch modes"]

    @property
    def partial_sums(self) -> Float[Array, "*batch modes"]:
        """The cumulative sums of `terms`. The last is ‖f‖² for the data f that give the image."""
        return jnp.cumsum(self.terms, axis=-1)


def range_condition(
    g: Num[ArrayLike, "*#batch modes"],
    coefficients: Num[ArrayLike, "*#batch modes"],
    *,
    null_power: Real[ArrayLike, "*#batch"] = 0.0,
) -> RangeCondition:
    """Test whether an image is in the range of the reconstruction with the filter `g`.

    The conditions are Σ |⟨u, uₙ⟩|²/gₙ² < ∞ and no component in the null space.

    Args:
        g: the filter.
        coefficients: the image coefficients ⟨u, uₙ⟩. Pass √Π for a typical training image.
        null_power: the squared norm of the image's component in the null space of the operator.

    Returns:
        The verdict, the terms of the series and their fitted decay.

    Raises:
        ValueError: if `g` and `coefficients` have different numbers of modes, an entry is not
            finite, or `null_power` is negative.

    Examples:
        >>> n = np.arange(1.0, 257.0)
        >>> result = sr.range_condition(1 / n, n**-2)
        >>> print(result.verdict, f"{result.decay.exponent:.1f}")
        holds 2.0
    """
    g = jnp.atleast_1d(as_finite_array(g, "g"))
    coefficients = as_array_with_trailing_shape(coefficients, g.shape[-1:], "coefficients")
    null_power = as_nonnegative_array(null_power, "null_power")
    return _evaluate_range_condition(g, coefficients, null_power)


@jax.jit
def _evaluate_range_condition(g: Array, coefficients: Array, null_power: Array) -> RangeCondition:
    is_nonzero = g != 0
    divisor = jnp.where(is_nonzero, g, 1)
    log_terms = jnp.where(is_nonzero, 2 * (safe_log(coefficients) - safe_log(divisor)), -jnp.inf)
    decay = fit_tail_decay(log_terms)

    energy = abs_squared(coefficients)
    unreachable_energy = jnp.where(is_nonzero, 0, energy).sum(axis=-1) + null_power
    tolerance = (_ROUND_OFF_EPSILONS * jnp.finfo(energy.dtype).eps) ** 2
    is_reachable = unreachable_energy <= tolerance * energy.sum(axis=-1)
    terms = jnp.where(is_nonzero, abs_squared(coefficients / divisor), 0)
    # A later cutoff would increase the terms, so it can only overturn "holds".
    max_sign = jnp.where(has_cut_off(g), 1, 0)
    sign = jnp.where(is_reachable, jnp.minimum(decay.compare_exponent(1), max_sign), -1)
    return RangeCondition(sign, decay, is_reachable, terms)
