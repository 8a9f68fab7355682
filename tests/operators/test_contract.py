"""The invariants that every `LinearMap` and `Operator` must satisfy."""

import math
import re
from functools import cache

import equinox as eqx
import jax
import jax.numpy as jnp
import lineax as lx
import numpy as np
import pytest
import scipy.sparse
from support import assert_close, sample_normal, to_dense_matrix

import spectralreg as sr

OPERATORS = {
    "diagonal": lambda: sr.diagonal([[0.5, -2, 0], [1j, 3, 0.1]]),
    "tall": lambda: sr.from_matrix(sample_normal(12, 6), (2, 3), (3, 4)),
    "wide complex": lambda: sr.from_matrix(sample_normal(4, 7, dtype=complex)),
    "rank-deficient": lambda: sr.from_matrix(sample_normal(6, 2) @ sample_normal(2, 5)),
    "sparse": lambda: sr.from_matrix(scipy.sparse.random_array((9, 7), density=0.4, rng=0)),
    "periodic 1-D": lambda: sr.convolution([1, 2, -1], (7,)),
    "periodic 2-D": lambda: sr.convolution([[1, 1], [2, 2], [0, 0]], (5, 4)),
    "periodic 3-D": lambda: sr.convolution(sample_normal(2, 3, 5), (2, 4, 3)),
    "reflecting 2-D": lambda: sr.convolution([[1, 2, 1]], (3, 5), "reflect"),
    "reflecting 3-D": lambda: sr.convolution(sr.gaussian_kernel(0.6, 3), (2, 3, 4), "reflect"),
    "fourier": lambda: sr.masked_fourier(sample_normal(4, 5) > 0),
    "inpainting": lambda: sr.inpainting(sample_normal(4, 5) > 0),
    "separable": lambda: sr.separable(sample_normal(4, 3), sample_normal(2, 5, dtype=complex)),
    "function": lambda: sr.from_function(lambda image: image.cumsum(0)[:, ::2], (3, 4)),
    "truncated": lambda: sr.from_function(lambda x: jnp.fft.fft(x.cumsum()), (12,), rank=4),
    "phillips": lambda: sr.classical_problem("phillips", 8).operator,
    "fan": lambda: sr.radon(sr.FanBeam((5, 5), views=8, source_distance=9, detector_distance=4)),
    "radon": lambda: sr.radon(sr.ParallelBeam((6, 6), views=8)),
    "scaled": lambda: (1 - 2j) * build_map("tall"),
    "scaled mask": lambda: -build_map("fourier") / 2,
    "gram": lambda: build_map("wide complex").H @ build_map("wide complex"),
    "gram of the adjoint": lambda: build_map("tall") @ build_map("tall").H,
    "periodic product": lambda: build_map("periodic 1-D") @ sr.convolution([3, 1], (7,)),
    "reflecting product": lambda: build_map("reflecting 2-D") @ build_map("reflecting 2-D"),
    "weighted fourier": lambda: sr.diagonal(sample_normal(4, 5, seed=1)) @ build_map("fourier"),
    **{
        f"adjoint of {name}": lambda name=name: build_map(name).H
        for name in ("tall", "periodic 2-D", "reflecting 2-D", "fourier", "separable", "radon")
    },
    "radon, quarter turns": lambda: sr.radon(sr.ParallelBeam((5, 5), degrees=[10, 35, 100, 125])),
    "radon, few views": lambda: sr.radon(sr.ParallelBeam((5, 7), degrees=[10, 80], model="strip")),
}
SAVEABLE_MAPS = {
    "parallel beam": lambda: sr.ParallelBeam((4, 5), views=3, model="strip", axis_offset=0.3),
    "fan beam": lambda: sr.FanBeam((4, 5), views=4, source_distance=9, detector_distance=4),
    "composition": lambda: build_map("parallel beam") @ build_map("fourier"),
    "scaled map": lambda: np.float64(2.5) * build_map("fan beam"),
    "zero": lambda: 0 * build_map("tall"),
    "adjoint map": lambda: build_map("composition").H,
    "stack": lambda: sr.stack_maps(build_map("fourier"), build_map("inpainting")),
    "ragged stack": lambda: sr.stack_maps(build_map("fan beam"), build_map("fourier")),
}
FUNCTION_MAPS = {
    "function map": lambda: sr.FunctionMap(lambda image: jnp.diff(image, axis=0), (4, 3)),
    "real to complex": lambda: sr.FunctionMap(jnp.fft.rfft, (6,)),
    "scalar data": lambda: sr.FunctionMap(jnp.sum, (2, 3)),
    "from lineax": lambda: sr.from_lineax(lx.MatrixLinearOperator(jnp.array(sample_normal(3, 4)))),
    "lineax round trip": lambda: sr.from_lineax(sr.to_lineax(build_map("composition"))),
}
LINEAR_MAPS = OPERATORS | SAVEABLE_MAPS | FUNCTION_MAPS


@cache
def build_map(name):
    return LINEAR_MAPS[name]()


@pytest.fixture(params=LINEAR_MAPS)
def linear_map(request):
    return build_map(request.param)


@pytest.fixture(params=OPERATORS)
def operator(request):
    return build_map(request.param)


def sample_images_and_data(operator, batch_size):
    """Return random images and data, which are complex if `operator` is."""
    dtype = complex if np.iscomplexobj(to_dense_matrix(operator)) else float
    shapes = operator.image_shape, operator.data_shape
    return (
        sample_normal(batch_size, *shape, seed=seed, dtype=dtype)
        for seed, shape in enumerate(shapes)
    )


def test_adjoint_satisfies_the_inner_product_identity(linear_map):
    images = sample_normal(3, *linear_map.image_shape, dtype=complex)
    data = sample_normal(3, *linear_map.data_shape, seed=1, dtype=complex)
    expected = np.vdot(data, linear_map(images))
    assert_close(np.vdot(linear_map.adjoint(data), images), expected, 1e-11)
    assert_close(np.vdot(linear_map.H(data), images), expected, 1e-11)


@pytest.mark.parametrize("name", SAVEABLE_MAPS | FUNCTION_MAPS)
def test_prepare_and_estimate_norm_under_jit(name):
    @jax.jit
    def evaluate(linear_map, images):
        return linear_map.prepare()(images), linear_map.estimate_norm()

    linear_map = build_map(name)
    matrix, (images, _) = to_dense_matrix(linear_map), sample_images_and_data(linear_map, 3)
    data, norm = evaluate(linear_map, images[:, None])
    assert_close(data.reshape(3, -1), images.reshape(3, -1) @ matrix.T)
    assert np.linalg.norm(matrix, 2) <= norm <= 1.05 * np.linalg.norm(matrix, 2) * (1 + 1e-12)


def test_svd_is_orthonormal_and_matches_dense_matrix(operator):
    identity, sigma = np.eye(operator.modes), np.asarray(operator.singular_values)
    u = np.reshape(operator.image_from(identity), (operator.modes, -1)).T
    v = np.reshape(operator.data_from(identity), (operator.modes, -1)).T
    assert_close(u.conj().T @ u, identity, 1e-10)
    assert_close(v.conj().T @ v, identity, 1e-10)
    assert_close(v * sigma @ u.conj().T, to_dense_matrix(operator), 1e-10)
    assert_close(
        sigma, np.linalg.svd(to_dense_matrix(operator), compute_uv=False)[: len(sigma)], 1e-10
    )
    assert sigma[-1] > 0
    assert np.all(np.diff(sigma) <= 0)

    powers = operator.pool(sample_normal(operator.modes) ** 2)
    assert_close(operator.pixel_power(powers).ravel(), abs(u) ** 2 @ powers, 1e-10)
    images, data = sample_images_and_data(operator, 3)
    assert_close(operator.image_coefficients(images), images.reshape(3, -1) @ u.conj(), 1e-10)
    assert_close(operator.data_coefficients(data), data.reshape(3, -1) @ v.conj(), 1e-10)


def test_tikhonov_solves_the_normal_equations(operator):
    matrix, (_, data) = to_dense_matrix(operator), sample_images_and_data(operator, 3)
    gram = matrix.conj().T @ matrix + 0.3 * np.eye(matrix.shape[1])
    expected = np.linalg.solve(gram, matrix.conj().T @ data.reshape(3, -1).T).T
    estimate = sr.reconstruct(operator, sr.tikhonov(operator.singular_values, 0.3), data)
    assert_close(estimate.reshape(3, -1), expected, 1e-10)


def test_jit_supports_batches_and_captures_no_large_constants(operator):
    def apply_normal_operator(operator, images):
        return sr.reconstruct(operator, operator.singular_values, operator(images))

    images, _ = sample_images_and_data(operator, 3)
    batched = jax.jit(apply_normal_operator)(operator, images[:, None])
    assert_close(batched[1, 0], apply_normal_operator(operator, images[1]))
    traced = jax.jit(apply_normal_operator).trace(operator, images)
    assert all(np.size(constant) < math.prod(images.shape[1:]) for constant in traced.jaxpr.consts)
    # GPUs round float32 products to ten bits unless the precision is HIGHEST.
    for product in re.findall(r"dot_general.*", traced.lower().as_text()):
        assert "HIGHEST" in product


@pytest.mark.parametrize("name", OPERATORS | SAVEABLE_MAPS)
def test_save_load_round_trip(name, tmp_path):
    operator = build_map(name)
    sr.save(tmp_path / "operator", operator)
    assert eqx.tree_equal(sr.load(tmp_path / "operator"), operator, typematch=True)


def test_invalid_image_shape_raises(linear_map):
    with pytest.raises(ValueError, match="must end in"):
        linear_map(np.ones((*linear_map.image_shape, 101)))
