"""Sends rows through a pattern, which is a subtree made for other rows, and grows on from its leaves."""

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport int32_t, int64_t

from fasttree._columns.node cimport Node
from fasttree._columns.stats cimport NodeStats
from fasttree._core.arena cimport GrowingNode, NodeArena
from fasttree._core.split cimport Split
from fasttree._criterion cimport TIE_TOLERANCE
from fasttree._growth.local.objective cimport Objective
from fasttree._growth.local.rows cimport Rows, is_searchable
from fasttree._growth.local.subtree cimport Leaf, Rule, Subtree, join, leaf_tree, rule_of
from fasttree._growth.schedule cimport BestFirst, Tasks
from fasttree._growth.worker cimport Task, within_limits
from fasttree._search.subsets cimport level_penalty

from heapq import nlargest


cdef enum:
    MAX_DEPTH = 500  # The search is recursive, and this keeps it within a small stack.


@cython.final
cdef class Growing:
    """A node of a tree that is being regrown. A leaf's rule is the one that it would get next."""

    cdef GrowingNode tree_node  # for the worker to fill in, at a leaf of the pattern
    cdef Leaf leaf
    cdef Rule rule
    cdef double penalty
    cdef Growing left, right


@cython.final
cdef class Regrower(BestFirst):
    """Each tree that it returns is within the limits, and has no subtree that a leaf would equal."""

    def __init__(self, Objective objective not None):
        self.worker, self.objective = objective.worker, objective

    cdef Subtree measure(self, Rows rows, Subtree pattern):
        """The pattern's splits, with the estimates and the objective of these rows. It counts as no work."""
        cdef int64_t n_visits = self.n_visits
        cdef Subtree tree = self.regrow(rows, pattern, 0)
        self.n_visits = n_visits
        return tree

    cdef Subtree regrow(self, Rows rows, Subtree pattern, Py_ssize_t n_leaves):
        """Follow the pattern, which may be None, and then grow best first to `n_leaves`."""
        cdef Growing root = Growing()
        cdef Tasks leaves = Tasks()
        self.arrived, self.worker.arena = [], NodeArena()
        follow(self, root, rows.copy(n_leaves > 0), pattern, leaves)
        self.grow(leaves, n_leaves)
        return finish(self, root)

    cdef int find_split(self, Task* task) except -1 nogil:
        self.n_visits += task.node.n * is_searchable(self.worker, task.node)
        self.worker.find_split(task)
        return record_leaf(self, task)

    cdef int partition(self) except -1 nogil:
        record_split(self, &self.worker.current)
        self.worker.partition()
        count_partition(self, self.worker.halves[0].node, self.worker.halves[1].node)
        return 0

    cdef tuple split(self, Rows rows):
        """Partition rows that have just been marked, and count the work."""
        cdef Rows left, right
        left, right = rows.partition()
        count_partition(self, left.node, right.node)
        return left, right

    cdef list best_rules(self, Rows rows, Py_ssize_t n):
        """The best split on each of the `n` best columns."""
        cdef const Node* node = rows.node
        cdef const NodeStats* stats = &self.worker.summary.stats
        cdef NodeArena arena = NodeArena()
        cdef Split* split
        cdef Py_ssize_t i
        cdef list found = []
        self.n_visits += node.n
        with nogil:
            self.worker.measure(node)
            self.worker.splitter.start(node, stats, node.n_segments, 0, -INFINITY, INFINITY)
        for i in range(node.n_segments):
            with nogil:
                split = self.worker.splitter.best_split_of(i, arena)
            if split != NULL:
                found.append((self.worker.splitter.candidates[i].score, -i, rule_of(split, arena)))
        return [rule for _, _, rule in nlargest(n, found)]


cdef int follow(Regrower self, Growing node, Rows rows, Subtree pattern, Tasks leaves) except -1:
    """A split that leaves too few rows on a side gives way to the subtree of its larger side."""
    cdef Py_ssize_t n_right, n = rows.node.n
    while pattern is not None and pattern.rule is not None:
        node.leaf = node.leaf or self.objective.measure(rows)
        if not (node.leaf.risk > 0 and within_limits(&self.worker.context.params, rows.depth, n)):
            break
        n_right = rows.mark(&pattern.rule.split)
        if min(n_right, n - n_right) >= self.worker.context.params.min_leaf_rows:
            node.rule = pattern.rule
            branch(self, node, rows.depth, len(rows.levels(node.rule.split.condition.feature)))
            left, right = self.split(rows)
            follow(self, node.left, left, pattern.left, leaves)
            return follow(self, node.right, right, pattern.right, leaves)
        pattern = pattern.right if 2 * n_right > n else pattern.left
    cdef Task task = Task(rows.node, &node.tree_node, NULL, 0, 0, rows.depth, 0, -INFINITY, INFINITY, 0, 0)
    leaves.push(&task)
    rows.node = NULL
    self.arrived.append(node)
    return 0


cdef int record_leaf(Regrower self, const Task* task) except -1 with gil:
    """The rule is copied now, since a partition that meets no missing value changes the side that it gets."""
    cdef Growing node = self.arrived[task.arrival]
    node.leaf = self.objective.last_measured()
    node.rule = None if task.split == NULL else rule_of(task.split, self.worker.arena)
    return 0


cdef int record_split(Regrower self, const Task* task) except -1 with gil:
    cdef Growing node = self.arrived[task.arrival]
    branch(self, node, task.depth, task.split.condition.n_levels)
    self.arrived += [node.left, node.right]
    return 0


cdef int branch(Regrower self, Growing node, int32_t depth, Py_ssize_t n_levels) except -1:
    """Give children to a node whose rows have `n_levels` in the column of its rule."""
    if depth == MAX_DEPTH:
        raise ValueError(f"search='local' takes trees up to {MAX_DEPTH} splits deep. Set max_depth.")
    node.penalty = level_penalty(&self.worker.context.params, n_levels, node.leaf.noise)
    node.left, node.right = Growing(), Growing()
    return 0


cdef void count_partition(Regrower self, const Node* left, const Node* right) noexcept nogil:
    if is_searchable(self.worker, left) or is_searchable(self.worker, right):
        self.n_visits += left.n + right.n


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
