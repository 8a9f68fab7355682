import jax.numpy as jnp
import numpy as np

import spectralreg as sr

CLEAN, CORRUPTED = np.array([[1.0, 0.0]]), np.array([[1.0, 2.0]])


def evaluate_cubic(image):
    """Return J = u₁u₂², which has ∇J = (u₂², 2u₁u₂)."""
    return image[0] * image[1] ** 2


def test_adversarial_loss_of_cubic_functional():
    # At t = 0.5 the image is (1, 1), where ‖∇J‖² = 5.
    loss = sr.adversarial_loss(evaluate_cubic, CLEAN, CORRUPTED, CLEAN, 8.0, times=jnp.array([0.5]))
    np.testing.assert_allclose(loss, 0 - 4 + 5)


def test_source_condition_loss_of_cubic_functional():
    loss = sr.source_condition_loss(
        evaluate_cubic, CORRUPTED, CLEAN, lambda gradient: gradient / 2, 8.0
    )
    np.testing.assert_allclose(loss, 4 - 0 + (2**2 + 2**2))
