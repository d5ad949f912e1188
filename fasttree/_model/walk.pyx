"""Follows rows through every node that they visit, in part where C4.5 divides them."""

cimport cython
from libc.stdint cimport int32_t, int64_t
from libc.stdlib cimport free

from fasttree._core.arena cimport NodeRow
from fasttree._core.enums cimport DIVIDE, STOP, UNDECIDED
from fasttree._core.memory cimport Buffer, extend
from fasttree._core.split cimport Condition, Split, apply_condition
from fasttree._core.table cimport TableView, value_of
from fasttree._core.thread_pool cimport ThreadPool, check_interrupt
from fasttree._criterion cimport Criterion
from fasttree._model.predictor cimport Predictor

import numpy as np

from fasttree._model.topology import find_parents

VISIT = np.dtype([("share", "f8"), ("row", "i4"), ("node", "i4"), ("branch", "i4"), ("step", "i4")])


cdef struct Visit:
    double share    # the part of the row that reaches the node
    int32_t row
    int32_t node
    int32_t branch  # The branch taken from here, or STOP at a leaf. Below DIVIDE, this part ends here.
    int32_t step    # the node's depth


@cython.final
cdef class Walk:
    """The paths of a table's rows through a tree. One thread uses it at a time.

    A divided row goes by the children's weights, or by each node's entry in `shares` if there are any. A
    branch whose entry is 0 then gets no part of it.
    """

    cdef Predictor predictor
    cdef TableView table
    cdef ThreadPool pool
    cdef Buffer pending  # a stack of the visits that the current row has yet to make
    cdef Py_ssize_t height
    cdef Buffer visits
    cdef int64_t work_done
    cdef bint heaviest_only
    cdef const double[::1] shares

    def __cinit__(
        self, Predictor predictor not None, TableView table not None, bint heaviest_only=False,
        const double[::1] shares=None,
    ):
        predictor.check(table)
        self.shares = shares
        self.predictor, self.table, self.heaviest_only = predictor, table, heaviest_only
        self.pool = ThreadPool()

    def __dealloc__(self):
        free(self.pending.data)
        free(self.visits.data)

    cdef inline int start(self, Py_ssize_t row) except -1 nogil:
        (<Visit*>extend(&self.pending, 1, sizeof(Visit)))[0] = Visit(1, row, 0, STOP, 0)
        self.height = 1
        return 0

    cdef inline int advance(self, Visit* visit) except -1 nogil:
        """Give the row's next visit, in pre-order, or return False."""
        cdef Visit* pending = <Visit*>self.pending.data
        cdef const NodeRow* nodes
        cdef int32_t node, branch, child
        cdef double share
        if self.height == 0:
            return False
        self.height -= 1
        visit[0] = pending[self.height]
        node = visit.node
        if not self.predictor.is_leaf(node):
            visit.branch = self.predictor.branch_at(node, self.table.columns, visit.row, self.heaviest_only)
        if visit.branch >= 0:
            child = self.predictor.child_at(node, visit.branch)
            pending[self.height] = Visit(visit.share, visit.row, child, STOP, visit.step + 1)
            self.height += 1
        elif visit.branch == DIVIDE:
            nodes = &self.predictor.nodes[0]
            pending = <Visit*>extend(&self.pending, self.height + nodes[node].n_children, sizeof(Visit))
            for branch in range(nodes[node].n_children - 1, -1, -1):
                child = self.predictor.child_at(node, branch)
                if self.shares is not None:
                    share = self.shares[child]
                    if share == 0:
                        continue
                elif nodes[node].weight > 0:
                    share = nodes[child].weight / nodes[node].weight
                else:  # Re-estimation brought no row here, so all the branches predict alike.
                    share = 1.0 / nodes[node].n_children
                pending[self.height] = Visit(visit.share * share, visit.row, child, STOP, visit.step + 1)
                self.height += 1
        check_interrupt(self.pool, &self.work_done, 4)
        return True

    def batches(self, rows=None, bint ends_only=False):
        """Arrays of the rows' visits, each of bounded size and holding whole rows."""
        rows = np.arange(self.table.n_rows) if rows is None else rows
        while len(rows):
            visits, done = self.visits_of(rows, 1 << 18, ends_only)
            rows = rows[done:]
            yield visits

    cdef tuple visits_of(self, const Py_ssize_t[::1] rows, Py_ssize_t limit, bint ends_only):
        """The visits of whole rows, until there are `limit` of them; and how many rows that took."""
        cdef Py_ssize_t i, n = 0, done = 0
        cdef Visit visit
        with nogil:
            while done < rows.shape[0] and n < limit:
                self.start(rows[done])
                while self.advance(&visit):
                    if not ends_only or visit.branch < DIVIDE:
                        (<Visit*>extend(&self.visits, n + 1, sizeof(Visit)))[n] = visit
                        n += 1
                done += 1
        result = np.empty(n, VISIT)
        cdef Visit[::1] visits = result
        for i in range(n):
            visits[i] = (<Visit*>self.visits.data)[i]
        return result, done

    def means(
        self, const Py_ssize_t[::1] ends, const double[:, :] by_node, Py_ssize_t start, Py_ssize_t stop
    ):
        """The rows in a range that were divided at their `ends`, and their means of `by_node`."""
        cdef Py_ssize_t row, k, n = 0
        cdef Visit visit
        stop = min(stop, len(ends))
        for row in range(start, stop):
            n += not self.predictor.is_leaf(ends[row])
        divided, result = np.empty(n, np.intp), np.zeros((n, by_node.shape[1]))
        cdef Py_ssize_t[::1] rows = divided
        cdef double[:, ::1] means = result
        n = 0
        with nogil:
            for row in range(start, stop):
                if self.predictor.is_leaf(ends[row]):
                    continue
                self.start(row)
                while self.advance(&visit):
                    for k in range(by_node.shape[1] if visit.branch < DIVIDE else 0):
                        means[n, k] += visit.share * by_node[visit.node, k]
                rows[n], n = row, n + 1
        return divided, result

    def placements(self, const Py_ssize_t[::1] rows, const Py_ssize_t[::1] nodes):
        """For each row at its node, the value that the split tests, and the rank of what places the row.

        The rank is 0 for the split itself, 1 and up for its surrogates, and -1 for nothing. A `Visit` holds
        neither, since prediction would pay for them.
        """
        cdef double[::1] values = np.full(len(rows), np.nan)
        cdef int32_t[::1] ranks = np.full(len(rows), -1, np.int32)
        cdef Py_ssize_t i
        with nogil:
            for i in range(rows.shape[0]):
                if not self.predictor.is_leaf(nodes[i]):
                    values[i] = value_of(&self.table.columns[self.predictor.nodes[nodes[i]].feature], rows[i])
                    ranks[i] = self.placing_rank(nodes[i], rows[i], values[i])
        return np.asarray(values), np.asarray(ranks)

    cdef int32_t placing_rank(self, Py_ssize_t node, Py_ssize_t row, double value) noexcept nogil:
        if self.predictor.split_index[node] < 0:
            return 0 if value == value else -1
        cdef const Split* split = &self.predictor.splits[self.predictor.split_index[node]].split
        cdef const Condition* condition = &split.condition
        cdef int32_t rank = 0
        while apply_condition(condition, value_of(&self.table.columns[condition.feature], row)) == UNDECIDED:
            if rank == split.n_surrogates:
                return -1
            condition = &split.surrogates[rank].condition
            rank += 1
        return rank

    def node_losses(
        self, const int32_t[::1] rows, const double[::1] weights, const double[:, ::1] targets,
        const double[:, ::1] estimates, Criterion criterion, bint by_class,
    ):
        """Each node's loss, were it a leaf, on `rows`; `weights` and `targets` are in the same order.

        A node's row of `estimates` holds its prediction for each output, whose loss is the regression
        `criterion`'s or, with None, 1 for a mistake. If `by_class`, it holds the loss for each label instead.

        For a row's weight w, the result's columns are the sums of:

        0. w * loss
        1. w * loss, over the rows that end at the node although it is not a leaf
        2. w**2 * loss, for a standard error
        3. (w * loss)**2, for the same
        4. (w * (loss - the root's loss))**2, for a paired comparison with the root
        """
        result = np.zeros((estimates.shape[0], 5))
        cdef double[:, ::1] sums = result
        if not len(rows):
            return result
        cdef const Py_ssize_t[::1] ends = self.predictor.descend(self.table, 1, False, rows)
        cdef const int32_t[::1] parents = find_parents(self.predictor.nodes)[0]
        cdef Py_ssize_t i, node, n_outputs = targets.shape[1]
        cdef double loss, at_root
        cdef Visit visit
        with nogil:
            for i in range(rows.shape[0]):
                node = ends[i]
                at_root = mean_loss(criterion, by_class, &targets[i, 0], &estimates[0, 0], n_outputs)
                if self.predictor.is_leaf(node):  # The whole row reached a leaf, so its path is known.
                    add_loss(&sums[0, 0], weights[i], 1, at_root, at_root, False)
                    while node > 0:
                        loss = mean_loss(criterion, by_class, &targets[i, 0], &estimates[node, 0], n_outputs)
                        add_loss(&sums[node, 0], weights[i], 1, loss, at_root, False)
                        node = parents[node]
                        check_interrupt(self.pool, &self.work_done, 4)
                    continue
                self.start(rows[i])
                while self.advance(&visit):
                    node = visit.node
                    loss = mean_loss(criterion, by_class, &targets[i, 0], &estimates[node, 0], n_outputs)
                    add_loss(
                        &sums[node, 0], weights[i], visit.share, loss, at_root,
                        visit.branch < DIVIDE and not self.predictor.is_leaf(node),
                    )
        return result


def total_loss(
    const Py_ssize_t[::1] ends, const double[::1] weights, const double[:, ::1] targets,
    const double[:, ::1] estimates, Criterion criterion, bint by_class,
):
    """The weighted sum of the losses of rows that end at the nodes `ends`, as `node_losses` defines them."""
    cdef Py_ssize_t i, n_outputs = targets.shape[1]
    cdef double total = 0
    with nogil:
        for i in range(ends.shape[0]):
            total += weights[i] * mean_loss(
                criterion, by_class, &targets[i, 0], &estimates[ends[i], 0], n_outputs
            )
    return total


def row_losses(Criterion criterion not None, const double[::1] targets, const double[::1] estimates):
    """A regression's loss for each target, given the estimate at the same position."""
    cdef Py_ssize_t i
    result = np.empty(len(targets))
    cdef double[::1] losses = result
    with nogil:
        for i in range(targets.shape[0]):
            losses[i] = criterion.row_loss(targets[i], estimates[i])
    return result


cdef inline void add_loss(
    double* sums, double weight, double share, double loss, double at_root, bint ends_early
) noexcept nogil:
    cdef double part = weight * share * loss, difference = weight * (loss - at_root)
    sums[0] += part
    if ends_early:
        sums[1] += part
    sums[2] += part * weight
    sums[3] += part * weight * loss
    sums[4] += share * difference * difference


cdef inline double mean_loss(
    Criterion criterion, bint by_class, const double* targets, const double* estimates, Py_ssize_t n_outputs
) noexcept nogil:
    """One row's loss at one node, as a mean over the outputs."""
    cdef Py_ssize_t output
    cdef double loss, mean = 0
    for output in range(n_outputs):
        if by_class:
            loss = estimates[<Py_ssize_t>targets[output]]
        elif criterion is None:
            loss = targets[output] != estimates[output]
        else:
            loss = criterion.row_loss(targets[output], estimates[output])
        mean += loss / n_outputs
    return mean
