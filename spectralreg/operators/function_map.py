"""A matrix-free linear map from a JAX function."""

from collections.abc import Callable, Sequence

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Float, Inexact

from spectralreg._checks import as_shape, get_working_dtype, is_traced
from spectralreg.operators.linear_map import LinearMap
from spectralreg.operators.partitioned import Partitioned


class FunctionMap(LinearMap):
    """The linear map of a JAX function. Automatic differentiation gives its adjoint.

    Nothing is factorized or stored, so the size is unlimited. `from_function` adds an SVD.

    Args:
        function: a linear function from one real image to one array, which may be complex. It is
            extended to complex images by K(a + ib) = Ka + iKb. The arrays of an Equinox module or
            a `jax.tree_util.Partial` are leaves of the map, so they have gradients.
        image_shape: the shape of its argument.

    Raises:
        TypeError: if `function` is not callable.
        ValueError: if `function` does not return one array, or is not linear. Linearity is tested
            on random images, except under `jit`.

    Examples:
        >>> difference = sr.FunctionMap(jnp.diff, (3,))
        >>> print(difference(np.array([1.0, 4.0, 9.0])))
        [3. 5.]
        >>> print(difference.adjoint(np.array([1.0, 3.0])))
        [-1. -2.  3.]
    """

    function: Partitioned

    def __init__(
        self,
        function: Callable[[Float[Array, "*image_shape"]], Inexact[Array, "*data_shape"]],
        image_shape: Sequence[int],
    ) -> None:
        if not callable(function):
            raise TypeError(
                f"function must be callable, got {type(function).__name__}. "
                "For a matrix, use from_matrix(matrix)."
            )
        self.image_shape = as_shape(image_shape, "image_shape")
        image = jax.ShapeDtypeStruct(self.image_shape, get_working_dtype())
        result = jax.eval_shape(lambda image: function(image), image)
        if not isinstance(result, jax.ShapeDtypeStruct):
            raise ValueError(
                f"function must return one array, got {type(result).__name__}. "
                "Combine several measurements with stack_maps."
            )
        self.data_shape = result.shape or (1,)
        self.function = Partitioned(function)

    def __check_init__(self) -> None:
        first, second = np.random.default_rng(0).normal(size=(2, *self.image_shape))
        results = self(np.stack([first, second, first - 3 * second]))
        if is_traced(results):
            return
        first, second, combined = np.asarray(results)
        error, magnitude = abs(combined - first + 3 * second).max(), abs(first - 3 * second).max()
        # The tolerance allows for GPUs, which round the factors of a float32 product to ten bits.
        if not error <= 1e-2 * magnitude:
            raise ValueError(
                f"function is not linear: f(x + cy) differs from f(x) + cf(y) by {error:.3g}, at "
                f"values up to {magnitude:.3g}. Remove any offset, clipping or absolute value."
            )

    def _evaluate(self, images: Array) -> Array:
        return jax.vmap(self.function.combine())(images).reshape(len(images), *self.data_shape)

    def _forward(self, images: Array) -> Array:
        images = images.astype(jnp.promote_types(images.dtype, get_working_dtype()))
        if jnp.iscomplexobj(images):
            return self._evaluate(images.real) + 1j * self._evaluate(images.imag)
        return self._evaluate(images)

    def _adjoint(self, data: Array) -> Array:
        zeros = jnp.zeros((len(data), *self.image_shape), get_working_dtype())
        output, pull_back = jax.vjp(self._evaluate, zeros)

        def compute_real_part(values: Array) -> Array:
            """Return Re K*f. The pullback of a function of real arrays is y ↦ Re Kᵀy."""
            values = values.conj() if jnp.iscomplexobj(output) else values.real
            return pull_back(values.astype(output.dtype))[0]

        if jnp.iscomplexobj(output) or jnp.iscomplexobj(data):
            return jax.lax.complex(compute_real_part(data), compute_real_part(-1j * data))
        return compute_real_part(data)
