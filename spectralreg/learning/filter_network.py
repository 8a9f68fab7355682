"""A neural network that maps a singular value σ and a noise level δ to a filter value."""

from functools import cache
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import optax
from jax import Array
from jaxtyping import Float, PRNGKeyArray, Real

from spectralreg._checks import ArrayLike, as_nonnegative_array, as_positive_integer, is_traced
from spectralreg._gradients import forbid_gradient
from spectralreg._numerics import replace_nonpositive
from spectralreg._serialization import register_saveable
from spectralreg.theory.filters import compute_weighted_filter
from spectralreg.theory.risk import risk
from spectralreg.theory.spectra import Spectra

_MAX_LOG_WEIGHT = 20.0
_MIN_WEIGHT_FACTOR = 1e-6


@register_saveable(
    "model.filter_network", "weights", "sigma_unit", "noise_unit", constructor="_restore"
)
class FilterNetwork(eqx.Module):
    """The filter g(σ, δ) that `fit_filter_network` returns.

    g = σ/(σ² + w) with w = εδ + δ²·exp(h), where h is the output of `layers`, limited to ±20. σ and
    δ are divided by `sigma_unit` and `noise_unit`, and ε is 1e-6. For any weights g ≤ 1/(2√(εδ)),
    so δ·g → 0 and g → 1/σ as δ → 0: the filter is a convergent regularization.

    Attributes:
        layers: the multilayer perceptron, whose inputs are log σ and log δ.
        sigma_unit: the σ at which the training signal falls below `noise_unit`.
        noise_unit: the geometric mean of the training noise levels.
    """

    layers: eqx.nn.MLP
    sigma_unit: Float[Array, ""]
    noise_unit: Float[Array, ""]

    @property
    def weights(self) -> tuple[tuple[Float[Array, "_ _"], Float[Array, " _"] | None], ...]:
        """The weight matrix and the bias of each layer."""
        return tuple((layer.weight, layer.bias) for layer in self.layers.layers)

    @classmethod
    def _restore(cls, weights: Any, sigma_unit: Array, noise_unit: Array) -> FilterNetwork:
        template = cls(_make_layers(jax.random.key(0), weights[0][0].dtype), sigma_unit, noise_unit)
        return eqx.tree_at(
            lambda network: jax.tree.leaves(network.weights), template, jax.tree.leaves(weights)
        )

    def __call__(
        self,
        singular_values: Real[ArrayLike, "*#batch modes"],
        noise_level: Real[ArrayLike, "*#batch"],
    ) -> Float[Array, "*batch modes"]:
        """Evaluate the filter.

        Args:
            singular_values: σ, which may differ from the training values.
            noise_level: δ. An array gives one filter for each entry, along leading axes.

        Returns:
            The filter g.

        Raises:
            ValueError: if `singular_values` or `noise_level` is negative or not finite.
        """
        sigma = jnp.atleast_1d(as_nonnegative_array(singular_values, "singular_values"))
        return _evaluate_network(
            self, sigma, as_nonnegative_array(noise_level, "noise_level").astype(sigma.dtype)
        )


def _make_layers(key: Array, dtype: Any) -> eqx.nn.MLP:
    return eqx.nn.MLP(2, "scalar", 24, 2, jnp.tanh, dtype=dtype, key=key)


@eqx.filter_jit
def _evaluate_network(network: FilterNetwork, sigma: Array, level: Array) -> Array:
    sigma_unit, noise_unit = network.sigma_unit, network.noise_unit
    sigma, level = jnp.broadcast_arrays(sigma / sigma_unit, level[..., None] / noise_unit)
    features = jnp.log(replace_nonpositive(jnp.stack([sigma, level], axis=-1)))
    with jax.default_matmul_precision("highest"):
        output = jax.vmap(network.layers)(features.reshape(-1, 2)).reshape(sigma.shape)
    weight = _MIN_WEIGHT_FACTOR * level + level**2 * jnp.exp(_MAX_LOG_WEIGHT * jnp.tanh(output / 4))
    return compute_weighted_filter(sigma, weight) / sigma_unit


def fit_filter_network(
    key: PRNGKeyArray,
    spectra: Spectra,
    noise_levels: Real[ArrayLike, "*levels"],
    *,
    optimizer: optax.GradientTransformation | None = None,
    steps: int = 600,
) -> FilterNetwork:
    """Train one `FilterNetwork` for all `noise_levels`, minimizing the mean logarithm of its risk.

    Args:
        key: the random key for the initial weights.
        spectra: σ, the Π of the training images and the noise spectrum Δ, without batch axes. Δ is
            rescaled to each noise level.
        noise_levels: the positive values of δ to train on.
        optimizer: an Optax optimizer. The default is Adam with a cosine decay.
        steps: the number of optimizer steps.

    Returns:
        The trained network. `network(singular_values, noise_level)` returns a filter.

    Raises:
        ValueError: if `spectra` has batch axes, `noise_levels` is empty or not positive, or `steps`
            is not a positive integer.

    Examples:
        >>> spectra = sr.power_law(32, noise_level=0.01)
        >>> network = sr.fit_filter_network(jax.random.key(0), spectra, np.array([0.01, 0.1]))
        >>> g = network(spectra.singular_values, 0.01)
        >>> optimal = sr.analytic_filter(sr.Supervised(), spectra)
        >>> print(f"{sr.risk(g, spectra).total / sr.risk(optimal, spectra).total:.1f}")
        1.0
    """
    levels = as_nonnegative_array(noise_levels, "noise_levels").ravel()
    if spectra.power.ndim != 1:
        raise ValueError(f"spectra must have no batch axes, got shape {spectra.power.shape}.")
    if not levels.size:
        raise ValueError("noise_levels must have at least one entry, got an empty array.")
    if not (is_traced(levels) or levels.all()):
        raise ValueError("noise_levels must be positive, got 0.")
    optimizer = optimizer or _make_default_optimizer(as_positive_integer(steps, "steps"))
    spectra, levels = forbid_gradient(
        (spectra, levels),
        "fit_filter_network has no gradient in spectra or noise_levels. Use analytic_filter.",
    )
    return _fit_network(key, spectra, levels.astype(spectra.power.dtype), optimizer, steps)


@cache  # The same optimizer object lets jit reuse its compilation.
def _make_default_optimizer(steps: int) -> optax.GradientTransformation:
    return optax.adam(optax.cosine_decay_schedule(0.02, steps), b2=0.99)


@eqx.filter_jit
def _fit_network(
    key: Array, spectra: Spectra, levels: Array, optimizer: optax.GradientTransformation, steps: int
) -> FilterNetwork:
    sigma, noisy_spectra = spectra.singular_values, spectra.with_noise_level(levels)
    # The units are the geometric mean of `levels`, and the σ at which σ√Π falls below that mean.
    level = jnp.exp(jnp.log(levels).mean())
    signal = sigma * jnp.sqrt(spectra.power)
    crossover_mode = jnp.argsort(-sigma)[jnp.minimum((signal > level).sum(), spectra.modes - 1)]
    layers = _make_layers(key, sigma.dtype)
    weights, static = eqx.partition(layers, eqx.is_array)

    def make_network(weights: Any) -> FilterNetwork:
        return FilterNetwork(
            eqx.combine(weights, static), replace_nonpositive(sigma[crossover_mode]), level
        )

    def compute_loss(weights: Any) -> Array:
        return jnp.log(risk(make_network(weights)(sigma, levels), noisy_spectra).total).mean()

    solver = optax.with_extra_args_support(optimizer)

    def take_step(carry: tuple, _: None) -> tuple[tuple, None]:
        weights, state = carry
        value, gradient = jax.value_and_grad(compute_loss)(weights)
        updates, state = solver.update(
            gradient, state, weights, value=value, grad=gradient, value_fn=compute_loss
        )
        return (optax.apply_updates(weights, updates), state), None

    return make_network(
        jax.lax.scan(take_step, (weights, solver.init(weights)), length=steps)[0][0]
    )
