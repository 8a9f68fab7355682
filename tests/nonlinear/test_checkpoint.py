"""A checkpoint continues its own run, and no other."""

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest

import spectralreg as sr
from spectralreg import nonlinear

pytestmark = pytest.mark.usefixtures("float32")
KEY = jax.random.key(0)


def train_weights(steps, optimizer, checkpoint=None):
    module, operator = eqx.nn.Linear(2, 2, key=KEY), sr.diagonal(np.float32([2, 0.5]))
    problem = KEY, module, np.eye(2), sr.WhiteNoise(0.1)
    options = {"steps": steps, "optimizer": optimizer, "checkpoint": checkpoint}
    return nonlinear.train(*problem, operator=operator, progress=False, **options).weight


def make_clipped_adam(max_norm):
    return optax.chain(optax.clip_by_global_norm(max_norm), optax.adam(0.1))


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (optax.adam(0.1), optax.adam(0.1001)),
        (optax.adam(0.1), optax.adamw(0.1)),
        (make_clipped_adam(1e3), make_clipped_adam(1e4)),
        (optax.inject_hyperparams(optax.sgd)(0.1), optax.inject_hyperparams(optax.sgd)(0.2)),
        (None, optax.adam(optax.constant_schedule(0.1))),
    ],
)
def test_another_optimizer_raises(first, second, tmp_path):
    train_weights(3, first, file := tmp_path / "run.npz")
    original_bytes = file.read_bytes()
    with pytest.raises(ValueError, match="optimizer"):
        train_weights(3, second, file)
    assert file.read_bytes() == original_bytes


@pytest.mark.parametrize("optimizer", [None, optax.sgd(0.1)])
def test_fewer_steps_raise_and_more_steps_continue(optimizer, tmp_path):
    weights = train_weights(3, optimizer, file := tmp_path / "run.npz")
    with pytest.raises(ValueError, match="steps ≥ 3, got steps=2"):
        train_weights(2, optimizer, file)
    assert np.any(train_weights(5, optimizer, file) != weights)


def test_bfloat16_and_random_optimizer_states_resume(tmp_path):
    def make_optimizer():
        noise = optax.add_noise(0.1, 0.5, jax.random.key(1))
        return optax.chain(noise, optax.adam(0.1, mu_dtype=jnp.bfloat16))

    train_weights(3, make_optimizer(), file := tmp_path / "run.npz")
    optimizer = make_optimizer()
    np.testing.assert_array_equal(train_weights(6, optimizer, file), train_weights(6, optimizer))


def test_optimizer_from_another_version_resumes_with_a_warning(tmp_path, monkeypatch):
    weights = train_weights(3, optax.sgd(0.1), file := tmp_path / "run.npz")
    monkeypatch.setattr(optax, "__version__", "99")
    equivalent = optax.chain(optax.scale(0.5), optax.sgd(0.2))
    with pytest.warns(UserWarning, match="optimizer was not verified"):
        np.testing.assert_array_equal(train_weights(3, equivalent, file), weights)
