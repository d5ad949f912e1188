cimport cython
from libc.stdint cimport int64_t

from fasttree._growth.local.objective cimport Objective
from fasttree._growth.local.rows cimport Rows
from fasttree._growth.local.subtree cimport Subtree
from fasttree._growth.schedule cimport BestFirst


@cython.final
cdef class Regrower(BestFirst):
    cdef Objective objective
    cdef list arrived      # the `Growing` of each task, by its arrival
    cdef int64_t n_visits  # the search's work: the rows that it has scanned, or partitioned for a scan
    cdef Subtree measure(self, Rows rows, Subtree pattern)
    cdef Subtree regrow(self, Rows rows, Subtree pattern, Py_ssize_t n_leaves)
    cdef tuple split(self, Rows rows)
    cdef list best_rules(self, Rows rows, Py_ssize_t n)
