"""Gives a coarse column of a few thousand values a second code of 16 bits, which tells them all apart.

Such columns, like times of day and prices, often have one value in many rows of a node's bin. The bin's bound
is then loose, and its rows would be read again and again. With a bin for each value, the screen finds the cut
itself.

The column fills a whole group of lanes. Its values are dealt out in ascending order, an equal run to each
lane, and a value's code is `LANES * its place in the run + its lane`. The code for missing values comes after
the last lane's run.
"""

cimport cython
from libc.stdint cimport uint16_t, uint32_t

from fasttree._columns.encoding cimport ColumnEncoder
from fasttree._columns.node cimport Segment
from fasttree._columns.sorting cimport ColumnSorter, Source
from fasttree._core.table cimport ColumnView, TableView
from fasttree._core.thread_pool cimport ThreadPool
from fasttree._simd.kernels cimport LANES, MAX_CODES, ROW_MASK

import numpy as np


@cython.final
cdef class WideColumn:
    """The wide codes of the table's column at `position`, unless it has more than `max_values` values."""

    def __cinit__(
        self, TableView table not None, Py_ssize_t position, Py_ssize_t index, Py_ssize_t max_values,
        ThreadPool pool,
    ):
        cdef ColumnEncoder encoder = ColumnEncoder(ColumnSorter(pool))
        cdef const ColumnView* column = &table.columns[position]
        cdef float[::1] cells = np.empty(table.n_rows, np.float32)
        cdef Segment segment = Segment(&cells[0], NULL, position, table.n_rows, 0, 0)
        cdef Source source = Source(column, NULL, False)
        self.index, self.values = index, None
        with nogil:
            source.inexact = encoder.sorter.round_cells(column, NULL, table.n_rows, &cells[0])
            if not encoder.tag_cells(&segment, source, 0):
                return
            encoder.count_tags(table.n_rows, True)
        if encoder.n_used_known <= min(max_values, LANES * (MAX_CODES - 1)):
            self.values = np.empty(encoder.n_used_known + 2 * LANES)
            self.codes = np.empty(table.n_rows, np.uint16)
            with nogil:
                write_codes(self, encoder)


cdef void write_codes(WideColumn self, ColumnEncoder encoder) noexcept nogil:
    cdef Py_ssize_t i, tag, lane, run = (encoder.n_used_known + LANES - 1) // LANES
    cdef uint16_t* codes = &self.codes[0]
    cdef uint32_t* code_of = encoder.counts
    self.group.n_lanes, self.group.n_codes, self.group.is_wide = LANES, run + 1, True
    self.group.has_missing = encoder.n_used_known < encoder.n_used
    for lane in range(LANES):
        self.group.missing[lane] = run + (lane < LANES - 1)
    for i in range(encoder.n_used):
        tag = encoder.used_tags[encoder.order[i] & ROW_MASK]
        code_of[tag] = i % run * LANES + i // run if i < encoder.n_used_known else run * LANES + LANES - 1
        self.values[code_of[tag]] = encoder.values[tag]
    for i in range(self.codes.shape[0]):
        codes[i] = code_of[encoder.tags[i]]
