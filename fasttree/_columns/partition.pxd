cimport cython
from libc.stdint cimport uint8_t

from fasttree._columns.node cimport Node
from fasttree._core.memory cimport Buffer
from fasttree._simd.kernels cimport Kernels, Renumbering


cdef struct Partition:
    # A partition under way. Once the rows have moved, the segments can follow in any order, on any thread.
    const Node* parent
    Node* left
    Node* right  # NULL if the left side is being copied out, and the parent stays whole
    Renumbering renumbering
    const uint8_t* left_bits  # Bit i is set if row i goes left.


@cython.final
cdef class Partitioner:
    cdef const Kernels* kernels
    cdef Py_ssize_t max_cached_rows
    cdef Buffer new_id, left_bits, ranks, spare
    cdef int split_rows(self, Partition* partition, const uint8_t* sides) except -1 nogil
    cdef int copy_rows(
        self, Partition* partition, const uint8_t* sides, int side, int also, bint weighted
    ) except -1 nogil
    cdef int move_segments(self, const Partition* partition, Py_ssize_t start, Py_ssize_t end) except -1 nogil


cdef Node* copy_node(const Node* node, bint with_segments, bint weighted) except NULL nogil
cdef Node* copy_rows_of(const Node* node, bint weighted) except NULL nogil
