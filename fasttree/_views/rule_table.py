"""The tree's rules in words, and as a table with a row for each leaf."""

from functools import lru_cache
from typing import Any

import numpy as np

from .._model.conditions import Condition, Splits
from .._model.model import Model
from .._model.rules import Clause, leaf_rules
from .._tables import Columns
from .display_options import Display
from .formatting import printable
from .leaf_counts import recount, training_counts
from .node_predictions import moved_column, predictions_at
from .node_sums import NodeSums, as_listed
from .survival_figures import is_survival, survival_columns
from .wording import Wording


def rules(model: Model, seen: NodeSums | None, display: Display) -> Columns:
    """Every leaf's rule. Of more than `display.max_leaves`, those with training rows and most support.

    `seen` describes other rows, at the nodes of the model `as_listed`.
    """
    limit, positive = display.max_leaves, display.positive
    model, display = as_listed(model, limit), display if seen is None else display.with_gaps(seen.gaps)
    columns, divided = training_counts(model, positive) if seen is None else recount(model, seen, positive)
    leaves = np.flatnonzero(model.tree.is_leaf)
    if is_survival(model):
        columns = _survival_counts(model, leaves, columns["n"], seen)
    if limit is not None and limit < len(leaves):
        kept = np.sort(np.argsort(-columns["support"], kind="stable")[:limit])
        leaves, columns = leaves[kept], {name: values[kept] for name, values in columns.items()}
    return Columns(
        node=model.ids.of_node[leaves],
        rule=np.array(describe_paths(model, leaves, divided, display), object),
        prediction=predictions_at(model, leaves),
        **{name: values if values.ndim == 1 else values.tolist() for name, values in columns.items()},
        **moved_column(model, leaves),
    )


def _survival_counts(
    model: Model, leaves: np.ndarray, n_rows: np.ndarray, seen: Any
) -> dict[str, np.ndarray]:
    """The median is a prediction, so it stays the model's. Other rows' mean is their events per exposure."""
    columns = {"n": n_rows, "support": n_rows / n_rows.sum(), **survival_columns(model, leaves)}
    if seen is not None:
        columns["events"] = (seen.sums.weight * seen.sums.means[:, 0] * seen.unit)[leaves].round(9)
    return columns


def describe_ends(model: Model, nodes: np.ndarray, divided: np.ndarray, display: Display) -> np.ndarray:
    """The rules of nodes at which rows end, among which the leaves ascend.

    ID3 predicts at an inner node for a row that no branch takes.
    """
    texts, is_leaf = np.empty(len(nodes), object), model.tree.is_leaf[nodes]
    texts[is_leaf] = describe_paths(model, nodes[is_leaf], divided, display)
    for position in np.flatnonzero(~is_leaf).tolist():
        name = printable(model.schema.features[model.tree.nodes["feature"][nodes[position]]].name)
        texts[position] = f"stops at node {model.ids.of_node[nodes[position]]}, where {name} is missing"
    return texts


def describe_paths(model: Model, leaves: np.ndarray, divided: np.ndarray, display: Display) -> list[str]:
    """The rule of each of the ascending `leaves`. `divided` marks the nodes that divided a counted row."""
    wording, manner = Wording(model, display), "in part" if model.tree.divides else "by surrogate"

    @lru_cache(2 * int(model.tree.depths.max()))  # Neighbouring leaves share most of their clauses.
    def describe(clause: Clause, is_alone: bool = False) -> str:
        sure, possible = clause.sure, clause.possible
        text = wording.describe(sure)
        if is_undecided := sure is not possible and sure != possible:
            codes = (possible.codes or frozenset()) - (sure.codes or frozenset())
            undecided = Condition(sure.column, None, None, codes, possible.missing > sure.missing)
            text += f" or {wording.describe(undecided) if codes else 'missing'} {manner}"
        return f"({text})" if (is_undecided or text.endswith(" or missing")) and not is_alone else text

    return [
        describe(rule[0], True) if len(rule) == 1 else " and ".join(map(describe, rule)) or "all rows"
        for rule in leaf_rules(Splits(model.tree, model.schema), leaves, divided, display.gaps)
    ]
