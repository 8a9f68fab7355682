import numpy as np
import pytest
from PIL import Image

IMAGE = np.zeros((2, 3), np.uint8)


def write_slices(directory, names):
    for index, name in enumerate(names):
        Image.fromarray(IMAGE + index).save(directory / name)
    return np.stack([IMAGE + index for index in range(len(names))])


@pytest.mark.parametrize(
    "stems",
    [
        "1 2 10",
        "z0.25 z0.5 z1.0 z10",
        "z0,25 z0,5 z1",
        "z0.05 z0.10 z0.15 z1.00",
        "z-10 z-5 z0 z+5",
        "z_-10 z_-5.5 z_-5",
        "z--10 z--5 z-0 z-5",
        "slice-1 slice-2 slice-10",
        "t1-1 t1-2 t1-10 t2-1",
        "2024-01-09 2024-01-10 2024-02-01",
        "1.2.9 1.2.10 1.10.1",
        "s1.1 s1.2 s1.10 s2.1",
        "a5e-04 a1e-03 a1e+00",
        "cat Dog dog2 emu",
    ],
)
def test_files_are_sorted_by_number(stems, tmp_path, assert_read):
    assert_read(tmp_path, write_slices(tmp_path, [f"{stem}.png" for stem in stems.split()]))


def test_one_sequence_may_mix_formats_and_have_metadata_files(tmp_path, assert_read):
    expected = write_slices(tmp_path, ["s1.png", "s2.bmp", "s3.TIF", "s10.jpg"])
    for name in ("s1.json", "notes.txt", "Thumbs.db", "._s1.png"):
        (tmp_path / name).write_text("no image")
    assert_read(tmp_path, expected)


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (["s1.tif", "s2.tif", "s1.jpg", "s2.jpg"], r"s1\.jpg appears to be a copy of s1\.tif"),
        (["s1.tif", "s2.tif", "preview1.jpg"], "differ in format"),
        (["s1.tif", "s2.tif", "s1 - Copy.tif"], "appears to be a copy"),
        (["s1.tif", "s2.tif", "s3.gif"], r"s3\.gif is numbered like"),
        (["s1.tif", "s2.tif", "s01.tif"], "have the same number"),
        (["s1.tif", "s2.tif", "t1.9.tif", "t1.10.tif"], "a decimal or two counters"),
    ],
)
def test_ambiguous_directory_requires_pattern(
    names, message, tmp_path, assert_read, assert_rejected
):
    expected = write_slices(tmp_path, names)[:2]
    assert_rejected(tmp_path, message)
    assert_read(tmp_path, expected, "s?.tif")


def test_broken_link_is_rejected(tmp_path, assert_rejected):
    write_slices(tmp_path, ["1.png", "3.png"])
    (tmp_path / "2.png").symlink_to("absent.png")
    assert_rejected(tmp_path, r"No such file.*2\.png")


def test_stack_has_common_dtype_of_its_files(tmp_path, assert_read):
    np.save(tmp_path / "1.npy", IMAGE.astype(np.int16))
    np.save(tmp_path / "2.npy", np.asfortranarray(IMAGE + 0.5))
    assert_read(tmp_path, np.stack([IMAGE, IMAGE + 0.5]))


def test_unequal_bit_depths_are_rejected(tmp_path, assert_rejected):
    write_slices(tmp_path, ["1.png"])
    Image.fromarray(IMAGE.astype(np.uint16)).save(tmp_path / "2.png")
    assert_rejected(tmp_path, r"2\.png.*equal shapes and bit depths")
