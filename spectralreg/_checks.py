"""Input checks. Shapes are always checked, values whenever they are not traced."""

import math
from collections.abc import Collection, Sequence
from numbers import Integral
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.core import Tracer

from spectralreg._memory import get_device_memory_limit, get_host_memory_limit

type ArrayLike = jax.typing.ArrayLike | Sequence[Any]
type Shape = tuple[int, ...]


def is_traced(tree: Any) -> bool:
    return any(isinstance(leaf, Tracer) for leaf in jax.tree.leaves(tree))


def get_array_namespace(values: Any) -> Any:
    """Return `jax.numpy` for traced `values`, and else NumPy, which compiles nothing."""
    return jnp if is_traced(values) else np


def get_working_dtype(dtype: Any = float) -> np.dtype:
    """Return the dtype for computing with `dtype`: at least float32, at most JAX's precision."""
    if not jnp.issubdtype(dtype, jnp.inexact):
        dtype = float
    elif jnp.issubdtype(dtype, jnp.complexfloating):
        dtype = np.complex64 if np.dtype(dtype).itemsize <= 8 else complex
    else:
        dtype = np.float32 if np.dtype(dtype).itemsize <= 4 else float
    return np.dtype(jax.dtypes.canonicalize_dtype(dtype))


def as_numeric_array(values: Any, name: str) -> np.ndarray:
    """Return `values` as a numeric NumPy array, in their own precision."""
    array = np.asarray(values)
    if not (jnp.issubdtype(array.dtype, jnp.number) or array.dtype == bool):
        raise ValueError(
            f"{name} must be an array of numbers, "
            f"got {type(values).__name__} of dtype {array.dtype}."
        )
    return array


def as_finite_array(values: ArrayLike, name: str) -> Array:
    """Return `values` as a finite floating-point array. Integers keep their values."""
    if is_traced(values):
        traced = jnp.asarray(values)
        return traced.astype(get_working_dtype(traced.dtype))
    if isinstance(values, Array) and not _is_on_host(values):
        with jax.ensure_compile_time_eval():
            if not _is_all_finite(values):
                raise _make_nonfinite_error(name)
        return values.astype(get_working_dtype(values.dtype))
    given = as_numeric_array(values, name)
    with np.errstate(over="ignore"):
        array = given.astype(get_working_dtype(given.dtype), copy=False)
    if not np.isfinite(array).all():
        if np.isfinite(given).all():
            raise ValueError(
                f"{name} reaches {abs(given).max():g}, which overflows {array.dtype}. "
                "Rescale it, or enable x64."
            )
        raise _make_nonfinite_error(name)
    if isinstance(values, Array) and values.dtype == array.dtype:
        return values
    return jax.device_put(array)


def _is_on_host(array: Array) -> bool:
    """Return whether NumPy can read `array` without a copy, which avoids a compilation."""
    devices = array.sharding.device_set
    return len(devices) == 1 and next(iter(devices)).platform == "cpu"


@jax.jit
def _is_all_finite(values: Array) -> Array:
    return jnp.isfinite(values).all()


def _make_nonfinite_error(name: str) -> ValueError:
    return ValueError(f"Found NaN or infinity in {name}. Remove or replace those entries.")


def as_real_array(values: ArrayLike, name: str) -> Array:
    array = as_finite_array(values, name)
    if jnp.iscomplexobj(array):
        raise ValueError(f"{name} must be real, got dtype {array.dtype}.")
    return array


def as_nonnegative_array(values: ArrayLike, name: str) -> Array:
    array = as_real_array(values, name)
    if not is_traced(values) and (minimum := compute_value_range(values)[0]) < 0:
        raise ValueError(f"{name} cannot be negative, got {minimum:g}.")
    return array


def compute_value_range(values: ArrayLike) -> tuple[float, float]:
    """Return the minimum and maximum of zero and real `values`, computed on their device."""
    array = values if isinstance(values, Array) and not _is_on_host(values) else np.asarray(values)
    with jax.ensure_compile_time_eval():
        return float(array.min(initial=0)), float(array.max(initial=0))


def as_positive_scalar(value: ArrayLike, name: str, *, zero_allowed: bool = False) -> Array:
    """Return one positive number as an array, so that it is traced and has a gradient."""
    array = as_nonnegative_array(value, name)
    if array.ndim:
        raise ValueError(f"{name} must be one number, got shape {array.shape}.")
    if not zero_allowed and not is_traced(value) and np.asarray(value) == 0:
        raise ValueError(f"{name} must be positive, got 0.")
    return array


def as_positive_integer(value: Any, name: str) -> int:
    if not isinstance(value, Integral) or value < 1:
        raise ValueError(f"{name} must be a positive integer, got {value!r}.")
    return int(value)


def as_shape(shape: Sequence[int] | int, name: str, *, axes: int | None = None) -> Shape:
    sizes = tuple(shape) if isinstance(shape, Collection) else (shape,)
    if axes is not None and len(sizes) != axes:
        raise ValueError(f"{name} must have {axes} entries, got {shape!r}.")
    return tuple(as_positive_integer(size, f"Each entry of {name}") for size in sizes)


def validate_choice(value: str, options: Collection[str], name: str) -> str:
    if value not in options:
        raise ValueError(f"Unknown {name} {value!r}. Choose from {', '.join(map(repr, options))}.")
    return value


def as_array_with_trailing_shape(values: ArrayLike, shape: Shape, name: str) -> Array:
    """Return `values` as a finite array of `shape`, after any number of batch axes."""
    array = as_finite_array(values, name)
    check_trailing_shape(array.shape, shape, name)
    return array


def check_trailing_shape(given: Shape, shape: Shape, name: str) -> None:
    last = given[-len(shape) :]
    if last != shape:
        remedy = "Batch axes go first."
        if len(shape) > 1 and last == shape[::-1]:
            remedy = f"It appears to be transposed: transpose the last {len(shape)} axes."
        raise ValueError(f"The shape of {name} must end in {shape}, got {given}. {remedy}")


def check_squared_range(size: Array, name: str) -> None:
    """Raise if the square of the magnitude `size` would underflow or overflow in a sum."""
    if is_traced(size) or size == 0:
        return
    limits = np.finfo(size.dtype)
    if not math.sqrt(limits.tiny / limits.eps) < float(size) < math.sqrt(limits.max * limits.eps):
        raise ValueError(
            f"The magnitude of {name} is {float(size):.0e}, whose square is out of range for "
            f"{size.dtype}. Use other units, or enable x64."
        )


def require_memory(size: float, job: str, remedy: str, device_size: float = 0) -> None:
    """Raise if `job` cannot allocate `size` bytes on the host, or `device_size` on JAX's device."""
    demands = (size, get_host_memory_limit), (device_size, get_device_memory_limit)
    for byte_count, get_limit in demands:
        if byte_count and byte_count > (limit := get_limit()).size:
            raise ValueError(
                f"{job} requires about {byte_count / 2**30:,.4g} GiB of memory, and {limit.name} "
                f"leaves {max(limit.size, 0) / 2**30:,.4g} GiB. {remedy}"
            )
