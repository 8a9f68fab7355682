"""The figure modules by name, and the writer of their files."""

import json
from pathlib import Path
from types import ModuleType

import matplotlib.style

from spectralreg.figures import (
    convergence,
    filter_network,
    filters,
    full_size,
    generalization,
    learned_fbp,
    mismatch,
    oversmoothing,
    range_condition,
    raw_scan,
    reconstructions,
    resolution,
    statistics,
    training_data,
)
from spectralreg.figures.result import Result
from spectralreg.plotting import JOURNAL

FIGURES: dict[str, ModuleType] = {
    "filters": filters,
    "training-data": training_data,
    "statistics": statistics,
    "oversmoothing": oversmoothing,
    "reconstructions": reconstructions,
    "range-condition": range_condition,
    "convergence": convergence,
    "generalization": generalization,
    "resolution": resolution,
    "mismatch": mismatch,
    "filter-network": filter_network,
    "learned-fbp": learned_fbp,
    "full-size": full_size,
    "raw-scan": raw_scan,
}
IMAGE_INDEPENDENT_FIGURES = (
    *("filters", "convergence", "resolution", "mismatch"),
    *("filter-network", "full-size", "raw-scan"),
)


def write_figure(name: str, result: Result, output_directory: Path) -> None:
    """Write NAME.png, NAME.pdf and NAME.json into `output_directory`."""
    (output_directory / f"{name}.json").write_text(json.dumps(result.to_json()) + "\n")
    with matplotlib.style.context(["default", JOURNAL]):
        figure = FIGURES[name].draw_figure(result)
        figure.savefig(output_directory / f"{name}.png")
        # The PDF reuses the layout of the PNG. Omitting the date makes the file reproducible.
        figure.set_layout_engine("none")
        figure.savefig(output_directory / f"{name}.pdf", metadata={"CreationDate": None})
