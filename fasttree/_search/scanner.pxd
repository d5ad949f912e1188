from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t

from fasttree._columns.histogram cimport Histogram
from fasttree._columns.node cimport Node, Segment
from fasttree._columns.stats cimport NodeStats
from fasttree._core.arena cimport NodeArena
from fasttree._core.hashing cimport mix
from fasttree._core.memory cimport Buffer
from fasttree._core.sort cimport Ranked
from fasttree._core.split cimport Condition
from fasttree._criterion cimport Cut, Request, Scan
from fasttree._search.context cimport Context
from fasttree._search.subsets cimport SubsetSearch


cdef enum:
    BYTE_CODES = 256  # the most codes that a dictionary has


cdef struct NodeSearch:
    # The node whose columns are to be scanned, and what a cut of it must meet.
    const Node* node              # NULL if the rows are elsewhere, and the scanner has their histograms
    const NodeStats* stats
    Py_ssize_t n_columns          # those that are not constant in the node
    uint64_t seed
    int64_t min_rows, min_weight  # on each side
    double lower, upper           # monotonic bounds on the estimates
    double perfect_gain           # No split gains more, to within the tolerance, so all that reach it tie.


cdef enum WindowKind:
    ANY_CUT    # The screen has ruled none out.
    ONE_CUT    # Only the cut after the `code` is left, with the missing rows on the side given.
    SOME_BINS  # Only the cuts inside or just after the bins in `has_bin` are left.


cdef struct Window:
    # The cuts of a column of shared codes that may win.
    WindowKind kind
    int32_t code
    double value  # In a wide column, the cut comes just after this value instead.
    bint missing_left
    const uint8_t* has_bin  # by code


cdef class ColumnScanner(Scan):
    cdef Context context
    cdef Histogram histogram
    cdef SubsetSearch subsets
    cdef const Node* node
    cdef uint64_t node_seed
    cdef Buffer sums, merged_indices

    # The selected column.
    cdef Segment segment
    cdef bint is_unordered
    cdef bint is_binned       # Its cuts lie between the bins of `histogram`, not between sorted indices.
    cdef int32_t n_zeros      # the rows that a sparse column leaves out
    cdef Py_ssize_t n_values  # the levels of a sorted, unordered column; otherwise 0
    cdef int64_t n_hidden_cuts  # the allowed cuts that are known to lie inside its bins; 0 except under Dask

    # The sums of some of the node's rows.
    cdef int64_t* missing
    cdef int64_t* known       # filled in only if some rows are missing
    cdef int64_t* zeros       # a sparse column's
    cdef int64_t* negatives   # a sparse column's
    cdef int64_t* before      # scratch
    cdef int64_t* nothing

    cdef int start(self, const NodeSearch* search) except -1 nogil
    cdef int32_t column_at(self, Py_ssize_t index) noexcept nogil
    cdef int select(self, Py_ssize_t index) except -1 nogil
    cdef int fill_histogram(self, bint with_targets) except -1 nogil
    cdef int sum_up(self, bint with_levels) except -1 nogil
    cdef void require_weight(self, int64_t min_weight, double gain_error) noexcept nogil
    cdef int merge_close_values(self, double min_gap) except -1 nogil
    cdef const Cut* scan(self, Request request) except NULL nogil
    cdef const Cut* scan_thresholds(self, Request request) except NULL nogil
    cdef int scan_known(self, const int64_t* before) except -1 nogil
    cdef int try_cut(self, int32_t position, const int64_t* before) except -1 nogil
    cdef int try_known_left(self, int32_t end) except -1 nogil
    cdef int scan_levels(self, Py_ssize_t n_bins) except -1 nogil
    cdef const Ranked* order_levels(self, Py_ssize_t n_bins, int order) except NULL nogil
    cdef int write_subset(self, Cut* cut, NodeArena arena, Condition* condition) except -1 nogil
    cdef int write_levels(self, const uint8_t* sides, NodeArena arena, Condition* condition) except -1 nogil
    cdef void write_threshold(self, const Cut* cut, bint at_random, Condition* condition) noexcept nogil
    cdef double lowest_at(self, Py_ssize_t position) noexcept nogil
    cdef double highest_at(self, Py_ssize_t position) noexcept nogil


cdef inline uint64_t seed_of(uint64_t node_seed, int32_t column) noexcept nogil:
    return mix(~node_seed, column)


cdef inline uint64_t column_seed(ColumnScanner scanner) noexcept nogil:
    return seed_of(scanner.node_seed, scanner.segment.column)
