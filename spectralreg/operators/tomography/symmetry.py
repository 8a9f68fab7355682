"""The symmetries common to a scan and its pixel grid, and the resulting block structure.

KᵀK commutes with each symmetry of the grid that maps the set of rays to itself. It is therefore
block diagonal in a basis adapted to the irreducible representations of their group.
"""

import math
from typing import NamedTuple

import numpy as np
import scipy.linalg

from spectralreg.operators.tomography.scanner import Scanner

_IDENTITY = np.eye(2, dtype=int)
_QUARTER_TURN = np.array([[0, -1], [1, 0]])
_MIRROR = np.array([[-1, 0], [0, 1]])
_DIAGONAL = np.array([[0, 1], [1, 0]])

# Generators of the subgroups of the square's symmetry group, by descending order.
_SUBGROUPS = (
    (-_IDENTITY, _MIRROR, _DIAGONAL),
    (-_IDENTITY, _MIRROR),
    (-_IDENTITY, _DIAGONAL),
    (-_IDENTITY, _QUARTER_TURN),
    *((element,) for element in (-_IDENTITY, _MIRROR, -_MIRROR, _DIAGONAL, -_DIAGONAL)),
    (),
)


class Sector(NamedTuple):
    """One block of KᵀK, which applies to `copies` sets of `width` rows of the transform."""

    copies: int
    width: int


class Symmetry(NamedTuple):
    """A group of G symmetries, acting on P orbits of pixels and on the rays.

    Attributes:
        pixels: (G, P), the index to which each symmetry maps the representative of each orbit.
        rays: (G, rays), the index to which each symmetry maps each ray.
        products: (G, G), the index of the product of two symmetries.
        transform: (G, G), the orthogonal matrix that splits the values on an orbit by `sectors`.
        sectors: the blocks of KᵀK, in the order of the rows of `transform`.
    """

    pixels: np.ndarray
    rays: np.ndarray
    products: np.ndarray
    transform: np.ndarray
    sectors: tuple[Sector, ...]


def count_repeats(pixels: np.ndarray) -> np.ndarray:
    """Return how often each orbit lists each of its pixels: more than once on a mirror line."""
    return (pixels == pixels[0]).sum(axis=0)


def encode_runs(indices: np.ndarray) -> np.ndarray:
    """Return (differences, run lengths) of `indices`, which within a view mostly step by ±1."""
    differences = np.diff(indices.ravel(), prepend=0)
    starts = np.flatnonzero(np.diff(differences, prepend=differences[0] + 1))
    lengths = np.diff(starts, append=len(differences))
    return np.stack([differences[starts], lengths]).astype(np.int32)


def decode_runs(runs: np.ndarray) -> np.ndarray:
    """Return the flat indices that `encode_runs` encoded."""
    return np.repeat(*np.asarray(runs)).cumsum(dtype=np.int32)


def find_symmetry_group(scanner: Scanner) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the largest group of symmetries of the grid that maps the set of rays to itself.

    The result holds its 2×2 matrices, and their permutations of the pixels and of the rays.
    """
    matcher = _RayMatcher(scanner)
    generators = next(
        group for group in _SUBGROUPS if all(matcher(element) is not None for element in group)
    )
    elements, rays = _IDENTITY[None], matcher.identity[None]
    for generator in generators:
        elements = np.concatenate([elements, generator @ elements])
        rays = np.concatenate([rays, np.asarray(matcher(generator))[rays]])

    height, width = scanner.image_shape
    centers = np.stack(scanner.locate_pixels(np.arange(height * width), float))
    pixels = np.array([1, -width]) @ elements @ centers + (height * width - 1) / 2
    return elements, np.rint(pixels).astype(np.int32), rays


def find_symmetry(scanner: Scanner) -> Symmetry:
    elements, pixels, rays = find_symmetry_group(scanner)
    is_product = elements[:, None, None] @ elements[None, :, None] == elements[None, None]
    products = is_product.all(axis=(-2, -1)).argmax(axis=-1)
    is_representative = pixels.min(axis=0) == pixels[0]
    transform, sectors = _compute_group_fourier_transform(elements, products)
    return Symmetry(pixels[:, is_representative], rays, products, transform, sectors)


def _compute_group_fourier_transform(
    elements: np.ndarray, products: np.ndarray
) -> tuple[np.ndarray, tuple[Sector, ...]]:
    """Return the real Fourier transform: sign characters first, then the 2-D representation."""
    group_order = len(elements)
    signs = scipy.linalg.hadamard(group_order)
    rows = [row for row in signs if np.array_equal(row[products], np.outer(row, row))]
    sectors = [Sector(copies=1, width=1)] * len(rows)
    # The complement of the characters transforms as a vector. With reflections its x and y parts
    # have the same block, and with rotations alone each part determines the other.
    copies = (group_order - len(rows)) // 2
    if copies:
        rows.extend(math.sqrt(2) * elements[:, :copies].reshape(group_order, -1).T)
        sectors.append(Sector(copies, width=2))
    return np.array(rows) / math.sqrt(group_order), tuple(sectors)


class _RayMatcher:
    """A callable from a symmetry of the grid to its permutation of the rays, or to None."""

    def __init__(self, scanner: Scanner) -> None:
        rays = scanner.get_rays(*np.indices(scanner.data_shape))
        self._is_square = scanner.image_shape[0] == scanner.image_shape[1]
        self._normal = np.stack(rays.normal).reshape(2, -1)
        self._offset = np.ravel(sum(rays.offset)) / max(scanner.image_shape)
        self.identity = np.arange(self._offset.size, dtype=np.int32)
        self._order, self._sorted_features = self._sort_rays(_IDENTITY)
        self._cache: dict[bytes, np.ndarray | None] = {}

    def __call__(self, element: np.ndarray) -> np.ndarray | None:
        if not (self._is_square or element[0, 0]):
            return None
        if element.tobytes() not in self._cache:
            order, features = self._sort_rays(element)
            permutation = np.empty_like(self.identity)
            permutation[order] = self._order
            is_match = np.allclose(features, self._sorted_features, rtol=0, atol=1e-13)
            self._cache[element.tobytes()] = permutation if is_match else None
        return self._cache[element.tobytes()]

    def _sort_rays(self, element: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        # These four features identify a line regardless of the sign of its normal. Sorting by an
        # irrational linear combination of them puts equal sets of lines into the same order.
        cos, sin = element @ self._normal
        features = np.stack([cos * cos, cos * sin, self._offset * cos, self._offset * sin], axis=1)
        order = np.argsort((features * np.log([2, 3, 5, 7])).sum(axis=1))
        return order, features[order]
