"""The frames of one DICOM file, in rescaled units, which for CT are Hounsfield units."""

from pathlib import Path
from typing import Any

import numpy as np

from spectralreg.io import dicom_jpeg
from spectralreg.io.arrays import extract_grayscale_channel, import_optional_dependency

SUFFIXES = (".dcm", ".dicom", ".ima")
_PIXEL_KEYWORDS = "PixelData", "FloatPixelData", "DoubleFloatPixelData"
_UNDEFINED_LENGTH = 2**32 - 1
_AIR_HU = -1000
# Noise in air stays above this, and scanners pad with −1500, −2000, −2048 or −3024.
_MAX_PADDING_HU = -1500


def is_dicom(path: Path) -> bool:
    """Test the suffix, then the magic bytes, because scanners often write no suffix."""
    if path.suffix.lower() in SUFFIXES:
        return True
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(132)[128:] == b"DICM"


class DicomFile:
    """The header of a file, whose pixel data stay on disk."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.header = import_optional_dependency("pydicom").dcmread(path, defer_size=1024)
        self._pixel_keyword = next((name for name in _PIXEL_KEYWORDS if name in self.header), None)

    def count_frames(self) -> int:
        """Return the number of frames, which is 0 for a report or an index. Raise if truncated."""
        if self._pixel_keyword is None:
            uid = self.header.file_meta.get("MediaStorageSOPClassUID")
            is_index = "DirectoryRecordSequence" in self.header
            is_image = not uid or "Rows" in self.header or "Image" in uid.name or "Dose" in uid.name
            if is_index or (not is_image and self.header.get("SOPClassUID") == uid):
                return 0
            raise ValueError("The file is truncated: it has no pixel data. Copy it again.")
        count, element = int(self.header.get("NumberOfFrames") or 1), self._get_pixel_element()
        size = self.path.stat().st_size
        # A compressed frame takes at least the 8 bytes of its item's header.
        expected_size = 8 * count
        if element.length != _UNDEFINED_LENGTH and not self._is_deflated:
            utils = import_optional_dependency("pydicom.pixels.utils")
            length = utils.get_expected_length(self.header)
            if element.length > length + max(length // count - 1, 1):
                raise ValueError(f"The pixel data have more frames than NumberOfFrames={count}.")
            expected_size = element.value_tell + length
        if size < expected_size:
            raise ValueError(
                f"The file is truncated: it has {size:,} of {expected_size:,} bytes. Copy it again."
            )
        return count

    def get_value(self, index: int, sequence: str, keyword: str) -> Any:
        """Return an attribute of frame `index`, which enhanced DICOM has in a `sequence`."""
        return self._get_group(index, sequence).get(keyword)

    def is_hounsfield(self, index: int) -> bool:
        group = self._get_group(index, "PixelValueTransformationSequence")
        default = "HU" if self.header.get("Modality") == "CT" else ""
        return "RescaleIntercept" in group and (group.get("RescaleType") or default).startswith(
            "HU"
        )

    def get_dtype(self, index: int) -> np.dtype:
        if self._pixel_keyword == "PixelData":
            dtype = import_optional_dependency("pydicom.pixels.utils").pixel_dtype(self.header)
        else:
            dtype = np.dtype(f"f{self.header.BitsAllocated // 8}")
        return self._rescale(np.zeros((0, 0), dtype), index).dtype.newbyteorder("=")

    def read_frame(self, index: int) -> np.ndarray:
        stored = self._decode(index)
        if stored.ndim == 3:
            stored = extract_grayscale_channel(stored)
        values = self._rescale(stored, index)
        is_padding = self._find_declared_padding(stored)
        if self.is_hounsfield(index):
            # The declared padding value is often absent or wrong.
            edges = np.concatenate([values[[0, -1]], values[:, [0, -1]]], axis=None)
            if edges.min() <= _MAX_PADDING_HU:
                is_padding |= values == edges.min()
            values[is_padding] = _AIR_HU
        elif self.header.PhotometricInterpretation == "MONOCHROME2":
            values[is_padding] = 0
        return values

    @property
    def _is_deflated(self) -> bool:
        return self.header.file_meta.TransferSyntaxUID.is_deflated

    def _get_pixel_element(self) -> Any:
        return self.header.get_item(self._pixel_keyword, keep_deferred=True)

    def _get_group(self, index: int, sequence: str) -> Any:
        """Return the functional group of the frame, or the shared one, or the whole header."""
        for name, position in (("PerFrame", index), ("Shared", 0)):
            groups = self.header.get(f"{name}FunctionalGroupsSequence")
            if groups and (items := groups[position].get(sequence)):
                return items[0]
        return self.header

    def _decode(self, index: int) -> np.ndarray:
        pixels = import_optional_dependency("pydicom.pixels")
        syntax = self.header.file_meta.TransferSyntaxUID
        decoder = pixels.get_decoder(syntax)
        if syntax in dicom_jpeg.CODECS:
            decoder = type(decoder)(syntax)
            decoder.add_plugin("imagecodecs", (dicom_jpeg.__name__, "decode_frame"))
        if self._is_deflated:
            return decoder.as_array(self.header, index=index)[0]
        element = self._get_pixel_element()
        options = pixels.as_pixel_options(
            self.header, pixel_keyword=self._pixel_keyword, pixel_vr=element.VR
        )
        with self.path.open("rb") as file:
            file.seek(element.value_tell)
            return decoder.as_array(file, index=index, **options)[0]

    def _rescale(self, stored: np.ndarray, index: int) -> np.ndarray:
        pixels = import_optional_dependency("pydicom.pixels")
        if self.header.PhotometricInterpretation == "PALETTE COLOR":
            colors = pixels.apply_color_lut(stored, self.header)[..., :3]
            return extract_grayscale_channel(colors, "palette")
        if "DoseGridScaling" in self.header:
            return stored * np.float64(self.header.DoseGridScaling)
        group = self._get_group(index, "PixelValueTransformationSequence")
        return pixels.apply_modality_lut(stored, group)

    def _find_declared_padding(self, stored: np.ndarray) -> np.ndarray:
        names = "PixelPaddingValue", "PixelPaddingRangeLimit"
        limits = [value for name in names if (value := self.header.get(name)) is not None]
        if not limits or stored.dtype.kind == "f":
            return np.zeros(stored.shape, bool)
        # Writers confuse the signed and unsigned representations of these attributes.
        limits = np.array(limits).astype(f"{stored.dtype.kind}2")
        return (limits.min() <= stored) & (stored <= limits.max())
