"""What the search minimises in a leaf: its loss under the criterion, or the cost of its mistakes."""

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport int32_t

from fasttree._columns.stats cimport NodeStats
from fasttree._core.enums cimport TARGET, WEIGHT
from fasttree._core.memory cimport allocate
from fasttree._criterion cimport Criterion, may_be_all_zeros
from fasttree._growth.local.rows cimport Rows
from fasttree._growth.local.subtree cimport Leaf
from fasttree._growth.worker cimport Worker
from fasttree._search.context cimport Params

import numpy as np


@cython.final
cdef class Objective:
    """Measures rows with a worker, whose statistics then describe them."""

    def __cinit__(self, Worker worker not None, risk="impurity", prior=None, costs=None, class_factor=None):
        cdef Py_ssize_t k, n_classes = worker.targets.n_classes
        self.worker, self.counts_mistakes = worker, risk == "error"
        self.prior = np.ones(n_classes) if prior is None else prior
        self.costs = None if costs is None else np.ascontiguousarray(costs)
        factors = self.prior if self.counts_mistakes else class_factor
        self.row_weights = np.ones(n_classes) if factors is None else np.array(factors)
        for k in range(n_classes if worker.targets.class_weight != NULL else 0):
            self.row_weights[k] *= worker.targets.class_weight[k]

    cdef Leaf measure(self, Rows rows):
        with nogil:
            self.worker.measure(rows.node)
        return self.last_measured()

    cdef Leaf last_measured(self):
        cdef const NodeStats* stats = &self.worker.summary.stats
        cdef Leaf leaf = new_leaf(self)
        cdef Py_ssize_t k
        leaf.risk = leaf.loss = stats.loss * stats.gain_unit
        leaf.n_rows, leaf.weight = stats.n_rows, stats.total[WEIGHT] * stats.weight_unit
        if self.counts_mistakes:
            predict_label(self, leaf, cheapest_label(self, -1))
        elif stats.is_classification:
            predict_shares(self, leaf)
        for k in range(0 if stats.is_classification else stats.n_outputs):
            leaf.estimates[k], leaf.n_positive[k] = stats.estimates[k], stats.n_positive[k]
        if stats.loss > 0:  # The penalty is the same share of the risk as it is of the loss in greedy growth.
            leaf.noise = stats.noise / stats.loss * leaf.risk
        return leaf

    cdef bint is_large_enough(self, Leaf leaf) noexcept:
        cdef const Params* params = &self.worker.context.params
        return leaf.n_rows >= params.min_leaf_rows and leaf.weight >= params.min_leaf_weight

    cdef bint admit(self, Leaf side, Leaf node) noexcept:
        """Whether a split of the node may make this side, which has just been measured.

        A side of zeros gets about the estimate that it will have in the model, so that a refit can move rows.
        """
        cdef double row_share = <double>side.n_rows / node.n_rows, weight_share = side.weight / node.weight
        cdef Py_ssize_t k
        cdef Criterion criterion = self.worker.context.criterion
        for k in range(self.worker.targets.n_outputs if criterion.needs_positive else 0):
            if side.estimates[k] <= 0:
                if not criterion.allows_any_zeros and not may_be_all_zeros(
                    node.n_positive[k], row_share, weight_share
                ):
                    return False
                side.estimates[k] = node.estimates[k] / (1 + node.n_positive[k] * row_share)
        return self.is_large_enough(side)

    cdef Leaf runner_up(self, Rows rows):
        """A leaf that predicts the rows' second cheapest class."""
        cdef Leaf leaf = self.measure(rows)
        predict_label(self, leaf, cheapest_label(self, cheapest_label(self, -1)))
        return leaf


cdef Leaf new_leaf(Objective self):
    cdef Leaf leaf = Leaf()
    cdef Py_ssize_t size = self.worker.targets.n_classes or self.worker.targets.n_outputs
    leaf.estimates = <double*>allocate(2 * size, sizeof(double))
    leaf.n_positive = leaf.estimates + size
    return leaf


cdef inline double cost_of(Objective self, int32_t label, int32_t predicted) noexcept:
    return label != predicted if self.costs is None else self.costs[label, predicted]


cdef double cost_of_predicting(Objective self, int32_t predicted) noexcept:
    cdef const NodeStats* stats = &self.worker.summary.stats
    cdef int32_t k, label
    cdef double cost = 0
    for k in range(stats.n_targets):
        label = stats.labels[k]
        cost += stats.class_weights[k] * self.prior[label] * cost_of(self, label, predicted)
    return cost


cdef int32_t cheapest_label(Objective self, int32_t excluded) noexcept:
    """Without costs, that is the heaviest class. With them, it may be one that the rows lack."""
    cdef const NodeStats* stats = &self.worker.summary.stats
    cdef int32_t k, label, best = 0
    cdef double cost, least = INFINITY
    for k in range(stats.n_targets if self.costs is None else self.worker.targets.n_classes):
        if self.costs is None:
            label, cost = stats.labels[k], -stats.class_weights[k] * self.prior[stats.labels[k]]
        else:
            label, cost = k, cost_of_predicting(self, k)
        if cost < least and label != excluded:
            best, least = label, cost
    return best


cdef void predict_label(Objective self, Leaf leaf, int32_t predicted) noexcept:
    cdef int32_t label
    leaf.risk = cost_of_predicting(self, predicted)
    for label in range(self.worker.targets.n_classes):
        leaf.estimates[label] = self.row_weights[label] * cost_of(self, label, predicted)


cdef void predict_shares(Objective self, Leaf leaf) noexcept:
    """A row loses the sum over the classes of what its indicator of each loses from that class's share."""
    cdef const NodeStats* stats = &self.worker.summary.stats
    cdef Criterion criterion = self.worker.context.criterion
    cdef double* losses = leaf.estimates
    cdef Py_ssize_t k
    cdef double share, of_zeros = 0, of_absent = criterion.row_loss(1, 0)
    for k in range(self.worker.targets.n_classes):
        losses[k] = of_absent
    for k in range(stats.n_targets):
        share = <double>stats.total[TARGET + k] / stats.total[WEIGHT]
        of_zeros += criterion.row_loss(0, share) / stats.n_outputs
        losses[stats.labels[k]] = criterion.row_loss(1, share) - criterion.row_loss(0, share)
    for k in range(self.worker.targets.n_classes):
        losses[k] = (losses[k] + of_zeros) * self.row_weights[k]
