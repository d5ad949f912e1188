"""The training table on the cluster: its summary, how much of it a worker may hold, and its gathering."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial
from itertools import chain, pairwise
from typing import TYPE_CHECKING, Any
from uuid import uuid4

import numpy as np

from .._learners.learner import Learner
from .._model.tree import Tree
from . import is_dask
from .first_pass import infer_schema
from .gathering import SmallNode, finish_batch, rows_by_batch, waves
from .hashed_folds import HashedFolds
from .partition_rows import read_partition
from .partitions import by_rows, partitions
from .projection import can_project
from .routing import Router

if TYPE_CHECKING:
    from .passes import Passes

_ROW_OVERHEAD = 24  # the bytes allowed for a row's target, weight and node
_KEPT_SHARE = 0.25  # The encoded table is kept if it takes no more than this share of the workers' memory.
_ASSUMED_MEMORY = 1_024_000_000  # for each thread, where there is no limit


@dataclass(frozen=True, eq=False)
class Top:
    """A tree whose leaves are being worked on, with the fold that it leaves out or -1. See `Router`."""

    tree: Tree
    fold: int = -1
    negligible: float = 0.0
    version: str = field(default_factory=lambda: uuid4().hex)


Leaf = tuple[Top, int]


def routers_to(leaves: list[Leaf]) -> list[Router]:
    """The routers of a pass in which each leaf's index is its position in the list."""
    routers: dict[Top, Router] = {}
    for index, (top, node) in enumerate(leaves):
        if top not in routers:
            index_of = np.full(len(top.tree), -1, np.int32)
            routers[top] = Router(top.tree, index_of, top.fold, top.version, top.negligible)
        routers[top].index_of[node] = index
    return list(routers.values())


class DistributedTable:
    """Making one runs the first pass, which finds its `summary`. Later `passes` are given `Partition`s.

    Attributes
    ----------
    n_threads : int
        How many tasks can run at once.
    gather_rows : int
        How many rows the gather limit holds.
    max_rows : int
        The most rows of a tree's nodes that one task may be sent.
    """

    def __init__(
        self, learner: Learner, X: Any, y: Any, sample_weight: Any, folds: HashedFolds | None
    ) -> None:
        from .passes import Passes  # which imports Dask

        X = by_rows(X, "X")
        self.passes, self._is_relative = Passes(partitions(X, y, sample_weight)), learner.relative_weights
        workers = list(self.passes.workers().values())
        memories = [worker["memory_limit"] or _ASSUMED_MEMORY * worker["nthreads"] for worker in workers]
        threads = [worker["nthreads"] for worker in workers] or [os.cpu_count() or 1]
        self.gather_bytes = _gather_bytes(min(np.floor_divide(memories, threads), default=_ASSUMED_MEMORY))
        self.summary = summary = infer_schema(learner, X, self.passes, sample_weight is not None)
        self.passes.read_with(read_partition, summary, folds, None)
        self._inputs, self._folds = (X, y, sample_weight), folds
        self.n_folds, self.n_threads = 0 if folds is None else folds.n_folds, sum(threads)
        size = sum(summary.lengths) * (summary.row_bytes + _ROW_OVERHEAD + 4 * self.n_folds)
        self.fits_on_workers = size <= _KEPT_SHARE * sum(memories)
        # Whatever the limit, no process is given more than two thirds of the rows at once.
        share = 2 * summary.n_rows // 3
        most = share if len(threads) > 1 else share // min(threads[0], 2)
        self.gather_rows = self.gather_bytes // (summary.row_bytes + _ROW_OVERHEAD)
        self.max_rows = max(1, min(self.gather_rows, most))
        self._n_batches = len(threads) * max(1, min(*threads, share // self.max_rows))

    def reading(self, trees: Iterable[Tree], columns: Iterable[int] = ()) -> "Passes":
        """Passes that may use only these `columns`, and those that the `trees` test."""
        from .passes import Passes

        X, y, sample_weight = self._inputs
        tested = (tree.nodes["feature"][~tree.is_leaf].tolist() for tree in trees)
        used = sorted(set(map(int, columns)).union(*tested)) or [0]
        # It takes every column to tell that a row is empty.
        is_narrower = len(used) < len(self.summary.spans) and not self.summary.has_empty_rows
        if self.passes.is_kept or not (is_narrower and can_project(*filter(is_dask, self._inputs))):
            return self.passes
        passes = Passes(partitions(X[list(X.columns[used])], y, sample_weight))
        passes.read_with(read_partition, self.summary, self._folds, used)
        return passes

    def gather(self, small: dict[Leaf, SmallNode]) -> Iterator[dict[Leaf, Tree]]:
        """Bring the rows of each leaf to one task, and give the subtrees of one wave at a time."""
        every, n_levels = list(small), self.summary.schema.n_levels
        for wave in waves([node.n_rows for node in small.values()], self._n_batches, self.max_rows):
            leaves, bounds = [every[i] for i in chain(*wave)], np.cumsum([0, *map(len, wave)]).tolist()
            batches = [{i: small[leaves[i]] for i in range(*ends)} for ends in pairwise(bounds)]
            finishers = [partial(finish_batch, self.summary, self._is_relative, roots) for roots in batches]
            trees = self.passes.shuffle(rows_by_batch, finishers, n_levels, routers_to(leaves), bounds)
            yield dict(zip(leaves, chain(*trees), strict=True))


def _gather_bytes(thread_memory: int) -> int:
    """The size of the largest node that one task may finish in memory."""
    import dask
    from dask.utils import parse_bytes

    limit = dask.config.get("fasttree.gather-bytes", None)
    if limit is None:
        return int(thread_memory) // 8
    try:
        size = parse_bytes(limit) if isinstance(limit, str | int | float) else -1
    except (ValueError, OverflowError):
        size = -1
    if size < 0:
        raise ValueError(
            f"The Dask setting fasttree.gather-bytes is {limit!r}. Give a size, such as '500 MB'."
        )
    return size
