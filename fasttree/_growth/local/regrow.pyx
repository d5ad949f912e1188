"""Sends rows through a pattern, which is a subtree made for other rows, and grows on from its leaves."""

cimport cython
from libc.math cimport INFINITY

from fasttree._core.arena cimport NodeArena
from fasttree._core.split cimport Split
from fasttree._criterion cimport TIE_TOLERANCE
from fasttree._growth.local.objective cimport Objective
from fasttree._growth.local.rows cimport Marker, Rows
from fasttree._growth.local.subtree cimport Leaf, Rule, Subtree, join, leaf_tree, rule_of
from fasttree._growth.worker cimport priority_of, within_limits
from fasttree._search.subsets cimport level_penalty

from heapq import heappop, heappush, nlargest


@cython.final
cdef class Growing:
    """A node of a tree that is being regrown. A leaf's rule is the one that it would get next."""

    cdef Rows rows
    cdef Leaf leaf
    cdef Rule rule
    cdef double penalty
    cdef Growing left, right


@cython.final
cdef class Regrower:
    """Each tree that it returns is within the limits, and has no subtree that a leaf would equal."""

    def __cinit__(self, Marker marker not None, Objective objective not None):
        self.worker, self.marker, self.objective = marker.worker, marker, objective

    cdef Subtree measure(self, Rows rows, Subtree pattern):
        """The pattern's splits, with the estimates and the objective of these rows."""
        return finish(self, follow(self, rows.copy(False), pattern, []))

    cdef Subtree regrow(self, Rows rows, Subtree pattern, Py_ssize_t n_leaves):
        """Follow the pattern, which may be None, and then grow best first to `n_leaves`."""
        cdef list leaves = [], heap = []
        cdef Growing node, root = follow(self, rows.copy(True), pattern, leaves)
        cdef Py_ssize_t n_arrived = 0, size = len(leaves)
        cdef double priority
        while size < n_leaves:
            for node in leaves:
                priority = find_rule(self, node)
                n_arrived += 1
                if node.rule is not None:
                    heappush(heap, (-priority, n_arrived, node))
            if not heap:
                break
            node, size = heappop(heap)[2], size + 1
            self.marker.mark(node.rows, node.rule)
            left, right = partition(self, node, size < n_leaves)
            node.left, node.right = leaves = [new_node(self, left), new_node(self, right)]
        return finish(self, root)

    cdef list best_rules(self, Rows rows, Py_ssize_t n):
        """The best split on each of the `n` best columns."""
        cdef NodeArena arena = NodeArena()
        cdef Split* split
        cdef Py_ssize_t i
        cdef list found = []
        start_splitter(self, rows)
        for i in range(rows.node.n_segments):
            with nogil:
                split = self.worker.splitter.best_split_of(i, arena)
            if split != NULL:
                rule = rule_of(split, self.worker.context.n_levels[split.condition.feature])
                found.append((self.worker.splitter.candidates[i].score, -i, rule))
        return [rule for _, _, rule in nlargest(n, found)]


cdef Growing new_node(Regrower self, Rows rows):
    cdef Growing node = Growing()
    node.rows, node.leaf = rows, self.objective.measure(rows)
    return node


cdef Growing follow(Regrower self, Rows rows, Subtree pattern, list leaves):
    """A split that leaves too few rows on a side gives way to the subtree of its larger side."""
    cdef Growing node = new_node(self, rows)
    cdef Py_ssize_t n = rows.node.n
    cdef bint may_split = node.leaf.risk > 0 and within_limits(&self.worker.context.params, rows.depth, n)
    while may_split and pattern is not None and pattern.rule is not None:
        self.marker.mark(rows, pattern.rule)
        if min(self.marker.n_right, n - self.marker.n_right) >= self.worker.context.params.min_leaf_rows:
            node.rule = pattern.rule
            left, right = partition(self, node, True)
            node.left = follow(self, left, pattern.left, leaves)
            node.right = follow(self, right, pattern.right, leaves)
            return node
        pattern = pattern.right if 2 * self.marker.n_right > n else pattern.left
    leaves.append(node)
    return node


cdef tuple partition(Regrower self, Growing node, bint keeps_columns):
    """Split a node whose rows have just been marked."""
    if node.rows.depth == MAX_DEPTH:
        raise ValueError(f"search='local' takes trees up to {MAX_DEPTH} splits deep. Set max_depth.")
    node.penalty = level_penalty(&self.worker.context.params, self.marker.n_levels, node.leaf.noise)
    return self.marker.partition(node.rows, keeps_columns)


cdef int start_splitter(Regrower self, Rows rows) except -1:
    self.marker.n_visits += rows.node.n
    with nogil:
        self.worker.measure(rows.node)
        return self.worker.splitter.start(
            rows.node, &self.worker.summary.stats, rows.node.n_segments, 0, -INFINITY, INFINITY
        )


cdef double find_rule(Regrower self, Growing node) except -1:
    """Give a leaf its greedy split, if it has one, and return its priority in best-first growth."""
    cdef NodeArena arena = NodeArena()
    cdef Split* split = NULL
    if not (node.rows.node.n_segments and node.leaf.loss > 0):
        return 0
    start_splitter(self, node.rows)
    with nogil:
        self.worker.splitter.evaluate_features(-INFINITY)
        self.worker.splitter.choose(arena, &split)
    if split == NULL:
        return 0
    node.rule = rule_of(split, self.worker.context.n_levels[split.condition.feature])
    return priority_of(split.gain, node.leaf.loss)


cdef Subtree finish(Regrower self, Growing node):
    if node.left is None:
        return leaf_tree(node.leaf)
    cdef Leaf leaf = node.leaf, left = node.left.leaf, right = node.right.leaf
    cdef double gain = leaf.loss * (1 + TIE_TOLERANCE) - left.loss - right.loss
    cdef bint is_allowed = self.objective.admit(left, leaf) and self.objective.admit(right, leaf)
    if not (is_allowed and gain >= self.worker.context.params.min_gain):
        return leaf_tree(leaf)
    cdef Subtree tree = join(leaf, node.rule, node.penalty, finish(self, node.left), finish(self, node.right))
    return tree if tree.objective < leaf.risk * (1 - TIE_TOLERANCE) else leaf_tree(leaf)
