from functools import cache

import equinox as eqx
import jax
import numpy as np
import pytest
from support import (
    assert_close,
    assert_mean,
    project_discs,
    render_discs,
    sample_normal,
    to_dense_matrix,
)

import spectralreg as sr

FAN = {"source_distance": 14, "detector_distance": 9}
GEOMETRIES = {
    "even": lambda: sr.ParallelBeam((8, 8), views=6, detectors=8),
    "odd": lambda: sr.ParallelBeam((7, 9), views=5, detectors=9),
    "reversed": lambda: sr.ParallelBeam((8, 8), degrees=200.5 - 36 * np.arange(5), detectors=8),
    "shuffled": lambda: sr.ParallelBeam((8, 8), degrees=[90, 0, 225, -45], detectors=8),
    "units": lambda: sr.ParallelBeam(
        (12, 12), views=4, detectors=6, pixel_size=0.1, detector_size=0.2
    ),
    "full turn": lambda: sr.ParallelBeam(
        (8, 8), degrees=45 * np.arange(8), detectors=7, axis_offset=0.3
    ),
    "half acquisition": lambda: sr.ParallelBeam(
        (12, 12), degrees=40 * np.arange(9), detectors=7, axis_offset=-2.2
    ),
    "fan": lambda: sr.FanBeam((8, 8), views=8, detectors=8, **FAN),
    "fan, offset": lambda: sr.FanBeam(
        (8, 8), degrees=10 - 40 * np.arange(9), detectors=7, axis_offset=1.4, **FAN
    ),
}


@cache
def build_operator(name):
    return sr.ContinuousRadon(GEOMETRIES[name]())


@pytest.fixture(params=GEOMETRIES)
def operator(request):
    return build_operator(request.param)


def get_data_basis(operator):
    return np.reshape(operator.data_from(np.eye(operator.modes)), (operator.modes, -1)).T


def compute_gram_by_quadrature(geometry, point_count):
    """Return KK* from each ray's weight at random points of the disc, and its standard error."""
    edges = (
        np.arange(geometry.detectors + 1) - geometry.detectors / 2 - geometry.axis_offset
    ) * geometry.detector_size
    is_fan = isinstance(geometry, sr.FanBeam)
    if is_fan:
        edges = np.arctan(edges / (geometry.source_distance + geometry.detector_distance))
    radius = geometry.source_distance * np.sin(abs(edges).max()) if is_fan else abs(edges).max()
    uniform = np.random.default_rng(0).random((2, point_count))
    points = radius * np.sqrt(uniform[0]) * np.exp(2j * np.pi * uniform[1])
    rotated = points * np.exp(-1j * np.radians(geometry.degrees))[:, None]
    positions, distances = rotated.real, np.ones(rotated.shape)
    if is_fan:
        rotated = rotated + 1j * geometry.source_distance
        positions, distances = np.arctan2(rotated.real, rotated.imag), abs(rotated)
    is_inside = (positions[:, None] > edges[:-1, None]) & (positions[:, None] < edges[1:, None])
    weights = (is_inside / (np.diff(edges)[:, None] * distances[:, None])).reshape(-1, point_count)
    factor = np.pi * radius**2 * geometry.pixel_size**2 / point_count
    return factor * weights @ weights.T, factor * np.sqrt(
        weights**2 @ weights.T**2 + weights.max() ** 4
    )


def test_gram_matrix_matches_quadrature(operator):
    expected, standard_error = compute_gram_by_quadrature(operator.geometry, 400_000)
    basis = get_data_basis(operator)
    gram = basis * np.asarray(operator.singular_values) ** 2 @ basis.T
    assert np.all(abs(gram - expected) < 5 * standard_error)


def test_data_basis_is_orthonormal(operator):
    basis, data = get_data_basis(operator), sample_normal(2, *operator.data_shape, dtype=complex)
    assert_close(basis.T @ basis, np.eye(operator.modes))
    assert_close(operator.data_coefficients(data), data.reshape(2, -1) @ basis)


@pytest.mark.parametrize("name", ["even", "odd", "half acquisition", "fan"])
def test_singular_values_are_the_limit_of_pixel_matrices(name):
    operator, gaps = build_operator(name), []
    for factor in (2, 4, 8):
        fine = operator.geometry.replace(image_shape=(12, 12), model="strip").refine(factor)
        radii = np.hypot(*(np.indices(fine.image_shape) - (12 * factor - 1) / 2))
        rows = np.asarray(
            fine.adjoint(np.eye(np.prod(fine.data_shape)).reshape(-1, *fine.data_shape))
        )
        sigma = factor * np.linalg.svd(rows[:, radii < fine.outer_radius], compute_uv=False)
        gaps.append(np.linalg.norm(sigma[: operator.modes] ** 2 - operator.singular_values**2))
    # The error of a pixel grid is of first order in the pixel size.
    assert gaps[2] < gaps[1] / 1.5 < gaps[0] / 1.5**2
    assert gaps[2] < np.linalg.norm(operator.singular_values**2) / 8


@pytest.mark.parametrize("name", [name for name in GEOMETRIES if "fan" not in name])
def test_pixel_means_factorize_the_projector_and_obey_bessel_inequality(name):
    operator = build_operator(name)
    u = np.reshape(operator.image_from(np.eye(operator.modes)), (operator.modes, -1)).T
    matrix = to_dense_matrix(operator)
    assert_close(get_data_basis(operator) * operator.singular_values @ u.T, matrix, 1e-10)
    assert np.linalg.norm(u, 2) <= 1 + 1e-10
    image = sample_normal(*operator.image_shape)
    assert_close(operator.image_coefficients(image), image.ravel() @ u, 1e-10)
    powers = operator.pool(sample_normal(operator.modes) ** 2)
    assert_close(operator.pixel_power(powers).ravel(), u**2 @ powers, 1e-10)


def test_adjoint_and_round_trip_through_a_file(operator, tmp_path):
    image, data = sample_normal(*operator.image_shape), sample_normal(*operator.data_shape)
    assert_close(np.vdot(operator.adjoint(data), image), np.vdot(data, operator(image)), 1e-11)
    sr.save(tmp_path / "operator", operator)
    assert eqx.tree_equal(sr.load(tmp_path / "operator"), operator, typematch=True)


def test_noise_power_matches_the_dense_basis(operator):
    variance = 1 + sample_normal(*operator.data_shape) ** 2
    expected = operator.pool(variance.ravel() @ get_data_basis(operator) ** 2)
    power = sr.EmissionNoise(1).power(operator, variance)
    assert_close(power.sum(), expected.sum(), 0.1)
    by_detector = np.broadcast_to(variance[0], variance.shape)
    expected = operator.pool(by_detector.ravel() @ get_data_basis(operator) ** 2)
    assert_close(sr.EmissionNoise(1).power(operator, by_detector), expected, 1e-10)


@pytest.mark.parametrize(
    "geometry",
    [
        sr.ParallelBeam((48, 48), degrees=np.linspace(0, 180, 81), detectors=48),
        sr.ParallelBeam((48, 48), views=75, detectors=53, axis_offset=-2.3),
        sr.ParallelBeam(
            (48, 48), degrees=np.linspace(30, -330, 152), detectors=30, axis_offset=9.6
        ),
        sr.FanBeam(
            (48, 48),
            views=150,
            detectors=54,
            source_distance=70,
            detector_distance=30,
            axis_offset=-0.7,
        ),
    ],
    ids=["repeated end", "offset", "half acquisition", "fan"],
)
def test_exact_sinograms_of_discs_are_reconstructed_better_than_by_fbp(geometry, float32):
    sinogram, truth = project_discs(geometry, 22), render_discs(48, 22)
    model = sr.learn(sr.ContinuousRadon(geometry), data=sinogram)
    is_inside = np.hypot(*(np.indices((48, 48)) - 23.5)) < 23
    errors = [
        np.linalg.norm((image - truth)[is_inside])
        for image in (model(sinogram), sr.fbp(geometry, sinogram))
    ]
    assert errors[0] < errors[1]


def test_models_families_and_diagnostics_accept_the_operator():
    operator, key = (
        sr.ContinuousRadon(sr.ParallelBeam((12, 12), views=24, detectors=12)),
        jax.random.key(0),
    )
    images, noise = sr.ellipses(key, 40, (12, 12), sizes=(0.2, 0.6)), sr.WhiteNoise(0.1)
    for family in (sr.Bayes(), sr.Adversarial(0.1), sr.SourceCondition(1.0), sr.Supervised()):
        model = sr.learn(operator, images, noise, family)
        fitted = sr.learn(operator, images, noise, family, method="gradient-descent")
        assert_close(fitted.filter, model.filter, 1e-5)
    data = operator(images[0])
    errors = sr.posterior_samples(key, model, data, 4000) - model(data)
    assert_mean(errors**2, sr.pixel_deviation(model) ** 2)
    scores = sr.compare(
        key, model, sr.ellipses(jax.random.key(1), 20, (12, 12), sizes=(0.2, 0.6))
    ).scores
    assert scores["this model"].mse.mean < scores["FBP"].mse.mean
    assert set(model.get_findings()) >= {"Resolution", "Convergence"}


@pytest.mark.parametrize(
    "geometry",
    [
        sr.ParallelBeam((8, 8), degrees=np.arange(0, 120, 10)),
        sr.ParallelBeam((8, 8), degrees=[0, 30, 90, 135]),
        sr.ParallelBeam((8, 8), views=4, detectors=8, axis_offset=5),
        sr.FanBeam((8, 8), degrees=np.arange(0, 180, 30), **FAN),
    ],
)
def test_scan_without_rotational_symmetry_raises(geometry):
    with pytest.raises(ValueError, match="evenly spaced"):
        sr.ContinuousRadon(geometry)
