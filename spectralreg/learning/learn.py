"""The entry points for training: `learn` and `measure_spectra`."""

from collections.abc import Iterable
from functools import singledispatch
from typing import Any

import optax
from jaxtyping import Shaped

from spectralreg._checks import ArrayLike
from spectralreg.learning.filter_rule import FilterRule
from spectralreg.learning.spectral import learn_spectral_model, measure_training_set
from spectralreg.learning.training_set import TrainingSet
from spectralreg.learning.window import learn_window_model
from spectralreg.models.filtered import FilterModel
from spectralreg.noise.base import Noise
from spectralreg.operators.linear_map import LinearMap
from spectralreg.operators.operator import Operator, check_operator
from spectralreg.operators.tomography.projector import Projector
from spectralreg.theory.families.base import Family
from spectralreg.theory.families.supervised import Supervised
from spectralreg.theory.spectra import Spectra

_SUPERVISED = Supervised()


@singledispatch
def learn_model(operator: object, training: TrainingSet, rule: FilterRule) -> Any:
    """Learn the kind of model that is registered for the type of `operator`."""
    raise TypeError(
        f"operator must have an SVD or be a CT geometry, got {type(operator).__name__}. Use "
        "radon(geometry), from_matrix(matrix) or from_function(function, image_shape)."
    )


learn_model.register(Operator, learn_spectral_model)
learn_model.register(Projector, learn_window_model)


def learn(
    operator: LinearMap,
    images: Shaped[ArrayLike, " ..."] | Iterable[Shaped[ArrayLike, " ..."]] | None = None,
    noise: Noise | None = None,
    family: Family = _SUPERVISED,
    *,
    data: Shaped[ArrayLike, " ..."] | Iterable[Shaped[ArrayLike, " ..."]] | None = None,
    oversampling: int = 1,
    subtract_mean: bool = False,
    smoothing: float = 0.0,
    method: str | None = None,
    optimizer: optax.GradientTransformation | None = None,
    steps: int | None = None,
) -> FilterModel:
    """Learn the filter of `family` from images and noise, from pairs, or from noisy data alone.

    Args:
        operator: K, as an `Operator` with its SVD. For a `ParallelBeam` or a `FanBeam`, which
            has no SVD, the window of `fbp` is learned.
        images: clean images of shape (*batch, *image_shape), or an iterable of such batches. They
            are read once, in constant memory. If None, Π is the smooth function of the modes
            under which `data` are most likely.
        noise: the noise model. With both `images` and `data`, it is optional and adds to the noise
            that `data` already contains. With `images=None`, it is estimated by default.
        family: the training objective.
        data: the measurement of each image, in the same batches as `images`, or measurements alone.
        oversampling: for CT, the ratio of the resolution of `images` to that of `operator`. The
            data are simulated on the fine grid, so that the filter accounts for the discretization
            error. Use this for measured scans.
        subtract_mean: whether to learn and reconstruct deviations from the mean image.
        smoothing: the relative half-width in [0, 1) of a moving average: Π of mode n is averaged
            over the mode numbers n ± `smoothing`·n. 0.05 helps with very few images.
        method: "plug-in" evaluates the closed form on the measured spectra. "least-squares" also
            uses the correlation Γ of images and errors, which `data` and `oversampling` provide. By
            default the supervised family shrinks Γ by its sampling error, which interpolates
            continuously between these two. "gradient-descent" minimizes the family's loss with
            `fit`, on the coefficients of all images unless `family.second_moments_suffice`.
        optimizer: passed to `fit`, for `method="gradient-descent"`.
        steps: passed to `fit`, for `method="gradient-descent"`.

    Returns:
        A `SpectralModel` for an `Operator`, or a `WindowModel` for a CT geometry. `model(data)`
        returns the reconstruction.

    Raises:
        TypeError: if `operator`, `noise` or `family` has an unsupported type.
        ValueError: if `images` or `data` is empty, not finite or of the wrong shape, if the
            options are incompatible, if all `images` are constant, or if `noise` is to be
            estimated and `data` does not determine it.

    Examples:
        With σ = (2, 1), Π = 1 and Δ = 1, the supervised filter is σ/(σ² + 1).

        >>> operator = sr.diagonal(np.array([2.0, 1.0]))
        >>> images = np.array([[1.0, 1.0], [-1.0, 1.0]])
        >>> model = sr.learn(operator, images, sr.WhiteNoise(1.0))
        >>> print(np.asarray(model.filter).round(3))
        [0.4 0.5]
        >>> print(np.asarray(model(np.array([5.0, 2.0]))).round(3))
        [2. 1.]
    """
    rule = FilterRule(family, method, optimizer, steps)
    training = TrainingSet(images, data, noise, oversampling, subtract_mean, smoothing)
    return learn_model(operator, training, rule)


def measure_spectra(
    operator: Operator,
    images: Shaped[ArrayLike, " ..."] | Iterable[Shaped[ArrayLike, " ..."]],
    noise: Noise,
) -> Spectra:
    """Measure σ, Π and Δ of a training set, in one pass and constant memory.

    Π and Δ are pooled over repeated singular values, so they do not depend on the choice of basis.

    Args:
        operator: K, with its SVD.
        images: clean images of shape (*batch, *image_shape), or an iterable of such batches.
        noise: the noise model.

    Returns:
        The spectra, with the mean energy of `images` in the null space as `null_power`.

    Raises:
        TypeError: if `operator` or `noise` has an unsupported type.
        ValueError: if `images` is empty, not finite or of the wrong shape.

    Examples:
        >>> operator = sr.diagonal(np.array([2.0, 1.0]))
        >>> images = np.array([[3.0, 1.0], [-3.0, 1.0]])
        >>> spectra = sr.measure_spectra(operator, images, sr.WhiteNoise(0.5))
        >>> print(spectra.power, spectra.noise_power)
        [9. 1.] [0.25 0.25]
    """
    check_operator(operator)
    training = TrainingSet(images, None, noise, 1, False, 0.0)
    pairs = training.iterate_pairs(operator)
    return measure_training_set(operator, training, pairs, requires_contrast=False)[2]
