"""`spectralreg reproduce`."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import jax
from rich import box
from rich.table import Column, Table
from rich.text import Text

from spectralreg._checks import validate_choice
from spectralreg.commands.inputs import Source, read_image_stack
from spectralreg.commands.paths import check_output_paths
from spectralreg.commands.terminal import make_console, show_progress
from spectralreg.figures.experiment import Experiment
from spectralreg.figures.registry import FIGURES, IMAGE_INDEPENDENT_FIGURES, write_figure
from spectralreg.figures.result import Claim, Result


def reproduce_figures(
    names: Sequence[str] = (),
    *,
    out: Source | None = None,
    images: Source | None = None,
    full: bool = False,
    stack_axis: str | None = None,
) -> bool:
    """Write the paper figures and check their claims, as `spectralreg reproduce` does.

    It computes in float64 at any JAX precision, as the tolerances of the claims require.

    Args:
        names: the figures to write, as in `spectralreg reproduce --help`. The default is all, or
            with `images` all that depend on them.
        out: the output directory. The default is `paper_figures`, or `figures` with `images`.
        images: a file or directory of images on which to repeat the CT figures, or FILE:KEY.
        full: whether to run more trials, on more modes.
        stack_axis: "first" or "last", the axis that indexes `images`.

    Returns:
        Whether every claim holds. Each figure is written as NAME.png, NAME.pdf and NAME.json.

    Raises:
        ValueError: if a name is unknown, or if `images` is not a finite, real, nonconstant stack of
            at least 5 images of at least 8×8 pixels.
        OSError: if `images` does not exist or `out` is not writable.

    Examples:
        >>> np.save("images.npy", np.random.default_rng(0).random((5, 8, 8)))
        >>> all_hold = commands.reproduce_figures(["training-data"], images="images.npy")
        The 5 images are mapped from ...
        3 of 3 claims hold. The figures are in figures.
    """
    has_custom_images = images is not None
    names = [validate_choice(name, FIGURES, "figure") for name in dict.fromkeys(names)]
    names = names or [
        name for name in FIGURES if not (has_custom_images and name in IMAGE_INDEPENDENT_FIGURES)
    ]
    experiment = published_experiment = Experiment(full=full)
    output_directory = Path(out or ("figures" if has_custom_images else "paper_figures"))
    if images is not None:
        experiment = Experiment(read_image_stack(images, stack_axis), full=full)
    output_directory.mkdir(parents=True, exist_ok=True)
    for name in names:
        for suffix in ("png", "pdf", "json"):
            check_output_paths({"--out": (output_directory / f"{name}.{suffix}", ())}, [images])

    console, claims = make_console(), {}
    if has_custom_images:
        console.print(experiment.preprocessing_summary)
    # XLA releases the GIL, so one figure is drawn while the next is computed.
    executor = ThreadPoolExecutor(1)
    try:
        experiments = (
            published_experiment if name in IMAGE_INDEPENDENT_FIGURES else experiment
            for name in names
        )
        results = executor.map(_compute_figure, names, experiments)
        for index, name in enumerate(names, start=1):
            with show_progress(f"{index}/{len(names)} {name}"):
                result = next(results)
                with jax.enable_x64():
                    write_figure(name, result, output_directory)
            claims[name] = result.claims
    finally:
        executor.shutdown(wait=False, cancel_futures=True)
    verdicts = [claim.is_satisfied for group in claims.values() for claim in group]
    console.print(_make_claim_table(claims))
    console.print(
        f"{sum(verdicts)} of {len(verdicts)} claims hold. The figures are in {output_directory}."
    )
    return all(verdicts)


@jax.enable_x64()
def _compute_figure(name: str, experiment: Experiment) -> Result:
    return FIGURES[name].compute_result(experiment)


def _make_claim_table(claims: dict[str, list[Claim]]) -> Table:
    value_columns = (
        Column(name, justify="right") for name in ("predicted", "measured", "tolerance")
    )
    table = Table("claim", *value_columns, "verdict", box=box.SIMPLE_HEAD, collapse_padding=True)
    for name, group in claims.items():
        table.add_row(Text(name, "bold"))
        for claim in group:
            table.add_row(
                f"  {claim.statement}",
                ("< " if claim.relation == "<" else "") + _format_value(claim.predicted, 5),
                _format_value(claim.measured, 5),
                _format_value(claim.tolerance, 2) if claim.tolerance else "",
                Text("pass", "green") if claim.is_satisfied else Text("FAIL", "bold red"),
            )
    return table


def _format_value(value: Any, digits: int) -> str:
    return value if isinstance(value, str) else f"{float(value):.{digits}g}"
