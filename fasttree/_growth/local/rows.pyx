"""The rows that reach a node of a candidate tree, and their partition by a rule."""

cimport cython
from libc.stdint cimport int32_t, uint8_t, uint32_t
from libc.string cimport memset

from fasttree._columns.node cimport Node, Segment, find_segment, free_node
from fasttree._columns.partition cimport copy_node
from fasttree._core.enums cimport LEFT, RIGHT
from fasttree._core.table cimport ColumnView, value_of
from fasttree._core.thread_pool cimport check_interrupt
from fasttree._growth.local.subtree cimport Rule, Test, side_of
from fasttree._growth.worker cimport Worker
from fasttree._simd.kernels cimport ROW_MASK

import numpy as np


@cython.final
cdef class Rows:
    """Owns a node. A partition uses it up, so a move that may be rejected is tried on a copy."""

    def __dealloc__(self):
        free_node(self.node)

    cdef Rows copy(self, bint with_columns):
        cdef Rows copy = own(NULL, self.depth)
        with nogil:
            copy.node = copy_node(self.node, with_columns, False)
        return copy


cdef Rows own(Node* node, int32_t depth):
    cdef Rows rows = Rows()
    rows.node, rows.depth = node, depth
    return rows


@cython.final
cdef class Marker:
    """Marks the side that a rule gives each row of a node, and then partitions the node by those marks."""

    def __cinit__(self, Worker worker not None, Py_ssize_t max_rows, Py_ssize_t max_levels):
        cdef double[::1] values = np.empty(max_rows)
        cdef uint8_t[::1] flags = np.zeros(max_rows + max_levels + 8, np.uint8)
        self.worker, self.memory = worker, (values, flags)
        self.values, self.sides, self.is_seen = &values[0], &flags[0], &flags[max_rows]

    cdef int mark(self, Rows rows, Rule rule) except -1:
        """Also count the rows on the right and, if the column is unordered, the levels among all the rows.

        The node's own segment is quicker to read than the table, which serves wherever that will not do.
        """
        cdef const Node* node = rows.node
        cdef const Test* test = &rule.test
        cdef const Segment* segment = find_segment(node, test.feature)
        cdef const ColumnView* column = &self.worker.context.columns[test.feature]
        with nogil:
            self.n_levels = 0
            if segment != NULL and segment.dictionary != NULL and node.codes == NULL:
                mark_codes(self, segment, test)
            elif segment != NULL and node.codes == NULL and segment.length == node.n and test.level_sides == NULL:
                mark_sorted(node, segment, column, test, self.sides)
            else:
                mark_values(self, node, column[0], test[0])
            self.n_right = count_ones(self.sides, node.n)
            return check_interrupt(self.worker.context.pool, &self.worker.work_done, 4 * node.n + 100)

    cdef Rule at_median(self, Rows rows, Rule rule):
        """The rule with its threshold moved to the rows' median, or None if it has no threshold."""
        if rule.test.level_sides != NULL:
            return None
        mark_values(self, rows.node, self.worker.context.columns[rule.test.feature], rule.test)
        values = np.asarray(self.memory[0][:rows.node.n])
        known = values[values == values]
        cdef Rule moved = Rule()
        moved.test = rule.test
        moved.test.threshold = np.partition(known, (len(known) - 1) // 2)[(len(known) - 1) // 2]
        return moved

    cdef tuple partition(self, Rows rows, bint keeps_columns):
        """The left and the right rows. Neither may be empty."""
        cdef Rows left = own(NULL, rows.depth + 1), right = own(NULL, rows.depth + 1)
        with nogil:
            self.worker.split_by(rows.node, self.sides, left.depth, keeps_columns, &left.node, &right.node)
        self.n_visits += rows.node.n if left.node.n_segments or right.node.n_segments else 0
        free_node(rows.node)
        rows.node = NULL
        return left, right


cdef void mark_codes(Marker self, const Segment* segment, const Test* test) noexcept nogil:
    cdef const uint8_t* codes = <const uint8_t*>segment.data
    cdef uint8_t* sides = self.sides
    cdef uint8_t[257] side_of_code, is_seen
    cdef Py_ssize_t i, n = segment.length, n_known = segment.dictionary.n_known
    for i in range(n_known + 1):
        side_of_code[i], is_seen[i] = side_of(test, segment.dictionary.values[i]), False
    for i in range(n):
        sides[i] = side_of_code[codes[i]]
    if test.level_sides != NULL:
        for i in range(n):
            is_seen[codes[i]] = True
        self.n_levels = count_ones(is_seen, n_known)


cdef void mark_sorted(
    const Node* node, const Segment* segment, const ColumnView* column, const Test* test, uint8_t* sides
) noexcept nogil:
    """Find the threshold's place among the sorted indices by bisection."""
    cdef const uint32_t* indices = <const uint32_t*>segment.data
    cdef Py_ssize_t i, middle, n_left = 0, high = segment.n_known
    while n_left < high:
        middle = (n_left + high) // 2
        if value_of(column, node.rows[indices[middle] & ROW_MASK]) <= test.threshold:
            n_left = middle + 1
        else:
            high = middle
    memset(sides, RIGHT, node.n)
    for i in range(n_left):
        sides[indices[i] & ROW_MASK] = LEFT
    for i in range(segment.n_known, node.n):
        sides[indices[i] & ROW_MASK] = test.missing


cdef void mark_values(Marker self, const Node* node, ColumnView column, Test test) noexcept nogil:
    """Read the table, and leave the rows' values in `values`."""
    cdef double* values = self.values
    cdef uint8_t* sides = self.sides
    cdef Py_ssize_t i
    for i in range(node.n):
        values[i] = value_of(&column, node.rows[i])
        sides[i] = side_of(&test, values[i])
    if test.level_sides != NULL:
        self.n_levels = count_levels(values, node.n, self.is_seen)


cdef inline int32_t count_ones(const uint8_t* flags, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t i
    cdef int32_t count = 0
    for i in range(n):
        count += flags[i]
    return count


cdef Py_ssize_t count_levels(const double* codes, Py_ssize_t n, uint8_t* is_seen) noexcept nogil:
    cdef Py_ssize_t i, n_levels = 0
    for i in range(n):
        if codes[i] == codes[i] and not is_seen[<Py_ssize_t>codes[i]]:
            is_seen[<Py_ssize_t>codes[i]] = True
            n_levels += 1
    for i in range(n):
        if codes[i] == codes[i]:
            is_seen[<Py_ssize_t>codes[i]] = False
    return n_levels
