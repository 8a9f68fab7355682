"""A new operator, model class or file format requires no change in any other module."""

import ast
import re
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from support import assert_close, sample_normal

import spectralreg as sr
from spectralreg import commands, nonlinear
from spectralreg.io import reading
from spectralreg.learning.learn import learn_model

IMAGES, NOISE = sample_normal(6, 4, 5), sr.WhiteNoise(0.1)


@sr.register_saveable("test.roll", "image_shape", "data_shape")
class Roll(sr.LinearMap):
    def _forward(self, images):
        return jnp.roll(images, 1, axis=1)

    def _adjoint(self, data):
        return jnp.roll(data, -1, axis=1)


@sr.register_saveable("test.scaled_adjoint", "operator", "gain", "noise")
class ScaledAdjoint(sr.Reconstructor):
    gain: jax.Array

    def _reconstruct(self, data):
        return self.gain * self.operator.adjoint(data)

    def _compute_pixel_variance(self):
        return jnp.full(self.operator.image_shape, self.gain * self.noise.std**2)

    def get_baselines(self):
        return {"adjoint": sr.Baseline(self.operator.adjoint, is_classical=True)}

    def get_report_sections(self, data):
        return [sr.ReportSection("Gain", "It is <constant>.", ())]

    def get_findings(self):
        return {"Linearity": "The model is linear."}


@learn_model.register(Roll)
def learn_scaled_adjoint(operator, training, rule):
    power = np.mean(training.images**2)
    return ScaledAdjoint(operator, power / (power + training.noise.std**2), noise=training.noise)


def test_new_operator_and_model_class_work_in_every_layer(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(
        reading.READERS, ".raw", lambda path, key: np.fromfile(path).reshape(-1, 4, 5)
    )
    operator = Roll((4, 5), (4, 5))
    sr.save("model", model := sr.learn(operator, IMAGES, NOISE))
    IMAGES.tofile("images.raw")
    operator_output = np.asarray(operator(IMAGES))
    operator_output.tofile("data.raw")

    commands.reconstruct_files("model", "data.raw", out="out.npy", deviation="deviation.npy")
    assert_close(np.load("out.npy"), model.gain * IMAGES)
    comparison = commands.write_report("model", "images.raw", out="page.html")
    assert list(comparison.scores) == ["this model", "adjoint", "TV"]
    assert "It is &lt;constant&gt;." in Path("page.html").read_text("utf-8")
    assert_close(sr.resolution_kernel(model, (1, 2))[1, 2], model.gain)
    assert_close(
        nonlinear.solve(operator, operator_output, nonlinear.Dirichlet(), 0).image, IMAGES, 1e-3
    )


def test_reconstructor_is_abstract():
    with pytest.raises(TypeError, match="abstract"):
        sr.Reconstructor(Roll((4, 5), (4, 5)))


def list_subclass_names(cls):
    return {
        name
        for subclass in cls.__subclasses__()
        for name in {subclass.__name__, *list_subclass_names(subclass)}
    }


def test_no_module_branches_on_concrete_class_of_another():
    for name in sr.__all__:
        getattr(sr, name)
    class_names = set().union(
        *map(list_subclass_names, (sr.LinearMap, sr.Reconstructor, sr.Family, sr.Noise))
    )
    # These two are interfaces, which input checks may name.
    class_names -= {"Operator", "Projector"}
    violations = []
    for path in Path(sr.__file__).parent.rglob("*.py"):
        nodes = list(ast.walk(ast.parse(path.read_text("utf-8"))))
        local_class_names = {node.name for node in nodes if isinstance(node, ast.ClassDef)}
        for call in (node for node in nodes if isinstance(node, ast.Call)):
            if getattr(call.func, "id", "") in ("isinstance", "getattr", "hasattr"):
                identifiers = set(re.findall(r"\w+", ast.unparse(call.args[1])))
                violations += [
                    f"{path.name}: {name}"
                    for name in identifiers & (class_names - local_class_names | {"geometry"})
                ]
    assert violations == []
