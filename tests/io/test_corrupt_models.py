"""A model file with intact checksums and arbitrary content loads, or gives a short error."""

import io
import json
import tracemalloc
import warnings
import zipfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st

import spectralreg as sr

STORED_MODEL_PATHS = sorted(Path(__file__).parent.glob("format_*/*.model"))
VALUES = [
    *(None, True, 0, -1, 1, 3, 10**4, 10**10, 10**30, 1e-300, 1e300, float("nan"), "", "strip"),
    *([], {}, [0], [10**5, 10**5], [[2, 2]], {"tag": "transform.identity", "fields": {}}),
]
ARRAY_CHANGES = [
    lambda values: values.ravel()[:1],
    lambda values: values.ravel()[:0],
    lambda values: values[None],
    lambda values: values.T,
    lambda values: np.atleast_1d(values)[:-1],
    lambda values: values.astype(str),
    lambda values: values.astype(complex),
    lambda values: np.zeros(values.shape, np.int64),
    lambda values: np.full(values.shape, np.nan),
    lambda values: np.full_like(values, 2**31 - 1),
    lambda values: -values,
    lambda values: values * 1e-9,
    lambda values: values * 10**9,
]


def iterate_entries(node):
    """Yield `(container, key)` for every value in the JSON `node`."""
    keys = range(len(node)) if isinstance(node, list) else node if isinstance(node, dict) else ()
    for key in keys:
        yield node, key
        yield from iterate_entries(node[key])


def write_mutated_model(source, path, rng):
    with np.load(source) as archive:
        arrays = dict(archive)
    header = json.loads(arrays.pop("spectralreg").tobytes())
    entries = list(iterate_entries(header))
    for _ in range(rng.choice([1, 1, 2])):
        (container, key), (other, other_key) = rng.choices(entries, k=2)
        name = rng.choice(list(arrays))
        match rng.choice(["value", "subtree", "array"]):
            case "value":
                container[key] = rng.choice(VALUES)
            case "subtree":
                container[key] = json.loads(json.dumps(other[other_key]))
            case "array" if arrays[name].dtype.kind in "ifc":
                with warnings.catch_warnings(action="ignore"):
                    arrays[name] = rng.choice(ARRAY_CHANGES)(arrays[name])
    np.savez(path, spectralreg=np.frombuffer(json.dumps(header).encode(), np.uint8), **arrays)


def load_within_memory(path):
    """Return the loaded object or the error, after asserting that little was allocated."""
    tracemalloc.start()
    try:
        result = sr.load(path)
    except ValueError as error:
        result = error
    finally:
        peak_bytes = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert peak_bytes < 2**27
    return result


@settings(max_examples=60)
@given(st.sampled_from(STORED_MODEL_PATHS), st.randoms(use_true_random=True))
def test_mutated_model_loads_or_gives_a_short_error(tmp_path_factory, source, rng):
    write_mutated_model(source, path := tmp_path_factory.getbasetemp() / "mutated.npz", rng)
    if isinstance(result := load_within_memory(path), ValueError):
        assert str(result).startswith(str(path))
        assert len(str(result)) < len(str(path)) + 400


@pytest.mark.parametrize("shape", [(20 * 2**27,), (7 * 2**37,), (2**40, 0)])
def test_declared_array_size_is_checked_before_allocation(shape, tmp_path):
    sr.save(tmp_path / "intact", sr.diagonal(np.ones(3)))
    header = io.BytesIO()
    fields = {"descr": "<f8", "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(header, fields)
    with (
        zipfile.ZipFile(tmp_path / "intact") as intact,
        zipfile.ZipFile(tmp_path / "m", "w") as out,
    ):
        for name in intact.namelist():
            out.writestr(name, header.getvalue() if "slots" in name else intact.read(name))
    assert "declares shape" in str(load_within_memory(tmp_path / "m"))
