"""`spectralreg learn`."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import jax
import numpy as np

import spectralreg as sr
from spectralreg._batches import iterate_batches, require_batch_memory
from spectralreg._checks import (
    as_finite_array,
    as_positive_integer,
    get_working_dtype,
    validate_choice,
)
from spectralreg.commands import hounsfield, inputs
from spectralreg.commands.adaptation import MAX_AMPLITUDE_RATIO, adapt_model, check_finite
from spectralreg.commands.inputs import Source
from spectralreg.commands.options import LearnOptions
from spectralreg.commands.paths import check_output_paths
from spectralreg.commands.problem import OperatorPlan, make_noise_model, make_operator_plan
from spectralreg.commands.terminal import make_console, show_progress
from spectralreg.io.stack import BLOCK_ENTRIES, Stack
from spectralreg.io.workspace import Workspace
from spectralreg.priors.subpixel import sharpen_edges

_CT_IMAGE_COUNT, _FBP_IMAGE_COUNT, _GENERATED_OVERSAMPLING = 200, 16, 4
# The sizes range from details to most of the field of view, because the object's size is unknown.
_ELLIPSE_SIZES = (0.05, 0.6)
_MAX_FULL_OVERSAMPLING_SIZE = 128
# On fewer images the training error understates the error on others.
_MIN_ERROR_IMAGE_COUNT = 8


def learn_from_files(
    images: Source | None = None, *, out: Source, **options: Any
) -> sr.Reconstructor:
    """Learn a model from files and save it, as `spectralreg learn` does.

    The inputs are streamed. It computes in JAX's current precision, whereas the command line
    enables x64.

    Args:
        images: a file or directory of clean images, or FILE:KEY. If None, the option `generate` or
            `data` is required, except for CT, which generates ellipses by default.
        out: the model file to write.
        **options: the options of `spectralreg learn --help`, with underscores in their names, such
            as `views=180, relative_noise=0.02`. Exactly one must select the operator.

    Returns:
        The saved model.

    Raises:
        ValueError: if the options are missing or conflict, if an input is invalid or does not match
            the operator, or if `out` would overwrite an input.
        OSError: if an input does not exist or `out` is not writable.
        TypeError: if an option is unknown.

    Examples:
        >>> np.save("images.npy", np.random.default_rng(0).random((20, 8, 8)))
        >>> model = commands.learn_from_files("images.npy", blur=1.0, noise=0.1, out="model.npz")
        Saved model.npz. ...
        >>> print(model.operator.image_shape)
        (8, 8)
    """
    arguments = LearnOptions(images=images, **options)
    check_output_paths({"--out": (out, ())}, arguments.sources)
    with Workspace(Path(out).parent) as workspace:
        model, image_count = _learn_model(arguments, workspace)
    sr.save(out, model)
    operator, error_note = model.operator, ""
    # Ellipses or unpaired data say too little about the object and the operator's own error.
    if arguments.images and not arguments.data and image_count >= _MIN_ERROR_IMAGE_COUNT:
        rms_error = np.sqrt(np.mean(np.square(sr.pixel_deviation(model))))
        origin = "--pairs" if arguments.pairs else "those simulated from IMAGES"
        error_note = f" with an expected RMS error of {rms_error:.3g} on data like {origin}"
    noise_note = "" if model.noise is None else f" The noise is {model.noise!r}."
    make_console().print(
        f"Saved {out}. It takes data of shape {operator.data_shape}, and gives images of "
        f"shape {operator.image_shape}{error_note}.{noise_note}"
    )
    return model


def _count_generated_images(arguments: LearnOptions, plan: OperatorPlan) -> int:
    if arguments.images is not None or arguments.generate is not None:
        count = arguments.generate or 0
    elif arguments.fbp:
        count = _FBP_IMAGE_COUNT
    else:
        needs_images = plan.needs_oversampling or (arguments.is_tomography and not arguments.data)
        count = _CT_IMAGE_COUNT * needs_images
    if arguments.images is None and not count:
        if arguments.data is None:
            raise ValueError("The training set is missing. Give IMAGES, --generate N or --data.")
        if arguments.subtract_mean or arguments.smoothing:
            raise ValueError("--subtract-mean and --smoothing require IMAGES or --generate.")
    return count


def _learn_model(arguments: LearnOptions, workspace: Workspace) -> tuple[sr.Reconstructor, int]:
    """Return the model, and the number of training images."""
    family, flag = _make_family(arguments), "--pairs" if arguments.pairs else "--data"
    with show_progress("Reading"):
        source = arguments.pairs or arguments.data
        given = arguments.open_images(arguments.images, workspace) if arguments.images else None
        measured = arguments.open_data(source, workspace) if source else None
        plan = make_operator_plan(arguments, given, measured)
        noise = make_noise_model(arguments, plan.data_shape, workspace)
        data = None if measured is None else measured.get_items(plan.data_shape, flag)
        images, oversampling = (None, 1) if given is None else inputs.get_image_items(plan, given)
        if arguments.pairs and images is not None and data is not None:
            inputs.check_pair_count(images, data)
        for stack, name in ((images, "IMAGES"), (data, flag)):
            if stack is not None and stack.dtype.kind in "fc":
                for block in stack.iterate_blocks():
                    check_finite(block, name)
        if generated_count := _count_generated_images(arguments, plan):
            images, oversampling = _generate_images(generated_count, plan)
        for stack in filter(None, (images, data)):
            count = min(len(stack), max(BLOCK_ENTRIES // stack.item_size, 1))
            require_batch_memory(count * stack.item_size, "Learning")

    with show_progress(f"Preparing the operator, {plan.image_shape} to {plan.data_shape}"):
        operator = plan.build()
    offset = 0.0
    if given and images and plan.is_refinable and hounsfield.is_hounsfield(given.source, images):
        images, offset = hounsfield.shift_air_to_zero(images), hounsfield.AIR
        data = data and hounsfield.shift_sinograms(operator, data, flag)
    if arguments.data and data and images:
        noise = noise or sr.estimate_noise(operator, data)
        scale = _estimate_intensity_scale(operator, images, oversampling, data)
        if generated_count or not 1 / MAX_AMPLITUDE_RATIO < scale < MAX_AMPLITUDE_RATIO:
            images = images.map_items(lambda items: scale * items)
            if given:
                make_console().print(f"IMAGES are multiplied by {scale:.3g} to match --data.")
            offset = hounsfield.select_offset(offset, scale, flag)

    batches, oversampling = _select_resolution(arguments, plan, images, oversampling)
    simulation_note = f" from data simulated on a grid {oversampling} times finer"
    with show_progress("Learning" + simulation_note * (oversampling > 1)):
        model = sr.learn(
            operator,
            batches,
            noise,
            family,
            data=data if images is None or arguments.pairs else None,
            oversampling=oversampling,
            subtract_mean=arguments.subtract_mean,
            smoothing=arguments.smoothing,
        )
        model = replace(model, intensity_offset=offset)
        if arguments.data and data and given:
            model = adapt_model(model, data, flag, "Omit IMAGES to learn from --data alone.")
    return model, len(images or ())


def _make_family(arguments: LearnOptions) -> sr.Family:
    validate_choice(
        arguments.family, ("supervised", "bayes", "adversarial", "source-condition"), "--family"
    )
    if arguments.family in ("supervised", "bayes"):
        if arguments.alpha is not None:
            raise ValueError(
                "--alpha requires --family adversarial or source-condition, "
                f"got {arguments.family}."
            )
        return sr.Supervised() if arguments.family == "supervised" else sr.Bayes()
    family_class = sr.Adversarial if arguments.family == "adversarial" else sr.SourceCondition
    return family_class(alpha=1.0 if arguments.alpha is None else arguments.alpha)


def _generate_images(count: int, plan: OperatorPlan) -> tuple[Stack, int]:
    """Return images that are generated when they are read, and their oversampling."""
    if len(plan.image_shape) != 2:
        raise ValueError(f"--generate requires images with 2 axes, got shape {plan.image_shape}.")
    oversampling = _GENERATED_OVERSAMPLING if plan.is_refinable else 1
    if max(plan.image_shape) > _MAX_FULL_OVERSAMPLING_SIZE:
        oversampling = min(oversampling, 2)
    shape = [oversampling * size for size in plan.image_shape]

    def generate_items(items: slice) -> jax.Array:
        key = jax.random.key(items.start)
        return sr.ellipses(key, items.stop - items.start, shape, sizes=_ELLIPSE_SIZES)

    stack_shape = as_positive_integer(count, "--generate"), *shape
    return Stack.from_items(stack_shape, get_working_dtype(), generate_items), oversampling


def _select_resolution(
    arguments: LearnOptions, plan: OperatorPlan, images: Stack | None, oversampling: int
) -> tuple[Any, int]:
    """Return the images and the oversampling to train with."""
    if images is None:
        return None, 1
    if arguments.no_oversampling or arguments.pairs:
        return inputs.downsample_stack(images, oversampling), 1
    if oversampling == 1 and plan.needs_oversampling and images.dtype.kind != "c":
        batches = iterate_batches(images, plan.image_shape, entries=2**20)
        factor = _GENERATED_OVERSAMPLING
        return (sharpen_edges(batch, factor) for batch in batches), factor
    return images, oversampling


def _estimate_intensity_scale(
    operator: sr.Operator, images: Stack, oversampling: int, data: Stack
) -> float:
    """Return the factor on `images` that gives their simulated data the RMS of `data`."""
    simulated = operator(inputs.downsample_stack(images, oversampling).read_sample(64))
    measured = operator.mask_unmeasured(as_finite_array(data.read_sample(64), "--data"))
    simulated_power, power = (
        np.mean(abs(np.asarray(values, complex)) ** 2) for values in (simulated, measured)
    )
    if not simulated_power or not power:
        raise ValueError(f"{'--data' if simulated_power else 'IMAGES'} must not be zero.")
    return float(np.sqrt(power / simulated_power))
