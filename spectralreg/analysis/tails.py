"""Asymptotic tests of a sequence, based on a power law fitted to its last given terms."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Bool, Float, Int, Shaped
from scipy.special import gammaln

from spectralreg._checks import is_traced
from spectralreg._numerics import replace_nonpositive, safe_sqrt
from spectralreg._record import Record

_BIN_COUNT = 12
_MIN_MODE_COUNT = 32
_TAIL_START_FRACTION = 1 / 16
_STANDARD_ERROR_FACTOR = 3
# A change of the local exponent is significant beyond this many standard errors, plus round-off.
_DRIFT_STANDARD_ERRORS, _MIN_DRIFT = 5, 0.003


class Decay(Record):
    """A power law n^−q fitted to the tail of a sequence.

    Attributes:
        exponent: q, fitted to the last 15/16 of the modes. It is ∞ for a tail of zeros, and NaN
            for fewer than 32 modes.
        uncertainty: three standard errors of the fit, plus the 1/ln n by which a logarithmic
            factor would shift `exponent`.
        late_exponent: q fitted to the last 3/4 of the modes. It differs from `exponent` if the
            log-log slope is still changing.
        limit_exponent: the local exponent, extrapolated from the three thirds of the logarithmic
            tail. It is ±∞ if it changes at an increasing rate, as for an exponential factor.
    """

    exponent: Float[Array, "*batch"]
    uncertainty: Float[Array, "*batch"]
    late_exponent: Float[Array, "*batch"]
    limit_exponent: Float[Array, "*batch"]

    @property
    def is_power_law(self) -> Bool[Array, "*batch"]:
        """Whether `limit_exponent` is within `uncertainty` of `exponent`, or the tail is zero."""
        is_within_uncertainty = abs(self.limit_exponent - self.exponent) <= self.uncertainty
        return is_within_uncertainty | (self.exponent == jnp.inf)

    def compare_exponent(self, threshold: float) -> Int[Array, "*batch"]:
        """Return 1 if `exponent` is significantly above `threshold`, −1 if below, and else 0.

        The difference is significant if it exceeds `uncertainty`, and `late_exponent` and
        `limit_exponent` are on the same side of `threshold`.
        """
        margin = self.exponent - threshold
        later_margins = jnp.stack([self.late_exponent, self.limit_exponent]) - threshold
        is_above = (margin > self.uncertainty) & (later_margins > 0).all(axis=0)
        is_below = (margin < -self.uncertainty) & (later_margins < 0).all(axis=0)
        return jnp.where(is_above, 1, jnp.where(is_below, -1, 0))


class AsymptoticTestResult(Record):
    """A three-valued test result, because finitely many modes do not always determine a limit.

    Attributes:
        sign: 1, −1 or 0 for "holds", "fails" and "undecided". Unlike `verdict`, it is available
            under `jit`.
    """

    sign: Int[Array, "*batch"]

    @property
    def verdict(self) -> str | Shaped[np.ndarray, "*batch"]:
        """One of "holds", "fails" and "undecided", or an array of them for a batch."""
        verdicts = np.array(["fails", "undecided", "holds"])[np.asarray(self.sign) + 1]
        return verdicts if verdicts.ndim else str(verdicts)

    def _get_repr_fields(self) -> list[str]:
        return (
            super()._get_repr_fields()
            if is_traced(self)
            else ["verdict", *super()._get_repr_fields()[1:]]
        )


class Hypothesis(AsymptoticTestResult):
    """The test result for one asymptotic statement.

    Attributes:
        decay: the power-law fit on which `verdict` is based.
    """

    decay: Decay


def safe_log(values: Array) -> Array:
    """Return log |values|, which is −∞ at zero and has a finite gradient there."""
    is_nonzero = values != 0
    return jnp.where(is_nonzero, jnp.log(abs(jnp.where(is_nonzero, values, 1))), -jnp.inf)


@jax.jit
def fit_tail_decay(log_terms: Array) -> Decay:
    """Fit a power law to a sequence, given as its logarithms `log_terms` to avoid overflow.

    The terms are averaged in bins of equal logarithmic width. For a sequence that is noisy or has
    zeros, the fit therefore follows its partial sums, which determine whether the series converges.
    """
    mode_count = log_terms.shape[-1]
    if mode_count < _MIN_MODE_COUNT:
        undefined = jnp.full(log_terms.shape[:-1], jnp.nan, log_terms.dtype)
        return Decay(undefined, undefined, undefined, undefined)

    edges = np.geomspace(mode_count * _TAIL_START_FRACTION, mode_count, _BIN_COUNT + 1)
    edges = np.unique(edges.round().astype(int))
    log_n = jnp.log(jnp.arange(1, mode_count + 1, dtype=log_terms.dtype))
    centers = jnp.asarray(np.diff(gammaln(edges + 1)) / np.diff(edges), log_terms.dtype)

    def refine_slope(slope: Array, _: None) -> tuple[Array, tuple[Array, ...]]:
        detrended = log_terms - slope[..., None] * log_n
        log_means = _compute_bin_log_means(detrended, edges)
        correction, standard_error = fit_line(centers, log_means, jnp.isfinite(log_means))
        return slope + jnp.nan_to_num(correction), (slope, log_means, standard_error)

    # The mean of n^−q over a bin is not its value at the center. Dividing by the first estimate
    # before averaging makes the second exact for a pure power law.
    initial_slope = jnp.zeros(log_terms.shape[:-1], log_terms.dtype)
    slope, passes = jax.lax.scan(refine_slope, initial_slope, length=2)
    trend, log_means, standard_error = (values[-1] for values in passes)

    is_finite, late_bins = jnp.isfinite(log_means), slice(len(centers) // 2, None)
    slope_change = jnp.nan_to_num(
        fit_line(centers[late_bins], log_means[..., late_bins], is_finite[..., late_bins])[0]
    )
    uncertainty = _STANDARD_ERROR_FACTOR * standard_error + 1 / centers.mean()
    has_nonfinite_tail = ~is_finite[..., -1]
    exponent = jnp.where(has_nonfinite_tail, -log_means[..., -1], -slope)
    detrended = jax.lax.stop_gradient(log_terms - trend[..., None] * log_n)
    variances = _estimate_log_mean_variances(detrended, jax.lax.stop_gradient(log_means), edges)
    limit_slope, has_drift = _extrapolate_slope(centers, log_means, variances)
    return Decay(
        exponent,
        jnp.where(has_nonfinite_tail, 0, uncertainty),
        exponent - slope_change,
        jnp.where(has_drift & ~has_nonfinite_tail, -trend - limit_slope, exponent),
    )


def compare_faster_decay(threshold: float, *log_terms: Array) -> Hypothesis:
    """Test whether either of two `log_terms` decays with an exponent above `threshold`."""
    decays = fit_tail_decay(jnp.stack(log_terms))
    signs = decays.compare_exponent(threshold)
    is_first_faster = jnp.where(
        signs[0] == signs[1], decays.exponent[0] > decays.exponent[1], signs[0] > signs[1]
    )
    decay = jax.tree.map(lambda values: jnp.where(is_first_faster, *values), decays)
    return Hypothesis(signs.max(axis=0), decay)


def fit_line(x: Array, y: Array, mask: Array) -> tuple[Array, Array]:
    """Return the least-squares slope of `y` against `x` on the last axis, and its standard error.

    Only points where `mask` is True are used. The slope is NaN for fewer than two points, and the
    standard error is ∞ for fewer than three.
    """
    point_count = mask.sum(axis=-1).astype(x.dtype)

    def subtract_mean(values: Array) -> Array:
        values = jnp.where(mask, values, 0)
        return jnp.where(mask, values - (values.sum(axis=-1) / point_count.clip(1))[..., None], 0)

    x, y = subtract_mean(x), subtract_mean(y)
    sum_of_squares = replace_nonpositive((x**2).sum(axis=-1))
    slope = (x * y).sum(axis=-1) / sum_of_squares
    residual_variance = ((y - slope[..., None] * x) ** 2).sum(axis=-1) / (point_count - 2).clip(1)
    standard_error = safe_sqrt(residual_variance / sum_of_squares)
    slope = jnp.where(point_count > 1, slope, jnp.nan)
    return slope, jnp.where(point_count > 2, standard_error, jnp.inf)


def _extrapolate_slope(x: Array, y: Array, variances: Array) -> tuple[Array, Array]:
    """Return the limit of the slope of `y` against `x`, and whether that slope changes at all.

    The slopes in three consecutive windows are extrapolated by Aitken's method.
    """
    window_size = len(x) // 3
    x, y, variances = (
        values[..., -3 * window_size :].reshape(*values.shape[:-1], 3, window_size)
        for values in (x, y, variances)
    )
    x = x - x.mean(axis=-1, keepdims=True)
    weights = x / (x**2).sum(axis=-1, keepdims=True)
    slopes = (weights * jnp.where(jnp.isfinite(y), y, 0)).sum(axis=-1)
    first_change, last_change = jnp.moveaxis(jnp.diff(slopes), -1, 0)
    standard_error = jnp.sqrt((weights**2 * variances)[..., 1:, :].sum(axis=(-2, -1)))
    has_drift = abs(last_change) > _DRIFT_STANDARD_ERRORS * standard_error + _MIN_DRIFT
    deceleration = jnp.sign(last_change) * (first_change - last_change)
    remainder = last_change * abs(last_change) / replace_nonpositive(deceleration)
    unbounded = jnp.where(last_change > 0, jnp.inf, -jnp.inf)
    return jnp.where(deceleration > 0, slopes[..., -1] + remainder, unbounded), has_drift


def _estimate_log_mean_variances(log_terms: Array, log_means: Array, edges: np.ndarray) -> Array:
    """Return the variance of each of `log_means`, from the differences of consecutive terms.

    Unlike the residuals of a fit, these do not mistake a smooth deviation for noise.
    """
    previous = jnp.roll(log_terms, 1, axis=-1)
    distances = jnp.nan_to_num(abs(log_terms - previous))
    log_differences = jnp.maximum(log_terms, previous) + jnp.log(-jnp.expm1(-distances))
    log_mean_squares = _compute_bin_log_means(2 * log_differences, edges)
    bin_sizes = jnp.asarray(np.diff(edges), log_terms.dtype)
    return jnp.exp(log_mean_squares - 2 * log_means) / (2 * bin_sizes)


def _compute_bin_log_means(log_terms: Array, edges: np.ndarray) -> Array:
    """Return the logarithm of the mean term in each bin between consecutive `edges`."""
    index = jnp.arange(log_terms.shape[-1])

    def compute_log_mean(bounds: Array) -> Array:
        bin_terms = jnp.where((bounds[0] <= index) & (index < bounds[1]), log_terms, -jnp.inf)
        bin_size = (bounds[1] - bounds[0]).astype(log_terms.dtype)
        return _compute_log_sum_exp(bin_terms) - jnp.log(bin_size)

    # A loop compiles much faster than one slice for each bin.
    bin_bounds = np.stack([edges[:-1], edges[1:]], axis=1)
    return jnp.moveaxis(jax.lax.map(compute_log_mean, bin_bounds), 0, -1)


def _compute_log_sum_exp(log_terms: Array) -> Array:
    maximum = jax.lax.stop_gradient(log_terms.max(axis=-1))
    is_finite = jnp.isfinite(maximum)
    shifted = jnp.where(
        is_finite[..., None], log_terms - jnp.where(is_finite, maximum, 0)[..., None], 0
    )
    return maximum + jnp.log(jnp.exp(shifted).sum(axis=-1))
