"""The training and held-out rows that the parameter `cv` describes."""

import reprlib
import warnings
from numbers import Integral, Real
from typing import Any

import numpy as np
from sklearn.model_selection import GroupKFold, KFold, StratifiedGroupKFold, StratifiedKFold
from sklearn.utils import check_random_state

from .._growth.dataset import Dataset

Fold = tuple[np.ndarray, np.ndarray]  # training rows and held-out rows


def make_folds(cv: Any, dataset: Dataset, X: Any, y: Any, groups: Any, random_state: Any) -> list[Fold]:
    """The folds that `cv` describes, each with only the rows that take part."""
    n_rows = dataset.table.n_rows
    if isinstance(cv, Real):
        return _random_folds(cv, dataset, groups, 0 if random_state is None else random_state)
    takes_part = np.zeros(n_rows, bool)
    takes_part[dataset.rows] = True
    folds = []
    for number, pair in enumerate(cv.split(X, y, groups) if hasattr(cv, "split") else cv):
        try:
            train, test = pair
        except (TypeError, ValueError):
            raise ValueError(
                f"Fold {number} of cv is {reprlib.repr(pair)}. Give a pair: training rows, and test rows."
            ) from None
        train, test = _checked_rows(train, n_rows, number), _checked_rows(test, n_rows, number)
        if len(train) and np.bincount(train).max() > 1:
            raise ValueError(
                f"Fold {number} of cv trains on row {np.bincount(train).argmax()} twice. List each row once."
            )
        train, test = train[takes_part[train]], test[takes_part[test]]
        if len(train) and len(test):
            folds.append((train, test))
    if not folds:
        raise ValueError(
            "cv gives no fold with both training and held-out rows. "
            "If it is a generator, an earlier fit used it up: give a list."
        )
    return folds


def _checked_rows(rows: Any, n_rows: int, number: int) -> np.ndarray:
    rows = np.asarray(rows)
    if rows.dtype == bool and rows.shape == (n_rows,):
        return np.flatnonzero(rows)
    if rows.ndim != 1 or (
        len(rows) and (rows.dtype.kind not in "iu" or rows.min() < 0 or rows.max() >= n_rows)
    ):
        raise ValueError(f"Fold {number} of cv gives {rows}. Give positions of rows, from 0 to {n_rows - 1}.")
    return rows.astype(np.int32)


def _random_folds(cv: Real, dataset: Dataset, groups: Any, random_state: Any) -> list[Fold]:
    """A number of folds, or one that holds out a share. They are stratified for one output of classes."""
    rows = np.sort(dataset.rows)
    if groups is not None:
        groups = np.unique(groups[rows], return_inverse=True)[1]
        if groups.max() == 0:
            raise ValueError("groups puts every row in one group. Cross-validation needs at least two.")
    if len(rows) < 2:
        return []
    strata = dataset.strata
    labels = np.zeros(len(rows), np.int32) if strata is None else strata[rows]
    if isinstance(cv, Integral):
        return _shuffled_folds(int(cv), rows, labels, groups, strata is not None, random_state)
    held_out = _hold_out(float(cv), labels, groups, check_random_state(random_state))
    return [(rows[~held_out], rows[held_out])]


def _shuffled_folds(
    n_folds: int, rows: np.ndarray, labels: np.ndarray, groups: Any, stratified: bool, random_state: Any
) -> list[Fold]:
    """There are fewer folds than asked for if there are too few rows or groups."""
    n_folds = min(n_folds, len(rows) if groups is None else groups.max() + 1)
    stratified = stratified and int(np.bincount(labels).max()) >= n_folds
    if groups is None:
        splitter = StratifiedKFold if stratified else KFold
    else:
        splitter = StratifiedGroupKFold if stratified else GroupKFold
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The least populated class|The number of unique classes")
        pairs = splitter(n_folds, shuffle=True, random_state=random_state).split(rows, labels, groups)
        return [(rows[train], rows[test]) for train, test in pairs if len(train) and len(test)]


def _hold_out(share: float, labels: np.ndarray, groups: Any, rng: np.random.RandomState) -> np.ndarray:
    """Mark `share` of the rows, or of the groups, but at least one and never all.

    This is systematic sampling: the rows are shuffled within each class and taken at even steps, so every
    class gives its share to within a row. scikit-learn's StratifiedShuffleSplit would refuse a class of one
    row, and it ignores groups.
    """
    if groups is None:
        return _systematic_sample(share, [labels], rng)
    # A group counts under the rarest class that it holds. Ordering by size as well takes large and small
    # groups evenly, which keeps the share of the rows near that of the groups.
    rarity = np.bincount(labels).argsort(kind="stable").argsort()
    sizes = np.bincount(groups)
    rarest = np.full(len(sizes), len(rarity))
    np.minimum.at(rarest, groups, rarity[labels])
    return _systematic_sample(share, [sizes, rarest], rng)[groups]


def _systematic_sample(share: float, keys: list[np.ndarray], rng: np.random.RandomState) -> np.ndarray:
    """Shuffle the items, sort them by `keys` (last first), and mark them at even steps."""
    n = len(keys[0])
    n_taken = min(max(round(share * n), 1), n - 1)
    order = rng.permutation(n).astype(np.int32)
    order = order[np.lexsort([key.astype(np.min_scalar_type(key.max()))[order] for key in keys])]
    taken = np.zeros(n, bool)
    taken[order[(np.arange(n_taken) * n + rng.randint(n)) // n_taken]] = True
    return taken
