"""Operators normalized to unit spectral norm, and prepared for repeated application."""

from collections.abc import Callable
from functools import partial
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
from jax import Array
from jax.custom_derivatives import SymbolicZero, custom_vjp_primal_tree_values

from spectralreg._numerics import replace_nonpositive
from spectralreg.operators.linear_map import LinearMap


class NormalizedMap(eqx.Module):
    """K/‖K‖, for arrays with one batch axis. The VJP of each direction is the other direction."""

    linear_map: LinearMap
    norm: Array

    def __init__(self, operator: LinearMap, norm: Array | None = None) -> None:
        self.linear_map = operator.prepare()
        self.norm = replace_nonpositive(operator.estimate_norm()) if norm is None else norm

    def __call__(self, images: Array) -> Array:
        data = _apply_with_adjoint_vjp(False, self.linear_map, images)
        return data / self.norm.astype(images.real.dtype)

    def adjoint(self, data: Array) -> Array:
        images = _apply_with_adjoint_vjp(True, self.linear_map, data)
        return images / self.norm.astype(data.real.dtype)


def _apply_forward_or_adjoint(adjoint: bool, operator: LinearMap, values: Array) -> Array:
    return (operator.adjoint(values) if adjoint else operator(values)).astype(values.dtype)


def _save_residuals(adjoint: bool, *primals: Any) -> tuple[Array, tuple[LinearMap, Array | None]]:
    operator, values = custom_vjp_primal_tree_values(primals)
    is_operator_perturbed = any(leaf.perturbed for leaf in jax.tree.leaves(primals[0]))
    residuals = operator, values if is_operator_perturbed else None
    return _apply_with_adjoint_vjp(adjoint, operator, values), residuals


def _compute_cotangents(
    adjoint: bool, residuals: tuple[LinearMap, Array | None], cotangent: Any
) -> tuple[LinearMap | None, Array | None]:
    if isinstance(cotangent, SymbolicZero):
        return None, None
    (operator, values), operator_cotangent = residuals, None
    if values is not None:
        _, pullback = jax.vjp(partial(_apply_forward_or_adjoint, adjoint, values=values), operator)
        (operator_cotangent,) = pullback(cotangent)
    values_cotangent = _apply_with_adjoint_vjp(not adjoint, operator, cotangent.conj()).conj()
    return operator_cotangent, values_cotangent


# Automatic differentiation would transpose a projector's gathers into much slower scatters.
_apply_with_adjoint_vjp: Any = jax.custom_vjp(_apply_forward_or_adjoint, nondiff_argnums=(0,))
_apply_with_adjoint_vjp.defvjp(_save_residuals, _compute_cotangents, symbolic_zeros=True)


def make_adjoint(linear_function: Callable, *primals: Array) -> Callable:
    """Return the adjoint of `linear_function`. `jax.linear_transpose` alone does not conjugate."""
    transpose = jax.linear_transpose(linear_function, *primals)
    return lambda values: jax.tree.map(jnp.conj, transpose(jax.tree.map(jnp.conj, values)))
