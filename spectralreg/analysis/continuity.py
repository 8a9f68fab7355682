"""The boundedness of a learned reconstruction, and the hypotheses that guarantee it."""

import jax
import jax.numpy as jnp
from jax import Array
from jaxtyping import Bool, Float

from spectralreg._numerics import safe_divide
from spectralreg.analysis.cutoff import is_asymptotic
from spectralreg.analysis.tails import (
    AsymptoticTestResult,
    Decay,
    Hypothesis,
    compare_faster_decay,
    fit_tail_decay,
    safe_log,
)
from spectralreg.theory.families.base import Family, analytic_filter
from spectralreg.theory.spectra import Spectra, check_spectra


class Continuity(AsymptoticTestResult):
    """The result of `continuity`: whether sup g stays finite as the number of modes grows.

    Attributes:
        verdict: "holds", "fails" or "undecided", or an array of these for a batch.
        sign: `verdict` as 1, −1 or 0, which is available under `jit`.
        norm: sup |g| over the given modes, the operator norm of the reconstruction.
        decay: the power-law fit to whichever of the bounds g ≤ 1/σ and g ≤ σ/w decays faster.
            `verdict` is "holds" if its `exponent` is significantly positive.
    """

    norm: Float[Array, "*batch"]
    decay: Decay


@jax.jit
def continuity(family: Family, spectra: Spectra) -> Continuity:
    """Test whether the reconstruction of `family` is continuous in the infinite-dimensional limit.

    For a compact operator the condition is liminf w/σ > 0. It is tested on the tail of w/σ. The
    verdict is "undecided" if the filter's cutoff lies in that tail or beyond it.

    Args:
        family: the family whose closed form is tested.
        spectra: σ, Π and Δ. With fewer than 32 modes the verdict is "undecided".

    Returns:
        The verdict, the operator norm and the fitted decay.

    Raises:
        TypeError: if `family` is not a `Family` instance, or `spectra` is not a `Spectra`.

    Examples:
        >>> print(sr.continuity(sr.Supervised(), sr.power_law(256)).verdict)
        holds
        >>> print(sr.continuity(sr.Supervised(), sr.power_law(256, noise_decay=4.0)).verdict)
        fails
    """
    norm = abs(analytic_filter(family, spectra)).max(axis=-1)
    sigma, weight = spectra.singular_values, family.weight(spectra)
    bound = compare_faster_decay(0, safe_log(safe_divide(sigma, weight)), -safe_log(sigma))
    return Continuity(bound.sign * is_asymptotic(spectra, weight), norm, bound.decay)


class Assumptions(AsymptoticTestResult):
    """The result of `assumptions`: the four hypotheses of the convergence theorem.

    Attributes:
        verdict: "fails" if any hypothesis fails, "holds" if all hold, and else "undecided".
        sign: `verdict` as −1, 1 or 0, which is available under `jit`.
        noise_level: δ = √(sup Δ), which satisfies the first hypothesis by definition.
        noise_dominates: whether Δ ≥ cδ²Π from some mode on. It has its own `verdict`, and the
            `decay` of Π/Δ on which that is based. It is "undecided" until the supervised filter
            has cut off.
        finite_energy: whether ΣΠ < ∞. It has its own `verdict`, and the `decay` of Π.
        positive_power: whether Π > 0 in every mode.
        constant: the largest c for which Δ ≥ cδ²Π in all given modes.
        norm_bound: 1/(2δ√c), an upper bound on the supervised filter.
    """

    noise_level: Float[Array, "*batch"]
    noise_dominates: Hypothesis
    finite_energy: Hypothesis
    positive_power: Bool[Array, "*batch"]
    constant: Float[Array, "*batch"]
    norm_bound: Float[Array, "*batch"]


@jax.jit
def assumptions(spectra: Spectra) -> Assumptions:
    """Test the four hypotheses under which the supervised filter is a convergent regularization.

    They are δ² = sup Δ, Δ ≥ cδ²Π from some mode on, ΣΠ < ∞, and Π > 0 in every mode.

    Args:
        spectra: σ, Π and Δ. With fewer than 32 modes the asymptotic hypotheses are "undecided".

    Returns:
        The overall verdict, the result for each hypothesis and the bound on the filter.

    Raises:
        TypeError: if `spectra` is not a `Spectra`.

    Examples:
        >>> result = sr.assumptions(sr.power_law(256, power_decay=2.0, noise_level=0.1))
        >>> print(result.verdict, f"{result.norm_bound:.1f}")
        holds 5.0
    """
    check_spectra(spectra)
    weight = safe_divide(spectra.noise_power, spectra.power)
    inverse_weight_decay = fit_tail_decay(safe_log(safe_divide(1.0, weight)))
    power_decay = fit_tail_decay(safe_log(spectra.power))
    noise_dominates = Hypothesis(
        inverse_weight_decay.compare_exponent(0) * is_asymptotic(spectra), inverse_weight_decay
    )
    finite_energy = Hypothesis(power_decay.compare_exponent(1), power_decay)
    has_positive_power = jnp.all(spectra.power > 0, axis=-1)
    min_weight = weight.min(axis=-1)
    min_sign = jnp.minimum(noise_dominates.sign, finite_energy.sign)
    return Assumptions(
        sign=jnp.where(has_positive_power, min_sign, -1),
        noise_level=spectra.noise_level,
        noise_dominates=noise_dominates,
        finite_energy=finite_energy,
        positive_power=has_positive_power,
        constant=safe_divide(min_weight, spectra.noise_power.max(axis=-1)),
        norm_bound=safe_divide(0.5, jnp.sqrt(min_weight)),
    )
