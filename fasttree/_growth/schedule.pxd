cimport cython
from libc.stdint cimport int64_t

from fasttree._core.memory cimport Buffer
from fasttree._growth.worker cimport Task, Worker
from fasttree._search.context cimport Context


@cython.final
cdef class Tasks:
    cdef Buffer buffer
    cdef Task* items
    cdef Py_ssize_t n
    cdef int push(self, Task* task) except -1 nogil
    cdef Task pop(self) noexcept nogil
    cdef int insert(self, Task* task) except -1 nogil
    cdef Task pop_first(self) noexcept nogil


@cython.final
cdef class Growth:
    cdef Context context
    cdef Worker leader
    cdef list arenas
    cdef object idle  # a queue of the workers that have no subtree
    cdef Py_ssize_t max_subtree_rows
    cdef run(self)


cdef class BestFirst:
    cdef Worker worker
    cdef int64_t n_arrived
    cdef int grow(self, Tasks leaves, int64_t max_leaves) except -1
    cdef int find_split(self, Task* task) except -1 nogil
    cdef int partition(self) except -1 nogil
