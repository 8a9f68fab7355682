"""The result of `compare`, and its table."""

import html
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from jaxtyping import Inexact

from spectralreg.evaluation.estimates import Estimate
from spectralreg.models.base import Baseline

MODEL_NAME, TV_NAME = "this model", "TV"


class Score(NamedTuple):
    """The results of one method.

    Attributes:
        mse: the mean squared error.
        psnr: the PSNR of the mean MSE, in dB.
        ssim: the structural similarity.
        setting: the tuned parameters, as text.
        example: the reconstruction of the first test image.
        image_count: the number of test images that it ran on.
        lead: the model's PSNR minus this method's on those images, or None unless a paired t-test
            at the 5% level supports a difference.
    """

    mse: Estimate
    psnr: Estimate
    ssim: Estimate
    setting: str
    example: Inexact[np.ndarray, "*image_shape"]
    image_count: int
    lead: Estimate | None


@dataclass(frozen=True, repr=False)
class Comparison:
    """The result of `compare`. Its `repr` is a table, in HTML in a notebook.

    Attributes:
        scores: each method's results by name: `mse`, `psnr` and `ssim`, each with a `mean` and a
            standard `error`, the tuned `setting`, and the reconstruction `example` of `truth`.
            `lead` is the model's lead in dB, or None if no paired test supports one. The
            model's name is "this model".
        count: the number of test images.
        data_range: the range of values that PSNR and SSIM use.
        truth: the first test image.
        data: the noisy measurement of `truth`.
        methods: the compared methods by name.
    """

    scores: dict[str, Score]
    count: int
    data_range: float
    truth: Inexact[np.ndarray, "*image_shape"]
    data: Inexact[np.ndarray, "*data_shape"]
    methods: dict[str, Baseline]

    def __repr__(self) -> str:
        rows = list(self._iterate_rows())
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines = ["  ".join(map(str.ljust, row, widths, strict=True)).rstrip() for row in rows]
        return "\n".join([lines[0], "-" * max(map(len, lines)), *lines[1:], self._format_caption()])

    def _repr_html_(self) -> str:
        def format_row(tag: str, cells: tuple[str, ...]) -> str:
            opening_tag = f'<{tag} style="text-align: left">'
            content = "".join(f"{opening_tag}{html.escape(cell)}</{tag}>" for cell in cells)
            return f"<tr>{content}</tr>"

        header, *rows = self._iterate_rows()
        return (
            f'<table><caption style="caption-side: bottom">{self._format_caption()}</caption>'
            f"<thead>{format_row('th', header)}</thead>"
            f"<tbody>{''.join(format_row('td', row) for row in rows)}</tbody></table>"
        )

    def _iterate_rows(self) -> Iterator[tuple[str, ...]]:
        yield "method", "MSE", "PSNR (dB)", "SSIM", "model's lead (dB)", "setting"
        for name, row in self.scores.items():
            numbers = f"{row.mse:.3e .1e}", f"{row.psnr:.2f .2f}", f"{row.ssim:.4f .4f}"
            lead = "" if name == MODEL_NAME else "not significant"
            subset = f", on {row.image_count:,} of the images" * (row.image_count < self.count)
            yield (
                name,
                *numbers,
                lead if row.lead is None else f"{row.lead:+.2f .2f}",
                row.setting + subset,
            )

    def _format_caption(self) -> str:
        return (
            f"Mean ± standard error over {self.count:,} images, with a data range of "
            f"{self.data_range:.4g}. The linear baselines are tuned on the training images. "
            "A lead needs a paired t-test at the 5% level."
        )
