"""Opens the grower that suits the rows and the parameters, and gives it to the learner."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from .._distributed import is_dask
from .._distributed.dask_grower import open_on_dask
from .._distributed.gathered_samples import fit_on_dask
from .._forest.forest_learner import ForestLearner
from .._forest.forest_model import Forest
from .._growth.dataset import Dataset
from .._input import read_groups, read_numbers
from .._input.empty_rows import open_labelled
from .._input.indexes import check_indexes
from .._input.target_advice import HugeValues
from .._input.targets import clear_absent_rows, target_name
from .._learners.grower import Grower
from .._learners.in_memory import MemoryGrower
from .._learners.learner import Folding, Learner, Weights
from .._learners.searched import SearchedGrower
from .._model.growing import in_target_units, open_pool
from .._model.model import Model
from .._pruning.case_counts import are_whole, may_be_counts
from .._pruning.folds import Fold, make_folds

_GROWERS = {"greedy": MemoryGrower, "local": SearchedGrower}


def fit_model(learner: Learner, X: Any, y: Any, sample_weight: Any, groups: Any = None) -> Model:
    learner.check_options()
    with (open_on_dask if is_dask(X) else _open_in_memory)(learner, X, y, sample_weight, groups) as grower:
        return learner.fit(grower).with_history(target_name=target_name(y))


def fit_forest(learner: ForestLearner, fitted: Forest | None, X: Any, y: Any, sample_weight: Any) -> Forest:
    """`fitted` is what the estimator has now, to which a warm start adds."""
    earlier = learner.earlier(fitted)
    if is_dask(X):
        forest = fit_on_dask(learner, earlier, X, y, sample_weight)
    else:
        read = learner.trees.read if earlier is None else partial(learner.trees.read_for_model, earlier)
        dataset = read(X, y, sample_weight)
        if learner.trees.compares_losses(dataset):
            _checked_weights(dataset, X, y, sample_weight)
        forest = learner.fit(dataset, earlier)
    return replace(forest, history=replace(forest.history, target_name=target_name(y)))


def unpruned_model(learner: Learner, X: Any, y: Any, sample_weight: Any) -> Model:
    """The model that `fit_model` would prune by cost and complexity."""
    learner.check_options()
    dataset = learner.read(X, y, sample_weight)
    _checked_weights(dataset, X, y, sample_weight)
    with open_pool(learner.options.n_jobs, learner.options.verbose, dataset.n_rows) as pool:
        grower = _GROWERS[learner.options.search](dataset, pool)
        return in_target_units(grower.grow(learner.plan(dataset)), dataset)


@contextmanager
def _open_in_memory(learner: Learner, X: Any, y: Any, sample_weight: Any, groups: Any) -> Iterator[Grower]:
    if groups is not None:
        check_indexes({"X": X, "y": y, "sample_weight": sample_weight, "groups": groups})
    dataset = learner.read(X, y, sample_weight)
    weights = _checked_weights(dataset, X, y, sample_weight) if learner.compares_losses(dataset) else None
    counts = (
        weights is not None and are_whole(weights) and may_be_counts(weights.sum(), dataset.n_rows, dataset)
    )
    folds = _folds(learner.folding, dataset, X, y, groups) if learner.folding else []
    n_rows = dataset.n_rows + sum(len(train) for train, _ in folds)
    with open_pool(learner.options.n_jobs, learner.options.verbose, n_rows) as pool:
        grower_class, growing = _GROWERS[learner.options.search], learner.growing_rows(dataset)
        yield grower_class(dataset, pool, folds=folds, growing=growing, weights_may_be_counts=counts)


def _folds(folding: Folding, dataset: Dataset, X: Any, y: Any, groups: Any) -> list[Fold]:
    if groups is not None:
        groups = read_groups(groups, np.bincount(dataset.rows, minlength=dataset.table.n_rows) > 0)
    if hasattr(folding.cv, "split") and len(dataset.classes) == 1 and np.asarray(y).dtype.kind in "OSf":
        # scikit-learn's stratified splitters refuse bytes, missing values, fractions and most objects.
        labels, codes = dataset.classes[0].labels, dataset.target[:, 0]
        y = codes if labels.dtype.kind == "f" and (labels % 1).any() else labels[codes]
    return make_folds(folding.cv, dataset, X, y, groups, folding.random_state)


def _checked_weights(dataset: Dataset, X: Any, y: Any, sample_weight: Any) -> Weights:
    """The weights as they were given, after a look for a weight or target that dwarfs the others.

    Both are read again, because small ones may have underflowed in the dataset's units.
    """
    if sample_weight is None and dataset.classes:
        return None
    target, weights = open_labelled(X, y, sample_weight, dataset.table.n_rows)
    targets = None if dataset.classes else clear_absent_rows(read_numbers(target, None), weights)
    HugeValues.of(targets, weights).report()
    return weights
