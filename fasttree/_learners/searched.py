"""The grower for `search="local"`. Its trees are searched anew at each size, so the folds choose a size."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from .._model.growing import estimated, tree_of
from .._model.model import Model
from .._model.tree import Tree
from .._model.tree_edits import cut, with_moderate_weights
from .._pruning.cost_complexity import prune_at, pruning_table
from .._pruning.cross_validation import HeldOut, SizeRule, choose_row
from .._pruning.losses import HeldOutRows, training_losses
from .._pruning.shrinkage import choose_shrinkage
from .._tables import Columns
from .in_memory import MemoryGrower
from .plan import Plan


class _Searched(NamedTuple):
    """A searched tree. Item i of `prunings` lists the leaves of its best pruning to at most i + 1 leaves."""

    model: Model
    prunings: list[list[int]]

    def totals(self, of_nodes: np.ndarray, n_sizes: int) -> np.ndarray:
        """For each size, the sum of `of_nodes` over the leaves."""
        sums = np.array([of_nodes[leaves].sum(axis=0) for leaves in self.prunings])
        return sums[np.minimum(np.arange(n_sizes), len(sums) - 1)]

    def pruned(self, size: int) -> Tree:
        leaves = self.prunings[:size][-1]
        return cut(self.model.tree, np.isin(np.arange(len(self.model.tree)), leaves))


class SearchedGrower(MemoryGrower):
    def grow(self, plan: Plan) -> Model:
        return prune_at(self._search(plan, None).model, plan.alpha)

    def _fold_tree(self, plan: Plan, rows: np.ndarray) -> Tree:
        return self._search(plan, rows).model.tree

    def _search(self, plan: Plan, rows: np.ndarray | None, *, with_prunings: bool = False) -> _Searched:
        """Search on some rows, or with None on all."""
        dataset = self._dataset if rows is None else self._dataset.for_fold(rows)
        params, keep, builder = plan.params, dataset.mask_of(rows), self._fold_builder(plan, dataset)
        if rows is not None:
            params = plan.limited(len(rows), dataset.split_weight(rows, params.class_factor))
        search = builder.local_search(params, keep, risk=plan.history.risk, **plan.output.objective)
        tree = estimated(tree_of(search.run(), dataset), dataset, params, keep)
        gaps = builder.gaps() if rows is None else None
        return _Searched(plan.model_of(tree, gaps), search.prunings() if with_prunings else [])

    def cross_validate(self, plan: Plan, rule: SizeRule, *, shrink: bool) -> Model:
        dataset = self._dataset
        folds = [(self._search(plan, rows[0], with_prunings=True), rows) for rows in self._folds]
        n_sizes = max(len(fold.prunings) for fold, _ in folds)
        held_out, trained = [], np.zeros(n_sizes)
        for fold, rows in folds:
            by_size = partial(fold.totals, n_sizes=n_sizes)
            held_out.append(HeldOut.of(fold.model, by_size, HeldOutRows.of_fold(dataset, rows)))
            model = replace(fold.model, tree=with_moderate_weights(fold.model.tree))
            trained += by_size(training_losses(model)) / model.tree.nodes["weight"][0]
        loss, error, row = choose_row(HeldOut.total(held_out), dataset.n_rows, rule)
        model = self.grow(replace(plan, params=replace(plan.params, max_leaves=row + 1)))
        model = model.with_history(
            cross_validation=_table(model, np.maximum(trained / len(folds), 0), loss, error)
        )
        if not shrink:
            return model
        trees = ((fold.pruned(row + 1), rows) for fold, rows in folds)
        return model.with_shrinkage(choose_shrinkage(model, dataset, trees))


def _table(model: Model, train_loss: np.ndarray, cv_loss: np.ndarray, cv_se: np.ndarray) -> Columns:
    """A row for each size. Its alpha prunes the model's tree to at most that many leaves."""
    path, sizes = pruning_table(model), np.arange(1, len(cv_loss) + 1)
    on_path = np.searchsorted(path["n_leaves"], sizes, side="right") - 1
    return Columns(
        ccp_alpha=path["ccp_alpha"][on_path],
        cp=path["cp"][on_path],
        n_leaves=sizes,
        train_loss=train_loss,
        cv_loss=cv_loss,
        cv_se=cv_se,
        chosen=sizes == model.n_leaves,
    )
