"""`spectralreg report`."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import jax
import numpy as np

import spectralreg as sr
from spectralreg._atomic import open_atomic_writer
from spectralreg.commands import hounsfield, inputs
from spectralreg.commands.adaptation import MAX_AMPLITUDE_RATIO, NO_ADAPT_REMEDY, adapt_model
from spectralreg.commands.inputs import Source
from spectralreg.commands.paths import check_output_paths
from spectralreg.commands.terminal import make_console, show_progress
from spectralreg.io.stack import Stack
from spectralreg.io.workspace import Workspace
from spectralreg.report.page import render_report


def write_report(
    model: Source,
    images: Source,
    *,
    out: Source,
    pairs: Source | None = None,
    seed: int = 0,
    adapt: bool = True,
    tv_count: int | None = None,
    **options: Any,
) -> sr.Comparison:
    """Evaluate a saved model on test images and write an HTML page, as `spectralreg report` does.

    It computes in JAX's current precision, whereas the command line enables x64.

    Args:
        model: a file from `save` or `learn_from_files`.
        images: a file or directory of images that were held out from training, or FILE:KEY.
        out: the HTML file to write.
        pairs: the measurements of `images`. By default they are simulated as in training.
        seed: the random seed of the simulated noise.
        adapt: whether to adapt the filter to the noise level and scale of the test data.
        tv_count: the number of images on which TV runs, as in `compare`.
        **options: `stack_axis`, `flat`, `dark` and `bin`, as on the command line.

    Returns:
        The comparison that the page shows.

    Raises:
        ValueError: if `model` contains no model, if it has no noise model and `pairs` is None, if
            the inputs do not match its operator or its spectra, or if `out` is an input or not an
            HTML file.
        OSError: if an input does not exist or `out` is not writable.

    Examples:
        >>> train, test = np.random.default_rng(0).random((2, 20, 16))
        >>> operator = sr.diagonal(1 / np.arange(1, 17))
        >>> sr.save("model.npz", sr.learn(operator, train, sr.WhiteNoise(0.1)))
        >>> np.save("test.npy", test)
        >>> comparison = commands.write_report("model.npz", "test.npy", out="report.html")
        method ...
        Wrote report.html.
        >>> print(comparison.count)
        20
    """
    reader = inputs.DataReader(**options)
    sources = model, images, pairs, reader.flat, reader.dark
    check_output_paths({"--out": (out, (".html", ".htm"))}, sources)
    if pairs is None and reader.is_raw_scan:
        raise ValueError("--flat, --dark and --bin require --pairs.")
    key = jax.random.key(seed)
    with Workspace(Path(out).parent) as workspace, show_progress("Reading"):
        reconstructor = _load_model(model, pairs)
        operator, data = reconstructor.operator, None
        stack, oversampling = inputs.get_image_items(
            operator, reader.open_images(images, workspace)
        )
        is_hounsfield = operator.is_refinable and hounsfield.is_hounsfield(images, stack)
        stack = hounsfield.shift_air_to_zero(stack) if is_hounsfield else stack
        coarse_stack = inputs.downsample_stack(stack, oversampling)
        if pairs is not None:
            data = reader.open_data(pairs, workspace).get_items(operator.data_shape, "--pairs")
            inputs.check_pair_count(stack, data)
            data = hounsfield.shift_sinograms(operator, data, "--pairs") if is_hounsfield else data
            stack, oversampling = coarse_stack, 1
        if adapt and data:
            reconstructor = adapt_model(reconstructor, data, "--pairs", NO_ADAPT_REMEDY)
        elif adapt:
            reconstructor = _adapt_to_images(key, reconstructor, coarse_stack)
        truth, measurements = stack[:], None if data is None else data[:]

    with show_progress("Comparing the methods"):
        comparison = sr.compare(
            key,
            reconstructor,
            truth,
            data=measurements,
            oversampling=oversampling,
            tv_count=tv_count,
        )
    with show_progress("Drawing"):
        data_origin = "simulated" + f" on a grid {oversampling} times finer" * (oversampling > 1)
        data_origin = data_origin if data is None else f"from {pairs}"
        test_set = f"{images}{', with air at zero' * is_hounsfield}, with data {data_origin}"
        page = render_report(reconstructor, comparison, str(model), test_set)
        with open_atomic_writer(out) as file:
            file.write(page.encode())
    make_console().print(f"{comparison!r}\nWrote {out}.", soft_wrap=True)
    return comparison


def _load_model(source: Source, pairs: Source | None) -> sr.Reconstructor:
    model = sr.load(source)
    if not isinstance(model, sr.Reconstructor):
        raise ValueError(
            f"MODEL {source} must contain a model from learn, got {type(model).__name__}. "
            "Learn one with learn --operator, or score a network with compare(methods=...)."
        )
    if model.noise is None and pairs is None:
        raise ValueError(
            f"MODEL {source} was learned from pairs and has no noise model. Give --pairs."
        )
    return model


def _adapt_to_images(key: jax.Array, model: sr.Reconstructor, images: Stack) -> sr.Reconstructor:
    """Return `model`, adapted if `images` have other units. Their data keep the trained noise."""
    data = model.operator(images.read_sample(64))
    sample = Stack.from_array(np.asarray(model.noise.corrupt(key, data) if model.noise else data))
    adapted = adapt_model(model, sample, "The test set", NO_ADAPT_REMEDY, MAX_AMPLITUDE_RATIO)
    return replace(adapted, noise=model.noise)
