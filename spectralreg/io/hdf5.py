"""HDF5 files: their numeric datasets, and the values of one."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from spectralreg.io.arrays import NUMERIC_KINDS, import_optional_dependency, select_array
from spectralreg.io.frames import ArrayFrames, Frames, require_array_memory
from spectralreg.io.hdf5_storage import check_storage

SUFFIXES = ".h5", ".hdf5", ".hdf", ".nxs", ".nx"
_COMPLEX_FIELDS = ("real", "imag"), ("re", "im"), ("r", "i"), ("real", "imaginary")
# Other MATLAB classes, such as text, objects and function handles, also store integers.
MATLAB_NUMERIC_CLASSES = {"double", "single", "logical"} | {
    f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)
}
# A compressed chunk of more rows than this makes reading by rows slow.
_MAX_CHUNK_ROWS = 16


class Datasets(Mapping[str, Any]):
    """The numeric datasets of a file whose paths begin with `prefix`.

    A broken link has an entry, whose lookup raises, so that no other array is read instead.
    """

    def __init__(self, file: Any, prefix: str = "") -> None:
        self._nodes = {name: node for name, node in _walk_group(file) if name.startswith(prefix)}

    def __getitem__(self, name: str) -> Any:
        if (node := self._nodes[name]) is None:
            raise ValueError(
                f"The link {name} is broken. Copy the file that it refers to, "
                "or select another array with key=, or with FILE:KEY in a command."
            )
        return node

    def __contains__(self, name: object) -> bool:
        return name in self._nodes

    def __iter__(self) -> Iterator[str]:
        return iter(self._nodes)

    def __len__(self) -> int:
        return len(self._nodes)

    def select_dataset(self, key: str | None) -> Any:
        """Return the dataset `key`. Several links to one dataset require no key."""
        if key is None and len(set(self.values())) == 1:
            key = next(iter(self))
        return select_array(self, key)


def is_hdf5(path: Path) -> bool:
    return path.suffix.lower() in SUFFIXES and path.is_file()


def open_hdf5(path: Path) -> Any:
    # Importing hdf5plugin registers the compression filters of X-ray detectors, such as bitshuffle.
    h5py, _ = map(import_optional_dependency, ("h5py", "hdf5plugin"))
    return h5py.File(path)


def get_text_attribute(node: Any, name: str, default: str = "") -> str:
    values = np.ravel(node.attrs.get(name, default))
    return ":".join(value.decode() if isinstance(value, bytes) else str(value) for value in values)


def open_dataset(dataset: Any) -> Frames:
    """Return the values of `dataset`, as complex numbers or scaled if it declares that."""
    check_storage(dataset)
    require_array_memory(dataset.chunks or (), dataset.dtype, copies=2)
    is_compressed = dataset.id.get_create_plist().get_nfilters() > 0
    is_slow = dataset.is_virtual or (is_compressed and (*dataset.chunks, 1)[1] > _MAX_CHUNK_ROWS)
    frames = ArrayFrames(dataset.shape, dataset.dtype, is_slow, dataset)
    if fields := _find_complex_fields(dataset.dtype):
        dtype = np.result_type(*(dataset.dtype[name] for name in fields), np.complex64)
        frames = frames.convert_values(lambda values: _combine_parts(values, fields, dtype))
    if "scale_factor" in dataset.attrs or "add_offset" in dataset.attrs:
        scale = np.float64(np.ravel(dataset.attrs.get("scale_factor", 1))[0])
        offset = np.float64(np.ravel(dataset.attrs.get("add_offset", 0))[0])
        frames = frames.convert_values(lambda values: values * scale + offset)
    return frames


def read_dataset(dataset: Any) -> np.ndarray:
    return open_dataset(dataset).read_all()


def _walk_group(group: Any, ancestors: tuple[Any, ...] = ()) -> Iterator[tuple[str, Any]]:
    """Yield the path and the node of each numeric dataset, sparse matrix and broken link."""
    for name, node in group.items():
        if node is None:
            yield name, None
            continue
        # MATLAB stores internal data under names that start with #.
        matlab_class = get_text_attribute(node, "MATLAB_class", "double")
        if name.startswith("#") or matlab_class not in {"struct", *MATLAB_NUMERIC_CLASSES}:
            continue
        if "MATLAB_sparse" in node.attrs:
            yield name, node
        elif hasattr(node, "items"):
            # Links can form cycles.
            if node not in (lineage := (*ancestors, group)):
                yield from ((f"{name}/{path}", leaf) for path, leaf in _walk_group(node, lineage))
        elif getattr(node, "shape", None) is not None and (
            node.dtype.kind in NUMERIC_KINDS or _find_complex_fields(node.dtype)
        ):
            yield name, node


def _find_complex_fields(dtype: np.dtype) -> list[str]:
    """Return the names of the real and the imaginary part, if `dtype` consists of them."""
    names = {name.lower(): name for name in dtype.names or ()}
    return next(([names[n] for n in pair] for pair in _COMPLEX_FIELDS if {*pair} == {*names}), [])


def _combine_parts(values: np.ndarray, fields: list[str], dtype: np.dtype) -> np.ndarray:
    result = np.empty(values.shape, dtype)
    result.real, result.imag = (values[name] for name in fields)
    return result
