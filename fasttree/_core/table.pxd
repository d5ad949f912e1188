cimport cython
from libc.math cimport NAN
from libc.stdint cimport int8_t, int16_t, int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t

from fasttree._core.memory cimport prefetch


cdef enum CellType:
    FLOAT32, FLOAT64, INT8, INT16, INT32, INT64, UINT8, UINT16, UINT32, UINT64, BOOL


cdef struct ColumnView:
    const char* cells
    Py_ssize_t stride    # in bytes
    const int32_t* rows  # the ascending rows of a sparse column's stored cells; NULL if it is dense
    int32_t n_stored
    CellType type
    bint is_codes        # The cells are level codes, and a negative one is missing.


@cython.final
cdef class TableView:
    cdef ColumnView* columns
    cdef readonly Py_ssize_t n_rows, n_columns
    cdef bint is_matrix  # The table is one dense array, with `column_step` bytes from a column to the next.
    cdef Py_ssize_t column_step
    cdef list arrays     # These keep the cells alive.


cdef inline double stored_value(const ColumnView* column, Py_ssize_t i) noexcept nogil:
    """The `i`-th stored cell as a float64; NaN is missing."""
    cdef const char* cell = column.cells + i * column.stride
    cdef double value
    if column.type == FLOAT32:
        return (<const float*>cell)[0]
    if column.type == FLOAT64:
        return (<const double*>cell)[0]
    if column.type == INT8:
        value = (<const int8_t*>cell)[0]
    elif column.type == INT16:
        value = (<const int16_t*>cell)[0]
    elif column.type == INT32:
        value = (<const int32_t*>cell)[0]
    elif column.type == INT64:
        value = <double>(<const int64_t*>cell)[0]
    elif column.type == UINT8:
        value = (<const uint8_t*>cell)[0]
    elif column.type == UINT16:
        value = (<const uint16_t*>cell)[0]
    elif column.type == UINT32:
        value = (<const uint32_t*>cell)[0]
    elif column.type == UINT64:
        value = <double>(<const uint64_t*>cell)[0]
    else:
        value = cell[0] != 0
    return NAN if column.is_codes and value < 0 else value


cdef inline double value_of(const ColumnView* column, Py_ssize_t row) noexcept nogil:
    """The cell in a row, as a float64. In a sparse column, a cell that is not stored is 0."""
    cdef Py_ssize_t low = 0, high, middle
    if column.rows == NULL:
        return stored_value(column, row)
    high = column.n_stored
    while low < high:
        middle = (low + high) // 2
        if column.rows[middle] < row:
            low = middle + 1
        else:
            high = middle
    return stored_value(column, low) if low < column.n_stored and column.rows[low] == row else 0


cdef inline void prefetch_cells(
    const ColumnView* columns, Py_ssize_t n_columns, const int32_t* rows, Py_ssize_t n_rows
) noexcept nogil:
    """Start fetching some rows, if each row's cells lie side by side within four cache lines."""
    cdef const ColumnView* last = columns + n_columns - 1
    cdef Py_ssize_t i, line
    if columns.rows == NULL and last.rows == NULL and <size_t>last.cells - <size_t>columns.cells < 256:
        for i in range(n_rows):
            for line in range((last.cells - columns.cells + 63) // 64):
                prefetch(columns.cells + rows[i] * columns.stride + 64 * line)
            prefetch(last.cells + rows[i] * last.stride)
