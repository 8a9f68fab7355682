import re
import shlex
import subprocess
import sys
from pathlib import Path

import jax
import lazy_loader
import numpy as np
import platformdirs
import pytest
import scipy.io
from scipy.ndimage import binary_dilation
from support import assert_close, import_or_skip, project_discs, render_discs, sample_normal

import spectralreg as sr
from spectralreg import commands
from spectralreg.cli import main
from spectralreg.cli.arguments import build_parser

IMAGES = np.asarray(sr.ellipses(jax.random.key(0), 24, (16, 16), sizes=(0.2, 0.6)))


def run_command(command_line):
    return main(shlex.split(command_line))


@pytest.fixture(autouse=True)
def image_file(working_directory):
    np.save("images.npy", IMAGES)


@pytest.mark.parametrize(
    ("flag", "factorize"), [("", "ContinuousRadon"), ("--pixel-grid", "radon")]
)
def test_ct_commands_match_library_results(flag, factorize, capsys):
    options = f"--views 10 --size 8 --noise 0.1 {flag}"
    assert run_command(f"learn images.npy {options} -o '<i>$m$.npz'") == 0
    assert "2 times finer" in capsys.readouterr().err
    operator = getattr(sr, factorize)(sr.ParallelBeam((8, 8), views=10, model="strip"))
    model = sr.learn(operator, IMAGES, sr.WhiteNoise(0.1), oversampling=2)
    data = sample_normal(3, 10, 13)
    np.save("data.npy", data)
    assert (
        run_command("reconstruct '<i>$m$.npz' data.npy --no-adapt -o out.npy --deviation bars.mat")
        == 0
    )
    assert_close(np.load("out.npy"), model(data))
    assert_close(sr.read_images("bars.mat"), sr.pixel_deviation(model))

    assert run_command("report '<i>$m$.npz' images.npy --tv-count 0 -o page.html") == 0
    page = Path("page.html").read_text("utf-8")
    assert "&lt;i&gt;$m$.npz" in page
    assert "<i>" not in page
    assert re.findall(r'(?:src|href)="(.{10})', page) == ["data:image"] * 3
    scores = sr.compare(jax.random.key(0), model, IMAGES, oversampling=2).scores
    assert f"reaches {scores['this model'].psnr.mean:.2f} dB" in page


@pytest.mark.parametrize(
    "angles", [np.arange(60) * 3.0, np.arange(60) * 111.246 % 180], ids=["even", "uneven"]
)
def test_default_ct_model_does_not_ring_on_a_finer_object(angles):
    np.savetxt("angles.txt", angles)
    np.save(
        "images.npy",
        sr.downsample(sr.ellipses(jax.random.key(1), 60, (96, 96), sizes=(0.1, 0.8)), 4),
    )
    assert (
        run_command("learn images.npy --degrees angles.txt --relative-noise 0.002 -o model.npz")
        == 0
    )
    model = sr.load("model.npz")
    sinogram, truth = project_discs(model.operator.geometry, 11), render_discs(24, 11)
    assert sr.mse(model(sinogram), truth) < sr.mse(sr.fbp(model.operator.geometry, sinogram), truth)


def test_fbp_commands_compute_no_svd(monkeypatch):
    monkeypatch.setattr(sr, "radon", lambda _: pytest.fail("An SVD was started."))
    assert run_command("learn images.npy --views 10 --fbp --noise 0.1 -o model.npz") == 0
    geometry = sr.ParallelBeam((16, 16), views=10, model="strip")
    np.save("data.npy", data := sample_normal(3, *geometry.data_shape))
    assert run_command("reconstruct model.npz data.npy --no-adapt -o out.npy") == 0
    assert_close(np.load("out.npy"), sr.learn(geometry, IMAGES, sr.WhiteNoise(0.1))(data))
    assert run_command("report model.npz images.npy --tv-count 0 -o page.html") == 0
    assert "hann" in Path("page.html").read_text("utf-8").lower()


@pytest.mark.parametrize(
    ("options", "make_operator", "noise"),
    [
        (
            "--blur 1 --counts 50",
            lambda _: sr.convolution(sr.gaussian_kernel(1), (16, 16), "reflect"),
            sr.EmissionNoise(50),
        ),
        (
            "--kernel array.npy --relative-noise 0.1",
            lambda array: sr.convolution(array, (16, 16)),
            sr.WhiteNoise(relative=0.1),
        ),
        ("--fourier-mask array.npy --noise 0.1", sr.masked_fourier, sr.WhiteNoise(0.1)),
        (
            "--inpainting-mask array.npy --noise-samples images.npy",
            sr.inpainting,
            sr.MeasuredNoise(IMAGES),
        ),
    ],
    ids=["blur", "kernel", "fourier", "inpainting"],
)
def test_operator_and_noise_options_match_library_filter(options, make_operator, noise):
    array = sample_normal(16, 16) > 0
    np.save("array.npy", array)
    assert run_command(f"learn images.npy {options} -o model.npz") == 0
    assert_close(sr.load("model.npz").filter, sr.learn(make_operator(array), IMAGES, noise).filter)


def test_commands_accept_matlab_matrix_and_pairs(capsys):
    matrix, images = sample_normal(5, 4), sample_normal(30, 4, seed=1)
    data = images @ matrix.T + sample_normal(30, 5, seed=2)
    scipy.io.savemat("all.mat", {"K": matrix, "u": images.T, "f": data.T})
    stack_arguments = "all.mat:u --pairs all.mat:f --stack-axis last"
    assert run_command(f"learn {stack_arguments} --matrix all.mat:K -o model.npz") == 0
    np.savetxt("one.csv", data[0])
    assert run_command("reconstruct model.npz one.csv --no-adapt -o out.npy") == 0
    assert_close(
        np.load("out.npy")[0], sr.learn(sr.from_matrix(matrix), images, data=data)(data[0])
    )
    assert run_command(f"report model.npz {stack_arguments} --tv-count 0 -o page.html") == 0
    assert "over 30 images" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("command_line", "message"),
    [
        ("learn images.npy --views 4 --noise 1 -o ./images.npy", "is an input"),
        ("learn images.npy --views 4 --noise 1 -o link.npy", "is an input"),
        ("learn . --views 4 --noise 1 -o images.npy", "input directory"),
        ("learn images.npy --views 4 --noise 1 -o absent/model.npz", "does not exist"),
        ("learn absent.npy --views 4 --noise 1 -o model.npz", "No such file"),
        ("learn images.npy --views 4 -o model.npz", "A noise option"),
        ("learn images.npy --views 4 --noise -1 -o model.npz", "negative"),
        ("learn images.npy --views 4 --noise 1 --size 5 -o model.npz", "must divide"),
        ("learn images.npy --views 4 --pairs images.npy -o model.npz", "must end in"),
        ("learn images.npy --blur 1 --noise 1 --size 8 -o model.npz", "is for CT"),
        ("learn last.npy --views 4 --noise 1 -o model.npz", "--stack-axis"),
        ("reconstruct images.npy images.npy -o out.npy", "not written by"),
        ("reconstruct images.npy images.npy -o out.png", "must end in .npy"),
        ("report images.npy images.npy -o images.npy", "must end in .html"),
    ],
)
def test_invalid_arguments_are_rejected_before_svd(command_line, message, capsys, monkeypatch):
    for name in ("radon", "ContinuousRadon"):
        monkeypatch.setattr(sr, name, lambda _: pytest.fail("The SVD was started."))
    Path("link.npy").symlink_to("images.npy")
    np.save("last.npy", IMAGES.T)
    original_files = {path: path.read_bytes() for path in Path().iterdir()}
    assert run_command(command_line) == 2
    assert message in capsys.readouterr().err
    assert {path: path.read_bytes() for path in Path().iterdir()} == original_files


@pytest.mark.parametrize("command", ["ct", "learn", "reconstruct", "report", "reproduce"])
def test_help_examples_are_valid(command, capsys):
    with pytest.raises(SystemExit):
        main([command, "--help"])
    examples = re.findall(r"^  spectralreg (.*)", capsys.readouterr().out, re.MULTILINE)
    assert {
        build_parser().parse_args(command_line.split()).command for command_line in examples
    } == {command}


def test_module_runs_from_a_checkout_without_package_metadata():
    # Without `site` no installed package is visible, so the two that parsing needs are linked here.
    for module in (lazy_loader, platformdirs, sr):
        Path(module.__name__).symlink_to(Path(module.__file__).parent)
    command = [sys.executable, "-S", "-m", "spectralreg", "--version"]
    assert re.match(r"\d+\.\d+", subprocess.check_output(command, text=True))


@pytest.mark.slow
def test_model_outperforms_baselines_on_held_out_patient(real_data_directory):
    train, test = (real_data_directory / "lidc" / f"patient_000{number}.npz" for number in (2, 1))
    assert run_command(f"learn '{train}' --views 256 --relative-noise 0.02 -o ct.npz") == 0
    comparison = commands.write_report("ct.npz", test, out="page.html", tv_count=0)
    errors = {name: score.mse.mean for name, score in comparison.scores.items()}
    classical_names = "Tikhonov", "truncated SVD", "Landweber", "FBP"
    assert errors["this model"] < min(errors[name] for name in classical_names)
    assert comparison.scores["Tikhonov"].lead.mean > 0


@pytest.mark.slow
def test_tooth_scan_model_outperforms_fbp_without_ringing(real_data_directory):
    import_or_skip("h5py")
    scan = real_data_directory / "tooth" / "tooth.h5"
    file = shlex.quote(f"{scan}:exchange")
    raw_scan_arguments = f"{file}/data --flat {file}/data_white --dark {file}/data_dark --bin 8"
    offset = 296.2 - 319.5
    geometry_arguments = f"--degrees {file}/theta --axis-offset {offset / 8}"
    assert run_command(f"learn {geometry_arguments} --data {raw_scan_arguments} -o m.npz") == 0
    assert run_command(f"reconstruct m.npz {raw_scan_arguments} -o slices.npy") == 0

    names = "data", "data_white", "data_dark", "theta"
    *counts, degrees = (sr.read_images(scan, f"exchange/{name}") for name in names)
    sinograms = sr.line_integrals(*counts).swapaxes(0, 1)
    full_geometry = sr.ParallelBeam(
        (640, 640), degrees=degrees, detectors=640, pixel_size=1 / 8, axis_offset=offset
    )
    reference = np.asarray(sr.downsample(sr.fbp(full_geometry, sinograms), 8))
    model, binned = sr.load("m.npz"), sr.bin_detectors(sinograms, 8)
    is_inside = np.hypot(*(np.indices((80, 80)) - 39.5)) < 35
    learned = np.load("slices.npy")
    fbp_estimate = np.asarray(sr.fbp(model.operator.geometry, binned))
    errors = [
        np.linalg.norm((estimate - reference)[:, is_inside]) for estimate in (learned, fbp_estimate)
    ]
    assert errors[0] < errors[1]
    # Ringing would show as a larger standard deviation in the air.
    is_object = reference.max(axis=0) > 0.1 * reference.max()
    is_air = is_inside & ~binary_dilation(is_object, iterations=2)
    assert learned[:, is_air].std() < 1.5 * fbp_estimate[:, is_air].std()
