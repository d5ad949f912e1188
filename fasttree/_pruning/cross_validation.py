"""Choosing a subtree by cross-validation."""

import math
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future
from dataclasses import replace
from functools import partial
from typing import Literal, NamedTuple, Protocol

import numpy as np

from .._core.thread_start import CheckedExecutor
from .._growth.dataset import Dataset
from .._model.model import Model
from .._model.tree import Tree
from .._model.tree_edits import cut
from .._tables import Columns
from .cost_complexity import SMALLEST_ALPHA, PruningPath, ended, prune_at, pruning_table
from .folds import Fold
from .lone_root import beats_root, warn_of_error_risk, warn_of_one_standard_error
from .losses import BY_SQUARED_WEIGHT, LOSS, PAIRED_SQUARES, SQUARES, HeldOutRows, held_out_losses
from .shrinkage import choose_shrinkage

SizeRule = Literal["cv", "1se"]


class KeptFold(NamedTuple):
    """A fold's tree, held until the size is known. `alphas` are those of its `PruningPath`."""

    tree: Tree
    alphas: np.ndarray
    fold: Fold

    @classmethod
    def of(cls, tree: Tree, alphas: np.ndarray, dataset: Dataset, fold: Fold) -> "KeptFold":
        """To save memory, leave out the subtrees that no held-out row enters."""
        ends = tree.predictor.descend(dataset.table, 1, False, fold[1].astype(np.int32))
        reached = tree.summed(np.bincount(ends, minlength=len(tree)).astype(float)) > 0
        return cls(cut(tree, ~reached), alphas[np.append(True, reached[tree.parents[1:]])], fold)


class HeldOut(NamedTuple):
    """What some held-out rows say of each subtree on a pruning path, of which the first is the root.

    The arrays have a row for each stratum of the rows. `sums` is strata x `_SUMS` x subtrees. There is one
    stratum, unless `class_prior` fixes the classes' shares: these then add nothing to the standard error,
    and each class is a stratum.
    """

    sums: np.ndarray
    weight: np.ndarray
    squared_weight: np.ndarray
    n_tested: int

    @classmethod
    def of(cls, fold: Model, by_subtree: Callable[[np.ndarray], np.ndarray], rows: HeldOutRows) -> "HeldOut":
        """`by_subtree` sums a figure of each of the fold's nodes over the leaves of each subtree."""
        strata = fold.output.strata(rows.targets)
        losses = held_out_losses(fold, rows, fold.history.risk, strata)
        sums = np.array([[by_subtree(own[:, column]) for column in _SUMS] for own in losses])
        weights = fold.output.loss_weights(rows.targets, rows.weights)
        totals = (np.array([values[own].sum() for own in strata]) for values in (weights, weights**2))
        return cls(sums, next(totals), next(totals), len(weights))

    @classmethod
    def total(cls, folds: Iterable["HeldOut"]) -> "HeldOut":
        return cls._make(map(sum, zip(*folds, strict=True)))

    def beats_root(self, n_rows: int) -> bool:
        losses, *_, paired_squares = self.sums.sum(axis=0)
        return beats_root(losses, paired_squares, self.n_tested, n_rows)


_SUMS = [LOSS, BY_SQUARED_WEIGHT, SQUARES, PAIRED_SQUARES]
Score = tuple[HeldOut, KeptFold | None]  # A fold is kept if it is needed to choose the shrinkage.


def _scores(
    folds: Iterable[Fold],
    grow_on: Callable[[np.ndarray], Tree],
    score: Callable[[Tree, Fold], Score],
    n_threads: int,
) -> Iterator[Score]:
    """Each fold's score, in order, so that the sums do not depend on the threads.

    A fold is scored on one thread, in about a quarter of the time that one thread takes to grow it. So for
    every four threads that grow the next fold, one scores an earlier fold, whose tree is held meanwhile.
    """
    if n_threads == 1:
        yield from (score(grow_on(fold[0]), fold) for fold in folds)
        return
    n_scorers = math.ceil(n_threads / 4)
    pending: deque[Future[Score]] = deque()
    with CheckedExecutor(n_scorers, "fasttree") as scorers:
        for fold in folds:
            pending.append(scorers.submit(score, grow_on(fold[0]), fold))
            if len(pending) > n_scorers:
                yield pending.popleft().result()
        yield from (future.result() for future in pending)


def choose_row(held_out: HeldOut, n_rows: int, rule: SizeRule) -> tuple[np.ndarray, np.ndarray, int]:
    """Each subtree's mean loss and its standard error, and the one to take. The table has `n_rows` rows.

    The error is sqrt(sum(w**2 * (loss - mean)**2)) / sum(w), where the mean is that of the row's stratum. The
    scale of the weights cannot change it, and testing the table's rows repeatedly adds no evidence.
    """
    filled, n_tested = held_out.squared_weight > 0, held_out.n_tested
    totals, by_squared_weight, squares, _ = held_out.sums[filled].swapaxes(0, 1)
    weights, squared_weights = held_out.weight[filled, None], held_out.squared_weight[filled, None]
    centres, squares = by_squared_weight / squared_weights, squares / squared_weights
    variances = squares - centres**2 + (centres - totals / weights) ** 2
    weight, squared_weight = weights.sum(), squared_weights.sum()
    variance, size = ((squared_weights / squared_weight * own).sum(axis=0) for own in (variances, squares))
    variance[variance <= 1e-12 * abs(size)] = 0  # Less than this is rounding.
    n_effective = weight * (weight / squared_weight) * min(n_tested, n_rows) / n_tested
    loss, error = totals.sum(axis=0) / weight, np.sqrt(variance / n_effective)
    rounding = 1e-12 * loss.max()
    row = np.argmax(loss <= loss.min() + rounding)
    if rule == "1se":
        row = np.argmax(loss <= loss[row] + error[row] + rounding)
        if row == 0 and held_out.beats_root(n_rows):
            warn_of_one_standard_error()
    return np.maximum(loss, 0), error, int(row)


class FoldTrees(Protocol):
    """The folds' trees and their held-out rows, from a table of `n_rows` rows."""

    n_rows: int

    def score(self, model: Model, alphas: np.ndarray, keep: bool = False) -> HeldOut:
        """Prune each tree at each of the descending `alphas`, as `model` would be, and add up the losses.

        `keep` says that `choose_shrinkage` will follow.
        """

    def choose_shrinkage(self, model: Model, alpha: float) -> float:
        """The best shrinkage for the trees as pruned to `alpha`."""


def cross_validate(model: Model, folds: FoldTrees, rule: SizeRule, *, shrink: bool = False) -> Model:
    """Prune to the subtree of least held-out loss, or with "1se" the smallest within a standard error of it.

    With `shrink`, the folds' trees at the chosen size then choose the shrinkage.
    """
    table = pruning_table(model)
    if len(table["ccp_alpha"]) == 1:
        return model
    alphas = _fold_alphas(table)
    held_out = folds.score(model, alphas, shrink)
    loss, error, row = choose_row(held_out, folds.n_rows, rule)
    if row == 0 and model.history.risk == "error" and not held_out.beats_root(folds.n_rows):
        other = model.by_impurity()
        if folds.score(other, _fold_alphas(pruning_table(other))).beats_root(folds.n_rows):
            warn_of_error_risk(rule)
    table = Columns(table, cv_loss=loss, cv_se=error)
    model = prune_at(model.with_history(cross_validation=table), float(table["ccp_alpha"][row]))
    return model.with_shrinkage(folds.choose_shrinkage(model, alphas[row])) if shrink else model


def _fold_alphas(table: Columns) -> np.ndarray:
    """Each subtree is best over a range of alphas. The folds' trees are pruned at its geometric mean."""
    alphas = table["ccp_alpha"]
    fold_alphas = np.append(10 * alphas[0], np.sqrt(alphas[:-1]) * np.sqrt(alphas[1:]))
    fold_alphas[alphas == SMALLEST_ALPHA] = SMALLEST_ALPHA
    return fold_alphas


def fold_scorer(fold: Model, path: PruningPath, alphas: np.ndarray) -> Callable[[HeldOutRows], HeldOut]:
    """A function that finds what some rows say of the subtrees of one fold's tree."""
    return partial(HeldOut.of, fold, partial(PruningPath.total, path.spans(alphas), n=len(alphas)))


class InMemoryFolds:
    """The `FoldTrees` of a dataset. A second `score` is rare, so each grows the trees anew, one at a time."""

    def __init__(
        self, dataset: Dataset, folds: Sequence[Fold], grow_on: Callable[[np.ndarray], Tree], n_threads: int
    ) -> None:
        self._dataset, self._folds, self._grow_on, self._n_threads = dataset, folds, grow_on, n_threads
        self.n_rows, self._kept = dataset.n_rows, list[KeptFold]()

    def score(self, model: Model, alphas: np.ndarray, keep: bool = False) -> HeldOut:
        dataset = self._dataset

        def score(tree: Tree, rows: Fold) -> Score:
            fold = replace(model, tree=tree)
            path = PruningPath(fold)
            kept = KeptFold.of(tree, path.alphas, dataset, rows) if keep else None
            return fold_scorer(fold, path, alphas)(HeldOutRows.of_fold(dataset, rows)), kept

        held_out, kept = zip(*_scores(self._folds, self._grow_on, score, self._n_threads), strict=True)
        if keep:
            self._kept = list(kept)
        return HeldOut.total(held_out)

    def choose_shrinkage(self, model: Model, alpha: float) -> float:
        if self._kept:
            pruned = ((cut(tree, ended(alphas, alpha)), fold) for tree, alphas, fold in self._kept)
        else:
            pruned = ((prune_fold(model, self._grow_on(fold[0]), alpha), fold) for fold in self._folds)
        return choose_shrinkage(model, self._dataset, pruned)


def prune_fold(model: Model, tree: Tree, alpha: float) -> Tree:
    """Prune a fold's tree by the risk that the model is pruned by."""
    return prune_at(replace(model, tree=tree, history=model.history.unpruned()), alpha).tree
