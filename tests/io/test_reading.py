import struct
import sys
import zlib
from contextlib import ExitStack
from zipfile import ZipFile

import imagecodecs
import numpy as np
import pytest
import scipy.io
import scipy.sparse
import tifffile
from PIL import Image
from support import import_or_skip

import spectralreg as sr
from spectralreg.io.streaming import open_frames

assert_equal = np.testing.assert_array_equal
MATRIX = np.array([[1.0, 0, 2], [0, 3, 0]])
GRAY = np.array([[0, 300, 65535], [1, 2, 3]], np.uint16)


@pytest.mark.parametrize("channels", [1, 2, 3, 4])
@pytest.mark.parametrize("values", [GRAY, GRAY.astype(np.uint8)], ids=["16 bits", "8 bits"])
def test_grayscale_png_values_are_unchanged(values, channels, tmp_path):
    (tmp_path / "a.png").write_bytes(imagecodecs.png_encode(np.dstack([values] * channels)))
    assert_equal(sr.read_images(tmp_path / "a.png"), values, strict=True)


def test_palette_png_is_decoded_and_color_is_rejected(tmp_path):
    image = Image.fromarray(np.array([[0, 1]], np.uint8)).convert("P")
    image.putpalette([200] * 3 + [7] * 3)
    image.save(tmp_path / "a.png")
    assert_equal(sr.read_images(tmp_path / "a.png"), [[200, 7]])
    Image.new("RGB", (2, 2), "red").save(tmp_path / "a.png")
    with pytest.raises(ValueError, match="unequal RGB channels"):
        sr.read_images(tmp_path / "a.png")


@pytest.mark.parametrize("has_still_image", [False, True])
def test_animated_png_is_stack(has_still_image, tmp_path, assert_read):
    stack = np.stack([GRAY, GRAY // 2, GRAY // 3]).astype(np.uint8)
    first, *others = map(Image.fromarray, stack)
    first.save(tmp_path / "a.png", append_images=others, default_image=has_still_image)
    assert_read(tmp_path / "a.png", stack[has_still_image:])


def test_png_declared_size_is_checked(tmp_path, assert_rejected, monkeypatch):
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", None)
    content = bytearray(imagecodecs.png_encode(GRAY))
    content[16:24] = struct.pack(">2I", 2**21, 2**21)
    content[29:33] = struct.pack(">I", zlib.crc32(content[12:29]))
    (tmp_path / "a.png").write_bytes(content)
    assert_rejected(tmp_path / "a.png", "GiB")


@pytest.mark.parametrize("shape", [(10, 6), (5, 4, 3), (5, 3, 2, 2)])
@pytest.mark.parametrize("save", [np.save, np.savez, np.savez_compressed])
def test_numpy_array_is_streamed(save, shape, tmp_path, assert_read):
    path = tmp_path / ("a.npy" if save is np.save else "a.npz")
    save(path, np.arange(60, dtype=">f4").reshape(shape))
    assert_read(path, np.arange(60, dtype="f4").reshape(shape))


@pytest.mark.parametrize("is_column_major", [False, True])
def test_numpy_declared_size_is_checked(is_column_major, tmp_path):
    header = {"descr": "<f8", "fortran_order": is_column_major, "shape": (2**14, 2**13, 2**13)}
    with (tmp_path / "a.npy").open("wb") as file:
        np.lib.format.write_array_header_1_0(file, header)
    with ZipFile(tmp_path / "a.npz", "w") as archive:
        archive.write(tmp_path / "a.npy", "a.npy")
    for name in ("a.npy", "a.npz"):
        with pytest.raises(ValueError, match="GiB" if is_column_major else "truncated"):
            sr.read_images(tmp_path / name)


def test_npz_checksum_is_verified_before_any_frame_is_read(tmp_path):
    np.savez(tmp_path / "a.npz", np.zeros((4, 64, 64)))
    content = bytearray((tmp_path / "a.npz").read_bytes())
    content[len(content) // 2] = 1
    (tmp_path / "a.npz").write_bytes(content)
    with pytest.raises(ValueError, match="CRC"), ExitStack() as resources:
        open_frames(tmp_path / "a.npz", None, resources)


def test_sparse_indices_are_checked(tmp_path):
    arrays = {"data": [1.0], "indices": [10**9], "indptr": [0, 1], "shape": [1, 2]}
    np.savez(tmp_path / "a.npz", format=b"csr", **arrays)
    with pytest.raises(ValueError, match="indices must be < 2"):
        sr.read_images(tmp_path / "a.npz")


def test_big_endian_tiff_pages_are_stacked(tmp_path):
    with tifffile.TiffWriter(tmp_path / "a.TIF", byteorder=">") as file:
        for page in (GRAY, GRAY // 2):
            file.write(page, compression="lzw")
    assert_equal(sr.read_images(tmp_path / "a.TIF"), np.stack([GRAY, GRAY // 2]), strict=True)


def test_big_endian_npy_is_converted_to_native_order(tmp_path):
    np.save(tmp_path / "a.npy", GRAY.astype(">u2"))
    assert_equal(sr.read_images(tmp_path / "a.npy"), GRAY, strict=True)


def write_hdf5(path, arrays):
    with import_or_skip("h5py").File(path, "w") as file:
        file.update(arrays)


@pytest.mark.parametrize(
    ("name", "write"),
    [("a.npz", lambda p, a: np.savez(p, **a)), ("a.mat", scipy.io.savemat), ("a.h5", write_hdf5)],
)
def test_missing_or_unknown_key_error_lists_keys(name, write, tmp_path):
    write(tmp_path / name, {"first": MATRIX, "second": GRAY})
    assert_equal(sr.read_images(tmp_path / name, "second"), GRAY)
    for key in (None, "third"):
        with pytest.raises(ValueError, match=r"first.*second"):
            sr.read_images(tmp_path / name, key)


def write_matlab_73(path, matrix):
    with import_or_skip("h5py").File(path, "w", userblock_size=512) as file:
        if scipy.sparse.issparse(matrix):
            file.update({"K/data": matrix.data, "K/ir": matrix.indices, "K/jc": matrix.indptr})
            file["K"].attrs["MATLAB_sparse"] = matrix.shape[0]
        else:
            file["K"] = matrix.T
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM")


@pytest.mark.parametrize("kind", [np.array, scipy.sparse.csc_array])
@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("v5.mat", lambda path, matrix: scipy.io.savemat(path, {"K": matrix, "note": "text"})),
        ("v73.mat", write_matlab_73),
        ("a.mtx", scipy.io.mmwrite),
        ("a.npz", lambda path, matrix: scipy.sparse.save_npz(path, scipy.sparse.csr_array(matrix))),
    ],
)
def test_dense_and_sparse_matrix_round_trip(name, write, kind, tmp_path):
    write(tmp_path / name, kind(MATRIX))
    assert_equal(sr.read_images(tmp_path / name), MATRIX)
    np.testing.assert_allclose(sr.from_matrix(sr.read_matrix(tmp_path / name))(np.ones(3)), [3, 3])


@pytest.mark.parametrize(
    "suffix", ["npy", "npz", "png", "tif", "h5", "mat", "mtx", "dcm", "nii", "xyz"]
)
def test_corrupt_file_error_names_path(suffix, tmp_path):
    if suffix == "h5":
        import_or_skip("h5py")
    (tmp_path / f"a.{suffix}").write_bytes(b"not what it says" * 20)
    with pytest.raises(ValueError, match=f"Cannot read .*a.{suffix}"):
        sr.read_images(tmp_path / f"a.{suffix}")


def test_missing_dependency_error_names_module(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "h5py", None)
    (tmp_path / "a.h5").touch()
    with pytest.raises(ImportError, match=r"h5py.*\[all\]"):
        sr.read_images(tmp_path / "a.h5")


def test_real_tiff_and_png_values_are_unchanged(real_data_directory):
    stack = sr.read_images(real_data_directory / "formats" / "stuck.tif")
    assert (stack.shape, stack.dtype) == ((5, 512, 512), "uint16")
    assert (stack.min(), stack.max()) == (477, 576)
    for name in ("basn0g16.png", "horse.png"):
        expected = np.atleast_3d(imagecodecs.imread(real_data_directory / "formats" / name))[..., 0]
        assert_equal(sr.read_images(real_data_directory / "formats" / name), expected, strict=True)
