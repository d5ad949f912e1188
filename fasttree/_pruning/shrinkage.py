"""Choosing the shrinkage of a model's estimates by cross-validation."""

from collections.abc import Iterable

import numpy as np

from .._growth.dataset import Dataset
from .._model.model import Model
from .._model.tree import Tree
from .._model.walk import total_loss
from .folds import Fold
from .losses import HeldOutRows


def _candidates(model: Model) -> list[float]:
    """0, and the powers of two up to the number of training rows, or at least up to 512."""
    n_powers = max(int(model.tree.nodes["n_rows"][0]), 512).bit_length()
    return [0.0, *(2.0**power for power in range(n_powers))]


def choose_shrinkage(model: Model, dataset: Dataset, folds: Iterable[tuple[Tree, Fold]]) -> float:
    """Each fold comes with its tree at its final size, in the dataset's units."""
    losses = (shrinkage_losses(model, tree, HeldOutRows.of_fold(dataset, fold)) for tree, fold in folds)
    return best_shrinkage(model, losses)


def best_shrinkage(model: Model, losses: Iterable[np.ndarray]) -> float:
    """The candidate of least held-out Brier score, or regression loss. A tie goes to the smallest.

    The results of `shrinkage_losses` are read one at a time, and not at all if the model is a lone root.
    """
    if len(model.tree) == 1:
        return 0.0
    model.tree.check_not_wide("shrinkage", "set shrinkage=0")
    candidates = _candidates(model)
    totals = sum(losses, np.zeros(len(candidates)))
    return candidates[np.argmax(totals <= totals.min() + 1e-12 * abs(totals.min()))]


def shrinkage_losses(model: Model, tree: Tree, rows: HeldOutRows) -> np.ndarray:
    """Each candidate's total loss on `rows`, which go down a fold's `tree` once."""
    ends = tree.predictor.descend(rows.table, 1, False, rows.positions.astype(np.int32))
    targets = np.ascontiguousarray(rows.targets, float)
    weights = model.output.loss_weights(rows.targets, rows.weights)
    observed = model.output.as_grown().terms(tree, slice(None))
    criterion = None if model.classes else model.criterion.compile()

    def loss(shrinkage: float) -> float:
        estimates = tree.shrunk(observed, shrinkage)
        by_node = model.probabilities.brier_scores(estimates) if model.classes else estimates
        return total_loss(ends, weights, targets, np.ascontiguousarray(by_node), criterion, criterion is None)

    return np.array(list(map(loss, _candidates(model))))
