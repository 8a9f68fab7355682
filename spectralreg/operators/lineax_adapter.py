"""Conversion between a `LinearMap` and a Lineax operator."""

from typing import Any, cast

import equinox as eqx
import jax
import jax.numpy as jnp
import lineax as lx
from jax import Array

from spectralreg._checks import get_working_dtype
from spectralreg._numerics import apply_to_real_and_imaginary
from spectralreg.operators.linear_map import LinearMap, check_linear_map
from spectralreg.operators.partitioned import Partitioned


def to_lineax(
    operator: LinearMap, tags: Any = (), *, dtype: Any = None
) -> lx.AbstractLinearOperator:
    """Return `operator` as a Lineax operator from one image to one measurement.

    Its transpose applies `operator.adjoint`, so Lineax's solvers run at the map's own speed.

    Args:
        operator: any linear map.
        tags: Lineax tags, such as `lineax.positive_semidefinite_tag` for `A.H @ A`.
        dtype: the dtype of images and data. By default it is complex only if `operator` is.

    Returns:
        An operator for `lineax.linear_solve`.

    Raises:
        TypeError: if `operator` is not a `LinearMap`.

    Examples:
        >>> import lineax as lx
        >>> cumsum = sr.to_lineax(sr.FunctionMap(jnp.cumsum, (3,)))
        >>> solution = lx.linear_solve(cumsum, jnp.array([1.0, 3.0, 6.0]), lx.LSMR(1e-6, 1e-6))
        >>> print(np.asarray(solution.value).round(2))
        [1. 2. 3.]
    """
    check_linear_map(operator)
    dtype = operator.infer_image_dtype(get_working_dtype(dtype or float))
    return _LineaxOperator(operator.prepare(), dtype, tags, is_conjugated=False)


class _LineaxOperator(lx.FunctionLinearOperator):
    """K, or its complex conjugate. Lineax's own transpose would turn gathers into scatters."""

    def __init__(self, linear_map: LinearMap, dtype: Any, tags: Any, is_conjugated: bool) -> None:
        structure = jax.ShapeDtypeStruct(linear_map.image_shape, dtype)
        super().__init__(
            _MatrixVectorProduct(linear_map, is_conjugated), structure, tags, closure_convert=False
        )  # pyright: ignore[reportCallIssue]

    def transpose(self) -> lx.AbstractLinearOperator:  # pyright: ignore[reportIncompatibleMethodOverride]
        product = cast(_MatrixVectorProduct, self.fn)
        dtype, tags = self.in_structure().dtype, lx.transpose_tags(self.tags)
        return _LineaxOperator(product.linear_map.H, dtype, tags, not product.is_conjugated)


class _MatrixVectorProduct(eqx.Module):
    linear_map: LinearMap
    is_conjugated: bool = eqx.field(static=True)

    def __call__(self, values: Array) -> Array:
        if self.is_conjugated:
            return self.linear_map(values.conj()).conj().astype(values.dtype)
        return self.linear_map(values).astype(values.dtype)


class _LineaxMap(LinearMap):
    operator: Partitioned

    def _forward(self, images: Array) -> Array:
        return _apply_to_batch(self.operator.combine(), images)

    def _adjoint(self, data: Array) -> Array:
        return _apply_to_batch(self.operator.combine().T, data.conj()).conj()


def _apply_to_batch(operator: lx.AbstractLinearOperator, batch: Array) -> Array:
    dtype = operator.in_structure().dtype

    def apply_operator(values: Array) -> Array:
        return jax.vmap(operator.mv)(values.astype(dtype))

    with jax.default_matmul_precision("highest"):
        if jnp.issubdtype(dtype, jnp.complexfloating):
            return apply_operator(batch)
        return apply_to_real_and_imaginary(apply_operator, batch)


def from_lineax(operator: lx.AbstractLinearOperator) -> LinearMap:
    """Return a Lineax operator as a `LinearMap`.

    Args:
        operator: a Lineax operator from one array to one array.

    Returns:
        A map without an SVD.

    Raises:
        TypeError: if `operator` is not a Lineax operator, or acts on other pytrees.

    Examples:
        >>> import lineax as lx
        >>> linear_map = sr.from_lineax(lx.MatrixLinearOperator(jnp.array([[1.0, 2.0]])))
        >>> print(linear_map(np.array([3.0, 4.0])), linear_map.adjoint(np.array([1.0])))
        [11.] [1. 2.]
    """
    if not isinstance(operator, lx.AbstractLinearOperator):
        raise TypeError(f"operator must be a Lineax operator, got {type(operator).__name__}.")
    structures = operator.in_structure(), operator.out_structure()
    if not all(
        isinstance(structure, jax.ShapeDtypeStruct) and structure.shape for structure in structures
    ):
        raise TypeError(
            f"operator must map one array to one array, got {eqx.tree_pformat(structures)}."
        )
    return _LineaxMap(structures[0].shape, structures[1].shape, Partitioned(operator))
