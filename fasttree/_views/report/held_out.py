"""The report's sections on labelled rows: scores and charts."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ..._core.messages import show_rate
from ..._model.model import Model
from ..._model.row_sources import LabelledRows, RowSource, summarize
from ..._tables import Columns, note_of
from ..captions import weight_note
from ..display_options import Display
from ..node_predictions import class_names
from ..node_sums import NodeSums, as_listed, sum_part_by_node
from ..pictures.colour_scales import show_count
from ..scores import Outcomes, evaluate, score_table
from .charts import class_charts, value_charts
from .markup import note, number_column, section, table, text_column
from .svg import chart_html

_MOST_CLASSES = 12  # in a confusion matrix
_TITLES = {
    "accuracy": "Accuracy",
    "balanced_accuracy": "Balanced accuracy",
    "brier": "Brier score",
    "auc": "AUC",
    "gini": "Gini coefficient",
    "ks": "Kolmogorov-Smirnov",
    "cost": "Mean cost",
    "precision": "Precision for {}",
    "recall": "Recall for {}",
    "concordance": "Concordance",
    "r2": "R²",
    "rmse": "Root mean squared error",
    "mae": "Mean absolute error",
    "coverage": "Share at or below the prediction",
}
_RATES = "accuracy", "balanced_accuracy", "precision", "recall", "coverage"  # These are shown as percentages.


class HeldOutSections(NamedTuple):
    sections: list[str]
    by_node: NodeSums  # for the table of leaves


def _add_up(model: Model, listed: Model, rows: LabelledRows) -> list[Any]:
    """All that the report shows of some rows, but for quantiles, which take passes of their own."""
    return [sum_part_by_node(listed, rows), evaluate(model, rows)]


def held_out_sections(model: Model, rows: RowSource, display: Display) -> HeldOutSections:
    """`display.positive` is the class of interest, if any."""
    summary: Any = summarize(model, partial(_add_up, model, as_listed(model, display.max_leaves)), rows)
    (by_node, evaluation), counted = summary.sums, summary.counted
    found = score_table(model, evaluation, display.positive)
    given = f"On the {summary.n_rows:,} rows given{', with their weights' * summary.is_weighted}."
    scores = note(f"{given} The root alone predicts the same for all. {note_of(found)}".rstrip())
    figures = note(weight_note(model))
    for output, own in enumerate(evaluation):
        if isinstance(own, Outcomes):
            charts = class_charts(model, output, own, display.positive, counted)
            matrix = _confusion(model.view(class_names)[output], own, summary.unit)
        else:
            charts, matrix = value_charts(model, output, by_node, rows, counted), ""
        heading = f"<h3>Output {output}</h3>" * (model.n_outputs > 1)
        scores += (
            f'{heading}<div class="pair"><div>{_scores(model, found, output, display)}</div>{matrix}</div>'
        )
        drawn = "".join(f"<figure><h3>{chart.title}</h3>{chart_html(chart)}</figure>" for chart in charts)
        no_charts = note("There are no charts, since they need rows both with and without the class.")
        figures += heading + (f'<div class="charts">{drawn}</div>' if charts else no_charts)
    sections = [section("scores", "Held-out scores", scores), section("charts", "Held-out charts", figures)]
    return HeldOutSections(sections, summary._replace(sums=by_node))


def _scores(model: Model, found: Columns, output: int, display: Display) -> str:
    own = np.flatnonzero(found.get("output", np.zeros(len(found["value"]))) == output)
    names, titles = [found["measure"][row] for row in own], dict(_TITLES)
    if (score := model.criterion.entry.score) is not None:
        titles[score.name] = score.title.format(model.criterion.parameter)
    label = "" if display.positive is None else model.view(class_names)[0][display.positive]
    columns = [
        text_column("Measure", (titles[name].format(label) for name in names)),
        number_column("This tree", found["value"][own], _show_score, names),
        number_column("Root alone", found["baseline"][own], _show_score, names),
    ]
    return table(columns)


def _show_score(score: float, name: str) -> str:
    if name in _RATES:
        return show_rate(score)
    if name in ("r2", "gini", "ks"):  # The baseline's may be just off 0.
        score = round(score, 12) + 0.0
    return show_count(score) if 1000 <= score < 1e15 else f"{score:.4g}"


def _confusion(names: list[str], outcomes: Outcomes, unit: float) -> str:
    """The confusion matrix, with each class's precision and recall. `unit` is that of the weights."""
    if (n := len(names)) > _MOST_CLASSES:
        return ""
    counts = np.bincount(outcomes.y * n + outcomes.predicted, outcomes.weights, (n + 1) * n).reshape(-1, n)
    labels = [*names, "(not in training)"] if counts[-1].any() else names
    columns = [text_column("True ↓  Predicted →", labels)]
    for name, weights in zip(names, counts[: len(labels)].T * unit, strict=True):
        columns.append(number_column(name, weights, show_count))
    for name, rates in zip(["Precision", "Recall"], outcomes.precision_and_recall(), strict=True):
        columns.append(number_column(name, rates[: len(labels)], show_rate))
    return f'<div class="scroll matrix">{table(columns)}</div>'
