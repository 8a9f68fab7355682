"""The variational solvers, compared with CVXPY on explicit dense matrices."""

import jax
import jax.numpy as jnp
import lazy_loader
import numpy as np
import pytest
import pywt
from hypothesis import example, given, settings, strategies as st
from support import assert_close, import_or_skip, log_uniform_floats, sample_normal, to_dense_matrix

import spectralreg as sr
from spectralreg import nonlinear

cp = lazy_loader.load("cvxpy")
SHAPE = (8, 12)
TRUTH = np.asarray(sr.ellipses(jax.random.key(0), 1, SHAPE, sizes=(0.3, 0.7)))[0]
SCAN = sr.ParallelBeam(SHAPE, views=5)
DIFFERENCES = [np.vstack([np.diff(np.eye(size), axis=0), np.zeros(size)]) for size in SHAPE]
D_VERTICAL, D_HORIZONTAL = np.kron(DIFFERENCES[0], np.eye(12)), np.kron(np.eye(8), DIFFERENCES[1])
ALPHAS = np.array([0.003, 0.1, 3])


def sum_vector_norms(*components):
    return cp.sum(cp.norm(cp.vstack(components), axis=0))


def make_tgv_penalty(u):
    v, w = cp.Variable(96), cp.Variable(96)
    interior_masks = [
        np.diag(abs(difference).sum(axis=1) / 2) for difference in (D_VERTICAL, D_HORIZONTAL)
    ]
    first_order = sum_vector_norms(
        D_VERTICAL @ u - interior_masks[0] @ v, D_HORIZONTAL @ u - interior_masks[1] @ w
    )
    shear = (D_HORIZONTAL @ v + D_VERTICAL @ w) / 2
    return first_order + 1.5 * sum_vector_norms(D_VERTICAL @ v, shear, shear, D_HORIZONTAL @ w)


def make_wavelet_penalty(u):
    basis = np.eye(96).reshape(96, *SHAPE)
    columns = [pywt.ravel_coeffs(pywt.wavedecn(e, "db2", "periodization", 1))[0] for e in basis]
    # This is the synthesis form. The library implements the analysis form.
    return cp.norm1(np.linalg.inv(columns) @ u)


CASES = {
    "tv": (
        nonlinear.TotalVariation(),
        lambda u: sum_vector_norms(D_VERTICAL @ u, D_HORIZONTAL @ u),
    ),
    "anisotropic": (
        nonlinear.TotalVariation(isotropic=False),
        lambda u: cp.norm1(D_VERTICAL @ u) + cp.norm1(D_HORIZONTAL @ u),
    ),
    "tgv": (nonlinear.TotalGeneralizedVariation(1.5), make_tgv_penalty),
    "wavelets": (nonlinear.WaveletL1("db2"), make_wavelet_penalty),
}


def solve_with_cvxpy(misfit, penalty, alpha, fixed_image=None, **options):
    """Return the minimum of the objective, or its value at `fixed_image`."""
    import_or_skip("cvxpy")
    u = cp.Variable(96, **options) if fixed_image is None else cp.Constant(np.ravel(fixed_image))
    return cp.Problem(cp.Minimize(misfit(u) + alpha * penalty(u))).solve(cp.CLARABEL)


def assert_minimal(solution, misfit, penalty, **options):
    assert solution.converged.all()
    for alpha, image, objective in zip(ALPHAS, solution.image, solution.objective, strict=True):
        attained = solve_with_cvxpy(
            misfit, penalty, alpha, np.asarray(image, np.result_type(image.dtype, float))
        )
        expected = solve_with_cvxpy(misfit, penalty, alpha, **options)
        np.testing.assert_allclose([objective, attained], expected, rtol=1e-3)


def simulate_data(operator):
    return np.asarray(sr.WhiteNoise(relative=0.05).corrupt(jax.random.key(1), operator(TRUTH)))


def make_squared_misfit(operator, data):
    matrix = to_dense_matrix(operator)
    return lambda u: cp.sum_squares(matrix @ u - data.ravel())


@pytest.mark.parametrize(("regularizer", "penalty"), CASES.values(), ids=CASES)
def test_ct_objective_matches_cvxpy(regularizer, penalty, float32):
    data = simulate_data(SCAN)
    assert_minimal(
        nonlinear.solve(SCAN, data, regularizer, ALPHAS), make_squared_misfit(SCAN, data), penalty
    )


def test_nonnegative_deblurring_matches_cvxpy():
    blur, (regularizer, penalty) = sr.convolution(sr.gaussian_kernel(0.7), SHAPE), CASES["tv"]
    data = simulate_data(blur) - 0.3
    solution = nonlinear.solve(blur, data, regularizer, ALPHAS, nonnegative=True)
    assert solution.image.min() == 0
    assert_minimal(solution, make_squared_misfit(blur, data), penalty, nonneg=True)


def test_mri_ignores_unmeasured_entries():
    mask, (regularizer, penalty) = sample_normal(*SHAPE) > 0, CASES["anisotropic"]
    mri = sr.masked_fourier(mask)
    data = simulate_data(mri)
    solution = nonlinear.solve(mri, data, regularizer, ALPHAS)
    assert_minimal(solution, make_squared_misfit(mri, mask * data), penalty, complex=True)


def test_poisson_objective_matches_cvxpy():
    counts = np.random.default_rng(0).poisson(5 * np.asarray(SCAN(TRUTH))).astype(float)
    matrix, (regularizer, penalty) = to_dense_matrix(SCAN), CASES["tv"]
    ray_mask = matrix.any(axis=1)
    # A count in a ray that does not intersect the image must not affect the solution.
    corrupted_counts = counts + ~ray_mask.reshape(counts.shape)
    solution = nonlinear.solve(SCAN, corrupted_counts, regularizer, ALPHAS, data_term="poisson")

    def make_kl_misfit(u):
        return cp.sum(cp.kl_div(counts.ravel()[ray_mask], matrix[ray_mask] @ u))

    assert_minimal(solution, make_kl_misfit, penalty, nonneg=True)


def test_dirichlet_solution_matches_spectral_filter():
    """Under a reflecting blur both K and the energy are diagonal in the cosine basis."""
    blur = sr.convolution(sr.gaussian_kernel(0.7), SHAPE, "reflect")
    modes = np.reshape(blur.image_from(np.eye(96)), (96, 96))
    energies = ((modes @ D_VERTICAL.T) ** 2 + (modes @ D_HORIZONTAL.T) ** 2).sum(axis=1)
    spectra, data = sr.Spectra(blur.singular_values, 1, 0.1 * energies), simulate_data(blur)

    def apply_family_filter(family):
        return sr.reconstruct(blur, sr.analytic_filter(family, spectra), data)

    problem = blur, data, nonlinear.Dirichlet(), 0.1
    assert_close(nonlinear.solve(*problem).image, apply_family_filter(sr.Supervised()), 1e-3)
    iterated = nonlinear.bregman(*problem, iterations=4, tolerance=1e-10)
    assert_close(iterated.image, apply_family_filter(sr.Bregman(sr.Supervised(), 4)), 1e-9)


@pytest.mark.parametrize("dtype", [float, complex])
def test_squared_norm_callable_matches_tikhonov(dtype):
    operator, data = sr.from_matrix(sample_normal(9, 6, dtype=dtype)), sample_normal(2, 9, seed=1)
    solution = nonlinear.solve(operator, data, lambda u: jnp.vdot(u, u).real, 0.5)
    expected = sr.reconstruct(operator, sr.tikhonov(operator.singular_values, 0.5), data)
    assert solution.converged.all()
    assert_close(solution.image, expected, 1e-3)


@pytest.mark.parametrize(("width", "unit"), [(1e-12, 1), (1e12, 1), (1, 1e-12), (1, 1e12)])
def test_solve_is_scale_invariant_in_float32(width, unit, float32):
    data, tv = simulate_data(SCAN), nonlinear.TotalVariation()
    scan = sr.ParallelBeam(SHAPE, views=5, pixel_size=width)
    scaled = nonlinear.solve(scan, data * (width * unit), tv, ALPHAS * width**2 * unit)
    expected = nonlinear.solve(SCAN, data, tv, ALPHAS).objective
    np.testing.assert_allclose(scaled.objective / (width * unit) ** 2, expected, rtol=1e-3)


def make_blur():
    return sr.convolution(sr.gaussian_kernel(0.7), SHAPE)


def evaluate_smooth_tv(image):
    return jnp.sqrt((D_VERTICAL @ image.ravel()) ** 2 + 1e-4).sum()


BACKGROUND_CASES = {name: (*case, {}) for name, case in CASES.items() if name != "anisotropic"} | {
    "nonnegative": (*CASES["tv"], {"nonnegative": True}),
    "dirichlet": (
        nonlinear.Dirichlet(),
        lambda u: cp.sum_squares(D_VERTICAL @ u) + cp.sum_squares(D_HORIZONTAL @ u),
        {},
    ),
    "function": (
        evaluate_smooth_tv,
        lambda u: sum_vector_norms(D_VERTICAL @ u, np.full(96, 1e-2)),
        {},
    ),
}


# Beyond an offset of 1e6, the contrast of 1 is the round-off of the float32 data.
@pytest.mark.parametrize("name", BACKGROUND_CASES)
@settings(max_examples=4)
@example(100.0, 1e-9, 0.0)
@example(1000.0, 1.0, 0.0)
@example(1e6, 1.0, 0.0)
@example(10.0, 1.0, 1000.0)
@given(log_uniform_floats(0.5, 6), log_uniform_floats(-9, 9), st.sampled_from([0.0, 100.0]))
def test_converged_solution_matches_cvxpy_on_any_background(name, offset, unit, step):
    regularizer, penalty, options = BACKGROUND_CASES[name]
    unit = 1.0 if name == "function" else unit
    background = offset + step * (np.indices(SHAPE)[1] > 7)
    matrix, alphas = to_dense_matrix(make_blur()), np.array([0.003, 0.1])
    data = matrix @ (TRUTH + background).ravel() + 0.02 * sample_normal(96)
    data = np.float32(unit * data)
    with jax.enable_x64(False):
        scaled_alphas = alphas * (1 if name == "dirichlet" else unit)
        problem = make_blur(), data.reshape(SHAPE), regularizer, scaled_alphas
        solution = jax.device_get(nonlinear.solve(*problem, **options))
    if offset <= 1000 and not step and name != "function":
        assert solution.converged.all()

    # CVXPY solves for the difference from the background, in float64. The bound u ≥ 0 is inactive.
    residual = np.float64(data) / unit - matrix @ background.ravel()
    penalized_background = background.ravel() - (0 if name == "wavelets" else offset)
    terms = (
        lambda u: cp.sum_squares(matrix @ u - residual),
        lambda u: penalty(u + penalized_background),
    )
    for alpha, image in zip(
        alphas[solution.converged], solution.image[solution.converged], strict=True
    ):
        attained = solve_with_cvxpy(*terms, alpha, np.float64(image) / unit - background)
        assert attained <= (1 + 1e-3) * solve_with_cvxpy(*terms, alpha)


@pytest.mark.parametrize(("name", "slope"), [("tv", 0), ("tgv", 50), ("dirichlet", 0)])
@pytest.mark.parametrize("offset", [100, -1000])
def test_background_is_added_to_the_solution(name, slope, offset, float32):
    blur, regularizer = make_blur(), BACKGROUND_CASES[name][0]
    data, alphas = simulate_data(blur), np.array([0.003, 0.1])
    background = offset + slope * np.indices(SHAPE)[0]
    shifted = nonlinear.solve(blur, data + blur(background), regularizer, alphas)
    assert shifted.converged.all()
    # Ten units in the last place of the background, for the round-off that deblurring amplifies.
    expected = nonlinear.solve(blur, data, regularizer, alphas).image
    np.testing.assert_allclose(
        shifted.image - background, expected, atol=10 * 2.0**-23 * abs(background).max()
    )


def test_poisson_solution_on_a_large_background_matches_gaussian_limit(float32):
    blur, tv, mean = make_blur(), CASES["tv"][0], 1e7
    contrast, alphas = np.float32(1e4) * simulate_data(blur), np.array([30.0, 1000.0])
    # The Poisson term is ‖Ku − f‖²/2f, up to the relative order contrast/mean = 1e-3.
    poisson = nonlinear.solve(blur, mean + contrast, tv, alphas / (2 * mean), data_term="poisson")
    gaussian = nonlinear.solve(blur, contrast, tv, alphas)
    assert poisson.converged.all()
    np.testing.assert_allclose(2 * mean * poisson.objective, gaussian.objective, rtol=1e-3)


def test_background_in_the_null_space_of_the_operator_stays_zero(float32):
    data = np.float32([1, -2, 4])
    difference = sr.FunctionMap(lambda u: jnp.diff(u + u / 3), (4,))
    solution = nonlinear.solve(difference, data, nonlinear.Dirichlet(), 1.0)
    assert solution.converged
    assert abs(solution.image.mean()) < 1e-5


def test_bregman_restores_contrast_of_step_function():
    identity, step = sr.diagonal(np.ones(8)), np.repeat([0.0, 1.0], 4)
    problem = identity, np.stack([step, 0 * step, 0 * step + 3]), nonlinear.TotalVariation(), 2.0
    single = nonlinear.solve(*problem)
    # Each side moves by α/(2·4).
    assert_close(single.image, [0.25 + step / 2, 0 * step, 0 * step + 3], 1e-3)
    iterated = nonlinear.bregman(*problem, sr.WhiteNoise(0.1))
    assert_close(iterated.image, problem[1], 1e-3)
    assert iterated.iterations.tolist() == [2, 1, 1]
    assert (single.converged & iterated.converged).all()
    assert not nonlinear.bregman(*problem, sr.WhiteNoise(0.1), iterations=1).converged[0]


def test_bregman_restores_contrast_on_a_background(float32):
    identity, step = sr.diagonal(np.ones(8)), 1000 + np.repeat([0.0, 1.0], 4)
    solution = nonlinear.bregman(identity, step, nonlinear.TotalVariation(), 2, sr.WhiteNoise(0.1))
    assert solution.converged
    np.testing.assert_allclose(solution.image, step, rtol=0, atol=1e-3)


def test_max_iterations_reports_nonconvergence(float32):
    options = {"alpha": ALPHAS, "max_iterations": 15}
    solution = nonlinear.solve(SCAN, simulate_data(SCAN), nonlinear.TotalVariation(), **options)
    assert not solution.converged.any()
    assert solution.iterations.tolist() == [15] * 3


@pytest.mark.parametrize("shape", [(13,), (7, 10), (3, 4, 5)])
def test_wavelets_are_orthonormal_at_any_size(shape):
    basis = np.eye(np.prod(shape))
    (rows,) = jax.jit(nonlinear.WaveletL1("db2", 2).apply_transforms)(basis.reshape(-1, *shape))
    assert_close(rows @ rows.T, basis)


def test_mlem_matches_first_iterate_and_limit():
    operator = sr.from_matrix([[1.0, 1.0], [0.0, 2.0]])
    assert_close(nonlinear.mlem(operator, [4, 2], 1), [2, 4 / 3])
    assert_close(nonlinear.mlem(operator, [4, 2], 200), [3, 1])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"alpha": -1}, "negative"),
        ({"regularizer": nonlinear.TotalVariation}, "such as TotalVariation"),
        ({"regularizer": jnp.sum, "nonnegative": True}, "no constraint"),
        ({"data": -np.ones(SCAN.data_shape), "data_term": "poisson"}, "data cannot be negative"),
        ({"data": np.ones(SCAN.data_shape).T}, "transpose"),
        ({"operator": np.eye(3)}, "from_matrix"),
    ],
)
def test_invalid_arguments_raise(options, message):
    defaults = {
        "operator": SCAN,
        "data": SCAN(TRUTH),
        "regularizer": nonlinear.Dirichlet(),
        "alpha": 1,
    }
    with pytest.raises((TypeError, ValueError), match=message):
        nonlinear.solve(**(defaults | options))
