"""The adversarial losses, for any differentiable functional J of one image.

Axis 0 of each array indexes the images. An image may have any shape, including a scalar
coefficient of one mode.
"""

import math
from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike
from jaxtyping import Float, Inexact, Real

from spectralreg._numerics import abs_squared

type Functional = Callable[[Inexact[Array, "*image"]], Float[Array, ""]]

# Two Gauss–Legendre nodes on [0, 1] integrate the penalty of a quadratic J exactly.
_QUADRATURE_NODES = (0.5 - math.sqrt(3) / 6, 0.5 + math.sqrt(3) / 6)


def adversarial_loss(
    functional: Functional,
    clean: Inexact[Array, " count *image"],
    corrupted: Inexact[Array, " count *image"],
    partners: Inexact[Array, " count *image"],
    beta: Real[ArrayLike, ""],
    *,
    times: Float[Array, " count"] | None = None,
    penalty: Callable[[Float[Array, ""]], Float[Array, ""]] = lambda squared_norm: squared_norm,
) -> Float[Array, ""]:
    """Return the adversarial loss of a functional J, with a gradient penalty.

    The loss is E J(u) − E J(ũ) + (β/8) E‖∇J(uₜ)‖², with uₜ = t·u′ + (1 − t)·ũ.

    Args:
        functional: J, a differentiable function from one image to a real scalar.
        clean: the images u.
        corrupted: the unregularized reconstructions ũ = u + K⁺η.
        partners: the clean endpoints u′ of the interpolation: `clean` itself, or other images.
        beta: β, the weight of the penalty.
        times: one t in [0, 1] for each image. By default t is integrated by two-point
            Gauss–Legendre quadrature, which is exact for a quadratic J and the default `penalty`.
        penalty: a function applied to each ‖∇J(uₜ)‖², for example to make the penalty one-sided.

    Returns:
        The loss.

    Raises:
        ValueError: if `partners`, `corrupted` and `times` differ in length along axis 0.

    Examples:
        >>> clean, corrupted = jnp.array([[1.0, 0.0]]), jnp.array([[1.0, 3.0]])
        >>> loss = sr.adversarial_loss(lambda u: u @ u, clean, corrupted, clean, beta=2.0)
        >>> print(f"{loss:.2f}")
        -5.00
    """

    def compute_penalty(partner: Array, image: Array, t: Array | float) -> Array:
        gradient = _compute_gradient(functional, t * partner + (1 - t) * image)
        return penalty(abs_squared(gradient).sum())

    if times is None:
        compute_node_penalties = jax.vmap(compute_penalty, in_axes=(0, 0, None))
        penalties = (
            compute_node_penalties(partners, corrupted, t) / len(_QUADRATURE_NODES)
            for t in _QUADRATURE_NODES
        )
        mean_penalty = jnp.mean(sum(penalties))
    else:
        mean_penalty = jax.vmap(compute_penalty)(partners, corrupted, times).mean()
    return _compute_mean_difference(functional, clean, corrupted) + beta / 8 * mean_penalty


def source_condition_loss(
    functional: Functional,
    clean: Inexact[Array, " count *image"],
    corrupted: Inexact[Array, " count *image"],
    to_source: Callable[[Inexact[Array, "*image"]], Inexact[Array, "*data"]],
    beta: Real[ArrayLike, ""],
) -> Float[Array, ""]:
    """Return the adversarial loss of a functional J, with a source-condition penalty.

    The loss is E J(u) − E J(ũ) + (β/8) E‖(K*)⁺∇J(u)‖².

    Args:
        functional: J, a differentiable function from one image to a real scalar.
        clean: the images u.
        corrupted: the unregularized reconstructions ũ = u + K⁺η.
        to_source: a function that applies (K*)⁺ to one image.
        beta: β, the weight of the penalty.

    Returns:
        The loss.

    Raises:
        TypeError: if `functional` does not return a real scalar.

    Examples:
        >>> clean, corrupted = jnp.array([[1.0, 0.0]]), jnp.array([[1.0, 3.0]])
        >>> print(sr.source_condition_loss(lambda u: u @ u, clean, corrupted, lambda v: v / 2, 8.0))
        -8.0
    """

    def compute_penalty(image: Array) -> Array:
        return abs_squared(to_source(_compute_gradient(functional, image))).sum()

    mean_penalty = jax.vmap(compute_penalty)(clean).mean()
    return _compute_mean_difference(functional, clean, corrupted) + beta / 8 * mean_penalty


def _compute_mean_difference(functional: Functional, clean: Array, corrupted: Array) -> Array:
    return (jax.vmap(functional)(clean) - jax.vmap(functional)(corrupted)).mean()


def _compute_gradient(functional: Functional, image: Array) -> Array:
    # For complex images JAX returns the conjugate of the direction of steepest ascent.
    return jax.grad(functional)(image).conj()
