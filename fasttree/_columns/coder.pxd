from libc.stdint cimport int32_t, uint8_t, uint16_t

from fasttree._columns.node cimport Dictionary
from fasttree._columns.sorting cimport ColumnSorter
from fasttree._core.table cimport ColumnView


cdef enum:
    HASH_BITS = 12
    HALF_GRID = 1024


cdef enum Method:
    WHOLE, HASHED, BINNED


cdef union Table:
    uint16_t[1 << HASH_BITS] tags  # by hash
    uint8_t[2 * HALF_GRID] bins    # by cell of the grid: the lowest bin that a value there can have


cdef struct Coder:
    # One column's encoding while it is under way.
    const ColumnView* column
    uint8_t* codes        # by the table's row. They hold tags until `finish_codes`.
    Py_ssize_t n_rows
    Method method
    int32_t low, high     # WHOLE: the extreme keys so far
    int n_values
    double[256] values    # by tag, or the highest value of each bin
    bint has_missing      # BINNED, as are the next four
    int n_estimated
    double pivot
    float scale
    int shift
    Table table


cdef void start_codes(Coder* coder, const ColumnView* column, Py_ssize_t n_rows, uint8_t* codes) noexcept nogil
cdef int write_codes(Coder* coder, Py_ssize_t start, Py_ssize_t stop, ColumnSorter sorter) except -1 nogil
cdef Dictionary* finish_codes(Coder* coder, ColumnSorter sorter) except NULL nogil
