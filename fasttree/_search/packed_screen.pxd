cimport cython
from libc.stdint cimport int32_t, uint8_t

from fasttree._core.memory cimport Buffer
from fasttree._search.context cimport Context
from fasttree._search.scanner cimport ColumnScanner, NodeSearch
from fasttree._simd.kernels cimport LaneBounds, PackedNode


@cython.final
cdef class PackedScreen:
    cdef Context context
    cdef Buffer buffer, cut_buffer

    # The node last bounded.
    cdef const NodeSearch* search
    cdef PackedNode node
    cdef const int32_t* indices  # each lane's index among the segments
    cdef Py_ssize_t n_groups
    cdef int32_t least_key       # A cut with a lower key cannot tie with the best.
    cdef int32_t* by_cut         # for each group, the key of the cut after each sorted row

    # These have room for all the columns.
    cdef LaneBounds* bounds      # by group
    cdef uint8_t* has_missing    # by group, a bit for each lane
    cdef double* thresholds      # by lane, under random cuts
    cdef int32_t* drawn_indices
    cdef int32_t* contenders     # the lanes last listed

    cdef Py_ssize_t list_contenders(
        self, const NodeSearch* search, const int32_t* drawn, Py_ssize_t n_drawn
    ) except -1 nogil
    cdef int settle(self, Py_ssize_t lane, ColumnScanner scanner, double gain_to_beat) except -1 nogil
