"""The SVD of any linear JAX function."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Float, Inexact
from scipy.sparse.linalg import LinearOperator, svds

from spectralreg._checks import Shape, as_positive_integer, get_working_dtype, require_memory
from spectralreg._gradients import require_concrete
from spectralreg.operators.function_map import FunctionMap
from spectralreg.operators.linear_map import LinearMap
from spectralreg.operators.matrix import Matrix, check_dense_size, factorize_matrix
from spectralreg.operators.operator import Operator

# A function rounds each matrix entry several times, which widens the tolerance for equal σ.
_ROUNDING_COUNT = 8


def from_function(
    function: Callable[[Float[Array, "*image_shape"]], Inexact[Array, "*data_shape"]],
    image_shape: Sequence[int],
    *,
    rank: int | None = None,
) -> Operator:
    """Return the operator of a linear JAX function, with its full or truncated SVD.

    Args:
        function: a linear function from one real image to one array, which may be complex. Any
            `LinearMap`, such as `A @ B`, is such a function.
        image_shape: the shape of its argument.
        rank: the number of leading modes to compute, by default all. Lanczos iteration finds them
            without a matrix, in memory of the order of `rank` images and measurements.

    Returns:
        The operator. With `rank` it is truncated: all other modes belong to its null space.

    Raises:
        TypeError: if `function` is not callable.
        ValueError: if `function` is zero or not linear, `rank` is not a positive integer, or the
            SVD would not fit into memory.

    Examples:
        >>> print(np.asarray(sr.from_function(jnp.diff, (4,)).singular_values).round(3))
        [1.848 1.414 0.765]
        >>> print(np.asarray(sr.from_function(jnp.diff, (4,), rank=1).singular_values).round(3))
        [1.848]
    """
    linear_map = FunctionMap(function, image_shape)
    shapes = linear_map.image_shape, linear_map.data_shape
    column_count, row_count = map(math.prod, shapes)
    dtype = linear_map.infer_image_dtype(get_working_dtype())
    require_concrete("from_function", function=linear_map(np.zeros(shapes[0])))

    if rank is None or as_positive_integer(rank, "rank") >= min(row_count, column_count) - 1:
        check_dense_size(row_count, column_count, dtype)

        def compute_column(index: Array) -> Array:
            return linear_map(jax.nn.one_hot(index, column_count).reshape(shapes[0])).ravel()

        matrix = np.asarray(jax.lax.map(compute_column, jnp.arange(column_count), batch_size=128)).T
        return Matrix.from_factors(*shapes, factorize_matrix(matrix, dtype, _ROUNDING_COUNT), rank)

    require_memory(
        64 * rank * (row_count + column_count), f"An SVD of rank={rank:,}", "Reduce rank."
    )
    # ARPACK finds the leading subspace, and a dense SVD factorizes K within it.
    basis, product = _find_leading_subspace(linear_map, dtype, rank)
    sigma, groups, rotation, data_basis = factorize_matrix(product, dtype, _ROUNDING_COUNT)
    factors = sigma, groups, (rotation @ basis.T).astype(dtype), data_basis
    return Matrix.from_factors(*shapes, factors, rank)


def _find_leading_subspace(
    linear_map: LinearMap, dtype: np.dtype, rank: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return orthonormal columns that span the first `rank` uₙ, and K times these columns."""
    host_dtype = np.result_type(dtype, float)

    def make_host_function(function: Callable[[Any], Array], shape: Shape) -> Callable:
        return lambda vector: np.asarray(function(vector.reshape(shape)), host_dtype).ravel()

    products: dict[str, Any] = {
        "matvec": make_host_function(linear_map, linear_map.image_shape),
        "rmatvec": make_host_function(linear_map.adjoint, linear_map.data_shape),
    }
    shape = math.prod(linear_map.data_shape), math.prod(linear_map.image_shape)
    operator = LinearOperator(shape=shape, dtype=host_dtype, **products)
    # `svds` squares `tol`.
    tolerance: Any = math.sqrt(np.finfo(dtype).eps)
    vectors: Any = svds(operator, rank, tol=tolerance, rng=np.random.default_rng(0))[2]
    basis = np.linalg.qr(vectors.conj().T).Q
    return basis, np.asarray(operator @ basis).astype(dtype)
