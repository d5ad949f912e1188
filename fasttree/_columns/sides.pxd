from libc.stdint cimport int32_t, uint8_t

from fasttree._columns.node cimport Node
from fasttree._core.split cimport Split
from fasttree._core.table cimport ColumnView


cdef struct Halves:
    # Two ranges of a split's branches.
    int32_t left_first, left_stop, right_first, right_stop


cdef bint mark_sides(
    const Node* node, const Split* split, Halves halves, const ColumnView* columns, const uint8_t* codes,
    uint8_t* sides,
) noexcept nogil
