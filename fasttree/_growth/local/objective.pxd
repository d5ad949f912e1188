cimport cython

from fasttree._growth.local.rows cimport Rows
from fasttree._growth.local.subtree cimport Leaf
from fasttree._growth.worker cimport Worker


@cython.final
cdef class Objective:
    cdef Worker worker
    cdef bint counts_mistakes
    cdef const double[::1] prior     # by class
    cdef const double[:, ::1] costs  # [true, predicted]; None if every mistake costs 1
    cdef double[::1] row_weights     # what the loss of a row of each class is multiplied by
    cdef Leaf measure(self, Rows rows)
    cdef Leaf last_measured(self)
    cdef bint is_large_enough(self, Leaf leaf) noexcept
    cdef bint admit(self, Leaf side, Leaf node) noexcept
    cdef Leaf runner_up(self, Rows rows)
