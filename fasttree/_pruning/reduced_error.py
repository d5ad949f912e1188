"""Reduced-error pruning: every subtree that does no better than a leaf on held-out rows goes."""

from functools import partial
from typing import NamedTuple

import numpy as np

from .._input.target_advice import HugeValues
from .._model.model import Model
from .._model.output import Risk
from .._model.row_sources import LabelledRows, RowSource, in_one_unit
from .._model.tree import Tree
from .._model.tree_edits import cut
from .lone_root import warn_if_impurity_prunes_better
from .losses import DEGREES, ENDED_EARLY, LOSS, HeldOutRows, held_out_losses
from .subtrees import cheapest_subtree


def reduce_error(model: Model, rows: HeldOutRows, margin: float | None) -> Tree:
    """Make a leaf of each node whose subtree does not save `margin` on `rows` (by default, rounding)."""
    return _cut_by_losses(model.tree, held_out_losses(model, rows, "error")[0], margin)


def _cut_by_losses(tree: Tree, losses: np.ndarray, margin: float | None = None) -> Tree:
    margin = 1e-12 * losses[0, LOSS] + 1e-300 if margin is None else margin
    return cut(tree, cheapest_subtree(tree.parents, losses[:, LOSS], losses[:, ENDED_EARLY], margin))


class _NodeLosses(NamedTuple):
    """The result of `held_out_losses` for some rows, whose weights are relative to `unit`."""

    losses: np.ndarray
    unit: float
    n_rows: int


def _node_losses(model: Model, risk: Risk, given: LabelledRows) -> _NodeLosses:
    table, targets, weights, *_ = given
    model.criterion.check_targets(targets, weights)
    HugeValues.of(None if model.classes else targets, weights).report()
    # A label that the model never saw is equally wrong at every node, so its rows are left out.
    rows = np.flatnonzero((weights > 0) & ((targets >= 0).all(axis=1) | (not model.classes)))
    unit = weights.max()
    if not len(rows):
        return _NodeLosses(np.zeros((len(model.tree), len(DEGREES))), unit, 0)
    (losses,) = held_out_losses(model, HeldOutRows(table, rows, targets[rows], weights[rows] / unit), risk)
    return _NodeLosses(losses, unit, len(rows))


def _merge_losses(*parts: _NodeLosses) -> _NodeLosses:
    unit, factors = in_one_unit([part.unit for part in parts])
    losses = [part.losses * factor**DEGREES for part, factor in zip(parts, factors, strict=True)]
    return _NodeLosses(np.sum(losses, axis=0), unit, sum(part.n_rows for part in parts))


def prune_on_rows(model: Model, rows: RowSource, risk: Risk) -> Model:
    """The smallest subtree of least loss on held-out rows. A regression's loss is the same for any `risk`."""
    losses, _, n_rows = rows.reduce(partial(_node_losses, model, risk), _merge_losses)
    if not n_rows:
        raise ValueError(
            "No label in y is one of classes_. Give held-out rows labelled like the training rows."
        )
    tree = _cut_by_losses(model.tree, losses)
    if model.classes and risk == "error" and len(tree) == 1 < len(model.tree):
        scores = rows.reduce(partial(_node_losses, model, "impurity"), _merge_losses)
        warn_if_impurity_prunes_better(model, scores.losses, n_rows)
    details = {"risk": risk} if model.classes and risk != "error" else {}
    return model.cut_to(tree, "pruned", held_out_rows=n_rows, **details)
