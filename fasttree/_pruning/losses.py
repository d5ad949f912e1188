"""What each node of a model would lose as a leaf, on its training rows or on others."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from .._core.table import TableView
from .._growth.dataset import Dataset
from .._model.model import Model
from .._model.output import Nodes, Risk
from .._model.probabilities import Probabilities
from .._model.walk import Walk
from .folds import Fold

# The columns of `Walk.node_losses`, and the degree of each in the weights.
LOSS, ENDED_EARLY, BY_SQUARED_WEIGHT, SQUARES, PAIRED_SQUARES = range(5)
DEGREES = np.array([1, 1, 2, 2, 2])


class HeldOutRows(NamedTuple):
    """Some rows of a table, with their own targets and weights in the same order."""

    table: TableView
    positions: np.ndarray
    targets: np.ndarray
    weights: np.ndarray

    @classmethod
    def of(cls, dataset: Dataset, positions: np.ndarray) -> "HeldOutRows":
        return cls(dataset.table, positions, dataset.target[positions], dataset.weights_of(positions))

    @classmethod
    def of_fold(cls, dataset: Dataset, fold: Fold) -> "HeldOutRows":
        return cls.of(dataset.for_fold(fold[0]), fold[1])


def risks(model: Model) -> np.ndarray:
    """What cost-complexity pruning weighs: each node's total impurity, or the cost of its mistakes."""
    if model.history.risk == "error":
        return training_losses(model)
    return model.output.split_weights(model.tree) * model.tree.nodes["impurity"]


def training_losses(model: Model) -> np.ndarray:
    return model.output.training_losses(model.tree, model.history.risk)


def held_out_losses(
    model: Model, rows: HeldOutRows, risk: Risk, parts: Iterable[Nodes] = (slice(None),)
) -> list[np.ndarray]:
    """The result of `Walk.node_losses` for each of some selections from the rows, by default for all."""
    targets, weights = rows.targets, model.output.loss_weights(rows.targets, rows.weights)
    tree, nodes, criterion, by_class = model.tree, np.arange(len(model.tree)), None, False
    if not isinstance(output := model.output, Probabilities):
        estimates, criterion = model.estimates(slice(None)), model.criterion.compile()
    elif risk == "error" and output.mistakes_cost_alike:
        estimates = model.labels(nodes) + output.first_labels
    elif tree.is_wide:  # To save memory, keep a column only for the labels that these rows need.
        labels, codes = np.unique(_with_one_absent_label(model, targets), return_inverse=True)
        tables = [output.label_losses(tree, batch, risk)[:, labels] for batch in tree.batches(nodes)]
        targets, estimates, by_class = codes.reshape(targets.shape), np.concatenate(tables), True
    else:
        estimates, by_class = output.label_losses(tree, nodes, risk), True
    targets, estimates = (np.ascontiguousarray(array, float) for array in (targets, estimates))
    walk, positions = Walk(tree.predictor, rows.table), rows.positions.astype(np.int32)
    return [
        walk.node_losses(positions[part], weights[part], targets[part], estimates, criterion, by_class)
        for part in parts
    ]


def _with_one_absent_label(model: Model, labels: np.ndarray) -> np.ndarray:
    """Labels that no leaf holds cost the same at every node, so one of them can stand for all."""
    absent = ~np.isin(labels, model.tree.counts["label"])
    alike = model.n_outputs == 1 and model.probabilities.mistakes_cost_alike
    return np.where(absent, labels[absent][0], labels) if alike and absent.any() else labels
