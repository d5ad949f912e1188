"""Grows the top of a tree a level at a time where the rows lie, and gathers the nodes that are small.

The trees of the folds are grown beside the whole table's, in the same passes.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain

import numpy as np

from .._core.progress import progress_bar
from .._growth.params import TreeParams
from .._growth.schedule import best_first_splits
from .._model.growing import tree_of
from .._model.tree import Tree
from .._model.tree_edits import cut, replace_subtrees
from .distributed_table import DistributedTable, Leaf, Top
from .gathering import SmallNode, grow_subtree
from .histogram_search import HistogramSearch, Limits, is_weighted
from .level import budget_of, finish_searches
from .pending import PendingNode


@dataclass
class _Growing:
    """One tree. The leaves of `top` that are not finished are `pending`, or `small` enough to gather."""

    params: TreeParams
    top: Top
    pending: dict[int, PendingNode]
    limits: Limits | None
    small: dict[int, PendingNode] = field(default_factory=dict)

    def take(self, searches: dict[int, HistogramSearch], max_rows: int) -> None:
        """Put the finished searches of the pending nodes into the tree."""
        if self.limits is not None:
            self.params, self.limits = searches[0].params, None
        stumps = {node: search.tree for node, search in searches.items() if search.tree is not None}
        # Nodes are numbered in pre-order, so each moves up by the number of children added before it.
        added = np.bincount(list(stumps), [len(stump) - 1 for stump in stumps.values()], len(self.top.tree))
        moved = (np.arange(len(added)) + added.cumsum() - added).astype(np.intp).tolist()
        self.top = Top(replace_subtrees(self.top.tree, stumps), self.top.fold, self.top.negligible)
        waiting = {moved[node]: child for node, child in self.small.items()}
        for node, search in searches.items():
            waiting.update(enumerate(search.children, moved[node] + 1))
        if self.params.max_leaves:
            waiting = self._within_leaf_limit(waiting)
        # A leaf needs only its sums, which are cheaper to fetch than its rows.
        self.small = {
            node: child
            for node, child in waiting.items()
            if child.n_rows <= max_rows and child.may_split(self.params)
        }
        self.pending = {node: child for node, child in waiting.items() if node not in self.small}

    def _within_leaf_limit(self, waiting: dict[int, PendingNode]) -> dict[int, PendingNode]:
        """Stop where best-first growth would not get to. Splits yet to be found can only displace others."""
        tree = self.top.tree
        chosen = best_first_splits(tree, self.params.max_leaves)
        if len(chosen) + 1 == self.params.max_leaves:
            nodes = tree.nodes[chosen]
            gains = nodes["gain"] * (nodes["gain"] > 1e-11 * nodes["weight"] * nodes["impurity"])
            self.params = replace(self.params, stop_loss=float(gains.min()) * (1 - 1e-6))
        is_reached = np.isin(tree.parents, chosen)
        return {
            node: child if is_reached[node] else replace(child, is_leaf=True)
            for node, child in waiting.items()
        }


class BreadthFirst:
    """The root's histograms give `gaps`, so it stays None if the root was not allowed to split."""

    def __init__(self, table: DistributedTable, verbose: bool) -> None:
        self._table, self._summary, self._verbose = table, table.summary, verbose
        self.gaps: frozenset[int] | None = None

    def grow(self, params: TreeParams, limits: Limits | None) -> list[Tree]:
        """The whole table's tree and, with `limits`, each fold's. A fold may have had no rows to train on."""
        summary, n_folds = self._summary, self._table.n_folds if limits else 0
        leaf = Tree.empty_leaf(len(summary.spans), summary.n_classes)
        weight = (
            summary.total_weight
            if params.class_factor is None
            else summary.class_weights @ params.class_factor
        )
        root = PendingNode(0, summary.n_rows, float(weight), summary.target_mean, summary.target_spread)
        trees = [
            _Growing(params, Top(leaf, fold, params.negligible), {0: root}, limits)
            for fold in range(-1, n_folds)
        ]
        trees[0].limits = None
        if summary.classes and not is_weighted(params, summary):
            counts = np.append([summary.n_rows] * 2, summary.class_rows)
            trees[0].pending[0] = replace(root, counts=counts)
        n_done, is_shown = 0, self._verbose and params.max_depth > 0
        with progress_bar(is_shown, "Growing", summary.n_rows) as report:
            while growing := [tree for tree in trees if tree.pending]:
                stage = f"depth {max(node.depth for tree in growing for node in tree.pending.values())}"
                report(n_done, stage)
                n_done += self._grow_level(growing)
                report(n_done, stage)
            subtrees: dict[Leaf, Tree] = {}
            for wave in self._table.gather(dict(chain.from_iterable(map(_small_nodes, trees)))):
                subtrees.update(wave)
                n_done += sum(tree.nodes["n_rows"][0] for (top, _), tree in wave.items() if top.fold < 0)
                report(n_done, "subtrees")
        return [self._finished(tree, subtrees) for tree in trees]

    def _finished(self, growing: _Growing, subtrees: dict[Leaf, Tree]) -> Tree:
        tree = replace_subtrees(
            growing.top.tree, {node: subtrees[growing.top, node] for node in growing.small}
        )
        if limit := growing.params.max_leaves:  # Each subtree was grown as if it could have all the leaves.
            tree = cut(tree, ~np.isin(np.arange(len(tree)), best_first_splits(tree, limit)))
        return tree_of([array.copy() for array in tree.arrays], self._summary).replace(observed=tree.observed)

    def _grow_level(self, trees: list[_Growing]) -> int:
        """Search every pending node. Returns how many rows have reached a leaf in the whole table's tree."""
        searches = {}
        for tree in trees:
            sizes = [node.n_rows for node in tree.pending.values() if node.may_split(tree.params)] or [1]
            n_nodes, n_rows = len(sizes) * len(trees), sum(sizes)
            for position, node in tree.pending.items():
                budget = budget_of(self._table, n_nodes, node.n_rows / n_rows)
                search = HistogramSearch(node, tree.params, self._summary, budget, tree.limits)
                searches[tree.top, position] = search
        finish_searches(self._table, searches)
        own = [search for (top, _), search in searches.items() if top.fold < 0]
        if own and own[0].node.depth == 0:
            self.gaps = own[0].gaps
        for tree in trees:
            tree.take({node: searches[tree.top, node] for node in tree.pending}, self._table.max_rows)
        return sum(search.node.n_rows for search in own if not search.children)


def _small_nodes(tree: _Growing) -> Iterator[tuple[Leaf, SmallNode]]:
    for position, node in tree.small.items():
        params = replace(tree.params, max_depth=tree.params.max_depth - node.depth)
        yield (tree.top, position), SmallNode(node.n_rows, partial(grow_subtree, params))
