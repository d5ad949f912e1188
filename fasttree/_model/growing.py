"""Runs the engine: threads, the progress bar, and the conversion from its units to the user's."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

import numpy as np
from joblib import effective_n_jobs

from .._core.progress import progress_bar
from .._core.thread_pool import ThreadPool
from .._growth.builder import Builder
from .._growth.criteria import Criterion
from .._growth.dataset import Dataset, DatasetSummary
from .._growth.params import TreeParams
from .._tables import Columns
from .estimates import with_estimates
from .model import Model
from .row_sources import ratio
from .tree import Tree
from .tree_edits import with_fields

_MAX_WEIGHT = float(np.finfo(float).max) * (1 - 1e-6)  # The margin covers the rounding of sums.


def count_threads(n_jobs: int | None) -> int:
    return min(effective_n_jobs(n_jobs), 256)


@contextmanager
def open_pool(n_jobs: int | None, verbose: bool, n_rows: int, n_visits: int = 0) -> Iterator[ThreadPool]:
    """Threads for one call. If `verbose`, they report the rows that reach a leaf to a `progress_bar`."""
    if not verbose:
        with ThreadPool(count_threads(n_jobs)) as pool:
            yield pool
        return
    with progress_bar(True, "Growing", n_rows, n_visits) as report:
        with ThreadPool(count_threads(n_jobs), report) as pool:
            yield pool
        report(n_visits or n_rows)


def grow(
    builder: Builder,
    dataset: Dataset,
    params: TreeParams,
    keep: np.ndarray | None = None,
    *,
    for_scoring: bool = False,
) -> Tree:
    """Grow a tree on the rows that `keep` marks. With None it takes all, and the builder cannot be reused."""
    tree = tree_of(builder.grow(params, keep, for_scoring), dataset)
    return estimated(tree, dataset, params, keep, for_scoring=for_scoring)


def estimated(
    tree: Tree, dataset: Dataset, params: TreeParams, keep: np.ndarray | None, *, for_scoring: bool = False
) -> Tree:
    """Give estimates to a tree that the engine has just made of the rows that `keep` counts.

    The few trees that need more than the engine keeps for each node send those rows down once more.
    """
    has_zeros = params.criterion.needs_positive and (tree.values <= 0).any()
    needs_means = params.criterion.uses_medians and not for_scoring
    if not (has_zeros or needs_means):
        return tree if params.direction is None else with_estimates(tree, params)
    rows = dataset.rows if keep is None else dataset.rows[keep[dataset.rows] > 0]
    leaves, outputs = tree.predictor.descend(dataset.table, 1, False, rows), dataset.target[rows].T
    if has_zeros:
        n_positive = np.column_stack([tree.totals(leaves[targets > 0]) for targets in outputs])
        return with_estimates(tree, params, n_positive=n_positive)
    weights = dataset.weights_of(rows) * (1 if keep is None else keep[rows])
    means = [
        ratio(tree.totals(leaves, weights * targets), tree.totals(leaves, weights)) for targets in outputs
    ]
    return with_estimates(tree, params, means=np.column_stack(means))


def tree_of(arrays: Sequence[np.ndarray], summary: DatasetSummary) -> Tree:
    """Make a tree of the engine's arrays, converting their weights in place from the dataset's unit.

    If the total would overflow, they stay in that unit, which keeps the ratios that every result rests on.
    """
    nodes, *_, counts = arrays
    if summary.weight_unit != 1 and summary.total_weight * summary.weight_unit < _MAX_WEIGHT:
        with np.errstate(over="ignore", under="ignore"):
            for field in nodes["weight"], nodes["gain"], counts["weight"]:
                field *= summary.weight_unit
    return Tree.of(arrays, len(summary.schema.features), summary.n_classes)


def tree_in_target_units(tree: Tree, summary: DatasetSummary, criterion: Criterion) -> Tree:
    """Undo the scaling of an extreme target. Gains stay scaled, since only their ratios are used."""
    if summary.target_unit == 1:
        return tree
    tree = with_fields(tree, impurity=summary.rescale_loss(tree.nodes["impurity"], criterion, 1))
    observed = None if tree.observed is None else tree.observed * summary.target_unit
    return tree.replace(values=tree.values * summary.target_unit, observed=observed)


def in_target_units(model: Model, summary: DatasetSummary) -> Model:
    """The same for a model, whose alpha and losses are scaled too."""
    if summary.target_unit == 1:
        return model
    rescaled = partial(summary.rescale_loss, criterion=model.criterion, power=1)
    if (table := model.history.cross_validation) is not None:
        losses = "ccp_alpha", "train_loss", "cv_loss", "cv_se"
        table = Columns(table, **{name: rescaled(table[name]) for name in losses})
    model = replace(model, tree=tree_in_target_units(model.tree, summary, model.criterion))
    return model.with_history(ccp_alpha=float(rescaled(model.history.ccp_alpha)), cross_validation=table)
