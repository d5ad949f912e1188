cimport cython
from libc.stdint cimport int32_t

from fasttree._columns.node cimport Codes, Dictionary, Node, Segment
from fasttree._columns.shared cimport SharedColumns
from fasttree._core.memory cimport Buffer
from fasttree._simd.kernels cimport MAX_PACKED_ROWS, Kernels


@cython.final
cdef class RankMatrix:
    cdef SharedColumns shared
    cdef const Kernels* kernels
    cdef Codes codes
    cdef Segment* segments
    cdef Dictionary* dictionaries  # of the coarse columns
    cdef int32_t* coarse           # those columns' indices among the segments, in order of lane
    cdef Py_ssize_t n_coarse
    cdef int32_t[MAX_PACKED_ROWS] rows  # the `code_rows` of the subtree's nodes
    cdef Buffer matrix, values
    cdef int pack(self, Node* node) except -1 nogil
