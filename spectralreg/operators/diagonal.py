"""Entrywise multiplication, of the image itself or between two unitary transforms."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Shaped

from spectralreg._checks import (
    ArrayLike,
    Shape,
    as_finite_array,
    get_array_namespace,
    get_working_dtype,
    is_traced,
)
from spectralreg._gradients import forbid_gradient
from spectralreg._numerics import flatten_batch
from spectralreg._serialization import register_saveable
from spectralreg.operators.linear_map import LinearMap
from spectralreg.operators.modes import (
    ModeOrder,
    compute_frequency_coordinates,
    compute_transform_cutoff,
    sort_slots,
)
from spectralreg.operators.operator import Operator
from spectralreg.operators.transforms import IdentityTransform, Transform

IDENTITY = IdentityTransform()


@register_saveable(
    "operator.diagonal",
    *("image_shape", "singular_values", "order", "phases", "image_transform", "data_transform"),
)
class Diagonal(Operator):
    """K = T⁻¹DS, with a diagonal D, the `image_transform` S and the `data_transform` T.

    If T is the identity, the zeros of D are data entries that are never measured.
    """

    order: ModeOrder
    phases: Array
    image_transform: Transform
    data_transform: Transform

    def __init__(
        self,
        image_shape: Shape,
        singular_values: Array,
        order: ModeOrder,
        phases: Array,
        image_transform: Transform,
        data_transform: Transform,
    ) -> None:
        self.image_shape = self.data_shape = image_shape
        self.singular_values, self.groups = singular_values, None
        self.order, self.phases = order, phases
        self.image_transform, self.data_transform = image_transform, data_transform

    @classmethod
    def from_factors(
        cls,
        factors: Any,
        image_transform: Transform = IDENTITY,
        data_transform: Transform = IDENTITY,
        tie_keys: Any = None,
    ) -> Diagonal:
        """Return the operator whose D is `factors`. `tie_keys` order equal singular values."""
        xp, dtype = get_array_namespace(factors), get_working_dtype(factors.dtype)
        values = xp.asarray(factors).ravel()
        cutoff = 0.0 if data_transform == IDENTITY else compute_transform_cutoff(abs(values))
        slots = sort_slots(abs(values), cutoff, tie_keys)
        mode_factors = values[slots]
        is_zero, sigma = mode_factors == 0, abs(mode_factors)
        phases = xp.where(is_zero, 1, mode_factors / xp.where(is_zero, 1, sigma)).astype(dtype)
        sigma, phases = jax.device_put((sigma.astype(np.finfo(dtype).dtype), phases))
        order = ModeOrder(slots, len(values))
        return cls(factors.shape, sigma, order, phases, image_transform, data_transform)

    @property
    def measurement_count(self) -> int:
        return self.modes if self.data_transform == IDENTITY else super().measurement_count

    @property
    def redundancy(self) -> int:
        return self.measurement_count - self.modes

    def mask_unmeasured(self, data: Array) -> Array:
        if self.data_transform == IDENTITY:
            return jnp.where(self._factors[0] != 0, data, 0)
        return data

    def prepare(self) -> LinearMap:
        transforms = self.image_transform, self.data_transform
        return _PreparedDiagonal(self.image_shape, self.data_shape, self._factors, *transforms)

    @property
    def _factors(self) -> Array:
        return self._to_slots((self.singular_values * self.phases)[None])

    def _to_slots(self, coefficients: Array) -> Array:
        return self.order.to_slots(coefficients).reshape(-1, *self.image_shape)

    def _image_coefficients(self, images: Array) -> Array:
        return self.order.to_modes(flatten_batch(self.image_transform.apply(images)))

    def _data_coefficients(self, data: Array) -> Array:
        slots = flatten_batch(self.data_transform.apply(data))
        return self.order.to_modes(slots) * self.phases.conj()[None]

    def _image_from(self, coefficients: Array) -> Array:
        return self.image_transform.invert(self._to_slots(coefficients))

    def _data_from(self, coefficients: Array) -> Array:
        return self.data_transform.invert(self._to_slots(coefficients * self.phases[None]))

    def _pixel_power(self, powers: Array) -> Array:
        return self.image_transform.compute_entry_power(self._to_slots(powers))

    def _data_power(self, powers: Array) -> Array:
        return self.data_transform.compute_entry_power(self._to_slots(powers))

    def _forward(self, images: Array) -> Array:
        return self.prepare()._forward(images)

    def _adjoint(self, data: Array) -> Array:
        return self.prepare()._adjoint(data)

    def get_mode_coordinates(self) -> list[np.ndarray]:
        if (axes := self.image_transform.get_frequencies(self.image_shape)) is None:
            return super().get_mode_coordinates()
        indices = np.unravel_index(np.asarray(self.order.slots), self.image_shape)
        return compute_frequency_coordinates(np.array([*map(np.take, axes, indices, strict=True)]))

    def _compose(self, inner: LinearMap) -> LinearMap:
        if isinstance(inner, Diagonal) and inner.data_transform == self.image_transform:
            factors = self._factors * inner._factors
            return Diagonal.from_factors(
                factors[0], inner.image_transform, self.data_transform, inner.order.modes
            )
        return super()._compose(inner)


class _PreparedDiagonal(LinearMap):
    """A `Diagonal` with its factors in slot order, which avoids two permutations per call."""

    factors: Array
    image_transform: Transform
    data_transform: Transform

    def _forward(self, images: Array) -> Array:
        return self.data_transform.invert(self.factors * self.image_transform.apply(images))

    def _adjoint(self, data: Array) -> Array:
        return self.image_transform.invert(self.factors.conj() * self.data_transform.apply(data))


def diagonal(singular_values: Shaped[ArrayLike, "*image_shape"]) -> Operator:
    """Return the operator that multiplies an image entrywise by `singular_values`.

    Args:
        singular_values: the factors, in the shape of an image and in any order. Zeros define the
            null space. Signs and complex phases become part of the vₙ.

    Returns:
        An operator whose images and data have the shape of `singular_values`.

    Raises:
        ValueError: if `singular_values` is all zero or not finite.

    Examples:
        >>> operator = sr.diagonal(np.array([0.5, 0.0, -2.0]))
        >>> print(operator.singular_values, operator(np.ones(3)))
        [2.  0.5] [ 0.5  0.  -2. ]
    """
    return Diagonal.from_factors(
        jnp.atleast_1d(as_finite_array(singular_values, "singular_values"))
    )


def inpainting(mask: Shaped[ArrayLike, "*image_shape"]) -> Operator:
    """Return the operator that measures the pixels where `mask` is not zero.

    The masked pixels are the null space, which no filter reconstructs.
    `learn(..., subtract_mean=True)` fills them with the mean image.

    Args:
        mask: zeros and one other value, such as True or 255.

    Returns:
        An operator whose data are images. Their masked entries are ignored.

    Raises:
        ValueError: if `mask` is all zero or has more than one nonzero value.

    Examples:
        >>> operator = sr.inpainting(np.array([True, False, True]))
        >>> print(operator(np.array([1.0, 2.0, 3.0])), operator.modes)
        [1. 0. 3.] 2
    """
    return diagonal(as_mask(mask))


def as_mask(mask: ArrayLike) -> Array:
    """Convert zeros and any one other value, such as 255, to zeros and ones."""
    message = "A mask has no gradient, because it is binary. For weights use diagonal."
    values = forbid_gradient(jnp.atleast_1d(as_finite_array(mask, "mask")), message)
    if not is_traced(values) and (value_count := np.count_nonzero(np.unique(values))) > 1:
        raise ValueError(
            f"mask must hold 0 and one other value, got {value_count} nonzero values. "
            "Threshold it, as in mask > 0."
        )
    return (values != 0).astype(get_working_dtype())
