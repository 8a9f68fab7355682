import numpy as np
import pytest
from support import assert_close, import_or_skip, sample_normal, to_dense_matrix

import spectralreg as sr


@pytest.mark.parametrize(
    ("image", "degrees", "sinogram"),
    [
        ([[1, 2], [3, 4]], [0, 90, 180], [[4, 6], [7, 3], [6, 4]]),
        ([[1, 2, 3], [4, 5, 6]], [0], [[5, 7, 9]]),
        ([[1, 2, 3], [4, 5, 6]], [90], [[15, 6]]),
        (np.ones((4, 4)), [0], [[4, 4]]),
        (np.full((3, 3), 200, np.uint8), [0], [[600, 600, 600]]),
        ([[1, 2], [3, 4]], [0], [[2, 5, 3]]),
        ([[1]], [45], [[np.sqrt(2)]]),
    ],
)
def test_projection_matches_known_sums(image, degrees, sinogram):
    geometry = sr.ParallelBeam(np.shape(image), degrees=degrees, detectors=len(sinogram[0]))
    assert_close(geometry(image), sinogram)


def test_adjoint_is_zero_outside_narrow_detector():
    geometry = sr.ParallelBeam((4, 4), degrees=[0], detectors=2)
    assert_close(geometry.adjoint([[1, 1]]), [[0, 1, 1, 0]] * 4)


def test_default_angles_and_detector_count():
    assert_close(sr.ParallelBeam((4, 4), views=4).degrees, [0, 45, 90, 135])
    assert sr.ParallelBeam((64, 64), views=256).data_shape == (256, 93)


def test_axis_offset_shifts_sinogram():
    centered, shifted = (
        sr.ParallelBeam((4, 5), views=5, detectors=13, axis_offset=offset)(sample_normal(4, 5))
        for offset in (0, 2)
    )
    assert_close(shifted, np.roll(centered, 2, axis=1))


def test_strip_model_conserves_mass_per_view():
    image = sample_normal(7, 5) ** 2
    geometry = sr.ParallelBeam((7, 5), views=9, pixel_size=2, detector_size=3, model="strip")
    assert_close(3 * geometry(image).sum(axis=1), np.full(9, 4 * image.sum()))


@pytest.mark.parametrize("model", ["line", "strip"])
@pytest.mark.parametrize("detector_size", [0.4, 1.0, 2.3])
def test_parallel_beam_matches_astra_and_has_exact_adjoint(model, detector_size):
    astra = import_or_skip("astra")
    radians, offset = np.random.default_rng(0).uniform(0, 2 * np.pi, 11), 0.3
    geometry = sr.ParallelBeam(
        (9, 12), radians=radians, detector_size=detector_size, axis_offset=offset, model=model
    )
    # ASTRA's strip projector supports no axis offset, so the grid is translated for each view.
    rows = []
    for angle in radians:
        x, y = offset * detector_size * np.array([np.cos(angle), np.sin(angle)])
        grid = astra.create_vol_geom(9, 12, x - 6, x + 6, y - 4.5, y + 4.5)
        astra_geometry = astra.create_proj_geom(
            "parallel", detector_size, geometry.detectors, [angle]
        )
        projector = astra.create_projector(model, astra_geometry, grid)
        rows.append(astra.matrix.get(astra.projector.matrix(projector)).toarray())
    matrix = to_dense_matrix(geometry)
    # ASTRA computes rays in float32, and a nearly vertical ray amplifies the error by 1/angle.
    assert_close(matrix, np.vstack(rows), 2e-4)
    data = sample_normal(*geometry.data_shape)
    assert_close(geometry.adjoint(data).ravel(), data.ravel() @ matrix)


@pytest.mark.parametrize("size", [7, 8])
@pytest.mark.parametrize("model", ["line", "strip"])
def test_adjoint_is_exact_for_rays_through_pixel_centers_and_corners(size, model):
    # At 30°, 45° and 60° round-off determines the tap indices, which must not affect the sums.
    geometry = sr.ParallelBeam((size, size), views=12, model=model)
    rays = np.eye(12 * geometry.detectors).reshape(-1, *geometry.data_shape)
    assert_close(geometry.adjoint(rays).reshape(len(rays), -1), to_dense_matrix(geometry))


def test_batch_larger_than_one_chunk_matches_dense_matrix():
    geometry, images = sr.ParallelBeam((3, 3), views=4), sample_normal(300, 3, 3)
    assert_close(
        geometry(images).reshape(300, -1), images.reshape(300, -1) @ to_dense_matrix(geometry).T
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"radians": [0, 45, 90]}, "degrees="),
        ({}, "exactly one of"),
        ({"degrees": [0, np.nan]}, "finite angles"),
        ({"views": 4, "pixel_size": 0}, "positive"),
        ({"views": 4, "model": "cone"}, "Choose from"),
    ],
)
def test_invalid_geometry_raises(options, message):
    with pytest.raises(ValueError, match=message):
        sr.ParallelBeam((4, 4), **options)


def test_transposed_sinogram_error_suggests_transpose():
    with pytest.raises(ValueError, match=r"\(4, 7\).*\(7, 4\).*transpose"):
        sr.ParallelBeam((4, 4), views=4).adjoint(np.ones((7, 4)))


@pytest.mark.parametrize(
    "geometry",
    [
        sr.ParallelBeam((7, 7), views=12, model="strip"),
        sr.ParallelBeam((6, 9), views=5, detectors=8),
        sr.ParallelBeam((6, 6), degrees=np.arange(0, 361, 30)),
        sr.ParallelBeam((6, 6), degrees=np.arange(0, 360, 30), axis_offset=0.3),
        sr.FanBeam((8, 8), views=12, source_distance=9, detector_distance=4),
    ],
    ids=["square", "rectangular", "both endpoints", "repeated views", "fan"],
)
def test_small_batch_symmetry_path_matches_dense_matrix(geometry):
    images, data = sample_normal(3, *geometry.image_shape), sample_normal(3, *geometry.data_shape)
    matrix = to_dense_matrix(geometry)
    assert_close(geometry(images).reshape(3, -1), images.reshape(3, -1) @ matrix.T)
    assert_close(geometry.adjoint(data).reshape(3, -1), data.reshape(3, -1) @ matrix)


@pytest.mark.parametrize("angles", [np.arange(48) * np.pi / 48, np.linspace(292.2, 295.3, 360)])
def test_radians_as_degrees_raise(angles):
    fan = {"source_distance": 9, "detector_distance": 9}
    for geometry_class, options in ((sr.ParallelBeam, {}), (sr.FanBeam, fan)):
        with pytest.raises(ValueError, match="radians="):
            geometry_class((4, 4), degrees=angles, **options)
        assert_close(geometry_class((4, 4), radians=angles, **options).degrees, np.degrees(angles))


def test_narrow_arc_is_refined_and_saved(tmp_path):
    degrees = np.linspace(-3, 3, 13)
    geometry = sr.ParallelBeam((4, 4), degrees=degrees, allow_narrow_arc=True)
    sr.save(tmp_path / "scan.npz", geometry.refine(2))
    assert_close(sr.load(tmp_path / "scan.npz").degrees, degrees)


@pytest.mark.parametrize("model", ["line", "strip"])
def test_adjoint_is_the_transpose_where_pixels_tie_between_detectors(model):
    # At 45° the pixels of a diagonal project onto the border of the two central detectors.
    geometry = sr.ParallelBeam((12, 12), views=24, detectors=12, model=model)
    forward = geometry(np.eye(144).reshape(-1, 12, 12)).reshape(144, -1)
    adjoint = geometry.adjoint(np.eye(288).reshape(-1, 24, 12)).reshape(288, -1)
    assert_close(adjoint, forward.T)
