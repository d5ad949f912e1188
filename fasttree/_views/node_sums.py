"""What labelled rows show at each node, as sums that can be merged across the parts of a table."""

import math
from collections.abc import Sequence
from functools import partial, reduce
from typing import NamedTuple

import numpy as np

from .._editing.arrivals import Arrivals, branch_shares, count_arrivals
from .._growth.dataset import unit_of
from .._model.empty_leaves import with_empty_leaves
from .._model.model import Model
from .._model.row_sources import LabelledRows, RowSource, Summary, group_means, ratio, summarize

_ORDERS = [(k, j) for k in (2, 3, 4) for j in range(k + 1)]


class Sample(NamedTuple):
    """A regression's targets in each of some groups of rows. A group with no weight has a mean of 0.

    Attributes
    ----------
    means, deviations, least, greatest : groups x outputs
    moments : dict
        Item (k, j) is sum(p**k * u**j), where p is a row's share of its group's weight, and u is its first
        output's distance from the group's mean in standard deviations. It is empty if each group is one row.
    """

    n_rows: np.ndarray
    weight: np.ndarray
    means: np.ndarray
    deviations: np.ndarray
    least: np.ndarray
    greatest: np.ndarray
    moments: dict[tuple[int, int], np.ndarray]

    @classmethod
    def of_rows(cls, targets: np.ndarray, weights: np.ndarray) -> "Sample":
        return cls(np.ones(len(targets)), weights, targets, np.zeros((1, 1)), targets, targets, {})

    def pooled(self, groups: np.ndarray, n_groups: int) -> "Sample":
        """The sample of larger groups. `groups` gives the one that each of these joins."""
        n_rows, weight = (np.bincount(groups, sizes, n_groups) for sizes in (self.n_rows, self.weight))
        shares = np.nan_to_num(ratio(self.weight, weight[groups]))
        unit = unit_of(np.maximum(np.abs(self.means), self.deviations))  # It keeps squares finite.
        means = group_means(groups, n_groups, shares, self.means / unit)
        distances, within = self.means / unit - means[groups], self.deviations / unit
        deviations = np.sqrt(group_means(groups, n_groups, shares, distances**2 + within**2))
        least, greatest = np.full(means.shape, np.inf), np.full(means.shape, -np.inf)
        for output in range(means.shape[1]):
            np.minimum.at(least[:, output], groups, self.least[:, output])
            np.maximum.at(greatest[:, output], groups, self.greatest[:, output])
        factors = np.nan_to_num(ratio(shares, deviations[groups, 0]))
        offsets, scales = factors * distances[:, 0], factors * within[:, 0]

        def moment(k: int, j: int) -> np.ndarray:
            if not self.moments:
                return reduce(np.multiply, [shares] * (k - j) + [offsets] * j)  # Powers are much slower.
            return shares ** (k - j) * sum(
                math.comb(j, i) * offsets ** (j - i) * scales**i * self.moments[k, i] for i in range(j + 1)
            )

        moments = {order: np.bincount(groups, moment(*order), n_groups) for order in _ORDERS}
        return Sample(n_rows, weight, means * unit, deviations * unit, least, greatest, moments)

    @staticmethod
    def merge(parts: Sequence["Sample"], factors: Sequence[float]) -> "Sample":
        scaled = [part._replace(weight=part.weight * f) for part, f in zip(parts, factors, strict=True)]
        *arrays, moments = zip(*scaled, strict=True)
        joined = {order: np.concatenate([own[order] for own in moments]) for order in _ORDERS}
        groups = np.tile(np.arange(n := len(parts[0].weight)), len(parts))
        return Sample._make([*map(np.concatenate, arrays), joined]).pooled(groups, n)


# The rows, or parts of rows, that end at each node: a classifier's by label, or a regression's as a sample.
NodeSums = Summary[Arrivals | Sample]


def as_listed(model: Model, max_leaves: int | None) -> Model:
    """The model that a table of leaves describes. It has the empty ones, unless some leaves are left out."""
    return model if max_leaves is not None and model.n_leaves > max_leaves else with_empty_leaves(model)


def sum_by_node(model: Model, rows: RowSource) -> NodeSums:
    return summarize(model.tree, partial(sum_part_by_node, model), rows)


def sum_part_by_node(model: Model, rows: LabelledRows) -> Arrivals | Sample:
    tree = model.tree
    if model.classes:
        return count_arrivals(tree, branch_shares(tree, tree.nodes["weight"], 0), rows)
    batches = (
        Sample.of_rows(rows.targets[present], rows.weights[present]).pooled(leaves, len(tree))
        for present, leaves in rows.descend(tree)
    )
    return reduce(lambda *parts: Sample.merge(parts, [1, 1]), batches)


def node_totals(model: Model, summary: NodeSums) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each node, the rows or C4.5's cases that end there, their weight, and whether it divided a row."""
    sums, n = summary.sums, len(model.tree)
    if isinstance(sums, Sample):
        return sums.n_rows.astype(np.int64), sums.weight, np.zeros(n, bool)
    ends = sums.ends
    n_rows, weights = (np.bincount(ends["node"], ends[f], n) / model.n_outputs for f in ("n_rows", "weight"))
    sizes = weights * summary.unit if model.history.counts_cases else n_rows.astype(np.int64)
    return sizes, weights, sums.divided
