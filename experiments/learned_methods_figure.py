"""Plot the results that `learned_methods.py` stored, and print them as a Markdown table.

python experiments/learned_methods_figure.py
"""

import json
from pathlib import Path

import matplotlib.style
import numpy as np
from matplotlib.figure import Figure

from spectralreg.plotting import JOURNAL

OUTPUT_STEM = Path(__file__).parents[1] / "paper_figures" / "learned-methods"
THEORY, METHODS = json.loads(OUTPUT_STEM.with_suffix(".json").read_text()).values()
GROUPS = {
    "classical": ["FBP", "spectral filter", "TV"],
    "U-Nets and unrolling": ["U-Net", "learned primal-dual", "plug-and-play"],
    "learned regularizers": list(METHODS)[-4:],
}


def get_curves(row: dict) -> list[np.ndarray]:
    power_ratio = np.divide(row["reconstructed_power"], row["power"])
    return [row["filter_factors"], power_ratio, row.get("unexplained_per_mode", 0 * power_ratio)]


def draw_figure() -> Figure:
    figure = Figure(figsize=(7.2, 6.0))
    axes = figure.subplots(3, 3, sharex=True, sharey="row")
    for column, letter, (title, names) in zip(axes.T, "abc", GROUPS.items(), strict=True):
        for ax, predicted in zip(column, get_curves(THEORY), strict=True):
            ax.plot(THEORY["modes"], predicted, color="0.75", linewidth=3.5, label="theory")
        for name in names:
            for ax, measured in zip(column, get_curves(METHODS[name]), strict=True):
                ax.plot(THEORY["modes"], measured, linewidth=0.9, label=name)
        column[0].set_title(f"({letter}) {title}", loc="left")
        column[2].legend(loc="upper left")
        column[2].set(xscale="log", xlabel="mode $n$", xlim=(10, None))
    labels = (
        "effective filter factor $\\sigma g$",
        "power kept, $\\tilde\\Pi / \\Pi$",
        "share that no filter explains",
    )
    for ax, label in zip(axes[:, 0], labels, strict=True):
        ax.set_ylabel(label)
    return figure


def format_table() -> str:
    lines = [
        "| method | PSNR (dB) | SSIM | parameters | ms per image | null-space error |",
        "|---|--:|--:|--:|--:|--:|",
    ]
    for name, row in METHODS.items():
        scores = "{:.2f} ± {:.2f} | {:.3f} ± {:.3f}".format(*row["psnr"], *row["ssim"])
        milliseconds = float(f"{1000 * row['seconds']:.2g}")
        costs = f"{row['parameters']:,} | {milliseconds:g}"
        lines.append(f"| {name} | {scores} | {costs} | {row['null_error']:.2f} |")
    return "\n".join(lines)


if __name__ == "__main__":
    with matplotlib.style.context(JOURNAL):
        figure = draw_figure()
        figure.savefig(OUTPUT_STEM.with_suffix(".png"))
        figure.savefig(OUTPUT_STEM.with_suffix(".pdf"), metadata={"CreationDate": None})
    print(format_table())
