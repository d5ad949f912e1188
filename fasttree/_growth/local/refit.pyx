"""The best split between two fixed subtrees, as in tree alternating optimization (TAO).

With the subtrees and their leaves' estimates fixed, each row has a difference: its loss in the left subtree
less its loss in the right one. The best split has the least sum of differences on its left or, if the
subtrees change places, on its right. The splitter finds it, with the differences as its target.
"""

cimport cython
from libc.math cimport INFINITY, fabs
from libc.stdint cimport int64_t
from libc.stdlib cimport free

from fasttree._columns.node cimport Node
from fasttree._columns.stats cimport NodeStats, Targets, fixed_point_scale, round_residual, stats_of_residuals
from fasttree._core.arena cimport NodeArena
from fasttree._core.enums cimport LEFT, RIGHT, ROWS, TARGET, WEIGHT
from fasttree._core.memory cimport Buffer, reserve
from fasttree._core.split cimport Split
from fasttree._core.thread_pool cimport check_interrupt
from fasttree._criterion cimport TIE_TOLERANCE, Criterion
from fasttree._growth.local.rows cimport Rows
from fasttree._growth.local.subtree cimport Rule, Subtree, join, rule_of
from fasttree._growth.worker cimport Worker
from fasttree._search.code_scanner cimport CodeScanner
from fasttree._search.context cimport Context
from fasttree._splitter cimport Splitter

from dataclasses import replace


@cython.final
cdef class Preference(Criterion):
    """A cut gains what it saves over sending all the rows to the better subtree."""

    cdef double least_gain

    cdef double target_gain(self, int64_t W, int64_t X, int64_t w, int64_t x) noexcept nogil:
        return <double>min(X, 0) - min(x, X - x)

    cdef double bound_factor(self, const NodeStats* stats, int64_t W, int64_t X) noexcept nogil:
        """The gain is at most |d|, so a gain above `least_gain` is at most d**2 / least_gain.

        No other gain matters. The factor follows, since 4 w (W - w) is at most W**2.
        """
        return W / (4 * self.least_gain)


@cython.final
cdef class Refitter:
    """One thread uses it at a time, and it shares a large node's columns among the pool's."""

    cdef Worker worker
    cdef Preference criterion
    cdef Splitter splitter
    cdef NodeStats stats
    cdef int64_t[3] total
    cdef Buffer differences, estimate_buffer
    cdef const double** estimates  # for each of the table's rows, those of its leaf in each subtree

    def __cinit__(self, Worker worker not None, params, table):
        self.worker, self.criterion, pool = worker, Preference(), worker.context.pool
        params = replace(params, min_gain=0.0, positive_gain=False)
        context = Context(params, self.criterion, pool, table, None, worker.context.shared)
        self.estimates = <const double**>reserve(&self.estimate_buffer, 2 * table.n_rows, sizeof(double*))
        helpers = [Splitter(context, CodeScanner(context, self.criterion)) for _ in range(pool.n_helpers)]
        self.splitter = Splitter(context, CodeScanner(context, self.criterion), helpers)

    def __dealloc__(self):
        free(self.differences.data)
        free(self.estimate_buffer.data)

    def propose(self, Rows rows, Subtree tree, Subtree left, Subtree right, double least_gain):
        """A pattern of the two subtrees, if some split saves `least_gain` more than the tree's own does."""
        cdef const Node* node = rows.node
        cdef NodeStats* stats = &self.stats
        cdef NodeArena arena = NodeArena()
        cdef Split* split = NULL
        cdef double scale, to_beat = 0
        find_estimates(rows.copy(False), left, self.estimates + <int>LEFT)
        find_estimates(rows.copy(False), right, self.estimates + <int>RIGHT)
        with nogil:
            scale = find_differences(self, node)
        if scale == 0:
            return None
        if tree.rule is not None:
            to_beat = <double>min(self.total[TARGET], 0) - left_sum(self, rows, tree.rule)
        with nogil:
            to_beat = max(to_beat - tree.penalty * scale, 0.0)
            self.criterion.least_gain = to_beat + least_gain * scale + stats.tie
            stats.noise = tree.leaf.noise * scale
            self.splitter.start(node, stats, node.n_segments, 0, -INFINITY, INFINITY)
            self.splitter.evaluate_features(self.criterion.least_gain + 2 * stats.tie, INFINITY)
            self.splitter.choose(arena, &split)
        if split == NULL:
            return None
        cdef Rule rule = rule_of(split, arena)
        cdef int64_t on_left = left_sum(self, rows, rule)
        if on_left <= self.total[TARGET] - on_left:
            return join(tree.leaf, rule, 0, left, right)
        return join(tree.leaf, rule, 0, right, left)


cdef int find_estimates(Rows rows, Subtree tree, const double** estimates) except -1:
    """Give each row its leaf's estimates, at twice its position in the table. It uses up `rows`."""
    cdef Py_ssize_t i, n_right
    while tree.rule is not None:
        n_right = rows.mark(&tree.rule.split)
        if 0 < n_right < rows.node.n:
            left, rows = rows.partition()
            find_estimates(left, tree.left, estimates)
        tree = tree.right if n_right else tree.left
    for i in range(rows.node.n):
        estimates[2 * <Py_ssize_t>rows.node.rows[i]] = tree.leaf.estimates
    return 0


cdef inline double difference_of(
    Targets targets, Criterion criterion, Py_ssize_t row, const double** estimates
) noexcept nogil:
    cdef const double* left = estimates[<int>LEFT]
    cdef const double* right = estimates[<int>RIGHT]
    cdef Py_ssize_t output, cell
    cdef double difference = 0
    for output in range(targets.n_outputs):
        cell = row * targets.n_outputs + output
        if targets.n_classes:
            difference += left[targets.labels[cell]] - right[targets.labels[cell]]
        else:
            difference += criterion.row_loss(targets.values[cell], left[output])
            difference -= criterion.row_loss(targets.values[cell], right[output])
    return difference


cdef double find_differences(Refitter self, const Node* node) except -1 nogil:
    """Fill in `stats`. Returns the scale from a risk to their fixed point, or 0 if no difference counts."""
    cdef const NodeStats* measured = &self.worker.summary.stats
    cdef double* differences = <double*>reserve(&self.differences, 2 * node.n, sizeof(double))
    cdef Py_ssize_t i, row
    cdef double size = 0
    for i in range(node.n):
        row = node.rows[i]
        differences[i] = difference_of(
            self.worker.targets, self.worker.context.criterion, row, self.estimates + 2 * row
        ) * (1 if node.weights == NULL else node.weights[i])
        size += fabs(differences[i])
        check_interrupt(self.worker.context.pool, &self.worker.work_done, 16)
    if not 0 < size < INFINITY:
        return 0
    cdef double scale = fixed_point_scale(size) / 2
    cdef int64_t* residuals = <int64_t*>(differences + node.n)
    cdef int64_t* weights = NULL
    self.total[ROWS], self.total[WEIGHT], self.total[TARGET] = node.n, node.n, 0
    for i in range(node.n):
        residuals[i] = round_residual(differences[i] * scale)
        self.total[TARGET] += residuals[i]
    if self.worker.context.params.min_leaf_weight > 0:  # The rows' weights matter only to this limit.
        self.worker.measure(node)
        weights, self.total[WEIGHT] = measured.weights, measured.total[WEIGHT]
    self.stats = stats_of_residuals(
        self.total, 1, weights, residuals, size * scale, TIE_TOLERANCE * (size * scale)
    )
    self.stats.weight_unit = 1 if weights == NULL else measured.weight_unit
    return scale * self.worker.targets.n_outputs


cdef int64_t left_sum(Refitter self, Rows rows, Rule rule) except? -1:
    cdef Py_ssize_t i
    cdef int64_t total = 0
    rows.mark(&rule.split)
    for i in range(rows.node.n):
        total += self.stats.residuals[i] & (<int64_t>rows.sides[i] - 1)
    return total
