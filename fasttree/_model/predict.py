"""A model's predictions for the rows of a table."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from scipy import sparse

from .._core.enums import Kind
from .._core.table import TableView
from .model import Model
from .output import Nodes
from .tree import Tree
from .walk import Walk

_BATCH_CELLS = 2**20


def predict_answers(model: Model, table: TableView, n_threads: int) -> np.ndarray | None:
    """Each row's prediction, with no array of node positions in between, if the model has `answers`."""
    if model.answers is None:
        return None
    words = model.tree.predictor.descend(table, n_threads, False, None, model.answers.view(np.intp))
    return words.view(model.answers.dtype)


def predict_labels(model: Model, table: TableView, n_threads: int) -> np.ndarray:
    """Rows x outputs of positions in `classes_`."""
    ends = model.tree.predictor.descend(table, n_threads, False)
    labels = model.labels(ends)
    if model.tree.divides:
        for rows, votes in _means_over_parts(model.tree, table, ends, model.votes):
            labels[rows] = model.probabilities.decide(votes)
    return labels


def predict_estimates(model: Model, table: TableView, n_threads: int) -> np.ndarray:
    """Each row's estimates, or its probabilities for every output's classes."""
    if not model.classes and (answers := predict_answers(model, table, n_threads)) is not None:
        return answers[:, None]
    ends = model.tree.predictor.descend(table, n_threads, False)
    sums = model.terms(ends)
    if model.tree.divides:
        for rows, terms in _means_over_parts(model.tree, table, ends, model.terms):
            sums[rows] = terms
    return model.output.finish(sums)


def _means_over_parts(
    tree: Tree, table: TableView, ends: np.ndarray, of_nodes: Callable[[Nodes], Any]
) -> Iterator[tuple[np.ndarray, Any]]:
    """Batches of the rows that were divided, with the mean of `of_nodes` where their parts end."""
    walk = Walk(tree.predictor, table)
    if not tree.is_wide:
        by_node = of_nodes(slice(None))
        size = 1 + _BATCH_CELLS // by_node.shape[1]
        for start in range(0, len(ends), size):
            rows, means = walk.means(ends, by_node, start, start + size)
            if len(rows):
                yield rows, means
        return
    # A wide tree's figures are found only for the nodes that are reached.
    stopped = np.flatnonzero(~tree.is_leaf[ends])
    for visits in walk.batches(stopped, ends_only=True) if len(stopped) else ():
        starts = np.flatnonzero(np.diff(visits["row"], prepend=-1, append=-1))
        reached = np.bincount(visits["node"]) > 0
        shares = sparse.csr_array((visits["share"], (reached.cumsum() - 1)[visits["node"]], starts))
        yield visits["row"][starts[:-1]], shares @ of_nodes(np.flatnonzero(reached))


def end_ids(model: Model, table: TableView, rows: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """The ids at which `rows` end, given the stored nodes: a row may go on into an empty branch."""
    if model.ids.count == len(model.tree):
        return ends
    ids, nodes = model.ids.of_node[ends], model.tree.nodes
    at_multiway = np.flatnonzero(nodes["kind"][ends] == Kind.MULTIWAY)
    columns = nodes["feature"][ends[at_multiway]]
    for column in np.unique(columns):
        stopped = at_multiway[columns == column]
        codes = table.read(column)[rows[stopped]]
        stopped, codes = stopped[codes >= 0], codes[codes >= 0]
        ids[stopped] = model.ids.of_empty(ends[stopped], codes.astype(np.intp))
    return ids


def decision_path(model: Model, table: TableView) -> sparse.csr_matrix:
    """Rows x ids, marking the nodes on each row's way; a divided row follows the heaviest branch."""
    visits = np.concatenate([batch["node"] for batch in Walk(model.tree.predictor, table, True).batches()])
    starts = np.append(np.flatnonzero(visits == 0), len(visits))
    ids = model.ids.of_node[visits]
    last = end_ids(model, table, np.arange(table.n_rows), visits[starts[1:] - 1])
    goes_on = last != ids[starts[1:] - 1]
    ids = np.insert(ids, starts[1:][goes_on], last[goes_on])
    starts[1:] += goes_on.cumsum()
    return sparse.csr_matrix((np.ones(len(ids), np.intp), ids, starts), shape=(table.n_rows, model.ids.count))
