"""Detect missing parts of a TIFF file, which tifffile only logs."""

import math
import re
import struct
from typing import Any

import numpy as np
import tifffile

from spectralreg._checks import require_memory

_DESCRIPTION_TAG = 270
# The memory that tifffile needs for the header of one plane.
_BYTES_PER_PLANE = 512


def check_plane_count(file: Any) -> None:
    """Raise before tifffile allocates a list entry for each plane that OME-XML declares."""
    for element in re.findall(r"<(?:\w+:)?Pixels\b[^<>]*", file.ome_metadata or ""):
        count = math.prod(map(int, re.findall(r"""Size[ZCT]=["'](\d+)""", element)))
        require_memory(_BYTES_PER_PLANE * count, f"An index of {count:,} planes", "Check the file.")


def check_page_chain(file: Any) -> None:
    """Raise unless all page headers are complete. tifffile returns the pages up to a broken one."""
    layout, handle, offsets = file.tiff, file.filehandle, set()
    offset = file.pages.first.offset if file.pages else handle.size
    while offset:
        handle.seek(offset)
        count_bytes = handle.read(layout.tagnosize).ljust(layout.tagnosize, b"\xff")
        (tag_count,) = struct.unpack(layout.tagnoformat, count_bytes)
        end = handle.tell() + tag_count * layout.tagsize + layout.offsetsize
        if end > handle.size or offset in offsets:
            raise ValueError(
                f"The file is truncated or corrupt after {len(offsets)} pages. Copy it again."
            )
        entries = np.frombuffer(handle.read(tag_count * layout.tagsize), f"{file.byteorder}u2")
        has_description = not offsets and _DESCRIPTION_TAG in entries[:: layout.tagsize // 2]
        offsets.add(offset)
        (offset,) = struct.unpack(layout.offsetformat, handle.read(layout.offsetsize))
        # OME-TIFF stores the description of its axes at the end of the file.
        if has_description and _DESCRIPTION_TAG not in file.pages.first.tags:
            raise ValueError("The file is truncated: its description is missing. Copy it again.")


def check_declared_series(file: Any, series: list[Any]) -> None:
    """Raise if tifffile ignored a declared shape because the pages for it are missing."""
    found_size = sum(entry.size for entry in series)
    image_count = (file.imagej_metadata or {}).get("images", 1)
    declared_size = image_count * math.prod(file.pages.first.shaped[2:4])
    if file.is_shaped and not file.is_ome:
        description = tifffile.tifffile.shaped_description_metadata(
            file.pages.first.shaped_description
        )
        declared_size = math.prod(description["shape"])
    if found_size < declared_size:
        raise ValueError(
            f"The file is truncated: it declares {declared_size:,} values and has {found_size:,}. "
            "Copy it again."
        )
