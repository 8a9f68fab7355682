"""The base class of the two adversarial families."""

import equinox as eqx
import jax.numpy as jnp
from jax import Array
from jaxtyping import Float, Real

from spectralreg._checks import ArrayLike, as_positive_scalar
from spectralreg._numerics import abs_squared
from spectralreg.theory.critic import Functional
from spectralreg.theory.families.base import Family
from spectralreg.theory.filters import compute_weighted_filter


class LearnedRegularizer(Family):
    """A family that learns λ ≥ 0 in J(u) = Σ λₙ|⟨u, uₙ⟩|².

    The reconstruction is argmin ‖Ku − f‖² + αJ(u).
    """

    alpha: Float[Array, ""]
    beta: Float[Array, ""]
    antithetic: bool = eqx.field(static=True)

    def __init__(
        self, alpha: Real[ArrayLike, ""], beta: Real[ArrayLike, ""], *, antithetic: bool
    ) -> None:
        self.alpha = as_positive_scalar(alpha, "alpha")
        self.beta = as_positive_scalar(beta, "beta")
        self.antithetic = antithetic

    def make_functional(self, parameters: Float[Array, ""]) -> Functional:
        """Return J(x) = λ|x|² for one mode, where λ is `parameters`."""
        return lambda coefficient: parameters * abs_squared(coefficient)

    def filter(self, parameters: Float[Array, ""], sigma: Float[Array, ""]) -> Float[Array, ""]:
        """Return g = σ / (σ² + αλ), where λ is `parameters`."""
        return compute_weighted_filter(sigma, self.alpha * parameters)

    def constrain(self, parameters: Float[Array, ""]) -> Float[Array, ""]:
        """Project `parameters` onto λ ≥ 0."""
        return jnp.where(parameters < 0, 0, parameters)
