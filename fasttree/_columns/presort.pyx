"""Turns a table into the root node, with each column sorted once, or dictionary-encoded if it has few values.

Every dense cell is first rounded to float32, in the same four bytes that its sorted index will take. A column
whose values repeat then goes to `encoding.pyx`, and any other to `sorting.pyx`.
"""

cimport cython
from libc.stdint cimport int32_t, uint8_t
from libc.stdlib cimport free
from libc.string cimport memcpy, memset

from fasttree._columns.encoding cimport ColumnEncoder
from fasttree._columns.node cimport (
    PADDING, Dictionary, Node, Segment, bare_node, drop_empty_segments, free_node, new_node, varies,
)
from fasttree._columns.sorting cimport ColumnSorter, Source
from fasttree._core.cells cimport TILE_ROWS, is_read_alone, round_tile
from fasttree._core.memory cimport allocate, reserve
from fasttree._core.table cimport BOOL, FLOAT32, INT8, UINT8, ColumnView, TableView, prefetch_cells
from fasttree._core.thread_pool cimport PerThread, ThreadPool, check_interrupt

import numpy as np


cdef enum:
    TASK_ROWS = 16384


def order_rows(const int32_t[:] labels, Py_ssize_t n_classes, const double[::1] weights):
    """The rows of non-zero weight, class by class, so that within any node a row's id tells its class."""
    cdef Py_ssize_t i
    cdef Py_ssize_t[::1] starts = np.zeros(n_classes + 1, np.intp)
    cdef bint weighted = weights is not None
    result = np.empty(len(labels), np.int32)
    cdef int32_t[::1] rows = result
    if n_classes == 2 and not weighted:
        order_two_classes(labels, rows)
        return result
    with nogil:
        for i in range(labels.shape[0]):
            starts[labels[i] + 1] += not weighted or weights[i] > 0
        for i in range(n_classes):
            starts[i + 1] += starts[i]
        for i in range(labels.shape[0]):
            if not weighted or weights[i] > 0:
                rows[starts[labels[i]]] = i
                starts[labels[i]] += 1
    return result[:starts[n_classes]]


cdef void order_two_classes(const int32_t[:] labels, int32_t[::1] rows) noexcept nogil:
    """Row i goes to i - n_ones if its label is 0, and to n_zeros + n_ones if it is 1.

    With no branch, and its counters in registers, this is several times quicker than the general loop.
    """
    cdef Py_ssize_t i, n_ones = 0, n_zeros = labels.shape[0]
    for i in range(labels.shape[0]):
        n_zeros -= labels[i]
    for i in range(labels.shape[0]):
        rows[i - n_ones + labels[i] * (n_zeros + 2 * n_ones - i)] = i
        n_ones += labels[i]


@cython.final
cdef class Presorted:
    """Owns the memory of the root node of `rows`, which growth then partitions in place.

    A column is dictionary-encoded if it has no more values than `max_codes` gives for it.
    """

    def __cinit__(
        self, TableView table not None, const int32_t[::1] rows, const double[::1] weights,
        ThreadPool pool not None, const int32_t[::1] max_codes,
    ):
        cdef Py_ssize_t n_tasks = (len(rows) + TASK_ROWS - 1) // TASK_ROWS
        self.table, self.pool, self.max_codes = table, pool, max_codes
        self.encoders = PerThread([ColumnEncoder(ColumnSorter(pool)) for _ in range(pool.size)])
        self.rows = &rows[0]
        if weights is not None:
            self.weights = &weights[0]
        self.lay_out(len(rows))
        self.inexact = <uint8_t*>allocate(table.n_columns, pool.size)
        memset(self.inexact, 0, table.n_columns * pool.size)
        with nogil:
            pool.run(read_rows, <void*>self, n_tasks)
            pool.run(store_column, <void*>self, table.n_columns)
            drop_empty_segments(self.root)
        self.encoders = None

    def __dealloc__(self):
        cdef Py_ssize_t j
        for j in range(self.n_dictionaries):
            free(self.dictionaries[j])
        free(self.dictionaries)
        free(self.block)
        free_node(self.root)
        free(self.id_of)
        free(self.inexact)

    cdef int lay_out(self, Py_ssize_t n) except -1:
        """Allocate the root in one block: its rows, their weights, then a segment for each column."""
        cdef Py_ssize_t i, j, p = self.table.n_columns
        cdef const ColumnView* columns = self.table.columns
        cdef size_t weights_at = (n + 1) // 2 * 8, size = weights_at + (8 * n if self.weights else 0)
        cdef bint sparse = False
        self.dictionaries = <Dictionary**>allocate(p, sizeof(Dictionary*))
        memset(self.dictionaries, 0, p * sizeof(Dictionary*))
        self.n_dictionaries = p
        cdef Node like = bare_node(NULL, NULL, n)
        like.n_segments = p
        self.root = new_node(&like)
        cdef Node* root = self.root
        for j in range(p):
            # Until the block exists, `data` holds the segment's offset in it.
            root.segments[j] = Segment(<void*>size, NULL, j, min(n, columns[j].n_stored), 0, 0)
            # The padding also keeps columns from lying a power of two apart, which caches dislike.
            size += (n + 3) // 4 * 4 if is_bytes(self, j) else 4 * <size_t>root.segments[j].length
            size += PADDING if columns[j].rows == NULL else 0
            sparse |= columns[j].rows != NULL
        self.block = root.rows = <int32_t*>allocate(size, 1)
        for j in range(p):
            root.segments[j].data = <char*>root.rows + <size_t>root.segments[j].data
        if self.weights:
            root.weights = <double*>(<char*>root.rows + weights_at)
        self.in_table_order = n == self.table.n_rows and is_identity(self.rows, n)
        if sparse:
            self.id_of = <int32_t*>allocate(self.table.n_rows, sizeof(int32_t))
            memset(self.id_of, 255, self.table.n_rows * sizeof(int32_t))
            for i in range(n):
                self.id_of[self.rows[i]] = i
        return 0


cdef bint is_identity(const int32_t* rows, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(n):
        if rows[i] != i:
            return False
    return True


cdef inline bint is_bytes(Presorted self, Py_ssize_t j) noexcept nogil:
    """Whether a column is sure to be dictionary-encoded, so that its one-byte cells are copied unchanged."""
    cdef const ColumnView* column = &self.table.columns[j]
    return column.rows == NULL and self.max_codes[j] == 256 and column.type in (INT8, UINT8, BOOL)


cdef int read_rows(void* context, int thread, Py_ssize_t task) except -1 nogil:
    cdef Py_ssize_t start = task * TASK_ROWS, stop = min(start + TASK_ROWS, (<Presorted>context).root.n)
    copy_rows(<Presorted>context, start, stop)
    return read_tiles(<Presorted>context, thread, start, stop)


cdef void copy_rows(Presorted self, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
    cdef Py_ssize_t i
    memcpy(self.root.rows + start, self.rows + start, (stop - start) * sizeof(int32_t))
    if self.weights:
        for i in range(start, stop):
            self.root.weights[i] = self.weights[self.rows[i]]


cdef int read_tiles(Presorted self, int thread, Py_ssize_t start, Py_ssize_t stop) except -1 nogil:
    """Read some rows of the row-major columns, and note the columns that float32 does not hold."""
    cdef const Node* root = self.root
    cdef const ColumnView* columns = self.table.columns
    cdef uint8_t* inexact = self.inexact + thread * root.n_segments
    cdef Py_ssize_t j, n, ahead, n_ahead = TILE_ROWS // max(root.n_segments, 1) + 1
    cdef void* data
    while start < stop:
        n = min(<Py_ssize_t>TILE_ROWS, stop - start)
        for j in range(root.n_segments):
            data = root.segments[j].data
            if is_read_alone(&columns[j]):
                continue
            ahead = min(start + n + j * n_ahead, stop)  # Each column fetches its share of the next tile.
            prefetch_cells(columns, root.n_segments, root.rows + ahead, min(n_ahead, stop - ahead))
            if is_bytes(self, j):
                copy_bytes(columns[j], root.rows + start, n, <uint8_t*>data + start)
            else:
                inexact[j] |= round_tile(&columns[j], root.rows, start, n, <float*>data + start)
        start += n
        check_interrupt(
            self.pool, &(<ColumnEncoder>self.encoders.items[thread]).sorter.work_done, n * root.n_segments
        )
    return 0


cdef inline void copy_bytes(
    ColumnView column, const int32_t* rows, Py_ssize_t n, uint8_t* cells
) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(n):
        cells[i] = column.cells[rows[i] * column.stride]


cdef int read_column(Presorted self, ColumnSorter sorter, Source source, float* rounded) except -1 nogil:
    """Round a column-major column to float32, and say whether that changed any value."""
    cdef Py_ssize_t i, n = self.root.n, n_table_rows = self.table.n_rows
    if source.rows == NULL or source.column.type == FLOAT32 or 2 * n < n_table_rows:
        return sorter.round_cells(source.column, source.rows, n, rounded)
    # In class order, the column would be fetched once for each class. It is quicker to read it in the
    # table's order, with vectors, and to permute the smaller result. That fits in the sorter's scratch.
    cdef float* by_row = <float*>reserve(&sorter.items, n, 2 * sizeof(float))
    cdef bint inexact = sorter.round_cells(source.column, NULL, n_table_rows, by_row)
    for i in range(n):
        rounded[i] = by_row[source.rows[i]]
    return inexact


cdef int store_column(void* context, int thread, Py_ssize_t j) except -1 nogil:
    return sort_or_encode(<Presorted>context, <ColumnEncoder>(<Presorted>context).encoders.items[thread], j)


cdef int sort_or_encode(Presorted self, ColumnEncoder encoder, Py_ssize_t j) except -1 nogil:
    cdef Segment* segment = &self.root.segments[j]
    cdef const ColumnView* column = &self.table.columns[j]
    cdef const int32_t* rows = NULL if self.in_table_order else self.root.rows
    cdef Source source = Source(column, rows, False)
    cdef Py_ssize_t thread, max_codes = self.max_codes[j]
    if column.rows != NULL:
        encoder.sorter.sort_sparse(segment, source, self.id_of)
    elif is_bytes(self, j):
        if is_read_alone(column):
            copy_bytes(column[0], self.root.rows, segment.length, <uint8_t*>segment.data)
        encoder.tag_bytes(segment, column[0])
        encoder.write_segment(segment, max_codes)
    else:
        if is_read_alone(column):
            source.inexact = read_column(self, encoder.sorter, source, <float*>segment.data)
        for thread in range(self.pool.size):
            source.inexact |= self.inexact[thread * self.root.n_segments + j]
        encoder.store(segment, source, max_codes)
    self.dictionaries[j] = <Dictionary*>segment.dictionary
    check_interrupt(self.pool, &encoder.sorter.work_done, 2 * <Py_ssize_t>segment.length)
    if not varies(segment, self.root.n):
        segment.length = 0
    return 0
