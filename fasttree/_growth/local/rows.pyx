"""The rows that reach a node of a candidate tree."""

cimport cython
from libc.stdint cimport int32_t, uint8_t

from fasttree._columns.node cimport Node, free_node
from fasttree._columns.partition cimport copy_node
from fasttree._columns.shared cimport is_varied
from fasttree._columns.sides cimport Halves, mark_sides
from fasttree._core.enums cimport UNKNOWN
from fasttree._core.memory cimport reserve
from fasttree._core.split cimport Split
from fasttree._core.table cimport ColumnView, value_of
from fasttree._core.thread_pool cimport check_interrupt
from fasttree._growth.worker cimport Worker

import numpy as np


@cython.final
cdef class Rows:
    """Owns a node. A partition uses it up, so a move that may be rejected is tried on a copy."""

    def __dealloc__(self):
        free_node(self.node)

    cdef Rows copy(self, bint with_columns):
        """Shared codes cost nothing to keep, and are quicker to read than the table."""
        cdef Rows copy = own(self.worker, self.depth)
        with nogil:
            copy.node = copy_node(self.node, with_columns or self.node.codes != NULL, False)
        return copy

    cdef Py_ssize_t mark(self, const Split* split) except -1:
        """Mark each row's side, and return how many go right."""
        cdef Py_ssize_t i, n = self.node.n
        cdef int32_t n_right = 0
        cdef uint8_t missing = split.missing
        cdef uint8_t* sides = <uint8_t*>reserve(&self.worker.sides, n + 8, 1)
        with nogil:
            mark_sides(self.node, split, Halves(0, 1, 1, 2), self.worker.context.columns, NULL, sides)
            for i in range(n):
                sides[i] = missing if sides[i] == <uint8_t>UNKNOWN else sides[i]
                n_right += sides[i]
            check_interrupt(self.worker.context.pool, &self.worker.work_done, 4 * n + 100)
        self.sides = sides
        return n_right

    cdef tuple partition(self):
        """The left and the right rows, as they have just been marked. Neither may be empty."""
        cdef Rows left = own(self.worker, self.depth + 1), right = own(self.worker, self.depth + 1)
        with nogil:
            self.worker.split_by(self.node, self.sides, left.depth, &left.node, &right.node)
        free_node(self.node)
        self.node = NULL
        return left, right

    cdef values(self, int32_t feature):
        cdef ColumnView column = self.worker.context.columns[feature]
        cdef double[::1] values = np.empty(self.node.n)
        cdef Py_ssize_t i
        with nogil:
            for i in range(self.node.n):
                values[i] = value_of(&column, self.node.rows[i])
        return values.base

    cdef levels(self, int32_t feature):
        """The codes of the levels that the rows have, ascending. An ordered column has none."""
        if self.worker.context.n_levels[feature] < 0:
            return ()
        cdef uint8_t[::1] is_seen = np.zeros(self.worker.context.n_levels[feature], np.uint8)
        cdef const double[::1] codes = self.values(feature)
        cdef Py_ssize_t i
        for i in range(self.node.n):
            if codes[i] == codes[i]:
                is_seen[<Py_ssize_t>codes[i]] = True
        return np.flatnonzero(is_seen)


cdef Rows own(Worker worker, int32_t depth):
    """The caller gives it its node."""
    cdef Rows rows = Rows()
    rows.worker, rows.depth = worker, depth
    return rows


cdef bint is_searchable(Worker worker, const Node* node) noexcept nogil:
    """Whether some column varies in the node. Unlike its own segments, shared ones stay when constant."""
    cdef Py_ssize_t i
    for i in range(node.n_segments):
        if node.codes == NULL or is_varied(node, i, worker.context.columns):
            return True
    return False
