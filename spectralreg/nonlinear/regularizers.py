"""The classical regularizers. Arrays have one batch axis, and differences use a pixel size of 1."""

import math
from abc import abstractmethod
from typing import ClassVar

import equinox as eqx
import jax
import jax.numpy as jnp
from jax import Array
from jaxtyping import Inexact

from spectralreg._checks import as_positive_scalar
from spectralreg._gradients import require_concrete
from spectralreg.nonlinear.penalties import GroupL1Norm, Penalty, SquaredL2Norm


class Regularizer(eqx.Module):
    """The base class of regularizers J(u) = Σ φᵢ(Lᵢu), with linear Lᵢ and convex φᵢ.

    Each φᵢ has a closed-form proximal map. J may also be a minimum over auxiliary variables, as in
    `TotalGeneralizedVariation`.

    Attributes:
        degree: the degree d of homogeneity: J(cu) = cᵈ J(u).
        null_order: J is unchanged by adding a polynomial of a lower degree than this: 1 for
            constants, 2 for affine images, and by default 0.

    Examples:
        >>> tv = nonlinear.TotalVariation()
        >>> variables = tv.initialize_variables(jnp.array([[0.0, 2.0, 1.0]]))
        >>> (penalty,), (gradient,) = tv.get_penalties(), tv.apply_transforms(*variables)
        >>> print(penalty(gradient))
        [3.]
    """

    degree: ClassVar[int] = 1
    null_order: ClassVar[int] = 0

    def initialize_variables(
        self, images: Inexact[Array, " batch *image_shape"]
    ) -> tuple[Inexact[Array, "batch ..."], ...]:
        """Return `images`, followed by the initial value of each auxiliary variable."""
        return (images,)

    @abstractmethod
    def apply_transforms(
        self, *variables: Inexact[Array, "batch ..."]
    ) -> tuple[Inexact[Array, "batch ..."], ...]:
        """Return each Lᵢ applied to `variables`: the images, then any auxiliary variables."""

    @abstractmethod
    def get_penalties(self) -> tuple[Penalty, ...]:
        """Return each φᵢ."""

    @abstractmethod
    def get_norm_bounds(self, dimensions: int) -> list[list[float]]:
        """Return norm bounds for each Lᵢ in each variable, for images of `dimensions` axes."""


class _GradientRegularizer(Regularizer):
    null_order: ClassVar[int] = 1

    def apply_transforms(
        self, *variables: Inexact[Array, "batch ..."]
    ) -> tuple[Inexact[Array, "batch ..."], ...]:
        return (_compute_gradient(variables[0]),)

    def get_norm_bounds(self, dimensions: int) -> list[list[float]]:
        return [[2 * math.sqrt(dimensions)]]


class Dirichlet(_GradientRegularizer):
    """The Dirichlet energy J(u) = Σ |∇u|², which favors smooth images.

    ∇ is the forward difference, which is zero at the last index of each axis.

    Examples:
        >>> identity, data = sr.diagonal(np.ones(2)), np.array([0.0, 3.0])
        >>> solution = nonlinear.solve(identity, data, nonlinear.Dirichlet(), 1.0)
        >>> print(np.asarray(solution.image).round(2))
        [1. 2.]
    """

    degree: ClassVar[int] = 2

    def get_penalties(self) -> tuple[Penalty, ...]:
        """Return the squared ℓ² norm."""
        return (SquaredL2Norm(),)


class TotalVariation(_GradientRegularizer):
    """Total variation J(u) = Σ |∇u|, which favors constant regions with sharp edges.

    ∇ is the forward difference, which is zero at the last index of each axis.

    Rudin, Osher and Fatemi, Nonlinear total variation based noise removal algorithms (1992).

    Attributes:
        isotropic: whether |·| is the Euclidean norm over the axes. Otherwise it is the ℓ¹ norm.

    Examples:
        >>> identity, data = sr.diagonal(np.ones(4)), np.array([0.0, 0.0, 1.0, 1.0])
        >>> solution = nonlinear.solve(identity, data, nonlinear.TotalVariation(), 1.0)
        >>> print(np.asarray(solution.image).round(2))
        [0.25 0.25 0.75 0.75]
    """

    isotropic: bool = eqx.field(static=True, default=True)

    def get_penalties(self) -> tuple[Penalty, ...]:
        """Return the ℓ¹ norm, grouped over the gradient's components if `isotropic`."""
        return (GroupL1Norm(grouped=self.isotropic),)


class TotalGeneralizedVariation(Regularizer):
    """Second-order total generalized variation, which favors affine regions with sharp edges.

    J(u) is the minimum of Σ |∇u − w| + `ratio` · Σ |∇w + ∇wᵀ|/2 over vector fields w. Differences
    across the boundary are omitted, so J is zero for affine images.

    Bredies, Kunisch and Pock, Total generalized variation (2010).

    Args:
        ratio: the positive weight of the second-order term relative to the first-order term.

    Raises:
        ValueError: if `ratio` is not positive.

    Examples:
        >>> identity, ramp = sr.diagonal(np.ones(4)), np.arange(1.0, 5)
        >>> tgv = nonlinear.TotalGeneralizedVariation()
        >>> print(np.asarray(nonlinear.solve(identity, ramp, tgv, 1.0).image).round(1))
        [1. 2. 3. 4.]
    """

    ratio: float = eqx.field(static=True)
    null_order: ClassVar[int] = 2

    def __init__(self, ratio: float = 2.0) -> None:
        require_concrete("TotalGeneralizedVariation", ratio=ratio)
        self.ratio = float(as_positive_scalar(ratio, "ratio"))

    def initialize_variables(
        self, images: Inexact[Array, " batch *image_shape"]
    ) -> tuple[Inexact[Array, "batch ..."], ...]:
        """Return `images` and the vector field w = 0."""
        return images, jnp.zeros_like(_compute_gradient(images))

    def apply_transforms(
        self, *variables: Inexact[Array, "batch ..."]
    ) -> tuple[Inexact[Array, "batch ..."], ...]:
        """Return ∇u − w and `ratio` · (∇w + ∇wᵀ)/2, for `variables` u and w."""
        images, vector_field = variables
        axes = range(1, images.ndim)
        first_order = [
            _append_zero(_compute_differences(images, i) - _drop_last(vector_field[:, i - 1], i), i)
            for i in axes
        ]

        def differentiate_field(i: int, j: int) -> Array:
            return _append_zero(_compute_differences(vector_field[:, i - 1], j), j)

        # Each mixed derivative represents two equal entries of the symmetric matrix.
        second_order = [differentiate_field(i, i) for i in axes]
        second_order += [
            (differentiate_field(i, j) + differentiate_field(j, i)) / math.sqrt(2)
            for i in axes
            for j in range(1, i)
        ]
        return jnp.stack(first_order, axis=1), self.ratio * jnp.stack(second_order, axis=1)

    def get_penalties(self) -> tuple[Penalty, ...]:
        """Return the grouped ℓ¹ norm for each of the two terms."""
        return GroupL1Norm(grouped=True), GroupL1Norm(grouped=True)

    def get_norm_bounds(self, dimensions: int) -> list[list[float]]:
        """Return bounds on the norm of each of the two terms in u and in w."""
        return [[2 * math.sqrt(dimensions), 1], [0, 2 * math.sqrt(dimensions) * self.ratio]]


def _compute_gradient(images: Array) -> Array:
    return jnp.stack(
        [_append_zero(_compute_differences(images, i), i) for i in range(1, images.ndim)], axis=1
    )


def _compute_differences(values: Array, axis: int) -> Array:
    return jax.lax.slice_in_dim(values, 1, None, axis=axis) - _drop_last(values, axis)


def _drop_last(values: Array, axis: int) -> Array:
    return jax.lax.slice_in_dim(values, 0, -1, axis=axis)


def _append_zero(values: Array, axis: int) -> Array:
    return jnp.pad(values, [(0, int(other == axis)) for other in range(values.ndim)])
