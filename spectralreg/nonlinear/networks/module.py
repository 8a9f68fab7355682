"""The adapter that lets the training loop train a plain Equinox module."""

from typing import Any

import jax
from jax import Array

from spectralreg.nonlinear.networks.base import Network
from spectralreg.nonlinear.normalized import NormalizedMap
from spectralreg.operators.linear_map import LinearMap


class ModuleNetwork(Network):
    """A network whose `layers` map one measurement to one image, both in the user's units."""

    def __init__(self, module: Any, operator: LinearMap) -> None:
        super().__init__(operator)
        self.layers = module

    def _check_shapes(self, operator: LinearMap) -> None:
        """Accept any shapes. The module's output is checked when it is first called."""

    def _reconstruct(self, normalized: NormalizedMap, data: Array) -> Array:
        images = jax.vmap(self.layers)(data * (self.norm * self._unit))
        if images.shape[1:] != self.operator.image_shape:
            raise ValueError(
                f"network must map data of shape {data.shape[1:]} to an image of shape "
                f"{self.operator.image_shape}, got {images.shape[1:]}. Remove any channel axis."
            )
        return images / self._unit
