"""Exact codes for the few rows of a small subtree, in a matrix that stays in the cache.

A coarse column's codes do not tell all of its values apart. Among at most 255 rows, a value's rank does, and
it still fits a byte. So the root of a small subtree is packed: its rows' codes are copied, and those of the
coarse columns are replaced by ranks. No split below it has to read the table.
"""

cimport cython
from libc.float cimport DBL_MAX
from libc.math cimport INFINITY, fabs
from libc.stdint cimport int32_t, uint8_t, uint16_t, uint32_t, uint64_t
from libc.stdlib cimport free
from libc.string cimport memcpy, memset

from fasttree._columns.node cimport PADDING, Codes, Dictionary, Node, Segment, end_values, padded_size
from fasttree._columns.shared cimport SharedColumns, set_lane
from fasttree._core.cells cimport read_tile
from fasttree._core.memory cimport allocate, reserve
from fasttree._core.table cimport prefetch_cells
from fasttree._simd.kernels cimport LANES, MAX_PACKED_ROWS, LaneGroup, kernels_for


@cython.final
cdef class RankMatrix:
    """It holds one subtree at a time, which one thread grows."""

    def __cinit__(self, SharedColumns shared not None, instruction_set):
        cdef Py_ssize_t lane, index, n = shared.n_segments
        cdef Py_ssize_t size = shared.codes.stride // LANES * sizeof(LaneGroup)
        self.shared, self.kernels, self.codes = shared, kernels_for(instruction_set), shared.codes
        self.codes.is_packed, self.codes.groups = True, NULL  # A failure must not free the shared groups.
        self.codes.groups = <LaneGroup*>memcpy(allocate(size, 1), shared.codes.groups, size)
        self.codes.counted_groups, self.codes.counted_indices = self.codes.groups, self.codes.indices
        self.codes.n_counted_groups, self.codes.n_wide = (self.codes.n_ordered + LANES - 1) // LANES, 0
        self.segments = <Segment*>allocate(n, sizeof(Segment) + sizeof(Dictionary) + sizeof(int32_t))
        self.dictionaries = <Dictionary*>memset(self.segments + n, 0, n * sizeof(Dictionary))
        self.coarse = <int32_t*>(self.dictionaries + n)
        for lane in range(n):
            index = shared.codes.indices[lane]
            self.segments[index] = shared.segments[index]
            if shared.segments[index].dictionary.is_coarse:
                self.segments[index].dictionary = &self.dictionaries[self.n_coarse]
                self.coarse[self.n_coarse] = index
                self.n_coarse += 1

    def __dealloc__(self):
        free(self.codes.groups)
        free(self.segments)
        free(self.matrix.data)
        free(self.values.data)

    cdef int pack(self, Node* node) except -1 nogil:
        """Make a node use this matrix. Its rows and weights are borrowed, and must outlive its subtree."""
        cdef Py_ssize_t i, group, lane, n = node.n, stride = self.codes.stride
        cdef const uint8_t* source
        cdef uint8_t* matrix = <uint8_t*>reserve(&self.matrix, n + PADDING, stride)
        cdef double* values = <double*>reserve(&self.values, self.n_coarse * padded_size(n), sizeof(double))
        if self.n_coarse > self.shared.codes.n_wide:
            prefetch_cells(self.shared.table.columns, self.shared.table.n_columns, node.rows, n)
        for i in range(n):
            self.rows[i], source = i, self.shared.codes.by_row + node.rows[i] * stride
            for group in range(stride // LANES):
                memcpy(matrix + i * stride + LANES * group, source + LANES * group, LANES)
        self.codes.by_row = matrix
        for i in range(self.n_coarse):
            self.dictionaries[i].values = values + i * padded_size(n)
        for i in range((self.n_coarse + LANES - 1) // LANES):
            rank_columns(self, node, i * LANES, min(self.n_coarse - i * LANES, <Py_ssize_t>LANES))
        for lane in range(self.codes.n_ordered):
            if self.shared.codes.groups[lane // LANES].is_coarse:
                set_lane(self.codes.groups, lane, self.segments[self.codes.indices[lane]].dictionary)
        node.codes, node.code_rows, node.block = &self.codes, self.rows, NULL
        node.segments, node.n_segments = self.segments, self.shared.n_segments
        return 0


cdef inline void read_values(
    RankMatrix self, const Node* node, Py_ssize_t index, double* values
) noexcept nogil:
    """Read a coarse column. If it is wide, its codes have just been copied, and spare a read of the table."""
    cdef const Codes* codes = &self.shared.codes
    # The wide columns end both the ordered lanes and the counted groups, in the same order.
    cdef Py_ssize_t i, group = codes.n_counted_groups - (codes.n_ordered - codes.lanes[index])
    cdef uint16_t code
    if not (0 <= group < codes.n_counted_groups and codes.counted_groups[group].is_wide):
        read_tile(&self.shared.table.columns[self.segments[index].column], node.rows, 0, node.n, values)
        return
    for i in range(node.n):
        memcpy(&code, self.codes.by_row + i * codes.stride + codes.counted_groups[group].place, 2)
        values[i] = codes.wide_values[group][code]


cdef inline uint32_t short_key(double value) noexcept nogil:
    """The top 23 bits of `float64_key`, in 32-bit steps that vectorise. NaN of either sign comes last."""
    cdef uint64_t bits
    memcpy(&bits, &value, 8)
    cdef uint32_t high = bits >> 32, is_negative = high - 0x80000000U <= 0x7FF00000U
    return ((high | 0x80000000U) ^ (<uint32_t>0 - is_negative)) >> 9


cdef void rank_columns(
    RankMatrix self, const Node* node, Py_ssize_t first, Py_ssize_t n_lanes
) noexcept nogil:
    """Sort some coarse columns together by 23 bits of each value, with its row in the key's low byte.

    The bits are those of the distance from a pivot, so that an offset costs none of them. The pivot is the
    nearest to 0 of eight of the values.
    """
    cdef double values[LANES][MAX_PACKED_ROWS]
    cdef int32_t keys[MAX_PACKED_ROWS + LANES][LANES]
    cdef int32_t[MAX_PACKED_ROWS] own_keys
    cdef Py_ssize_t i, lane, n = node.n
    cdef double pivot, value
    memset(keys, 0, n * sizeof(keys[0]))
    for lane in range(n_lanes):
        read_values(self, node, self.coarse[first + lane], values[lane])
    for lane in range(n_lanes):
        pivot = DBL_MAX
        for i in range(8):
            value = values[lane][i * n // 8]
            pivot = value if fabs(value) < fabs(pivot) else pivot
        for i in range(n):
            own_keys[i] = short_key(values[lane][i] - pivot) << 8 | <uint32_t>i
        for i in range(n):
            keys[i][lane] = own_keys[i]
    self.kernels.sort_lanes(keys[0], n)
    for lane in range(n_lanes):
        write_ranks(
            &keys[0][lane], values[lane], n, &self.dictionaries[first + lane],
            self.codes.by_row + self.codes.lanes[self.coarse[first + lane]], self.codes.stride,
        )


cdef inline void write_ranks(
    const int32_t* keys, const double* values, Py_ssize_t n, Dictionary* dictionary, uint8_t* codes,
    Py_ssize_t stride,
) noexcept nogil:
    """Write one lane's ranks as its codes, and its distinct values as its dictionary.

    The keys give nearly the right order, which an insertion sort completes. NaN is last, and is never moved.
    """
    cdef double* distinct = dictionary.values
    cdef uint8_t[MAX_PACKED_ROWS + 8] rows, ranks
    cdef Py_ssize_t i, j, rank = 0, n_known = n
    cdef uint64_t eight_rows, eight_ranks
    cdef double value, highest = -INFINITY
    for i in range(n):
        rows[i] = keys[i * LANES] & 255
        distinct[i] = value = values[keys[i * LANES] & 255]
        if not value < highest:
            highest = value
            continue
        j = i
        while j and distinct[j - 1] > value:
            rows[j], distinct[j] = rows[j - 1], distinct[j - 1]
            j -= 1
        rows[j], distinct[j] = keys[i * LANES] & 255, value
    while n_known and distinct[n_known - 1] != distinct[n_known - 1]:
        n_known -= 1
    ranks[0] = 0
    for i in range(1, n_known):
        rank += distinct[i] > distinct[i - 1]
        ranks[i] = rank
    rank += n_known > 0
    memset(&ranks[n_known], rank, n - n_known)
    memset(&rows[n], rows[n - 1], 8)  # The last row is written again until there are eight.
    memset(&ranks[n], ranks[n - 1], 8)
    for i in range((n + 7) // 8):
        memcpy(&eight_rows, &rows[8 * i], 8)
        memcpy(&eight_ranks, &ranks[8 * i], 8)
        for j in range(8):
            codes[(eight_rows >> 8 * j & 255) * stride] = <uint8_t>(eight_ranks >> 8 * j)
        for j in range(min(8, n_known - 8 * i) if rank < n_known else 0):  # Drop any repeated values.
            distinct[eight_ranks >> 8 * j & 255] = distinct[8 * i + j]
    end_values(dictionary, rank, n_known < n)
