from libc.stdint cimport int32_t, uint8_t, uint16_t

from fasttree._columns.node cimport N_CODES, Dictionary
from fasttree._columns.sorting cimport ColumnSorter
from fasttree._core.table cimport ColumnView
from fasttree._simd.kernels cimport HALF_GRID, Grid, Kernels


cdef enum:
    HASH_BITS = 12


cdef enum Method:
    WHOLE, HASHED, BINNED  # in the order in which they are tried


cdef struct Bins:
    # By cell of the grid: the bin of its values or else MIXED, and the lowest bin that any of them has.
    uint8_t[2 * HALF_GRID + 1] of_cell, lowest
    Grid grid
    bint has_missing
    int n_estimated


cdef union Table:
    uint16_t[1 << HASH_BITS] tags  # by hash
    Bins bins


cdef struct Coder:
    # One column's encoding while it is under way.
    const Kernels* kernels
    const ColumnView* column
    uint8_t* codes          # by the table's row. Unless BINNED, they hold tags until `finish_codes`.
    Py_ssize_t n_rows
    Method method
    int32_t[2] keys         # WHOLE: the lowest and the highest `whole_key` so far
    int n_values            # HASHED: the tags so far. BINNED: the bins.
    double[N_CODES] values  # by tag, or the highest value of each bin
    Table table


cdef void start_codes(
    Coder* coder, const Kernels* kernels, const ColumnView* column, Py_ssize_t n_rows, uint8_t* codes
) noexcept nogil
cdef int write_codes(Coder* coder, Py_ssize_t start, Py_ssize_t stop, ColumnSorter sorter) except -1 nogil
cdef Dictionary* finish_codes(Coder* coder, ColumnSorter sorter) except NULL nogil
