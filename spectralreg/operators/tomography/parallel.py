"""Parallel-beam CT."""

import math
from collections.abc import Sequence

import numpy as np
from jaxtyping import Real
from scipy.special import cosdg, sindg

from spectralreg._checks import ArrayLike, as_positive_integer, as_shape, validate_choice
from spectralreg._serialization import register_saveable
from spectralreg.operators.tomography.angles import resolve_view_degrees
from spectralreg.operators.tomography.geometry import Geometry
from spectralreg.operators.tomography.projector import SAVED_GEOMETRY_FIELDS
from spectralreg.operators.tomography.rays import AnyArray, Rays, split_coarse_fine
from spectralreg.operators.tomography.scanner import Scanner, as_length


class ParallelScanner(Scanner):
    """Parallel rays."""

    lines: np.ndarray

    def locate_rays(self, detector: AnyArray) -> tuple[AnyArray, AnyArray]:
        offsets = self._center_detectors(detector) * self.spacing
        return offsets, 0 * offsets

    def get_rays(self, view: AnyArray, detector: AnyArray) -> Rays:
        cos, sin, spacing, first_offset = (
            [component[index][view] for component in self.lines] for index in range(4)
        )
        offset = [
            first_offset[i] + detector.astype(first_offset[i].dtype) * spacing[i] for i in range(2)
        ]
        return Rays(cos, sin, offset, self.model, self.spacing)

    def locate_detector(self, view: AnyArray, x: AnyArray, y: AnyArray) -> AnyArray:
        cos, sin, _, first_offset = self.lines.sum(axis=0)[:, view] / self.spacing
        return x * cos + y * sin - first_offset

    @property
    def max_footprint_width(self) -> float:
        return math.sqrt(2) / self.spacing

    @property
    def ray_width(self) -> float:
        return self.spacing


@register_saveable("map.parallel_beam", *SAVED_GEOMETRY_FIELDS, "model", constructor="_restore")
class ParallelBeam(Geometry):
    """A matrix-free parallel-beam projector, from images to sinograms `(views, detectors)`.

    At 0° a view holds the column sums from left to right, and at 90° the row sums from bottom to
    top. The rotation axis is the geometric center of the grid. `radon` adds the SVD.

    Args:
        image_shape: (height, width).
        views: the number of angles, evenly spaced on [0°, 180°). Exactly one of `views`, `degrees`
            and `radians` is required.
        degrees: the angle of each view, in degrees.
        radians: the angle of each view, in radians.
        detectors: the number of detectors, by default an odd number that covers the whole image in
            every view.
        pixel_size: the width of a pixel, which sets the unit of the line integrals.
        detector_size: the spacing of the detectors, by default `pixel_size`.
        axis_offset: the shift of the rotation axis, in detectors. The axis projects onto the index
            (`detectors` − 1)/2 + `axis_offset`.
        model: "line" weights a pixel by the length of the ray inside it, and a ray on a border
            contributes half to each side. "strip" averages that over the width of a detector.
        allow_narrow_arc: whether to accept more than 8 `degrees` within 6.4°, which are
            otherwise taken for radians.

    Raises:
        ValueError: if an angle, count or size is invalid, `model` is unknown, or the projector
            would not fit into memory.

    Examples:
        >>> geometry = sr.ParallelBeam((2, 2), degrees=np.array([0.0, 90.0]), detectors=2)
        >>> print(geometry(np.array([[1.0, 2.0], [3.0, 4.0]])))
        [[4. 6.]
         [7. 3.]]
        >>> sr.ParallelBeam((8, 8), views=6, model="strip")
        ParallelBeam((8, 8), views=6, detectors=13, model='strip')
    """

    scanner: ParallelScanner

    def __init__(
        self,
        image_shape: Sequence[int],
        *,
        views: int | None = None,
        degrees: Real[ArrayLike, " views"] | None = None,
        radians: Real[ArrayLike, " views"] | None = None,
        detectors: int | None = None,
        pixel_size: float = 1.0,
        detector_size: float | None = None,
        axis_offset: float = 0.0,
        model: str = "line",
        allow_narrow_arc: bool = False,
    ) -> None:
        shape = as_shape(image_shape, "image_shape", axes=2)
        angles = resolve_view_degrees(
            views, degrees, radians, arc_degrees=180, allow_narrow_arc=allow_narrow_arc
        )
        pixel = as_length(pixel_size, "pixel_size")
        detector = as_length(pixel if detector_size is None else detector_size, "detector_size")
        offset = as_length(axis_offset, "axis_offset", signed=True)
        spacing = float(detector / pixel)
        if detectors is None:
            detectors = 2 * math.ceil(math.hypot(*shape) / 2 / spacing + abs(offset)) + 1
        data_shape = len(angles), as_positive_integer(detectors, "detectors")

        first_offset = -((detectors - 1) / 2 + offset) * spacing
        lines = np.stack(np.broadcast_arrays(cosdg(angles), sindg(angles), spacing, first_offset))
        model = validate_choice(model, ("line", "strip"), "model")
        base_fields = shape, data_shape, angles, pixel, detector, offset, model, spacing
        super().__init__(ParallelScanner(*base_fields, split_coarse_fine(lines)))
