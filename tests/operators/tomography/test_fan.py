import numpy as np
import pytest
from support import assert_close, import_or_skip, sample_normal, to_dense_matrix

import spectralreg as sr


@pytest.mark.parametrize(
    ("source_distance", "detector_size", "offset"), [(30, 1.3, 0), (8.5, 4, 1.7)]
)
def test_fan_beam_matches_astra_and_has_exact_adjoint(source_distance, detector_size, offset):
    astra = import_or_skip("astra")
    radians = np.random.default_rng(0).uniform(0, 2 * np.pi, 11)
    distances = {"source_distance": source_distance, "detector_distance": 12}
    geometry = sr.FanBeam(
        (9, 12), radians=radians, detector_size=detector_size, axis_offset=offset, **distances
    )
    astra_geometry = astra.create_proj_geom(
        "fanflat", detector_size, geometry.detectors, radians, source_distance, 12
    )
    astra_geometry = astra.geom_postalignment(astra_geometry, -offset)
    projector = astra.create_projector("line_fanflat", astra_geometry, astra.create_vol_geom(9, 12))
    matrix = to_dense_matrix(geometry)
    # ASTRA computes rays in float32, and a nearly vertical ray amplifies the error by 1/angle.
    assert_close(matrix, astra.matrix.get(astra.projector.matrix(projector)).toarray(), 2e-4)
    data = sample_normal(*geometry.data_shape)
    assert_close(geometry.adjoint(data).ravel(), data.ravel() @ matrix)


def test_refine_preserves_sinogram():
    geometry = sr.FanBeam((3, 4), views=7, source_distance=9, detector_distance=2, pixel_size=2)
    image = sample_normal(3, 4)
    assert_close(geometry.refine(3)(np.kron(image, np.ones((3, 3)))), geometry(image))


def test_source_inside_image_raises():
    with pytest.raises(ValueError, match="must exceed"):
        sr.FanBeam((8, 8), views=4, source_distance=5, detector_distance=5)


def test_strip_model_is_the_mean_over_the_lines_of_a_wedge():
    geometry = sr.FanBeam(
        (12, 10), views=7, source_distance=30, detector_distance=20, axis_offset=0.3
    )
    lines = geometry.replace(
        detectors=64 * geometry.detectors,
        detector_size=geometry.detector_size / 64,
        axis_offset=0.3 * 64,
    )
    strips, image = geometry.replace(model="strip"), sample_normal(12, 10)
    # Within a pixel a wedge is taken as a strip, whose edges are off by half the wedge's angle.
    assert_close(strips(image), sr.bin_detectors(lines(image), 64), 0.5 / 30)
    data = sample_normal(*strips.data_shape)
    assert_close(strips.adjoint(data).ravel(), data.ravel() @ to_dense_matrix(strips))
