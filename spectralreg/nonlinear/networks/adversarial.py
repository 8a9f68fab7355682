"""A regularizer that is trained to distinguish images from unregularized reconstructions."""

import math
from typing import Self

import equinox as eqx
import jax
import jax.numpy as jnp
from jax import Array
from jaxtyping import Float, Inexact, Num, PRNGKeyArray, Real

from spectralreg._checks import ArrayLike, as_positive_integer, as_positive_scalar
from spectralreg._gradients import require_concrete
from spectralreg._numerics import abs_squared, replace_nonpositive, safe_sqrt
from spectralreg._serialization import register_saveable
from spectralreg.nonlinear.networks.base import SAVED_NETWORK_FIELDS, Prior
from spectralreg.nonlinear.networks.layers import Convolution, make_generator, to_channels
from spectralreg.nonlinear.normalized import NormalizedMap
from spectralreg.nonlinear.penalties import compute_row_norms
from spectralreg.nonlinear.variational import solve
from spectralreg.operators.linear_map import LinearMap
from spectralreg.theory.critic import adversarial_loss, source_condition_loss

# The smoothing width of the activation, as a fraction of the maximum pixel magnitude.
_ACTIVATION_WIDTH = 0.02
_MAX_ITERATIONS = 200


@register_saveable(
    "network.adversarial",
    *SAVED_NETWORK_FIELDS,
    "alpha",
    "reach",
    "convex",
    "source_condition",
    constructor="_restore",
)
class AdversarialRegularizer(Prior):
    """argmin ‖Ku − f‖² + αJ(u), where J is the learned `functional`.

    The loss is `adversarial_loss` with the penalty (‖∇J‖ − 1)₊². A call runs at most 200 iterations
    of `solve`, starting from FBP. The first training sets α to 2‖K*η‖. Tune it with `with_alpha`.

    Unless `convex`, J has spurious minima far from its training images. A call then adds
    ‖u − FBP‖²/(2 · `reach`) to J, which replaces the early stopping of the original method. The
    first training sets `reach` to the norm of FBP's error, which is conservative. Tune it with
    `with_reach`.

    Lunz, Öktem and Schönlieb, Adversarial regularizers in inverse problems (2018), and Mukherjee,
    Schönlieb and Burger, arXiv:2110.12520.

    Args:
        key: the random key for the initial weights.
        operator: K, for 2-D images.
        convex: whether to use an input-convex network, so that J is convex for any weights.
        source_condition: if positive, the loss is averaged with `source_condition_loss`, whose β is
            this fraction of the β of `adversarial_loss`. The adjoint of FBP approximates (K*)⁺.
        width: the number of channels of the hidden layers.

    Attributes:
        alpha: α.
        reach: the scale of the permitted distance from FBP. It is unused if `convex`.

    Raises:
        ValueError: if the images are not 2-D, `source_condition` is negative, or `width` is not a
            positive integer.

    Examples:
        >>> key, operator = jax.random.key(0), sr.inpainting(np.eye(4))
        >>> network = nonlinear.AdversarialRegularizer(key, operator, convex=True, width=2)
        >>> images, noise = np.ones((2, 4, 4)), sr.WhiteNoise(0.1)
        >>> network = nonlinear.train(key, network, images, noise, steps=2, progress=False)
        >>> low, middle, high = (network.functional(jnp.full((4, 4), c)) for c in (-1, 0, 1))
        >>> print(middle <= (low + high) / 2)
        True
    """

    reach: Float[Array, ""]
    convex: bool = eqx.field(static=True)
    source_condition: float = eqx.field(static=True)

    def __init__(
        self,
        key: PRNGKeyArray,
        operator: LinearMap,
        *,
        convex: bool = False,
        source_condition: float = 0.0,
        width: int = 16,
    ) -> None:
        super().__init__(operator)
        require_concrete("AdversarialRegularizer", source_condition=source_condition)
        as_positive_scalar(source_condition, "source_condition", zero_allowed=True)
        self.convex, self.source_condition = bool(convex), float(source_condition)
        generator, width = make_generator(key), as_positive_integer(width, "width")
        first, skip = (
            Convolution.initialize(generator, self.channels, width, 0.3) for _ in range(2)
        )
        hidden = Convolution.initialize(generator, width, width, 0.05 if convex else 1.0)
        self.layers = first, skip, hidden, jnp.full(width, 1 / width, float)
        self.reach = jnp.ones(())

    def with_reach(self, reach: Real[ArrayLike, ""]) -> Self:
        """Return a copy with the positive scalar `reach`, in the units of the images."""
        return eqx.tree_at(lambda net: net.reach, self, as_positive_scalar(reach, "reach"))

    def functional(self, image: Num[Array, "height width"]) -> Float[Array, ""]:
        """Return J(`image`). This method can be the `regularizer` of `solve` or `bregman`."""
        return self._evaluate_critic(self.normalize_values(image)) * self._unit

    def _evaluate_critic(self, image: Array) -> Array:
        def apply_activation(values: Array) -> Array:
            return jax.nn.squareplus(values, _ACTIVATION_WIDTH**2)

        # Nonnegative weights and an increasing convex activation both preserve convexity.
        first, skip, hidden, weights = self.layers
        channels = to_channels(image[None])
        features = apply_activation(
            hidden(apply_activation(first(channels)), positive=self.convex) + skip(channels)
        )
        return (abs(weights) * features).sum() / math.sqrt(image.size)

    def calibrate_hyperparameters(
        self,
        images: Inexact[Array, "batch height width"],
        noise: Inexact[Array, " batch *data_shape"],
    ) -> Self:
        """Return a copy with `unit`, `alpha` and `reach` estimated from `images` and `noise`."""
        network = super().calibrate_hyperparameters(images, noise)
        normalized = NormalizedMap(self.operator, self.norm)
        images, noise = network.normalize_values(images), network.normalize_values(noise, data=True)
        adjoint_norm = compute_row_norms(normalized.adjoint(noise)).mean()
        alpha = 2 * (adjoint_norm * (self.norm * network._unit) * self.norm)
        estimates = self._compute_initial_estimate(normalized, normalized(images) + noise)
        error = compute_row_norms(estimates - images).mean()
        return network.with_alpha(alpha).with_reach(replace_nonpositive(error) * network._unit)

    def compute_loss(
        self,
        key: PRNGKeyArray,
        normalized: NormalizedMap,
        images: Inexact[Array, "batch height width"],
        data: Inexact[Array, " batch *data_shape"],
    ) -> Float[Array, ""]:
        """Return the critic's loss on `images` and the initial estimates from `data`."""
        estimates = self._compute_initial_estimate(normalized, data)
        # J scales with the square root of the pixel count, so `beta` must scale equally.
        beta = 2 * math.sqrt(images[0].size)
        times = jax.random.uniform(key, (len(images),))
        loss = adversarial_loss(
            self._evaluate_critic,
            images,
            estimates,
            images,
            beta,
            times=times,
            penalty=_compute_one_sided_penalty,
        )
        if not self.source_condition:
            return loss
        transpose = jax.vjp(
            lambda measurement: self._compute_initial_estimate(normalized, measurement[None])[0],
            data[0],
        )[1]

        def apply_pseudoinverse_adjoint(gradient: Array) -> Array:
            return transpose(gradient.conj())[0].conj()

        source_beta = self.source_condition * beta
        source_loss = source_condition_loss(
            self._evaluate_critic, images, estimates, apply_pseudoinverse_adjoint, source_beta
        )
        # `source_loss` alone leaves ∇J unconstrained in the null space, so it has no minimum.
        return (loss + source_loss) / 2

    def _reconstruct(self, normalized: NormalizedMap, data: Array) -> Array:
        def reconstruct_image(pair: tuple[Array, Array]) -> Array:
            data, estimate = pair

            def evaluate_penalized_regularizer(image: Array) -> Array:
                penalty = abs_squared(image - estimate).sum() * (self._unit / (2 * self.reach))
                return self._evaluate_critic(image) + (0 if self.convex else penalty)

            problem = normalized.linear_map, data * self.norm, evaluate_penalized_regularizer
            alpha = self.alpha / self._unit
            return solve(*problem, alpha, start=estimate, max_iterations=_MAX_ITERATIONS).image

        estimates = self._compute_initial_estimate(normalized, data)
        return jax.lax.map(reconstruct_image, (data, estimates))


def _compute_one_sided_penalty(squared_norm: Array) -> Array:
    return jax.nn.relu(safe_sqrt(squared_norm) - 1) ** 2
