"""Quantile regression forests (Meinshausen 2006): a row's target is distributed as those in its leaves are.

To keep every leaf's targets would make a forest many times as large. So a leaf keeps at most four, at evenly
spaced quantiles from a random start. Over the trees, that gives each target its weight without bias.
"""

import math

import numpy as np

from .._core.caching import cached_property
from .._core.table import TableView
from .._growth.dataset import Dataset
from .._model.tree import Tree
from .compact import LeafTargets
from .forest_model import Forest
from .leaf_targets import spaced_targets

MOST_TARGETS = 4
_LEAF_WEIGHT = math.lcm(*range(1, MOST_TARGETS + 1))  # Each target's share of it is whole.
_BATCH_CELLS = 2**20


class LeafSampler:
    """Chooses the targets that a regression tree's leaves keep. Threads may share it."""

    def __init__(self, dataset: Dataset) -> None:
        self._dataset = dataset

    @cached_property
    def _by_target(self) -> np.ndarray:
        rows = self._dataset.rows
        return rows[np.argsort(self._dataset.target[rows, 0])]

    def sample(self, tree: Tree, counts: np.ndarray, seed: int) -> LeafTargets | None:
        """None if every leaf's value is its one target. The rows of such a leaf need not be counted."""
        dataset = self._dataset
        rows = np.flatnonzero(counts).astype(np.int32)
        if not len(rows):
            return None
        is_mixed = tree.is_leaf & ((tree.nodes["impurity"] > 0) | (tree.values != tree.means)[:, 0])
        leaves = np.zeros(len(counts), np.intp)
        leaves[rows] = tree.predictor.descend(dataset.table, 1, False, rows)
        weights = counts.astype(float) if dataset.weights is None else counts * dataset.weights
        totals = np.bincount(leaves, weights, len(tree))
        sizes = is_mixed * (np.minimum(totals, MOST_TARGETS) if dataset.weights is None else MOST_TARGETS)
        sizes = sizes.astype(np.int32)
        values = spaced_targets(self._by_target, dataset.target[:, 0], weights, leaves, totals, sizes, seed)
        return LeafTargets(sizes, values * dataset.target_unit) if len(values) else None


class Distributions:
    """The targets of all of a forest's leaves."""

    def __init__(self, forest: Forest) -> None:
        sizes, targets = [], []
        for tree in (member.tree for member in forest.members):
            own = (
                tree.n_targets.astype(np.uint8)
                if len(tree.n_targets)
                else np.zeros(len(tree.values), np.uint8)
            )
            sizes.append(np.maximum(own, 1))
            targets.append(tree.values.astype(float).repeat(sizes[-1]))
            targets[-1][(own > 0).repeat(sizes[-1])] = tree.targets
        self._forest, self._sizes, self._targets = forest, np.concatenate(sizes), np.concatenate(targets)
        self._starts = self._sizes.cumsum(dtype=np.intp) - self._sizes
        self._places = np.arange(self._sizes.max())

    def quantiles(self, table: TableView, levels: np.ndarray, n_threads: int) -> np.ndarray:
        """Rows x levels of the least target that has at least that share of the weight up to it."""
        leaves = self._forest.predictor.leaves(table, n_threads)
        n_batches = 1 + leaves.size * len(self._places) // _BATCH_CELLS
        return np.concatenate([self._of(batch, levels) for batch in np.array_split(leaves, n_batches)])

    def _of(self, leaves: np.ndarray, levels: np.ndarray) -> np.ndarray:
        shape = len(leaves), leaves.shape[1] * len(self._places)
        sizes = self._sizes[leaves][..., None]
        # A leaf's spare places repeat its last target, with no weight.
        targets = self._targets[self._starts[leaves][..., None] + np.minimum(self._places, sizes - 1)]
        targets, weights = targets.reshape(shape), ((self._places < sizes) * (_LEAF_WEIGHT // sizes))
        order = targets.argsort(axis=1)
        totals = np.take_along_axis(weights.reshape(shape), order, axis=1).cumsum(axis=1, dtype=np.int32)
        # The margin keeps 0.07 of 100, which rounds to just above 7, from needing an eighth.
        needed = np.ceil(levels * (_LEAF_WEIGHT * leaves.shape[1]) * (1 - 1e-12))
        ranks = np.column_stack([(totals < weight).sum(axis=1) for weight in needed])
        return np.take_along_axis(targets, np.take_along_axis(order, ranks, axis=1), axis=1)
