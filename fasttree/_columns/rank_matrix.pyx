"""Exact codes for the few rows of a small subtree, in a matrix that stays in the cache.

A coarse column's codes do not tell all of its values apart. Among at most 255 rows, a value's rank does, and it
still fits a byte. So the root of a small subtree is packed: its rows' codes are copied, and those of the coarse
columns are replaced by ranks. No split below it has to read the table.
"""

cimport cython
from libc.math cimport NAN, isfinite
from libc.stdint cimport int32_t, uint8_t, uint32_t
from libc.stdlib cimport free
from libc.string cimport memcpy, memset

from fasttree._columns.node cimport Dictionary, Node, Segment
from fasttree._columns.shared cimport SharedColumns, set_lane
from fasttree._core.cells cimport read_tile
from fasttree._core.memory cimport allocate, prefetch, reserve
from fasttree._core.sort cimport float32_key
from fasttree._core.table cimport prefetch_cells
from fasttree._simd.kernels cimport LANES, MAX_PACKED_ROWS, LaneGroup, kernels_for


@cython.final
cdef class RankMatrix:
    """It holds one subtree at a time, which one thread grows."""

    def __cinit__(self, SharedColumns shared not None, instruction_set):
        cdef Py_ssize_t lane, index, n = shared.n_segments, size = shared.codes.stride // LANES * sizeof(LaneGroup)
        self.shared, self.kernels, self.codes = shared, kernels_for(instruction_set), shared.codes
        self.codes.is_packed, self.codes.groups = True, NULL
        self.codes.groups = <LaneGroup*>memcpy(allocate(size, 1), shared.codes.groups, size)
        self.segments = <Segment*>allocate(n, sizeof(Segment) + sizeof(Dictionary) + sizeof(int32_t))
        self.dictionaries = <Dictionary*>memset(self.segments + n, 0, n * sizeof(Dictionary))
        self.coarse = <int32_t*>(self.dictionaries + n)
        for lane in range(n):
            index = shared.codes.indices[lane]
            self.segments[index] = shared.segments[index]
            if shared.segments[index].dictionary.is_coarse:
                self.segments[index].dictionary, self.coarse[self.n_coarse] = &self.dictionaries[self.n_coarse], index
                self.n_coarse += 1

    def __dealloc__(self):
        free(self.codes.groups)
        free(self.segments)
        free(self.matrix.data)
        free(self.values.data)

    cdef int pack(self, Node* node) except -1 nogil:
        """Turn a node to this matrix. Its arrays must outlive its subtree, which does not count their uses."""
        cdef Py_ssize_t stride = self.codes.stride
        cdef Py_ssize_t i, lane, n = node.n
        cdef uint8_t* matrix = <uint8_t*>reserve(&self.matrix, n, stride)
        cdef double* values = <double*>reserve(&self.values, self.n_coarse * (n + 1), sizeof(double))
        if self.n_coarse:
            prefetch_cells(self.shared.table.columns, self.shared.table.n_columns, node.rows, n)
        for i in range(n):
            self.rows[i] = i
            for lane in range(stride // LANES):
                memcpy(matrix + i * stride + LANES * lane, self.shared.codes.by_row + node.rows[i] * stride + LANES * lane, LANES)
        self.codes.by_row = matrix
        for i in range(self.n_coarse):
            self.dictionaries[i].values = values + i * (n + 1)
        for i in range((self.n_coarse + LANES - 1) // LANES):
            rank_columns(self, node, i * LANES, min(self.n_coarse - i * LANES, <Py_ssize_t>LANES))
        for lane in range(min((self.n_coarse + LANES - 1) // LANES * LANES, self.codes.n_ordered)):
            set_lane(self.codes.groups, lane, self.segments[self.codes.indices[lane]].dictionary)
        node.codes, node.code_rows, node.block = &self.codes, self.rows, NULL
        node.segments, node.n_segments = self.segments, self.shared.n_segments
        return 0


cdef void rank_columns(RankMatrix self, const Node* node, Py_ssize_t first, Py_ssize_t n_lanes) noexcept nogil:
    """Sort some coarse columns together by 23 bits of each value, with its row in the key's low byte.

    The bits are those of the distance from one of the values, so that an offset costs none of them.
    """
    cdef double values[LANES][MAX_PACKED_ROWS]
    cdef int32_t keys[MAX_PACKED_ROWS + LANES][LANES]
    cdef int32_t[MAX_PACKED_ROWS] own_keys
    cdef Py_ssize_t i, lane, n = node.n
    cdef double pivot
    memset(keys, 0, n * sizeof(keys[0]))
    for lane in range(n_lanes):
        read_tile(&self.shared.table.columns[self.segments[self.coarse[first + lane]].column], node.rows, 0, n, values[lane])
    for lane in range(n_lanes):
        pivot = values[lane][n // 2] if isfinite(values[lane][n // 2]) else 0
        for i in range(n):
            own_keys[i] = float32_key(<float>(values[lane][i] - pivot)) >> 9 << 8 | <uint32_t>i
        for i in range(n):
            keys[i][lane] = own_keys[i]
    self.kernels.sort_lanes(keys[0], n)
    for lane in range(n_lanes):
        write_ranks(
            &keys[0][lane], values[lane], n, &self.dictionaries[first + lane],
            self.codes.by_row + self.codes.lanes[self.coarse[first + lane]], self.codes.stride,
        )


cdef inline void write_ranks(
    int32_t* keys, const double* values, Py_ssize_t n, Dictionary* dictionary, uint8_t* ranks, Py_ssize_t stride
) noexcept nogil:
    """Follow one lane's keys. If they have left two values out of order, sort that run and go back over it."""
    cdef double* distinct = dictionary.values
    cdef Py_ssize_t i = 0, row, rank = -1, n_known = n
    cdef double value, before = NAN
    while n_known and values[keys[(n_known - 1) * LANES] & 255] != values[keys[(n_known - 1) * LANES] & 255]:
        n_known -= 1
    while i < n_known:
        row = keys[i * LANES] & 255
        value = values[row]
        if value < before:
            i = sort_run(keys, values, i, n_known)
            rank, before = -1, NAN
            if i:
                row = keys[(i - 1) * LANES] & 255
                rank, before = ranks[row * stride], values[row]
            continue
        rank += not value <= before
        ranks[row * stride], distinct[rank], before = rank, value, value
        i += 1
    dictionary.n_known, dictionary.has_missing, distinct[rank + 1] = rank + 1, n_known < n, NAN
    for i in range(n_known, n):
        ranks[(keys[i * LANES] & 255) * stride] = rank + 1


cdef Py_ssize_t sort_run(int32_t* keys, const double* values, Py_ssize_t at, Py_ssize_t n) noexcept nogil:
    """Sort by value the keys that have the same 23 bits as this one, by insertion. Returns where they start."""
    cdef Py_ssize_t i, start = at
    cdef int32_t key, bits = keys[at * LANES] >> 8
    while start and keys[(start - 1) * LANES] >> 8 == bits:
        start -= 1
    while at < n and keys[at * LANES] >> 8 == bits:
        key, i = keys[at * LANES], at
        while i > start and values[keys[(i - 1) * LANES] & 255] > values[key & 255]:
            keys[i * LANES] = keys[(i - 1) * LANES]
            i -= 1
        keys[i * LANES] = key
        at += 1
    return start
