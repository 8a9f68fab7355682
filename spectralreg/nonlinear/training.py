"""The training loop of every network."""

import math
import time
from functools import cache
from os import PathLike
from pathlib import Path
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array
from jaxtyping import PRNGKeyArray, Shaped
from tqdm import tqdm

from spectralreg._checks import ArrayLike, as_array_with_trailing_shape, as_positive_integer
from spectralreg._gradients import require_concrete
from spectralreg.noise.base import Noise, check_noise
from spectralreg.nonlinear.checkpoint import Checkpoint
from spectralreg.nonlinear.networks.base import Network
from spectralreg.nonlinear.networks.module import ModuleNetwork
from spectralreg.nonlinear.normalized import NormalizedMap
from spectralreg.operators.linear_map import LinearMap

_CHECKPOINT_INTERVAL_SECONDS = 30
_CALIBRATION_IMAGES = 64


def train[Module: eqx.Module](
    key: PRNGKeyArray,
    network: Module,
    images: Shaped[ArrayLike, " ..."],
    noise: Noise,
    *,
    operator: LinearMap | None = None,
    steps: int = 2000,
    batch_size: int = 4,
    optimizer: optax.GradientTransformation | None = None,
    checkpoint: str | PathLike[str] | None = None,
    progress: bool = True,
) -> Module:
    """Train `network` on its own loss. Each step samples a batch of `images` and new noise.

    Args:
        key: the random key for the batches and the noise.
        network: a `Network`, or any Equinox module that maps one measurement to one image. A plain
            module is trained on the mean squared error. All its floating-point arrays are trained,
            except those inside a `LinearMap`.
        images: clean images of shape (*batch, *image_shape).
        noise: the noise model.
        operator: K, which simulates the data for a plain module. It must be None for a `Network`,
            which has its own.
        steps: the total number of optimizer steps, including those in `checkpoint`.
        batch_size: the number of images per step.
        optimizer: an Optax optimizer. The default is Adam with gradient clipping, a warm-up and a
            cosine decay.
        checkpoint: a file that is written every 30 seconds and on exit, also after Ctrl-C.
            Repeating the call resumes from it, with the same result as an uninterrupted run.
            More `steps` continue the run.
        progress: whether to show a progress bar.

    Returns:
        The trained network, of the same type as `network`.

    Raises:
        TypeError: if `network` is neither a `Network` nor a callable module with `operator`,
            `noise` is not a noise model, or an argument is traced or differentiated.
        ValueError: if `images` is empty, not finite, of the wrong shape or complex for a real
            operator, or `checkpoint` is an existing file from another run: one with other
            arguments, another `optimizer` or more `steps`.
        FloatingPointError: if the loss is not finite.

    Examples:
        >>> import equinox as eqx
        >>> key, operator = jax.random.key(0), sr.diagonal(np.array([2.0]))
        >>> module = eqx.nn.Linear(1, 1, use_bias=False, key=key)
        >>> images, noise = np.array([[1.0], [-1.0]]), sr.WhiteNoise(0.01)
        >>> module = nonlinear.train(key, module, images, noise, operator=operator, progress=False)
        >>> print(np.asarray(module.weight).round(2))
        [[0.5]]
    """
    options = steps, batch_size, optimizer, checkpoint, progress
    if isinstance(network, Network):
        if operator is not None:
            raise ValueError(
                f"operator must be None for a {type(network).__name__}, which has its own, "
                f"got {type(operator).__name__}."
            )
        return _train_network(key, network, images, noise, *options)
    if not (isinstance(network, eqx.Module) and callable(network)) or operator is None:
        raise TypeError(
            "network must be a Network such as UNet(key, operator), or a callable Equinox module "
            f"with operator=..., got {type(network).__name__} and operator={operator}."
        )
    return _train_network(key, ModuleNetwork(network, operator), images, noise, *options).layers


def _train_network[AnyNetwork: Network](
    key: Array,
    network: AnyNetwork,
    images: ArrayLike,
    noise: Noise,
    steps: int,
    batch_size: int,
    given_optimizer: optax.GradientTransformation | None,
    checkpoint: str | PathLike[str] | None,
    progress: bool,
) -> AnyNetwork:
    check_noise(noise)
    as_positive_integer(batch_size, "batch_size")
    as_positive_integer(steps, "steps")
    require_concrete("train", network=network, images=images, noise=noise)
    optimizer = given_optimizer or _make_default_optimizer(steps)
    shape = network.operator.image_shape
    images = as_array_with_trailing_shape(images, shape, "images").reshape(-1, *shape)
    if not len(images):
        raise ValueError(f"images must not be empty, got no images in shape {images.shape}.")
    if jnp.iscomplexobj(images) and network.channels == 1:
        raise ValueError(
            f"images must be real for a real operator, got dtype {images.dtype}. "
            "Use a complex operator, such as masked_fourier."
        )

    weights = eqx.filter(network.layers, eqx.is_inexact_array, is_leaf=_is_linear_map)
    state = weights, optimizer.init(weights), np.int32(0)
    checkpoint_file = None
    if checkpoint is not None:
        settings = jax.random.key_data(key), images, noise, batch_size, network
        checkpoint_file = Checkpoint(Path(checkpoint), settings, given_optimizer, steps, state)
        state = checkpoint_file.read()
    if network.unit is None:
        network = _calibrate_network(
            key, network, images[:: -(-len(images) // _CALIBRATION_IMAGES)], noise
        )

    completed_steps, last_save_time, average_loss = int(state[2]), time.monotonic(), math.nan
    progress_bar = tqdm(
        desc=type(network).__name__, initial=completed_steps, total=steps, disable=not progress
    )
    try:
        for step in range(completed_steps, steps):
            new_state, loss = _take_step(key, network, state, images, noise, optimizer, batch_size)
            if not math.isfinite(loss := float(loss)):
                raise FloatingPointError(
                    f"The loss is {loss} at step {step}. Lower the learning rate of optimizer."
                )
            state = new_state
            average_loss = loss if math.isnan(average_loss) else 0.98 * average_loss + 0.02 * loss
            progress_bar.set_postfix(loss=f"{average_loss:.3g}", refresh=False)
            progress_bar.update()
            if checkpoint_file and time.monotonic() > last_save_time + _CHECKPOINT_INTERVAL_SECONDS:
                checkpoint_file.write(state)
                last_save_time = time.monotonic()
    finally:
        progress_bar.close()
        if checkpoint_file:
            checkpoint_file.write(state)
    return _replace_weights(network, state[0])


def _is_linear_map(node: Any) -> bool:
    return isinstance(node, LinearMap)


def _replace_weights[AnyNetwork: Network](network: AnyNetwork, weights: Any) -> AnyNetwork:
    layers = eqx.combine(weights, network.layers, is_leaf=_is_linear_map)
    return eqx.tree_at(lambda net: net.layers, network, layers)


@cache  # The same optimizer object lets jit reuse its compilation.
def _make_default_optimizer(steps: int) -> optax.GradientTransformation:
    schedule = optax.warmup_cosine_decay_schedule(2e-4, 2e-3, steps // 20, steps)
    return optax.chain(optax.clip_by_global_norm(1.0), optax.adam(schedule, b2=0.99))


@eqx.filter_jit
def _calibrate_network[AnyNetwork: Network](
    key: Array, network: AnyNetwork, images: Array, noise: Noise
) -> AnyNetwork:
    clean_data = network.operator(images)
    return network.calibrate_hyperparameters(
        images, network.operator.mask_unmeasured(noise.corrupt(key, clean_data) - clean_data)
    )


@eqx.filter_jit
def _take_step(
    key: Array,
    network: Network,
    state: tuple[Any, Any, Any],
    images: Array,
    noise: Noise,
    optimizer: optax.GradientTransformation,
    batch_size: int,
) -> tuple[tuple[Any, Any, Any], Array]:
    layers, optimizer_state, step = state
    batch_key, noise_key, loss_key = jax.random.split(jax.random.fold_in(key, step), 3)
    batch = network.normalize_values(jax.random.choice(batch_key, images, (batch_size,)))
    normalized = NormalizedMap(network.operator, network.norm)
    data = noise.corrupt(noise_key, normalized(batch) * network.norm * network._unit)
    data = network.normalize_values(data, data=True)

    def compute_loss(layers: Any) -> Array:
        return _replace_weights(network, layers).compute_loss(loss_key, normalized, batch, data)

    value, gradient = jax.value_and_grad(compute_loss)(layers)
    # For complex weights JAX returns the conjugate of the direction of steepest ascent.
    gradient = jax.tree.map(jnp.conj, gradient)
    updates, optimizer_state = optimizer.update(gradient, optimizer_state, layers)
    return (optax.apply_updates(layers, updates), optimizer_state, step + 1), value
