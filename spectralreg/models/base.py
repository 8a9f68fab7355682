"""The interface of every learned linear reconstruction."""

import math
from abc import abstractmethod
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
from jax import Array
from jaxtyping import Inexact, Shaped

from spectralreg._checks import ArrayLike, Shape, as_array_with_trailing_shape
from spectralreg._devices import map_over_shards
from spectralreg._record import Record
from spectralreg.analysis.charts import Chart
from spectralreg.noise.base import Noise
from spectralreg.operators.linear_map import LinearMap


class Baseline(NamedTuple):
    """A method that `compare` scores beside a model.

    Attributes:
        method: a function from a batch of data to a batch of images.
        setting: its tuned parameters, as text.
        is_classical: whether these parameters are all that it learns from the training set.
        is_illustrated: whether the report shows its reconstruction.

    Examples:
        >>> operator = sr.diagonal(np.array([2.0, 1.0]))
        >>> baseline = sr.Baseline(operator.adjoint, is_classical=True)
        >>> print(baseline.method(np.ones((1, 2))))
        [[2. 1.]]
    """

    method: Callable[[Any], Any]
    setting: str = ""
    is_classical: bool = False
    is_illustrated: bool = False


class ReportSection(NamedTuple):
    """A section of the HTML report, which `Reconstructor.get_report_sections` returns.

    Attributes:
        title: the heading.
        text: one paragraph of plain text.
        charts: the charts, which are shown in one row.

    Examples:
        >>> print(sr.ReportSection("Gain", "The gain is constant.", charts=()).title)
        Gain
    """

    title: str
    text: str
    charts: tuple[Chart, ...]


class Adaptation(NamedTuple):
    """The result of `Reconstructor.estimate_adaptation`.

    Attributes:
        model: the adapted model.
        scale: the amplitude of the images in the data, relative to the training images.
        noise_factor: the standard deviation of the noise in the data, relative to training.
        is_significant: whether the data differ from the training data. If not, both factors are 1
            and `model` is the original.

    Examples:
        >>> model = sr.learn(sr.diagonal(np.array([2.0, 1.0])), np.ones(2), sr.WhiteNoise(1.0))
        >>> print(f"{model.estimate_adaptation(1000 * np.sqrt([5.0, 2.0])).scale:.0e}")
        1e+03
    """

    model: Reconstructor
    scale: float = 1.0
    noise_factor: float = 1.0
    is_significant: bool = False


class Reconstructor(Record):
    """A learned affine reconstruction. Call it on data, with any batch axes.

    This class is abstract. Each kind of model supplies its own baselines for `compare`, its
    uncertainty, and its sections of the report.

    Attributes:
        operator: the map whose data it reconstructs.
        noise: the noise model that it was trained with, or None.
        intensity_offset: what the commands add to its images, such as −1000 for CT in Hounsfield
            units. Calling the model does not add it.

    Examples:
        >>> model = sr.learn(sr.diagonal(np.array([2.0, 1.0])), np.ones(2), sr.WhiteNoise(1.0))
        >>> isinstance(model, sr.Reconstructor)
        True
        >>> print(np.asarray(model(np.array([5.0, 2.0]))).round(3))
        [2. 1.]
    """

    operator: LinearMap
    noise: Noise | None = eqx.field(default=None, kw_only=True)
    intensity_offset: float = eqx.field(default=0.0, static=True, kw_only=True)

    def __call__(self, data: Shaped[ArrayLike, " ..."]) -> Inexact[Array, " ..."]:
        """Reconstruct images from `data`.

        Args:
            data: measurements of shape (*batch, *data_shape).

        Returns:
            Images of shape (*batch, *image_shape).

        Raises:
            ValueError: if `data` is not finite or of the wrong shape.
        """
        shape = self.operator.data_shape
        data = as_array_with_trailing_shape(data, shape, "data")
        return map_over_shards(_call_model, self, data, len(shape))

    def adapt_to(
        self, data: Shaped[ArrayLike, " ..."] | Iterable[Shaped[ArrayLike, " ..."]]
    ) -> Reconstructor:
        """Return the model with its filter recomputed for the noise level and scale of `data`.

        Args:
            data: measurements of shape (*batch, *data_shape), or an iterable of such batches. One
                measurement suffices.

        Returns:
            A model of the same kind, or this model if `data` are like its training data.

        Raises:
            TypeError: under `jit`, `vmap` or `grad`.
            ValueError: if `data` is zero, not finite or of the wrong shape, or if no image and
                noise explain it.
        """
        return self.estimate_adaptation(data).model

    def estimate_adaptation(
        self, data: Shaped[ArrayLike, " ..."] | Iterable[Shaped[ArrayLike, " ..."]]
    ) -> Adaptation:
        """Return the model of `adapt_to`, with the scale and the noise level that it found.

        The default changes nothing, because only a model with spectra can compare `data` to them.
        """
        return Adaptation(self)

    @abstractmethod
    def _reconstruct(self, data: Array) -> Array:
        """Return the images for validated `data`, with any batch axes. It is compiled."""

    @abstractmethod
    def get_baselines(self) -> dict[str, Baseline]:
        """Return the baselines for `compare` by name, tuned on the training set."""

    @abstractmethod
    def get_report_sections(self, data: Shaped[ArrayLike, " ..."]) -> list[ReportSection]:
        """Return the model's sections of the report. `data` is one test measurement."""

    @abstractmethod
    def get_findings(self) -> dict[str, str]:
        """Return the theoretical properties of this model as sentences, keyed by topic."""

    @abstractmethod
    def _compute_pixel_variance(self) -> Array:
        """Return the expected squared error of each pixel. It is compiled."""

    def _estimate_image_noise(self) -> float:
        """Return the RMS of the noise that passes into a pixel, or infinity if it is unknown."""
        return math.inf

    def _sample_errors(self, key: Array, shape: Shape, dtype: jnp.dtype) -> Array:
        """Return random reconstruction errors of `shape`. It is compiled."""
        raise TypeError(
            f"model must have a posterior, got a {type(self).__name__}. "
            "Learn it on an operator with an SVD, such as radon(geometry)."
        )

    def _apply_linear_part(self, data: Array) -> Array:
        """Return the reconstruction of `data` without the model's constant term."""
        return jax.jvp(self, (jnp.zeros_like(data),), (data,))[1]


def _call_model(model: Reconstructor, data: Array) -> Array:
    return model._reconstruct(data)


def check_model(model: object) -> None:
    if not isinstance(model, Reconstructor):
        raise TypeError(f"model must be a Reconstructor from learn, got {type(model).__name__}.")
