"""Inputs are never lost, and a job that exceeds a limit ends at once with a short error."""

import os
import signal
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import jax
import numpy as np
import psutil
import pytest
import tifffile
from support import import_or_skip, sample_normal

import spectralreg as sr
from spectralreg import _memory
from spectralreg._checks import require_memory
from spectralreg.operators import matrix

linux_only = pytest.mark.skipif(not psutil.LINUX, reason="These limits are read on Linux.")


@pytest.fixture(autouse=True)
def model_file(working_directory):
    sr.save("model.npz", sr.learn(sr.diagonal(np.ones((4, 5))), np.ones((4, 5)), sr.WhiteNoise(1)))
    np.save("data.npy", sample_normal(3, 4, 5))


def read_all_files():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    "out", ["links/0.tif", "raw/0.tif", "symbolic.tif", "hard.tif", "alias/new.tif"]
)
@pytest.mark.parametrize(
    "command_line",
    ["reconstruct model.npz links", "ct links --degrees 180", "learn links --blur 1 --noise 1"],
)
def test_output_cannot_replace_a_linked_slice(command_line, out, run):
    for directory in ("raw", "links"):
        Path(directory).mkdir()
    for index in range(3):
        tifffile.imwrite(f"raw/{index}.tif", sample_normal(4, 5, seed=index))
        Path(f"links/{index}.tif").symlink_to(f"../raw/{index}.tif")
    Path("symbolic.tif").symlink_to("raw/1.tif")
    Path("hard.tif").hardlink_to("raw/2.tif")
    Path("alias").symlink_to("links")
    original_files = read_all_files()
    assert "input" in run(f"{command_line} -o {out}", 2)
    assert read_all_files() == original_files


@pytest.mark.parametrize("key", ["external", "virtual"])
def test_output_cannot_replace_a_linked_hdf5_file(key, run):
    h5py = import_or_skip("h5py")
    with h5py.File("raw.h5", "w") as raw, h5py.File("master.h5", "w") as master:
        raw["data"] = sample_normal(3, 4, 5)
        if key == "external":
            master[key] = h5py.ExternalLink("raw.h5", "data")
        else:
            layout = h5py.VirtualLayout((3, 4, 5), float)
            layout[:] = h5py.VirtualSource(raw["data"])
            master.create_virtual_dataset(key, layout)
    assert "is an input" in run("learn master.h5 --blur 1 --noise 1 -o raw.h5", 2)


def test_two_outputs_cannot_be_one_file(run):
    Path("link.tif").symlink_to("out.npy")
    message = run("reconstruct model.npz data.npy -o out.npy --deviation link.tif", 2)
    assert "different files" in message


@pytest.mark.parametrize("command_line", ["reconstruct model.npz", "ct --degrees 180"])
def test_oversized_matlab_output_is_refused_before_the_work(command_line, run, monkeypatch):
    monkeypatch.setattr("spectralreg.io.writing._MAX_MATLAB_BYTES", 100)
    for name in ("reconstruct.adapt_model", "ct.fit_reconstructor"):
        monkeypatch.setattr(f"spectralreg.commands.{name}", None)
    if command_line.startswith("ct"):
        np.save("data.npy", np.ones((40, 1)) * np.hanning(32))
    assert "at most 2 GiB" in run(f"{command_line} data.npy -o out.mat", 2)


def test_hdf5_that_declares_terabytes_is_refused(run):
    with import_or_skip("h5py").File("huge.h5", "w") as file:
        file.create_dataset("data", (2**42, 4, 5), float, chunks=(1, 4, 5))[0] = 1
    for command_line in ("reconstruct model.npz huge.h5", "learn huge.h5 --blur 1 --noise 1"):
        assert len(run(f"{command_line} -o out.npy", 2)) < 400


def test_size_is_checked_before_images_are_generated(run, monkeypatch):
    monkeypatch.setattr(sr, "ellipses", None)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(total=2**32))
    assert "GiB" in run("learn --generate 200 --views 720 --size 1024 --noise 1 -o m.npz", 2)


@pytest.mark.parametrize(
    "error",
    [MemoryError(), jax.errors.JaxRuntimeError("RESOURCE_EXHAUSTED: Out of memory\n" + "x" * 999)],
)
def test_failed_allocation_is_a_short_error(error, run, monkeypatch):
    def raise_error(*_):
        raise error

    monkeypatch.setattr(sr.SpectralModel, "__call__", raise_error)
    message = run("reconstruct model.npz data.npy --no-adapt -o out.npy", 2)
    assert "Out of memory" in message
    assert len(message) < 400
    assert len(read_all_files()) == 2


@linux_only
@pytest.mark.parametrize(
    ("line", "limit_file"),
    [
        ("0::/pod/job", "pod/memory.max"),
        ("4:memory:/pod/job", "memory/pod/job/memory.limit_in_bytes"),
        ("4:memory:/hidden/job", "memory/memory.limit_in_bytes"),
    ],
)
def test_memory_guard_reads_the_cgroup(line, limit_file, tmp_path, monkeypatch):
    limit = psutil.Process().memory_info().rss + 2**28
    files = {"list": f"1:cpu:/\n{line}\n", "pod/job/memory.max": "max\n", limit_file: f"{limit}\n"}
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)
    monkeypatch.setattr(_memory, "_CGROUP_LIST", tmp_path / "list")
    monkeypatch.setattr(_memory, "_CGROUP_ROOT", tmp_path)
    require_memory(2**27, "A job", "")
    with pytest.raises(ValueError, match=r"0\.5 GiB of memory, and the cgroup leaves 0\.2"):
        require_memory(2**29, "A job", "")


@linux_only
def test_memory_guard_reads_the_address_space_limit():
    process = psutil.Process()
    original_limits = process.rlimit(psutil.RLIMIT_AS)
    process.rlimit(psutil.RLIMIT_AS, (process.memory_info().vms + 2**28, original_limits[1]))
    try:
        with pytest.raises(ValueError, match="ulimit -v"):
            sr.from_matrix(np.broadcast_to(1.0, (3000, 3000)))
    finally:
        process.rlimit(psutil.RLIMIT_AS, original_limits)


@linux_only
def test_command_refuses_an_address_space_that_jax_would_abort_in():
    code = """
import jax, psutil
from spectralreg.cli import main
process = psutil.Process()
process.rlimit(psutil.RLIMIT_AS, (process.memory_info().vms + 2**28,) * 2)
raise SystemExit(main())
"""
    command = [sys.executable, "-c", code, "reconstruct", "model.npz", "data.npy", "-o", "out.npy"]
    result = subprocess.run(command, check=False, capture_output=True, text=True)
    assert result.returncode == 2
    assert "ulimit -v" in result.stderr


@pytest.mark.parametrize(
    "command_line", ["reconstruct model.npz", "learn --operator model.npz --noise 1"]
)
def test_batch_that_exceeds_the_limit_is_refused(command_line, run, monkeypatch):
    np.save("data.npy", sample_normal(5000, 4, 5))
    limit = _memory.MemoryLimit(2**22, "the cgroup")
    monkeypatch.setattr("spectralreg._checks.get_host_memory_limit", lambda: limit)
    assert "batches of 100,000 entries" in run(f"{command_line} data.npy -o out.npy", 2)


def test_memory_guard_reads_the_device_limit(monkeypatch):
    device = SimpleNamespace(memory_stats=lambda: {"bytes_limit": 3000, "bytes_in_use": 1000})
    monkeypatch.setattr(jax, "local_devices", lambda: [device])
    assert sr.from_matrix(np.eye(11)).modes == 11
    with pytest.raises(ValueError, match="device"):
        sr.from_matrix(np.eye(12))


def test_mode_limit_applies_only_to_a_32_bit_lapack(monkeypatch):
    assert matrix.HAS_64_BIT_LAPACK == np.testing.HAS_LAPACK64
    monkeypatch.setattr(matrix, "_MAX_MODE_COUNT", 2)
    monkeypatch.setattr(matrix, "HAS_64_BIT_LAPACK", True)
    assert sr.from_matrix(np.eye(3)).modes == 3
    monkeypatch.setattr(matrix, "HAS_64_BIT_LAPACK", False)
    with pytest.raises(ValueError, match="32-bit LAPACK"):
        sr.from_matrix(np.eye(3))


@linux_only
def test_sigterm_leaves_no_partial_file():
    code = """
import signal
from spectralreg._atomic import open_atomic_writer
with open_atomic_writer("data.npy") as file, open_atomic_writer("new.npy"):
    file.write(b"half")
    signal.raise_signal(signal.SIGTERM)
"""
    original_files = read_all_files()
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == -signal.SIGTERM
    assert read_all_files() == original_files
    assert signal.getsignal(signal.SIGTERM) == signal.SIG_DFL


@linux_only
def test_truncated_cache_entry_is_replaced(tmp_path):
    environment = os.environ | {"XDG_CACHE_HOME": str(tmp_path)}
    environment.pop("JAX_COMPILATION_CACHE_DIR", None)
    command = [sys.executable, "-m", "spectralreg", "reconstruct", "model.npz", "data.npy"]
    command += ["--no-adapt", "-o", "out.npy"]
    subprocess.run(command, env=environment, check=True)
    entries = list(Path("spectralreg").glob("*-cache"))
    for path in entries:
        os.truncate(path, 20)
    result = subprocess.run(command, env=environment, check=True, capture_output=True, text=True)
    assert "Warning" not in result.stderr
    assert min(path.stat().st_size for path in entries) > 20
