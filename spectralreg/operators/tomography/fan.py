"""Fan-beam CT with a flat detector."""

import math
from collections.abc import Sequence
from typing import ClassVar

import equinox as eqx
import numpy as np
from jaxtyping import Float, Real
from scipy.special import cosdg, sindg

from spectralreg._checks import (
    ArrayLike,
    as_positive_integer,
    as_shape,
    require_memory,
    validate_choice,
)
from spectralreg._serialization import register_saveable
from spectralreg.operators.tomography.angles import resolve_view_degrees
from spectralreg.operators.tomography.geometry import Geometry
from spectralreg.operators.tomography.projector import SAVED_GEOMETRY_FIELDS
from spectralreg.operators.tomography.rays import AnyArray, Rays, split_coarse_fine
from spectralreg.operators.tomography.scanner import Scanner, as_length


class FanScanner(Scanner):
    """Rays from a point source to a flat detector."""

    source_distance: np.ndarray
    detector_distance: np.ndarray
    lines: np.ndarray
    frames: np.ndarray
    footprint_bound: float = eqx.field(static=True)
    width_bound: float = eqx.field(static=True)

    is_divergent: ClassVar[bool] = True

    def locate_rays(self, detector: AnyArray) -> tuple[AnyArray, AnyArray]:
        xp = self.frames.__array_namespace__()
        source, focal_length = self.frames[2:4, 0]
        fan_angles = xp.arctan(self._center_detectors(detector) / focal_length)
        return source * xp.sin(fan_angles), fan_angles

    def get_rays(self, view: AnyArray, detector: AnyArray) -> Rays:
        cos, sin, offset = (
            [component[index][view, detector] for component in self.lines] for index in range(3)
        )
        source, focal_length = self.frames[2:4, 0]
        squared_fan_cosine = 1 - (sum(offset) / source) ** 2
        # The width of a wedge is its angle times the distance from the source.
        wedge_angle = squared_fan_cosine / focal_length
        width = wedge_angle * source * squared_fan_cosine**0.5
        gradient = -wedge_angle * sum(sin), wedge_angle * sum(cos)
        return Rays(cos, sin, offset, self.model, width, gradient)

    def locate_detector(self, view: AnyArray, x: AnyArray, y: AnyArray) -> AnyArray:
        cos, sin, source, focal_length, axis_index = self.frames[:, view]
        return axis_index + focal_length * (x * cos + y * sin) / (source - x * sin + y * cos)

    @property
    def max_footprint_width(self) -> float:
        return self.footprint_bound

    @property
    def ray_width(self) -> float:
        return self.width_bound


@register_saveable(
    "map.fan_beam",
    *SAVED_GEOMETRY_FIELDS,
    "source_distance",
    "detector_distance",
    "model",
    constructor="_restore",
)
class FanBeam(Geometry):
    """A matrix-free fan-beam projector with a flat detector.

    At 0° the source is below the image and the detector above it, as in ASTRA's "fanflat". All
    lengths have the unit of `pixel_size`. Sinograms have the shape `(views, detectors)`. `radon`
    adds the SVD.

    Args:
        image_shape: (height, width).
        source_distance: the distance from the source to the rotation axis.
        detector_distance: the distance from the rotation axis to the detector.
        views: the number of angles, evenly spaced on [0°, 360°). Exactly one of `views`, `degrees`
            and `radians` is required.
        degrees: the angle of each view, in degrees.
        radians: the angle of each view, in radians.
        detectors: the number of detectors, by default an odd number that covers the whole image in
            every view.
        pixel_size: the width of a pixel, which sets the unit of the line integrals.
        detector_size: the spacing of the detectors, by default `pixel_size` times the magnification
            at the rotation axis.
        axis_offset: the shift of the rotation axis, in detectors. The axis projects onto the index
            (`detectors` − 1)/2 + `axis_offset`.
        model: "line" weights a pixel by the length of the ray inside it. "strip" averages that over
            the wedge between the source and a detector.
        allow_narrow_arc: whether to accept more than 8 `degrees` within 6.4°, which are
            otherwise taken for radians.

    Raises:
        ValueError: if `source_distance` does not exceed half the image diagonal,
            `detector_distance` is negative, an angle, count, size or `model` is invalid, or the
            projector would not fit into memory.

    Examples:
        >>> geometry = sr.FanBeam((3, 3), source_distance=8, detector_distance=8, views=4)
        >>> print(geometry.data_shape, geometry.detector_size)
        (4, 7) 2.0
        >>> print(np.asarray(geometry(np.ones((3, 3)))[0]).round(2))
        [0.   0.   3.02 3.   3.02 0.   0.  ]
    """

    scanner: FanScanner

    def __init__(
        self,
        image_shape: Sequence[int],
        *,
        source_distance: float,
        detector_distance: float,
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
            views, degrees, radians, arc_degrees=360, allow_narrow_arc=allow_narrow_arc
        )
        pixel = as_length(pixel_size, "pixel_size")
        offset = as_length(axis_offset, "axis_offset", signed=True)
        distances = (
            as_length(source_distance, "source_distance"),
            as_length(detector_distance, "detector_distance", signed=True),
        )
        source, half_diagonal = float(distances[0] / pixel), math.hypot(*shape) / 2
        if source <= half_diagonal or detector_distance < 0:
            raise ValueError(
                f"source_distance must exceed {half_diagonal * pixel:g}, half the image diagonal, "
                "and detector_distance cannot be negative, "
                f"got {distances[0]:g} and {distances[1]:g}."
            )
        total_distance = float(sum(distances))
        detector = as_length(
            total_distance / source if detector_size is None else detector_size, "detector_size"
        )

        # The distance from the source to the detector, in units of `detector_size`.
        focal_length = total_distance / float(detector)
        half_angle = math.asin(half_diagonal / source)
        if detectors is None:
            detectors = 2 * math.ceil(focal_length * math.tan(half_angle) + abs(offset)) + 1
        data_shape = len(angles), as_positive_integer(detectors, "detectors")
        job = f"A fan beam with data_shape={data_shape}"
        require_memory(256 * math.prod(data_shape), job, "Use fewer views or detectors.")
        footprint = math.sqrt(2) * focal_length / ((source - half_diagonal) * math.cos(half_angle))

        axis_index = (detectors - 1) / 2 + offset
        tilt = np.degrees(np.arctan((np.arange(detectors) - axis_index) / focal_length))
        normal = angles[:, None] - tilt
        lines = np.stack(np.broadcast_arrays(cosdg(normal), sindg(normal), source * sindg(tilt)))
        frames = np.stack(
            np.broadcast_arrays(cosdg(angles), sindg(angles), source, focal_length, axis_index)
        )
        model, spacing = validate_choice(model, ("line", "strip"), "model"), source / focal_length
        base_fields = shape, data_shape, angles, pixel, detector, offset, model, spacing
        bounds = footprint, (source + half_diagonal) / focal_length
        super().__init__(
            FanScanner(*base_fields, *distances, split_coarse_fine(lines), frames, *bounds)
        )

    @property
    def source_distance(self) -> Float[np.ndarray, ""]:
        """The distance from the source to the rotation axis."""
        return self.scanner.source_distance

    @property
    def detector_distance(self) -> Float[np.ndarray, ""]:
        """The distance from the rotation axis to the detector."""
        return self.scanner.detector_distance
