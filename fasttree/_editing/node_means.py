"""Gives a regression's tree the means or quantiles, and the impurities, of other rows."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from .._growth.criteria import Criterion
from .._growth.dataset import DatasetSummary, unit_of
from .._growth.measuring import measure_ranges
from .._model.model import Model
from .._model.row_sources import LabelledRows, RowSource, group_means, in_one_unit, ratio, summarize
from .._model.tree import Tree
from .._model.tree_edits import with_fields
from .._model.walk import row_losses


class _Groups(NamedTuple):
    """Groups of rows. `losses` are totals about the means."""

    n_rows: np.ndarray
    n_positive: np.ndarray  # groups x outputs, or with no columns unless the criterion needs them
    weights: np.ndarray
    means: np.ndarray  # groups x outputs
    losses: np.ndarray

    def pooled(self, criterion: Criterion, groups: np.ndarray, n_groups: int) -> "_Groups":
        """A group's loss about a new mean is its own, plus that of its mean about the new one."""
        n_rows, *n_positive = (np.bincount(groups, n, n_groups) for n in (self.n_rows, *self.n_positive.T))
        present = np.flatnonzero(self.weights)
        groups, weights, losses = groups[present], self.weights[present], self.losses[present]
        totals = np.bincount(groups, weights, n_groups)
        means = group_means(groups, n_groups, weights / totals[groups], self.means[present])
        for mean, own in zip(means.T, self.means[present].T, strict=True):
            own_losses = row_losses(criterion.compile(), own.copy(), mean[groups])
            losses += weights * np.where(own == mean[groups], 0, own_losses) / means.shape[1]
        by_output = np.reshape(n_positive, (len(n_positive), n_groups)).T
        return _Groups(n_rows, by_output, totals, means, np.bincount(groups, losses, n_groups))


class _Measured(NamedTuple):
    """A group for each node, of the rows that end there. Their targets are in multiples of `unit`."""

    groups: _Groups
    unit: float
    criterion: Criterion

    @staticmethod
    def merge(parts: Sequence["_Measured"], factors: Sequence[float]) -> "_Measured":
        groups, units, (criterion, *_) = zip(*parts, strict=True)
        unit, of_targets = in_one_unit(units)
        degree, n = criterion.compile().degree, len(groups[0].weights)
        scaled = [
            own._replace(weights=own.weights * w, means=own.means * t, losses=own.losses * w * t**degree)
            for own, w, t in zip(groups, factors, of_targets, strict=True)
        ]
        joined = _Groups(*map(np.concatenate, zip(*scaled, strict=True)))
        return _Measured(joined.pooled(criterion, np.tile(np.arange(n), len(parts)), n), unit, criterion)


def measure_targets(
    model: Model, rows: RowSource
) -> tuple[Tree, DatasetSummary, frozenset[int], np.ndarray, np.ndarray | None]:
    """Like `count_classes`, followed by the `means` and `n_positive` that `with_estimates` takes."""
    tree, criterion = model.tree, model.criterion
    if criterion.uses_medians and not isinstance(rows, LabelledRows):
        raise ValueError(
            f"reestimated cannot take a Dask collection with criterion={criterion.name!r}, since a quantile "
            "needs the rows. Call compute() on a table that fits in memory."
        )
    measured = summarize(tree, partial(_measure, model), rows)
    found, target_unit, _ = measured.sums
    criterion.check_training_targets(found.means, found.weights)
    for children in reversed(tree.by_depth()):
        parents, groups = np.unique(tree.parents[children], return_inverse=True)
        pooled = _Groups(*(field[children] for field in found)).pooled(criterion, groups, len(parents))
        for field, own in zip(found, pooled, strict=True):
            field[parents] = own
    values, impurity = found.means, np.maximum(np.nan_to_num(ratio(found.losses, found.weights)), 0)
    if criterion.uses_medians and isinstance(rows, LabelledRows):
        in_units = rows._replace(targets=rows.targets / target_unit, weights=rows.weights / measured.unit)
        values, impurity = _quantiles(tree, criterion, in_units)
    tree = with_fields(tree, n_rows=found.n_rows, weight=found.weights, impurity=impurity)
    totals = int(found.n_rows[0]), float(found.weights[0]), measured.unit, target_unit, np.empty(0)
    summary = DatasetSummary(model.schema, (), model.n_outputs, *totals)
    n_positive = found.n_positive if criterion.needs_positive else None
    return tree.replace(values=values, observed=None), summary, measured.gaps, found.means, n_positive


def _measure(model: Model, rows: LabelledRows) -> _Measured:
    table, targets, weights, n_threads, _ = rows
    model.check_targets(targets, weights)
    # Targets that are all 0 get the least unit, so that they do not decide the unit of all the parts.
    unit = unit_of(targets) if targets.any() else float(np.finfo(float).smallest_subnormal)
    targets = targets / unit
    is_positive = targets[:, : None if model.criterion.needs_positive else 0] > 0
    each = _Groups(weights > 0, is_positive, weights, targets, np.zeros(len(weights)))
    groups = each.pooled(model.criterion, model.tree.predictor.descend(table, n_threads), len(model.tree))
    return _Measured(groups, unit, model.criterion)


def _quantiles(tree: Tree, criterion: Criterion, given: LabelledRows) -> tuple[np.ndarray, np.ndarray]:
    """Each node's quantiles and impurity. In order of their leaves, the rows of any node are one range."""
    rows = np.flatnonzero(given.weights).astype(np.int32)
    leaves = tree.predictor.descend(given.table, given.n_threads, False, rows)
    rows = rows[np.argsort(leaves, kind="stable")]
    bounds = np.append(0, np.bincount(leaves, minlength=len(tree)).cumsum()).astype(np.intp)
    targets, stops = np.ascontiguousarray(given.targets), bounds[tree.nodes["end"]]
    return measure_ranges(targets, criterion.compile(), rows, given.weights[rows], bounds[:-1], stops)
