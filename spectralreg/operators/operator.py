"""The `Operator` interface, and the results of `@`, `*` and `.H` that preserve an SVD."""

import math
from abc import abstractmethod

import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Float, Inexact, Int, Num, Real, Shaped

from spectralreg._checks import ArrayLike, Shape, as_array_with_trailing_shape, is_traced
from spectralreg._devices import make_sharded_function, map_over_shards
from spectralreg._numerics import average_groups, replace_nonpositive
from spectralreg._serialization import register_saveable
from spectralreg.operators.linear_map import AdjointMap, ComposedMap, LinearMap, ScaledMap


class Operator(LinearMap):
    """A linear map with its SVD: Ku = Σ σₙ ⟨u, uₙ⟩ vₙ, with orthonormal uₙ and vₙ.

    Functions such as `from_matrix`, `convolution` and `radon` construct one. `A.H`, `c * A` for
    c ≠ 0, `A.H @ A` and `A @ A.H` are again operators, and so is the product of two convolutions
    with the same boundary. All methods accept leading batch axes.

    Attributes:
        singular_values: σ, positive and descending. The null space has no modes.
        groups: an index for each mode, equal for modes among which the basis is arbitrary, such as
            equal singular values of a factorization. It is None if there are no such modes.

    Examples:
        >>> operator = sr.from_matrix(np.array([[0.0, 3.0], [2.0, 0.0], [0.0, 4.0]]))
        >>> print(operator.singular_values, operator.modes, operator.redundancy)
        [5. 2.] 2 1

        Apply K through its SVD, and then invert it:

        >>> sigma, image = operator.singular_values, np.array([1.0, 2.0])
        >>> data = operator.data_from(sigma * operator.image_coefficients(image))
        >>> print(np.asarray(data).round(3), np.allclose(data, operator(image)))
        [6. 2. 8.] True
        >>> estimate = operator.image_from(operator.data_coefficients(data) / sigma)
        >>> print(np.asarray(estimate).round(3))
        [1. 2.]

        Scaling, the adjoint and the Gram operator need no new factorization:

        >>> print((2 * operator).singular_values, (operator.H @ operator).singular_values)
        [10.  4.] [25.  4.]
        >>> operator.H
        AdjointOperator((3,) -> (2,), modes=2)

        The variance of each pixel of the pseudoinverse, for white noise of unit variance:

        >>> print(np.asarray(operator.pixel_power(1 / sigma**2)).round(3))
        [0.25 0.04]
    """

    singular_values: Float[Array, " modes"]
    groups: Int[Array, " modes"] | None

    @property
    def modes(self) -> int:
        """The number of singular values."""
        return self.singular_values.shape[-1]

    @property
    def redundancy(self) -> int:
        """The dimension of the measured data outside the range of K, which holds only noise."""
        return math.prod(self.data_shape) - self.modes

    @property
    def may_have_null_space(self) -> bool:
        """False if the uₙ are known to span all images."""
        return self.modes < math.prod(self.image_shape)

    @property
    def has_orthonormal_images(self) -> bool:
        """False if the uₙ are orthonormal as functions, and images hold only their pixel means."""
        return True

    @property
    def reliability_threshold(self) -> Float[Array, ""]:
        """The σ below which measured data may hold more model error than signal."""
        return self.singular_values[0] / 10

    @property
    def H(self) -> Operator:
        """The adjoint K*, whose SVD has the two bases exchanged."""
        return AdjointOperator(self)

    def image_coefficients(
        self, images: Shaped[ArrayLike, " ..."]
    ) -> Inexact[Array, "*batch modes"]:
        """Return ⟨u, uₙ⟩ for `images` of shape `(*batch, *image_shape)`."""
        return self._apply("_image_coefficients", images, self.image_shape, "images")

    def data_coefficients(self, data: Shaped[ArrayLike, " ..."]) -> Inexact[Array, "*batch modes"]:
        """Return ⟨f, vₙ⟩ for `data` of shape `(*batch, *data_shape)`."""
        return self._apply("_data_coefficients", data, self.data_shape, "data")

    def image_from(self, coefficients: Num[ArrayLike, "*batch modes"]) -> Inexact[Array, " ..."]:
        """Return Σ cₙuₙ for the `coefficients` c, with shape `(*batch, *image_shape)`."""
        return self._apply("_image_from", coefficients, (self.modes,), "coefficients")

    def data_from(self, coefficients: Num[ArrayLike, "*batch modes"]) -> Inexact[Array, " ..."]:
        """Return Σ cₙvₙ for the `coefficients` c, with shape `(*batch, *data_shape)`."""
        return self._apply("_data_from", coefficients, (self.modes,), "coefficients")

    def pool(self, values: Num[ArrayLike, "*batch modes"]) -> Inexact[Array, "*batch modes"]:
        """Return `values` averaged within each of the `groups`, independent of the basis."""
        return self._apply("_pool", values, (self.modes,), "values")

    def pixel_power(self, powers: Real[ArrayLike, "*batch modes"]) -> Float[Array, " ..."]:
        """Return Σ pₙ|uₙ|², the power of each pixel if the coefficients are independent.

        Args:
            powers: p, the power of each coefficient. `pool` is applied to it first.

        Returns:
            An array of shape `(*batch, *image_shape)`.
        """
        return self._apply("_pixel_power", self.pool(powers), (self.modes,), "powers")

    def project_variance(self, variance: Float[Array, " ..."]) -> Float[Array, " modes"] | None:
        """Return Δ for independent noise with `variance`, or None if only probes can give it."""
        return None

    def get_mode_coordinates(self) -> list[Float[np.ndarray, "dimensions modes"]]:
        """Return one or more sets of one or two coordinates, in which log Π is smooth.

        Estimation from data alone fits one spline for each set. The first coordinate of the first
        set must increase with the spatial frequency. The default is the logarithm of n.
        """
        return [np.log(np.arange(1, self.modes + 1))[None]]

    def estimate_norm(self) -> Float[Array, ""]:
        """Return ‖K‖ = σ₁."""
        return self.singular_values.max(initial=0)

    @abstractmethod
    def _image_coefficients(self, images: Array) -> Array: ...

    @abstractmethod
    def _data_coefficients(self, data: Array) -> Array: ...

    @abstractmethod
    def _image_from(self, coefficients: Array) -> Array: ...

    @abstractmethod
    def _data_from(self, coefficients: Array) -> Array: ...

    @abstractmethod
    def _pixel_power(self, powers: Array) -> Array: ...

    def _data_power(self, powers: Array) -> Array:
        """Return Σ pₙ|vₙ|², which is the `pixel_power` of the adjoint."""
        raise NotImplementedError(
            f"The pixel_power of {type(self).__name__}.H requires its method _data_power."
        )

    def _forward(self, images: Array) -> Array:
        return self._data_from(self.singular_values[None] * self._image_coefficients(images))

    def _adjoint(self, data: Array) -> Array:
        return self._image_from(self.singular_values[None] * self._data_coefficients(data))

    def _filter_data(self, g: Array, data: Array) -> Array:
        return self.image_from(g * self.data_coefficients(data))

    def _pool(self, values: Array) -> Array:
        return average_groups(values.T, self.groups).T

    def _compose(self, inner: LinearMap) -> LinearMap:
        if isinstance(inner, Operator) and (self.H is inner or inner.H is self):
            return GramOperator(inner)
        return super()._compose(inner)

    def _scale(self, factor: Array) -> LinearMap:
        # The zero map has no modes.
        if not is_traced(factor) and factor == 0:
            return super()._scale(factor)
        return ScaledOperator(self, factor)

    def __repr__(self) -> str:
        shapes = f"{self.image_shape} -> {self.data_shape}"
        return f"{type(self).__name__}({shapes}, modes={self.modes})"


@register_saveable("operator.adjoint", "operand")
class AdjointOperator(AdjointMap, Operator):
    """The operator `operand.H`, with its SVD."""

    operand: Operator

    def __init__(self, operand: Operator) -> None:
        super().__init__(operand)
        self.singular_values, self.groups = operand.singular_values, operand.groups

    @property
    def H(self) -> Operator:
        return self.operand

    def _image_coefficients(self, images: Array) -> Array:
        return self.operand._data_coefficients(images)

    def _data_coefficients(self, data: Array) -> Array:
        return self.operand._image_coefficients(data)

    def _image_from(self, coefficients: Array) -> Array:
        return self.operand._data_from(coefficients)

    def _data_from(self, coefficients: Array) -> Array:
        return self.operand._image_from(coefficients)

    def _pixel_power(self, powers: Array) -> Array:
        return self.operand._data_power(powers)

    def _data_power(self, powers: Array) -> Array:
        return self.operand._pixel_power(powers)


@register_saveable("operator.scaled", "operand", "factor")
class ScaledOperator(ScaledMap, Operator):
    """The operator `factor * operand`, with its SVD. The vₙ include the phase of `factor`."""

    operand: Operator

    def __init__(self, operand: Operator, factor: Array) -> None:
        super().__init__(operand, factor)
        self.singular_values, self.groups = abs(factor) * operand.singular_values, operand.groups

    @property
    def redundancy(self) -> int:
        return self.operand.redundancy

    @property
    def may_have_null_space(self) -> bool:
        return self.operand.may_have_null_space

    @property
    def has_orthonormal_images(self) -> bool:
        return self.operand.has_orthonormal_images

    @property
    def reliability_threshold(self) -> Float[Array, ""]:
        return abs(self.factor) * self.operand.reliability_threshold

    def project_variance(self, variance: Float[Array, " ..."]) -> Float[Array, " modes"] | None:
        return self.operand.project_variance(variance)

    def get_mode_coordinates(self) -> list[Float[np.ndarray, "dimensions modes"]]:
        return self.operand.get_mode_coordinates()

    @property
    def _phase(self) -> Array:
        return self.factor / replace_nonpositive(abs(self.factor))

    def _image_coefficients(self, images: Array) -> Array:
        return self.operand._image_coefficients(images)

    def _data_coefficients(self, data: Array) -> Array:
        return self._phase.conj() * self.operand._data_coefficients(data)

    def _image_from(self, coefficients: Array) -> Array:
        return self.operand._image_from(coefficients)

    def _data_from(self, coefficients: Array) -> Array:
        return self._phase * self.operand._data_from(coefficients)

    def _pixel_power(self, powers: Array) -> Array:
        return self.operand._pixel_power(powers)

    def _data_power(self, powers: Array) -> Array:
        return self.operand._data_power(powers)


@register_saveable("operator.gram", "inner")
class GramOperator(ComposedMap, Operator):
    """The operator `inner.H @ inner`, with the singular values σ² and the uₙ as both bases."""

    inner: Operator

    def __init__(self, inner: Operator) -> None:
        super().__init__(inner.H, inner)
        self.singular_values, self.groups = inner.singular_values**2, inner.groups

    def _image_coefficients(self, images: Array) -> Array:
        return self.inner._image_coefficients(images)

    def _data_coefficients(self, data: Array) -> Array:
        return self.inner._image_coefficients(data)

    def _image_from(self, coefficients: Array) -> Array:
        return self.inner._image_from(coefficients)

    def _pixel_power(self, powers: Array) -> Array:
        return self.inner._pixel_power(powers)

    _data_from, _data_power = _image_from, _pixel_power


def reconstruct(
    operator: Operator, g: Num[ArrayLike, "*#batch modes"], data: Shaped[ArrayLike, " ..."]
) -> Inexact[Array, " ..."]:
    """Apply a spectral filter to data: R(f; g) = Σ gₙ ⟨f, vₙ⟩ uₙ.

    Args:
        operator: K, with its SVD.
        g: the filter, with one value for each mode.
        data: f, with shape `(*batch, *data_shape)`. The batch axes of `g` and `data` broadcast.

    Returns:
        Images of shape `(*batch, *image_shape)`.

    Raises:
        TypeError: if `operator` has no SVD.
        ValueError: if `g` or `data` has the wrong shape or is not finite.

    Examples:
        >>> operator = sr.diagonal(np.array([2.0, 1.0]))
        >>> g = sr.tikhonov(operator.singular_values, alpha=1.0)
        >>> print(np.asarray(sr.reconstruct(operator, g, np.array([2.0, 1.0]))).round(3))
        [0.8 0.5]
    """
    check_operator(operator)
    g = as_array_with_trailing_shape(g, (operator.modes,), "g")
    data = as_array_with_trailing_shape(data, operator.data_shape, "data")
    if g.ndim > 1:
        return make_sharded_function(_reconstruct, None)((operator, g), data)
    return map_over_shards(_reconstruct, (operator, g), data, len(operator.data_shape))


def _reconstruct(operator_and_filter: tuple[Operator, Array], data: Array) -> Array:
    operator, g = operator_and_filter
    return operator._filter_data(g, data)


def check_operator(operator: object) -> None:
    if not isinstance(operator, Operator):
        raise TypeError(
            f"operator must be an Operator, which has an SVD, got {type(operator).__name__}. Use "
            "radon(geometry), from_matrix(matrix) or from_function(function, image_shape)."
        )


def compute_uniform_power(powers: Array, shape: Shape) -> Array:
    """Return Σ pₙ|uₙ|² for basis vectors of constant magnitude, as a batch of arrays of `shape`."""
    mean = powers.reshape(len(powers), -1).sum(axis=1) / math.prod(shape)
    return jnp.multiply.outer(mean, jnp.ones(shape, mean.dtype))
