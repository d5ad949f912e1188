"""The estimates and impurities of given sets of rows, exactly as growth finds those of its nodes."""

from libc.stdint cimport int32_t

from fasttree._columns.node cimport Node, bare_node
from fasttree._columns.stats cimport NodeSummary, Targets, impurity_of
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
