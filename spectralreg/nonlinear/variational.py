"""Variational regularization: argmin ‖Ku − f‖² + αJ(u)."""

from collections.abc import Callable

import equinox as eqx
import jax
import jax.numpy as jnp
from jax import Array
from jaxtyping import Bool, Float, Inexact, Int, Real, Shaped

from spectralreg._checks import (
    ArrayLike,
    as_array_with_trailing_shape,
    as_nonnegative_array,
    as_positive_integer,
    as_positive_scalar,
    validate_choice,
)
from spectralreg._gradients import forbid_gradient
from spectralreg._numerics import replace_nonpositive
from spectralreg._record import Record
from spectralreg.nonlinear import primal_dual, quasi_newton
from spectralreg.nonlinear.background import compute_row_rms, fit_background
from spectralreg.nonlinear.emission import as_counts, compute_ray_mask
from spectralreg.nonlinear.normalized import NormalizedMap, make_adjoint
from spectralreg.nonlinear.penalties import (
    KLDivergence,
    ShiftedPenalty,
    SquaredL2Norm,
    broadcast_per_row,
    get_zero_level,
)
from spectralreg.nonlinear.regularizers import Regularizer
from spectralreg.operators.linear_map import LinearMap, check_linear_map

type AnyRegularizer = Regularizer | Callable[[Array], Array]

_NO_GRADIENT = (
    "solve has no gradient, nor do bregman and AdversarialRegularizer, which call it. "
    "Apply jax.lax.stop_gradient to its arguments."
)


class Solution(Record):
    """The result of `solve` or `bregman`.

    Attributes:
        image: the reconstructions, of shape (*batch, *image_shape).
        objective: the final value of the objective for each image.
        converged: whether each image met the stopping criterion. It is also false if the background
            is so large that rounding the image to its dtype misses the minimum.
        iterations: the number of iterations for each image.
    """

    image: Inexact[Array, " ..."]
    objective: Float[Array, "*batch"]
    converged: Bool[Array, "*batch"]
    iterations: Int[Array, "*batch"]


def solve(
    operator: LinearMap,
    data: Shaped[ArrayLike, " ..."],
    regularizer: AnyRegularizer,
    alpha: Real[ArrayLike, "*#batch"],
    *,
    data_term: str = "gaussian",
    nonnegative: bool = False,
    start: Shaped[ArrayLike, " ..."] | None = None,
    tolerance: Real[ArrayLike, ""] = 1e-4,
    max_iterations: int = 20_000,
) -> Solution:
    """Minimize ‖Ku − f‖² + αJ(u).

    The solver is a primal-dual method with adaptive step sizes for a `Regularizer`, and L-BFGS for
    a function. It works relative to the background: the constant image that fits the data best, or
    the affine one for `TotalGeneralizedVariation`.

    Args:
        operator: K. It needs no SVD.
        data: measurements f of shape (*batch, *data_shape).
        regularizer: J, such as `TotalVariation()`, or any smooth JAX function of one image.
        alpha: α ≥ 0, a scalar or an array that broadcasts against the batch axes of `data`.
        data_term: "gaussian" for ‖Ku − f‖², or "poisson" for Σ Ku − f + f log(f/Ku) with u ≥ 0.
        nonnegative: whether to impose u ≥ 0.
        start: the initial images, by default the background.
        tolerance: the iteration stops when the estimated relative error of the objective is at most
            `tolerance`, and the change of the image is at most 10 · `tolerance` of its contrast.
        max_iterations: the iteration limit. An image that reaches it first has `converged` false.

    Returns:
        The minimizer, with the objective, the convergence flag and the iteration count of each
        image.

    Raises:
        TypeError: if `operator` is not a `LinearMap`, or `regularizer` is neither a `Regularizer`
            instance nor a function, or the result is differentiated.
        ValueError: if an array is not finite or of the wrong shape, `alpha` or Poisson `data` is
            negative, or u ≥ 0 is combined with complex images or a function as `regularizer`.

    Examples:
        >>> identity, data = sr.diagonal(np.ones(4)), np.array([0.0, 0.0, 1.0, 1.0])
        >>> solution = nonlinear.solve(identity, data, nonlinear.TotalVariation(), alpha=1.0)
        >>> print(np.asarray(solution.image).round(2), solution.converged)
        [0.25 0.25 0.75 0.75] True
    """
    check_linear_map(operator)
    data = as_array_with_trailing_shape(data, operator.data_shape, "data")
    is_poisson = validate_choice(data_term, ("gaussian", "poisson"), "data_term") == "poisson"
    if isinstance(regularizer, type) or not (
        isinstance(regularizer, Regularizer) or callable(regularizer)
    ):
        raise TypeError(
            "regularizer must be a function or an instance such as TotalVariation(), "
            f"got {regularizer!r:.80}."
        )
    if is_poisson or nonnegative:
        option = 'data_term="poisson"' if is_poisson else "nonnegative=True"
        if not isinstance(regularizer, Regularizer):
            raise ValueError(
                f"{option} requires a Regularizer, got {type(regularizer).__name__}. "
                "A function as regularizer supports no constraint."
            )
        if jnp.issubdtype(dtype := operator.infer_image_dtype(data.dtype), jnp.complexfloating):
            raise ValueError(f"{option} requires real images, but operator and data give {dtype}.")
    data = as_counts(data) if is_poisson else data
    alpha = as_nonnegative_array(alpha, "alpha")
    if start is not None:
        start = as_array_with_trailing_shape(start, operator.image_shape, "start")
    iteration_limit = jnp.asarray(as_positive_integer(max_iterations, "max_iterations"), jnp.int32)
    limits = as_positive_scalar(tolerance, "tolerance"), iteration_limit
    arguments = forbid_gradient((operator, data, regularizer, alpha, start, limits), _NO_GRADIENT)
    # A function as regularizer can also capture a differentiated value.
    return forbid_gradient(
        _solve_batch(*arguments, is_poisson, nonnegative or is_poisson), _NO_GRADIENT
    )


@eqx.filter_jit
def _solve_batch(
    operator: LinearMap,
    data: Array,
    regularizer: AnyRegularizer,
    alpha: Array,
    start: Array | None,
    limits: tuple[Array, Array],
    is_poisson: bool,
    nonnegative: bool,
) -> Solution:
    dtype = jnp.promote_types(operator.infer_image_dtype(data.dtype), data.dtype)
    real_dtype = jnp.finfo(dtype).dtype
    shapes = operator.data_shape, (), operator.image_shape
    arrays = (
        operator.mask_unmeasured(data).astype(dtype),
        alpha.astype(real_dtype),
        jnp.zeros(operator.image_shape, dtype) if start is None else start.astype(dtype),
    )
    pairs = list(zip(arrays, shapes, strict=True))
    batch_shape = jnp.broadcast_shapes(
        *(array.shape[: array.ndim - len(shape)] for array, shape in pairs)
    )
    data, alpha, start_images = (
        jnp.broadcast_to(array, batch_shape + shape).reshape(-1, *shape) for array, shape in pairs
    )
    results = _solve_rows(
        NormalizedMap(operator),
        data,
        regularizer,
        alpha,
        None if start is None else start_images,
        limits,
        is_poisson,
        nonnegative,
    )
    return Solution(*(array.reshape(batch_shape + array.shape[1:]) for array in results))


def _solve_rows(
    normalized: NormalizedMap,
    data: Array,
    regularizer: AnyRegularizer,
    alpha: Array,
    start: Array | None,
    limits: tuple[Array, Array],
    is_poisson: bool,
    nonnegative: bool,
) -> tuple[Array, Array, Array, Array]:
    """Return the fields of a `Solution`, for arrays with one batch axis."""
    if is_poisson:
        data *= compute_ray_mask(normalized, data)
    null_order = regularizer.null_order if isinstance(regularizer, Regularizer) else 0
    background, residual = fit_background(normalized, data, null_order, nonnegative)

    # The solvers find (u − background)/`image_scale`, for which the data have an RMS of 1.
    data_rms, residual_rms = replace_nonpositive(compute_row_rms(data)), compute_row_rms(residual)
    data_scale = jnp.where(residual_rms > 0, residual_rms, data_rms)
    image_scale = data_scale / normalized.norm.astype(alpha.dtype)
    image_unit, data_unit = (
        broadcast_per_row(image_scale, background),
        broadcast_per_row(data_scale, data),
    )
    target, offset, background_ratio = (
        residual / data_unit,
        background / image_unit,
        data_rms / data_scale,
    )
    start = jnp.zeros_like(offset) if start is None else (start - background) / image_unit
    # The curvature of the Poisson term is the reciprocal of the counts.
    objective_scale = data_scale / background_ratio if is_poisson else data_scale**2

    if isinstance(regularizer, Regularizer):
        misfit = (
            (KLDivergence(data / data_unit, target), background_ratio)
            if is_poisson
            else (SquaredL2Norm(target), jnp.ones_like(alpha))
        )
        weight = alpha * (image_scale / objective_scale) * image_scale ** (regularizer.degree - 1)
        problem = _make_primal_dual_problem(
            normalized, misfit, regularizer, weight, offset, nonnegative
        )
        (contrast, *auxiliary), objective, converged, iterations = primal_dual.minimize_objective(
            problem, regularizer.initialize_variables(start), *limits
        )
        images = background + image_unit * contrast
        if nonnegative:
            images = jnp.where(contrast > -offset, jax.nn.relu(images), 0)
        rounded_objective = problem.compute_objective(
            ((images - background) / image_unit, *auxiliary)
        )
    else:

        def minimize_row(row: tuple[Array, ...]) -> tuple[Array, ...]:
            target, start, background, image_scale, weight = row
            return quasi_newton.minimize_objective(
                lambda image: SquaredL2Norm(target)(normalized(image[None]))[0],
                lambda image: (
                    weight * regularizer(background + image_scale * image).astype(alpha.dtype)
                ),
                start,
                get_zero_level(data),
                *limits,
            )

        contrast, objective, converged, iterations = jax.lax.map(
            minimize_row, (target, start, background, image_scale, alpha / objective_scale)
        )
        images, rounded_objective = background + image_unit * contrast, objective

    # Round-off in the background adds to the objective through the image, and through `target`.
    epsilon = jnp.finfo(data.dtype).eps
    round_off = rounded_objective - objective + data[0].size * (epsilon * background_ratio) ** 2
    max_round_off = (10 * limits[0] + 100 * epsilon) * abs(objective) + get_zero_level(data)
    converged &= (round_off <= max_round_off) | (residual_rms == 0)
    return images, rounded_objective * objective_scale, converged, iterations


def _make_primal_dual_problem(
    normalized: NormalizedMap,
    weighted_misfit: tuple[SquaredL2Norm | KLDivergence, Array],
    regularizer: Regularizer,
    weight: Array,
    offset: Array,
    nonnegative: bool,
) -> primal_dual.Problem:
    """Return the problem for the variable u − `offset`."""
    variables = regularizer.initialize_variables(offset)
    adjoint_transforms = make_adjoint(regularizer.apply_transforms, *variables)

    def apply_adjoint(duals: primal_dual.Blocks) -> primal_dual.Blocks:
        image_part, *auxiliary_parts = adjoint_transforms(duals[1:])
        return image_part + normalized.adjoint(duals[0]), *auxiliary_parts

    penalties, (misfit, misfit_weight) = regularizer.get_penalties(), weighted_misfit
    if not regularizer.null_order:
        offsets = regularizer.apply_transforms(*variables)
        penalties = tuple(map(ShiftedPenalty, penalties, offsets, strict=True))
    norms = regularizer.get_norm_bounds(offset.ndim - 1)
    return primal_dual.Problem(
        lambda x: (normalized(x[0]), *regularizer.apply_transforms(*x)),
        apply_adjoint,
        jnp.array([[1] + [0] * (len(variables) - 1), *norms], weight.dtype),
        (misfit, *penalties),
        (misfit_weight, *[weight] * len(penalties)),
        -offset if nonnegative else None,
    )
