cimport cython
from libc.stdint cimport int8_t, int32_t, int64_t, uint8_t

from fasttree._columns.shared cimport SharedColumns
from fasttree._core.enums cimport Algorithm, Missing
from fasttree._core.memory cimport fetch_add
from fasttree._core.table cimport ColumnView
from fasttree._core.thread_pool cimport ThreadPool
from fasttree._criterion cimport Criterion
from fasttree._simd.kernels cimport Kernels


# The numbers of `TreeParams` and `Tuning`, which `_growth/params.py` explains. They are copied by name.
cdef struct Params:
    Algorithm algorithm
    Missing missing
    int64_t max_depth, max_leaves, min_split_rows, min_leaf_rows, max_features, max_surrogates
    int64_t n_declared_classes
    double min_split_weight, min_leaf_weight, min_gain, stop_loss, stop_errors, category_penalty
    double min_gap, many_levels, negligible
    bint positive_gain, random_cuts, one_level, by_ratio


cdef struct Tuning:
    bint share_columns, screen_columns, subtract_histograms, subtract_levels, sort_lanes, use_windows
    bint pack_subtrees, screen_packed, sort_subtrees, widen_columns, encode_columns, skip_blocks
    int64_t min_lanes, max_packed_rows, rows_per_code, max_cached_rows, min_parallel_cells
    double sorts_per_level


cdef enum Path:
    # The fast paths, in the order of their switches in `Tuning`.
    SHARE_COLUMNS, SCREEN_COLUMNS, SUBTRACT_HISTOGRAMS, SUBTRACT_LEVELS, SORT_LANES, USE_WINDOWS
    PACK_SUBTREES, SCREEN_PACKED, SORT_SUBTREES, WIDEN_COLUMNS, ENCODE_COLUMNS, SKIP_BLOCKS


@cython.final
cdef class Context:
    cdef Params params
    cdef Tuning tuning
    cdef str instruction_set
    cdef const Kernels* kernels
    cdef Criterion criterion
    cdef ThreadPool pool
    cdef Py_ssize_t n_columns
    cdef const ColumnView* columns  # NULL if the rows are elsewhere, as under Dask
    cdef const int32_t* n_levels    # each column's unordered levels, or -1 if it is ordered
    cdef const int8_t* direction    # each column's monotonic constraint; NULL if there is none
    cdef const uint8_t* has_gaps    # whether each column has missing values; NULL unless grown `for_scoring`
    cdef SharedColumns shared       # None if the nodes have only segments of their own
    cdef int64_t* uses              # how often each Path has run; NULL unless a test counts that
    cdef tuple arrays               # keeps alive what the pointers above point into


cdef inline void count_use(Context context, Path path) noexcept nogil:
    if context.uses != NULL:
        fetch_add(&context.uses[<int>path], 1)
