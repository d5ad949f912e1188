"""Sorts a column of any values into sorted indices.

The key is the value rounded to float32. Where that merges distinct values, the run is sorted again on the
true ones.
"""

cimport cython
from libc.stdint cimport int32_t, uint32_t, uint64_t
from libc.stdlib cimport free
from libc.string cimport memcpy

from fasttree._columns.node cimport Segment
from fasttree._core.cells cimport TILE_ROWS, round_tile
from fasttree._core.memory cimport bit_length, reserve
from fasttree._core.sort cimport MAX_BUCKETS, MISSING_KEY, float32_key, float64_key, sort_items, spread_keys
from fasttree._core.table cimport ColumnView, stored_value, value_of
from fasttree._core.thread_pool cimport ThreadPool, check_interrupt
from fasttree._simd.kernels cimport NEW_VALUE, ROW_MASK


@cython.final
cdef class ColumnSorter:
    """One thread's scratch for sorting."""

    def __cinit__(self, ThreadPool pool not None):
        self.pool = pool

    def __dealloc__(self):
        free(self.items.data)
        free(self.spare.data)

    cdef int round_cells(
        self, const ColumnView* column, const int32_t* rows, Py_ssize_t n, float* rounded
    ) except -1 nogil:
        """Round some rows of a dense column to float32, and say whether that changed any value."""
        cdef Py_ssize_t start = 0
        cdef bint inexact = False
        while start < n:
            inexact |= round_tile(column, rows, start, min(<Py_ssize_t>TILE_ROWS, n - start), rounded + start)
            start += TILE_ROWS
            check_interrupt(self.pool, &self.work_done, TILE_ROWS)
        return inexact

    cdef Py_ssize_t sort_rows(
        self, const ColumnView* column, const int32_t* rows, Py_ssize_t n, uint32_t* indices
    ) except -1 nogil:
        """Write sorted indices into some rows of a dense column. Return how many are not missing."""
        cdef bint inexact = self.round_cells(column, rows, n, <float*>indices)
        return self.sort_dense(indices, n, Source(column, rows, inexact))

    cdef Py_ssize_t sort_dense(self, void* data, Py_ssize_t n, Source source) except -1 nogil:
        """Replace `n` values, rounded to float32, by sorted indices. Return how many are not missing."""
        cdef uint64_t* items = <uint64_t*>reserve(&self.items, n, sizeof(uint64_t))
        cdef uint32_t* keys = <uint32_t*>data
        cdef uint32_t[MAX_BUCKETS] ends
        cdef Py_ssize_t i, start = 0, n_known = 0
        cdef float value
        for i in range(n):
            memcpy(&value, &keys[i], 4)
            keys[i] = float32_key(value)
        for i in range(spread_keys(keys, n, items, ends)):
            n_known += self.sort_bucket(items + start, ends[i] - start, <uint32_t*>data + start, source)
            start = ends[i]
        return n_known

    cdef int sort_sparse(self, Segment* segment, Source source, const int32_t* id_of) except -1 nogil:
        """Fill a segment with the non-zero cells of the rows that have an id."""
        cdef const ColumnView* column = source.column
        cdef uint64_t* items = <uint64_t*>reserve(&self.items, segment.length, sizeof(uint64_t))
        cdef Py_ssize_t i, n = 0
        cdef double value
        for i in range(column.n_stored):
            value = stored_value(column, i)
            if value != 0 and id_of[column.rows[i]] >= 0:
                items[n] = <uint64_t>float32_key(<float>value) << 32 | id_of[column.rows[i]]
                n += 1
                segment.n_negative += value < 0
                source.inexact |= <float>value < value or <float>value > value
        segment.length = n
        segment.n_known = self.sort_bucket(items, n, <uint32_t*>segment.data, source)
        return 0

    cdef Py_ssize_t sort_bucket(
        self, uint64_t* items, Py_ssize_t n, uint32_t* indices, Source source
    ) except -1 nogil:
        check_interrupt(self.pool, &self.work_done, 4 * n)
        return write_indices(items, <uint64_t*>reserve(&self.spare, n, sizeof(uint64_t)), n, indices, source)


cdef Py_ssize_t write_indices(
    uint64_t* items, uint64_t* spare, Py_ssize_t n, uint32_t* indices, Source source
) noexcept nogil:
    """Sort items into indices, and return how many are not missing."""
    cdef Py_ssize_t i, start = 0
    cdef uint32_t key_change
    if n == 0:
        return 0
    sort_items(items, spare, n)
    indices[0] = <uint32_t>items[0] | NEW_VALUE
    for i in range(1, n):
        key_change = (items[i] ^ items[i - 1]) >> 32
        indices[i] = <uint32_t>items[i] | <uint32_t>(key_change != 0) << 31
    while n and items[n - 1] >> 32 == MISSING_KEY:
        n -= 1
    if source.inexact:
        for i in range(1, n + 1):
            if i == n or indices[i] & NEW_VALUE:
                if i - start > 1:
                    sort_exactly(items + start, spare, i - start, indices + start, source)
                start = i
    return n


cdef void sort_exactly(
    uint64_t* items, uint64_t* spare, Py_ssize_t n, uint32_t* indices, Source source
) noexcept nogil:
    """Sort a run of equal keys by the next 31 bits in which the true values differ: three rounds at most."""
    cdef uint64_t low = ~<uint64_t>0, high = 0
    cdef Py_ssize_t i, row_id
    for i in range(n):
        row_id = indices[i] & ROW_MASK
        spare[i] = float64_key(value_of(source.column, source.rows[row_id] if source.rows else row_id))
        low, high = min(low, spare[i]), max(high, spare[i])
    if low == high:
        return
    cdef int shift = max(0, bit_length(high - low) - 31)
    for i in range(n):
        items[i] = (spare[i] - low) >> shift << 32 | (indices[i] & ROW_MASK)
    source.inexact = shift > 0
    write_indices(items, spare, n, indices, source)
