"""The validated training inputs of `learn`."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from spectralreg._checks import require_memory
from spectralreg.learning.pairs import iterate_pairs
from spectralreg.noise.base import Noise, check_noise
from spectralreg.operators.linear_map import LinearMap

type Pairs = Iterable[tuple[Array, Array | None]]


@dataclass(frozen=True)
class TrainingSet:
    """The arguments of `learn` that describe images, data and noise."""

    images: Any
    data: Any
    noise: Noise | None
    oversampling: int
    subtract_mean: bool
    smoothing: float

    def __post_init__(self) -> None:
        if not 0 <= self.smoothing < 1:
            raise ValueError(f"smoothing must be in [0, 1), such as 0.05, got {self.smoothing!r}.")
        if self.noise is not None or self.data is None:
            check_noise(self.noise)
        if self.images is None and (
            self.data is None or self.subtract_mean or self.oversampling != 1
        ):
            raise ValueError(
                "images=None requires data, subtract_mean=False and oversampling=1, got "
                f"data={type(self.data).__name__}, subtract_mean={self.subtract_mean} and "
                f"oversampling={self.oversampling}."
            )

    def iterate_pairs(self, operator: LinearMap) -> Pairs:
        """Yield batches `(images, data)`. `data` is None if it equals Ku."""
        return iterate_pairs(operator, self.images, self.data, self.oversampling)

    def add_noise(self, operator: LinearMap, pairs: Pairs) -> Iterator[tuple[Array, Array]]:
        """Yield `pairs` with explicit data, corrupted by one fixed realization of `noise`."""
        for index, (images, data) in enumerate(pairs):
            data = operator(images) if data is None else data
            yield (
                images,
                data if self.noise is None else self.noise.corrupt(jax.random.key(index), data),
            )

    def join_samples(self, batches: list[tuple[Array, Array]]) -> list[Array]:
        """Return the coefficients x and e of all `batches`, centered if `subtract_mean`."""
        if self.smoothing:
            raise ValueError(
                f"smoothing={self.smoothing} averages second moments, which do not determine this "
                'family\'s loss. Use smoothing=0, or a method other than "gradient-descent".'
            )
        samples = [jnp.concatenate(parts) for parts in zip(*batches, strict=True)]
        return [part - part.mean(axis=0) for part in samples] if self.subtract_mean else samples


def store_pairs(pairs: Pairs) -> list[tuple[Array, Array | None]]:
    """Return all `pairs` as a list, if they fit in memory together with their coefficients."""
    stored, byte_count = [], 0
    for pair in pairs:
        byte_count += sum(array.nbytes for array in jax.tree.leaves(pair))
        job = 'method="gradient-descent" on this family stores all images, which'
        require_memory(8 * byte_count, job, "Use fewer images, or declare second_moments_suffice.")
        stored.append(pair)
    return stored
