"""The part of a tree that a view shows: all of it, or its top where it is too large."""

import heapq
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .._model.conditions import Condition, plain
from .._model.empty_leaves import check_empty_leaves, empty_branches
from .._model.model import Model
from .reachable_values import ReachableValues


@dataclass(eq=False, slots=True)
class ShownNode:
    """A node, or a placeholder (with no id) for `n_branches` siblings that are left out.

    Attributes
    ----------
    node : int
        The stored node whose prediction it shows: the parent, if it is an empty branch or a placeholder.
    n_hidden : int
        The nodes below it, or that a placeholder replaces, that are left out.
    """

    id: int | None
    node: int
    depth: int
    condition: Condition | None
    n_rows: int = 0
    weight: float = 0.0
    splits: bool = False
    n_hidden: int = 0
    n_branches: int = 1
    children: Sequence["ShownNode"] = field(default=(), repr=False)


class ShownTree:
    """The items to show, in pre-order. The heaviest nodes are opened first.

    `top_depth` bounds the depth of a tree that has more than `max_leaves` leaves, unless `max_depth` does.
    """

    def __init__(
        self, model: Model, max_depth: int | None, max_leaves: int | None, top_depth: int | None = None
    ) -> None:
        self.model, self.reachable, self.n_leaves = model, ReachableValues(model), model.n_leaves
        self._ids, self._n_rows, self._weights, self._n_below, self._n_empty = model.view(node_figures)
        # `room` is how many more leaves may be shown, and `widest` how many branches one node may show.
        room, widest = self.n_leaves - 1, self.n_leaves
        if max_leaves is not None and max_leaves < self.n_leaves:
            room, widest = max_leaves - 1, max(3, max_leaves // 3)
            max_depth = top_depth if max_depth is None else max_depth
        check_empty_leaves(model, max_depth, max_leaves)
        root = self._stored(0, 0, None)
        waiting = [(0.0, 0, root)] if root.splits else []
        while waiting and room:
            item = heapq.heappop(waiting)[2]
            if item.depth == max_depth:
                continue
            item.children, item.n_hidden = self._branches(item, min(widest, room + 1)), 0
            room -= len(item.children) - 1
            for child in item.children:
                if child.splits:
                    heapq.heappush(waiting, (-child.weight, child.node, child))
        self.items, pending = [], [root]
        while pending:
            self.items.append(pending.pop())
            pending += reversed(self.items[-1].children)

    @property
    def notice(self) -> str:
        """What is left out, if anything is."""
        n_hidden, count = sum(item.n_hidden for item in self.items), self.model.ids.count
        if not n_hidden:
            return ""
        return (
            f"The top of a tree with {self.n_leaves:,} leaves: {count - n_hidden:,} of its {count:,} nodes."
        )

    def _stored(self, node: int, depth: int, condition: Condition | None) -> ShownNode:
        n_rows, weight, n_below = self._n_rows[node], self._weights[node], self._n_below[node]
        return ShownNode(self._ids[node], node, depth, condition, n_rows, weight, n_below > 0, n_below)

    def _branches(self, parent: ShownNode, limit: int) -> list[ShownNode]:
        """A node's branches or, if there are over `limit`, the heaviest and a placeholder for the rest."""
        model, node, depth = self.model, parent.node, parent.depth + 1
        branches = [
            self._stored(child, depth, taken) for child, taken in self.reachable.branches(node).items()
        ]
        n_branches = len(branches) + self._n_empty[node]
        if self._n_empty[node]:
            column, _, _, levels, _ = self.reachable.at(node, self.reachable.splits.columns[node])
            branches += [
                ShownNode(
                    empty, node, depth, Condition(column, codes=frozenset([code]).intersection(levels or ()))
                )
                for empty, code in empty_branches(model, node, limit)
            ]
            branches.sort(key=lambda branch: branch.id or 0)
        return branches if n_branches <= limit else _heaviest(branches, limit - 1, parent, n_branches)


def node_figures(model: Model) -> list[Any]:
    """Each stored node's id, rows, weight, number of nodes below it, and number of empty branches."""
    nodes, ids = model.tree.nodes, model.ids
    n_below = model.tree.summed(ids.n_empty + 1.0).astype(np.int64) - 1
    return list(
        map(plain, (ids.of_node, nodes["n_rows"], model.output.row_weights(model.tree), n_below, ids.n_empty))
    )


def _heaviest(branches: list[ShownNode], n_kept: int, parent: ShownNode, n_branches: int) -> list[ShownNode]:
    """The heaviest branches in their own order, and one placeholder for the rest of all `n_branches`."""
    ranked = sorted(branches, key=lambda branch: -branch.weight)
    kept, rest = set(ranked[:n_kept]), ranked[n_kept:]
    placeholder = ShownNode(
        None,
        parent.node,
        parent.depth + 1,
        None,
        n_rows=sum(branch.n_rows for branch in rest),
        weight=sum(branch.weight for branch in rest),
        n_hidden=parent.n_hidden - sum(1 + branch.n_hidden for branch in kept),
        n_branches=n_branches - n_kept,
    )
    return [*(branch for branch in branches if branch in kept), placeholder]
