"""Total variation, with a weight from the noise level."""

import math

from jax import Array

from spectralreg.nonlinear.regularizers import TotalVariation
from spectralreg.nonlinear.variational import solve
from spectralreg.operators.tomography.fbp import fbp
from spectralreg.scans.methods.base import (
    Method,
    Problem,
    cover_field_of_view,
    make_disc_mask,
    resize_canvas,
)

_ALPHA_FACTOR, _MAX_ITERATIONS, _TOLERANCE = 2.0, 200, 1e-3


def make_tv_method(problem: Problem) -> Method:
    geometry = cover_field_of_view(problem.geometry)
    # The noise of K*f in one pixel is the force that the regularizer must balance.
    alpha = problem.options.alpha or _ALPHA_FACTOR * math.sqrt(
        problem.spectrum.noise_variance * geometry.views
    )
    disc = make_disc_mask(geometry.image_shape, geometry.outer_radius)

    def reconstruct(sinograms: Array) -> Array:
        start = (
            fbp(geometry, sinograms, "hann", min(geometry.views / geometry.detectors, 0.5)) * disc
        )
        solution = solve(
            geometry,
            sinograms,
            TotalVariation(),
            alpha,
            start=start,
            tolerance=_TOLERANCE,
            max_iterations=_MAX_ITERATIONS,
        )
        return resize_canvas(solution.image, problem.geometry.image_shape)

    return Method(
        reconstruct,
        f"total variation with α = {alpha:.3g}, in at most {_MAX_ITERATIONS} iterations (--alpha)",
    )
