"""The risk of a supervised filter whose training spectra differ from the actual ones."""

import jax
import jax.numpy as jnp
from jax import Array
from jaxtyping import Float

from spectralreg._numerics import safe_divide
from spectralreg._record import Record
from spectralreg.analysis.cutoff import is_asymptotic
from spectralreg.analysis.ill_posedness import measure_ill_posedness
from spectralreg.analysis.tails import Hypothesis, compare_faster_decay, fit_tail_decay, safe_log
from spectralreg.theory.families.base import analytic_filter
from spectralreg.theory.families.supervised import Supervised
from spectralreg.theory.risk import risk
from spectralreg.theory.spectra import Spectra, check_spectra


class Mismatch(Record):
    """The result of `mismatch`. κ is the ratio of the trained Δ/Π to the actual one in each mode.

    Attributes:
        risk: the risk of the trained filter on the actual spectra.
        cost: `risk` divided by the risk of the optimal filter.
        worst_cost: the maximum of (1 + κ)²/4κ over the modes, an upper bound on `cost`.
        limiting_cost: (1 − s)κˢ + sκˢ⁻¹ with s = (b − 1)/(2a + b − c), the cost for power laws as
            δ → 0. It is NaN unless κ is the same in all modes, and the tails are power laws.
        predicted_rate: the r of risk ~ δ^r for power laws, as both noise levels decrease in
            proportion. It is negative if the risk grows, and NaN for other tails.
        converges: the `verdict` whether the risk vanishes in that limit, with its `decay`. With
            primes for the training spectra this requires ΣΠ′Δ/Δ′ < ∞, unless K⁺ itself has a
            finite variance. It is "undecided" until the trained filter has cut off.
    """

    risk: Float[Array, "*batch"]
    cost: Float[Array, "*batch"]
    worst_cost: Float[Array, "*batch"]
    limiting_cost: Float[Array, "*batch"]
    predicted_rate: Float[Array, "*batch"]
    converges: Hypothesis


@jax.jit
def mismatch(trained: Spectra, actual: Spectra) -> Mismatch:
    """Evaluate the supervised filter for the spectra `trained` on the spectra `actual`.

    Args:
        trained: the spectra for which the filter is optimal.
        actual: the spectra on which it is evaluated, with the same singular values.

    Returns:
        The risk, its ratio to the minimum risk, and the asymptotic behavior of both.

    Raises:
        TypeError: if `trained` or `actual` is not a `Spectra`.
        ValueError: if `trained` and `actual` have different numbers of modes.

    Examples:
        >>> actual = sr.power_law(64, noise_level=0.01)
        >>> result = sr.mismatch(actual.with_noise_level(0.02), actual)
        >>> print(f"{result.cost:.1f} {result.worst_cost:.4f}")
        1.2 1.5625
    """
    check_spectra(trained, "trained")
    check_spectra(actual, "actual")
    mismatched_risk, min_risk = (
        risk(analytic_filter(Supervised(), spectra), actual).total for spectra in (trained, actual)
    )
    trained_weight, actual_weight = (
        safe_divide(spectra.noise_power, spectra.power) for spectra in (trained, actual)
    )
    kappa = jnp.where(
        trained_weight == actual_weight, 1, safe_divide(trained_weight, actual_weight)
    )
    worst_cost = (kappa + 2 + safe_divide(1.0, kappa)).max(axis=-1) / 4

    sequences = (
        actual.singular_values,
        actual.power,
        actual.noise_power,
        trained.power,
        trained.noise_power,
    )
    log_sequences = [safe_log(sequence) for sequence in jnp.broadcast_arrays(*sequences)]
    a, stretch = measure_ill_posedness(jnp.broadcast_to(sequences[0], log_sequences[0].shape))
    decays = fit_tail_decay(jnp.stack(log_sequences[1:]))
    b, c, b_trained, c_trained = decays.exponent
    are_power_laws = (stretch == 0) & decays.is_power_law.all(axis=0)
    s = ((b - 1) / jnp.maximum(2 * a + b - c, b - 1)).clip(0)
    first_kappa = kappa[..., 0]
    is_uniform = jnp.isclose(kappa, first_kappa[..., None], rtol=1e-4, atol=0).all(axis=-1)
    limiting_cost = jnp.where(
        is_uniform, (1 - s) * first_kappa**s + s * first_kappa ** (s - 1), jnp.nan
    )
    limiting_cost = jnp.where(is_uniform & (s == 1), 1, limiting_cost)
    limiting_cost = jnp.where(are_power_laws, limiting_cost, jnp.nan)

    # The filter cuts off near n = δ^(−2/p), and leaves a bias n^(1−b) and a variance n^(1−q).
    p, q = 2 * a + b_trained - c_trained, b_trained - c_trained + c
    rate = jnp.minimum(2 * (jnp.minimum(b, q) - 1) / p, 2)
    rate = jnp.where(p > 0, rate, jnp.where(c > 2 * a + 1, 2, -jnp.inf))
    log_bounds = (
        safe_log(safe_divide(actual.noise_power, trained_weight)),
        log_sequences[2] - 2 * log_sequences[0],
    )
    bound = compare_faster_decay(1, *jnp.broadcast_arrays(*log_bounds))
    has_untrained_mode = jnp.any((trained.power == 0) & (actual.power > 0), axis=-1)
    sign = jnp.where(has_untrained_mode, -1, bound.sign * is_asymptotic(trained))
    converges = Hypothesis(sign, bound.decay)
    cost = jnp.where(mismatched_risk == min_risk, 1, safe_divide(mismatched_risk, min_risk))
    rate = jnp.where(has_untrained_mode, 0, jnp.where(are_power_laws, rate, jnp.nan))
    return Mismatch(mismatched_risk, cost, worst_cost, limiting_cost, rate, converges)
