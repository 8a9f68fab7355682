"""TIFF files: find the complete stack that a file or a multi-file set describes."""

from contextlib import ExitStack
from pathlib import Path
from typing import Any

import tifffile

from spectralreg.io.arrays import select_array, stack_items
from spectralreg.io.frames import Frames
from spectralreg.io.orientation import ORIENTATION_TAG
from spectralreg.io.tiff_checks import check_declared_series, check_page_chain, check_plane_count
from spectralreg.io.tiff_series import open_series


def open_tiff(path: Path, key: str | None, resources: ExitStack) -> Frames:
    file = resources.enter_context(tifffile.TiffFile(path))
    check_page_chain(file)
    check_plane_count(file)
    series = [*file.series]
    check_declared_series(file, series)
    stack = _list_stack_parts(series) if key is None else []
    series = stack or [select_array({str(i): entry for i, entry in enumerate(series)}, key)]
    raw_file = resources.enter_context(path.open("rb"))
    stacks = [open_series(entry, file, raw_file) for entry in series]
    if len(stacks) == 1:
        return stacks[0]
    headers = ((f"page {index}", stack) for index, stack in enumerate(stacks))
    return stack_items(headers, lambda index: stacks[index].read_all())


def list_member_files(path: Path) -> set[Path]:
    """Return the files that contain the pages of `path`. OME-TIFF can have several."""
    with tifffile.TiffFile(path) as file:
        pages = (page for series in file.series if series.is_multifile for page in series if page)
        return {Path(name).resolve() for name in {page.parent.filehandle.path for page in pages}}


def _list_stack_parts(series: list[Any]) -> list[Any]:
    """Return the series that are not thumbnails, or none if they differ in shape."""
    series = [entry for entry in series if not entry.keyframe.is_reduced] or series
    # tifffile groups plain pages by their encoding, or assumes that all are like the first.
    if all(entry.kind in ("generic", "uniform") for entry in series):
        frames = sorted((page for entry in series for page in entry), key=lambda p: p.treeindex)
        if len({_describe_encoding(frame.aspage()) for frame in frames}) > 1:
            series = [tifffile.TiffPageSeries([frame.aspage()]) for frame in frames]
    # A stack that was written page by page has one series per page.
    return series if len({entry.shape for entry in series}) == 1 else []


def _describe_encoding(page: Any) -> tuple[int, int, bytes]:
    palette = b"" if page.colormap is None else page.colormap.tobytes()
    return page.hash, page.tags.valueof(ORIENTATION_TAG, 1), palette
