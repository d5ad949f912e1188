cimport cython
from libc.stdint cimport int32_t, int64_t, uint32_t
from libc.string cimport memcpy

from fasttree._core.table cimport TableView


cdef struct Step:
    # A split. A child that is negative is the leaf ~child, counted through the whole forest.
    double threshold     # At a subset it is a NaN, whose low bits number the subset.
    int32_t feature
    int32_t[3] children  # left, right, and for a missing value


cdef struct Trees:
    const Step* steps  # The first stands for every leaf, and leads to itself.
    const int32_t* roots
    const uint32_t* levels        # as in `CompactTree`
    const int64_t* level_starts   # by subset
    Py_ssize_t width              # of a leaf's terms
    const double* values          # a regression's terms by leaf; NULL for classes
    # A leaf of one class has that label here. Any other has ~i, and the shares from starts[i] on.
    const int32_t* classes
    const int64_t* starts
    const int32_t* labels
    const double* shares


@cython.final
cdef class ForestPredictor:
    cdef Trees trees
    cdef Py_ssize_t n_trees, n_columns
    cdef list arrays  # These keep alive what `trees` points into.
    cdef const void* keep(self, array, dtype) except NULL
    cdef int check(self, TableView table) except -1


cdef inline int level_branch(const Trees* trees, const Step* step, double code) noexcept nogil:
    """The branch of a listed level, or else 2."""
    cdef int64_t bits, middle
    memcpy(&bits, &step.threshold, 8)
    cdef int64_t low = trees.level_starts[<uint32_t>bits], high = trees.level_starts[<uint32_t>bits + 1]
    while high - low > 1:
        middle = (low + high) // 2
        if trees.levels[middle] >> 1 <= code:
            low = middle
        else:
            high = middle
    return trees.levels[low] & 1 if low < high and trees.levels[low] >> 1 == code else 2


cdef inline int32_t child_of(const Trees* trees, const Step* step, double value) noexcept nogil:
    if step.threshold != step.threshold:
        return step.children[level_branch(trees, step, value)]
    return step.children[<int>(value > step.threshold) + 2 * <int>(value != value)]
