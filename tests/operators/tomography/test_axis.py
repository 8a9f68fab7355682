import numpy as np
import pytest
from support import import_or_skip, project_discs, sample_normal

import spectralreg as sr

SCANS = {
    "half turn": (np.arange(180.0), 9.3, 45),
    "repeated end, reversed": (np.linspace(400, 220, 121), -12.6, 45),
    "sparse": (np.arange(20) * 9.0, 3.4, 55),
    "golden angle": (np.arange(150) * 111.246, -5.2, 55),
    "truncated": (np.arange(180.0), -7.7, 100),
    "over-scan": (np.arange(230.0), 4.1, 55),
    "limited angle": (np.arange(120.0), 6.6, 50),
    "full turn": (np.arange(0, 360, 1.5), -0.4, 55),
    "full turn, truncated": (np.arange(181) * 360 / 181, 11.2, 100),
    "half acquisition": (np.arange(360.0), 51.8, 105),
}


@pytest.mark.parametrize("name", SCANS)
def test_axis_is_found_to_a_quarter_of_a_detector(name):
    degrees, offset, radius = SCANS[name]
    geometry = sr.ParallelBeam((8, 8), degrees=degrees, detectors=128, axis_offset=offset)
    sinogram = project_discs(geometry, radius)
    sinogram += 0.01 * sinogram.mean() * sample_normal(*sinogram.shape)
    assert abs(sr.find_axis_offset(sinogram, degrees=degrees) - offset) < 0.25


@pytest.mark.parametrize(("arc", "focal_length"), [(360, None), (215, 250)])
def test_axis_of_a_fan_beam(arc, focal_length):
    geometry = sr.FanBeam(
        (8, 8),
        degrees=np.arange(arc),
        detectors=128,
        axis_offset=-6.3,
        source_distance=250,
        detector_distance=90,
    )
    offset = sr.find_axis_offset(
        project_discs(geometry, 50), radians=np.radians(geometry.degrees), focal_length=focal_length
    )
    assert abs(offset + 6.3) < 0.25


def test_axis_of_the_measured_tooth(real_data_directory):
    import_or_skip("h5py")
    names = "data", "data_white", "data_dark", "theta"
    *counts, degrees = (
        sr.read_images(real_data_directory / "tooth/tooth.h5", f"exchange/{name}") for name in names
    )
    offset = sr.find_axis_offset(sr.line_integrals(*counts).swapaxes(0, 1), degrees=degrees)
    assert abs(319.5 + offset - 296.2) < 0.5


@pytest.mark.parametrize(
    ("sinogram", "message"),
    [(np.ones((9, 16)), "show an object"), (np.eye(4), "8 detectors"), (np.eye(16), "9 angles")],
)
def test_invalid_sinogram_raises(sinogram, message):
    with pytest.raises(ValueError, match=message):
        sr.find_axis_offset(sinogram, degrees=np.arange(9) * 20)
