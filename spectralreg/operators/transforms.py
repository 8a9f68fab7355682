"""The interface of a unitary transform in which an operator is diagonal."""

from abc import abstractmethod

import equinox as eqx
import numpy as np
from jax import Array

from spectralreg._checks import Shape
from spectralreg._serialization import register_saveable


class Transform(eqx.Module):
    """A unitary transform of all axes but the first, which is the batch axis."""

    @abstractmethod
    def apply(self, values: Array) -> Array:
        """Return the coefficients of `values`, in the same shape."""

    @abstractmethod
    def invert(self, coefficients: Array) -> Array:
        """Return the values that have these `coefficients`."""

    @abstractmethod
    def compute_entry_power(self, powers: Array) -> Array:
        """Return the power of each entry, for independent coefficients with these `powers`."""

    def get_frequencies(self, shape: Shape) -> list[np.ndarray] | None:
        """Return for each axis the cycles per pixel of each coefficient, or None if undefined."""
        return None


@register_saveable("transform.identity")
class IdentityTransform(Transform):
    """The transform whose coefficients are the entries themselves."""

    def apply(self, values: Array) -> Array:
        return values

    def invert(self, coefficients: Array) -> Array:
        return coefficients

    def compute_entry_power(self, powers: Array) -> Array:
        return powers
