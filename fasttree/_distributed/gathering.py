"""Gathers the rows of small nodes, a batch of nodes to each task, which grows or prunes their subtrees."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from .._core.enums import Missing
from .._core.table import TableView
from .._core.thread_pool import ThreadPool
from .._growth.builder import Builder
from .._growth.dataset import Dataset, DatasetSummary
from .._growth.params import TreeParams
from .._input import Encoded
from .._model.growing import grow, tree_in_target_units
from .._model.tree import Tree
from .._model.tree_edits import with_fields
from .partition_rows import Partition, check_unchanged
from .routing import Router, route_all


class SmallNode(NamedTuple):
    """A node's number of rows, and what makes its subtree from them."""

    n_rows: int
    make_subtree: Callable[[Dataset], Tree]


class Piece(NamedTuple):
    """Some of a partition's rows, and the index of each one's node in the pass."""

    rows: Partition
    nodes: np.ndarray


def waves(sizes: list[int], n_batches: int, max_rows: int) -> Iterator[list[list[int]]]:
    """Batches of positions in `sizes`, `n_batches` at a time, filled evenly. Each such wave is one pass."""
    waiting = np.argsort(np.negative(sizes), kind="stable").tolist()
    while waiting:
        wave, loads, later = [list[int]() for _ in range(n_batches)], np.zeros(n_batches), []
        for node in waiting:
            if loads.min() + sizes[node] > max_rows:
                later.append(node)
            else:
                wave[loads.argmin()].append(node)
                loads[loads.argmin()] += sizes[node]
        yield [batch for batch in wave if batch]
        waiting = later


def rows_by_batch(
    partition: Partition, n_levels: np.ndarray, routers: list[Router], bounds: list[int]
) -> list[Piece]:
    """A partition's rows for each batch, by node. Batch `i` has the nodes from `bounds[i]` to the next."""
    routed = route_all(partition, TableView(partition.encoded, n_levels), routers)
    routed = routed.take(np.argsort(routed.nodes.astype(np.min_scalar_type(bounds[-1])), kind="stable"))
    batches = (
        routed.take(slice(*ends)) for ends in pairwise(routed.nodes.searchsorted(np.array(bounds, np.int32)))
    )
    return [
        Piece(Partition(partition.encoded.take(rows), partition.target[rows], weights), nodes)
        for rows, nodes, weights in batches
    ]


def finish_batch(
    summary: DatasetSummary, relative: bool, roots: dict[int, SmallNode], *pieces: Piece | None
) -> list[Tree]:
    """The subtree of each of one batch's `roots`, whose keys are their indices in the pass."""
    trees = []
    for index, root in roots.items():
        own = [_rows_of(piece, index) for piece in pieces if piece is not None]
        check_unchanged(sum(len(part.target) for part in own) == root.n_rows)
        rows = concatenate([part for part in own if len(part.target)])
        dataset = Dataset(
            summary.schema, rows.encoded, rows.target, summary.classes, rows.weights, relative=relative
        )
        trees.append(root.make_subtree(dataset))
    return trees


def _rows_of(piece: Piece, index: int) -> Partition:
    own, rows = slice(*piece.nodes.searchsorted(np.array([index, index + 1], np.int32))), piece.rows
    return Partition(
        rows.encoded.take(own), rows.target[own], None if rows.weights is None else rows.weights[own]
    )


def grow_subtree(params: TreeParams, dataset: Dataset) -> Tree:
    """A dataset may choose units of its own, so limits are converted to them, and the tree back again."""

    def rescaled(loss: float) -> float:
        return dataset.rescale_loss(loss, params.criterion, -1) / dataset.weight_unit

    params = replace(
        params,
        min_leaf_weight=params.min_leaf_weight / dataset.weight_unit,
        min_gain=params.min_gain if params.missing == Missing.OWN_BRANCH else rescaled(params.min_gain),
        stop_loss=rescaled(params.stop_loss),
        stop_errors=params.stop_errors / dataset.weight_unit,
    )
    tree = grow(Builder(dataset, params, ThreadPool()), dataset, params)
    if dataset.target_unit == 1:
        return tree
    tree = with_fields(tree, gain=dataset.rescale_loss(tree.nodes["gain"], params.criterion, 1))
    return tree_in_target_units(tree, dataset, params.criterion)


def concatenate(parts: list[Partition]) -> Partition:
    tables, target = [part.encoded for part in parts], np.concatenate([part.target for part in parts])
    n_columns, matrices = tables[0].n_columns, [table.matrix for table in tables if table.matrix is not None]
    if len(matrices) == len(tables) and not any(table.columns for table in tables):
        encoded = Encoded(len(target), n_columns, np.concatenate(matrices), {})
    else:
        columns = {j: np.concatenate([table.column(j) for table in tables]) for j in range(n_columns)}
        encoded = Encoded(len(target), n_columns, None, columns)
    weights = [part.weights for part in parts if part.weights is not None]
    return Partition(encoded, target, np.concatenate(weights) if weights else None)
