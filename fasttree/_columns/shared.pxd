cimport cython
from libc.stdint cimport int32_t, uint8_t

from fasttree._columns.encoding cimport ColumnEncoder
from fasttree._columns.node cimport Codes, Dictionary, Node, Segment
from fasttree._core.table cimport ColumnView, TableView
from fasttree._core.thread_pool cimport PerThread, ThreadPool
from fasttree._simd.kernels cimport Kernels, LaneGroup


@cython.final
cdef class SharedColumns:
    cdef Codes codes
    cdef Segment* segments  # of the columns that are not constant
    cdef Py_ssize_t n_segments
    cdef TableView table
    cdef ThreadPool pool
    cdef const Kernels* kernels
    cdef uint8_t* by_column
    cdef Dictionary** dictionaries  # by column
    cdef Py_ssize_t n_columns       # The garbage collector may clear `table` before `__dealloc__` runs.
    cdef list wide                  # of WideColumn
    cdef list arrays                # those that `codes` points into
    # The rest is needed only while encoding.
    cdef PerThread sorters
    cdef Py_ssize_t n_at_once  # the columns that one task encodes
    cdef int choose_wide(self, const int32_t[::1] n_levels) except -1
    cdef int arrange_lanes(self, const int32_t[::1] n_levels) except -1
    cdef int place_levels(self, const int32_t[::1] n_levels) except -1
    cdef int list_counted_lanes(self) except -1


cdef Node* with_own_segments(const Node* node) except NULL nogil
cdef int read_cells(Node* copy, const ColumnView* columns, ThreadPool pool) except -1 nogil
cdef int finish_segment(
    Node* copy, const Node* node, Py_ssize_t index, const ColumnView* columns, ColumnEncoder encoder
) except -1 nogil
cdef bint is_varied(const Node* node, Py_ssize_t index, const ColumnView* columns) noexcept nogil
cdef void set_lane(LaneGroup* groups, Py_ssize_t lane, const Dictionary* dictionary) noexcept nogil
