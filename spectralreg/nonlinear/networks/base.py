"""The base classes of the networks, which define the interface that `train` uses."""

import math
from abc import abstractmethod
from typing import Any, Self

import equinox as eqx
import jax
import jax.numpy as jnp
from jax import Array
from jaxtyping import Float, Inexact, Num, PRNGKeyArray, Real, Shaped

from spectralreg._batches import iterate_batches
from spectralreg._checks import (
    ArrayLike,
    as_array_with_trailing_shape,
    as_positive_scalar,
    get_working_dtype,
)
from spectralreg._numerics import abs_squared, replace_nonpositive
from spectralreg._record import Record
from spectralreg.nonlinear.linear_steps import LEAST_SQUARES, approximate_pseudoinverse
from spectralreg.nonlinear.normalized import NormalizedMap
from spectralreg.operators.linear_map import LinearMap, check_linear_map

# A chunk of this many pixels keeps the features of a layer in the CPU cache.
_CHUNK_PIXELS = 2**15

SAVED_NETWORK_FIELDS = "operator", "layers", "norm", "unit", "initializer"


class Network(Record):
    """The base class of learned reconstructions of 2-D images: `train` one, then call it on data.

    `compute_loss` and the private methods take arrays with one batch axis in normalized units, in
    which the operator's norm and the maximum magnitude of the training images are 1.

    Attributes:
        operator: K.
        layers: the pytree of trainable arrays.
        norm: ‖K‖.
        unit: the maximum magnitude of the images, which the first training sets. Until then it is
            None.
        initializer: the name of the linear reconstruction that gives the initial estimate.

    Examples:
        >>> network = nonlinear.UNet(jax.random.key(0), sr.inpainting(np.eye(4)), width=2)
        >>> print(isinstance(network, nonlinear.Network), network.initializer, network.unit)
        True least-squares None
    """

    operator: LinearMap
    layers: Any
    norm: Float[Array, ""]
    unit: Float[Array, ""] | None
    initializer: str = eqx.field(static=True)

    def __init__(self, operator: LinearMap) -> None:
        check_linear_map(operator)
        self._check_shapes(operator)
        self.operator = operator.drop_svd()
        self.norm, self.unit = _estimate_norm(operator), None
        self.initializer = next(iter(operator.get_direct_inverses()), LEAST_SQUARES)

    def _check_shapes(self, operator: LinearMap) -> None:
        if len(operator.image_shape) != 2:
            raise ValueError(f"operator.image_shape must have 2 axes, got {operator.image_shape}.")

    @classmethod
    def _restore(cls, **fields: Any) -> Self:
        """Return a network with `fields`. The constructor would initialize new weights."""
        network = object.__new__(cls)
        for name, value in fields.items():
            object.__setattr__(network, name, value)
        return network

    def __call__(self, data: Shaped[ArrayLike, " ..."]) -> Inexact[Array, "*batch height width"]:
        """Reconstruct images from `data`.

        Args:
            data: measurements of shape (*batch, *data_shape).

        Returns:
            The images.

        Raises:
            ValueError: if the network is untrained, or `data` is not finite, of the wrong shape, or
                complex for a real operator.
        """
        shape = self.operator.data_shape
        data = as_array_with_trailing_shape(data, shape, "data")
        if jnp.iscomplexobj(data) and self.channels == 1:
            raise ValueError(
                f"data must be real for a network with a real operator, got dtype {data.dtype}."
            )
        chunk_size = max(_CHUNK_PIXELS // math.prod(self.operator.image_shape), 1)
        chunks = iterate_batches(data, shape, entries=chunk_size * math.prod(shape))
        images = jnp.concatenate([_apply_network(self, chunk) for chunk in chunks])
        return images.reshape(data.shape[: -len(shape)] + images.shape[1:])

    @abstractmethod
    def _reconstruct(self, normalized: NormalizedMap, data: Array) -> Array: ...

    def compute_loss(
        self,
        key: PRNGKeyArray,
        normalized: NormalizedMap,
        images: Inexact[Array, " batch *image_shape"],
        data: Inexact[Array, " batch *data_shape"],
    ) -> Float[Array, ""]:
        """Return the training loss of one batch, by default the MSE of the reconstructions."""
        return abs_squared(self._reconstruct(normalized, data) - images).mean()

    def calibrate_hyperparameters(
        self,
        images: Inexact[Array, " batch *image_shape"],
        noise: Inexact[Array, " batch *data_shape"],
    ) -> Self:
        """Return a copy with `unit` set from `images`. `images` and `noise` are not normalized."""
        unit = replace_nonpositive(abs(images).max())
        return eqx.tree_at(lambda net: net.unit, self, unit, is_leaf=lambda leaf: leaf is None)

    def normalize_values(
        self, values: Num[Array, "*shape"], *, data: bool = False
    ) -> Inexact[Array, "*shape"]:
        """Convert `values` to normalized units. They are images, or measurements if `data`."""
        values = values.astype(get_working_dtype(complex if self.channels == 2 else float))
        if data:
            values = self.operator.mask_unmeasured(values) / self.norm
        return values / self._unit

    @property
    def _unit(self) -> Array:
        if self.unit is None:
            raise ValueError("The network is untrained: its unit is None. Use the result of train.")
        return self.unit

    def _compute_initial_estimate(self, normalized: NormalizedMap, data: Array) -> Array:
        return approximate_pseudoinverse(self.operator, normalized, data, self.initializer)

    @property
    def channels(self) -> int:
        """The number of image channels: 2 if `operator` has complex images, and otherwise 1."""
        return 1 + jnp.issubdtype(
            self.operator.infer_image_dtype(get_working_dtype()), jnp.complexfloating
        )

    @property
    def parameter_count(self) -> int:
        """The number of trainable parameters."""
        return sum(leaf.size for leaf in jax.tree.leaves(self.layers) if eqx.is_array(leaf))

    def _get_repr_fields(self) -> list[str]:
        return ["operator", "parameter_count"]


class Prior(Network):
    """A network that models only the images. `alpha` weights it against the data term.

    The first training sets `alpha` from the noise. Tuning it on validation images improves the
    result.
    """

    alpha: Float[Array, ""]

    def __init__(self, operator: LinearMap) -> None:
        super().__init__(operator)
        self.alpha = jnp.zeros(())

    def with_alpha(self, alpha: Real[ArrayLike, ""]) -> Self:
        """Return a copy with the nonnegative scalar `alpha` as its regularization weight."""
        return eqx.tree_at(
            lambda net: net.alpha, self, as_positive_scalar(alpha, "alpha", zero_allowed=True)
        )


@jax.jit
def _estimate_norm(operator: LinearMap) -> Array:
    return NormalizedMap(operator).norm


@jax.jit
def _apply_network(network: Network, data: Array) -> Array:
    normalized = NormalizedMap(network.operator, network.norm)
    data = network.normalize_values(data, data=True)
    return network._reconstruct(normalized, data) * network._unit
