from collections.abc import Callable
from functools import partial
from pathlib import Path

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from support import sample_normal

import spectralreg as sr
from spectralreg import nonlinear

pytestmark = pytest.mark.usefixtures("float32")
KEY, NOISE, SCAN = (
    jax.random.key(0),
    sr.WhiteNoise(np.float32(0.3)),
    sr.ParallelBeam((12, 10), views=6),
)
IMAGES = np.float32(sr.ellipses(KEY, 216, (12, 10), sizes=(0.2, 0.6)))
TRAIN, TEST = IMAGES[:200], IMAGES[200:]
train_network = partial(nonlinear.train, KEY, progress=False)
make_convex_regularizer = partial(nonlinear.AdversarialRegularizer, convex=True)


@pytest.mark.parametrize(
    "make_network",
    [
        nonlinear.UNet,
        partial(nonlinear.LearnedPrimalDual, iterations=2),
        nonlinear.PlugAndPlay,
        pytest.param(nonlinear.AdversarialRegularizer, marks=pytest.mark.slow),
        partial(make_convex_regularizer, source_condition=0.02),
    ],
    ids=["u-net", "primal-dual", "plug-and-play", "adversarial", "source condition"],
)
def test_trained_network_outperforms_fbp_and_round_trips(make_network, tmp_path):
    untrained, data = make_network(KEY, SCAN, width=8), NOISE.corrupt(KEY, SCAN(TEST))
    network = train_network(untrained, TRAIN, NOISE, steps=400)
    reset = eqx.tree_at(lambda net: net.layers, network, untrained.layers)
    assert sr.psnr(network(data), TEST) > sr.psnr(sr.fbp(SCAN, data), TEST) + 1
    assert sr.mse(network(data), TEST) < sr.mse(reset(data), TEST)
    sr.save(tmp_path / "network.npz", network)
    np.testing.assert_array_equal(sr.load(tmp_path / "network.npz")(data), network(data))


def test_convex_regularizer_is_convex_for_random_weights():
    def compute_max_convexity_violation(make_network):
        network = make_network(KEY, SCAN, width=8)
        layers = jax.tree.map(
            lambda w: jnp.asarray(sample_normal(*w.shape, seed=w.size)), network.layers
        )
        network = eqx.tree_at(lambda net: net.layers, network, layers)
        endpoints = np.float32(
            sample_normal(2, 2000, 12, 10) / 10 + sample_normal(1, 2000, 1, 1, seed=1)
        )
        first, second, middle = map(
            jax.jit(jax.vmap(network._evaluate_critic)), [*endpoints, endpoints.mean(0)]
        )
        return np.max(2 * middle / (first + second) - 1)

    assert (
        compute_max_convexity_violation(make_convex_regularizer)
        < 1e-5
        < compute_max_convexity_violation(nonlinear.AdversarialRegularizer)
    )


@pytest.mark.slow
def test_bregman_with_learned_regularizer_stops_at_noise_level():
    network = train_network(make_convex_regularizer(KEY, SCAN, width=8), TRAIN, NOISE, steps=400)
    data = NOISE.corrupt(KEY, SCAN(TEST[:2]))
    solution = nonlinear.bregman(SCAN, data, network.functional, 20 * network.alpha, NOISE)
    assert solution.iterations.min() > 1
    assert np.all(sr.mse(SCAN(solution.image), data, axis=(1, 2)) <= 0.3**2)


@pytest.mark.slow
def test_complex_training_is_scale_invariant():
    mri = sr.masked_fourier(sample_normal(12, 10) > -0.3)
    errors = []
    for unit in (1, 2.0**-30):
        noise = sr.WhiteNoise(0.05 * unit)
        network = train_network(nonlinear.UNet(KEY, mri, width=8), TRAIN * unit, noise, steps=400)
        data = noise.corrupt(KEY, mri(TEST * unit))
        errors.append(sr.mse(network(data) / unit, TEST))
    assert errors[0] == errors[1] < sr.mse(mri.adjoint(data) / unit, TEST) / 2


def test_training_resumes_after_interrupt(tmp_path, monkeypatch, capsys):
    problem, file = (nonlinear.UNet(KEY, SCAN, width=8), TRAIN, NOISE), tmp_path / "run.npz"

    def interrupt_training(progress_bar):
        progress_bar.n += 1
        if progress_bar.n == 150:
            raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):  # noqa: PT012
        patch.setattr("tqdm.tqdm.update", interrupt_training)
        train_network(*problem, steps=400, checkpoint=file, progress=True)
    capsys.readouterr()
    resumed = train_network(*problem, steps=400, checkpoint=file, progress=True)
    assert capsys.readouterr().err.split("/400")[0].endswith(" 150")
    jax.tree.map(np.testing.assert_array_equal, resumed, train_network(*problem, steps=400))

    original_bytes = file.read_bytes()
    with pytest.raises(ValueError, match="not from this run"):
        train_network(problem[0], TEST, NOISE, steps=400, checkpoint=file)
    assert file.read_bytes() == original_bytes


def test_non_checkpoint_file_is_not_overwritten(tmp_path):
    (file := tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(ValueError, match="not a checkpoint"):
        train_network(nonlinear.UNet(KEY, SCAN, width=8), TRAIN, NOISE, checkpoint=file)
    assert file.read_text() == "mine"


@pytest.mark.slow
def test_divergent_training_raises():
    with pytest.raises(FloatingPointError, match="learning rate"):
        train_network(nonlinear.UNet(KEY, SCAN, width=8), TRAIN, NOISE, optimizer=optax.sgd(1e9))


def test_calling_untrained_network_raises():
    with pytest.raises(ValueError, match="untrained"):
        nonlinear.UNet(KEY, SCAN, width=8)(SCAN(TEST))


def test_format_1_checkpoint_resumes(tmp_path):
    stored = Path(__file__).parents[1] / "io" / "format_1" / "networks" / "checkpoint.npz"
    file = stored.copy(tmp_path / "run.npz")
    with pytest.warns(UserWarning, match="format 1"):
        network = train_network(
            nonlinear.UNet(KEY, SCAN, width=2), TRAIN, NOISE, steps=5, checkpoint=file
        )
    with np.load(stored) as archive:
        np.testing.assert_array_equal(jax.tree.leaves(network.layers)[0], archive["arr_1"])
    with pytest.raises(ValueError, match="steps ≥ 5, got steps=4"):
        train_network(nonlinear.UNet(KEY, SCAN, width=2), TRAIN, NOISE, steps=4, checkpoint=file)


class FilteredAdjoint(eqx.Module):
    """A user's module, with a function and an operator among its fields."""

    operator: sr.LinearMap
    gain: jax.Array
    activation: Callable

    def __call__(self, data):
        return self.activation(self.gain * self.operator.adjoint(data))


def test_plain_module_converges_to_least_squares_and_resumes(tmp_path):
    operator, noise = sr.diagonal(np.float32([2, 0.5])), sr.WhiteNoise(np.float32(100))
    images = np.float32([[100, 100], [-100, -100]])
    module = FilteredAdjoint(operator, jnp.zeros(2), lambda values: values)
    options = {
        "operator": operator,
        "steps": 1500,
        "batch_size": 256,
        "checkpoint": tmp_path / "run",
    }
    trained = train_network(module, images, noise, **options)
    assert type(trained) is FilteredAdjoint
    assert eqx.tree_equal(trained.operator, operator)
    # The least-squares gain is 1/(σ² + Δ/Π). A batch estimates it to 1/√256.
    np.testing.assert_allclose(trained.gain, [1 / 5, 1 / 1.25], rtol=1 / 16)
    np.testing.assert_array_equal(
        train_network(module, images, noise, **options).gain, trained.gain
    )
    with pytest.raises(TypeError, match="operator=None"):
        train_network(module, images, noise)
