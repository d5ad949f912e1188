"""A dense table as one-byte codes, which growth only reads. Any number of trees and threads can share them.

The codes are held twice. A row's lie side by side for the screen, which reads all the columns of a few rows,
and a column's lie end to end for the passes that read one column of many rows.

A column's place in a row is its lane, and the screen takes a group of eight lanes at a time. A group costs as
much as its costliest lane, so alike columns are put together. A row holds, in this order:

    coarse | exact, most codes first | wide | unordered | the wide columns' 16-bit codes | padding
    <-------- the ordered lanes ---------->

A wide column is there twice: it has a lane for its coarse codes, and two bytes at an even place for its wide
ones. Histograms of all the columns use the *counted* groups. Those have the same ordered lanes up to the
first wide column, and then a whole group for each wide column.
"""

cimport cython
from libc.stdint cimport int32_t, int64_t, uint8_t, uint16_t
from libc.stdlib cimport free
from libc.string cimport memcpy, memset

from fasttree._columns.coder cimport Coder, finish_codes, start_codes, write_codes
from fasttree._columns.encoding cimport ColumnEncoder
from fasttree._columns.node cimport (
    N_CODES, PADDING, Dictionary, Node, Segment, Strided, column_codes, count_codes, gather_codes, is_spread,
    varies,
)
from fasttree._columns.partition cimport copy_rows_of
from fasttree._columns.sorting cimport ColumnSorter, Source
from fasttree._columns.wide cimport WideColumn
from fasttree._core.cells cimport TILE_ROWS, is_read_alone, round_tile
from fasttree._core.memory cimport allocate, prefetch
from fasttree._core.table cimport ColumnView, TableView, stored_value
from fasttree._core.thread_pool cimport PerThread, ThreadPool, check_interrupt
from fasttree._simd.kernels cimport FEW_BINS, LANES, LaneGroup, kernels_for

from operator import attrgetter

import numpy as np


cdef enum:
    MAX_COLUMNS_AT_ONCE = 32  # A tile of so many columns, and their coders' tables, stay in the cache.
    TASK_ROWS = 16384
    # Every large node bounds every value of the wide columns, so those are limited.
    MAX_WIDE_VALUES = 8192  # Each column uses over 256, so they stay within the kernels' MAX_WIDE_COLUMNS.
    ROWS_PER_WIDE_VALUE = 16

cdef enum:
    # The lanes are sorted by these keys. That of an exact, ordered column is minus its number of codes.
    COARSE_KEY = -N_CODES - 1
    WIDE_KEY = -1
    UNORDERED_KEY = 0


@cython.final
cdef class SharedColumns:
    """Owns `codes`. They cover every row of the table, whatever its weight."""

    def __cinit__(
        self, TableView table not None, ThreadPool pool not None, n_levels, bint has_wide, instruction_set
    ):
        cdef Py_ssize_t j, p = table.n_columns
        self.table, self.pool, self.kernels = table, pool, kernels_for(instruction_set)
        self.n_columns, self.wide, self.arrays = p, [], []
        self.dictionaries = <Dictionary**>memset(allocate(p, sizeof(Dictionary*)), 0, p * sizeof(Dictionary*))
        self.segments = <Segment*>allocate(p, sizeof(Segment))
        self.by_column = <uint8_t*>allocate(p, column_size(self))
        self.sorters = PerThread([ColumnSorter(pool) for _ in range(pool.size)])
        self.n_at_once = min((p + pool.size - 1) // pool.size, <Py_ssize_t>MAX_COLUMNS_AT_ONCE)
        if is_read_alone(&table.columns[0]):
            self.n_at_once = 1
        with nogil:
            pool.run(encode_columns, <void*>self, (p + self.n_at_once - 1) // self.n_at_once)
        for j in range(p):
            if count_codes(self.dictionaries[j]) > 1 or self.dictionaries[j].is_coarse:
                self.segments[self.n_segments] = Segment(
                    self.by_column + j * column_size(self), self.dictionaries[j], j, table.n_rows, 0, 0
                )
                self.n_segments += 1
        if has_wide:
            self.choose_wide(n_levels)
        self.arrange_lanes(n_levels)
        self.place_levels(n_levels)
        self.list_counted_lanes()
        self.codes.by_row = <uint8_t*>allocate(table.n_rows + PADDING, self.codes.stride)
        with nogil:
            pool.run(transpose_rows, <void*>self, (table.n_rows + TASK_ROWS - 1) // TASK_ROWS)
        self.sorters = None
        for wide in self.wide:
            place_wide_codes(self, wide)
            pool.poll()

    def __dealloc__(self):
        cdef Py_ssize_t j
        for j in range(self.n_columns if self.dictionaries != NULL else 0):
            free(self.dictionaries[j])
        free(self.dictionaries)
        free(self.segments)
        free(self.by_column)
        free(self.codes.by_row)
        free(self.codes.groups)
        free(self.codes.counted_groups)

    cdef int choose_wide(self, const int32_t[::1] n_levels) except -1:
        """Try the coarse, ordered columns, starting with those that seem to have the fewest values."""
        cdef Py_ssize_t i, room = min(self.table.n_rows // ROWS_PER_WIDE_VALUE, <Py_ssize_t>MAX_WIDE_VALUES)
        cdef WideColumn wide
        estimates = [
            (self.segments[i].dictionary.n_estimated, i) for i in range(self.n_segments)
            if self.segments[i].dictionary.is_coarse and n_levels[self.segments[i].column] < 0
        ]
        for n_values, i in sorted(estimates):
            if max(n_values, N_CODES) > room // 2:
                break
            wide = WideColumn(self.table, self.segments[i].column, i, room, self.pool)
            if wide.values is None:
                break
            self.wide.append(wide)
            room -= len(wide.values)
        self.wide.sort(key=attrgetter("index"))  # This is the order of their coarse lanes.
        return 0

    cdef int arrange_lanes(self, const int32_t[::1] n_levels) except -1:
        """Give each column its lane, and describe the groups of the ordered ones."""
        cdef Py_ssize_t i, n = self.n_segments, n_ordered = 0
        cdef int32_t[::1] keys = np.full(n + 1, UNORDERED_KEY, np.int32)  # One is spare, since n may be 0.
        cdef const Dictionary* dictionary
        cdef WideColumn wide
        for i in range(n):
            dictionary = self.segments[i].dictionary
            if n_levels[self.segments[i].column] < 0:
                keys[i] = COARSE_KEY if dictionary.is_coarse else -count_codes(dictionary)
                n_ordered += 1
        for wide in self.wide:
            keys[wide.index] = WIDE_KEY
        cdef int32_t[::1] indices = np.argsort(keys, kind="stable").astype(np.int32)
        cdef int32_t[::1] lanes = np.argsort(indices).astype(np.int32)
        self.arrays += [indices, lanes]
        self.codes.indices, self.codes.lanes, self.codes.n_ordered = &indices[0], &lanes[0], n_ordered
        self.codes.stride = count_groups(wide_place(self, len(self.wide))) * LANES
        self.codes.groups = <LaneGroup*>allocate(self.codes.stride // LANES, sizeof(LaneGroup))
        for i in range(n_ordered):
            set_lane(self.codes.groups, i, self.segments[indices[i]].dictionary)
        return 0

    cdef int place_levels(self, const int32_t[::1] n_levels) except -1:
        cdef Py_ssize_t j, n_unordered = self.n_segments - self.codes.n_ordered
        cdef int64_t[::1] starts = np.zeros(n_unordered + 1, np.int64)
        cdef const Segment* segment
        for j in range(n_unordered):
            segment = &self.segments[self.codes.indices[self.codes.n_ordered + j]]
            starts[j + 1] = starts[j] + 1 + (
                n_levels[segment.column] if segment.dictionary.is_coarse else segment.dictionary.n_known
            )
        self.arrays.append(starts)
        self.codes.n_unordered, self.codes.level_starts = n_unordered, &starts[0]
        return 0

    cdef int list_counted_lanes(self) except -1:
        """Describe the counted groups, in which each wide column has a group in place of its coarse lane."""
        cdef Py_ssize_t i, group, n_wide = len(self.wide), n_narrow = self.codes.n_ordered - n_wide
        cdef Py_ssize_t n_groups = count_groups(n_narrow) + n_wide
        cdef int32_t[::1] indices = np.zeros(LANES * n_groups + 1, np.int32)
        cdef WideColumn wide
        self.arrays.append(indices)
        self.codes.counted_groups = <LaneGroup*>allocate(n_groups, sizeof(LaneGroup) + sizeof(double*))
        self.codes.wide_values = <const double**>(self.codes.counted_groups + n_groups)
        self.codes.counted_indices = &indices[0]
        self.codes.n_counted_groups, self.codes.n_wide = n_groups, n_wide
        for i in range(n_narrow):
            indices[i] = self.codes.indices[i]
            set_lane(self.codes.counted_groups, i, self.segments[indices[i]].dictionary)
        for i, wide in enumerate(self.wide):
            group, wide.group.place = count_groups(n_narrow) + i, wide_place(self, i)
            self.codes.counted_groups[group], self.codes.wide_values[group] = wide.group, &wide.values[0]
            indices[LANES * group:LANES * (group + 1)] = wide.index
        return 0


cdef Node* with_own_segments(const Node* node) except NULL nogil:
    """A copy of a node of shared codes, with segments that `read_cells` and `finish_segment` then fill."""
    cdef Node like = node[0]
    cdef Py_ssize_t i
    like.codes, like.segments = NULL, <Segment*>allocate(node.n_segments, sizeof(Segment))
    for i in range(node.n_segments):
        like.segments[i] = node.segments[i]
        like.segments[i].length = node.n
        if node.segments[i].dictionary.is_coarse:
            like.segments[i].dictionary = NULL
    try:
        return copy_rows_of(&like, False)
    finally:
        free(like.segments)


cdef int read_cells(Node* copy, const ColumnView* columns, ThreadPool pool) except -1 nogil:
    """Give each coarse column its cells as float32, and note in `n_known` whether any was rounded."""
    cdef Py_ssize_t i, n, start = 0
    cdef int64_t work_done = 0
    cdef Segment* segment
    while start < copy.n:
        n = min(copy.n - start, <Py_ssize_t>TILE_ROWS)
        for i in range(copy.n_segments):
            segment = &copy.segments[i]
            if segment.dictionary == NULL:
                segment.n_known |= round_tile(
                    &columns[segment.column], copy.rows, start, n, <float*>segment.data + start
                )
        check_interrupt(pool, &work_done, n * copy.n_segments)
        start += n
    return 0


cdef int finish_segment(
    Node* copy, const Node* node, Py_ssize_t index, const ColumnView* columns, ColumnEncoder encoder
) except -1 nogil:
    """Sort a coarse column, and gather the codes of any other. A constant one gets the length 0."""
    cdef Segment* segment = &copy.segments[index]
    if segment.dictionary == NULL:
        encoder.store(segment, Source(&columns[segment.column], node.rows, segment.n_known), 0)
    else:
        gather_codes(node, index, <uint8_t*>segment.data)
    segment.length *= varies(segment, node.n)
    return check_interrupt(encoder.sorter.pool, &encoder.sorter.work_done, node.n)


cdef bint is_varied(const Node* node, Py_ssize_t index, const ColumnView* columns) noexcept nogil:
    """Whether the rows of a node of shared codes differ in a column, missing being a value like any other."""
    cdef Strided column = column_codes(node, index, 1)
    cdef const Segment* segment = &node.segments[index]
    cdef const ColumnView* cells = &columns[segment.column]
    cdef Py_ssize_t i, code = column.codes[node.code_rows[0] * column.stride]
    for i in range(1, node.n):
        if column.codes[node.code_rows[i] * column.stride] != code:
            return True
    for i in range(1, node.n if is_spread(segment.dictionary, code) else 0):
        if stored_value(cells, node.rows[i]) != stored_value(cells, node.rows[0]):
            return True
    return False


cdef void set_lane(LaneGroup* groups, Py_ssize_t lane, const Dictionary* dictionary) noexcept nogil:
    """Describe a lane to its group. The lanes of a group must be set in order, from its first."""
    cdef LaneGroup* group = &groups[lane // LANES]
    cdef Py_ssize_t word
    if lane % LANES == 0:
        group.place = lane
        group.n_codes = group.has_missing = group.is_coarse = group.is_wide = 0
        memset(group.missing, 0, LANES * sizeof(int32_t))
        for word in range(FEW_BINS - 1):
            memset(group.limits[word], word, LANES)
    lane %= LANES
    group.n_lanes, group.missing[lane] = lane + 1, dictionary.n_known
    group.n_codes = max(group.n_codes, count_codes(dictionary))
    group.has_missing |= dictionary.has_missing
    if dictionary.is_coarse and not group.is_coarse:
        group.is_coarse = True
        memset(group.spread, 0, sizeof(group.spread))
    for word in range(8 if dictionary.is_coarse else 0):
        group.spread[word][lane] = dictionary.spread[word]


cdef inline Py_ssize_t count_groups(Py_ssize_t n_lanes) noexcept nogil:
    return (n_lanes + LANES - 1) // LANES


cdef inline Py_ssize_t wide_place(SharedColumns self, Py_ssize_t i) noexcept nogil:
    """Where in a row the i-th wide column's 16-bit code starts."""
    return (self.n_segments + 1) // 2 * 2 + 2 * i


cdef void place_wide_codes(SharedColumns self, WideColumn wide) noexcept:
    """Move a column's 16-bit codes into `by_row`."""
    cdef uint8_t* target = self.codes.by_row + wide.group.place
    cdef const uint16_t* codes = &wide.codes[0]
    cdef Py_ssize_t i, stride = self.codes.stride
    for i in range(self.table.n_rows):
        memcpy(target + i * stride, &codes[i], 2)
    wide.codes = None


cdef inline Py_ssize_t column_size(SharedColumns self) noexcept nogil:
    """The padding also keeps columns from lying a power of two apart, which caches dislike."""
    return self.table.n_rows + PADDING


cdef int encode_columns(void* context, int thread, Py_ssize_t task) except -1 nogil:
    cdef void** sorters = (<SharedColumns>context).sorters.items
    cdef Coder* coders = <Coder*>allocate((<SharedColumns>context).n_at_once, sizeof(Coder))
    try:
        return encode(<SharedColumns>context, <ColumnSorter>sorters[thread], coders, task)
    finally:
        free(coders)


cdef int encode(SharedColumns self, ColumnSorter sorter, Coder* coders, Py_ssize_t task) except -1 nogil:
    """Encode some neighbouring columns together, a tile of rows at a time."""
    cdef Py_ssize_t j, ahead, row, start = 0, first = task * self.n_at_once, n_rows = self.table.n_rows
    cdef Py_ssize_t n = min(self.n_at_once, self.n_columns - first), size = column_size(self)
    cdef const ColumnView* columns = &self.table.columns[first]
    for j in range(n):
        start_codes(&coders[j], self.kernels, &columns[j], n_rows, self.by_column + (first + j) * size)
    while start < n_rows:
        for j in range(n):
            # Each column fetches both ends of a share of the next tile's rows.
            for ahead in range(TILE_ROWS * j // n, TILE_ROWS * (j + 1) // n if n > 1 else 0):
                row = min(start + TILE_ROWS + ahead, n_rows - 1)
                prefetch(columns[0].cells + row * columns[0].stride)
                prefetch(columns[n - 1].cells + row * columns[n - 1].stride)
            write_codes(&coders[j], start, min(start + TILE_ROWS, n_rows), sorter)
        check_interrupt(self.pool, &sorter.work_done, n * TILE_ROWS)
        start += TILE_ROWS
    for j in range(n):
        self.dictionaries[first + j] = finish_codes(&coders[j], sorter)
        check_interrupt(self.pool, &sorter.work_done, n_rows)
    return 0


cdef int transpose_rows(void* context, int thread, Py_ssize_t task) except -1 nogil:
    cdef void** sorters = (<SharedColumns>context).sorters.items
    return transpose(<SharedColumns>context, <ColumnSorter>sorters[thread], task)


cdef int transpose(SharedColumns self, ColumnSorter sorter, Py_ssize_t task) except -1 nogil:
    """Copy some rows into `by_row`. The spare lanes repeat the last one."""
    cdef Py_ssize_t group, lane, stop, start = task * TASK_ROWS, stride = self.codes.stride
    cdef Py_ssize_t end = min(start + TASK_ROWS, self.table.n_rows)
    cdef const uint8_t* columns[LANES]
    while start < end:
        stop = min(start + TILE_ROWS, end)
        for group in range(count_groups(self.n_segments)):
            for lane in range(LANES):
                columns[lane] = <uint8_t*>self.segments[
                    self.codes.indices[min(group * LANES + lane, self.n_segments - 1)]
                ].data
            self.kernels.transpose(columns, start, stop, self.codes.by_row + group * LANES, stride)
        check_interrupt(self.pool, &sorter.work_done, stride * TILE_ROWS)
        start = stop
    return 0
