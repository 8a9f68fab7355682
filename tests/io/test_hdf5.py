from contextlib import ExitStack

import numpy as np
import pytest
from support import import_or_skip

import spectralreg as sr
from spectralreg.io.angles import read_degrees
from spectralreg.io.metadata import read_flat_and_dark
from spectralreg.io.scans import open_scan
from spectralreg.io.streaming import open_frames

STACK = np.arange(6 * 2 * 8, dtype=np.uint16).reshape(6, 2, 8)
assert_equal = np.testing.assert_array_equal


@pytest.fixture
def h5py():
    return import_or_skip("h5py")


@pytest.fixture
def path(tmp_path):
    return tmp_path / "a.h5"


@pytest.mark.parametrize("shape", [(12, 8), (6, 2, 8), (3, 2, 2, 8)])
def test_bitshuffle_is_decoded(shape, h5py, path, assert_read):
    compression = import_or_skip("hdf5plugin").Bitshuffle()
    with h5py.File(path, "w") as file:
        file.create_dataset("a", data=STACK.reshape(shape).astype(">u2"), **compression)
    assert_read(path, STACK.reshape(shape))


@pytest.mark.parametrize("names", [("real", "imag"), ("Re", "Im")])
def test_compound_is_complex(names, h5py, path, assert_read):
    values = np.empty(STACK.shape, [(name, "f4") for name in reversed(names)])
    values[names[0]], values[names[1]] = STACK, 1
    with h5py.File(path, "w") as file:
        file["a"] = values
    assert_read(path, STACK + np.complex64(1j))


def test_declared_scaling_is_applied(h5py, path, assert_read):
    with h5py.File(path, "w") as file:
        file.create_dataset("a", data=STACK).attrs.update(scale_factor=0.5, add_offset=-3)
    assert_read(path, STACK / 2 - 3)


@pytest.mark.parametrize("fault", ["no file", "no dataset", "too short", "no mapping"])
def test_virtual_dataset_must_be_complete(fault, h5py, path, assert_read, assert_rejected):
    def write_source(name, dataset_name, values):
        with h5py.File(path.with_name(name), "w") as file:
            file[dataset_name] = values

    def write_virtual(names):
        layout = h5py.VirtualLayout(STACK.shape, STACK.dtype)
        for start, name in zip((0, 3), names, strict=False):
            layout[start : start + 3] = h5py.VirtualSource(name, "data", (3, 2, 8))
        with h5py.File(path, "w") as file:
            file.create_virtual_dataset("data", layout)

    write_source("0.h5", "data", STACK[:3])
    write_source("1.h5", "data", STACK[3:])
    write_virtual(["0.h5", "1.h5"])
    assert_read(path, STACK)
    {
        "no file": path.with_name("1.h5").unlink,
        "no dataset": lambda: write_source("1.h5", "other", STACK[3:]),
        "too short": lambda: write_source("1.h5", "data", STACK[3:5]),
        "no mapping": lambda: write_virtual(["0.h5"]),
    }[fault]()
    assert_rejected(path, "index 3 was never written" if fault == "no mapping" else r"1\.h5:data")


def test_interleaved_virtual_dataset_must_cover_all_frames(
    h5py, path, assert_read, assert_rejected
):
    layout = h5py.VirtualLayout(STACK.shape, STACK.dtype)
    with h5py.File(path, "w") as file:
        for start in (0, 2, 1):
            file[f"part{start}"] = STACK[start::3]
            layout[start::3] = h5py.VirtualSource(file[f"part{start}"])
            file.create_virtual_dataset(f"after{start}", layout)
    assert_read(path, STACK, "after1")
    assert_rejected(path, "index 1 was never written", "after2")


def test_nxtomo_frames_may_be_in_nxdata_only(h5py, path, assert_read):
    with h5py.File(path, "w") as file:
        file["entry/data/data"] = STACK
        file["entry/instrument/detector/image_key"] = [2, 1, 0, 0, 0, 1]
    for key in (None, "entry/data/data"):
        assert_read(path, STACK[2:5], key)


def test_broken_link_is_not_replaced_by_other_array(h5py, path, assert_read, assert_rejected):
    with h5py.File(path, "w") as file:
        file.update(data=h5py.ExternalLink("absent.h5", "data"), mask=STACK[0])
    for key in (None, "data"):
        assert_rejected(path, "link data is broken", key)
    assert_read(path, STACK[0], "mask")


def test_links_to_one_dataset_require_no_key(h5py, path, assert_read):
    with h5py.File(path, "w") as file:
        file["entry/data"] = STACK
        file.update({"link": h5py.SoftLink("/entry/data"), "entry/cycle": file["/"]})
    assert_read(path, STACK)


def test_frames_that_were_never_written_are_rejected(h5py, path, assert_read, assert_rejected):
    with h5py.File(path, "w") as file:
        for name, options in {"aborted": {}, "filled": {"fillvalue": 0}}.items():
            dataset = file.create_dataset(name, (7, 2, 8), "u2", chunks=(1, 2, 8), **options)
            dataset[:6] = STACK
    assert_rejected(path, "index 6 was never written", "aborted")
    assert_read(path, np.concatenate([STACK, 0 * STACK[:1]]), "filled")


def test_declared_size_is_streamed_or_rejected(h5py, path, assert_rejected):
    with h5py.File(path, "w") as file:
        file.create_dataset("empty", (2**14, 2**13, 2**13), "f8")
        file.create_dataset("large frames", (2, 2**20, 2**20), "f4", chunks=True, fillvalue=1)
        file.create_dataset("many frames", (2**35, 8, 8), "f4", chunks=True, fillvalue=1)
    for key in ("empty", "large frames"):
        assert_rejected(path, "GiB", key)
    with pytest.raises(ValueError, match="GiB"):
        sr.read_images(path, "many frames")
    with ExitStack() as resources:
        assert_equal(open_frames(path, "many frames", resources).read_frame(2**34), np.ones((8, 8)))


@pytest.mark.parametrize(
    "key", [None, "entry", "entry/data/data", "/entry/instrument/detector/data"]
)
def test_nxtomo_image_key_separates_projections(key, h5py, tmp_path, assert_read):
    path = tmp_path / "a.nxs"
    with h5py.File(path, "w") as file:
        detector = file.create_group("entry/instrument/detector")
        detector.update(data=STACK, image_key=[2, 1, 0, 0, 3, 1])
        file["entry/data/data"] = h5py.SoftLink("/entry/instrument/detector/data")
        file["entry/sample/rotation_angle"] = np.pi * np.array([0, 0, 0.25, 0.5, 1, 1])
        file["entry/sample/rotation_angle"].attrs["units"] = "rad"
    assert_read(path, STACK[2:4], key)
    assert_equal(read_flat_and_dark(path, key), [STACK[3], STACK[0]])
    assert_equal(read_degrees(path, "entry/sample/rotation_angle"), [45, 90])
    with ExitStack() as resources:
        assert_equal(open_scan(path, key, resources).degrees, [45, 90])


@pytest.mark.parametrize("is_radians", [False, True])
def test_declared_angle_unit_takes_precedence(is_radians, h5py, path):
    with h5py.File(path, "w") as file:
        file.create_dataset("a", data=[0, np.pi]).attrs["units"] = np.bytes_("rad")
        file.create_dataset("b", data=[0, 180]).attrs["units"] = "degrees"
        file["c"] = [0, np.pi if is_radians else 180]
    for key in "abc":
        assert_equal(read_degrees(path, key, is_radians), [0, 180])
