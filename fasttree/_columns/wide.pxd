cimport cython
from libc.stdint cimport uint16_t

from fasttree._simd.kernels cimport LaneGroup


@cython.final
cdef class WideColumn:
    cdef readonly Py_ssize_t index  # among the segments
    cdef LaneGroup group
    cdef double[::1] values   # by code; None if there are too many
    cdef uint16_t[::1] codes  # by the table's row, until `SharedColumns` has copied them
