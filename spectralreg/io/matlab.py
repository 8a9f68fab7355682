"""MATLAB files, v4 to v7.3. Text, cells, objects and function handles are not arrays."""

import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np
import scipy.sparse

from spectralreg._checks import Shape
from spectralreg.io import hdf5
from spectralreg.io.arrays import NUMERIC_KINDS, import_optional_dependency, select_array
from spectralreg.io.frames import require_array_memory


class _Variable(NamedTuple):
    path: str
    shape: Shape
    class_name: str


def read_matlab(path: Path, key: str | None) -> Any:
    """Return the variable `key`, dense or sparse, with MATLAB's class and order of the axes."""
    with path.open("rb") as stream:
        if import_optional_dependency("scipy.io.matlab").matfile_version(stream)[0] < 2:
            return _read_version_5(stream, key)
    with hdf5.open_hdf5(path) as file:
        node = hdf5.Datasets(file).select_dataset(key)
        if "MATLAB_empty" in node.attrs:
            return np.empty(0)
        values = _read_sparse(node) if "MATLAB_sparse" in node.attrs else hdf5.read_dataset(node).T
        is_logical = hdf5.get_text_attribute(node, "MATLAB_class") == "logical"
        return values.astype(bool) if is_logical else values


def _read_sparse(group: Any) -> scipy.sparse.csc_array:
    column_pointers = hdf5.read_dataset(group["jc"])
    shape = int(group.attrs["MATLAB_sparse"]), len(column_pointers) - 1
    if "data" not in group:
        return scipy.sparse.csc_array(shape)
    values, row_indices = (hdf5.read_dataset(group[name]) for name in ("data", "ir"))
    matrix = scipy.sparse.csc_array((values, row_indices, column_pointers), shape)
    # SciPy does not check the indices, and would write out of bounds.
    matrix.check_format()
    return matrix


def _read_version_5(stream: IO[bytes], key: str | None) -> Any:
    variable = select_array({entry.path: entry for entry in _list_variables(stream, key)}, key)
    if variable.class_name not in ("sparse", "logical", "field"):
        require_array_memory(variable.shape, variable.class_name, copies=2)
    root = variable.path.partition("/")[0]
    values = _load_arrays(stream, root)[variable.path]
    if scipy.sparse.issparse(values):
        values = scipy.sparse.csc_array(values)
        values.check_format()
        dtype = bool if variable.class_name == "logical" else np.result_type(values.dtype, float)
        return values.astype(dtype, copy=False)
    # MATLAB stores whole numbers in the smallest integer type, whatever their class.
    if values.dtype.kind not in "iuc":
        return values
    # With `mat_dtype`, SciPy restores the class but discards any imaginary part.
    with warnings.catch_warnings(action="ignore", category=np.exceptions.ComplexWarning):
        dtype = _load_arrays(stream, root, mat_dtype=True)[variable.path].dtype
    return values.astype(np.result_type(dtype, np.complex64) if values.dtype.kind == "c" else dtype)


def _list_variables(stream: IO[bytes], key: str | None) -> Iterator[_Variable]:
    """Yield the numeric variables, and the numeric fields of scalar structs, which need loading."""
    matlab = import_optional_dependency("scipy.io.matlab")
    # The workspace of objects and function handles is a variable of the class uint8.
    headers = [_Variable(*entry) for entry in matlab.whosmat(stream) if entry[0][:2] != "__"]
    root = (key or "").lstrip("/").partition("/")[0]
    for header in [header for header in headers if header.path == root] or headers:
        if header.class_name == "struct" and header.shape == (1, 1):
            arrays = _load_arrays(stream, header.path)
            yield from (_Variable(path, values.shape, "field") for path, values in arrays.items())
        elif header.class_name in {"sparse", *hdf5.MATLAB_NUMERIC_CLASSES}:
            yield header


def _load_arrays(stream: IO[bytes], name: str, mat_dtype: bool = False) -> dict[str, Any]:
    matlab = import_optional_dependency("scipy.io.matlab")
    variables = matlab.loadmat(stream, variable_names=[name], mat_dtype=mat_dtype, spmatrix=False)
    return dict(_iterate_arrays(name, variables[name]))


def _iterate_arrays(path: str, value: Any) -> Iterator[tuple[str, Any]]:
    # SciPy returns objects and function handles as subclasses of ndarray.
    if type(value) is not np.ndarray and not scipy.sparse.issparse(value):
        return
    if value.dtype.kind in NUMERIC_KINDS:
        yield path, value
    elif value.dtype.names and value.size == 1:
        for name, field in zip(value.dtype.names, value.item(), strict=True):
            yield from _iterate_arrays(f"{path}/{name}", field)
