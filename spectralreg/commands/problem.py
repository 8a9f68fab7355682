"""Construct the operator and the noise model from the options of `spectralreg learn`."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import spectralreg as sr
from spectralreg._checks import Shape, as_positive_integer
from spectralreg.commands import inputs
from spectralreg.commands.inputs import Input
from spectralreg.commands.matrix_order import convert_to_row_major
from spectralreg.commands.options import CT_OPTIONS, LearnOptions
from spectralreg.io.angles import read_degrees
from spectralreg.io.reading import parse_source
from spectralreg.io.workspace import Workspace
from spectralreg.operators.matrix import check_dense_size
from spectralreg.operators.tomography.circulant import find_circulant_layout
from spectralreg.operators.tomography.projector import Projector

_MAX_DEFAULT_WIDTH = 96


class OperatorPlan(NamedTuple):
    """Deferred operator construction: the shapes are available before `build` computes the SVD."""

    image_shape: Shape
    data_shape: Shape
    build: Callable[[], Any]
    is_refinable: bool = False
    # Whether a filter rings on detail finer than the grid, unless it is trained on such detail.
    needs_oversampling: bool = False


def make_operator_plan(
    arguments: LearnOptions, images: Input | None, data: Input | None
) -> OperatorPlan:
    if arguments.is_tomography:
        return _make_tomography_plan(arguments, images, data)
    if arguments.blur is not None or arguments.kernel is not None:
        return _wrap_operator(_make_convolution(arguments, data if images is None else images))
    if arguments.matrix is not None:
        matrix = sr.read_matrix(*parse_source(arguments.matrix))
        return _make_matrix_plan(arguments, matrix, images, data)
    if arguments.fourier_mask is not None:
        return _wrap_operator(sr.masked_fourier(inputs.read_array(arguments.fourier_mask)))
    if arguments.inpainting_mask is not None:
        return _wrap_operator(sr.inpainting(inputs.read_array(arguments.inpainting_mask)))
    return _load_operator_plan(arguments.operator)


def make_noise_model(
    arguments: LearnOptions, data_shape: Shape, workspace: Workspace
) -> sr.Noise | None:
    """Return the noise model of `arguments`, or None if --data or --pairs determine the noise."""
    if arguments.noise is not None or arguments.relative_noise is not None:
        return sr.WhiteNoise(arguments.noise, relative=arguments.relative_noise)
    if arguments.photons is not None:
        return sr.TransmissionNoise(arguments.photons)
    if arguments.counts is not None:
        return sr.EmissionNoise(arguments.counts)
    if arguments.noise_samples is not None:
        samples = arguments.open_images(arguments.noise_samples, workspace)
        return sr.MeasuredNoise(samples.get_items(data_shape, "--noise-samples")[:])
    if arguments.fbp and arguments.pairs is None:
        raise ValueError(
            "--fbp has no SVD to estimate the noise with. Give an option such as --noise 0.01."
        )
    if arguments.pairs is None and arguments.data is None:
        raise ValueError("A noise option such as --noise 0.01, or --data or --pairs, is required.")
    return None


def _wrap_operator(operator: sr.LinearMap) -> OperatorPlan:
    return OperatorPlan(
        operator.image_shape, operator.data_shape, lambda: operator, operator.is_refinable
    )


def _load_operator_plan(source: Any) -> OperatorPlan:
    saved = sr.load(source)
    operator = saved.operator if isinstance(saved, sr.Reconstructor) else saved
    if isinstance(operator, sr.Operator):
        return _wrap_operator(operator)
    if not isinstance(operator, Projector):
        raise ValueError(
            f"--operator {source} must contain a model, an operator with an SVD or a CT geometry, "
            f"got {type(saved).__name__}."
        )
    return _wrap_operator(operator)._replace(build=partial(sr.radon, operator))


def _make_tomography_plan(
    arguments: LearnOptions, images: Input | None, data: Input | None
) -> OperatorPlan:
    shape = None if images is None else images.infer_item_shape(2)
    if not arguments.pixel_grid:
        full_size = arguments.size if shape is None or arguments.size is not None else shape[-1]
        geometry = _make_geometry(arguments, shape, data, full_size)
        if arguments.fbp:
            return _wrap_operator(geometry)
        if find_circulant_layout(geometry) is not None:
            return _wrap_operator(geometry)._replace(build=partial(sr.ContinuousRadon, geometry))
    geometry = _make_geometry(arguments, shape, data, arguments.size)
    return _wrap_operator(geometry)._replace(
        build=partial(sr.radon, geometry), needs_oversampling=True
    )


def _make_geometry(
    arguments: LearnOptions, image_shape: Shape | None, data: Input | None, size: int | None
) -> Any:
    options = {name: getattr(arguments, name) for name in ("views", *CT_OPTIONS[1:5])}
    options = {name: value for name, value in options.items() if value is not None}
    if data is not None:
        options.setdefault("detectors", data.infer_item_shape(2)[-1])
    if source := arguments.degrees or arguments.radians:
        options["degrees"] = read_degrees(*parse_source(source), is_radians=bool(arguments.radians))
    shape = _select_grid_shape(size, image_shape, options.get("detectors"))
    if arguments.fan is None:
        return sr.ParallelBeam(shape, model="strip", **options)
    source_distance, detector_distance = arguments.fan
    distances = {"source_distance": source_distance, "detector_distance": detector_distance}
    return sr.FanBeam(shape, model="strip", **distances, **options)


def _select_grid_shape(size: int | None, image_shape: Shape | None, detectors: int | None) -> Shape:
    """Return the shape of the CT grid of width `size`, which must divide `image_shape` evenly."""
    if image_shape is None:
        return (as_positive_integer(size if size is not None else detectors or 64, "--size"),) * 2
    if len(image_shape) < 2:
        raise ValueError(f"IMAGES must have at least 2 axes for CT, got shape {image_shape}.")
    height, width = image_shape
    valid_widths = [width // k for k in range(1, width + 1) if height % k == width % k == 0]
    if size is None:
        # Measured data determine the pixel size, so the grid is coarsened only without them.
        candidates = [n for n in valid_widths if 32 <= n <= _MAX_DEFAULT_WIDTH]
        is_coarsened = candidates and not detectors and width > _MAX_DEFAULT_WIDTH
        size = candidates[0] if is_coarsened else width
    if size is None or size not in valid_widths:
        raise ValueError(
            f"--size must divide {height}×{width} IMAGES, got {size}. Choose from {valid_widths}."
        )
    return height * size // width, size


def _make_convolution(arguments: LearnOptions, examples: Input | None) -> sr.Operator:
    if examples is None:
        raise ValueError("--blur and --kernel require IMAGES or --data, which set the image shape.")
    if arguments.kernel is None:
        kernel, boundary = sr.gaussian_kernel(arguments.blur or 0), "reflect"
    else:
        kernel, boundary = inputs.read_array(arguments.kernel), "periodic"
    return sr.convolution(
        kernel, examples.infer_item_shape(kernel.ndim), arguments.boundary or boundary
    )


def _make_matrix_plan(
    arguments: LearnOptions, matrix: Any, images: Input | None, data: Input | None
) -> OperatorPlan:
    check_dense_size(matrix.shape[0], matrix.shape[1], matrix.dtype)
    shapes = _find_item_shape(images, matrix.shape[1]), _find_item_shape(data, matrix.shape[0])
    matrix = convert_to_row_major(matrix, arguments, shapes, images, data)
    return OperatorPlan(*shapes, partial(sr.from_matrix, matrix, *shapes))


def _find_item_shape(examples: Input | None, size: int) -> Shape:
    """Return the shortest shape of an item of `examples` with `size` entries, or `(size,)`."""
    shape = () if examples is None else examples.values.shape
    for axis_count in range(1, len(shape) + 1):
        if examples and size in map(math.prod, (shape[:axis_count], shape[-axis_count:])):
            item_shape = examples.infer_item_shape(axis_count)
            if math.prod(item_shape) == size and max(item_shape) < size:
                return item_shape
    return (size,)
