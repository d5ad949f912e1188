"""A survival model's output: relative hazards, and the lifetimes from which its curves are found."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from .._core.caching import cached_property
from .._core.table import TableView
from .._growth.dataset import rescaled
from .._growth.exposure import Baseline
from .._input.lifetimes import Lifetimes
from .censoring import count_concordant, kaplan_meier
from .model import Fitted, Model
from .output import Numbers
from .tree import Tree


@dataclass(frozen=True, eq=False, kw_only=True)
class Hazards(Numbers):
    """A tree's `lifetimes` are its training rows, in the order of their leaves. A forest's are in their own.

    So each node's rows are one range, which the leaves' `n_rows` give, and pruning does not move them.
    """

    lifetimes: Lifetimes

    @cached_property
    def baseline(self) -> Baseline:
        return Baseline.of(self.lifetimes)

    def as_rates(self, lifetimes: Lifetimes) -> tuple[np.ndarray, np.ndarray]:
        """The targets and weights of other rows, in the terms of the tree."""
        self.lifetimes.check_kind(lifetimes.are_durations, "y")
        return self.baseline.as_rates(lifetimes)

    def row_weights(self, tree: Tree) -> np.ndarray:
        return tree.totals(leaves_of_rows(tree), self.lifetimes.weights)

    def notes(self, names: Sequence[str], positive: int | None) -> list[str]:
        return ["Hazards are relative to that of all the training rows.", *super().notes(names, positive)]


def hazards_of(model: Fitted) -> Hazards:
    assert isinstance(model.output, Hazards)
    return model.output


def leaves_of_rows(tree: Tree) -> np.ndarray:
    return np.arange(len(tree)).repeat(tree.nodes["n_rows"] * tree.is_leaf)


def by_leaf(tree: Tree, table: TableView, rows: np.ndarray) -> np.ndarray:
    """The rows that the tree's nodes count, in the order of their leaves, and within each as they were."""
    leaves = tree.predictor.descend(table, 1, False, rows.astype(np.int32))
    if not np.array_equal(np.bincount(leaves, minlength=len(tree)), tree.nodes["n_rows"] * tree.is_leaf):
        raise ValueError("X has other rows than the tree's leaves were grown on. Give all the training rows.")
    return rows[np.argsort(leaves, kind="stable")]


def with_lifetimes(model: Model, table: TableView, lifetimes: Lifetimes) -> Model:
    rows = by_leaf(model.tree, table, np.flatnonzero(lifetimes.weights))
    return replace(model, output=replace(hazards_of(model), lifetimes=lifetimes.take(rows)))


class Curves:
    """The Kaplan-Meier curves of a tree's nodes. A node with no rows has its parent's."""

    def __init__(self, model: Model) -> None:
        tree, lifetimes = model.tree, hazards_of(model).lifetimes
        bounds = np.append(0, (tree.nodes["n_rows"] * tree.is_leaf).cumsum(dtype=np.intp))
        self._tree, self._by_time = tree, lifetimes.in_order()
        self._lifetimes = replace(lifetimes, weights=rescaled(lifetimes.weights)[0])
        self._starts, self._stops, self._leaves = bounds[:-1], bounds[tree.nodes["end"]], leaves_of_rows(tree)
        self._of_leaves = self._sorted_by(self._leaves)

    def _sorted_by(self, groups: np.ndarray) -> Lifetimes:
        return self._lifetimes.take(self._by_time[np.argsort(groups[self._by_time], kind="stable")])

    def of(self, nodes: np.ndarray, times: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Nodes x the ascending times of survival, and each node's median time."""
        tree = self._tree
        distinct, inverse = np.unique(tree.nearest_with_rows[nodes], return_inverse=True)
        curves, medians = np.empty((len(distinct), len(times))), np.empty(len(distinct))
        depths = np.where(tree.is_leaf[distinct], -1, tree.depths[distinct])
        for depth in np.unique(depths):  # The leaves' ranges do not overlap, and nor do those of one depth.
            own = depths == depth
            starts, stops = self._starts[distinct[own]], self._stops[distinct[own]]
            if depth < 0:
                lifetimes = self._of_leaves
            else:
                n_bounds = np.bincount(np.append(starts, stops), minlength=len(self._lifetimes))
                lifetimes = self._sorted_by(n_bounds.cumsum())
            curves[own], medians[own] = kaplan_meier(lifetimes, starts, stops, times)
        return curves[inverse], medians[inverse]


def concordance(lifetimes: Lifetimes, risks: np.ndarray) -> float:
    """Harrell's C. A pair has the product of its rows' weights, and counts as half if their risks tie."""
    order, scaled = lifetimes.in_order(), replace(lifetimes, weights=rescaled(lifetimes.weights)[0])
    return count_concordant(scaled.take(order), np.unique(risks[order], return_inverse=True)[1])
