"""Kronecker products, from the SVDs of their factors."""

import math
from functools import reduce

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Shaped

from spectralreg._checks import ArrayLike, get_working_dtype, require_memory
from spectralreg._gradients import require_concrete
from spectralreg._numerics import flatten_batch
from spectralreg._serialization import register_saveable
from spectralreg.operators.matrix import SparseMatrix, from_matrix
from spectralreg.operators.modes import ModeOrder, label_tied_groups, sort_slots
from spectralreg.operators.operator import Operator


@register_saveable("operator.separable", "factors", "singular_values", "groups", "order")
class Separable(Operator):
    """The operator that `separable` returns. Its modes are products of those of the `factors`."""

    factors: tuple[Operator, ...]
    order: ModeOrder

    def __init__(
        self,
        factors: tuple[Operator, ...],
        singular_values: Array,
        groups: Array | None,
        order: ModeOrder,
    ) -> None:
        self.image_shape = tuple(factor.image_shape[0] for factor in factors)
        self.data_shape = tuple(factor.data_shape[0] for factor in factors)
        self.singular_values, self.groups = singular_values, groups
        self.factors, self.order = factors, order

    @property
    def redundancy(self) -> int:
        return math.prod(factor.modes + factor.redundancy for factor in self.factors) - self.modes

    def _forward(self, images: Array) -> Array:
        return self._apply_per_axis("__call__", images)

    def _adjoint(self, data: Array) -> Array:
        return self._apply_per_axis("adjoint", data)

    def _image_coefficients(self, images: Array) -> Array:
        slots = self._apply_per_axis("image_coefficients", images)
        return self.order.to_modes(flatten_batch(slots))

    def _data_coefficients(self, data: Array) -> Array:
        slots = self._apply_per_axis("data_coefficients", data)
        return self.order.to_modes(flatten_batch(slots))

    def _image_from(self, coefficients: Array) -> Array:
        return self._apply_per_axis("image_from", self._to_slots(coefficients))

    def _data_from(self, coefficients: Array) -> Array:
        return self._apply_per_axis("data_from", self._to_slots(coefficients))

    def _pixel_power(self, powers: Array) -> Array:
        return self._apply_per_axis("pixel_power", self._to_slots(powers))

    def _data_power(self, powers: Array) -> Array:
        adjoints = tuple(factor.H for factor in self.factors)
        adjoint = Separable(adjoints, self.singular_values, self.groups, self.order)
        return adjoint._pixel_power(powers)

    def _to_slots(self, coefficients: Array) -> Array:
        mode_counts = (factor.modes for factor in self.factors)
        return self.order.to_slots(coefficients).reshape(-1, *mode_counts)

    def _apply_per_axis(self, method_name: str, values: Array) -> Array:
        for factor in self.factors:
            values = getattr(factor, method_name)(jnp.moveaxis(values, 1, -1))
        return values


def separable(*factors: Operator | Shaped[ArrayLike, "_rows _columns"] | SparseMatrix) -> Operator:
    """Return the Kronecker product that applies one factor along each axis of an image.

    `separable(A, B)` maps the image U to AUBᵀ. Only the factors are factorized.

    Args:
        *factors: for each axis a matrix, or an `Operator` from vectors to vectors.

    Returns:
        An operator whose singular values are the products of those of the `factors`.

    Raises:
        ValueError: if `factors` is empty or traced, a factor does not map vectors to vectors, or
            the operator would not fit into memory.

    Examples:
        >>> operator = sr.separable(np.diag([3.0, 1.0]), np.diag([2.0, 1.0]))
        >>> print(operator.image_shape, operator.singular_values)
        (2, 2) [6. 3. 2. 1.]
    """
    if not factors:
        raise ValueError("factors must hold one matrix or operator for each axis, got none.")
    require_concrete("separable", factors=factors)
    operators = tuple(
        factor if isinstance(factor, Operator) else from_matrix(factor) for factor in factors
    )
    for index, factor in enumerate(operators):
        if len(factor.image_shape + factor.data_shape) != 2:
            raise ValueError(f"factors[{index}] must map vectors to vectors, got {factor!r}.")
    image_shape = tuple(factor.image_shape[0] for factor in operators)
    job = f"A separable operator with image_shape={image_shape}"
    require_memory(64 * math.prod(image_shape), job, "Use fewer pixels.")

    values = (np.asarray(factor.pool(factor.singular_values), float) for factor in operators)
    sigma, dtype = reduce(np.multiply.outer, values).ravel(), get_working_dtype()
    slots = sort_slots(sigma, np.finfo(dtype).eps * sigma.max())
    return Separable(
        operators,
        jax.device_put(sigma[slots].astype(dtype)),
        jax.device_put(label_tied_groups(np.log(sigma[slots]), 64 * np.finfo(float).eps)),
        ModeOrder(slots, len(sigma)),
    )
