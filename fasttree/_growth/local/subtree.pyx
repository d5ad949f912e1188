"""The trees that the search compares. They never change, so a candidate shares parts with the tree before."""

cimport cython
from libc.stdlib cimport free

from fasttree._core.arena cimport NodeArena
from fasttree._core.split cimport Split


@cython.final
cdef class Rule:
    """Keeps a split for as long as some tree has it, to be applied to any rows."""


@cython.final
cdef class Leaf:
    """What some rows would predict and lose if they were not split."""

    def __dealloc__(self):
        free(self.estimates)


@cython.final
cdef class Subtree:
    """Its objective is the risk of its leaves plus the penalties of its splits."""


cdef Rule rule_of(const Split* split, NodeArena arena):
    cdef Rule rule = Rule()
    rule.split, rule.arena = split[0], arena
    rule.split.position = -1  # It was a position among the rows that were scanned.
    return rule


cdef Subtree leaf_tree(Leaf leaf):
    cdef Subtree tree = Subtree()
    tree.leaf, tree.objective, tree.n_leaves = leaf, leaf.risk, 1
    return tree


cdef Subtree join(Leaf leaf, Rule rule, double penalty, Subtree left, Subtree right):
    cdef Subtree tree = Subtree()
    tree.leaf, tree.rule, tree.penalty, tree.left, tree.right = leaf, rule, penalty, left, right
    tree.objective, tree.n_leaves = penalty + left.objective + right.objective, left.n_leaves + right.n_leaves
    return tree


cdef list prunings(Subtree tree, Py_ssize_t max_leaves):
    """Item i is the pruning of least objective with at most i + 1 leaves, by dynamic programming."""
    cdef list best = [leaf_tree(tree.leaf)]
    if tree.rule is None or max_leaves == 1:
        return best
    cdef list lefts = prunings(tree.left, max_leaves - 1), rights = prunings(tree.right, max_leaves - 1)
    cdef Subtree left, right, chosen
    cdef Py_ssize_t size, n_left
    for size in range(2, min(len(lefts) + len(rights), max_leaves) + 1):
        chosen = best[size - 2]
        for n_left in range(max(size - len(rights), 1), min(len(lefts), size - 1) + 1):
            left, right = lefts[n_left - 1], rights[size - n_left - 1]
            if tree.penalty + left.objective + right.objective < chosen.objective:
                chosen = join(tree.leaf, tree.rule, tree.penalty, left, right)
        best.append(chosen)
    return best


cdef list leaf_positions(Subtree tree, list positions):
    """Append to `positions`, and return it."""
    if tree.rule is None:
        positions.append(tree.leaf.position)
        return positions
    return leaf_positions(tree.right, leaf_positions(tree.left, positions))
