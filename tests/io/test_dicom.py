import shutil
from pathlib import Path

import imagecodecs
import numpy as np
import pydicom
import pytest
from pydicom import uid
from pydicom.dataset import Dataset, FileMetaDataset
from pydicom.encaps import encapsulate

import spectralreg as sr
from spectralreg.io.metadata import is_hounsfield, list_input_files

STACK = np.arange(4 * 3 * 6, dtype=np.int16).reshape(4, 3, 6)
AXIAL, CORONAL = [1, 0, 0, 0, 1, 0], [1, 0, 0, 0, 0, -1]
CT = {"Modality": "CT", "RescaleSlope": 1, "RescaleIntercept": -1024}
EXAMPLES = Path(pydicom.__file__).parent / "data" / "test_files"


def make_dataset(**attributes):
    dataset = Dataset()
    dataset.update(attributes)
    return dataset


def write_dicom(path, pixels, z=None, syntax=uid.ExplicitVRLittleEndian, **attributes):
    dataset = make_dataset(SOPClassUID=uid.MRImageStorage, SeriesInstanceUID="1.2", Modality="MR")
    dataset.file_meta = FileMetaDataset()
    dataset.set_pixel_data(pixels, "MONOCHROME2", 8 * pixels.itemsize)
    dataset.file_meta.TransferSyntaxUID = syntax
    if z is not None:
        dataset.ImagePositionPatient, dataset.ImageOrientationPatient = [0, 0, z], AXIAL
    for keyword, value in attributes.items():
        if isinstance(value, tuple):
            dataset.add_new(keyword, *value)
        else:
            setattr(dataset, keyword, value)
    path.parent.mkdir(parents=True, exist_ok=True)
    dataset.save_as(path, enforce_file_format=True)


def write_series(directory, stack=STACK, prefix="IM", **attributes):
    for number, index in enumerate([2, 0, 3, 1]):
        path = directory / f"{prefix}{number}"
        write_dicom(path, stack[index], 1.5 * index - 2, InstanceNumber=number, **attributes)


@pytest.mark.parametrize(
    "syntax",
    [uid.ExplicitVRLittleEndian, uid.ImplicitVRLittleEndian, uid.DeflatedExplicitVRLittleEndian],
)
def test_series_below_patient_directory_is_sorted_by_position(syntax, tmp_path, assert_read):
    write_series(tmp_path / "study" / "series", syntax=syntax, **CT)
    scout = {"SeriesInstanceUID": "1.3", "ImageType": ["ORIGINAL", "PRIMARY", "LOCALIZER"]}
    write_dicom(tmp_path / "study" / "scout" / "IM0", STACK[0], 0, **scout)
    shutil.copy(EXAMPLES / "dicomdirtests" / "DICOMDIR", tmp_path)
    shutil.copy(EXAMPLES / "reportsi.dcm", tmp_path / "study")
    (tmp_path / "study" / "loop").symlink_to(tmp_path)
    assert_read(tmp_path, STACK - 1024.0)
    assert_read(tmp_path, STACK[:1], "1.3")
    assert is_hounsfield(tmp_path, None)
    assert not is_hounsfield(tmp_path, "1.3")
    assert len(list_input_files(tmp_path)) == 7


def test_localizer_within_series_is_excluded(tmp_path, assert_read):
    write_series(tmp_path)
    write_dicom(tmp_path / "IM9", STACK[0], 0.1, ImageType=["ORIGINAL", "PRIMARY", "LOCALIZER"])
    assert_read(tmp_path, STACK)


@pytest.mark.parametrize("keyword", ["EchoNumbers", "EchoTime", "TemporalPositionIdentifier"])
def test_volumes_of_one_series_require_key(keyword, tmp_path, assert_read, assert_rejected):
    write_series(tmp_path, STACK, "A", **{keyword: "1"})
    write_series(tmp_path, -STACK, "B", **{keyword: "2"})
    assert_rejected(tmp_path, f"1.2/{keyword}=1, 1.2/{keyword}=2")
    assert_read(tmp_path, -STACK, f"1.2/{keyword}=2")


def test_slice_of_other_orientation_requires_key(tmp_path, assert_read, assert_rejected):
    write_series(tmp_path)
    write_dicom(tmp_path / "IM9", STACK[0], 0.1, ImageOrientationPatient=CORONAL)
    assert_rejected(tmp_path, "Orientation=0.*Orientation=1")
    assert_read(tmp_path, STACK, "1.2/Orientation=0")


@pytest.mark.parametrize("order", ["position", "instance number", "name"])
def test_duplicate_slice_is_rejected(order, tmp_path, assert_read, assert_rejected):
    for index, pixels in enumerate(STACK):
        name = f"IM{9 + index if order == 'name' else 9 - index}"
        number = None if order == "name" else index + 1
        z = index if order == "position" else None
        write_dicom(tmp_path / name, pixels, z, InstanceNumber=number, AcquisitionNumber=index)
    assert_read(tmp_path, STACK)
    shutil.copy(tmp_path / "IM9", tmp_path / "IM99")
    assert_rejected(tmp_path, "IM9 and IM99 are the same slice")


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_series_with_file_cut_at_any_length_is_rejected(tmp_path):
    write_series(tmp_path)
    content = (tmp_path / "IM2").read_bytes()
    for length in range(0, len(content), 7):
        (tmp_path / "IM2").write_bytes(content[:length])
        with pytest.raises(ValueError, match="IM2"):
            sr.read_images(tmp_path)


def test_enhanced_frames_are_sorted_and_rescaled_individually(tmp_path, assert_read):
    order = [2, 0, 3, 1]
    groups = [
        make_dataset(
            PlanePositionSequence=[make_dataset(ImagePositionPatient=[0, z, 0])],
            PixelValueTransformationSequence=[make_dataset(RescaleSlope=z + 1, RescaleIntercept=0)],
        )
        for z in order
    ]
    shared = make_dataset(PlaneOrientationSequence=[make_dataset(ImageOrientationPatient=CORONAL)])
    write_dicom(
        tmp_path / "a.dcm",
        STACK[order],
        PerFrameFunctionalGroupsSequence=groups,
        SharedFunctionalGroupsSequence=[shared],
    )
    for path in (tmp_path, tmp_path / "a.dcm"):
        assert_read(path, STACK * np.arange(1.0, 5)[:, None, None])


def test_dose_is_scaled_and_sorted_by_offset(tmp_path, assert_read):
    dose = {"DoseGridScaling": 0.25, "GridFrameOffsetVector": [0, -2, -4, -6]}
    write_dicom(tmp_path / "a.dcm", STACK, 5, **dose)
    assert_read(tmp_path / "a.dcm", STACK[::-1] / 4)


def test_cine_loops_are_separate_items(tmp_path, assert_read):
    for number in (1, 2):
        write_dicom(tmp_path / f"{number}.dcm", number * STACK, InstanceNumber=number)
    assert_read(tmp_path, np.stack([STACK, 2 * STACK]))


@pytest.mark.parametrize(
    ("stored_value", "attributes"),
    [
        (-1024, {"PixelPaddingValue": ("US", 63536)}),
        (-2000, {}),
        (-7, {"PixelPaddingValue": ("US", 2**16 - 7)}),
        (4000, {"PixelPaddingValue": ("SS", 4095), "PixelPaddingRangeLimit": ("SS", 3900)}),
    ],
)
def test_ct_padding_becomes_air(stored_value, attributes, tmp_path, assert_read):
    pixels = np.array([[stored_value, 0, 1024], [stored_value, -60, 24]], np.int16)
    write_dicom(tmp_path / "a.dcm", pixels, **CT, **attributes)
    assert_read(tmp_path / "a.dcm", np.array([[-1000.0, -1024, 0], [-1000, -1084, -1000]]))
    assert is_hounsfield(tmp_path / "a.dcm", None)


def test_values_of_other_units_are_not_taken_as_padding(tmp_path, assert_read):
    write_dicom(tmp_path / "a.dcm", STACK[0] - 2000, **CT, RescaleType="US")
    assert_read(tmp_path / "a.dcm", STACK[0] - 3024.0)
    assert not is_hounsfield(tmp_path / "a.dcm", None)


@pytest.mark.parametrize("bits", [12, 16])
@pytest.mark.parametrize("syntax", [uid.JPEGLosslessSV1, uid.JPEGLossless, uid.JPEGLSLossless])
def test_lossless_jpeg_keeps_signed_values(syntax, bits, tmp_path, assert_read):
    pixels = 50 * STACK - 2000
    unsigned = pixels.view(np.uint16) & (2**bits - 1)
    codestreams = [
        imagecodecs.jpegls_encode(frame)
        if syntax == uid.JPEGLSLossless
        else imagecodecs.jpeg8_encode(frame, lossless=True, bitspersample=bits)
        for frame in unsigned
    ]
    encoded = {"PixelData": encapsulate(codestreams), "BitsStored": bits, "HighBit": bits - 1}
    write_dicom(tmp_path / "a.dcm", pixels, syntax=syntax, **encoded)
    assert_read(tmp_path / "a.dcm", pixels)


@pytest.mark.parametrize(
    "encoding", ["jpeg_ls_lossless", "jp2klossless", "RLE", "bigendian", "implicit"]
)
def test_encodings_of_pydicom_example_are_equal(encoding, assert_read):
    expected = pydicom.dcmread(EXAMPLES / "MR_small.dcm").pixel_array
    assert_read(EXAMPLES / f"MR_small_{encoding}.dcm", expected)


def test_gray_palette_is_decoded_and_color_is_rejected(tmp_path, assert_read, assert_rejected):
    levels = 65535 - 100 * np.arange(256, dtype="<u2")
    palette = {"PhotometricInterpretation": "PALETTE COLOR"}
    for color in ("Red", "Green", "Blue"):
        palette[f"{color}PaletteColorLookupTableDescriptor"] = ("US", [256, 0, 16])
        palette[f"{color}PaletteColorLookupTableData"] = levels.tobytes()
    write_dicom(tmp_path / "a.dcm", STACK[0].astype(np.uint8), **palette)
    assert_read(tmp_path / "a.dcm", 65535 - 100 * STACK[0].astype(np.uint16))
    assert_rejected(EXAMPLES / "examples_palette.dcm", "unequal palette channels")
    assert_rejected(EXAMPLES / "examples_rgb_color.dcm", "unequal RGB channels")


def test_declared_frames_must_match_pixel_data(tmp_path, assert_rejected):
    write_dicom(tmp_path / "a.dcm", STACK, Rows=60000, Columns=60000, NumberOfFrames=10**9)
    assert_rejected(tmp_path / "a.dcm", "truncated")
    write_dicom(tmp_path / "a.dcm", STACK, NumberOfFrames=3)
    assert_rejected(tmp_path / "a.dcm", "more frames than NumberOfFrames=3")


def test_real_series_is_sorted_rescaled_and_padded_with_air(real_data_directory, assert_read):
    directory = real_data_directory / "lidc" / "dicom"
    datasets = [pydicom.dcmread(path) for path in sorted(directory.iterdir())]
    sorted_datasets = sorted(datasets, key=lambda dataset: dataset.SliceLocation)
    assert sorted_datasets != datasets
    stored = np.array([dataset.pixel_array for dataset in sorted_datasets])
    assert_read(directory, np.where(stored == -1024, -1000.0, stored - 1024))
    assert is_hounsfield(directory, None)
