import errno
import json
import subprocess
import sys
from pathlib import Path

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from support import assert_close, sample_normal

import spectralreg as sr
from spectralreg import nonlinear
from spectralreg._serialization import SAVED_TYPES_BY_CLASS

# Each file was written by the code of its format, with an .npz of the results at that time.
# They test backward compatibility, so they must never be regenerated.
STORED_MODEL_PATHS = sorted(Path(__file__).parent.glob("format_*/*.model"))
STORED_RESULTS = {
    "image": lambda model, stored: model(stored["data"]),
    "projection": lambda model, stored: model.operator(stored["image"]),
    "variance": lambda model, stored: model.noise.variance(jnp.abs(stored["data"])),
    "deviation": lambda model, stored: sr.pixel_deviation(model),
    "filter": lambda result, stored: result.filter,
    "network_filter": lambda network, stored: network(stored["data"], 0.05),
}


@pytest.fixture(scope="module")
def model():
    operator = sr.radon(sr.ParallelBeam((4, 4), views=6, axis_offset=0.2))
    noise = sr.EmissionNoise(10)
    return sr.learn(
        operator, sample_normal(20, 8, 8) ** 2, noise, oversampling=2, subtract_mean=True
    )


@pytest.fixture
def model_path(model, tmp_path):
    sr.save(tmp_path / "model.npz", model)
    return tmp_path / "model.npz"


def test_save_load_round_trip_computes_no_svd(model, model_path, monkeypatch):
    monkeypatch.setattr(np.linalg, "eigh", None)
    loaded, data = sr.load(model_path), sample_normal(*model.operator.data_shape)
    np.testing.assert_array_equal(loaded(data), model(data))
    np.testing.assert_array_equal(sr.pixel_deviation(loaded), sr.pixel_deviation(model))
    assert loaded.noise.counts == 10


@pytest.mark.parametrize(
    "file", STORED_MODEL_PATHS, ids=lambda file: f"{file.parent.name}/{file.stem}"
)
def test_stored_models_reproduce_expected_results(file, float32, tmp_path):
    sr.save(tmp_path / "converted", sr.load(file))
    for model in (sr.load(file), sr.load(tmp_path / "converted")):
        with np.load(file.with_suffix(".npz")) as expected:
            for name in set(expected) - {"data", "tolerance"}:
                actual = STORED_RESULTS[name](model, expected)
                assert_close(actual, expected[name], expected.get("tolerance", 1e-5))


@pytest.mark.parametrize("name", ["unet", "primal_dual", "plug_and_play", "adversarial"])
def test_format_1_networks_reproduce_expected_results(name, float32):
    directory = Path(__file__).parent / "format_1" / "networks"
    with np.load(directory / "expected.npz") as expected:
        assert_close(sr.load(directory / f"{name}.npz")(expected["data"]), expected[name], 1e-3)


def test_every_registered_tag_has_a_stored_file():
    for name in sr.__all__:
        getattr(sr, name)
    headers = ""
    for file in Path(__file__).parent.glob("format_2/*.model"):
        with np.load(file) as archive:
            headers += archive["spectralreg"].tobytes().decode()
    classes = {
        cls: saved
        for cls, saved in SAVED_TYPES_BY_CLASS.items()
        if "spectralreg." in cls.__module__
    }
    assert nonlinear.UNet in classes
    assert [saved.tag for saved in classes.values() if f'"{saved.tag}"' not in headers] == []


def test_new_process_resolves_every_tag():
    code = "import sys, spectralreg as sr; [sr.load(file) for file in sys.argv[1:]]"
    subprocess.run([sys.executable, "-c", code, *STORED_MODEL_PATHS], check=True)


def test_saved_file_omits_projector_tables(tmp_path):
    operator = sr.radon(sr.ParallelBeam((16, 16), views=256))
    sr.save(path := tmp_path / "operator", operator)
    table_size = operator.representative_columns[0].nbytes + operator.ray_permutations.nbytes
    assert path.stat().st_size < sum(block.nbytes for block in operator.vectors) + table_size / 4


def test_added_field_does_not_change_the_format(tmp_path):
    def define_class(has_cache):
        @sr.register_saveable("test.gain", "gain")
        class Gain(eqx.Module):
            gain: float
            if has_cache:
                cache: int = 0

        return Gain

    sr.save(tmp_path / "gain", define_class(has_cache=False)(2.0))
    newer_class = define_class(has_cache=True)
    assert sr.load(tmp_path / "gain") == newer_class(2.0, 0)


def test_float32_jit_output_round_trip(float32, tmp_path):
    operator = sr.radon(sr.ParallelBeam((5, 5), degrees=[10.1, 33.3, 56.7, 79.9]))
    model = jax.jit(sr.learn)(operator, sample_normal(9, 5, 5), sr.WhiteNoise(1.0))
    sr.save(tmp_path / "model", model)
    data = sample_normal(*operator.data_shape)
    assert_close(sr.load(tmp_path / "model")(data), model(data), 1e-5)


def test_unregistered_module_is_restored_into_like(tmp_path):
    saved, like = (eqx.nn.MLP(2, 3, 4, 1, key=jax.random.key(seed)) for seed in (0, 1))
    sr.save(path := tmp_path / "module", saved)
    assert eqx.tree_equal(sr.load(path, like=like), saved)
    with pytest.raises(ValueError, match=r"arrays of a MLP.*like="):
        sr.load(path)
    with pytest.raises(ValueError, match=r"shape \(4, 2\).*like has \(5, 2\)"):
        sr.load(path, like=eqx.nn.MLP(2, 3, 5, 1, key=jax.random.key(0)))


def test_function_map_is_rejected(tmp_path):
    with pytest.raises(TypeError, match=r"model\.operand is a FunctionMap.*from_function"):
        sr.save(tmp_path / "map", 2 * sr.FunctionMap(jnp.cumsum, (3,)))


def test_failed_save_preserves_existing_file(model, model_path, monkeypatch):
    def fail_with_full_disk(file, **_):
        file.write(b"half")
        raise OSError(errno.ENOSPC, "No space left on device")

    original_bytes = model_path.read_bytes()
    monkeypatch.setattr(np, "savez", fail_with_full_disk)
    with pytest.raises(OSError, match="No space"):
        sr.save(model_path, model)
    assert model_path.read_bytes() == original_bytes
    assert list(model_path.parent.iterdir()) == [model_path]


def test_truncated_or_corrupt_file_is_rejected(model_path):
    content = model_path.read_bytes()
    offset = content.index(b"\x93NUMPY") + 130
    for corrupted in (
        content[:-1],
        content[:100],
        content[:offset] + b"\xff\x00" + content[offset + 2 :],
    ):
        model_path.write_bytes(corrupted)
        with pytest.raises(ValueError, match="truncated or corrupt"):
            sr.load(model_path)


def test_file_without_header_is_rejected(model_path):
    np.savez(model_path, images=np.ones(3))
    with pytest.raises(ValueError, match="not written by"):
        sr.load(model_path)
    with pytest.raises(ValueError, match="not written by"):
        sr.load(__file__)


def test_newer_format_version_is_rejected(model_path):
    np.savez(model_path, spectralreg=np.frombuffer(json.dumps({"version": 99}).encode(), np.uint8))
    with pytest.raises(ValueError, match="Upgrade"):
        sr.load(model_path)


def test_unregistered_subclass_is_rejected_before_writing(tmp_path):
    class UnregisteredNoise(sr.WhiteNoise):
        pass

    with pytest.raises(TypeError, match=r"model\.noise is a UnregisteredNoise"):
        sr.save(tmp_path / "model", sr.learn(sr.diagonal([1]), [1], UnregisteredNoise(1)))
    assert not list(tmp_path.iterdir())
