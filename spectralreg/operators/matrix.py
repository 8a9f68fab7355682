"""The dense SVD of any matrix."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any, NoReturn

import jax
import numpy as np
import scipy.sparse
from jax import Array
from jaxtyping import Shaped
from numpy.linalg import _umath_linalg

from spectralreg._checks import (
    ArrayLike,
    Shape,
    as_finite_array,
    as_numeric_array,
    as_shape,
    get_working_dtype,
    is_traced,
    require_memory,
)
from spectralreg._numerics import abs_squared, flatten_batch, matmul
from spectralreg._serialization import register_saveable
from spectralreg.operators.modes import label_tied_groups
from spectralreg.operators.operator import Operator

type SparseMatrix = scipy.sparse.sparray | scipy.sparse.spmatrix

# NumPy has no public name for the width of its LAPACK's integers.
HAS_64_BIT_LAPACK: bool = _umath_linalg._ilp64
# Above this count the workspace of LAPACK's SVD overflows 32-bit integers.
_MAX_MODE_COUNT = 23_000


@register_saveable(
    "operator.matrix",
    *("image_shape", "data_shape", "singular_values", "groups", "image_basis", "data_basis"),
)
class Matrix(Operator):
    """The operator that `from_matrix` returns. The rows of its bases are uₙ and vₙ."""

    image_basis: Array
    data_basis: Array

    @classmethod
    def from_factors(
        cls, image_shape: Shape, data_shape: Shape, factors: Sequence[Any], rank: int | None = None
    ) -> Matrix:
        """Return the operator for the result of `factorize_matrix`, with at most `rank` modes."""
        rank = int(np.count_nonzero(factors[0][:rank]))
        if not rank:
            raise ValueError("The matrix must have a positive singular value, got a zero matrix.")
        return cls(image_shape, data_shape, *(jax.device_put(factor[:rank]) for factor in factors))

    @property
    def may_have_null_space(self) -> bool:
        # A matrix that was factorized under jit retains its null modes, as zeros.
        return True

    def _image_coefficients(self, images: Array) -> Array:
        return matmul(flatten_batch(images).conj(), self.image_basis.T).conj()

    def _data_coefficients(self, data: Array) -> Array:
        return matmul(flatten_batch(data).conj(), self.data_basis.T).conj()

    def _image_from(self, coefficients: Array) -> Array:
        return matmul(coefficients, self.image_basis).reshape(-1, *self.image_shape)

    def _data_from(self, coefficients: Array) -> Array:
        return matmul(coefficients, self.data_basis).reshape(-1, *self.data_shape)

    def _pixel_power(self, powers: Array) -> Array:
        return matmul(powers, abs_squared(self.image_basis)).reshape(-1, *self.image_shape)

    def _data_power(self, powers: Array) -> Array:
        return matmul(powers, abs_squared(self.data_basis)).reshape(-1, *self.data_shape)


def from_matrix(
    matrix: Shaped[ArrayLike, "rows columns"] | SparseMatrix,
    image_shape: Sequence[int] | None = None,
    data_shape: Sequence[int] | None = None,
) -> Operator:
    """Return the operator of a matrix, with its dense SVD.

    The SVD is computed in float64 and cast to the working precision. Singular values within the
    round-off of the entries are dropped, at any scale of `matrix`. For a traced `matrix` the shapes
    must be static, so they remain as zeros. There is no gradient with respect to `matrix`.

    Args:
        matrix: dense or SciPy sparse, real or complex, of any shape and rank. It maps flattened
            images to flattened data, in row-major order.
        image_shape: the shape of one image, by default `(columns,)`.
        data_shape: the shape of one measurement, by default `(rows,)`.

    Returns:
        An operator that stores both bases as dense arrays.

    Raises:
        ValueError: if `matrix` is zero, not finite or not two-dimensional, if the shapes do not
            match it, or if its SVD exceeds the memory, or 23,000 modes with a 32-bit LAPACK.

    Examples:
        >>> operator = sr.from_matrix(np.array([[3.0, 4.0]]))
        >>> print(operator.singular_values, np.asarray(operator(np.array([1.0, 1.0]))).round(3))
        [5.] [7.]
    """
    is_sparse = scipy.sparse.issparse(matrix)
    as_array: Any = as_finite_array if is_traced(matrix) else as_numeric_array
    entries: Any = matrix if is_sparse else as_array(matrix, "matrix")
    if entries.ndim != 2 or 0 in entries.shape:
        raise ValueError(f"matrix must be nonempty and have 2 axes, got shape {entries.shape}.")
    row_count, column_count = entries.shape
    image_shape = _resolve_shape(image_shape, column_count, "image_shape")
    data_shape = _resolve_shape(data_shape, row_count, "data_shape")
    check_dense_size(row_count, column_count, entries.dtype)

    if is_traced(entries):
        return Matrix(image_shape, data_shape, *_factorize_traced_matrix(entries))
    dense = entries.toarray() if is_sparse else entries
    factors = factorize_matrix(dense, get_working_dtype(entries.dtype))
    return Matrix.from_factors(image_shape, data_shape, factors)


def _resolve_shape(shape: Sequence[int] | None, size: int, name: str) -> Shape:
    shape = as_shape(size if shape is None else shape, name)
    if math.prod(shape) != size:
        raise ValueError(f"The product of {name} must be {size} to match matrix, got {shape}.")
    return shape


def check_dense_size(row_count: int, column_count: int, dtype: np.dtype) -> None:
    mode_count = min(row_count, column_count)
    job = f"The SVD of a {row_count:,}×{column_count:,} matrix"
    remedy = "Use an operator with structure, such as radon(), or from_function(..., rank=k)."
    entry_bytes = 16 if dtype.kind == "c" else 8
    host_size = entry_bytes * (4 * row_count * column_count + 5 * mode_count**2)
    basis_size = get_working_dtype(dtype).itemsize * mode_count * (row_count + column_count)
    require_memory(host_size, job, remedy, device_size=basis_size)
    if mode_count > _MAX_MODE_COUNT and not HAS_64_BIT_LAPACK:
        raise ValueError(
            f"{job} exceeds the limit of {_MAX_MODE_COUNT:,} modes of a 32-bit LAPACK. {remedy}"
        )


def factorize_matrix(
    matrix: Any, dtype: np.dtype, rounding_count: int = 1
) -> tuple[np.ndarray, ...]:
    """Return σ, the groups and both bases, with zeros for the modes below round-off.

    Singular values are grouped if they differ by at most `rounding_count` roundings of the entries.
    """
    matrix = np.asarray(matrix)
    # LAPACK's SVD does not terminate on a matrix that contains infinity.
    if not np.isfinite(matrix).all():
        raise ValueError("Found NaN or infinity in matrix. Remove or replace those entries.")
    promoted = matrix.astype(complex if dtype.kind == "c" else float, copy=False)
    left, sigma, right = np.linalg.svd(promoted, full_matrices=False)

    solver_error = max(matrix.shape) * np.finfo(float).eps * sigma[0]
    # Rounding each entry changes a singular value by at most ε/2 of the Frobenius norm.
    is_resolved = sigma > max(solver_error, np.finfo(dtype).eps * math.hypot(*sigma))
    input_epsilon = np.finfo(matrix.dtype if matrix.dtype.kind in "fc" else float).eps
    return (
        (sigma * is_resolved).astype(np.finfo(dtype).dtype),
        label_tied_groups(sigma, max(8 * solver_error, rounding_count * input_epsilon * sigma[0])),
        (right.conj() * is_resolved[:, None]).astype(dtype),
        (left.T * is_resolved[:, None]).astype(dtype, order="C"),
    )


@jax.custom_jvp
def _factorize_traced_matrix(matrix: Array) -> tuple[Array, ...]:
    # This is a host callback because float64 is unavailable inside jit unless x64 is enabled.
    row_count, column_count = matrix.shape
    mode_count, dtype = min(matrix.shape), np.dtype(matrix.dtype)
    result_shapes = (
        jax.ShapeDtypeStruct((mode_count,), np.finfo(dtype).dtype),
        jax.ShapeDtypeStruct((mode_count,), np.int32),
        jax.ShapeDtypeStruct((mode_count, column_count), dtype),
        jax.ShapeDtypeStruct((mode_count, row_count), dtype),
    )
    return jax.pure_callback(
        partial(factorize_matrix, dtype=dtype), result_shapes, matrix, vmap_method="sequential"
    )


@_factorize_traced_matrix.defjvp
def _raise_gradient_error(primals: Any, tangents: Any) -> NoReturn:
    raise ValueError(
        "from_matrix has no gradient in the matrix, because singular vectors have none at repeated "
        "singular values. Differentiate a linear solve, or apply stop_gradient to matrix."
    )
