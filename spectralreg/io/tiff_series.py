"""The gray values of a TIFF series, after its channels, palette, calibration and orientation."""

import math
from collections.abc import Callable
from typing import IO, Any

import numpy as np
from tifffile import EXTRASAMPLE, PHOTOMETRIC

from spectralreg.io.arrays import extract_grayscale_channel
from spectralreg.io.frames import DecodedFrames, Frames, RawFrames, require_array_memory
from spectralreg.io.orientation import ORIENTATION_TAG, orient_image, orient_shape

# ImageJ's calibration functions 0 to 3 are the polynomials of degrees 1 to 4.
_MAX_POLYNOMIAL_CODE = 3
_MAX_COLOR_CHANNELS = 4


def open_series(series: Any, file: Any, raw_file: IO[bytes]) -> Frames:
    """Return the frames of `series`. `raw_file` is a second handle on the TiffFile `file`."""
    page = series.keyframe
    require_array_memory(page.shape, series.dtype, copies=2)
    frames, read_page = _open_pages(series, file, raw_file)
    axes = _label_axes(series)
    if {"C", "S"} & set(axes) or _get_orientation(page) != 1:
        frames = _combine_channels(series, axes, read_page)
    # In ImageJ a palette only colors the display of the values.
    if page.photometric == PHOTOMETRIC.PALETTE and not file.is_imagej:
        frames = frames.convert_values(_make_palette_lookup(page.colormap))
    if "cf" in (metadata := file.imagej_metadata or {}) and frames.dtype.kind == "u":
        frames = frames.convert_values(_make_calibration(metadata))
    return frames if series.transform is None else frames.convert_values(series.transform)


def _open_pages(
    series: Any, file: Any, raw_file: IO[bytes]
) -> tuple[Frames, Callable[[int], np.ndarray]]:
    """Return the stored array, and a function that returns one page of it by index."""
    page_shape, page_count = series.keyframe.shape, series.size // series.keyframe.size
    if series.dataoffset is not None and not series.is_multifile and len(series.shape) > 1:
        dtype = series.dtype.newbyteorder(file.byteorder)
        frames, pages = (
            RawFrames(shape, dtype, False, raw_file, series.dataoffset)
            for shape in (series.shape, (page_count, *page_shape))
        )
        return frames.require_file_size(file.filehandle.size), pages.read_frame

    if (found_count := sum(map(_is_complete, series))) != page_count:
        raise ValueError(
            f"Found the data of {found_count} of {page_count} pages. "
            "Copy the file again, with any other files of its set."
        )

    def decode_page(index: int) -> np.ndarray:
        page = series[index]
        if not page.parent.filehandle.closed:
            return page.asarray()
        page.parent.filehandle.open()
        with page.parent.filehandle:
            return page.asarray()

    item_ndim = next(
        ndim
        for ndim in range(series.ndim + 1)
        if math.prod(series.shape[series.ndim - ndim :]) == series.keyframe.size
    )
    return DecodedFrames(series.shape, series.dtype, True, decode_page, item_ndim), decode_page


def _is_complete(page: Any) -> bool:
    """Return whether all data of `page` are in its file. tifffile fills the others with zeros."""
    if page is None or len(page.dataoffsets) < math.prod(page.keyframe.chunked):
        return False
    segments = zip(page.dataoffsets, page.databytecounts, strict=False)
    return all(
        0 < offset < offset + size <= page.parent.filehandle.size for offset, size in segments
    )


def _label_axes(series: Any) -> str:
    """Return the axes of `series`, with C and S only for those that are channels."""
    axes = series.axes
    # tifffile stores a stack of 3 or 4 images as planar RGB, and calls an unlabeled axis C.
    if series.kind == "shaped" and "SYX" in axes and '"axes"' not in series.keyframe.description:
        return axes.replace("S", "Q")
    is_default_label = axes == "CYX" and series.keyframe.software == "tifffile.py"
    return "QYX" if is_default_label and series.shape[0] > _MAX_COLOR_CHANNELS else axes


def _combine_channels(series: Any, axes: str, read_page: Callable[[int], np.ndarray]) -> Frames:
    """Return the oriented images of `series`, without the axes C and S."""
    page = series.keyframe
    leading_ndim = len(axes) - page.ndim
    leading_axes, page_axes = axes[:leading_ndim], axes[leading_ndim:]
    indices = np.arange(series.size // page.size).reshape(series.shape[:leading_ndim])
    channel_axis = leading_axes.find("C")
    indices = indices[..., None] if channel_axis < 0 else np.moveaxis(indices, channel_axis, -1)
    sample_axis = max(page_axes.find("S"), page_axes.find("C"))
    alpha_count = sum(kind != EXTRASAMPLE.UNSPECIFIED for kind in page.extrasamples)
    label = "RGB" if page.photometric == PHOTOMETRIC.RGB else "TIFF"

    def read_channels(page_index: int) -> np.ndarray:
        samples = read_page(page_index).reshape(page.shape)
        if sample_axis < 0:
            return samples[..., None]
        return np.moveaxis(samples, sample_axis, -1)[..., : page.samplesperpixel - alpha_count]

    def decode_image(index: int) -> np.ndarray:
        page_indices = indices.reshape(-1, indices.shape[-1])[index].tolist()
        channels = np.concatenate([*map(read_channels, page_indices)], axis=-1)
        return orient_image(extract_grayscale_channel(channels, label), _get_orientation(page))

    shape = tuple(size for axis, size in enumerate(page.shape) if axis != sample_axis)
    shape = orient_shape(shape, _get_orientation(page))
    return DecodedFrames(indices.shape[:-1] + shape, series.dtype, True, decode_image, len(shape))


def _get_orientation(page: Any) -> int:
    return int(page.tags.valueof(ORIENTATION_TAG, 1))


def _make_palette_lookup(colormap: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    colors = colormap.T
    # TIFF has 16 bits for each color, to which writers scale 8-bit palettes.
    if not (colors % 257).any() or not (colors % 256).any():
        colors = (colors >> 8).astype(np.uint8)

    def look_up(indices: np.ndarray) -> np.ndarray:
        return extract_grayscale_channel(colors[indices.astype(np.uint16, copy=False)], "palette")

    return look_up


def _make_calibration(metadata: dict[str, Any]) -> Callable[[np.ndarray], np.ndarray]:
    if not 0 <= (code := metadata["cf"]) <= _MAX_POLYNOMIAL_CODE:
        raise ValueError(
            f"ImageJ's calibration function cf={code} is not a polynomial. "
            "Convert the image to 32 bits in ImageJ."
        )
    coefficients = [float(metadata[f"c{power}"]) for power in range(code + 2)]
    # This is how ImageJ stores signed 16-bit values.
    if coefficients == [-(2**15), 1]:
        return lambda values: (values - np.uint16(2**15)).view(np.int16)
    return np.polynomial.Polynomial(coefficients)
