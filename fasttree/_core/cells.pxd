from libc.stdint cimport int32_t

from fasttree._core.table cimport ColumnView


cdef enum:
    TILE_ROWS = 256  # A tile of a row-major table stays in the cache while its columns are read.


cdef const double* read_tile(
    const ColumnView* column, const int32_t* rows, Py_ssize_t start, Py_ssize_t n, double* buffer
) noexcept nogil
cdef void copy_rows(
    const ColumnView* columns, Py_ssize_t n_columns, const int32_t* rows, Py_ssize_t start, Py_ssize_t n,
    double* matrix,
) noexcept nogil
cdef bint round_tile(
    const ColumnView* column, const int32_t* rows, Py_ssize_t start, Py_ssize_t n, float* rounded
) noexcept nogil


cdef inline bint is_read_alone(const ColumnView* column) noexcept nogil:
    """Whether a column is sparse or column-major, so that nothing is gained by reading it with others."""
    return column.rows != NULL or -8 <= column.stride <= 8


cdef inline bint are_dense(const ColumnView* columns, Py_ssize_t n_columns) noexcept nogil:
    cdef Py_ssize_t j
    for j in range(n_columns):
        if columns[j].rows != NULL:
            return False
    return True
