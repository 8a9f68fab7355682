"""`spectralreg ct`, on exact sinograms of discs that are saved as instruments save them."""

import base64
import re
import shlex
import tracemalloc
from functools import cache
from pathlib import Path

import numpy as np
import pytest
import scipy.io
import tifffile
from scipy.ndimage import gaussian_filter
from support import (
    DISCS,
    assert_close,
    compute_best_fbp_error,
    import_or_skip,
    project_discs,
    render_discs,
    sample_normal,
)

import spectralreg as sr
from spectralreg import commands
from spectralreg.cli import main

SIZE, RADIUS, ATTENUATION = 48, 19, 0.04
DEGREES = np.arange(60) * 3.0
GEOMETRY = sr.ParallelBeam((SIZE, SIZE), degrees=DEGREES, detectors=SIZE, axis_offset=2.3)
# The projections, of shape (view, row, detector). Each row has another density.
INTEGRALS = ATTENUATION * project_discs(GEOMETRY, RADIUS)[:, None] * np.array([[1], [0.5], [0.8]])
FLAT = 30_000 + 2000 * sample_normal(3, SIZE).round(2)
DARK = np.full((3, SIZE), 100.0)
COUNTS = np.float32(DARK + (FLAT - DARK) * np.exp(-INTEGRALS))
# FBP compiles fastest, and reading does not depend on the method.
FAST = {"method": "fbp"}


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch, float32):
    monkeypatch.chdir(tmp_path)


def run_ct(arguments):
    return main(["ct", *shlex.split(arguments)])


@cache
def get_expected_slices():
    return commands.reconstruct_scan(INTEGRALS, degrees=DEGREES, **FAST)


def measure_error(image, truth, radius=None):
    size = len(truth)
    is_inside = np.hypot(*(np.indices(truth.shape) - (size - 1) / 2)) < (radius or 0.45 * size)
    return np.linalg.norm((image - truth)[is_inside]) / np.linalg.norm(truth[is_inside])


def write_data_exchange(angles=DEGREES, units=None, **dataset_options):
    with import_or_skip("h5py").File("scan.h5", "w") as file:
        file.create_dataset("exchange/data", data=COUNTS, **dataset_options)
        file["exchange/data_white"], file["exchange/data_dark"] = [FLAT - 9, FLAT + 9], [DARK]
        file["exchange/theta"] = angles
        if units:
            file["exchange/theta"].attrs["units"] = units
    return "scan.h5"


def write_nxtomo():
    frames = [DARK, FLAT + 5, *COUNTS[:30], FLAT - 5, 0 * FLAT, *COUNTS[30:], COUNTS[0]]
    keys = [2, 1, *[0] * 30, 1, 3, *[0] * 30]
    with import_or_skip("h5py").File("scan.nx", "w") as file:
        detector = file.create_group("entry/instrument/detector")
        detector["data"], detector["image_key"] = np.float32(frames), [*keys, 0]
        detector["image_key_control"] = [*keys, -1]
        file["entry/sample/rotation_angle"] = np.radians(
            [0, 0, *DEGREES[:30], 87, 87, *DEGREES[30:], 0]
        )
        file["entry/sample/rotation_angle"].attrs["units"] = np.bytes_("rad")
        file["entry/data/data"], file["entry/data/image_key"] = (
            detector["data"],
            detector["image_key"],
        )
    return "scan.nx"


def write_tiff_directory():
    for name, frames in {"views": COUNTS, "flats": np.float32([FLAT, FLAT])}.items():
        Path(name).mkdir()
        for index, frame in enumerate(frames):
            tifffile.imwrite(f"{name}/frame_{index}.TIF", frame)
    return "views --flat flats --dark 100 --degrees 0..177"


def write_tiff_stack(**options):
    tifffile.imwrite("scan.tif", INTEGRALS.swapaxes(0, 1), photometric="minisblack", **options)
    return "scan.tif --degrees 180"


def write_matlab():
    scipy.io.savemat(
        "scan.mat",
        {"sino": INTEGRALS.transpose(2, 0, 1), "angles": 92 * np.pi + np.radians(DEGREES)},
    )
    return "scan.mat:sino --radians scan.mat:angles"


def write_numpy(values, options):
    np.save("scan.npy", values)
    np.savetxt("angles.txt", DEGREES)
    return f"scan.npy {options}"


WRITERS = {
    "Data Exchange": write_data_exchange,
    "radians by units": lambda: write_data_exchange(np.radians(DEGREES), "Radians"),
    "radians by range": lambda: write_data_exchange(np.radians(DEGREES), compression="gzip"),
    "NXtomo": write_nxtomo,
    "TIFF directory": write_tiff_directory,
    "TIFF sinograms": lambda: write_tiff_stack(byteorder=">"),
    "compressed TIFF": lambda: write_tiff_stack(compression="zlib"),
    "MATLAB": write_matlab,
    "projections by count": lambda: write_numpy(INTEGRALS, "--degrees angles.txt"),
    "column-major": lambda: write_numpy(np.asfortranarray(INTEGRALS), "--degrees 0:180"),
    "scalar flat": lambda: write_numpy(
        7 + 900 * np.exp(-INTEGRALS), "--degrees 180 --flat 907 --dark 7"
    ),
    "intensities": lambda: write_numpy(900 * np.exp(-INTEGRALS), "--radians 3.14159265"),
}


@pytest.mark.parametrize("name", WRITERS)
def test_every_format_gives_the_same_slices(name):
    assert run_ct(f"{WRITERS[name]()} --method fbp --out slices.tif") == 0
    slices = tifffile.imread("slices.tif")
    assert slices.dtype == np.float32
    assert_close(slices, get_expected_slices(), 1e-3)


def test_rows_select_slices_from_a_staged_stack(monkeypatch):
    monkeypatch.setattr("spectralreg.scans.sinograms.BLOCK_BYTES", 1)
    assert run_ct(f"{write_tiff_directory()} --rows ::2 --method fbp --out slices.npy") == 0
    assert_close(np.load("slices.npy"), get_expected_slices()[::2], 1e-3)


@pytest.mark.parametrize("transpose", [False, True])
def test_blank_scan_corrects_each_ray_in_either_order(transpose):
    blank = 1000 + 100 * sample_normal(60, SIZE)
    counts, blank = (
        values.T if transpose else values for values in (blank * np.exp(-INTEGRALS[:, 0]), blank)
    )
    image = commands.reconstruct_scan(counts, flat=blank, degrees="0:180", **FAST)
    assert_close(image, get_expected_slices()[0], 1e-3)


FAN = {"source_distance": 150, "detector_distance": 100, "detector_size": 1, "pixel_size": 0.6}
SCANS = {
    "half turn": ({"degrees": np.arange(120) * 1.5, "axis_offset": -3.4}, 42, "spectral"),
    "half acquisition": ({"degrees": np.arange(240) * 1.5, "axis_offset": 31.2}, 76, "spectral"),
    "fan": ({"degrees": np.arange(240) * 1.5, "axis_offset": 2.6, **FAN}, 42, "spectral"),
    "short scan": ({"degrees": np.arange(140) * 1.5, "axis_offset": 2.6, **FAN}, 42, "gaussian"),
    "limited angle": ({"degrees": np.arange(80) * 1.5, "axis_offset": -2.2}, 42, "gaussian"),
    "golden angle": ({"degrees": np.arange(40) * 111.246, "axis_offset": 0.7}, 42, "gaussian"),
}


@pytest.mark.parametrize("name", SCANS)
def test_defaults_find_the_axis_and_outperform_the_best_fbp(name, capsys):
    options, radius, method = SCANS[name]
    is_fan = "source_distance" in options
    size = 160 if name == "half acquisition" else 96
    geometry = (sr.FanBeam if is_fan else sr.ParallelBeam)((size, size), detectors=96, **options)
    sinogram = project_discs(geometry, radius * geometry.pixel_size)
    sinogram += 0.03 * sinogram.mean() * sample_normal(*sinogram.shape)
    fan = (150, 100) if is_fan else None
    image = commands.reconstruct_scan(sinogram, degrees=geometry.degrees, fan=fan, size=size)
    output, truth = capsys.readouterr().out, render_discs(size, radius)
    assert abs(float(re.search(r"an offset of (\S+)", output)[1]) - geometry.axis_offset) < 0.25
    assert re.search(rf"Method +{method}", output)
    assert "not padded" in output
    assert measure_error(image, truth) < compute_best_fbp_error(
        geometry, sinogram, lambda estimate: measure_error(estimate, truth)
    )


@pytest.mark.parametrize(("arc", "offset"), [(180, 1.3), (360, 0.2), (360, -20.4)])
def test_truncated_views_are_padded_as_in_fbp(arc, offset):
    geometry = sr.ParallelBeam(
        (96, 96), degrees=np.arange(0, arc, 1.5), detectors=96, axis_offset=offset
    )
    sinogram = project_discs(geometry, 66 + abs(offset))
    padded, unpadded = (
        commands.reconstruct_scan(sinogram, degrees=arc, pad=pad, axis_offset=offset)
        for pad in (None, False)
    )
    expected = gaussian_filter(np.asarray(sr.fbp(geometry, sinogram)), 1)
    errors = [measure_error(gaussian_filter(image, 1), expected) for image in (padded, unpadded)]
    assert errors[0] < errors[1] / 5


@pytest.mark.parametrize("method", ["wiener", "tv"])
def test_other_methods_outperform_the_ramp_on_noisy_data(method):
    sinogram, truth = (
        INTEGRALS[:, 0] + 0.06 * sample_normal(60, SIZE),
        ATTENUATION * render_discs(SIZE, RADIUS),
    )
    image = commands.reconstruct_scan(sinogram, degrees=180, method=method)
    assert measure_error(image, truth) < measure_error(
        np.asarray(sr.fbp(GEOMETRY, sinogram)), truth
    )


def test_scan_whose_svd_exceeds_the_memory_is_not_refused(monkeypatch, capsys):
    monkeypatch.setattr(
        "spectralreg.scans.reconstruction.estimate_factorization_bytes", lambda _: 2.0**50
    )
    assert commands.reconstruct_scan(INTEGRALS[:, 0], degrees=180).shape == (SIZE, SIZE)
    assert "wiener" in capsys.readouterr().out


def add_dead_detectors(sinogram):
    sinogram[:, 70], sinogram[:, 131:133], sinogram[5:9, 40] = np.nan, 3, np.inf


def add_zingers(sinogram):
    sinogram[range(0, 180, 4), range(10, 190, 4)] -= 1.5


def add_stripes(sinogram):
    sinogram += 0.02 * sample_normal(200, seed=1)


@pytest.mark.parametrize("add_fault", [add_dead_detectors, add_zingers, add_stripes])
def test_faults_are_repaired(add_fault):
    geometry = sr.ParallelBeam((200, 200), views=180, detectors=200, axis_offset=1.4)
    sinogram = 0.01 * project_discs(geometry, 90) + 0.003 * sample_normal(180, 200)
    raw = {"repair": False, "ring_filter": False, "axis_offset": 1.4}
    expected = commands.reconstruct_scan(sinogram, degrees=180, **raw, **FAST)
    add_fault(sinogram)
    repaired, unrepaired = (
        commands.reconstruct_scan(sinogram, degrees=180, **options, **FAST) for options in ({}, raw)
    )
    assert measure_error(repaired, expected) < measure_error(unrepaired, expected) / 2


@pytest.mark.parametrize(
    "discs", [DISCS, [[0, 0, 0.8, 1], [0, 0, 0.78, -1], [0, 0, 0.01, 5], [0.3, 0, 0.1, 1]]]
)
def test_corrections_preserve_a_faultless_scan_even_of_a_centered_tube(discs):
    geometry = sr.ParallelBeam((200, 200), views=180, detectors=200, axis_offset=1.4)
    sinogram, options = (
        project_discs(geometry, 90, discs),
        {"degrees": 180, "axis_offset": 1.4, **FAST},
    )
    expected = commands.reconstruct_scan(sinogram, repair=False, ring_filter=False, **options)
    truth_error = measure_error(expected, render_discs(200, 90, discs))
    assert (
        measure_error(commands.reconstruct_scan(sinogram, **options), expected) < truth_error / 10
    )


def test_binning_keeps_the_axis_and_physical_units():
    geometry = sr.ParallelBeam((8, 8), views=90, detectors=101, axis_offset=-3.2)
    image = commands.reconstruct_scan(
        project_discs(geometry, 42), degrees=180, bin=3, detector_size=0.5, size=30
    )
    truth = render_discs(30, 14) / 0.5
    # The error is less than that of a shift by a quarter of a bin.
    assert measure_error(image, truth) < measure_error(
        render_discs(30, 14, DISCS + np.array([0.25 / 14, 0, 0, 0])) / 0.5, truth
    )


def test_memory_does_not_grow_with_the_stack(monkeypatch):
    monkeypatch.setattr("spectralreg.scans.sinograms.BLOCK_BYTES", 2**20)
    peaks = []
    for row_count in (64, 64, 640):
        np.save("scan.npy", np.float32(INTEGRALS[:, :1]).repeat(row_count, axis=1))
        tracemalloc.start()
        commands.reconstruct_scan(
            "scan.npy", out="slices.tif", degrees=180, order="view,row,detector", **FAST
        )
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] - peaks[1] < Path("scan.npy").stat().st_size / 10
    assert_close(tifffile.imread("slices.tif")[-1], get_expected_slices()[0], 1e-3)


def test_report_is_self_contained_and_escapes_the_name():
    np.save("<b>.npy", INTEGRALS + 0.01 * sample_normal(*INTEGRALS.shape))
    assert run_ct("'<b>.npy' --degrees 180 --out slices.mat --report page.html") == 0
    page = Path("page.html").read_text("utf-8")
    assert "on &lt;b&gt;.npy" in page
    images = re.findall(r'src="data:image/png;base64,([^"]+)"', page)
    assert len(images) == page.count("src=") == 6
    assert all(base64.b64decode(image).startswith(b"\x89PNG") for image in images)
    assert sr.read_images("slices.mat").shape == (3, SIZE, SIZE)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("", "holds no angles"),
        ("--degrees 3.14", "use --radians"),
        ("--radians angles.txt", "use --degrees"),
        ("--degrees short.txt", "each of the 2 angles"),
        ("--degrees 180 --flat angles.txt", "match --flat"),
        ("--degrees 180 --flat 1 --dark 2", "exceed --dark"),
        ("--degrees 180 --rows 3", "within 3 rows"),
        ("--degrees 180 --bin 7", "must leave 8"),
        ("--degrees 180 --center 50", "on the detector"),
        ("--degrees 180 --order x,y", "--order must be"),
        ("--degrees 180 --alpha 1", "requires --method tv"),
        ("--degrees 100 --method spectral", "evenly spaced"),
        ("--degrees 180 --out scan.npy", "is an input"),
    ],
)
def test_invalid_arguments_write_nothing(arguments, message, capsys):
    np.savetxt("short.txt", [0, 90])
    command_line = write_numpy(INTEGRALS, f"--out slices.tif {arguments}")
    original_files = {path: path.read_bytes() for path in Path().iterdir()}
    assert run_ct(command_line) == 2
    assert message in capsys.readouterr().err
    assert {path: path.read_bytes() for path in Path().iterdir()} == original_files


def test_ambiguous_order_raises():
    cylinder = np.tile(project_discs(GEOMETRY, RADIUS, [[0, 0, 1, 1]])[0], (30, 40, 1))
    with pytest.raises(ValueError, match="Give --order"):
        commands.reconstruct_scan(cylinder, degrees=180)
