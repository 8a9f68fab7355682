"""The commands reconcile a model with data of another noise level, scale or offset."""

import re
from pathlib import Path

import jax
import numpy as np
import pytest
from support import assert_close, import_or_skip, sample_normal

import spectralreg as sr

TRAIN, TEST = np.split(
    np.asarray(sr.ellipses(jax.random.key(0), 72, (24, 24), sizes=(0.2, 0.6))), [64]
)
BLUR = sr.convolution(sr.gaussian_kernel(1.5), (24, 24), "reflect")
GEOMETRY = sr.ParallelBeam((24, 24), views=30, model="strip")
SINOGRAMS = np.asarray(GEOMETRY(2000 * TEST)) + 100 * sample_normal(8, *GEOMETRY.data_shape)
# A filter for a noise level that is wrong by half has at most this factor more error.
MISMATCH = 1.1


def compute_error(estimate, truth=TEST):
    return np.linalg.norm(estimate - truth) / np.linalg.norm(truth)


@pytest.fixture(autouse=True)
def image_files(working_directory):
    np.save("train.npy", TRAIN)
    np.save("hu.npy", np.round(2000 * TRAIN - 1000).astype(np.int16))


@pytest.mark.parametrize(("scale", "noise_std"), [(1, 0.03), (1e-3, 0.003), (1e3, 0.03)])
def test_reconstruct_adapts_to_noise_level_and_scale(scale, noise_std, run):
    run("learn train.npy --blur 1.5 --noise 0.003 -o model.npz")
    data = np.asarray(BLUR(TEST)) + noise_std * sample_normal(*TEST.shape)
    np.save("data.npy", scale * data)
    assert "The filter is adapted" in run("reconstruct model.npz data.npy -o out.npy")
    matched_model = sr.learn(BLUR, TRAIN, sr.WhiteNoise(noise_std))
    assert compute_error(np.load("out.npy") / scale) < MISMATCH * compute_error(matched_model(data))

    assert "adapted" not in run("reconstruct model.npz data.npy --no-adapt -o out.npy")
    assert_close(np.load("out.npy"), sr.load("model.npz")(scale * data))


def test_empty_slices_do_not_stand_for_the_stack(run, monkeypatch):
    monkeypatch.setattr("spectralreg.commands.adaptation._SMALL_SAMPLE_ENTRIES", 1)
    run("learn train.npy --blur 1.5 --noise 0.003 -o model.npz")
    data = 0.003 * sample_normal(*TEST.shape)
    data[0] += BLUR(TEST[0])
    np.save("data.npy", data)
    run("reconstruct model.npz data.npy -o out.npy")
    saved_error = compute_error(sr.load("model.npz")(data[0]), TEST[0])
    assert compute_error(np.load("out.npy")[0], TEST[0]) < MISMATCH * saved_error


@pytest.mark.parametrize("convert", [np.float32, lambda data: np.uint16(np.round(1e4 * data))])
def test_noise_free_model_does_not_amplify_round_off(convert, run):
    run("learn train.npy --blur 1.5 --noise 0 -o model.npz")
    np.save("data.npy", data := convert(np.asarray(BLUR(TEST))))
    run("reconstruct model.npz data.npy -o out.npy")
    truth = TEST * data.mean() / TEST.mean()
    assert compute_error(np.load("out.npy"), truth) < compute_error(data, truth)


def test_irreconcilable_data_are_refused(run):
    run("learn train.npy --blur 1.5 --noise 0.003 -o model.npz")
    np.save("data.npy", sample_normal(*TEST.shape))
    assert "--no-adapt" in run("reconstruct model.npz data.npy -o out.npy", 2)
    assert not Path("out.npy").exists()


def test_hounsfield_units_are_shifted_and_restored(run):
    assert "Hounsfield" in run("learn hu.npy --views 30 --noise 100 -o model.npz")
    images = np.load("hu.npy") + 1000
    model = sr.learn(sr.ContinuousRadon(GEOMETRY), images, sr.WhiteNoise(100))
    air_sinogram = np.asarray(model.operator(np.full((24, 24), -1000)))
    for data in (SINOGRAMS, SINOGRAMS + air_sinogram):
        np.save("data.npy", data)
        run("reconstruct model.npz data.npy --no-adapt -o out.npy")
        assert_close(np.load("out.npy"), model(SINOGRAMS) - 1000, 1e-10)

    np.save("data.npy", 2e-5 * SINOGRAMS)
    assert "not Hounsfield" in run("reconstruct model.npz data.npy -o out.npy")
    assert compute_error(np.load("out.npy") / 0.04) < MISMATCH * compute_error(
        model(SINOGRAMS) / 2000
    )


@pytest.mark.parametrize("images", [1000 * sample_normal(8, 24, 24), 2000 * TRAIN, TRAIN - 1000])
def test_other_values_are_not_taken_for_hounsfield_units(images, run):
    np.save("images.npy", images)
    run("learn images.npy --views 30 --noise 100 -o model.npz")
    assert sr.load("model.npz").intensity_offset == 0


def test_report_does_not_depend_on_the_offset(run):
    tables = []
    for offset in (0, 1000):
        np.save("images.npy", np.load("hu.npy") + offset)
        run("learn images.npy --views 30 --fbp --relative-noise 0.02 -o model.npz")
        tables.append(run("report model.npz images.npy --tv-count 0 -o page.html"))
    assert tables[0].endswith(tables[1])


def test_images_and_data_may_have_different_units(run):
    errors = []
    for scale, offset in ((1, -1000), (2e-5, 0)):
        np.save("data.npy", scale * SINOGRAMS)
        assert "expected RMS" not in run("learn hu.npy --views 30 --data data.npy -o model.npz")
        run("reconstruct model.npz data.npy -o out.npy")
        errors.append(compute_error((np.load("out.npy") - offset) / scale / 2000))
    matched_model = sr.learn(sr.ContinuousRadon(GEOMETRY), 2000 * TRAIN, sr.WhiteNoise(100))
    assert max(errors) < MISMATCH * compute_error(matched_model(SINOGRAMS) / 2000)


def test_expected_error_is_printed_only_where_it_holds(run):
    message = run("learn train.npy --blur 1.5 --noise 0.03 -o model.npz")
    data = np.asarray(BLUR(TEST)) + 0.03 * sample_normal(*TEST.shape)
    error = np.sqrt(np.mean((sr.load("model.npz")(data) - TEST) ** 2))
    assert 1 / 1.5 < float(re.search(r"expected RMS error of (\S+)", message)[1]) / error < 1.5
    np.save("data.npy", data)
    for arguments in ("--blur 1.5 --data data.npy", "--views 6 --size 8 --noise 0.1"):
        assert "expected RMS" not in run(f"learn {arguments} -o model.npz")


def test_ct_model_is_learned_from_ellipses_by_default(run):
    run("learn --views 6 --size 8 --noise 0.1 -o default.npz")
    run("learn --views 6 --size 8 --noise 0.1 --generate 200 -o model.npz")
    assert_close(sr.load("default.npz").filter, sr.load("model.npz").filter)


def test_angle_files_have_units(run):
    radians = np.arange(30) * np.pi / 30
    np.savetxt("angles.txt", radians)
    with import_or_skip("h5py").File("angles.h5", "w") as file:
        file.create_dataset("theta", data=radians).attrs["units"] = "rad"
    assert "radians" in run("learn train.npy --degrees angles.txt --noise 1 -o model.npz", 2)
    for option in ("--degrees angles.h5:theta", "--radians angles.txt"):
        run(f"learn train.npy {option} --noise 1 -o model.npz")
        assert_close(sr.load("model.npz").operator.geometry.degrees, np.arange(30) * 6)


def test_saved_network_reconstructs(run):
    path = Path(__file__).parents[1] / "io" / "format_2" / "unet.model"
    with np.load(path.with_suffix(".npz")) as stored:
        np.save("data.npy", stored["data"])
        run(f"reconstruct '{path}' data.npy -o out.npy")
        assert_close(np.load("out.npy"), stored["image"], stored.get("tolerance", 1e-5))
    assert "no error bars" in run(f"reconstruct '{path}' data.npy -o a.npy --deviation b.npy", 2)
