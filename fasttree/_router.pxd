cimport cython
from libc.stdint cimport int32_t

from fasttree._draft cimport NodeRow
from fasttree._fork cimport Fork, Level, Surrogate
from fasttree._table cimport Column, Table


cdef struct Step:
    # All that most rows need of a node. The left child is the next node.
    double threshold  # NaN where the node's whole fork must be asked
    int32_t feature
    int32_t jump      # to the second child; 0 at a leaf


@cython.final
cdef class Router:
    cdef const NodeRow[::1] nodes
    cdef const Level[::1] levels
    cdef Py_ssize_t n_columns
    cdef int n_sweeps
    cdef Step* steps
    cdef int32_t* fork_index  # per node; -1 for a leaf, or a threshold with no surrogates
    cdef Fork* forks          # here `position` is where the fork's children start in `children`
    cdef Surrogate* surrogates
    cdef int32_t* children
    cdef int32_t* heaviest    # per fork: the branch that a divided row is said to follow
    cdef int check(self, Table table) except -1
    cdef int32_t branch_at(self, int32_t node, const Column* columns, Py_ssize_t row) noexcept nogil
    cdef int32_t child_at(self, int32_t node, int32_t branch) noexcept nogil
    cdef double share_at(self, int32_t node, int32_t child) noexcept nogil
    cdef int32_t next_node(
        self, int32_t node, const Column* columns, Py_ssize_t row, bint heaviest
    ) noexcept nogil
