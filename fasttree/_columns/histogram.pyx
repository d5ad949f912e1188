"""Sums a node's rows by their value in one column. Each distinct value has a bin, so the sums are exact."""

cimport cython
from libc.stdint cimport int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t
from libc.stdlib cimport free
from libc.string cimport memcpy, memset

from fasttree._columns.node cimport Segment
from fasttree._columns.stats cimport NodeStats, add_row, has_countable_rows, sums_width, weight_of
from fasttree._core.enums cimport ROWS, TARGET, WEIGHT
from fasttree._core.memory cimport Buffer, flags_as_bits, lowest_bit, reserve
from fasttree._simd.kernels cimport NEW_VALUE, ROW_MASK


cdef enum:
    MAX_SUMS = 1 << 27  # a gigabyte


ctypedef fused Code:
    uint8_t
    uint16_t


@cython.final
cdef class Histogram:
    """The bins of the column last counted; none is empty. One thread uses it at a time.

    Between calls, `by_code` and `seen` are all zeros.
    """

    def __dealloc__(self):
        free(self.by_code.data)
        free(self.seen.data)
        free(self.sums_buffer.data)
        free(self.position_buffer.data)

    cdef int resize(self, Py_ssize_t n_bins, Py_ssize_t width) except -1 nogil:
        self.n_bins, self.width = n_bins, width
        self.sums = <int64_t*>reserve(&self.sums_buffer, (n_bins + 1) * width, sizeof(int64_t))
        self.positions = <int32_t*>reserve(&self.position_buffer, n_bins + 1, sizeof(int32_t))
        return 0

    cdef int count_sorted(
        self, const NodeStats* stats, const Segment* segment, Py_ssize_t n_values, bint with_targets
    ) except -1 nogil:
        """Count a dense sorted segment. Without targets, a bin has only its rows and its weight."""
        cdef const uint32_t* indices = <const uint32_t*>segment.data
        cdef Py_ssize_t i, index = -1, width = sums_width(stats) if with_targets else <Py_ssize_t>TARGET
        cdef int64_t* sums = NULL
        if n_values * width > max(<Py_ssize_t>MAX_SUMS, 16 * <Py_ssize_t>stats.n_rows * stats.n_outputs):
            with gil:
                raise MemoryError(
                    f"The column at position {segment.column} has {n_values:,} levels and y has "
                    f"{stats.n_targets:,} classes: too many pairs to count. Drop the column, or choose a "
                    "target with fewer classes."
                )
        self.resize(n_values, width)
        memset(self.sums, 0, (n_values + 1) * width * sizeof(int64_t))
        self.positions[n_values] = segment.n_known
        for i in range(segment.length):
            if i == segment.n_known or (indices[i] & NEW_VALUE and i < segment.n_known):
                index += 1
                self.positions[index], sums = i, bin_sums(self, index)
            if with_targets:
                add_row(stats, indices[i] & ROW_MASK, sums)
            else:
                sums[ROWS] += 1
                sums[WEIGHT] += weight_of(stats, indices[i] & ROW_MASK)
        return 0

    cdef int count_codes(self, const NodeStats* stats, const Segment* segment) except -1 nogil:
        """Count a dictionary-encoded segment."""
        return count(self, stats, <const uint8_t*>segment.data, segment.dictionary.n_known)

    cdef int count_levels(self, const NodeStats* stats, const uint16_t* levels, int n_levels) except -1 nogil:
        """Count each row's level, which is `n_levels` if it is missing."""
        return count(self, stats, levels, n_levels)

    cdef int copy_counts(
        self, const NodeStats* stats, const uint32_t* counts, Py_ssize_t stride, Py_ssize_t n_known
    ) except -1 nogil:
        """Make the bins from each class's number of rows by code, where the last code is for missing values.

        The classes' counts are `stride` apart. The node's weights depend at most on the class.
        """
        cdef Py_ssize_t k, code, n_bins = 0, width = sums_width(stats)
        cdef int64_t n, rows, weight
        cdef int64_t* sums
        self.resize(n_known + 1, width)
        for code in range(n_known + 1):
            sums, rows, weight = bin_sums(self, n_bins), 0, 0
            for k in range(width - TARGET):
                n = counts[stats.labels[k] * stride + code]
                sums[TARGET + k] = n * stats.row_weight[k] if stats.is_weighted_by_class else n
                rows, weight = rows + n, weight + sums[TARGET + k]
            sums[ROWS], sums[WEIGHT], self.positions[n_bins] = rows, weight, code
            n_bins += (rows != 0) & (code < n_known)
        self.n_bins = n_bins
        return 0


cdef inline int count(
    Histogram self, const NodeStats* stats, const Code* codes, Py_ssize_t n_known
) except -1 nogil:
    """Sum the rows by code, and then move the sums into the bins that are not empty."""
    cdef Py_ssize_t i, size = (n_known + 1) * sums_width(stats)
    # Many rows take turns among four copies of the table, `step` apart, so that in a run of one code each
    # addition need not wait for the one before.
    cdef Py_ssize_t step = size if stats.n_rows > 8 * size else 0
    cdef int64_t* table = <int64_t*>reserve_zeros(&self.by_code, (size + 3 * step) * sizeof(int64_t))
    add_rows_by_code(stats, codes, table, step)
    if step:
        for i in range(step):
            table[i] += table[i + step] + table[i + 2 * step] + table[i + 3 * step]
        memset(table + step, 0, 3 * step * sizeof(int64_t))
    self.resize(n_known + 1, sums_width(stats))
    self.n_bins = 0
    if stats.n_rows > 2 * n_known:
        for i in range(n_known):
            self.n_bins += take_bin(self, stats, i)
    else:
        take_bins_of(self, stats, codes, n_known, <uint8_t*>reserve_zeros(&self.seen, n_known + 64))
    take_bin(self, stats, n_known)
    return 0


cdef inline void* reserve_zeros(Buffer* buffer, size_t size) except NULL nogil:
    if size >= buffer.size:
        reserve(buffer, size, 1)
        memset(buffer.data, 0, buffer.size)
    return buffer.data


cdef void add_listed_rows(
    const NodeStats* shared, const int32_t* ids, Py_ssize_t n, const uint8_t* codes, int64_t* bins
) noexcept nogil:
    """Add some rows to their codes' bins. Four are read at a time, so that no read waits for a store."""
    cdef NodeStats stats = shared[0]  # No store to a bin can change a copy.
    cdef Py_ssize_t i, j, width = sums_width(shared)
    cdef int64_t* targets[4]
    cdef int32_t[4] rows
    for i in range(n // 4):
        for j in range(4):
            rows[j] = ids[4 * i + j]
            targets[j] = bins + codes[rows[j]] * width
        for j in range(4):
            add_row(&stats, rows[j], targets[j])
    for i in range(n - n % 4, n):
        add_row(&stats, ids[i], bins + codes[ids[i]] * width)


cdef void sum_rows(
    const NodeStats* stats, const uint32_t* indices, Py_ssize_t n, int64_t* sums
) noexcept nogil:
    cdef Py_ssize_t i
    cdef int32_t n_second = 0, boundary
    memset(sums, 0, sums_width(stats) * sizeof(int64_t))
    if not (stats.is_classification and stats.is_scalar and stats.weights == NULL):
        for i in range(n):
            add_row(stats, indices[i] & ROW_MASK, sums)
        return
    boundary = stats.class_end[0]
    for i in range(n):  # Two unweighted classes need only this count, which the compiler vectorises.
        n_second += <int32_t>(indices[i] & ROW_MASK) >= boundary
    sums[ROWS], sums[WEIGHT], sums[TARGET], sums[TARGET + 1] = n, n, n - n_second, n_second


cdef inline void add_rows_by_code(
    const NodeStats* stats, const Code* codes, int64_t* table, Py_ssize_t step
) noexcept nogil:
    """With one output, this leaves out the sums that `take_bin` can derive from the others."""
    cdef int64_t* weights = NULL if has_countable_rows(stats) else stats.weights
    cdef const int64_t* residuals = stats.residuals
    cdef Py_ssize_t i, k, start = 0, stop, n = stats.n_rows, width = sums_width(stats)
    cdef int64_t* sums
    if stats.n_outputs > 1:
        for i in range(n):
            add_row(stats, i, table + codes[i] * width + (i & 3) * step)
    elif not stats.is_classification:
        for i in range(n):
            sums = table + codes[i] * (TARGET + 1) + (i & 3) * step
            sums[TARGET] += residuals[i]
            sums[ROWS] += 1
            if weights != NULL:
                sums[WEIGHT] += weights[i]
    else:
        for k in range(stats.n_targets):  # The rows are in order of class, so no label is read.
            stop = stats.class_end[k]
            for i in range(start, stop):
                sums = table + codes[i] * width + (i & 3) * step
                sums[TARGET + k] += 1 if weights == NULL else weights[i]
                if weights != NULL:
                    sums[ROWS] += 1
            start = stop


cdef inline bint take_bin(Histogram self, const NodeStats* stats, Py_ssize_t code) noexcept nogil:
    """Move one code's sums to the place of the next bin, and say whether it has rows."""
    cdef Py_ssize_t i, width = self.width
    cdef int64_t* source = <int64_t*>self.by_code.data + code * width
    cdef int64_t* sums = bin_sums(self, self.n_bins)
    cdef int64_t rows = source[ROWS], weight = source[WEIGHT]
    cdef bint sums_classes = stats.is_classification and stats.n_outputs == 1
    source[ROWS] = source[WEIGHT] = 0
    for i in range(TARGET, width):
        sums[i] = source[i]
        if stats.is_weighted_by_class:
            rows += source[i]
            sums[i] *= stats.row_weight[i - TARGET]
        weight += sums[i] if sums_classes else 0
        source[i] = 0
    if stats.weights == NULL:
        rows = weight = max(rows, weight)
    sums[ROWS], sums[WEIGHT], self.positions[self.n_bins] = rows, weight, code
    return rows != 0


cdef inline void take_bins_of(
    Histogram self, const NodeStats* stats, const Code* codes, Py_ssize_t n_known, uint8_t* seen
) noexcept nogil:
    """With few rows, visit only the known codes that occur, through a bit mask for every 64 codes."""
    cdef Py_ssize_t i, first
    cdef uint64_t eight, present
    for i in range(stats.n_rows):
        seen[codes[i]] = 1
    seen[n_known] = 0
    for first in range(0, n_known, 64):
        present = 0
        for i in range(8):
            memcpy(&eight, &seen[first + 8 * i], 8)
            present |= flags_as_bits(eight) << 8 * i
        memset(&seen[first], 0, 64)
        while present:
            self.n_bins += take_bin(self, stats, first + lowest_bit(present))
            present &= present - 1
