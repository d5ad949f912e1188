"""What one tree loses when a column's values are shuffled among some rows.

A row's leaf can change only for a column on its own path, and only from the first split on that column. So
the work for a row grows with the square of its depth, and not with the number of columns.
"""

from libc.stdint cimport int32_t, int64_t

from fasttree._columns.stats cimport Targets
from fasttree._core.table cimport TableView, value_of
from fasttree._core.thread_pool cimport ThreadPool, check_interrupt
from fasttree._criterion cimport Criterion
from fasttree._forest.forest_predictor cimport ForestPredictor, Trees, child_of, is_leaf

import numpy as np


def rises_in_loss(
    ForestPredictor predictor not None, Py_ssize_t tree, TableView table not None, const int32_t[::1] rows,
    const int32_t[::1] donors, targets, const double[::1] weights, Criterion criterion,
    ThreadPool pool not None,
):
    """For each column, the rise in the rows' total loss if each takes its value there from its donor.

    Without a criterion the targets are labels, and the loss is the Brier score.
    """
    predictor.check(table)
    result = np.zeros(table.n_columns)
    cdef double[::1] rises = result
    cdef Py_ssize_t[::1] last_shuffled = np.full(table.n_columns, -1, np.intp)  # by column: a place in `rows`
    cdef const Trees* trees = &predictor.trees
    cdef Targets known = Targets(targets, trees.width if criterion is None else 0, None, None)
    cdef Py_ssize_t i
    cdef int32_t node, row, leaf, other, feature
    cdef int64_t work_done = 0
    cdef double loss, rise
    with nogil:
        for i in range(rows.shape[0]):
            row, node = rows[i], trees.roots[tree]
            leaf = find_leaf(trees, node, table, row, -1, row)
            loss = loss_at(trees, leaf, known, row, criterion)
            while not is_leaf(trees, node):
                feature = trees.steps[node].feature
                if last_shuffled[feature] != i:
                    last_shuffled[feature] = i
                    other = find_leaf(trees, node, table, row, feature, donors[i])
                    if other != leaf:
                        rise = loss_at(trees, other, known, row, criterion) - loss
                        rises[feature] += weights[row] * rise
                node = child_of(trees, node, value_of(&table.columns[feature], row))
                check_interrupt(pool, &work_done, 32)
    return result


cdef inline int32_t find_leaf(
    const Trees* trees, int32_t node, TableView table, int32_t row, int32_t column, int32_t donor
) noexcept nogil:
    cdef int32_t feature
    while not is_leaf(trees, node):
        feature = trees.steps[node].feature
        node = child_of(trees, node, value_of(&table.columns[feature], donor if feature == column else row))
    return trees.leaves[node]


cdef inline double loss_at(
    const Trees* trees, Py_ssize_t leaf, Targets targets, Py_ssize_t row, Criterion criterion
) noexcept nogil:
    """A row's loss at a leaf, as a mean over the outputs."""
    cdef Py_ssize_t k, output, width = targets.n_outputs
    cdef double loss = 0
    if trees.values != NULL:
        for k in range(width):
            loss += criterion.row_loss(targets.values[row * width + k], trees.values[leaf * width + k])
        return loss / width
    if trees.classes[leaf] >= 0:
        return 2 * (trees.classes[leaf] != targets.labels[row])
    for k in range(trees.starts[~trees.classes[leaf]], trees.starts[~trees.classes[leaf] + 1]):
        loss += trees.shares[k] * trees.shares[k]
        for output in range(width):
            loss -= 2 * trees.shares[k] * (trees.labels[k] == targets.labels[row * width + output])
    return 1 + loss / width
