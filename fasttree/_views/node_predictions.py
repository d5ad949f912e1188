"""What a model says at a node, as `predict` and `predict_proba` would for a row that ends there."""

from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np

from .._model.model import Fitted, Model
from .formatting import printable
from .survival_figures import describe_survival, is_survival

_LISTED_CLASSES = 10


def predictions_at(model: Model, nodes: np.ndarray) -> Any:
    """A table's column of predictions: an array, or a list for each node if there are several outputs."""
    if model.classes:
        return label_column(model, model.labels(nodes))
    values = model.estimates(nodes)
    return values[:, 0] if model.n_outputs == 1 else values.tolist()


def label_column(model: Model, positions: np.ndarray) -> Any:
    """A table's column of the classes at these positions (rows x outputs) in `classes_`."""
    outputs = [classes.labels[codes] for classes, codes in zip(model.classes, positions.T, strict=True)]
    if len(outputs) == 1:
        labels = outputs[0]
        if labels.dtype.kind in "mM" and np.datetime_data(labels.dtype)[0] != "ns":
            return labels.astype(f"{labels.dtype.kind}8[us]")  # polars refuses most coarser units
        return labels
    cells = [output.tolist() for output in outputs]
    if len({type(column[0]) for column in cells}) > 1:  # a list in a frame has one type
        cells = [list(map(str, column)) for column in cells]
    return list(map(list, zip(*cells, strict=True)))


def class_names(model: Fitted) -> list[list[str]]:
    """Each output's labels, fit to print."""
    return [[printable(str(label)) for label in classes.labels] for classes in model.classes]


def describe_predictions(model: Model, nodes: np.ndarray, positive: int | None) -> list[str]:
    """Each node's estimates, or for each output its class and some probabilities.

    They are those of the likeliest classes, or else that of the class `positive` alone.
    """
    if is_survival(model):
        hazards = model.estimates(nodes)[:, 0].tolist()
        return list(map("hazard {:.4g}, {}".format, hazards, describe_survival(model, nodes)))
    if not model.classes:
        outputs = [[f"{value:.10g}" for value in values] for values in model.estimates(nodes).T.tolist()]
        return list(map(", ".join, zip(*outputs, strict=True)))
    texts: list[str] = []
    for batch in model.tree.batches(nodes):
        shares, outputs = model.estimates(batch), []
        for names, part, labels in zip(
            model.view(class_names), model.probabilities.label_ranges, model.labels(batch).T, strict=True
        ):
            if positive is None:
                listed = _describe_shares(shares[:, part], names)
            else:
                listed = [f"{names[positive]} {share:.1%}" for share in shares[:, positive].tolist()]
            outputs.append([f"{names[k]} ({text})" for k, text in zip(labels.tolist(), listed, strict=True)])
        texts += map("; ".join, zip(*outputs, strict=True))
    return texts


def _describe_shares(shares: np.ndarray, names: list[str]) -> list[str]:
    """For each row of probabilities, the likeliest classes that it has."""
    shown = shares != 0
    crowded = np.flatnonzero(shown.sum(axis=1) > _LISTED_CLASSES)
    shown[crowded[:, None], np.argsort(-shares[crowded], kind="stable")[:, _LISTED_CLASSES:]] = False
    distinct, inverse = np.unique(shares[shown], return_inverse=True)
    percentages = np.array([f" {share:.1%}" for share in distinct.tolist()], object)
    cells = (np.array(names, object)[shown.nonzero()[1]] + percentages[inverse]).tolist()
    texts = [
        ", ".join(cells[start:stop]) for start, stop in pairwise([0, *shown.sum(axis=1).cumsum().tolist()])
    ]
    for row in crowded.tolist():
        texts[row] += ", ..."
    return texts


def is_moved(model: Model) -> np.ndarray:
    """Whether each node has rows, and an estimate that a monotonic constraint moved."""
    tree = model.tree
    if not model.classes:
        differs = (tree.values != tree.unconstrained).any(axis=1)
    elif tree.values.shape[1]:  # The counts give the share again, but only to within rounding.
        factor = model.output.class_factor
        weights = tree.class_weights(slice(None)) * (1 if factor is None else factor)
        totals = weights.sum(axis=1)
        differs = np.abs(tree.values[:, 0] * totals - weights[:, 1]) > 1e-10 * totals
    else:
        return np.zeros(len(tree), bool)
    return differs & (tree.nodes["weight"] > 0)


def moved_column(model: Model, nodes: np.ndarray) -> dict[str, np.ndarray]:
    """A table's column that marks those nodes, unless the tree has none."""
    moved = model.view(is_moved)
    return {"constrained": moved[nodes]} if moved.any() else {}


def describe_moves(model: Model, nodes: np.ndarray, positive: int | None) -> list[str]:
    """For each node, a note of what it would predict without the constraint, or "" if that is the same."""
    notes, moved = [""] * len(nodes), np.flatnonzero(model.view(is_moved)[nodes])
    if len(moved):
        values = model.tree.values[:, :0] if model.classes else model.tree.unconstrained
        texts = describe_predictions(
            replace(model, tree=model.tree.replace(values=values)), nodes[moved], positive
        )
        for position, text in zip(moved.tolist(), texts, strict=True):
            notes[position] = f"moved by monotonic_cst from {text}"
    return notes
