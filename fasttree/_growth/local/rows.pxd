cimport cython
from libc.stdint cimport int32_t, uint8_t

from fasttree._columns.node cimport Node
from fasttree._core.split cimport Split
from fasttree._growth.worker cimport Worker


@cython.final
cdef class Rows:
    cdef Worker worker
    cdef Node* node  # NULL once the rows have been partitioned
    cdef int32_t depth
    cdef uint8_t* sides  # the last marks, which lie in the worker's scratch
    cdef Rows copy(self, bint with_columns)
    cdef Py_ssize_t mark(self, const Split* split) except -1
    cdef tuple partition(self)
    cdef values(self, int32_t feature)
    cdef levels(self, int32_t feature)


cdef Rows own(Worker worker, int32_t depth)
cdef bint is_searchable(Worker worker, const Node* node) noexcept nogil
