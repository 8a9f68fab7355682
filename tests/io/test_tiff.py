import re

import numpy as np
import pytest
import tifffile
from PIL import Image, ImageOps

import spectralreg as sr

STACK = np.arange(20 * 5 * 6, dtype=np.uint16).reshape(20, 5, 6)
IMAGE = STACK[0]
LAYOUTS = {
    "shaped": {},
    "compressed": {"compression": "zlib"},
    "plain": {"metadata": None},
    "plain compressed": {"metadata": None, "compression": "zlib"},
    "ImageJ": {"imagej": True, "metadata": {"axes": "ZYX"}},
    "ImageJ with one header": {"imagej": True, "truncate": True, "metadata": {"axes": "ZYX"}},
    "unlabeled ImageJ": {"imagej": True},
    "OME": {"ome": True, "metadata": {"axes": "ZYX"}},
    "tiled BigTIFF": {"bigtiff": True, "byteorder": ">", "tile": (16, 16)},
}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "a.tif"


@pytest.mark.parametrize("layout", LAYOUTS)
def test_stack_is_read_and_truncated_stack_is_rejected(layout, path, assert_read):
    tifffile.imwrite(path, STACK, **LAYOUTS[layout])
    assert_read(path, STACK)
    content = path.read_bytes()
    for fraction in np.linspace(0.02, 0.98, 25):
        path.write_bytes(content[: int(fraction * len(content))])
        with pytest.raises(ValueError, match=r"Cannot read .*a\.tif"):
            sr.read_images(path)


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("compression", [None, "zlib"])
@pytest.mark.parametrize("shape", [(3, 5, 6), (4, 5, 6), (2, 3, 5, 6), (2, 5, 5, 6), (2, 5, 6, 1)])
def test_tifffile_stacks_keep_their_shape(shape, compression, path, assert_read):
    values = np.resize(STACK, shape)
    tifffile.imwrite(path, values, compression=compression)
    assert_read(path, values)


@pytest.mark.parametrize(
    ("axes", "count", "options"),
    [
        ("SYX", 3, {"photometric": "rgb", "planarconfig": "separate", "metadata": None}),
        ("ZSYX", 3, {"photometric": "rgb", "planarconfig": "separate"}),
        ("ZYXS", 3, {"photometric": "rgb"}),
        ("YXS", 2, {"photometric": "minisblack", "planarconfig": "contig"}),
        ("CYX", 2, {"imagej": True}),
        ("ZCYX", 3, {"imagej": True}),
        ("CZYX", 2, {"ome": True, "compression": "zlib"}),
    ],
)
def test_channels_must_be_equal(axes, count, options, path, assert_read, assert_rejected):
    gray, axis = STACK[:5] if "Z" in axes else IMAGE, axes.replace("S", "C").index("C")
    options = {"metadata": {"axes": axes}} | options
    tifffile.imwrite(path, np.stack([gray] * count, axis), **options)
    assert_read(path, gray)
    tifffile.imwrite(path, np.stack([gray] * (count - 1) + [gray + 1], axis), **options)
    assert_rejected(path, "unequal .* channels")


def test_alpha_sample_is_ignored(path, assert_read):
    values = np.dstack([IMAGE, np.full_like(IMAGE, 65535)])
    tifffile.imwrite(path, values, photometric="minisblack", extrasamples=["unassalpha"])
    assert_read(path, IMAGE)


def test_gray_palette_is_decoded_and_color_is_rejected(path, assert_read, assert_rejected):
    image = Image.fromarray(np.array([[0, 1]], np.uint8)).convert("P")
    image.putpalette([200] * 3 + [7] * 3 + [1, 2, 3])
    image.save(path)
    assert_read(path, np.array([[200, 7]], np.uint8))
    image.putpalette([200] * 3 + [1, 2, 3])
    image.save(path)
    assert_rejected(path, "unequal palette channels")


def test_imagej_calibration_is_applied(path, assert_read, assert_rejected):
    def write_calibrated(**metadata):
        tifffile.imwrite(path, np.array([[31768, 32770]], "u2"), imagej=True, metadata=metadata)

    write_calibrated(cf=0, c0=-32768.0, c1=1.0)
    assert_read(path, np.array([[-1000, 2]], np.int16))
    write_calibrated(cf=0, c0=1.0, c1=0.5)
    assert_read(path, np.array([[15885.0, 16386]]))
    write_calibrated(cf=4, c0=1.0, c1=0.5)
    assert_rejected(path, "cf=4")


@pytest.mark.parametrize("suffix", [".tif", ".png"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_orientation_agrees_with_pillow(orientation, suffix, tmp_path, assert_read):
    image, path = Image.fromarray(IMAGE), tmp_path / f"a{suffix}"
    image.getexif()[274] = orientation
    if suffix == ".tif":
        tifffile.imwrite(path, IMAGE, extratags=[(274, "H", 1, orientation)])
    else:
        image.save(path, exif=image.getexif())
    assert_read(path, np.array(ImageOps.exif_transpose(image)))


def test_pages_keep_their_order_and_thumbnail_is_skipped(path, assert_read):
    with tifffile.TiffWriter(path) as file:
        for index, page in enumerate(STACK[:5]):
            file.write(page, compression="zlib" if index % 2 else None, metadata=None)
        file.write(IMAGE[:2, :2], subfiletype=1, metadata=None)
    assert_read(path, STACK[:5])


@pytest.mark.parametrize("options", [{"compression": "zlib"}, {"extratags": [(274, "H", 1, 3)]}])
def test_one_page_may_have_other_tags(options, path, assert_read):
    with tifffile.TiffWriter(path) as file:
        for index, page in enumerate(STACK):
            is_rotated = index == 3 and "extratags" in options
            values = page[::-1, ::-1] if is_rotated else page
            file.write(values, metadata=None, **(options if index == 3 else {}))
    assert_read(path, STACK)


@pytest.mark.parametrize("layout", ["shaped", "ImageJ", "OME"])
def test_declared_page_count_is_checked_before_allocation(layout, path, assert_rejected):
    tifffile.imwrite(path, STACK, **LAYOUTS[layout])
    description = re.sub(r'(?<=[\["=])20\b', str(2**36), tifffile.tiffcomment(path))
    tifffile.tiffcomment(path, description)
    assert_rejected(path, "truncated|GiB")


def test_pages_of_different_shapes_require_key(path, assert_read, assert_rejected):
    with tifffile.TiffWriter(path) as file:
        file.write(STACK)
        file.write(IMAGE.T)
    assert_rejected(path, r"0 \(20, 5, 6\), 1 \(6, 5\)")
    assert_read(path, IMAGE.T, "1")


def test_ome_set_is_one_stack_and_must_be_complete(tmp_path, assert_read, assert_rejected):
    names = [f"z{index}.ome.tif" for index in (3, 1, 4, 0, 2)]
    planes = "".join(
        f'<TiffData FirstZ="{z}" IFD="0" PlaneCount="1">'
        f'<UUID FileName="{name}">urn:uuid:{z}</UUID></TiffData>'
        for z, name in enumerate(names)
    )
    for z, name in enumerate(names):
        xml = (
            '<?xml version="1.0"?><OME xmlns="http://www.openmicroscopy.org/Schemas/OME/2016-06" '
            f'UUID="urn:uuid:{z}"><Image ID="Image:0"><Pixels ID="Pixels:0" DimensionOrder="XYZCT" '
            'Type="uint16" SizeX="6" SizeY="5" SizeZ="5" SizeC="1" SizeT="1">'
            f'<Channel ID="Channel:0:0" SamplesPerPixel="1"/>{planes}</Pixels></Image></OME>'
        )
        tifffile.imwrite(tmp_path / name, STACK[z], description=xml, metadata=None)
    for source in (tmp_path, tmp_path / names[2]):
        assert_read(source, STACK[:5])
    for name in names[:4]:
        (tmp_path / name).unlink()
        for source in (tmp_path, tmp_path / names[4]):
            assert_rejected(source, "of 5 pages")


@pytest.mark.parametrize("compression", [None, "zlib"])
def test_declared_size_is_checked_before_allocation(compression, path, assert_rejected):
    tifffile.imwrite(path, IMAGE, compression=compression, metadata=None)
    with tifffile.TiffFile(path, mode="r+") as file:
        for name in ("ImageWidth", "ImageLength", "RowsPerStrip"):
            file.pages[0].tags[name].overwrite(2**21, dtype="I")
    assert_rejected(path, "GiB")
