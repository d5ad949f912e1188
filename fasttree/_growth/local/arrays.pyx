"""Turns the search's result into an ordinary tree.

A rule may have been found on other rows than those that now reach it. So each condition is written afresh, as
greedy growth would have written the same partition of these rows.
"""

from libc.math cimport INFINITY, NAN

from fasttree._core.arena cimport GrowingNode, NodeArena, blank_node, children_of, flatten
from fasttree._core.enums cimport LEFT, SUBSET, THRESHOLD
from fasttree._core.split cimport Level, Split, apply_condition
from fasttree._growth.local.rows cimport Rows
from fasttree._growth.local.subtree cimport Subtree
from fasttree._growth.worker cimport Task, Worker, default_side
from fasttree._search.thresholds cimport midpoint, set_threshold


def arrays_of(Subtree tree, Rows rows):
    cdef Worker worker = rows.worker
    cdef GrowingNode root = blank_node()
    worker.arena = NodeArena()
    write_subtree(tree, rows.copy(False), &root, 0)
    cdef bint in_place = not worker.targets.n_classes and worker.n_values == 1
    return flatten(&root, [worker.arena], worker.n_values, in_place)


cdef int write_subtree(Subtree tree, Rows rows, GrowingNode* tree_node, Py_ssize_t position) except -1:
    cdef Subtree first, second
    cdef bint is_flipped = False
    tree.leaf.position = position
    if tree.rule is None:
        rows.node.n_segments = 0
    else:
        is_flipped = write_split(&tree.rule.split, rows, tree_node)
        tree_node.split.gain = max(tree.leaf.loss - tree.left.leaf.loss - tree.right.leaf.loss, 0.0)
    cdef Task task = Task(rows.node, tree_node, NULL, 0, 0, rows.depth, 0, -INFINITY, INFINITY, 0, 0)
    try:
        rows.worker.find_split(&task)  # The split is forced, and a node without columns is a leaf.
    finally:
        rows.node = task.node
    if tree.rule is not None:
        left, right = rows.partition()
        first, second = tree.left, tree.right
        if is_flipped:
            first, second, left, right = second, first, right, left
        write_subtree(first, left, children_of(tree_node.split), position + 1)
        write_subtree(second, right, children_of(tree_node.split) + 1, position + 2 * first.n_leaves)
    return 0


cdef int write_split(const Split* rule, Rows rows, GrowingNode* tree_node) except -1:
    """Mark the rows and give the node its split. True if the sides swap, as missing rows alone go right."""
    cdef Py_ssize_t i, side, feature = rule.condition.feature, n_right = rows.mark(rule)
    cdef bint has_missing = False, is_ordered = rows.worker.context.n_levels[feature] < 0
    cdef Split* split = rows.worker.arena.new_split(feature, THRESHOLD if is_ordered else SUBSET, 2)
    cdef const double[::1] values = rows.values(feature)
    cdef double[2] lowest = [NAN, NAN]
    cdef double[2] highest = [NAN, NAN]
    for i in range(rows.node.n):
        side = rows.sides[i]
        if values[i] != values[i]:
            has_missing = True
        elif lowest[side] != lowest[side]:
            lowest[side] = highest[side] = values[i]
        else:
            lowest[side], highest[side] = min(lowest[side], values[i]), max(highest[side], values[i])
    cdef bint is_flipped = lowest[<int>LEFT] != lowest[<int>LEFT]
    cdef double low = highest[is_flipped], high = lowest[not is_flipped]
    tree_node.split = split
    split.missing = rule.missing ^ is_flipped if has_missing else default_side(rows.node.n - n_right, n_right)
    if is_ordered:
        set_threshold(&split.condition, midpoint(low, high), <float>low, <float>high)
        return is_flipped
    codes = rows.levels(feature)
    cdef Level* levels = rows.worker.arena.new_levels(&split.condition, len(codes))
    for i in range(len(codes)):
        side = apply_condition(&rule.condition, codes[i])
        levels[i].code, levels[i].branch = codes[i], (rule.missing if side < 0 else side) ^ is_flipped
    return is_flipped
