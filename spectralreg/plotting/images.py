"""Images and sinograms."""

import numpy as np
from jaxtyping import Shaped
from matplotlib.axes import Axes

from spectralreg._checks import ArrayLike
from spectralreg.plotting.style import get_or_create_axes


def plot_image(
    image: Shaped[ArrayLike, " ..."],
    title: str = "",
    *,
    limits: tuple[float, float] | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Plot one image in grayscale, without interpolation.

    Args:
        image: an array with at least one axis. A complex image is shown as its magnitude, a volume
            as its middle slice, and a vector as a line plot.
        title: plain text above the image.
        limits: the values of black and white, or the y range for a vector. By default they follow
            the range of the plotted values.
        ax: the axes to draw on. By default a new figure is created.

    Returns:
        The axes.

    Raises:
        TypeError: if `image` is a scalar.

    Examples:
        >>> ax = plotting.plot_image(np.ones((5, 8, 6)), "middle slice", limits=(0.0, 2.0))
        >>> print(ax.images[0].get_size(), ax.images[0].get_clim())
        (8, 6) (0.0, 2.0)
    """
    ax = get_or_create_axes(ax)
    values = np.asarray(image)
    values = abs(values) if np.iscomplexobj(values) else values
    while values.ndim > 2:
        values = values[len(values) // 2]
    if values.ndim == 1:
        ax.plot(values)
        ax.set_ylim(limits)
    else:
        minimum, maximum = limits or (None, None)
        ax.imshow(values, cmap="gray", vmin=minimum, vmax=maximum, interpolation="none")
        ax.set(xticks=[], yticks=[], frame_on=False)
    ax.set_title(title, parse_math=False)
    return ax
