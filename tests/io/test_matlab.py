import struct
from pathlib import Path

import numpy as np
import pytest
import scipy.io
from support import import_or_skip

import spectralreg as sr

assert_equal = np.testing.assert_array_equal
EXAMPLES = Path(scipy.io.__file__).parent / "matlab" / "tests" / "data"
INT8_CLASS, DOUBLE_CLASS = 8, 6


@pytest.fixture
def path(tmp_path):
    return tmp_path / "a.mat"


def replace_bytes(path, old, new):
    content = path.read_bytes()
    assert content.count(old) == 1
    path.write_bytes(content.replace(old, new))


def write_version_73(path, populate):
    with import_or_skip("h5py").File(path, "w", userblock_size=512) as file:
        populate(file)
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM")


@pytest.mark.parametrize("key", ["a", "s/a"])
def test_class_takes_precedence_over_storage_type(key, path):
    values = {"a": np.array([[1, -2]], np.int8), "b": np.array([[3]], np.uint16), "c": [[1j]]}
    scipy.io.savemat(path, values if key == "a" else {"s": values})
    # These are the array flags: their type and size, then the class.
    replace_bytes(path, *(struct.pack("=3I", 6, 8, code) for code in (INT8_CLASS, DOUBLE_CLASS)))
    assert_equal(sr.read_images(path, key), [[1.0, -2]], strict=True)
    for name in "bc":
        assert_equal(sr.read_images(path, key.replace("a", name)), values[name], strict=True)


@pytest.mark.parametrize(
    "name", ["testobject_7.4_GLNX86", "testfunc_7.4_GLNX86", "some_functions", "sqr", "parabola"]
)
def test_objects_and_function_handles_are_not_arrays(name):
    path = EXAMPLES / f"{name}.mat"
    for variable, _, class_name in scipy.io.whosmat(path):
        if class_name != "double":
            with pytest.raises(ValueError, match="no numeric array"):
                sr.read_images(path, variable)
    if name != "some_functions":
        with pytest.raises(ValueError, match="no numeric array"):
            sr.read_images(path)


def test_version_73_objects_are_not_arrays(path):
    def populate(file):
        file.create_dataset("t", data=np.ones((1, 6), "u4")).attrs["MATLAB_class"] = b"table"
        file.create_group("f").attrs["MATLAB_class"] = b"function_handle"
        file["f/workspace"] = np.ones((1, 6))
        file.create_dataset("m", data=np.eye(2, dtype="u1")).attrs["MATLAB_class"] = b"logical"

    write_version_73(path, populate)
    assert_equal(sr.read_images(path), np.eye(2, dtype=bool), strict=True)
    with pytest.raises(ValueError, match="no numeric array with key='t'"):
        sr.read_images(path, "t")


def test_version_5_declared_size_is_checked(path):
    scipy.io.savemat(path, {"a": np.ones((3, 7)), "b": [[2.0]]})
    replace_bytes(path, struct.pack("=2i", 3, 7), struct.pack("=2i", 2**20, 2**20))
    with pytest.raises(ValueError, match="GiB"):
        sr.read_images(path, "a")
    assert_equal(sr.read_images(path, "b"), [[2]])


def test_version_73_declared_size_is_checked(path):
    write_version_73(path, lambda f: f.create_dataset("a", (2**20, 2**20), "f8", fillvalue=1))
    with pytest.raises(ValueError, match="GiB"):
        sr.read_images(path)


@pytest.mark.parametrize("kind", ["array", "sparse"])
def test_version_5_and_73_files_give_equal_arrays(real_data_directory, kind):
    import_or_skip("h5py")
    v5_path, v73_path = (
        real_data_directory / "formats" / f"{version}_{kind}.mat" for version in ("v5", "v73")
    )
    names = [
        name for name, shape, kind in scipy.io.whosmat(v5_path) if kind != "char" and 0 not in shape
    ]
    assert len(names) > 3
    for name in names:
        assert_equal(sr.read_images(v73_path, name), sr.read_images(v5_path, name), strict=True)
