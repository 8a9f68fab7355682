"""Render the report."""

from typing import Any

import jinja2

from spectralreg.evaluation.scores import MODEL_NAME, TV_NAME, Comparison, Score
from spectralreg.models.base import Reconstructor
from spectralreg.report.images import render_charts, render_samples


def render_report(model: Reconstructor, comparison: Comparison, name: str, test_set: str) -> str:
    """Return the HTML page. `name` and `test_set` are plain text."""
    sections = model.get_report_sections(comparison.data)
    return render_template(
        "model.html",
        name=name,
        test_set=test_set,
        operator=model.operator,
        summary=_summarize_comparison(comparison),
        table=comparison._repr_html_(),
        samples=render_samples(model, comparison),
        sections=[
            (section, section.charts and render_charts(section.charts)) for section in sections
        ],
        findings=model.get_findings(),
    )


def render_template(template: str, /, **values: Any) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("spectralreg.report", "templates"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
    )
    return environment.get_template(template).render(values)


def _summarize_comparison(comparison: Comparison) -> str:
    scores = comparison.scores
    sentences = [f"The model reaches {scores[MODEL_NAME].psnr.mean:.2f} dB."]
    if names := [name for name, baseline in comparison.methods.items() if baseline.is_classical]:
        name = min(names, key=lambda name: scores[name].mse.mean)
        sentences.append(_describe_lead(scores[name], f"the best classical linear method, {name}"))
    if TV_NAME in scores:
        sentences.append(_describe_lead(scores[TV_NAME], "total variation"))
    return " ".join(sentences)


def _describe_lead(score: Score, method: str) -> str:
    if score.lead is None:
        images = f"{score.image_count:,} image" + "s" * (score.image_count > 1)
        return f"A test on {images} does not distinguish it from {method}."
    relation = "better" if score.lead.mean > 0 else "worse"
    return f"It is {abs(score.lead.mean):.2f} dB {relation} than {method}."
