cimport cython
from libc.stdint cimport int32_t, uint8_t

from fasttree._core.arena cimport NodeRow
from fasttree._core.split cimport Level, Split, Surrogate
from fasttree._core.table cimport ColumnView, TableView


cdef struct Step:
    # All that most rows need of a node. A row goes to the next step in memory, and `skip` bytes further
    # unless its value is at most the threshold. At a leaf or a condition on levels, the threshold is NaN
    # and `skip` is -sizeof(Step), so the row stays where it is.
    double threshold
    Py_ssize_t skip
    float threshold32  # The threshold rounded down, which divides float32 values in just the same way.
    int32_t feature


cdef struct FullSplit:
    # The rest of a node that has levels or surrogates, or that has no branch for a missing value.
    Split split
    int32_t first_child  # where its children start in `children`
    int32_t heaviest     # the branch that a divided row is said to follow
    # Unless this is NULL, it has the branch of each code up to `n_codes`, which stands for any other value.
    const uint8_t* by_code
    int32_t n_codes


@cython.final
cdef class Predictor:
    cdef const NodeRow[::1] nodes
    cdef const Level[::1] levels
    cdef Py_ssize_t n_columns
    cdef public int sweep_depth  # The steps in a sweep. It changes only the speed, and 0 turns sweeps off.
    cdef double mean_depth  # of the training rows
    cdef bint tests_levels
    cdef Step* steps
    cdef int32_t* if_missing   # per node: where a missing value goes, or itself if it has a full split
    cdef int32_t* split_index  # per node: its position in `splits`, or -1 if it needs no full split
    cdef FullSplit* splits
    cdef Surrogate* surrogates
    cdef int32_t* children
    cdef uint8_t* branch_tables
    cdef int check(self, TableView table) except -1
    cdef bint is_leaf(self, Py_ssize_t node) noexcept nogil
    cdef int32_t branch_at(
        self, int32_t node, const ColumnView* columns, Py_ssize_t row, bint heaviest
    ) noexcept nogil
    cdef int32_t child_at(self, int32_t node, int32_t branch) noexcept nogil
