"""One self-contained HTML page of figures, DET curves and score histograms."""

import html
import io

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy.special import ndtri

from edgesv.arrays import Array
from edgesv.evaluation.metrics import Curve
from edgesv.evaluation.summary import Evaluation
from edgesv.evaluation.tables import comparison_rows, sentences, table_rows

DET_TICKS = np.array([0.1, 0.5, 1, 2, 5, 10, 20, 40, 60])
STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; max-width: 64em; margin: 2em auto; padding: 0 1em; color: #222 }
table { border-collapse: collapse } td, th { padding: .25em .9em; text-align: right; border-bottom: 1px solid #ddd }
td:first-child { text-align: left } svg { width: 100%; height: auto; margin-top: 1em } h1 { overflow-wrap: anywhere }
"""


def draw_det(axes: Axes, scores: dict[str, Array], targets: Array) -> None:
    for name, values in scores.items():
        curve = Curve.of(values, targets)
        x, y = (ndtri(np.clip(rates, 1e-5, 1 - 1e-5)) for rates in (curve.false_accepts, curve.misses))
        style = {"color": "black", "linewidth": 2} if name == "fused" else {"linewidth": 1.2}
        axes.plot(x, y, label=f"{name} (EER {curve.eer():.1f}%)", **style)  # type: ignore[arg-type]
    places, labels = ndtri(DET_TICKS / 100), [f"{tick:g}" for tick in DET_TICKS]
    axes.set_xticks(places, labels)
    axes.set_yticks(places, labels)
    axes.set(xlim=places[[0, -1]], ylim=places[[0, -1]], xlabel="False accepts (%)", ylabel="Misses (%)", aspect=1)
    axes.grid(alpha=0.3)
    axes.legend(loc="upper right")


def _draw_histograms(axes: Axes, evaluation: Evaluation) -> None:
    edges = np.histogram_bin_edges(evaluation.scores, 50).tolist()
    for label, side in (("impostors", ~evaluation.targets), ("targets", evaluation.targets)):
        axes.hist(evaluation.scores[side], edges, density=True, alpha=0.6, label=label)
    axes.axvline(evaluation.figures["threshold"], color="black", linestyle="--", label="threshold")
    axes.set(xlabel="Log-likelihood ratio", ylabel="Density")
    axes.legend()


def _table(rows: list[list[str]]) -> str:
    lines = [
        "<tr>" + "".join(f"<{tag}>{html.escape(cell)}</{tag}>" for cell in row) + "</tr>"
        for index, row in enumerate(rows)
        for tag in ["td" if index else "th"]
    ]
    return f"<table>{''.join(lines)}</table>"


def _section(evaluation: Evaluation) -> str:
    figure, drawing = Figure(figsize=(11, 5), layout="constrained"), io.StringIO()
    draw_det(figure.add_subplot(121), {**evaluation.by_system, "fused": evaluation.scores}, evaluation.targets)
    _draw_histograms(figure.add_subplot(122), evaluation)
    figure.savefig(drawing, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
    text = "<br>".join(map(html.escape, sentences(evaluation.figures)))
    svg = drawing.getvalue()
    return f"<section><p>{text}</p>{_table(table_rows(evaluation.figures))}{svg[svg.index('<svg') :]}</section>"


def report_page(title: str, evaluations: list[Evaluation]) -> str:
    compared = [_table(comparison_rows([each.figures for each in evaluations]))] if len(evaluations) > 1 else []
    parts = [*compared, *map(_section, evaluations)]
    return (
        f'<!doctype html><html lang="en"><meta charset="utf-8"><title>{html.escape(title)}</title>'
        f"<style>{STYLE}</style><h1>{html.escape(title)}</h1>{'<hr>'.join(parts)}</html>\n"
    )
