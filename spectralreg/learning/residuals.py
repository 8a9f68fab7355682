"""Split the energy of data into the modes and the residual outside the range of K."""

import jax
import jax.numpy as jnp
from jax import Array

from spectralreg._numerics import abs_squared, flatten_batch
from spectralreg.operators.operator import Operator


@jax.jit
def compute_data_energies(operator: Operator, data: Array) -> tuple[Array, Array]:
    """Return |⟨f, vₙ⟩|² and the energy outside the range of K, for each row of `data`."""
    coefficients = operator.data_coefficients(data)
    energies = abs_squared(coefficients)
    if not operator.redundancy:
        return energies, jnp.zeros(len(data), energies.dtype)
    # ‖f‖² − Σ|⟨f, vₙ⟩|² would lose weak noise to cancellation.
    residuals = operator.mask_unmeasured(data) - operator.data_from(coefficients)
    return energies, abs_squared(flatten_batch(residuals)).sum(axis=1)
