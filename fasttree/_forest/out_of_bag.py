"""What each of a forest's trees makes of the training rows that its sample lacks."""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.metrics import r2_score

from .._core.messages import warn
from .._core.table import TableView
from .._core.thread_pool import ThreadPool
from .._growth.dataset import rescaled
from .._model.hazards import Hazards, concordance
from .._tables import Columns
from .forest_model import Forest, OutOfBag
from .permutation import rises_in_loss


def predict_out_of_bag(
    forest: Forest,
    table: TableView,
    targets: np.ndarray,
    weights: np.ndarray | None,
    metric: Callable[..., Any] | None,
    pool: ThreadPool,
) -> OutOfBag:
    """Without a `metric`, the score is the weighted accuracy, R squared or concordance."""
    sums, n_trees = np.zeros((table.n_rows, forest.n_classes or forest.n_outputs)), np.zeros(table.n_rows)
    for position, member in enumerate(forest.members):
        rows = member.sampler.out_of_bag(member.seed)
        forest.predictor.add_tree(table, position, rows, sums, pool)
        n_trees[rows] += 1
    is_scored = n_trees > 0
    if n_unscored := np.count_nonzero(forest.members[0].sampler.is_present & ~is_scored):
        warn(
            f"Some inputs do not have OOB scores: {n_unscored:,} rows are in every tree's sample. Their "
            "out-of-bag predictions are NaN, and oob_score_ leaves them out. Raise n_estimators."
        )
    sums /= np.where(is_scored, n_trees, np.nan)[:, None]
    if not is_scored.any():
        return OutOfBag(sums, np.nan)
    known, predicted = targets[is_scored], sums[is_scored]
    weights = None if weights is None else rescaled(weights[is_scored])[0]
    if forest.classes:
        known, predicted = known - forest.probabilities.first_labels, forest.probabilities.decide(predicted)
    if metric is not None:
        score = metric(*(cells[:, 0] if forest.n_outputs == 1 else cells for cells in (known, predicted)))
    elif isinstance(forest.output, Hazards):
        score = concordance(forest.output.lifetimes.take(is_scored), predicted[:, 0])
    elif forest.classes:
        score = np.average((known == predicted).all(axis=1), weights=weights)
    else:
        score = r2_score(known, predicted, sample_weight=weights)
    return OutOfBag(sums, float(score))


def permutation_importances(
    forest: Forest, table: TableView, targets: np.ndarray, weights: np.ndarray, pool: ThreadPool
) -> Columns:
    """The mean over the trees of the rise in their mean out-of-bag loss, and its standard error."""
    for member in forest.members:
        if member.sampler.n_drawn is None:
            raise ValueError("oob_importances needs rows that the trees lack. Fit with bootstrap=True.")
        if member.sampler.n_rows != table.n_rows:
            raise ValueError(
                f"X has {table.n_rows:,} rows, but the trees were grown on {member.sampler.n_rows:,}. "
                "Give the training rows, in their order."
            )
    criterion = None if forest.classes else forest.criterion.compile()
    targets = np.ascontiguousarray(targets, np.int32 if forest.classes else float)
    weights = np.ascontiguousarray(rescaled(weights)[0], float)

    def mean_rises(position: int) -> np.ndarray | None:
        member = forest.members[position]
        rows = member.sampler.out_of_bag(member.seed)
        if not len(rows := rows[weights[rows] > 0]):
            return None
        donors = np.random.default_rng(member.seed).permutation(rows)
        rises = rises_in_loss(predictor, position, table, rows, donors, targets, weights, criterion, pool)
        return rises / weights[rows].sum()

    predictor = forest.predictor
    by_tree = [rises for rises in pool.map(mean_rises, range(len(forest.members))) if rises is not None]
    if not by_tree:
        raise ValueError("Every tree's sample has all the rows, so none is out of bag. Lower max_samples.")
    errors = np.full(forest.n_columns, np.nan)
    if len(by_tree) > 1:
        errors = np.std(by_tree, axis=0, ddof=1) / np.sqrt(len(by_tree))
    names = [forest.schema.features[position].name for position in range(forest.n_columns)]
    return Columns(feature=names, importance=np.mean(by_tree, axis=0), se=errors)
