cimport cython
from libc.stdint cimport int32_t

from fasttree._fork cimport Fork, Level, Test


cdef struct Count:
    double weight
    int32_t node
    int32_t label


cdef struct Record:
    # A node of a tree that is still growing. Its children's records follow its fork in memory.
    double weight
    double impurity
    Fork* fork       # NULL at a leaf
    double* values   # its estimates, unless class counts are all there is to say
    Count* counts    # leaves only
    int32_t n_counts
    int32_t n_rows


# The rows of a finished tree's arrays, beside Level and Count. `_tree.py` describes them.
cdef struct NodeRow:
    double threshold, weight, impurity, gain
    int32_t n_rows, feature, kind, n_children, missing, end


cdef struct SurrogateRow:
    double threshold, agreement, adjusted
    int32_t node, feature, kind, flipped


@cython.final
cdef class Arena:
    cdef char* chunk
    cdef size_t used, size
    cdef Py_ssize_t n_records, n_levels, n_surrogates, n_counts
    cdef void* take(self, size_t size) except NULL nogil
    cdef Fork* new_fork(self, int32_t feature, int32_t kind, int32_t n_children) except NULL nogil
    cdef Level* new_levels(self, Test* test, int32_t n) except NULL nogil


cdef inline Record* children_of(const Fork* fork) noexcept nogil:
    return <Record*>(fork + 1)


cdef int unflatten(tree, Arena arena, Record* root) except -1
cdef tuple flatten(const Record* root, list arenas, Py_ssize_t n_values)
