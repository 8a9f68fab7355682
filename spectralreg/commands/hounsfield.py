"""CT images in Hounsfield units, which are converted so that air is zero."""

import numpy as np

import spectralreg as sr
from spectralreg.commands.inputs import Source
from spectralreg.commands.terminal import make_console
from spectralreg.io import metadata
from spectralreg.io.reading import parse_source
from spectralreg.io.stack import Stack

AIR = -1000.0
# Anatomy changes the amplitude of the data by less than this factor, and other units by more.
_MAX_SCALE = 20


def is_hounsfield(source: Source, images: Stack) -> bool:
    """Return whether `images` are in these units by their file, or by a peak of air at −1000."""
    if metadata.is_hounsfield(*parse_source(source)):
        return True
    values = images.read_sample(16)
    if values.dtype.kind not in "if":
        return False
    # Padding outside the field of view is lower than all of these bins.
    below_air, air, _, denser = np.histogram(values, [-1400, -1150, -850, -500, np.inf])[0]
    return bool(air > max(0.01 * values.size, 10 * below_air) and denser)


def shift_air_to_zero(images: Stack) -> Stack:
    make_console().print("IMAGES are in Hounsfield units, and are shifted so that air is zero.")
    return images.map_items(lambda items: np.maximum(items.astype(float) - AIR, 0))


def shift_sinograms(operator: sr.LinearMap, data: Stack, name: str) -> Stack:
    """Return `data` as measured from air at zero, if they are projections of Hounsfield units."""
    if data.dtype.kind not in "if" or (mean := data.read_sample(8).mean(dtype=float)) >= 0:
        return data
    air_sinogram = np.asarray(operator(np.full(operator.image_shape, AIR)))
    # Noise alone can make the mean slightly negative.
    if mean > 0.02 * air_sinogram.mean():
        return data
    make_console().print(f"{name} has air projected as {AIR:g}, which is subtracted.")
    return data.map_items(lambda items: items - air_sinogram)


def select_offset(offset: float, scale: float, name: str) -> float:
    """Return `offset`, or 0 if the data `name` have other units, at `scale` times the amplitude."""
    if not offset or 1 / _MAX_SCALE < scale < _MAX_SCALE:
        return offset
    make_console().print(f"The images will have the units of {name}, and not Hounsfield units.")
    return 0.0
