"""The base class of the public CT geometries."""

from collections.abc import Callable
from functools import partial

from jax import Array
from jaxtyping import Inexact

from spectralreg.operators.tomography.fbp import fbp
from spectralreg.operators.tomography.projector import Projector


class Geometry(Projector):
    """A projector that offers FBP as its direct inverse."""

    __init__ = Projector.__init__

    def get_direct_inverses(
        self,
    ) -> dict[str, Callable[..., Inexact[Array, " ..."]]]:
        """Return `{"FBP": ...}`, where the function is `fbp` with the ramp filter."""
        return {"FBP": partial(fbp, self)}
