"""The report's images, as data URIs."""

import base64
from collections.abc import Sequence
from io import BytesIO

import matplotlib.style
import numpy as np
from matplotlib.figure import Figure

from spectralreg.analysis.charts import Chart
from spectralreg.evaluation.scores import Comparison
from spectralreg.models.base import Reconstructor
from spectralreg.models.uncertainty import pixel_deviation
from spectralreg.plotting import JOURNAL, plot_image
from spectralreg.plotting.curves import plot_chart

STYLE = ["default", JOURNAL]


def render_charts(charts: Sequence[Chart]) -> str:
    """Return a PNG data URI of `charts` in one row."""
    with matplotlib.style.context(STYLE):
        figure = Figure((7.2, 2.9))
        axes = figure.subplots(1, len(charts), squeeze=False).flat
        for ax, chart in zip(axes, charts, strict=True):
            plot_chart(chart, ax=ax)
        return encode_data_uri(figure)


def render_samples(model: Reconstructor, comparison: Comparison) -> str:
    """Return a PNG data URI of the first test image, its reconstructions and `pixel_deviation`."""
    truth = comparison.truth
    magnitude = abs(truth) if np.iscomplexobj(truth) else truth
    limits = (magnitude.min(), magnitude.max()) if np.ptp(magnitude) and truth.ndim > 1 else None
    names = [name for name, baseline in comparison.methods.items() if baseline.is_illustrated]
    images = {"truth": truth} | {name: comparison.scores[name].example for name in names}
    deviation = np.asarray(pixel_deviation(model))

    with matplotlib.style.context(STYLE):
        row_count = len(images) // 3 + 1
        figure = Figure((7.2, 2.3 * row_count))
        axes = [figure.add_subplot(row_count, 3, index + 1) for index in range(len(images) + 1)]
        for ax, (name, image) in zip(axes, images.items(), strict=False):
            plot_image(image, name, limits=limits, ax=ax)
        title, limits = "this model's error bar (one deviation)", (0, 1.05 * deviation.max() or 1)
        plot_image(deviation, title, limits=limits, ax=axes[-1])
        for ax in (axes[min(len(images), 3) - 1], axes[-1]):
            if ax.images:
                figure.colorbar(ax.images[0], ax=ax, shrink=0.85)
        return encode_data_uri(figure)


def encode_data_uri(figure: Figure) -> str:
    buffer = BytesIO()
    figure.savefig(buffer, format="png", metadata={"Software": None})
    return f"data:image/png;base64,{base64.b64encode(buffer.getvalue()).decode()}"
