"""Compare a learned model with tuned baselines on test images."""

import math
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import PRNGKeyArray, Shaped

from spectralreg._checks import ArrayLike, as_positive_integer, as_positive_scalar
from spectralreg._gradients import require_concrete
from spectralreg.evaluation import total_variation
from spectralreg.evaluation.estimates import (
    DECIBELS_PER_LOG_UNIT,
    Estimate,
    estimate_lead,
    estimate_mean,
)
from spectralreg.evaluation.methods import apply_method
from spectralreg.evaluation.metrics import mse, ssim
from spectralreg.evaluation.scores import MODEL_NAME, TV_NAME, Comparison, Score
from spectralreg.learning.pairs import iterate_pairs
from spectralreg.models.base import Baseline, Reconstructor, check_model
from spectralreg.noise.base import Noise, check_noise


def compare(
    key: PRNGKeyArray,
    model: Reconstructor,
    images: Shaped[ArrayLike, " ..."] | Iterable[Shaped[ArrayLike, " ..."]],
    noise: Noise | None = None,
    *,
    methods: Mapping[str, Callable[[Any], Any]] | None = None,
    data: Shaped[ArrayLike, " ..."] | Iterable[Shaped[ArrayLike, " ..."]] | None = None,
    oversampling: int = 1,
    data_range: float | None = None,
    tv_count: int | None = None,
) -> Comparison:
    """Score `model` and its baselines on test images, by MSE, PSNR and SSIM.

    The baselines of a `SpectralModel` are the four families, Tikhonov, truncated SVD, Landweber
    and, for CT, FBP. Those of a `WindowModel` are the standard windows. Each baseline uses the
    parameter that minimizes its error on the training set of `model`, and each filter uses
    `model.means`. Total variation is compared too, with its α cross-validated on the test images.

    Args:
        key: the random key for the noise. All methods receive the same noisy data.
        model: a model from `learn`.
        images: test images of shape (*batch, *image_shape), or an iterable of such batches.
        noise: the noise model. The default is `model.noise`, or no added noise if `data` is given.
        methods: additional methods by name, such as a network. Each maps a NumPy array of
            shape (count, *data_shape) to images of shape (count, *image_shape). One that is named
            "TV" replaces the built-in one.
        data: the measurement of each image, in the same batches. By default it is simulated.
        oversampling: for CT, the ratio of the resolution of `images` to the model's, as in `learn`.
        data_range: the range of values for PSNR and SSIM. The default is the maximum of `images`
            minus the minimum, which requires `images` to be an array.
        tv_count: the number of evenly spread images that TV runs on, or 0 to omit it. The default
            is as many as have 65,536 pixels in total, and at least 2.

    Returns:
        The scores of all methods.

    Raises:
        TypeError: if `model`, `noise` or `methods` has the wrong type.
        ValueError: if `images` is empty, an input or a method's output is not finite or of the
            wrong shape, a name in `methods` is taken, or `data_range` is missing for an iterable.

    Examples:
        >>> train, test = np.random.default_rng(0).normal(size=(2, 200, 8))
        >>> model = sr.learn(sr.diagonal(1 / np.arange(1.0, 9)), train, sr.WhiteNoise(0.1))
        >>> scores = sr.compare(jax.random.key(0), model, test).scores
        >>> scores["this model"].mse.mean < scores["truncated SVD"].mse.mean
        True
    """
    check_model(model)
    require_concrete("compare", model=model, images=images, noise=noise, data=data)
    if data is None:
        noise = noise or model.noise
        check_noise(noise)
    value_range = (
        _infer_data_range(images)
        if data_range is None
        else float(as_positive_scalar(data_range, "data_range"))
    )
    operator, baselines = model.operator, _collect_methods(model, methods or {})
    score_batch = partial(
        _score_batch, data_range=value_range, dimensions=len(operator.image_shape)
    )
    if tv_count is None:
        tv_count = total_variation.get_default_image_count(operator.image_shape)
    subset = _EvenSubset(
        0 if TV_NAME in baselines else tv_count and as_positive_integer(tv_count, "tv_count")
    )

    batch_scores, examples = [], None
    pairs = iterate_pairs(operator, images, data, oversampling)
    for index, (truth, data_batch) in enumerate(pairs):
        data_batch = operator(truth) if data_batch is None else data_batch
        if noise is not None:
            data_batch = noise.corrupt(jax.random.fold_in(key, index), data_batch)
        outputs = [score_batch(row.method(data_batch), truth) for row in baselines.values()]
        batch_scores.append(np.array([scores for scores, _ in outputs], float))
        examples = examples or jax.device_get(
            (truth[0], data_batch[0], [image for _, image in outputs])
        )
        subset.add_batch(truth, data_batch)
    if examples is None:
        raise ValueError(
            "images must not be empty, got no images. An iterator can be read only once."
        )

    table = np.concatenate(batch_scores, axis=-1)
    model_errors, rows = table[0, 0], zip(baselines.items(), table, examples[2], strict=True)
    scores = {
        name: _summarize_scores(values, model_errors, value_range, row.setting, image)
        for (name, row), values, image in rows
    }
    if subset.size:
        indices, truth, data_batch = subset.get_items()
        estimates, baselines[TV_NAME] = total_variation.cross_validate_tv(model, truth, data_batch)
        values, image = jax.device_get(score_batch(estimates, truth))
        scores[TV_NAME] = _summarize_scores(
            values.astype(float),
            model_errors[indices],
            value_range,
            baselines[TV_NAME].setting,
            image,
        )
    return Comparison(scores, table.shape[-1], value_range, examples[0], examples[1], baselines)


class _EvenSubset:
    """Up to `size` evenly spread pairs from a stream of unknown length, in bounded memory."""

    def __init__(self, size: int) -> None:
        self.size, self._count, self._stride, self._items = size, 0, 1, []

    def add_batch(self, images: Array, data: Array) -> None:
        if not self.size:
            return
        for pair in zip(np.asarray(images), np.asarray(data), strict=True):
            if self._count % self._stride == 0:
                self._items.append((self._count, *map(np.copy, pair)))
            if len(self._items) > 4 * self.size:
                self._items, self._stride = self._items[::2], 2 * self._stride
            self._count += 1

    def get_items(self) -> tuple[np.ndarray, ...]:
        """Return the indices in the stream, which start at 0, the images and the data."""
        count = min(self.size, len(self._items))
        items = (self._items[rank * len(self._items) // count] for rank in range(count))
        return tuple(map(np.stack, zip(*items, strict=True)))


def _collect_methods(
    model: Reconstructor, methods: Mapping[str, Callable[[Any], Any]]
) -> dict[str, Baseline]:
    if not isinstance(methods, Mapping) or not all(map(callable, methods.values())):
        raise TypeError(
            f'methods must map names to callables, as in {{"mine": function}}, got {methods!r:.80}.'
        )
    collected = {MODEL_NAME: Baseline(model, is_illustrated=True)} | model.get_baselines()
    shape = model.operator.image_shape
    for name, method in methods.items():
        if name in collected:
            raise ValueError(f"The key {name!r} of methods is the name of a baseline. Rename it.")

        def run_method(data: Array, method: Callable = method, name: str = name) -> Array:
            return apply_method(method, data, (len(data), *shape), f"methods[{name!r}]")

        collected[name] = Baseline(run_method, "as given", is_illustrated=True)
    return collected


@partial(jax.jit, static_argnames="dimensions")
def _score_batch(
    estimate: Array, truth: Array, data_range: float, dimensions: int
) -> tuple[Array, Array]:
    errors = mse(estimate, truth, axis=tuple(range(-dimensions, 0)))
    similarities = ssim(estimate, truth, data_range, dimensions=dimensions)
    return jnp.stack([errors, similarities]), estimate[0]


def _summarize_scores(
    values: np.ndarray,
    model_errors: np.ndarray,
    data_range: float,
    setting: str,
    example: np.ndarray,
) -> Score:
    errors, similarities = values
    mse_estimate, psnr_estimate = estimate_mean(errors), Estimate(math.inf, math.nan)
    if mse_estimate.mean:
        psnr_error = DECIBELS_PER_LOG_UNIT * mse_estimate.error / mse_estimate.mean
        psnr_estimate = Estimate(10 * math.log10(data_range**2 / mse_estimate.mean), psnr_error)
    estimates = mse_estimate, psnr_estimate, estimate_mean(similarities)
    return Score(*estimates, setting, example, len(errors), estimate_lead(model_errors, errors))


def _infer_data_range(images: Any) -> float:
    if not hasattr(images, "shape"):
        raise ValueError(
            f"data_range is required unless images is an array, got {type(images).__name__}."
        )
    values = np.asarray(images)
    if not values.size:
        raise ValueError(f"images must not be empty, got no images in shape {values.shape}.")
    values = abs(values) if np.iscomplexobj(values) else values
    return float(values.max()) - float(values.min()) or abs(float(values.max())) or 1.0
