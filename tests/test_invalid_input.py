"""Invalid or unusual input gives the correct result or a short error, and destroys no file."""

import os
import subprocess
import sys
import tracemalloc

import jax
import numpy as np
import pytest
from hypothesis import given, settings, strategies as st
from support import assert_close, sample_normal

import spectralreg as sr

BLUR, NOISE = sr.convolution([[1.0, 3.0]], (4, 6)), sr.WhiteNoise(0.1)
IMAGES = np.random.default_rng(0).integers(0, 2, (5, 4, 6))


@pytest.fixture(scope="module")
def saved_model(tmp_path_factory):
    model, path = sr.learn(BLUR, IMAGES, NOISE), tmp_path_factory.mktemp("model") / "model.npz"
    sr.save(path, model)
    return model, path.read_bytes(), path


@settings(max_examples=500, deadline=5000)
@given(st.integers(0, 2**20), st.integers(0, 8), st.binary(max_size=8), st.booleans())
def test_corrupt_model_is_rejected_or_loads_unchanged(
    saved_model, offset, removed_count, inserted_bytes, is_same_length
):
    model, content, path = saved_model
    offset %= len(content)
    end = offset + (len(inserted_bytes) if is_same_length else removed_count)
    path.write_bytes(content[:offset] + inserted_bytes + content[end:])
    tracemalloc.start()
    try:
        jax.tree.map(np.testing.assert_array_equal, sr.load(path), model)
    except ValueError as error:
        assert str(error).startswith(str(path))  # noqa: PT017
        assert len(str(error)) < len(str(path)) + 300  # noqa: PT017
    finally:
        peak_bytes = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert peak_bytes < 2**24


def test_interrupted_save_preserves_existing_file(tmp_path, monkeypatch):
    def raise_interrupt(_):
        raise KeyboardInterrupt

    (path := tmp_path / "model.npz").write_text("old")
    monkeypatch.setattr(os, "fsync", raise_interrupt)
    with pytest.raises(KeyboardInterrupt):
        sr.save(path, BLUR)
    assert [(file, file.read_text()) for file in tmp_path.iterdir()] == [(path, "old")]


@pytest.mark.parametrize("dtype", [bool, np.uint8, ">i2", np.float16, ">f8", np.longdouble])
def test_learn_accepts_any_numeric_dtype(dtype):
    expected = sr.learn(BLUR, IMAGES.astype(float), NOISE).filter
    assert_close(sr.learn(BLUR, IMAGES.astype(dtype), NOISE).filter, expected, 1e-6)


@pytest.mark.parametrize("level", [0, 7])
def test_single_constant_image_is_reconstructed(level):
    image = np.full((4, 6), level)
    # Only the constant mode has power, and its signal-to-noise ratio is 4²·7²·24/0.1².
    np.testing.assert_allclose(sr.learn(BLUR, image, NOISE)(BLUR(image)), image, rtol=1e-6)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: sr.learn(BLUR, IMAGES.T, NOISE), "Batch axes go first"),
        (lambda: sr.learn(BLUR, IMAGES.astype(str), NOISE), "array of numbers"),
        (lambda: sr.learn(BLUR, "images.npy", NOISE), "read_images"),
        (lambda: sr.learn(BLUR, IMAGES, 0.1), "WhiteNoise"),
        (lambda: sr.learn(BLUR, IMAGES[:0], NOISE), "no images"),
        (lambda: sr.learn(IMAGES, BLUR, NOISE), "must have an SVD"),
        (lambda: sr.learn(BLUR, 1e200 * sample_normal(4, 6), NOISE), "other units"),
        (lambda: BLUR(None), "array of numbers"),
        (lambda: sr.save(BLUR, "model.npz"), r"save\(path, model\)"),
    ],
)
def test_error_message_is_short_and_names_cause(call, message):
    with pytest.raises((TypeError, ValueError), match=message) as error_info:
        call()
    assert len(str(error_info.value)) < 200


@pytest.mark.parametrize(("module", "name"), [("h5py", "a.h5"), ("pydicom", "a.dcm")])
def test_missing_dependency_error_names_extra(module, name, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, module, None)
    (tmp_path / name).touch()
    with pytest.raises(ImportError, match=rf"requires {module}.*\[all\]"):
        sr.read_images(tmp_path / name)


def run_command(*arguments, blocked, **options):
    code = f"import sys; sys.modules.update(dict.fromkeys({blocked})); import spectralreg.__main__"
    command_line = [sys.executable, "-c", code, *arguments]
    return subprocess.run(command_line, capture_output=True, text=True, check=True, **options)


def test_help_runs_without_jax():
    assert "examples:" in run_command("learn", "--help", blocked=["jax", "numpy"]).stdout


@pytest.mark.slow
def test_command_runs_without_extras_and_reuses_compilation_cache(tmp_path):
    np.save(tmp_path / "images.npy", IMAGES)
    command_line = "learn", "images.npy", "--blur", "1", "--noise", "0.1", "--out", "model.npz"
    environment = os.environ | {"XDG_CACHE_HOME": str(tmp_path), "JAX_LOG_COMPILES": "1"}
    options = {"blocked": ["h5py", "hdf5plugin", "pydicom", "imagecodecs"], "env": environment}
    first_log, second_log = (
        run_command(*command_line, cwd=tmp_path, **options).stderr for _ in range(2)
    )
    assert (
        first_log.count("cache hit")
        < second_log.count("cache hit")
        == second_log.count("Finished XLA")
    )
