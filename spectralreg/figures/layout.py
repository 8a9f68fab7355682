"""The page layout and the labels that the figures share."""

from string import ascii_lowercase
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

_TEXT_WIDTH = 7.2


def create_panels(
    row_count: int, column_count: int, height: float, **options: Any
) -> tuple[Figure, Any]:
    """Return a figure of a journal's text width and `height` inches, and its grid of axes."""
    figure = Figure(figsize=(_TEXT_WIDTH, height))
    return figure, figure.subplots(row_count, column_count, **options)


def set_panel_titles(axes: list[Axes], titles: list[str]) -> None:
    for letter, ax, title in zip(ascii_lowercase, axes, titles, strict=False):
        ax.set_title(f"({letter}) {title}", loc="left")


def format_noise_level(level: float) -> str:
    return f"δ = {level:g}"
