"""Weakest-link pruning (Breiman et al. 1984, chapter 3): the nested subtrees that are best for some alpha.

An alpha is risk per leaf, per unit of the root's weight, as scikit-learn's `ccp_alpha` is.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from .._growth.criteria import brier_scores
from .._model.model import Model
from .._model.tree_edits import cut, with_moderate_weights
from .._tables import Columns
from .losses import risks, training_losses
from .subtrees import weakest_links

_TIE_RATIO = 1 + 1e-10  # Alphas within this ratio differ only by rounding.
# An alpha of 0 means no pruning, so this one stands for removing just the splits that gain nothing.
SMALLEST_ALPHA = float(np.finfo(float).tiny)


def ended(alphas: np.ndarray, alpha: float) -> np.ndarray:
    """Which nodes do not split in the subtree for `alpha`, given the `alphas` of their `PruningPath`."""
    return alphas <= (alpha * _TIE_RATIO if alpha > 0 else -np.inf)


def added_leaves(model: Model) -> np.ndarray:
    """The leaves that each node's split adds, empty ones included."""
    return np.maximum(model.tree.nodes["n_children"] + model.ids.n_empty - 1, 0)


def beyond_room(alphas: np.ndarray, added: np.ndarray, room: int) -> np.ndarray:
    """Which nodes must not split, if the splits with the highest `alphas` may add `room` leaves in all."""
    # No split has a higher alpha than its parent, which precedes it.
    order = np.argsort(-alphas, kind="stable")
    is_beyond = np.empty(len(alphas), bool)
    is_beyond[order] = added[order].cumsum() > room
    return is_beyond


class PruningPath:
    """The pruning sequence of a model's tree.

    Attributes
    ----------
    alphas : ndarray
        The least alpha at which each node no longer splits; -inf at a leaf.
    root_risk : float
        The root's risk per unit weight. An alpha divided by it is rpart's cp.
    """

    def __init__(self, model: Model) -> None:
        tree = self._tree = with_moderate_weights(model.tree)
        model = self._with_own_tree(model)
        self._weight = float(tree.nodes["weight"][0])
        risk, staying = risks(model) / self._weight, staying_risks(model) / self._weight
        self._leaf_risk, self.root_risk = float(risk[tree.is_leaf].sum() + staying.sum()), float(risk[0])
        gains = risk - np.bincount(tree.parents[1:], risk[1:], len(tree)) - staying
        gains[gains <= 1e-12 * risk] = 0  # Less than this is rounding.
        self._n_added = np.maximum(added_leaves(model), 1.0)
        self.alphas, self._own, self._gains = weakest_links(tree.parents, gains, self._n_added)

    def _with_own_tree(self, model: Model) -> Model:
        return model if model.tree is self._tree else replace(model, tree=self._tree)

    def collapses(self) -> tuple[np.ndarray, np.ndarray]:
        """Each collapse's alpha, and the leaves' total risk after it. The first pair is the whole tree's."""
        # A collapse that ties with its parent's is part of that one, and any other is a step of its own.
        alone = ~self._tree.is_leaf & (self._own * _TIE_RATIO < self.alphas[self._tree.parents])
        alone[0] = not self._tree.is_leaf[0]
        inner = np.flatnonzero(~self._tree.is_leaf & (self._own < self.alphas[self._tree.parents]) | alone)
        inner = inner[np.argsort(self._own[inner], kind="stable")]
        risk = self._leaf_risk + self._gains[inner].cumsum()
        alphas = np.maximum.accumulate(self._own[inner])
        order = np.flatnonzero(alone[inner])
        return np.append(0.0, alphas[order]), np.append(self._leaf_risk, risk[order])

    def steps(self, least: float) -> np.ndarray:
        """The alphas at which the subtree changes, descending, and last `least`, that of the whole tree."""
        alphas = np.unique(np.maximum(self.alphas[~self._tree.is_leaf], SMALLEST_ALPHA))[::-1]
        distinct = np.append(True, alphas[1:] * _TIE_RATIO < alphas[:-1])[: len(alphas)]
        return np.append(alphas[distinct], least)

    def spans(self, alphas: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each node, the range of the descending `alphas` in whose subtrees it is a leaf."""
        stops = np.full(len(self._tree), len(alphas))
        inner = np.flatnonzero(~self._tree.is_leaf)
        inner = inner[np.argsort(-self.alphas[inner])]  # Searches in order stay in the cache.
        stops[inner] = np.searchsorted(
            -np.where(alphas > 0, alphas * _TIE_RATIO, -1), -self.alphas[inner], side="right"
        )
        starts = stops[self._tree.parents]
        starts[0] = 0
        return starts, stops

    @staticmethod
    def total(spans: tuple[np.ndarray, np.ndarray], of_nodes: np.ndarray, n: int) -> np.ndarray:
        """For each of `n` subtrees, the sum of `of_nodes` over its leaves."""
        of_nodes = np.where(spans[0] < spans[1], of_nodes, 0)
        changes = np.bincount(spans[1], of_nodes, n + 1) - np.bincount(spans[0], of_nodes, n + 1)
        # The sum starts from the largest subtree, whose total is the smallest and would lose its digits.
        return changes[:0:-1].cumsum()[::-1]

    def table(self, model: Model) -> Columns:
        """The table of the tree's subtrees, smallest first, with no cross-validation."""
        model, alphas = self._with_own_tree(model), self.steps(model.history.ccp_alpha)
        n, spans = len(alphas), self.spans(alphas)
        inner = ~self._tree.is_leaf

        def over_splits(of_nodes: np.ndarray) -> np.ndarray:
            return np.bincount(spans[1][inner], of_nodes[inner], n)[:n].cumsum()

        losses = self.total(spans, training_losses(model), n) + over_splits(_staying(model, brier_scores))
        return Columns(
            ccp_alpha=alphas,
            cp=alphas / self.root_risk if self.root_risk else np.zeros(n),
            n_leaves=1 + over_splits(self._n_added).astype(np.int64),
            train_loss=np.maximum(losses, 0) / self._weight,
            cv_loss=np.full(n, np.nan),
            cv_se=np.full(n, np.nan),
            chosen=np.arange(n) == n - 1,
        )


def _staying(model: Model, losses_of: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    """What the rows that end at each inner node lose. `losses_of` turns probabilities into labels' losses."""
    tree = model.tree
    counts, totals = tree.counts[~tree.is_leaf[tree.counts["node"]]], np.zeros(len(tree))
    for batch in tree.batches(counts) if len(counts) else ():
        losses = losses_of(model.estimates(batch["node"]))[np.arange(len(batch)), batch["label"]]
        np.add.at(totals, batch["node"], batch["weight"] * losses)
    return totals


def staying_risks(model: Model) -> np.ndarray:
    """The part of each node's risk that its split leaves with it, since ID3 has no branch for those rows."""
    return _staying(model, lambda shares: model.criterion.of_classes.losses(shares))


def pruning_table(model: Model) -> Columns:
    table = model.history.cross_validation
    return model.view(PruningPath).table(model) if table is None else table


def prune_at(model: Model, alpha: float) -> Model:
    """The subtree for `alpha`. A table of cross-validated losses stays, and marks that subtree's row."""
    if alpha <= model.history.ccp_alpha:
        return model
    table = model.history.cross_validation
    if table is not None:
        row = np.argmax(table["ccp_alpha"] <= alpha * _TIE_RATIO)
        table = Columns(table, chosen=np.arange(len(table["cp"])) == row)
    history = replace(model.history, ccp_alpha=alpha, cross_validation=table, advised_prune=None)
    return replace(model, tree=cut(model.tree, ended(model.view(PruningPath).alphas, alpha)), history=history)
