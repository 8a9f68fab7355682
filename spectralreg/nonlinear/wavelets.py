"""Sparsity in an orthonormal wavelet basis."""

import equinox as eqx
import jax.numpy as jnp
import pywt
from jax import Array
from jaxtyping import Inexact

from spectralreg._checks import as_positive_integer
from spectralreg._numerics import flatten_batch
from spectralreg.nonlinear.penalties import GroupL1Norm, Penalty
from spectralreg.nonlinear.regularizers import Regularizer


class WaveletL1(Regularizer):
    """J(u) = Σ |Wu|, the ℓ¹ norm of all coefficients of the periodic wavelet transform W.

    W is orthogonal for any image size, so J is also the ℓ¹ norm of the synthesis coefficients.

    Attributes:
        wavelet: the PyWavelets name of an orthogonal wavelet, such as "haar", "db2" or "sym4".
        levels: the number of decomposition levels. The default is the maximum for the shortest
            axis.

    Raises:
        ValueError: if `wavelet` is not a Haar, Daubechies, symlet or coiflet wavelet, or `levels`
            is not a positive integer.

    Examples:
        For K = I the solution soft-thresholds the coefficients by α/2.

        >>> identity, data = sr.diagonal(np.ones(4)), np.array([2.1, 1.9, 2.0, 2.0])
        >>> solution = nonlinear.solve(identity, data, nonlinear.WaveletL1("haar"), 2.0)
        >>> print(np.asarray(solution.image).round(2))
        [1.5 1.5 1.5 1.5]
    """

    wavelet: str = eqx.field(static=True, default="haar")
    levels: int | None = eqx.field(static=True, default=None)

    def __check_init__(self) -> None:
        if self.wavelet.rstrip("0123456789") not in ("haar", "db", "sym", "coif"):
            raise ValueError(f"wavelet must be orthogonal, such as 'db2', got {self.wavelet!r}.")
        self._get_filter_taps()
        if self.levels is not None:
            as_positive_integer(self.levels, "levels")

    def _get_filter_taps(self) -> tuple[list[float], list[float]]:
        return pywt.Wavelet(self.wavelet).filter_bank[:2]  # pyright: ignore[reportAttributeAccessIssue]

    def apply_transforms(
        self, *variables: Inexact[Array, "batch ..."]
    ) -> tuple[Inexact[Array, "batch coefficients"], ...]:
        """Return Wu, with the coefficients of all bands concatenated along axis 1."""
        coarse, details = variables[0], []
        max_levels = pywt.dwt_max_level(min(coarse.shape[1:]), len(self._get_filter_taps()[0]))  # pyright: ignore[reportAttributeAccessIssue]
        for _ in range(self.levels or max(max_levels, 1)):
            bands = [coarse]
            for axis in range(1, coarse.ndim):
                bands = [subband for band in bands for subband in self._split_band(band, axis)]
            coarse, details = bands[0], details + bands[1:]
        return (jnp.concatenate([flatten_batch(band) for band in (coarse, *details)], axis=1),)

    def _split_band(self, values: Array, axis: int) -> tuple[Array, Array]:
        """Return the low-pass and the high-pass subband of `values` along `axis`."""
        values = jnp.moveaxis(values, axis, 0)
        pair_count = len(values) // 2
        pairs = values[: 2 * pair_count].reshape(pair_count, 2, *values.shape[1:])

        def apply_filter(taps: list[float]) -> Array:
            lags = [len(taps) // 2 - k for k in range(len(taps))]
            shifted = (jnp.roll(pairs[:, lag % 2], -(lag // 2), axis=0) for lag in lags)
            return sum(
                (tap * samples for tap, samples in zip(taps, shifted, strict=True)),
                start=0 * pairs[:, 0],
            )

        low, high = map(apply_filter, self._get_filter_taps())
        # For an odd length, appending the unpaired last sample to `low` keeps W orthogonal.
        low = jnp.concatenate([low, values[2 * pair_count :]])
        return jnp.moveaxis(low, 0, axis), jnp.moveaxis(high, 0, axis)

    def get_penalties(self) -> tuple[Penalty, ...]:
        """Return the ℓ¹ norm."""
        return (GroupL1Norm(grouped=False),)

    def get_norm_bounds(self, dimensions: int) -> list[list[float]]:
        """Return the norm of W, which is 1."""
        return [[1]]
