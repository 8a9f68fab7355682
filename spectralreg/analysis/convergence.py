"""The measured and the predicted rate of the risk as the noise level tends to zero."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Bool, Float, Real

from spectralreg._checks import ArrayLike, as_nonnegative_array
from spectralreg._numerics import replace_nonpositive
from spectralreg._record import Record
from spectralreg.analysis.ill_posedness import measure_ill_posedness
from spectralreg.analysis.tails import fit_line, fit_tail_decay, safe_log
from spectralreg.theory.families.base import Family, analytic_filter, check_family
from spectralreg.theory.risk import risk
from spectralreg.theory.spectra import Spectra, check_spectra

_MAX_TRUNCATED_FRACTION = 0.03
# Exponential decay is faster than this power law, at which `Family.rate` is evaluated for it.
_SEVERE_OPERATOR_DECAY = 1e6
# An exponential's late exponent exceeds its mean exponent by more than this factor.
_MIN_EXPONENT_GROWTH = 1.15


class Convergence(Record):
    """The result of `convergence`: the risk of a family that is retrained at each noise level.

    A rate is the exponent r in risk ~ δ^r. If σ ~ exp(−γnᵖ) and Π ~ n^−b, the risk is no power of
    δ: both rates are NaN, and `logarithmic_rate` replaces them.

    Attributes:
        measured_rate: the log-log slope of `risk` over the lowest decade of `resolved` levels, or
            over the lowest two of them. It is NaN if fewer than two are resolved, in which case
            more modes are needed.
        predicted_rate: `family.rate` for the power laws fitted to the tails of σ, Π and Δ. It is 0
            if the risk does not vanish, and NaN if no rate is known or a tail is no power law.
        logarithmic_rate: the s = (b − 1)/p in risk ~ ln(1/δ)^−s. It is 0 if the risk does not
            vanish, and NaN unless σ decays exponentially.
        converges: whether the fitted tails predict that the risk vanishes.
        noise_levels: the levels δ.
        risk: the risk at each level. It excludes the null-space energy, because the limit is K⁺f.
        bias: the part of `risk` that is not due to the noise in the data.
        resolved: whether the modes beyond the last would add at most 3% to the risk at each level.
            At lower levels the problem is effectively finite-dimensional, and its rate of 2 is a
            truncation artifact.
    """

    measured_rate: Float[Array, "*batch"]
    predicted_rate: Float[Array, "*batch"]
    logarithmic_rate: Float[Array, "*batch"]
    converges: Bool[Array, "*batch"]
    noise_levels: Float[Array, "*batch levels"]
    risk: Float[Array, "*batch levels"]
    bias: Float[Array, "*batch levels"]
    resolved: Bool[Array, "*batch levels"]


def convergence(
    family: Family, spectra: Spectra, noise_levels: Real[ArrayLike, " levels"] | None = None
) -> Convergence:
    """Evaluate the risk of `family` as δ → 0, at a fixed relative noise spectrum Δ/δ².

    Args:
        family: the family whose closed form is evaluated at each level.
        spectra: σ, Π and Δ. Its own noise level is ignored.
        noise_levels: at least two levels δ. The default is 29 logarithmically spaced levels, from
            1e-1 to 1e-8 times the largest data amplitude σ√Π.

    Returns:
        The risk at each level, with the measured and the predicted rate.

    Raises:
        TypeError: if `family` is not a `Family` instance, or `spectra` is not a `Spectra`.
        ValueError: if `noise_levels` is not a vector of at least two finite, nonnegative entries.

    Examples:
        >>> spectra = sr.power_law(4096, operator_decay=1.0, power_decay=2.0)
        >>> result = sr.convergence(sr.Supervised(), spectra)
        >>> print(f"{result.measured_rate:.1f} {result.predicted_rate:.1f}")
        0.5 0.5
        >>> n = np.arange(1.0, 129)
        >>> result = sr.convergence(sr.Supervised(), sr.Spectra(np.exp(-0.2 * n), n**-3, 1.0))
        >>> print(result.predicted_rate, f"{result.logarithmic_rate:.1f}")
        nan 2.0
    """
    check_family(family)
    check_spectra(spectra)
    if noise_levels is not None:
        noise_levels = as_nonnegative_array(noise_levels, "noise_levels")
        if noise_levels.ndim != 1 or len(noise_levels) < 2:
            raise ValueError(
                "noise_levels must be a vector of at least 2 entries to estimate a rate, "
                f"got shape {noise_levels.shape}."
            )
    return _compute_convergence(family, spectra, noise_levels)


@jax.jit
def _compute_convergence(family: Family, spectra: Spectra, levels: Array | None) -> Convergence:
    if spectra.power.ndim > 1:
        return jax.vmap(lambda problem: _compute_convergence(family, problem, levels))(spectra)
    sigma, power = spectra.singular_values, spectra.power
    if levels is None:
        amplitude = jnp.exp(jnp.max(safe_log(sigma) + safe_log(power) / 2))
        levels = amplitude * np.logspace(-1, -8, 29, dtype=power.dtype)
    levels = levels.astype(power.dtype)
    unit_noise_spectra = Spectra(sigma, power, spectra.noise_power).with_noise_level(1.0)

    def compute_level_risk(level: Array) -> tuple[Array, Array, Array]:
        level_spectra = unit_noise_spectra.with_noise_level(level)
        g = analytic_filter(family, level_spectra)
        result, variances = risk(g, level_spectra), g * (g * level_spectra.noise_power)
        return result.total, result.bias, variances[-spectra.modes // 16 :].mean()

    risks, biases, tail_variances = jax.lax.map(compute_level_risk, levels)
    a, stretch = measure_ill_posedness(sigma)
    decays = fit_tail_decay(safe_log(jnp.stack([power, unit_noise_spectra.noise_power])))
    b, c = decays.exponent
    # If Π or Δ decays exponentially too, the risk can be a power of δ again.
    is_exponential = (decays.limit_exponent == jnp.inf) & (
        decays.late_exponent > _MIN_EXPONENT_GROWTH * abs(decays.exponent)
    )
    is_logarithmic = (stretch > 0) & ~(is_exponential | (decays.exponent == jnp.inf)).any()
    rate = family.rate(jnp.where(is_logarithmic, _SEVERE_OPERATOR_DECAY, a), b, c)
    rate = jnp.where(jnp.isnan(a + b + c), jnp.nan, rate)
    has_power = jnp.all(power > 0)
    predicted_rate = jnp.where((stretch == 0) & decays.is_power_law.all(), rate, jnp.nan)
    predicted_rate, rate = (jnp.where(has_power, value, 0) for value in (predicted_rate, rate))
    logarithmic_rate = jnp.where(rate > 0, (b - 1) / replace_nonpositive(stretch), rate)

    # The energy beyond the last mode is extrapolated from the last octave and the decay b of Π.
    octave_energy = power[spectra.modes // 2 :].sum()
    truncated_risk = jnp.where(b > 1, octave_energy / (2 ** (b - 1) - 1), jnp.inf)
    # If the filter has not cut off yet, doubling the modes would add this much variance.
    truncated_risk = jnp.maximum(truncated_risk, spectra.modes * tail_variances)
    is_resolved = (truncated_risk <= _MAX_TRUNCATED_FRACTION * risks) & (levels > 0)
    sorted_levels = jnp.sort(jnp.where(is_resolved, jax.lax.stop_gradient(levels), jnp.inf))
    is_fitted = is_resolved & (levels <= jnp.maximum(10.01 * sorted_levels[0], sorted_levels[1]))
    measured_rate, _ = fit_line(safe_log(levels), safe_log(risks), is_fitted)
    return Convergence(
        measured_rate=jnp.where(is_logarithmic, jnp.nan, measured_rate),
        predicted_rate=predicted_rate,
        logarithmic_rate=jnp.where(is_logarithmic, logarithmic_rate, jnp.nan),
        converges=rate > 0,
        noise_levels=levels,
        risk=risks,
        bias=biases,
        resolved=is_resolved,
    )
