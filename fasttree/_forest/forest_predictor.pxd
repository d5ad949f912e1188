cimport cython
from libc.stdint cimport int32_t, int64_t, uint32_t
from libc.string cimport memcpy

from fasttree._core.table cimport TableView


cdef extern from "<math.h>" nogil:
    bint isunordered(double, double)


cdef enum:
    # In place of a leaf's number, a split has the branch of a missing value.
    MISSING_GOES_LEFT = -1
    MISSING_GOES_RIGHT = -2


cdef struct Step:
    # A node. The right child follows the left. A leaf is its own left child, and has an infinite threshold.
    double threshold  # At a subset it is a NaN, whose low bits number the subset.
    uint32_t feature, left


cdef struct Trees:
    const Step* steps
    const int32_t* leaves  # by node: its number as a leaf, counted through the whole forest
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


cdef inline int level_branch(const Trees* trees, const Step* step, double code, int otherwise) noexcept nogil:
    """The branch of a level, if the subset lists it."""
    cdef int64_t bits
    memcpy(&bits, &step.threshold, 8)
    cdef const uint32_t* levels = trees.levels + trees.level_starts[<uint32_t>bits]
    cdef int64_t n = trees.level_starts[<uint32_t>bits + 1] - trees.level_starts[<uint32_t>bits]
    while n > 1:  # A mask takes the place of a branch, which would be mispredicted.
        levels += n // 2 & -<int64_t>(levels[n // 2] >> 1 <= code)
        n -= n // 2
    return levels[0] & 1 if n and levels[0] >> 1 == code else otherwise


cdef inline uint32_t child_of(const Trees* trees, uint32_t node, double value) noexcept nogil:
    cdef const Step* step = &trees.steps[node]
    if not isunordered(value, step.threshold):
        return step.left + (value > step.threshold)
    cdef int branch = trees.leaves[node] == MISSING_GOES_RIGHT
    return step.left + (branch if value != value else level_branch(trees, step, value, branch))


cdef inline bint is_leaf(const Trees* trees, uint32_t node) noexcept nogil:
    return trees.steps[node].left == node
