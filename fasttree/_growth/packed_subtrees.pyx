"""Grows a whole small subtree in a worker's rank matrix.

Its nodes and their rows are kept on the stack, so a split allocates nothing but its place in the tree. The
left child goes first, which leaves the nodes in memory in the order in which they will be read.
"""

from libc.stdint cimport int32_t, uint8_t
from libc.string cimport memcpy

from fasttree._columns.node cimport Node, find_segment, free_node
from fasttree._columns.sides cimport Halves, mark_sides
from fasttree._core.enums cimport LEFT, RIGHT, UNKNOWN
from fasttree._core.split cimport Split
from fasttree._growth.worker cimport Task, Worker, default_side, make_child
from fasttree._search.context cimport PACK_SUBTREES, count_use
from fasttree._simd.kernels cimport LANES, MAX_PACKED_ROWS, PackedCut, PackedRows


cdef enum:
    # Deeper in the recursion the smaller child goes first, so that at most eight more calls are needed.
    MAX_CALLS_IN_ORDER = 8


cdef int grow_packed(Worker worker) except -1 nogil:
    """Grow all of the worker's `current` task."""
    cdef Task task = worker.current
    cdef Node node = task.node[0]
    cdef PackedRows rows
    count_use(worker.context, PACK_SUBTREES)
    worker.splitter.rank_matrix.pack(&node)
    memcpy(rows.rows, node.rows, node.n * sizeof(int32_t))
    memcpy(rows.code_rows, node.code_rows, node.n * sizeof(int32_t))
    if node.weights != NULL:
        memcpy(rows.weights, node.weights, node.n * sizeof(double))
    point_to(&node, &rows, node.n)
    task.node = &node
    worker.examine(&task)
    grow(worker, &task, &rows, 0)
    free_node(worker.current.node)
    worker.current.node = NULL
    return 0


cdef inline void point_to(Node* node, PackedRows* rows, int32_t n) noexcept nogil:
    node.rows, node.code_rows, node.n = rows.rows, rows.code_rows, n
    if node.weights != NULL:
        node.weights = rows.weights


cdef int grow(Worker worker, const Task* root, PackedRows* rows, int n_calls) except -1 nogil:
    """Grow on from a task that has its split, and whose node has these rows. The rows are overwritten."""
    cdef PackedRows spare
    cdef PackedRows* sides[2]
    cdef Task task = root[0]
    cdef Task[2] halves
    cdef Node[2] nodes
    cdef int32_t n, n_left
    cdef int first  # The child that goes first is grown by recursion, and the other by the loop.
    sides[0], sides[1] = rows, &spare
    nodes[0] = nodes[1] = task.node[0]
    while task.split != NULL:
        n, n_left = task.node.n, partition(worker, &task, sides[0], sides[1])
        point_to(&nodes[0], sides[0], n_left)
        point_to(&nodes[1], sides[1], n - n_left)
        task.tree_node.split, halves[0], halves[1] = task.split, make_child(&task, 0), make_child(&task, 1)
        halves[0].node, halves[1].node = &nodes[0], &nodes[1]
        if worker.context.direction != NULL:
            worker.bound_estimates(&task, halves)
        first = n_calls >= MAX_CALLS_IN_ORDER and 2 * n_left > n
        worker.examine(&halves[first])
        if halves[first].split != NULL:
            grow(worker, &halves[first], sides[first], n_calls + 1)
        worker.examine(&halves[not first])
        task, sides[0], sides[1] = halves[not first], sides[not first], sides[first]
    return 0


cdef inline int32_t partition(
    Worker worker, const Task* task, PackedRows* left, PackedRows* right
) noexcept nogil:
    """Move the rows of the right child out of `left`, and return how many stay."""
    cdef const Node* node = task.node
    cdef Split* split = task.split
    cdef uint8_t[MAX_PACKED_ROWS + LANES] sides, by_code_row
    cdef Py_ssize_t i, index = find_segment(node, split.condition.feature) - node.segments
    cdef PackedCut cut = PackedCut(
        node.codes.by_row + node.codes.lanes[index], node.codes.stride, split.position,
        node.segments[index].dictionary.n_known, split.missing == LEFT, False,
    )
    if split.position < 0:  # The rows' sides stand in for their codes.
        mark_sides(node, split, Halves(0, 1, 1, 2), worker.context.columns, NULL, sides)
        for i in range(node.n):
            by_code_row[node.code_rows[i]] = sides[i]
        cut.codes, cut.stride, cut.n_left_codes, cut.missing = by_code_row, 1, RIGHT, UNKNOWN
    cdef bint has_weights = node.weights != NULL
    cdef int32_t n_left = worker.context.kernels.partition_packed(&cut, node.n, has_weights, left, right)
    if not cut.met_missing:
        split.missing = default_side(n_left, node.n - n_left)
    return n_left
