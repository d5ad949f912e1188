"""The grower that runs the engine on a dataset in memory."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from .._core.thread_pool import ThreadPool
from .._growth.builder import Builder
from .._growth.dataset import Dataset
from .._model.growing import grow
from .._model.model import Model
from .._model.threshold_values import lower_to_values
from .._model.tree import Tree
from .._pruning.cost_complexity import prune_at
from .._pruning.cross_validation import FoldTrees, InMemoryFolds
from .._pruning.folds import Fold
from .._pruning.losses import HeldOutRows
from .._pruning.quinlan import prune_with_raising
from .grower import Grower
from .plan import Plan


class MemoryGrower(Grower):
    """If `growing` lists the rows to grow on, the others are held out for pruning."""

    def __init__(
        self,
        dataset: Dataset,
        pool: ThreadPool,
        *,
        folds: Sequence[Fold] = (),
        growing: np.ndarray | None = None,
        weights_may_be_counts: bool = False,
    ) -> None:
        self.summary, self.has_folds, self.weights_may_be_counts = dataset, bool(folds), weights_may_be_counts
        self._dataset, self._pool, self._folds, self._growing = dataset, pool, folds, growing
        self._presorted: Builder | None = None

    def _builder(self, plan: Plan) -> Builder:
        """The columns are put in order once, for all the trees of the fit."""
        if self._presorted is None:
            self._presorted = Builder(self._dataset, plan.params, self._pool)
        return self._presorted

    def _fold_builder(self, plan: Plan, dataset: Dataset) -> Builder:
        builder = self._builder(plan)
        return builder if dataset is self._dataset else Builder(dataset, plan.params, self._pool, builder)

    def root(self, plan: Plan) -> Tree:
        return grow(self._builder(plan), self._dataset, replace(plan.params, max_depth=0))

    def grow(self, plan: Plan) -> Model:
        gaps = self._builder(plan).gaps()
        # Growth on all the rows uses the presorted columns up. Given a mask, it works on a copy.
        keep = self._dataset.mask_of(self._dataset.rows if self._folds else self._growing)
        tree = grow(self._builder(plan), self._dataset, plan.for_whole(), keep)
        if not self._folds:
            self._presorted = None  # Pruning does not need them.
        return prune_at(plan.model_of(tree, gaps), plan.alpha)

    def fold_trees(self, plan: Plan) -> FoldTrees:
        return InMemoryFolds(self._dataset, self._folds, partial(self._fold_tree, plan), self._pool.size)

    def _fold_tree(self, plan: Plan, rows: np.ndarray) -> Tree:
        dataset = self._dataset.for_fold(rows)
        split_weight = dataset.split_weight(rows, plan.params.class_factor)
        params = plan.for_fold(len(rows), split_weight, dataset.weight_of(rows))
        return grow(
            self._fold_builder(plan, dataset), dataset, params, dataset.mask_of(rows), for_scoring=True
        )

    def prune_with_raising(self, tree: Tree, confidence: float) -> Tree:
        return prune_with_raising(tree, self._dataset, confidence, self._pool)

    def lower_thresholds(self, columns: np.ndarray, thresholds: np.ndarray) -> np.ndarray:
        return lower_to_values(self._dataset.table, np.sort(self._dataset.training_rows), columns, thresholds)

    def held_out(self) -> HeldOutRows | None:
        if self._growing is None:
            return None
        return HeldOutRows.of(
            self._dataset, np.setdiff1d(self._dataset.rows, self._growing, assume_unique=True)
        )
