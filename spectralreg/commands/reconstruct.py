"""`spectralreg reconstruct`."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

import spectralreg as sr
from spectralreg._batches import require_batch_memory
from spectralreg.commands import hounsfield
from spectralreg.commands.adaptation import (
    NO_ADAPT_REMEDY,
    adapt_model,
    check_finite,
    get_sample_size,
)
from spectralreg.commands.inputs import DataReader, Source
from spectralreg.commands.outputs import check_result_size, write_result
from spectralreg.commands.paths import check_output_paths
from spectralreg.commands.terminal import show_progress, track_batches
from spectralreg.io.stack import BLOCK_ENTRIES, Stack
from spectralreg.io.workspace import Workspace
from spectralreg.io.writing import WRITERS

# A short stack goes in batches of the checked sample's size, for which FBP is already compiled.
_MAX_SAMPLE_BATCH_COUNT = 8


def reconstruct_files(
    model: Source,
    data: Source,
    *,
    out: Source,
    deviation: Source | None = None,
    adapt: bool = True,
    **options: Any,
) -> None:
    """Apply a saved model or network to a file of data, as `spectralreg reconstruct` does.

    The data and the images are streamed. It computes in JAX's current precision, whereas the
    command line enables x64.

    Args:
        model: a file from `save` or `learn_from_files`.
        data: a file or directory of measurements, or FILE:KEY.
        out: the .npy, .tif or .mat file for the images.
        deviation: a file of the same formats for `pixel_deviation`, the RMS error of each pixel.
        adapt: whether to adapt a model's filter to the noise level and scale of `data`.
        **options: `stack_axis`, `flat`, `dark` and `bin`, as on the command line.

    Raises:
        ValueError: if `model` contains no model or network, if `data` does not match its operator
            or its spectra, or if an output has an unknown suffix, is too large, or would overwrite
            an input or the other output.
        OSError: if an input does not exist or an output is not writable.

    Examples:
        >>> operator = sr.diagonal(np.array([2.0, 1.0]))
        >>> sr.save("model.npz", sr.learn(operator, np.ones((8, 2)), sr.WhiteNoise(1.0)))
        >>> np.save("data.npy", np.array([[2.5, 1.0]]))
        >>> commands.reconstruct_files("model.npz", "data.npy", out="images.npy")
        Wrote images.npy, of shape (1, 2).
        >>> print(np.load("images.npy").round(2))
        [[1.  0.5]]
    """
    reader = DataReader(**options)
    outputs = {"--out": (out, WRITERS), "--deviation": (deviation, WRITERS)}
    check_output_paths(outputs, (model, data, reader.flat, reader.dark))
    with Workspace(Path(out).parent) as workspace:
        with show_progress("Reading"):
            method = _load_method(model, deviation)
            operator = method.operator
            stack = reader.open_data(data, workspace).arrange_axes(operator.data_shape, "DATA")
            batch_shape = stack.shape[: -len(operator.data_shape)]
            check_result_size(Path(out), batch_shape + operator.image_shape)

        items, offset, noise_std = stack.flatten_batch(operator.data_shape), 0.0, math.inf
        if isinstance(method, sr.Reconstructor):
            if method.intensity_offset:
                items = hounsfield.shift_sinograms(operator, items, "DATA")
            method = adapt_model(method, items, "DATA", NO_ADAPT_REMEDY) if adapt else method
            offset, noise_std = method.intensity_offset, method._estimate_image_noise()
        write_result(
            Path(out),
            batch_shape + operator.image_shape,
            lambda: _iterate_images(method, items, offset),
            max_rounding_error=noise_std / 10,
            is_stack_axis_last=reader.stack_axis == "last" and len(batch_shape) == 1,
        )
    if deviation is not None:
        values = np.asarray(sr.pixel_deviation(method))
        write_result(Path(deviation), values.shape, lambda: [values])


def _load_method(source: Source, deviation: Source | None) -> Any:
    saved = sr.load(source)
    if isinstance(saved, sr.Reconstructor):
        return saved
    # Only a file that holds a network should pay for this import.
    from spectralreg.nonlinear import Network

    if not isinstance(saved, Network):
        raise ValueError(
            f"MODEL {source} must contain a model or a network, got {type(saved).__name__}. "
            "To learn a model on a saved operator, use learn --operator."
        )
    if deviation is not None:
        raise ValueError(
            f"--deviation requires a model from learn, got the {type(saved).__name__} in {source}, "
            "which has no error bars. Omit --deviation."
        )
    return saved


def _iterate_images(method: Any, data: Stack, offset: float) -> Iterator[np.ndarray]:
    item_size = max(data.item_size, math.prod(method.operator.image_shape))
    batch_count = math.ceil(len(data) / max(BLOCK_ENTRIES // item_size, 1))
    batch_size = math.ceil(len(data) / batch_count)
    if len(data) <= _MAX_SAMPLE_BATCH_COUNT * (sample_size := get_sample_size(data)):
        batch_size = min(batch_size, sample_size)
    require_batch_memory(batch_size * item_size, "Reconstructing")

    def reconstruct_batch(start: int) -> np.ndarray:
        # The last batch overlaps the one before it, so that one size is compiled.
        overlap = max(start + batch_size - len(data), 0)
        batch = data[start - overlap : start - overlap + batch_size]
        check_finite(batch, "DATA")
        return np.asarray(method(batch))[overlap:] + offset

    batches = map(reconstruct_batch, range(0, len(data), batch_size))
    return track_batches(batches, len(data), "Reconstructing")
