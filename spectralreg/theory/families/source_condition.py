"""An adversarial regularizer whose penalty is the norm of the source element."""

from jax import Array
from jaxtyping import Float, Inexact, Real

from spectralreg._checks import ArrayLike
from spectralreg._numerics import safe_divide
from spectralreg.theory.critic import source_condition_loss
from spectralreg.theory.families.base import WienerFamily, compute_antithetic_mean
from spectralreg.theory.families.regularizer import LearnedRegularizer
from spectralreg.theory.spectra import Spectra


class SourceCondition(LearnedRegularizer, WienerFamily):
    """A quadratic regularizer J, trained adversarially with a source-condition penalty.

    Training minimizes E J(u) − E J(u + K⁺η) + (β/8) E‖(K*)⁺∇J(u)‖², and the reconstruction is
    argmin ‖Ku − f‖² + αJ(u). This gives w = (α/β) · Δ/Π. With α = β it is the supervised filter,
    learned without pairs.

    Mukherjee, Schönlieb and Burger, Learning convex regularizers satisfying the variational
    source condition, arXiv:2110.12520.

    Args:
        alpha: α > 0, the weight of J in the reconstruction.
        beta: β > 0, the weight of the penalty.
        antithetic: whether each noise sample is used with both signs. If False, the loss includes
            the term 2xe/σ, which has mean zero but dominates the estimate at low modes.

    Raises:
        ValueError: if `alpha` or `beta` is not a positive scalar.

    Examples:
        >>> spectra = sr.Spectra(np.array([2.0]), power=1.0, noise_power=4.0)
        >>> g = sr.analytic_filter(sr.SourceCondition(alpha=1.0, beta=4.0), spectra)
        >>> print(f"{g[0]:.3f}")
        0.400
    """

    def __init__(
        self,
        alpha: Real[ArrayLike, ""] = 1.0,
        beta: Real[ArrayLike, ""] = 1.0,
        *,
        antithetic: bool = True,
    ) -> None:
        super().__init__(alpha, beta, antithetic=antithetic)

    @property
    def second_moments_suffice(self) -> bool:
        """Whether the loss depends only on second moments, which is so if `antithetic` is True."""
        return self.antithetic

    def weight(self, spectra: Spectra) -> Float[Array, "*batch modes"]:
        """Return w = (α/β) · Δ/Π."""
        return safe_divide(self.alpha / self.beta * spectra.noise_power, spectra.power)

    def loss(
        self,
        parameters: Float[Array, ""],
        sigma: Float[Array, ""],
        signal: Inexact[Array, " count"],
        noise: Inexact[Array, " count"],
    ) -> Float[Array, ""]:
        """Return `source_condition_loss` of J(x) = λ|x|², where λ is `parameters`."""

        def estimate_loss(clean: Array, artifacts: Array) -> Array:
            return source_condition_loss(
                self.make_functional(parameters),
                clean,
                clean + artifacts,
                lambda gradient: gradient / sigma,
                self.beta,
            )

        variates = (signal, noise / sigma)
        if self.antithetic:
            return compute_antithetic_mean(estimate_loss, *variates)
        return estimate_loss(*variates)
