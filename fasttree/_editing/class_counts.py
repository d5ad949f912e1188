"""Gives a classifier's tree the class counts of other rows."""

from functools import partial

import numpy as np

from .._core.messages import warn
from .._growth.class_weights import class_factors
from .._growth.dataset import DatasetSummary, unit_of
from .._learners.learner import Learner
from .._model.model import Model
from .._model.row_sources import LabelledRows, RowSource, Summary, merge_summaries, summarize_part
from .._model.tree import Tree
from .arrivals import Arrivals, count_arrivals, distribute, with_counts


def count_classes(
    learner: Learner, model: Model, rows: RowSource
) -> tuple[Tree, DatasetSummary, frozenset[int]]:
    """The tree with the rows' counts, the summary in whose unit they are, and `Summary.gaps`.

    One output's class weights are applied to the sums. Those of several must be known beforehand.
    """
    is_by_row = model.n_outputs > 1 and learner.weighs_classes
    by_row = _factors_of_outputs(learner, model, rows) if is_by_row else None
    counted: Summary[Arrivals]

    def count(tree: Tree, shares: np.ndarray) -> Arrivals:
        nonlocal counted
        counted = rows.reduce(partial(_count, model, tree, shares, by_row), merge_summaries)
        return counted.sums

    tree, found = distribute(model.tree, model.schema.n_levels, count, negligible=0, keeps_shares=True)
    if not counted.heaviest:
        raise ValueError(
            f"With class_weight={learner.options.class_weight!r} no row has weight. Give one some."
        )
    class_weights = np.bincount(found.ends["label"], found.ends["weight"], tree.n_classes)
    factors, unit = np.ones(tree.n_classes), counted.unit
    if not is_by_row:
        factors, unit = _factors(learner, model, counted, class_weights)
    ends = found.ends[factors[found.ends["label"]] > 0]
    ends["weight"] *= factors[ends["label"]]
    n_rows = found.n_rows
    if not model.history.counts_cases:
        n_rows = tree.totals(ends["node"], ends["n_rows"]) / model.n_outputs
    tree = with_counts(tree, ends, n_rows, model.n_outputs)
    _report_stopped_rows(model, tree, ends[~tree.is_leaf[ends["node"]]], rows)
    totals = int(n_rows[0]), float(tree.nodes["weight"][0]), unit, 1, class_weights * factors
    class_totals = class_weights if learner.weighs_classes and not is_by_row else None
    summary = DatasetSummary(model.schema, model.classes, model.n_outputs, *totals, class_totals=class_totals)
    return tree, summary, counted.gaps


def _factors(
    learner: Learner, model: Model, counted: Summary[Arrivals], class_weights: np.ndarray
) -> tuple[np.ndarray, float]:
    """What the learner multiplies each class's weights by, and the unit of the result."""
    unit = min(max(counted.unit, 1e-200), 1e200)  # Beyond this the weights' total could leave its range.
    ends = counted.sums.ends
    class_rows = np.bincount(ends["label"], ends["parts"], len(class_weights))
    factors = learner.row_factors(model.classes, class_rows, class_weights * unit, counted.heaviest)
    if factors is None:
        return np.ones(len(class_rows)), counted.unit
    scale = unit_of(factors)
    if not learner.relative_weights:  # They count cases, so they have no unit but 1.
        return factors * unit, 1.0
    return factors / scale, counted.unit * scale


def _factors_of_outputs(learner: Learner, model: Model, rows: RowSource) -> np.ndarray:
    """The `class_weight` of each label of several outputs."""
    class_weight = learner.options.class_weight
    counts = rows.reduce(partial(_class_rows, model), lambda *parts: np.sum(parts, axis=0))
    choices = [class_weight] * model.n_outputs if isinstance(class_weight, str) else class_weight
    if not isinstance(choices, list) or len(choices) != model.n_outputs:
        raise ValueError("class_weight has changed since fit. Change it back, or fit again.")
    factors = np.ones(len(counts))
    for choice, classes, labels in zip(choices, model.classes, model.probabilities.label_ranges, strict=True):
        factors[labels] = class_factors([choice], (classes,), counts[labels])
    return factors


def _class_rows(model: Model, rows: LabelledRows) -> np.ndarray:
    model.check_targets(rows.targets, rows.weights)
    return np.bincount(rows.targets[rows.weights > 0].ravel(), minlength=model.tree.n_classes)


def _count(
    model: Model, tree: Tree, shares: np.ndarray, factors: np.ndarray | None, rows: LabelledRows
) -> Summary[Arrivals]:
    model.check_targets(rows.targets, rows.weights)
    if factors is not None:
        rows = rows._replace(weights=rows.weights * factors[rows.targets].prod(axis=1))
    return summarize_part(model.tested_columns, partial(count_arrivals, tree, shares), rows)


def _report_stopped_rows(model: Model, tree: Tree, stopped: np.ndarray, rows: RowSource) -> None:
    """ID3 stops a row at a node that has no branch for it, so the leaves' counts then miss that row."""
    if not len(stopped):
        return
    n_stopped, n_rows = int(stopped["n_rows"].sum()), tree.nodes["n_rows"][0]
    node, subject = stopped["node"][0], "one"
    if isinstance(rows, LabelledRows):
        subject = f"row {np.argmax((tree.predictor.descend(rows.table) == node) & (rows.weights > 0))}"
    name = model.schema.features[int(tree.nodes["feature"][node])].name
    fault = (
        f"{n_stopped:,} of the {n_rows:,} rows reach no leaf. For example, {subject} has a missing value or "
        f"an unseen level in column {name!r}, for which a node has no branch."
    )
    if n_stopped == n_rows:
        raise ValueError(f"{fault} Give rows like the training rows.")
    warn(f"{fault} They count at the node where they stop, whose estimate such rows get, and in no leaf.")
