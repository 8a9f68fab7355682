"""The `LinearMap` interface, and the maps that `@`, `*` and `.H` return."""

import math
from abc import abstractmethod
from collections.abc import Callable
from functools import cache
from typing import Any, ClassVar

import equinox as eqx
import jax
import jax.numpy as jnp
from jax import Array
from jaxtyping import Float, Inexact, Num, Shaped

from spectralreg._checks import (
    ArrayLike,
    Shape,
    as_array_with_trailing_shape,
    as_finite_array,
    get_working_dtype,
)
from spectralreg._devices import map_over_shards
from spectralreg._numerics import abs_squared, replace_nonpositive
from spectralreg._serialization import register_saveable

# Power iteration converges from below, so its result is multiplied by this factor.
_NORM_MARGIN = 1.05


class LinearMap(eqx.Module):
    """A linear map K from images to data, with its adjoint K*.

    `A @ B` composes two maps, `c * A`, `A / c` and `-A` scale one, and `A.H` is the adjoint. The
    result is an `Operator` if its SVD follows from those of the operands.

    Public methods validate their input and accept any batch axes. A subclass implements
    `_forward` and `_adjoint`, which are compiled and receive exactly one batch axis.

    Attributes:
        image_shape: the shape of one image.
        data_shape: the shape of one measurement.

    Examples:
        >>> cumsum, image = sr.FunctionMap(jnp.cumsum, (3,)), np.array([1.0, 2.0, 3.0])
        >>> print(cumsum(image))
        [1. 3. 6.]
        >>> print(cumsum.H(image))
        [6. 5. 3.]
        >>> print((2 * cumsum)(image))
        [ 2.  6. 12.]
        >>> difference = sr.FunctionMap(jnp.diff, (3,))
        >>> print(difference @ cumsum, (difference @ cumsum)(image))
        ComposedMap((3,) -> (2,)) [2. 3.]

        A subclass:

        >>> class Shift(sr.LinearMap):
        ...     def _forward(self, images):
        ...         return jnp.roll(images, 1, axis=1)
        ...
        ...     def _adjoint(self, data):
        ...         return jnp.roll(data, -1, axis=1)
        >>> shift = Shift(image_shape=(3,), data_shape=(3,))
        >>> print(shift(image), (shift.H @ shift)(image))
        [3. 1. 2.] [1. 2. 3.]
    """

    image_shape: Shape = eqx.field(static=True)
    data_shape: Shape = eqx.field(static=True)

    # If no matrix entry is negative, a positive vector is close to u₁ and needs fewer power steps.
    _is_nonnegative: ClassVar[bool] = False
    # Makes NumPy scalars defer to `__rmul__`.
    __array_ufunc__: ClassVar[None] = None

    def __call__(self, images: Shaped[ArrayLike, " ..."]) -> Inexact[Array, " ..."]:
        """Return Ku, from the shape `(*batch, *image_shape)` to `(*batch, *data_shape)`."""
        return self._apply("_forward", images, self.image_shape, "images")

    def adjoint(self, data: Shaped[ArrayLike, " ..."]) -> Inexact[Array, " ..."]:
        """Return K*f, from the shape `(*batch, *data_shape)` to `(*batch, *image_shape)`."""
        return self._apply("_adjoint", data, self.data_shape, "data")

    @property
    def H(self) -> LinearMap:
        """The adjoint K*, as a map from data to images."""
        return AdjointMap(self)

    def __matmul__(self, inner: LinearMap) -> LinearMap:
        """Return the composition that applies `inner` first."""
        if not isinstance(inner, LinearMap):
            raise TypeError(
                f"The right operand of @ must be a LinearMap, got {type(inner).__name__}. "
                "To apply a map to an array, call it: A(images)."
            )
        if inner.data_shape != self.image_shape:
            raise ValueError(
                f"A @ B requires B.data_shape == A.image_shape, got {inner.data_shape} and "
                f"{self.image_shape}. B is applied first."
            )
        return self._compose(inner)

    def __mul__(self, factor: Num[ArrayLike, ""]) -> LinearMap:
        """Return the map scaled by `factor`, which may be complex or traced."""
        if isinstance(factor, LinearMap):
            raise TypeError("factor must be a scalar, got a LinearMap. Compose maps with A @ B.")
        factor = as_finite_array(factor, "factor")
        if factor.ndim:
            raise ValueError(
                f"factor must be a scalar, got shape {factor.shape}. "
                "To weight each entry, use diagonal(weights) @ A."
            )
        return self._scale(factor)

    __rmul__ = __mul__

    def __truediv__(self, divisor: Num[ArrayLike, ""]) -> LinearMap:
        """Return the map scaled by 1/`divisor`."""
        return self * (1 / as_finite_array(divisor, "divisor"))

    def __neg__(self) -> LinearMap:
        """Return the map scaled by −1."""
        return self * -1

    def prepare(self) -> LinearMap:
        """Return the same map for repeated application. It may precompute tables."""
        return self

    def drop_svd(self) -> LinearMap:
        """Return the same map, without any stored basis that applying it does not need."""
        return self

    @property
    def is_refinable(self) -> bool:
        """Whether `refine` is supported."""
        return False

    def refine(self, factor: int) -> LinearMap:
        """Return the same measurement of images with `factor` times as many pixels per axis.

        Raises:
            ValueError: if `is_refinable` is False.
        """
        raise ValueError(
            f"oversampling={factor} requires a CT operator, got {type(self).__name__}. "
            "Use oversampling=1."
        )

    @property
    def measurement_count(self) -> int:
        """The number of data entries that are measured."""
        return math.prod(self.data_shape)

    def mask_unmeasured(self, data: Inexact[Array, "*shape"]) -> Inexact[Array, "*shape"]:
        """Return `data` with zeros in the entries that are never measured."""
        return data

    def get_direct_inverses(
        self,
    ) -> dict[str, Callable[..., Inexact[Array, " ..."]]]:
        """Return by name the analytic reconstructions that exist for this map, such as FBP."""
        return {}

    def infer_image_dtype(self, data_dtype: Any) -> jnp.dtype:
        """Return the dtype of K*f for data of `data_dtype`."""
        data = jax.ShapeDtypeStruct(self.data_shape, data_dtype)
        return jax.eval_shape(lambda data: self.adjoint(data), data).dtype

    def estimate_norm(self) -> Float[Array, ""]:
        """Return ‖K‖: exactly if the SVD is known, and else up to 5% above, by power iteration."""
        linear_map = self.prepare()

        def normalize(values: Array) -> Array:
            values = values / replace_nonpositive(abs(values).max())
            return values / replace_nonpositive(jnp.sqrt(abs_squared(values).sum()))

        def apply_power_step(_: Array, image: Array) -> Array:
            return normalize(linear_map.adjoint(normalize(linear_map(image))))

        sample = jax.random.uniform if self._is_nonnegative else jax.random.normal
        iteration_count = 12 if self._is_nonnegative else 100
        initial_image = sample(jax.random.key(0), (1, *self.image_shape))
        initial_image = initial_image.astype(self.infer_image_dtype(get_working_dtype()))
        data = linear_map(jax.lax.fori_loop(0, iteration_count, apply_power_step, initial_image))
        return _NORM_MARGIN * jnp.vdot(normalize(data), data).real

    @abstractmethod
    def _forward(self, images: Array) -> Array: ...

    @abstractmethod
    def _adjoint(self, data: Array) -> Array: ...

    def _compose(self, inner: LinearMap) -> LinearMap:
        return ComposedMap(self, inner)

    def _scale(self, factor: Array) -> LinearMap:
        return ScaledMap(self, factor)

    def _apply(self, method_name: str, values: ArrayLike, shape: Shape, name: str) -> Array:
        values = as_array_with_trailing_shape(values, shape, name)
        method = _make_batched_method(method_name, len(shape))
        return map_over_shards(method, self, values, len(shape))

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.image_shape} -> {self.data_shape})"


@register_saveable("map.adjoint", "operand")
class AdjointMap(LinearMap):
    """The map `operand.H`."""

    operand: LinearMap

    def __init__(self, operand: LinearMap) -> None:
        self.image_shape, self.data_shape = operand.data_shape, operand.image_shape
        self.operand = operand

    @property
    def H(self) -> LinearMap:
        return self.operand

    def prepare(self) -> LinearMap:
        return AdjointMap(self.operand.prepare())

    def drop_svd(self) -> LinearMap:
        return AdjointMap(self.operand.drop_svd())

    def _forward(self, images: Array) -> Array:
        return self.operand._adjoint(images)

    def _adjoint(self, data: Array) -> Array:
        return self.operand._forward(data)


@register_saveable("map.scaled", "operand", "factor")
class ScaledMap(LinearMap):
    """The map `factor * operand`."""

    operand: LinearMap
    factor: Array

    def __init__(self, operand: LinearMap, factor: Array) -> None:
        self.image_shape, self.data_shape = operand.image_shape, operand.data_shape
        self.operand, self.factor = operand, factor

    def prepare(self) -> LinearMap:
        return ScaledMap(self.operand.prepare(), self.factor)

    def drop_svd(self) -> LinearMap:
        return ScaledMap(self.operand.drop_svd(), self.factor)

    @property
    def is_refinable(self) -> bool:
        return self.operand.is_refinable

    def refine(self, factor: int) -> LinearMap:
        return ScaledMap(self.operand.refine(factor), self.factor)

    @property
    def measurement_count(self) -> int:
        return self.operand.measurement_count

    def mask_unmeasured(self, data: Array) -> Array:
        return self.operand.mask_unmeasured(data)

    def _forward(self, images: Array) -> Array:
        return self.factor * self.operand._forward(images)

    def _adjoint(self, data: Array) -> Array:
        return self.factor.conj() * self.operand._adjoint(data)


@register_saveable("map.composed", "outer", "inner")
class ComposedMap(LinearMap):
    """The map `outer @ inner`."""

    outer: LinearMap
    inner: LinearMap

    def __init__(self, outer: LinearMap, inner: LinearMap) -> None:
        self.image_shape, self.data_shape = inner.image_shape, outer.data_shape
        self.outer, self.inner = outer, inner

    def prepare(self) -> LinearMap:
        return ComposedMap(self.outer.prepare(), self.inner.prepare())

    def drop_svd(self) -> LinearMap:
        return ComposedMap(self.outer.drop_svd(), self.inner.drop_svd())

    @property
    def measurement_count(self) -> int:
        return self.outer.measurement_count

    def mask_unmeasured(self, data: Array) -> Array:
        return self.outer.mask_unmeasured(data)

    def _forward(self, images: Array) -> Array:
        return self.outer._forward(self.inner._forward(images))

    def _adjoint(self, data: Array) -> Array:
        return self.inner._adjoint(self.outer._adjoint(data))


def check_linear_map(operator: object, name: str = "operator") -> None:
    if not isinstance(operator, LinearMap):
        raise TypeError(
            f"{name} must be a LinearMap, got {type(operator).__name__}. Use from_matrix(matrix) "
            "for a matrix, or FunctionMap(function, image_shape) for a function."
        )


@cache  # The same function object lets jit reuse its compilation.
def _make_batched_method(method_name: str, axis_count: int) -> Callable[[LinearMap, Array], Array]:
    def apply_method(linear_map: LinearMap, values: Array) -> Array:
        batch_shape, item_shape = values.shape[:-axis_count], values.shape[-axis_count:]
        batch = values.reshape(math.prod(batch_shape), *item_shape)
        result = getattr(linear_map, method_name)(batch)
        return result.reshape(*batch_shape, *result.shape[1:])

    return apply_method
