cimport cython
from libc.stdint cimport int16_t, int32_t, int64_t

from fasttree._columns cimport Segment
from fasttree._memory cimport Buffer
from fasttree._stats cimport Stats


cdef extern from "_tally.h" nogil:
    enum: MAX_CLASSES "FT_MAX_CLASSES"
    ctypedef struct Tally "ft_tally":
        int n_classes, n_rows, min_rows
        const int32_t* class_end
        float* total
        float* scale


@cython.final
cdef class Screen:
    cdef bint avx2, learns_missing, takes_sorted, takes_blocks, takes_codes
    cdef Py_ssize_t n
    cdef int64_t* leans
    cdef double* factors
    cdef int16_t* coarse
    cdef double blur, coarse_factor
    cdef Buffer rows
    cdef Tally tally
    cdef int prepare(self, const Stats* stats, int64_t min_rows, bint learns_missing) except -1 nogil
    cdef double bound(self, const Segment* segment) noexcept nogil
