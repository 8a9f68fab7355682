import jax
import numpy as np
import pytest
from scipy.ndimage import maximum_filter, minimum_filter
from support import assert_close, project_discs, render_discs

import spectralreg as sr


@pytest.mark.parametrize(
    "options",
    [
        {"views": 48},
        {"degrees": np.arange(96) * 3.75},
        {"views": 48, "pixel_size": 1e-3},
        {"views": 48, "detector_size": 0.5, "axis_offset": 3.3},
        {"degrees": np.append(np.arange(0, 90, 1.5), np.arange(90, 180, 3))},
    ],
)
def test_fbp_recovers_disk_intensity(options):
    radius = np.hypot(*(np.indices((32, 32)) - 15.5))
    geometry = sr.ParallelBeam((32, 32), **options)
    image = np.asarray(sr.fbp(geometry, geometry(radius <= 10)))
    assert abs(image[radius < 8].mean() - 1) < 0.02
    assert abs(image[(radius > 12) & (radius < 16)]).mean() < 0.02


@pytest.mark.parametrize(
    ("window", "expected_gain"),
    [("ramp", 1), ("shepp-logan", 0.9003), ("cosine", 0.7071), ("hann", 0.5)],
)
def test_window_gain_at_half_cutoff(window, expected_gain):
    geometry, index = sr.ParallelBeam((1, 1024), degrees=[0], detectors=1024), np.arange(1024)
    sinusoid = np.cos(0.4 * np.pi * index) * np.exp(-(((index - 512) / 120) ** 2))
    windowed = sr.fbp(geometry, sinusoid[None], window, 0.8)
    unwindowed = sr.fbp(geometry, sinusoid[None])
    gain = np.vdot(windowed, unwindowed) / np.vdot(unwindowed, unwindowed)
    # The envelope has a bandwidth of 1/120 radians, which changes `gain` by about 1e-4.
    np.testing.assert_allclose(gain, expected_gain, 1e-3)


FAN = {"source_distance": 90, "detector_distance": 60}


@pytest.mark.parametrize(
    "geometry",
    [
        sr.FanBeam((64, 64), views=240, **FAN),
        sr.FanBeam((64, 64), degrees=100 - np.arange(0, 226, 1.5), detectors=72, **FAN),
        sr.FanBeam((64, 64), degrees=np.arange(0, 300, 1.5), detectors=72, **FAN),
        sr.FanBeam((64, 64), views=240, detectors=44, axis_offset=-14.3, **FAN),
        sr.ParallelBeam((64, 64), degrees=np.arange(240) * 1.5, detectors=38, axis_offset=14.6),
        sr.ParallelBeam((64, 64), degrees=np.arange(241) * 1.5, detectors=66, axis_offset=-1.2),
    ],
    ids=["fan", "short scan", "over-scan", "fan, half", "half acquisition", "small offset"],
)
def test_fbp_recovers_discs_from_exact_sinograms(geometry):
    discs = [[0.1, -0.1, 0.8, 1], [0.3, 0.1, 0.3, 1]]
    # The window suppresses the aliases of the discs' edges, which would hide an error in a weight.
    image = sr.fbp(geometry, project_discs(geometry, 30, discs), "hann")
    truth = render_discs(64, 30, discs)
    is_flat = maximum_filter(truth, 7) == minimum_filter(truth, 7)
    assert abs(image - truth)[is_flat & (truth > 0)].max() < 0.02


def test_truncated_disc_has_no_bright_rim():
    geometry = sr.ParallelBeam((64, 64), views=120, detectors=64)
    sinogram = project_discs(geometry, 48, [[0, 0, 1, 1]])
    is_inside = np.hypot(*(np.indices((64, 64)) - 31.5)) < 31
    assert abs(sr.fbp(geometry, sinogram) - 1)[is_inside].max() < 0.15
    assert sr.fbp(geometry, sinogram, assume_complete=True)[is_inside].max() > 2


def test_fbp_of_a_half_acquisition_takes_a_traced_geometry():
    geometry = sr.ParallelBeam((8, 8), degrees=np.arange(12) * 30, detectors=6, axis_offset=-1.7)
    sinogram = project_discs(geometry, 4)
    assert_close(jax.jit(sr.fbp)(geometry, sinogram), sr.fbp(geometry, sinogram))
