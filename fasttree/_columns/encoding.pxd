cimport cython
from libc.math cimport NAN, fabsf
from libc.stdint cimport int32_t, uint8_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memcpy

from fasttree._columns.node cimport Segment
from fasttree._columns.sorting cimport ColumnSorter, Source
from fasttree._core.hashing cimport bits_of, hash_double
from fasttree._core.memory cimport Buffer
from fasttree._core.table cimport ColumnView
from fasttree._simd.kernels cimport WHOLE_OFFSET


cdef enum:
    NO_TAG = 0xFFFF  # marks an empty place in a hash table


ctypedef fused Tag:
    uint8_t
    uint16_t


cdef struct TagTable:
    # A hash table with open addressing. It is kept nearly empty, since a collision is a mispredicted branch.
    uint16_t* places
    int hash_bits
    double* values  # by tag
    int* n_tags
    int max_tags


@cython.final
cdef class ColumnEncoder:
    cdef ColumnSorter sorter
    cdef Buffer memory, hash_table
    # These arrays lie in `memory`, and describe the column at hand.
    cdef uint16_t* tags      # by row id
    cdef double* values      # by tag
    cdef uint32_t* counts    # by tag: how many rows have it
    cdef int32_t* used_tags  # those that some row has
    cdef uint32_t* order     # sorted indices into `used_tags`
    cdef Py_ssize_t n_tags, n_used, n_used_known

    cdef int tag_cells(self, const Segment* segment, Source source, Py_ssize_t max_codes) except -1 nogil
    cdef int count_tags(self, Py_ssize_t n_rows, bint only_marks) except -1 nogil
    cdef int store(self, Segment* segment, Source source, Py_ssize_t max_codes) except -1 nogil
    cdef Py_ssize_t sort_rows(
        self, const ColumnView* column, const int32_t* rows, Py_ssize_t n, uint32_t* indices
    ) except -1 nogil
    cdef int make_room(self, Py_ssize_t n_rows, Py_ssize_t max_tags) except -1 nogil
    cdef int tag_bytes(self, const Segment* segment, ColumnView column) except -1 nogil
    cdef int tag_whole_numbers(self, const Segment* segment, Py_ssize_t max_codes) except -1 nogil
    cdef int tag_by_hashing(self, const Segment* segment, Source source, Py_ssize_t max_codes) except -1 nogil
    cdef int write_segment(self, Segment* segment, Py_ssize_t max_codes) except -1 nogil
    cdef int sort_tags(self) except -1 nogil
    cdef int write_codes(self, Segment* segment) except -1 nogil
    cdef void write_indices(self, Segment* segment) noexcept nogil


cdef inline bint tag_by_hash(TagTable table, const double* cells, Py_ssize_t n, Tag* tags) noexcept nogil:
    """Tag a tile's cells by their values, in order of appearance, unless there are too many."""
    cdef Py_ssize_t i, tag
    cdef uint64_t place
    cdef double value
    for i in range(n):
        tag = table.places[hash_double(cells[i]) >> (64 - table.hash_bits)]
        if tag == NO_TAG or bits_of(table.values[tag]) != bits_of(cells[i]):
            # This leaves one NaN, and no -0.
            value = (cells[i] if cells[i] == cells[i] else <double>NAN) + 0.0
            place = hash_double(value) >> (64 - table.hash_bits)
            tag = table.places[place]
            while tag != NO_TAG and bits_of(table.values[tag]) != bits_of(value):
                place = (place + 1) & ((1 << table.hash_bits) - 1)
                tag = table.places[place]
            if tag == NO_TAG:
                tag = table.n_tags[0]
                if tag == table.max_tags:
                    return False
                table.places[place], table.values[tag] = tag, value
                table.n_tags[0] += 1
        tags[i] = tag
    return True


cdef inline Py_ssize_t estimate_n_values(Py_ssize_t n_distinct, Py_ssize_t n_rows) noexcept nogil:
    """A low estimate of a column's distinct values, from the number among its first rows.

    Draws from v equally likely values have about r = d^2 / 2v repeats by the time that d are distinct, so v
    is about d^2 / 2r. Adding 4 to r allows for chance.
    """
    return n_distinct * n_distinct // (2 * (n_rows - n_distinct + 4))


cdef inline int32_t whole_key(float value) noexcept nogil:
    """The bits of |value + WHOLE_OFFSET|, which are highest for NaN.

    `whole_value` gives the value back unless the sum was rounded or negative. Where it does, keys are
    distinct and in the values' order.
    """
    cdef float moved = fabsf(value + <float>WHOLE_OFFSET)
    cdef int32_t key
    memcpy(&key, &moved, 4)
    return key


cdef inline float whole_value(int32_t key) noexcept nogil:
    cdef float moved
    memcpy(&moved, &key, 4)
    return moved - <float>WHOLE_OFFSET
