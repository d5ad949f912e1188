cimport cython
from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t

from fasttree._columns.node cimport Segment
from fasttree._core.memory cimport Buffer
from fasttree._core.table cimport ColumnView
from fasttree._core.thread_pool cimport ThreadPool


cdef struct Source:
    # Where the true values of a segment's rows are.
    const ColumnView* column
    const int32_t* rows  # each id's row in the column; NULL if the two are the same
    bint inexact         # whether float32 may fail to hold some value


@cython.final
cdef class ColumnSorter:
    cdef ThreadPool pool
    cdef Buffer items, spare
    cdef int64_t work_done
    cdef int round_cells(
        self, const ColumnView* column, const int32_t* rows, Py_ssize_t n, float* rounded
    ) except -1 nogil
    cdef Py_ssize_t sort_rows(
        self, const ColumnView* column, const int32_t* rows, Py_ssize_t n, uint32_t* indices
    ) except -1 nogil
    cdef Py_ssize_t sort_dense(self, void* data, Py_ssize_t n, Source source) except -1 nogil
    cdef int sort_sparse(self, Segment* segment, Source source, const int32_t* id_of) except -1 nogil
    cdef Py_ssize_t sort_bucket(
        self, uint64_t* items, Py_ssize_t n, uint32_t* indices, Source source
    ) except -1 nogil
