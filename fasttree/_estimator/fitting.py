"""Opens the grower that suits the rows and the parameters, and gives it to the learner."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from .._core.progress import progress_bar
from .._distributed import is_dask
from .._distributed.dask_grower import open_on_dask
from .._distributed.gathered_samples import fit_on_dask
from .._forest.forest_learner import ForestLearner
from .._forest.forest_model import Forest
from .._growth.dataset import Dataset
from .._growth.exposure import SurvivalDataset
from .._input import read_groups, read_numbers
from .._input.containers import InputTable
from .._input.empty_rows import open_labelled
from .._input.indexes import check_indexes
from .._input.named_columns import resolved
from .._input.streams import is_stream
from .._input.target_advice import HugeValues
from .._input.targets import clear_absent_rows, target_name
from .._learners.in_memory import MemoryGrower
from .._learners.learner import Folding, Learner, Weights
from .._learners.searched import SearchedGrower
from .._model.growing import in_target_units, open_pool
from .._model.model import Model
from .._pruning.case_counts import are_whole, may_be_counts
from .._pruning.folds import Fold, make_folds

_GROWERS = {"greedy": MemoryGrower, "local": SearchedGrower}


class _Training(NamedTuple):
    """What a fit in memory keeps of its arguments. The columns that were read from a stream are let go."""

    dataset: Dataset
    target_name: str | None
    folds: list[Fold]
    weights_may_be_counts: bool


def fit_model(learner: Learner, X: Any, y: Any, sample_weight: Any, groups: Any = None) -> Model:
    learner.check_options()
    if is_dask(X):
        X, y, sample_weight, groups = resolved(X, y, sample_weight, groups)
        with open_on_dask(learner, X, y, sample_weight, groups) as grower:
            return learner.fit(grower).with_history(target_name=target_name(y))
    dataset, name, folds, counts = _read_training(learner, X, y, sample_weight, groups)
    options, n_visits = learner.options, dataset.n_rows + sum(len(train) for train, _ in folds)
    with open_pool(options.n_jobs, options.verbose, dataset.n_rows, n_visits) as pool:
        grower = _GROWERS[options.search](
            dataset, pool, folds=folds, growing=learner.growing_rows(dataset), weights_may_be_counts=counts
        )
        return learner.fit(grower).with_history(target_name=name)


def fit_forest(learner: ForestLearner, fitted: Forest | None, X: Any, y: Any, sample_weight: Any) -> Forest:
    """`fitted` is what the estimator has now, to which a warm start adds."""
    earlier = learner.earlier(fitted)
    if is_dask(X):
        X, y, sample_weight = resolved(X, y, sample_weight)
        forest, name = fit_on_dask(learner, earlier, X, y, sample_weight), target_name(y)
    else:
        dataset, name, *_ = _read_training(learner.trees, X, y, sample_weight, None, earlier)
        forest = learner.fit(dataset, earlier)
    return replace(forest, history=replace(forest.history, target_name=name))


def unpruned_model(learner: Learner, X: Any, y: Any, sample_weight: Any) -> Model:
    """The model that `fit_model` would prune by cost and complexity."""
    learner.check_options()
    X, y, sample_weight = resolved(X, y, sample_weight)
    dataset = learner.read(X, y, sample_weight)
    _checked_weights(dataset, X, y, sample_weight)
    with open_pool(learner.options.n_jobs, learner.options.verbose, dataset.n_rows) as pool:
        grower = _GROWERS[learner.options.search](dataset, pool)
        return in_target_units(grower.grow(learner.plan(dataset)), dataset)


def _read_training(
    learner: Learner, given: Any, y: Any, sample_weight: Any, groups: Any, earlier: Forest | None = None
) -> _Training:
    """With an `earlier` forest, the rows are read as it reads them."""
    with progress_bar(learner.options.verbose, "Reading") as report:
        selection = None if earlier is None else learner.selection(earlier)
        X, y, sample_weight, groups = resolved(
            given, y, sample_weight, groups, selection=selection, report=report
        )
        if groups is not None:
            check_indexes({"X": X, "y": y, "sample_weight": sample_weight, "groups": groups})
        if earlier is None:
            dataset = learner.read(X, y, sample_weight, report)
        else:
            dataset = learner.read_for_model(earlier, X, y, sample_weight)
            report(dataset.table.n_rows)
    weights = _checked_weights(dataset, X, y, sample_weight) if learner.compares_losses(dataset) else None
    counts = (
        weights is not None and are_whole(weights) and may_be_counts(weights.sum(), dataset.n_rows, dataset)
    )
    folds = _folds(learner.folding, dataset, given, y, groups) if learner.folding else []
    return _Training(dataset, target_name(y), folds, counts)


def _folds(folding: Folding, dataset: Dataset, X: Any, y: Any, groups: Any) -> list[Fold]:
    if groups is not None:
        groups = read_groups(groups, np.bincount(dataset.rows, minlength=dataset.table.n_rows) > 0)
    if hasattr(folding.cv, "split"):
        if isinstance(X, Mapping) or is_stream(X):  # A splitter takes the length of X to be its rows.
            X = np.empty((dataset.table.n_rows, 0))
        if len(dataset.classes) == 1 and (isinstance(y, InputTable) or np.asarray(y).dtype.kind in "OSf"):
            # scikit-learn's stratified splitters refuse bytes, missing values, fractions and most objects.
            labels, codes = dataset.classes[0].labels, dataset.target[:, 0]
            y = codes if labels.dtype.kind == "f" and (labels % 1).any() else labels[codes]
        elif isinstance(y, InputTable):
            y = dataset.target_as_given()[:, 0]
    return make_folds(folding.cv, dataset, X, y, groups, folding.random_state)


def _checked_weights(dataset: Dataset, X: Any, y: Any, sample_weight: Any) -> Weights:
    """The weights as they were given, after a look for a weight or target that dwarfs the others.

    Both are read again, because small ones may have underflowed in the dataset's units.
    """
    if sample_weight is None and dataset.classes:
        return None
    target, weights = open_labelled(X, y, sample_weight, dataset.table.n_rows)
    has_numbers = not (dataset.classes or isinstance(dataset, SurvivalDataset))
    targets = clear_absent_rows(read_numbers(target, None), weights) if has_numbers else None
    HugeValues.of(targets, weights).report()
    return weights
