"""The permutation between a basis in its natural order and modes sorted by singular value."""

from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from spectralreg._checks import get_array_namespace, get_working_dtype
from spectralreg._serialization import register_saveable


@register_saveable("operator.mode_order", "slots", "slot_count")
class ModeOrder(eqx.Module):
    """The permutation between slots and modes, stored with its inverse so both directions gather.

    A slot is an index into a basis in its natural order.

    Attributes:
        slots: the slot of each mode.
        modes: the mode in each slot, or the number of modes for a slot in the null space.
    """

    slots: Array
    modes: Array

    def __init__(self, slots: Any, slot_count: int) -> None:
        xp = get_array_namespace(slots)
        slots, indices = xp.asarray(slots, np.int32), xp.arange(len(slots), dtype=np.int32)
        modes = xp.full(slot_count, len(slots), np.int32)
        if xp is jnp:
            modes = modes.at[slots].set(indices)
        else:
            modes[slots] = indices
        self.slots, self.modes = jax.device_put((slots, modes))

    @property
    def slot_count(self) -> int:
        return len(self.modes)

    def to_modes(self, values: Array, axis: int = -1) -> Array:
        return jnp.take(values, self.slots, axis=axis, mode="clip")

    def to_slots(self, coefficients: Array, axis: int = -1) -> Array:
        """Return `coefficients` in the order of the basis, with zeros in the null space."""
        return jnp.take(coefficients, self.modes, axis=axis, mode="fill", fill_value=0)


def compute_frequency_coordinates(frequencies: np.ndarray) -> list[np.ndarray]:
    """Return `get_mode_coordinates` for spatial `frequencies` of shape (axes, modes)."""
    radius = np.linalg.norm(frequencies, axis=0)
    return [np.log(radius + radius.min(where=radius > 0, initial=1))[None]]


def sort_slots(singular_values: Any, cutoff: Any = 0.0, tie_keys: Any = None) -> Any:
    """Return the slots above `cutoff`, by descending singular value and then by `tie_keys`.

    Traced values cannot determine a shape, so for them every slot is returned.
    """
    xp = get_array_namespace(singular_values)
    values = xp.asarray(singular_values)
    order = xp.lexsort((-values,) if tie_keys is None else (xp.asarray(tie_keys), -values))
    rank = len(order) if xp is jnp else int((values > cutoff).sum())
    if not rank:
        raise ValueError(
            f"The operator must have a positive singular value, got at most {values.max():g}."
        )
    return order[:rank].astype(np.int32)


def compute_transform_cutoff(singular_values: Any) -> Any:
    """Return the σ below which the round-off of a fast transform exceeds 1% of a coefficient."""
    return 100 * np.finfo(get_working_dtype()).eps * singular_values.max()


def label_tied_groups(sorted_values: np.ndarray, tolerance: float) -> np.ndarray:
    """Return an index for each value, equal within runs of steps of at most `tolerance`."""
    return np.cumsum(-np.diff(sorted_values, prepend=sorted_values[0]) > tolerance, dtype=np.int32)
