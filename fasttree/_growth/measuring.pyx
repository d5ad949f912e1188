"""Figures of given rows: their estimates and impurities, as growth finds them, and their levels' weights."""

from libc.stdint cimport int32_t

from fasttree._columns.node cimport Node, bare_node
from fasttree._columns.stats cimport NodeSummary, Targets, impurity_of
from fasttree._core.cells cimport TILE_ROWS, read_tile
from fasttree._core.table cimport TableView
from fasttree._core.thread_pool cimport ThreadPool
from fasttree._criterion cimport Criterion

import numpy as np


def measure_ranges(
    targets, Criterion criterion not None, int32_t[::1] rows, double[::1] weights,
    const Py_ssize_t[::1] starts, const Py_ssize_t[::1] stops,
):
    """A regression's estimates and impurity on each range of `rows`, which `weights` follow in order.

    An empty range gets zeros.
    """
    cdef Py_ssize_t i, output, n_outputs = targets.shape[1]
    cdef NodeSummary summary = NodeSummary(Targets(targets, 0, None, None), ThreadPool())
    cdef bint is_weighted = np.ptp(weights) > 0
    cdef double[:, ::1] estimates = np.zeros((len(starts), n_outputs))
    cdef double[::1] impurities = np.zeros(len(starts))
    cdef Node node = bare_node(NULL, NULL, 0)
    with nogil:
        for i in range(starts.shape[0]):
            if starts[i] == stops[i]:
                continue
            node.rows = &rows[starts[i]]
            node.n = <int32_t>(stops[i] - starts[i])
            if is_weighted:
                node.weights = &weights[starts[i]]
            summary.summarize(&node)
            if not summary.stats.is_pure:
                criterion.measure(summary)
            impurities[i] = impurity_of(&summary.stats)
            for output in range(n_outputs):
                estimates[i, output] = summary.stats.estimates[output]
    return np.asarray(estimates), np.asarray(impurities)


def weigh_levels(TableView table not None, Py_ssize_t column, int n_levels, const double[::1] weights):
    """The total weight of each level of a dense column. With None, every row weighs 1."""
    cdef double[::1] totals = np.zeros(n_levels + 1)  # The last is that of the missing values.
    cdef Py_ssize_t i, n, level, start = 0
    cdef double[TILE_ROWS] buffer
    cdef const double* tile
    with nogil:
        while start < table.n_rows:
            n = min(table.n_rows - start, <Py_ssize_t>TILE_ROWS)
            tile = read_tile(&table.columns[column], NULL, start, n, buffer)
            for i in range(n):
                level = <Py_ssize_t>(tile[i] if tile[i] < n_levels else n_levels)
                totals[level] += 1 if weights is None else weights[start + i]
            start += n
    return np.asarray(totals)[:n_levels]
