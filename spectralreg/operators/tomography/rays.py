"""Rays, and the weight of a pixel in each. Lengths are in pixels.

This code runs on JAX arrays for the projectors, and on NumPy float64 arrays for the SVD.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

type AnyArray = Any

# An axis-aligned ray within this distance of a pixel border is treated as lying on it.
_BORDER_TOLERANCE = 1e-5


class Rays(NamedTuple):
    """The lines x·cos + y·sin = offset, with x to the right and y up from the center of the grid.

    Attributes:
        cos, sin, offset: each a pair (coarse, fine) from `split_coarse_fine`.
        model: the weight of a pixel. For "line" it is the length of the line in the pixel, for
            "strip" the pixel's area in the strip divided by the strip's width, and for "fbp" that
            area divided by the square of the width.
        width: of the strip around the line, at the point nearest to the center of the grid.
        width_gradient: the derivatives of the width in x and y, if the rays diverge.
    """

    cos: AnyArray
    sin: AnyArray
    offset: AnyArray
    model: str
    width: AnyArray
    width_gradient: tuple[AnyArray, AnyArray] | None = None

    @property
    def normal(self) -> tuple[AnyArray, AnyArray]:
        return self.cos[0] + self.cos[1], self.sin[0] + self.sin[1]

    def make_weight_function(self) -> Callable[[AnyArray, AnyArray], AnyArray]:
        """Return (x, y) ↦ the weight of the pixel centered there."""
        xp = self.cos[0].__array_namespace__()
        cos, sin = map(abs, self.normal)
        # As a function of the distance the length is a trapezoid of area one: a box of width
        # `major`, convolved with a box of width `minor`.
        major, minor = xp.maximum(cos, sin), xp.minimum(cos, sin)
        slope, height = 1 / xp.where(minor > 0, minor, 1), 1 / major

        def compute_tail_area(edge: AnyArray) -> AnyArray:
            depth = (major + minor) / 2 - abs(edge)
            corner = xp.clip(depth, 0, minor)
            area = (corner**2 * (slope / 2) + xp.maximum(depth - minor, 0)) * height
            return xp.where(edge < 0, 1 - area, area)

        def compute_weight(x: AnyArray, y: AnyArray) -> AnyArray:
            coarse, fine = (x * self.cos[i] + y * self.sin[i] - self.offset[i] for i in range(2))
            distance = abs(coarse + fine)
            if self.model != "line":
                width = self.width
                if self.width_gradient is not None:
                    width = width + x * self.width_gradient[0] + y * self.width_gradient[1]
                lower, upper = distance - width / 2, distance + width / 2
                area = compute_tail_area(lower) - compute_tail_area(upper)
                return area * (1 / width if self.model == "strip" else 1 / width**2)
            margin = major / 2 - distance
            axis_aligned = xp.where(
                margin >= _BORDER_TOLERANCE, 1, xp.where(margin > -_BORDER_TOLERANCE, 0, -1)
            )
            fraction = xp.where(minor > 0, margin * slope, axis_aligned) + 0.5
            return xp.clip(fraction, 0, 1) * height

        return compute_weight


def split_coarse_fine(values: np.ndarray) -> np.ndarray:
    """Return `values` rounded to multiples of 2⁻⁹, stacked with the remainder.

    Sums of products of the coarse parts with pixel coordinates are exact, even in float32. The
    distance of a ray from a pixel then has an error of ε, instead of ε times the image size, which
    a nearly vertical ray would amplify by a factor of 100.
    """
    coarse = np.round(values * 512) / 512
    return np.stack([coarse, values - coarse])
