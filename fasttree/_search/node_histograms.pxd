from libc.stdint cimport int32_t, uint8_t, uint32_t, uintptr_t

from fasttree._columns.node cimport Node
from fasttree._columns.stats cimport NodeStats, Targets
from fasttree._search.context cimport Context
from fasttree._search.rounding cimport Rounding
from fasttree._simd.kernels cimport LANES, MAX_SCREENED_TARGETS, LaneGroup, LaneRows


cdef enum:
    CACHE_LINE = 64  # bytes


cdef struct Lanes:
    # Some ordered columns of a node, in groups.
    LaneGroup* groups
    const int32_t* indices  # each lane's index among the node's segments
    Py_ssize_t n_groups
    bint are_scattered      # They do not lie side by side in a row of codes, and must be gathered.


cdef struct Histograms:
    # A histogram of some lanes for each class of a node, or each output. They follow the struct in memory.
    Rounding rounding
    double loss  # the real loss of the node for which the rounding was chosen
    Py_ssize_t n_targets, n_fields
    int32_t[MAX_SCREENED_TARGETS] labels
    uint32_t* bins[MAX_SCREENED_TARGETS]


cdef size_t histograms_size(const Lanes* lanes, Py_ssize_t n_targets, Py_ssize_t n_fields) noexcept nogil
cdef int count_node(
    Histograms* histograms, Context context, Targets targets, const Node* node, const NodeStats* stats,
    const Lanes* lanes, bint on_threads,
) except -1 nogil
cdef int hand_down(
    Context context, Targets targets, Node* parent, Node* left, Node* right, bint on_threads
) except -1 nogil
cdef bint keeps_histograms(
    Context context, const Node* node, Py_ssize_t n_targets, Py_ssize_t n_fields
) noexcept nogil
cdef LaneRows lane_rows(
    Context context, const Node* node, const Lanes* lanes, Py_ssize_t first, Py_ssize_t start, Py_ssize_t n,
    uint8_t* tile,
) noexcept nogil


cdef inline void* align_to_line(void* address) noexcept nogil:
    return <void*>((<uintptr_t>address + CACHE_LINE - 1) // CACHE_LINE * CACHE_LINE)


cdef inline Py_ssize_t count_fields(Targets targets, const Node* node) noexcept nogil:
    """The integers in a bin, which `write_entries` describes."""
    return 4 if not targets.n_classes else 1 if node.weights == NULL else 2


cdef inline Lanes all_lanes(const Node* node) noexcept nogil:
    return Lanes(node.codes.counted_groups, node.codes.counted_indices, node.codes.n_counted_groups, False)


cdef inline Py_ssize_t count_bins(const LaneGroup* groups, Py_ssize_t n_groups) noexcept nogil:
    cdef Py_ssize_t group, n_codes = 0
    for group in range(n_groups):
        n_codes += groups[group].n_codes
    return LANES * n_codes
