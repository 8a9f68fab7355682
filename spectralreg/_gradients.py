"""An error in place of a gradient that would be silently zero, or wrong."""

from collections.abc import Iterable
from functools import partial
from typing import Any

import jax
from jax import Array
from jax.core import Tracer


def forbid_gradient[Values](values: Values, message: str) -> Values:
    """Return the pytree `values`. Differentiating through it raises a `TypeError` with `message`.

    Concrete leaves cannot be differentiated, so they pass at no cost.
    """
    return jax.tree.map(
        lambda leaf: _pass_value(message, leaf) if isinstance(leaf, Tracer) else leaf,
        values,
    )


@partial(jax.custom_jvp, nondiff_argnums=(0,))
def _pass_value(message: str, value: Array) -> Array:
    return value


@_pass_value.defjvp
def _raise_no_gradient(message: str, *_: Any) -> Any:
    raise TypeError(message)


def require_concrete(function_name: str, **arguments: Any) -> None:
    """Raise a `TypeError` if one of the `arguments` of a function that uses NumPy is traced."""
    for name, value in arguments.items():
        leaves = jax.tree.leaves(value, is_leaf=_is_stream)
        if any(isinstance(leaf, Tracer) for leaf in leaves):
            raise TypeError(
                f"{function_name} has no gradient in {name}, which must be concrete, got a traced "
                "value. Call it outside jit, vmap and grad, and pass its result as an argument."
            )


def _is_stream(value: Any) -> bool:
    """Return whether `value` is an iterable that JAX does not take as a pytree."""
    return isinstance(value, Iterable) and not isinstance(value, list | tuple | dict)
