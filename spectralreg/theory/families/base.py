"""The `Family` interface, which `fit` and `analytic_filter` use."""

from abc import abstractmethod
from collections.abc import Callable
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
from jax import Array
from jaxtyping import Float, Inexact

from spectralreg._record import Record
from spectralreg.theory.filters import compute_weighted_filter
from spectralreg.theory.spectra import Spectra, check_spectra


class Family(Record):
    """A training loss for a filter g = σ / (σ² + w), with the closed form of the optimal w.

    A subclass implements `weight`, `loss` and `filter`. The other methods have defaults.

    `loss`, `filter`, `start`, `constrain` and `units` operate on one mode: `sigma` is a scalar,
    `signal` and `noise` are the vectors of that mode's samples, and `parameters` is a scalar or a
    short vector. `fit` maps them over the modes and never calls `weight`, so a fit verifies the
    closed form independently.

    Attributes:
        uses_pairs: a class attribute, False by default. True declares that the loss compares each
            image with its own data, and therefore learns a gain error from pairs.

    Examples:
        >>> class WeightDecay(sr.Family):
        ...     strength: float
        ...     second_moments_suffice = True
        ...
        ...     def loss(self, g, sigma, signal, noise):
        ...         errors = ((1 - g * sigma) * signal) ** 2 + (g * noise) ** 2
        ...         return errors.mean() + self.strength * g**2
        ...
        ...     def filter(self, g, sigma):
        ...         return g
        ...
        ...     def weight(self, spectra):
        ...         return (spectra.noise_power + self.strength) / spectra.power
        >>> family = WeightDecay(strength=2.0)
        >>> samples = sr.Samples(np.ones(1), np.ones((1, 1)), np.ones((1, 1)))
        >>> fitted, expected = sr.fit(family, samples), sr.analytic_filter(family, samples.spectra)
        >>> print(f"{fitted.filter[0]:.2f} {expected[0]:.2f}")
        0.25 0.25
    """

    uses_pairs: ClassVar[bool] = False

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        # A subclass may change the loss, so it does not inherit this declaration.
        if "second_moments_suffice" not in vars(cls):
            cls.second_moments_suffice = vars(Family)["second_moments_suffice"]  # pyright: ignore[reportAttributeAccessIssue]

    @property
    def second_moments_suffice(self) -> bool:
        """Whether the loss depends on the samples only through their second moments.

        If True, `learn` fits the family in constant memory. Otherwise it stores every coefficient
        of the training set. A subclass overrides this property, or sets the class attribute
        `second_moments_suffice = True`. The value is not inherited, because a subclass may change
        the loss: it is False for every class that does not define it itself.
        """
        return False

    @abstractmethod
    def weight(self, spectra: Spectra) -> Float[Array, "*batch modes"]:
        """Return the closed form of w, in [0, ∞], for all modes.

        Args:
            spectra: σ, Π and Δ of the problem.
        """

    @abstractmethod
    def loss(
        self,
        parameters: Float[Array, "*parameters"],
        sigma: Float[Array, ""],
        signal: Inexact[Array, " count"],
        noise: Inexact[Array, " count"],
    ) -> Float[Array, ""]:
        """Return the training loss of one mode, as a mean over its samples.

        Args:
            parameters: the parameters of the mode.
            sigma: the singular value σ of the mode.
            signal: the image coefficients of the mode.
            noise: the noise coefficients of the mode.
        """

    @abstractmethod
    def filter(
        self, parameters: Float[Array, "*parameters"], sigma: Float[Array, ""]
    ) -> Float[Array, ""]:
        """Return the filter value g of one mode.

        Args:
            parameters: the parameters of the mode.
            sigma: the singular value σ of the mode.
        """

    def start(
        self, signal: Inexact[Array, " count"], noise: Inexact[Array, " count"]
    ) -> Float[Array, "*parameters"]:
        """Return the initial parameters of one mode, by default the scalar 0.

        Args:
            signal: the image coefficients of the mode.
            noise: the noise coefficients of the mode.
        """
        return jnp.zeros((), signal.real.dtype)

    def constrain(self, parameters: Float[Array, "*parameters"]) -> Float[Array, "*parameters"]:
        """Project `parameters` onto the feasible set, which is unbounded by default.

        Args:
            parameters: the parameters of the mode.
        """
        return parameters

    def units(
        self,
        sigma: Float[Array, ""],
        signal: Inexact[Array, " count"],
        noise: Inexact[Array, " count"],
    ) -> tuple[Float[Array, ""], Float[Array, ""]]:
        """Return the units of the images and of the data in which one mode is trained.

        They keep the loss within the range of float32. A family may choose any units that leave
        its filter unchanged. The default is (1, 1). An image unit of 0 means that the mode has no
        signal, and gives g = 0.

        Args:
            sigma: the singular value σ of the mode.
            signal: the image coefficients of the mode.
            noise: the noise coefficients of the mode.
        """
        return jnp.ones_like(sigma), jnp.ones_like(sigma)

    def step_scales(
        self, slope: Float[Array, "modes size"], curvature: Float[Array, "modes size"]
    ) -> tuple[Float[Array, "modes size"], Float[Array, "modes size"]]:
        """Return the parameter magnitudes and the curvatures by which the optimizer scales steps.

        Curvatures differ by many orders of magnitude between modes, so no single learning rate
        suits all of them. Scaling by the derivatives of the loss at `start` equalizes the modes.

        Args:
            slope: the gradient of each mode's loss at `start`, in its flattened parameters.
            curvature: the diagonal of the corresponding Hessian.
        """
        has_curvature = curvature > 0
        magnitude = jnp.where(
            has_curvature & (slope != 0), abs(slope) / jnp.where(has_curvature, curvature, 1), 1
        )
        return magnitude, jnp.where(has_curvature, curvature, jnp.where(slope != 0, abs(slope), 1))

    def rate(
        self,
        operator_decay: Float[Array, ""],
        power_decay: Float[Array, ""],
        noise_decay: Float[Array, ""],
    ) -> Float[Array, ""]:
        """Return the r of risk ~ δ^r under power laws.

        It is 0 if the risk does not vanish, and NaN if it is unknown, which is the default.

        Args:
            operator_decay: a in σ = n^−a.
            power_decay: b in Π = n^−b.
            noise_decay: c in Δ = δ² n^−c.
        """
        return jnp.full_like(operator_decay, jnp.nan)


class WienerFamily(Family):
    """A family with w ∝ Δ/Π, which is invariant to units and converges at the optimal rate."""

    def units(
        self,
        sigma: Float[Array, ""],
        signal: Inexact[Array, " count"],
        noise: Inexact[Array, " count"],
    ) -> tuple[Float[Array, ""], Float[Array, ""]]:
        """Return max |x| for the images, and max(σ max |x|, max |e|) for the data."""
        return compute_max_abs(signal), jnp.maximum(
            sigma * compute_max_abs(signal), compute_max_abs(noise)
        )

    def rate(
        self,
        operator_decay: Float[Array, ""],
        power_decay: Float[Array, ""],
        noise_decay: Float[Array, ""],
    ) -> Float[Array, ""]:
        """Return the optimal rate min(2(b − 1)/(2a + b − c), 2), or 0 if b ≤ 1."""
        return compute_cutoff_rate(power_decay, 2 * operator_decay + power_decay - noise_decay)


def analytic_filter(family: Family, spectra: Spectra) -> Float[Array, "*batch modes"]:
    """Return the filter g = σ / (σ² + w) that minimizes the loss of `family`, in closed form.

    Args:
        family: the family whose `weight` gives w.
        spectra: σ, Π and Δ of the problem.

    Returns:
        The filter g.

    Raises:
        TypeError: if `family` is not a `Family` instance, or `spectra` is not a `Spectra`.

    Examples:
        >>> spectra = sr.Spectra(np.array([2.0, 1.0]), power=1.0, noise_power=1.0)
        >>> g = sr.analytic_filter(sr.Supervised(), spectra)
        >>> print(f"{g[0]:.2f} {g[1]:.2f}")
        0.40 0.50
    """
    check_family(family)
    check_spectra(spectra)
    return _compute_analytic_filter(family, spectra)


@jax.jit
def _compute_analytic_filter(family: Family, spectra: Spectra) -> Array:
    weight = family.weight(spectra).astype(spectra.power.dtype)
    return compute_weighted_filter(spectra.singular_values, weight)


def check_family(family: object) -> None:
    if not isinstance(family, Family):
        raise TypeError(f"family must be a Family instance such as Supervised(), got {family!r}.")


def compute_max_abs(values: Array) -> Array:
    return abs(values).max()


def compute_cutoff_rate(power_decay: Array, cutoff_exponent: Array) -> Array:
    """Return the rate of a filter that cuts off at mode δ^(−2/p), where p is `cutoff_exponent`.

    The truncated energy is δ^(2(b−1)/p), with b = `power_decay`. The rate is at most 2, because the
    variance of the first mode is of the order δ².
    """
    tail_exponent = power_decay - 1
    return jnp.where(
        tail_exponent > 0, 2 * tail_exponent / jnp.maximum(cutoff_exponent, tail_exponent), 0
    )


def compute_antithetic_mean(loss: Callable[..., Array], *variates: Array) -> Array:
    """Return the mean of a quadratic `loss` over both signs of each of the independent `variates`.

    The cross terms cancel, so the mean is the sum of the losses of each variate with the others set
    to zero. That sum is exact, whereas forming x ± e loses the smaller term to round-off.
    """
    zeros = jnp.zeros_like(variates[0])
    separate_losses = (
        loss(*(variate if other_index == index else zeros for other_index in range(len(variates))))
        for index, variate in enumerate(variates)
    )
    return sum(separate_losses, start=jnp.zeros((), zeros.real.dtype))
