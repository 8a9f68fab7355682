"""The orientation tag of TIFF and Exif, which says where the first row and column belong."""

import numpy as np

from spectralreg._checks import Shape

ORIENTATION_TAG = 274
# The steps through the stored rows and columns, before any transposition.
_STEPS = {2: (1, -1), 3: (-1, -1), 4: (-1, 1), 6: (-1, 1), 7: (-1, -1), 8: (1, -1)}
_TRANSPOSED = 5, 6, 7, 8


def orient_shape(shape: Shape, orientation: int) -> Shape:
    return (*shape[:-2], shape[-1], shape[-2]) if orientation in _TRANSPOSED else shape


def orient_image(image: np.ndarray, orientation: int) -> np.ndarray:
    """Return `image` with its top row and left column first, in the last two axes."""
    row_step, column_step = _STEPS.get(orientation, (1, 1))
    image = image[..., ::row_step, ::column_step]
    return image.swapaxes(-1, -2) if orientation in _TRANSPOSED else image
