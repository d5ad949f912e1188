"""Stores a column whose values repeat, by sorting only its distinct values.

Each row first gets a tag, a 16-bit number that identifies its value. The tags then become dictionary codes if
there are few enough, and otherwise a counting sort turns them into sorted indices.
"""

cimport cython
from libc.math cimport NAN
from libc.stdint cimport INT32_MAX, int32_t, uint8_t, uint16_t, uint32_t
from libc.stdlib cimport free
from libc.string cimport memset

from fasttree._columns.node cimport N_CODES, Dictionary, Segment, end_values, new_dictionary
from fasttree._columns.sorting cimport ColumnSorter, Source
from fasttree._core.cells cimport TILE_ROWS, read_tile
from fasttree._core.memory cimport bit_length, reserve
from fasttree._core.table cimport FLOAT32, FLOAT64, ColumnView
from fasttree._simd.kernels cimport NEW_VALUE, ROW_MASK


cdef enum:
    MAX_TAGS = 32768
    MIN_TAGGED_ROWS = 64
    # Tagging is quicker than a sort of all the rows only with this many rows for each tag.
    ROWS_PER_WHOLE_TAG = 4
    ROWS_PER_HASHED_TAG = 8


@cython.final
cdef class ColumnEncoder:
    """One thread's scratch for tagging. If a `tag_` method succeeds, `write_segment` finishes the column."""

    def __cinit__(self, ColumnSorter sorter not None):
        self.sorter = sorter

    def __dealloc__(self):
        free(self.memory.data)
        free(self.hash_table.data)

    cdef int tag_cells(self, const Segment* segment, Source source, Py_ssize_t max_codes) except -1 nogil:
        """Tag a segment of float32 cells, unless they have too many values."""
        return (
            (not source.inexact and self.tag_whole_numbers(segment, max_codes))
            or self.tag_by_hashing(segment, source, max_codes)
        )

    cdef int store(self, Segment* segment, Source source, Py_ssize_t max_codes) except -1 nogil:
        """Replace a segment's float32 cells by codes or sorted indices, in the quickest way for them."""
        if self.tag_cells(segment, source, max_codes):
            return self.write_segment(segment, max_codes)
        segment.n_known = self.sorter.sort_dense(segment.data, segment.length, source)
        return 0

    cdef Py_ssize_t sort_rows(
        self, const ColumnView* column, const int32_t* rows, Py_ssize_t n, uint32_t* indices
    ) except -1 nogil:
        """Do what the sorter's method does, but by counting if the rows are many and their values repeat."""
        cdef Segment segment = Segment(indices, NULL, 0, n, 0, 0)
        if n < MIN_TAGGED_ROWS:
            return self.sorter.sort_rows(column, rows, n, indices)
        cdef bint inexact = self.sorter.round_cells(column, rows, n, <float*>indices)
        self.store(&segment, Source(column, rows, inexact), 0)
        return segment.n_known

    cdef int make_room(self, Py_ssize_t n_rows, Py_ssize_t max_tags) except -1 nogil:
        self.values = <double*>reserve(&self.memory, (8 + 3 * 4) * max_tags + 2 * n_rows, 1)
        self.counts = <uint32_t*>(self.values + max_tags)
        self.used_tags = <int32_t*>(self.counts + max_tags)
        self.order = <uint32_t*>(self.used_tags + max_tags)
        self.tags = <uint16_t*>(self.order + max_tags)
        return 0

    cdef int tag_bytes(self, const Segment* segment, ColumnView column) except -1 nogil:
        """Tag a segment of one-byte cells by the bytes themselves. Several may stand for one value."""
        cdef const uint8_t* cells = <const uint8_t*>segment.data
        cdef Py_ssize_t i, n = segment.length
        cdef uint8_t highest = 0
        cdef uint8_t[N_CODES] bytes_in_order
        self.make_room(n, N_CODES)
        cdef uint16_t* tags = self.tags
        for i in range(n):
            tags[i] = cells[i]
            highest = max(highest, cells[i])
        self.n_tags = highest + 1
        for i in range(self.n_tags):
            bytes_in_order[i] = i
        column.cells, column.stride = <const char*>bytes_in_order, 1
        read_tile(&column, NULL, 0, self.n_tags, self.values)
        return True

    cdef int tag_whole_numbers(self, const Segment* segment, Py_ssize_t max_codes) except -1 nogil:
        """Tag a segment of float32 cells by their distance from the least, if all are whole and close.

        The last tag is for missing values, if there are any. No loop branches on a cell, so all vectorise.
        """
        cdef const float* cells = <const float*>segment.data
        cdef Py_ssize_t i, start, n = segment.length
        cdef Py_ssize_t max_tags = max(max_codes, min(n // ROWS_PER_WHOLE_TAG, <Py_ssize_t>MAX_TAGS))
        cdef int32_t key, is_missing, has_missing = 0, has_fraction = 0, low = INT32_MAX, high = 0
        for start in range(0, n, 1024):
            for i in range(start, min(start + 1024, n)):
                key, is_missing = whole_key(cells[i]), cells[i] != cells[i]
                has_missing |= is_missing
                has_fraction |= <int32_t>(whole_value(key) != cells[i]) ^ is_missing
                low, high = min(low, key), max(high, key & (is_missing - 1))
            if has_fraction or high - low + has_missing >= max_tags:
                return False
        cdef int32_t missing_tag = max(high - low + 1, 0)
        self.n_tags = missing_tag + has_missing
        self.make_room(n, self.n_tags)
        cdef uint16_t* tags = self.tags
        for i in range(n):
            tags[i] = min(whole_key(cells[i]) - low, missing_tag)
        for i in range(self.n_tags):
            self.values[i] = whole_value(low + i) if i < missing_tag else NAN
        return True

    cdef int tag_by_hashing(
        self, const Segment* segment, Source source, Py_ssize_t max_codes
    ) except -1 nogil:
        """Tag a segment of float32 cells by their true values, in order of appearance, unless too many."""
        cdef Py_ssize_t size, start = 0, n = segment.length
        cdef int n_tags = 0
        cdef Py_ssize_t max_tags = max(max_codes, min(n // ROWS_PER_HASHED_TAG, <Py_ssize_t>MAX_TAGS))
        cdef ColumnView rounded = ColumnView(<const char*>segment.data, 4, NULL, n, FLOAT32, False)
        cdef double[TILE_ROWS] tile
        cdef const double* cells
        if not source.inexact:
            source = Source(&rounded, NULL, False)
        cdef int hash_bits = min(bit_length(max_tags) + 4, 17)
        cdef uint16_t* places = <uint16_t*>reserve(&self.hash_table, 1 << hash_bits, sizeof(uint16_t))
        memset(places, 255, sizeof(uint16_t) << hash_bits)
        self.make_room(n, max_tags)
        cdef TagTable table = TagTable(places, hash_bits, self.values, &n_tags, max_tags)
        while start < n:
            size = min(<Py_ssize_t>TILE_ROWS, n - start)
            cells = read_tile(source.column, source.rows, start, size, tile)
            if not tag_by_hash(table, cells, size, self.tags + start):
                return False
            start += size
            if n_tags > max_codes and estimate_n_values(n_tags, start) > 2 * max_tags:
                return False
        self.n_tags = n_tags
        return True

    cdef int write_segment(self, Segment* segment, Py_ssize_t max_codes) except -1 nogil:
        """Replace a tagged segment's cells by codes or sorted indices. The caller frees any dictionary."""
        self.count_tags(segment.length, self.n_tags <= max_codes)  # Codes need no counts.
        if self.n_used <= max_codes:
            self.write_codes(segment)
        else:
            self.write_indices(segment)
        return 0

    cdef int count_tags(self, Py_ssize_t n_rows, bint only_marks) except -1 nogil:
        """Count the rows of each tag, or only mark the tags that have any; and then sort those."""
        cdef const uint16_t* tags = self.tags
        cdef uint32_t* counts = self.counts
        cdef Py_ssize_t i
        memset(counts, 0, self.n_tags * sizeof(uint32_t))
        if only_marks:
            mark_used_tags(tags, n_rows, counts, self.n_tags)
        else:
            for i in range(n_rows):
                counts[tags[i]] += 1
        return self.sort_tags()

    cdef int sort_tags(self) except -1 nogil:
        """List the tags that are used, and sort them by value, as if they were the rows of a column."""
        cdef ColumnView column = ColumnView(<const char*>self.values, 8, NULL, self.n_tags, FLOAT64, False)
        cdef Py_ssize_t tag, n = 0
        for tag in range(self.n_tags):
            self.used_tags[n], (<float*>self.order)[n] = tag, <float>self.values[tag]
            n += self.counts[tag] != 0
        self.n_used = n
        self.n_used_known = self.sorter.sort_dense(self.order, n, Source(&column, self.used_tags, True))
        return 0

    cdef int write_codes(self, Segment* segment) except -1 nogil:
        """Give each row the rank of its value."""
        cdef const uint16_t* tags = self.tags
        cdef uint32_t* code_of = self.counts
        cdef uint8_t* codes = <uint8_t*>segment.data
        cdef Py_ssize_t i, tag, code = -1, n = segment.length
        cdef bint tags_are_codes = True
        cdef Dictionary* dictionary = new_dictionary(self.n_used, False)
        segment.dictionary = dictionary
        for i in range(self.n_used):
            tag = self.used_tags[self.order[i] & ROW_MASK]
            code += self.order[i] & NEW_VALUE != 0
            code_of[tag], dictionary.values[code] = code, self.values[tag]
            tags_are_codes &= code == tag
        end_values(dictionary, code + (self.n_used_known == self.n_used), self.n_used_known < self.n_used)
        if tags_are_codes:
            for i in range(n):
                codes[i] = <uint8_t>tags[i]
        else:
            for i in range(n):
                codes[i] = code_of[tags[i]]
        return 0

    cdef void write_indices(self, Segment* segment) noexcept nogil:
        """Sort the rows by counting. Each tag must have a value of its own."""
        cdef const uint16_t* tags = self.tags
        cdef uint32_t* indices = <uint32_t*>segment.data
        cdef uint32_t* cursors = self.counts
        cdef uint32_t position, start = 0
        cdef Py_ssize_t i, tag, n = segment.length
        for i in range(self.n_used):
            tag = self.used_tags[self.order[i] & ROW_MASK]
            cursors[tag], start = start, start + self.counts[tag]
            if i < self.n_used_known:
                segment.n_known = start
        for i in range(n):
            position = cursors[tags[i]]
            cursors[tags[i]], indices[position] = position + 1, i
        indices[0] |= NEW_VALUE
        for i in range(self.n_used - 1):  # Each cursor has now reached the first row of the next value.
            indices[cursors[self.used_tags[self.order[i] & ROW_MASK]]] |= NEW_VALUE


cdef void mark_used_tags(
    const uint16_t* tags, Py_ssize_t n_rows, uint32_t* is_used, Py_ssize_t n_tags
) noexcept nogil:
    """Mark each row's tag, but stop once all the tags are marked."""
    cdef Py_ssize_t i, start, first_unused = 0
    for start in range(0, n_rows, 1024):
        for i in range(start, min(start + 1024, n_rows)):
            is_used[tags[i]] = True
        while is_used[first_unused]:
            first_unused += 1
            if first_unused == n_tags:
                return
