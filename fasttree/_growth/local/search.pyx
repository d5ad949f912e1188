"""The moves of the local search, and the order in which they are tried.

A pass goes down the tree. At each node it tries some patterns in the subtree's place, each regrown best first
to as many leaves, and keeps the best. It then refits the node's split between its two subtrees. The passes
differ in their patterns. The cheapest kind comes first, and a dearer one only if the others gain nothing.
"""

cimport cython
from libc.stdint cimport int64_t

from fasttree._core.enums cimport THRESHOLD
from fasttree._core.memory cimport fetch_add
from fasttree._growth.local.objective cimport Objective
from fasttree._growth.local.regrow cimport Regrower
from fasttree._growth.local.rows cimport Rows, is_searchable
from fasttree._growth.local.subtree cimport Rule, Subtree, join, leaf_positions, leaf_tree, prunings, rule_of
from fasttree._growth.worker cimport Worker

import numpy as np

from fasttree._growth.local.arrays import arrays_of
from fasttree._growth.local.missing import isolate_missing
from fasttree._growth.local.refit import Refitter


cdef enum:
    N_CANDIDATES = 8  # the descendants, or the columns, that offer a node their splits
    MAX_REFITS = 2    # at one node in one pass
    # The search may do GROWTHS times the work of its first growth. A small table is cheap, so it may instead
    # be visited up to SMALL_VISITS_A_ROW times over, within SMALL_VISITS in all.
    GROWTHS = 18
    SMALL_VISITS_A_ROW = 360
    SMALL_VISITS = 4000000

cdef double LEAST_GAIN = 1e-3  # A move, or a pass, counts only if it saves this share of the objective.


cdef enum Pass:
    LIFT     # The pattern is a child's subtree.
    PROMOTE  # It is just the split of one of the nearest descendants.
    RESTART  # It is just the best split, or the median, of one of the best columns.
    N_PASSES


@cython.final
cdef class LocalSearch:
    """One search of `root`'s rows. `owner` keeps their columns alive."""

    cdef Worker worker
    cdef Objective objective
    cdef Regrower regrower
    cdef Rows root
    cdef object refitter, owner
    cdef Subtree tree
    cdef Py_ssize_t max_leaves
    cdef int64_t max_visits, rows_reported

    def __cinit__(self, Rows root not None, owner, table, params, **objective):
        self.worker, self.root, self.owner = root.worker, root, owner
        self.objective = Objective(self.worker, **objective)
        self.regrower, self.refitter = Regrower(self.objective), Refitter(self.worker, params, table)
        self.max_leaves = min(params.max_leaves, root.node.n)

    def run(self):
        """Search, and return the tree's arrays."""
        self.tree = self.regrower.regrow(self.root, None, 2 * self.max_leaves)
        if self.tree.n_leaves > self.max_leaves:
            self.tree = prunings(self.tree, self.max_leaves).pop()
        self.max_visits = max(
            GROWTHS * self.regrower.n_visits,
            min(SMALL_VISITS_A_ROW * <int64_t>self.root.node.n, <int64_t>SMALL_VISITS),
        )
        cdef int kind = LIFT
        while kind < N_PASSES and self.may_go_on():
            before = self.tree.objective
            self.tree = self.improve(self.root.copy(True), self.tree, self.max_leaves, <Pass>kind)
            kind = LIFT if self.tree.objective < before * (1 - LEAST_GAIN) else kind + 1
        self.tree = isolate_missing(self.regrower, self.root.copy(True), self.tree)
        self.report(self.root.node.n)
        return arrays_of(self.tree, self.root)

    def prunings(self):
        """After `run`: item i lists the leaves of the tree's best pruning to at most i + 1 leaves."""
        return [leaf_positions(tree, []) for tree in prunings(self.tree, self.max_leaves)]

    cdef bint may_go_on(self) noexcept:
        """Whether there is work left to spend. The progress bar shows the share that is spent."""
        self.report(<int64_t>(self.root.node.n * min(<double>self.regrower.n_visits / self.max_visits, 1.0)))
        return self.regrower.n_visits < self.max_visits

    cdef void report(self, int64_t n_rows) noexcept:
        fetch_add(&self.worker.context.pool.progress, n_rows - self.rows_reported)
        self.rows_reported = n_rows

    cdef Subtree improve(self, Rows rows, Subtree tree, Py_ssize_t n_leaves, Pass kind):
        """One pass down a subtree that may have `n_leaves`. It uses up `rows`."""
        n_leaves = min(n_leaves, <int64_t>1 << min(self.worker.context.params.max_depth - rows.depth, 62))
        if n_leaves <= max(tree.settled[<int>kind], 1) or not tree.objective:
            return tree
        if not is_searchable(self.worker, rows.node):
            return tree
        cdef Subtree left, right, best = tree
        for pattern in self.patterns(rows, tree, n_leaves, kind) if self.may_go_on() else ():
            if self.may_go_on():
                best = better(best, self.regrower.regrow(rows, pattern, n_leaves))
        if kind == LIFT or best is not tree:
            best = self.refit(rows, best)
        if best.rule is not None and n_leaves > 2 and self.may_go_on():
            rows.mark(&best.rule.split)
            left_rows, right_rows = self.regrower.split(rows)
            left = self.improve(left_rows, best.left, n_leaves - best.right.n_leaves, kind)
            right = self.improve(right_rows, best.right, n_leaves - left.n_leaves, kind)
            if left is not best.left or right is not best.right:
                best = join(best.leaf, best.rule, best.penalty, left, right)
        if best is tree:
            tree.settled[<int>kind] = n_leaves
        return best

    cdef list patterns(self, Rows rows, Subtree tree, Py_ssize_t n_leaves, Pass kind):
        """With None, growth is greedy from the start. With the tree itself, it uses the spare leaves."""
        cdef Subtree below, stub = leaf_tree(tree.leaf)
        if kind == LIFT:
            if n_leaves == 2:
                return [None]
            return inner_children(tree) + [tree] * (tree.n_leaves < n_leaves)
        if n_leaves == 2:
            return []
        if kind == PROMOTE:
            nearest = inner_children(tree)
            for below in nearest:
                if len(nearest) < N_CANDIDATES:
                    nearest += inner_children(below)
            rules = [below.rule for below in nearest]
        else:
            rules = self.regrower.best_rules(rows, N_CANDIDATES)
            rules += [at_median(rows, rule) for rule in rules]
        return [join(tree.leaf, rule, 0, stub, stub) for rule in rules if rule is not None]

    cdef Subtree refit(self, Rows rows, Subtree tree):
        cdef Subtree before = None
        if self.objective.counts_mistakes and tree.rule is None and self.may_go_on():
            # The split of least impurity saves no mistake, so look for one that parts the two best classes.
            tree = self.refit_between(rows, tree, tree, leaf_tree(self.objective.runner_up(rows)))
        for _ in range(MAX_REFITS):
            if tree.rule is None or tree is before or not self.may_go_on():
                break
            before, tree = tree, self.refit_between(rows, tree, tree.left, tree.right)
        return tree

    cdef Subtree refit_between(self, Rows rows, Subtree tree, Subtree left, Subtree right):
        self.regrower.n_visits += 2 * rows.node.n
        cdef Subtree pattern = self.refitter.propose(rows, tree, left, right, LEAST_GAIN * tree.objective)
        return tree if pattern is None else better(tree, self.regrower.measure(rows, pattern))


cdef Subtree better(Subtree tree, Subtree candidate):
    return candidate if candidate.objective < tree.objective * (1 - LEAST_GAIN) else tree


cdef Rule at_median(Rows rows, Rule rule):
    """The rule with its threshold moved to the rows' median, or None if it has no threshold."""
    if rule.split.condition.kind != THRESHOLD:
        return None
    values = rows.values(rule.split.condition.feature)
    known = values[values == values]
    cdef Rule moved = rule_of(&rule.split, None)
    moved.split.condition.threshold = np.partition(known, (len(known) - 1) // 2)[(len(known) - 1) // 2]
    return moved


cdef list inner_children(Subtree tree):
    cdef Subtree child
    return [child for child in (tree.left, tree.right) if child is not None and child.rule is not None]
