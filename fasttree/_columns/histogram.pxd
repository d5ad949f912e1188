cimport cython
from libc.stdint cimport int32_t, int64_t, uint8_t, uint16_t, uint32_t
from libc.string cimport memset

from fasttree._columns.node cimport Segment
from fasttree._columns.stats cimport NodeStats, add_row, sums_width
from fasttree._core.enums cimport ROWS, TARGET, WEIGHT
from fasttree._core.memory cimport Buffer
from fasttree._simd.kernels cimport Kernels


@cython.final
cdef class Histogram:
    cdef Py_ssize_t n_bins, width
    cdef int64_t* sums       # `width` for each bin, by ascending value; then the missing rows', even if none
    cdef int32_t* positions  # where each bin's value is in the segment: its code, or its first row's rank
    cdef Buffer by_code, seen, sums_buffer, position_buffer
    cdef int resize(self, Py_ssize_t n_bins, Py_ssize_t width) except -1 nogil
    cdef int count_codes(self, const NodeStats* stats, const Segment* segment) except -1 nogil
    cdef int count_levels(self, const NodeStats* stats, const uint16_t* levels, int n_levels) except -1 nogil
    cdef int copy_counts(
        self, const NodeStats* stats, const uint32_t* counts, Py_ssize_t stride, Py_ssize_t n_known
    ) except -1 nogil
    cdef int count_sorted(
        self, const NodeStats* stats, const Segment* segment, Py_ssize_t n_values, bint with_targets
    ) except -1 nogil


cdef void add_listed_rows(
    const NodeStats* stats, const int32_t* ids, Py_ssize_t n, const uint8_t* codes, int64_t* bins
) noexcept nogil
cdef void sum_rows(
    const NodeStats* stats, const uint32_t* indices, Py_ssize_t n, int64_t* sums
) noexcept nogil


cdef inline int64_t sum_below(
    const Kernels* kernels, const uint8_t* codes, Py_ssize_t n, int limit, int also, const int64_t* values,
    Py_ssize_t stride,
) noexcept nogil:
    """Do what the kernel of this name does, without the cost of its call if the rows are few."""
    cdef Py_ssize_t i
    cdef int64_t mask, total = 0
    if n >= 32:
        return kernels.sum_below(codes, n, limit, also, values, stride)
    for i in range(n):
        mask = -<int64_t>((codes[i] < limit) | (codes[i] == also))
        total += (1 if values == NULL else values[i * stride]) & mask
    return total


cdef inline void sum_codes(
    const Kernels* kernels, const NodeStats* stats, const uint8_t* codes, int limit, int also, int64_t* sums
) noexcept nogil:
    """Sum the rows whose code is below `limit`, or is `also`."""
    cdef Py_ssize_t i, k, start = 0, n = stats.n_rows, width = stats.n_outputs
    cdef int64_t rows
    if not stats.is_classification:
        sums[ROWS] = sums[WEIGHT] = sum_below(kernels, codes, n, limit, also, NULL, 1)
        if stats.weights != NULL:
            sums[WEIGHT] = sum_below(kernels, codes, n, limit, also, stats.weights, 1)
        for k in range(width):
            sums[TARGET + k] = sum_below(kernels, codes, n, limit, also, stats.residuals + k, width)
    elif width > 1:
        memset(sums, 0, sums_width(stats) * sizeof(int64_t))
        for i in range(n):
            if codes[i] < limit or codes[i] == also:
                add_row(stats, i, sums)
    else:
        sums[ROWS] = sums[WEIGHT] = 0
        for k in range(stats.n_targets):
            n = stats.class_end[k] - start
            rows = sums[TARGET + k] = sum_below(kernels, codes + start, n, limit, also, NULL, 1)
            if stats.is_weighted_by_class:
                sums[TARGET + k] *= stats.row_weight[k]
            elif stats.weights != NULL:
                sums[TARGET + k] = sum_below(kernels, codes + start, n, limit, also, stats.weights + start, 1)
            sums[ROWS] += rows
            sums[WEIGHT] += sums[TARGET + k]
            start += n


cdef inline int64_t* bin_sums(Histogram histogram, Py_ssize_t index) noexcept nogil:
    return histogram.sums + index * histogram.width
