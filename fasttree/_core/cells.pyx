"""Reads a dense column a tile at a time, with a loop for each type of cell.

A tile is the cells of `rows[start : start + n]`. If `rows` is NULL, it stands for all of the table's rows in
their own order. `round_tile` takes at most TILE_ROWS.
"""

from libc.math cimport NAN
from libc.stdint cimport int8_t, int16_t, int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memcpy

from fasttree._core.table cimport (
    BOOL, FLOAT32, FLOAT64, INT8, INT16, INT32, INT64, UINT8, UINT16, UINT32, UINT64, ColumnView,
)

ctypedef fused Cell:
    float
    double
    int8_t
    int16_t
    int32_t
    int64_t
    uint8_t
    uint16_t
    uint32_t
    uint64_t

ctypedef fused Real:
    float
    double


cdef inline void convert(
    const Cell* cells, Py_ssize_t stride, const int32_t* rows, Py_ssize_t start, Py_ssize_t n, Real* values
) noexcept nogil:
    cdef Py_ssize_t i
    if rows != NULL:
        for i in range(n):
            values[i] = <Real>(<const Cell*>(<const char*>cells + rows[start + i] * stride))[0]
    elif stride == sizeof(Cell):  # The compiler vectorises this case.
        for i in range(n):
            values[i] = <Real>cells[start + i]
    else:
        for i in range(n):
            values[i] = <Real>(<const Cell*>(<const char*>cells + (start + i) * stride))[0]


cdef const double* read_tile(
    const ColumnView* column, const int32_t* rows, Py_ssize_t start, Py_ssize_t n, double* buffer
) noexcept nogil:
    """A tile's values as `stored_value` gives them: in the table if they lie so there, or in `buffer`."""
    cdef const char* cells = column.cells
    cdef Py_ssize_t i, stride = column.stride
    if column.type == FLOAT64:
        if rows == NULL and stride == sizeof(double):
            return <const double*>cells + start
        convert(<const double*>cells, stride, rows, start, n, buffer)
    elif column.type == FLOAT32:
        convert(<const float*>cells, stride, rows, start, n, buffer)
    elif column.type == INT8:
        convert(<const int8_t*>cells, stride, rows, start, n, buffer)
    elif column.type == INT16:
        convert(<const int16_t*>cells, stride, rows, start, n, buffer)
    elif column.type == INT32:
        convert(<const int32_t*>cells, stride, rows, start, n, buffer)
    elif column.type == INT64:
        convert(<const int64_t*>cells, stride, rows, start, n, buffer)
    elif column.type == UINT16:
        convert(<const uint16_t*>cells, stride, rows, start, n, buffer)
    elif column.type == UINT32:
        convert(<const uint32_t*>cells, stride, rows, start, n, buffer)
    elif column.type == UINT64:
        convert(<const uint64_t*>cells, stride, rows, start, n, buffer)
    else:
        convert(<const uint8_t*>cells, stride, rows, start, n, buffer)
    if column.type == BOOL:
        for i in range(n):
            buffer[i] = buffer[i] != 0
    if column.is_codes:
        for i in range(n):
            buffer[i] = NAN if buffer[i] < 0 else buffer[i]
    return buffer


cdef void copy_rows(
    const ColumnView* columns, Py_ssize_t n_columns, const int32_t* rows, Py_ssize_t start, Py_ssize_t n,
    double* matrix,
) noexcept nogil:
    """Copy any number of rows of dense columns to a row-major matrix."""
    cdef double[TILE_ROWS] buffer
    cdef const double* tile
    cdef Py_ssize_t i, j, size, stop = start + n
    while start < stop:
        size = min(stop - start, <Py_ssize_t>TILE_ROWS)
        for j in range(n_columns):
            tile = read_tile(&columns[j], rows, start, size, buffer)
            for i in range(size):
                matrix[i * n_columns + j] = tile[i]
        start, matrix = start + size, matrix + size * n_columns


cdef bint round_tile(
    const ColumnView* column, const int32_t* rows, Py_ssize_t start, Py_ssize_t n, float* rounded
) noexcept nogil:
    """Write a tile's values as float32, and say whether that changed any."""
    cdef double[TILE_ROWS] buffer
    cdef double restored
    cdef uint64_t before, after, changed = 0
    cdef Py_ssize_t i
    if column.type == FLOAT32:
        convert(<const float*>column.cells, column.stride, rows, start, n, rounded)
        return False
    if column.type == UINT8:
        convert(<const uint8_t*>column.cells, column.stride, rows, start, n, rounded)
        return False
    cdef const double* values = read_tile(column, rows, start, n, buffer)
    for i in range(n):
        rounded[i] = <float>values[i]
    for i in range(n):  # Bits are compared, so that the usual NaN counts as unchanged.
        restored = rounded[i]
        memcpy(&before, &values[i], 8)
        memcpy(&after, &restored, 8)
        changed |= before ^ after
    return changed != 0
