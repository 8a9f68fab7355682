"""PNG, JPEG and BMP files, read as their stored gray values. An animated PNG is a stack."""

from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np

from spectralreg.io.arrays import extract_grayscale_channel, import_optional_dependency
from spectralreg.io.frames import DecodedFrames, Frames, require_array_memory
from spectralreg.io.orientation import ORIENTATION_TAG, orient_image, orient_shape

# Pillow scales 2-bit and 4-bit values to 8 bits by these factors.
_SCALE_FACTORS_BY_RAW_MODE = {"L;2": 85, "L;4": 17}
# Pillow would truncate these raw modes to 8 bits.
_WIDE_RAW_MODES = "LA;16B", "RGB;16B", "RGBA;16B"


def open_png_or_jpeg(path: Path, key: str | None, resources: ExitStack) -> Frames:
    pillow = import_optional_dependency("PIL.Image")
    image = resources.enter_context(pillow.open(path, formats=("PNG", "JPEG", "BMP")))
    require_array_memory(image.size, np.uint16, copies=8)
    is_png = image.format == "PNG"
    raw_mode = image.tile[0][3] if is_png else ""
    # An animated PNG can begin with a still image that is not one of its frames.
    indices = range(image.default_image, image.n_frames) if is_png else range(1)
    if len(indices) > 1 and raw_mode in _WIDE_RAW_MODES:
        raise ValueError(f"An animated PNG must be grayscale or have 8 bits, got mode {raw_mode}.")
    # The method of the base class reads the header only, whereas PNG's decodes the image.
    orientation = pillow.Image.getexif(image).get(ORIENTATION_TAG, 1)

    def decode_frame(index: int) -> np.ndarray:
        if raw_mode in _WIDE_RAW_MODES:
            values = import_optional_dependency("imagecodecs").png_decode(path.read_bytes())
        else:
            image.seek(indices[index])
            values = _decode_image(image, raw_mode)
        if values.ndim == 3:
            # The channel after the gray or RGB channels is alpha.
            values = extract_grayscale_channel(values[..., : 1 if values.shape[2] < 3 else 3])
        return orient_image(values, orientation)

    typestr = import_optional_dependency("PIL.ImageMode").getmode(image.mode).typestr
    dtype = np.dtype(np.uint16 if raw_mode in _WIDE_RAW_MODES else typestr)
    shape = (len(indices),) * (len(indices) > 1) + orient_shape(image.size[::-1], orientation)
    return DecodedFrames(shape, dtype, True, decode_frame, 2)


def _decode_image(image: Any, raw_mode: str) -> np.ndarray:
    values = np.array(image.convert("RGBA") if image.mode in ("P", "CMYK") else image)
    if raw_mode in _SCALE_FACTORS_BY_RAW_MODE:
        values //= _SCALE_FACTORS_BY_RAW_MODE[raw_mode]
    return values
