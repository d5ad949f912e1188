cimport cython
from libc.math cimport copysign
from libc.stdint cimport int32_t, int64_t, uint32_t
from libc.string cimport memset

from fasttree._columns.node cimport Node
from fasttree._core.enums cimport ROWS, TARGET, WEIGHT
from fasttree._core.memory cimport Buffer
from fasttree._core.thread_pool cimport ThreadPool
from fasttree._simd.kernels cimport Kernels


@cython.final
cdef class Targets:
    cdef int n_outputs
    cdef int n_classes               # over all outputs, each with its own range of labels; 0 for regression
    cdef const int32_t* labels       # rows x outputs, for classification
    cdef const double* values        # rows x outputs, for regression
    cdef const double* class_weight  # the weight of each row of a class, if nodes hold none; may be NULL
    cdef const double* class_factor  # multiplies each class's weight when splits are chosen; may be NULL
    cdef tuple arrays


cdef struct NodeStats:
    # One node's targets as integers, so that sums are exact in any order. Arrays of rows go by row id.
    int32_t n_rows
    int n_outputs
    int n_targets           # the sums from TARGET on: one for each class present, or for each output
    bint is_classification
    bint is_scalar          # One number describes a row's target: it has one output, or one of two classes.
    bint is_pure
    int64_t* total          # the sums of all the rows
    int64_t* weights        # each row's fixed-point weight; NULL when all are 1
    int32_t max_count       # If the weights are counts or all 1, none is above this. Otherwise it is 0.
    double sample_weight    # the rows' real weight, without class factors
    double typical_weight   # sum(w**2) / sum(w) over the fixed-point weights
    double weight_unit      # the real size of a fixed-point weight of 1

    # Classification. A class's index counts only the classes that are present in the node.
    int32_t* class_index    # rows x outputs; NULL if `is_scalar`
    int32_t* class_end      # with one output, the id at which each class's rows stop
    int32_t* labels         # each class's label
    int64_t* row_weight     # the fixed-point weight of a row of each class, if `is_weighted_by_class`
    bint is_weighted_by_class  # `weights` is not NULL, but it is the same for all the rows of a class.
    double* class_weights   # each class's real weight, without class factors

    # Regression. A weighted residual is weight * (target - centre) / value_unit, rounded.
    int64_t* residuals      # rows x outputs
    double* estimates       # each output's mean, or median
    double* centres
    double* lowest          # each output's lowest target
    double spread           # the widest range of any output
    double squares          # sum(weight * ((target - mean) / value_unit)**2), unless under medians
    double* n_positive      # under a deviance: for each output, the rows whose target is positive
    double value_unit
    int32_t* ranks          # with medians: rows x outputs, each row's rank by target
    double* by_rank         # with medians: outputs x ranks, (target - centre) / value_unit

    # The criterion fills these in. Losses and gains are multiples of `gain_unit`.
    double loss             # the rows' weight times their impurity
    double tie              # Gains that are closer than this are equal.
    double bound_error      # Rounding may leave a gain bound this far below the gain.
    double noise            # the mean gain of a random split
    double gain_unit


@cython.final
cdef class NodeSummary:
    cdef Targets targets
    cdef ThreadPool pool
    cdef const Kernels* kernels
    cdef NodeStats stats
    cdef double* values  # regression: the node's targets, rows x outputs
    cdef int32_t* index_of_label
    cdef int64_t work_done
    cdef Buffer weights, value_buffer, residuals, row_integers, by_rank, ranked
    cdef int summarize(self, const Node* node) except -1 nogil
    cdef int find_quantiles(self, double quantile) except -1 nogil
    cdef double round_residuals(self, Py_ssize_t output, bint keep_positive) except? -1 nogil


cdef extern from *:
    const double EVEN_SHARE "5e-14"  # Equal shares of a weight may differ by this much, once rounded.


cdef bint is_pure(Targets targets, const Node* node) noexcept nogil
cpdef double fixed_point_scale(double total) noexcept nogil
cpdef double residual_scale(double spread, double weight) noexcept nogil


cdef inline NodeStats stats_of_sums(int64_t* total, int n_targets, int32_t* labels) noexcept nogil:
    """The statistics of rows that are known only by their sums. With `labels`, those are of classes."""
    cdef NodeStats stats
    memset(&stats, 0, sizeof(stats))
    stats.total, stats.n_targets, stats.labels = total, n_targets, labels
    stats.is_classification = labels != NULL
    stats.n_outputs = 1 if stats.is_classification else n_targets
    stats.is_scalar = n_targets <= 1 + stats.is_classification
    stats.weight_unit = stats.value_unit = stats.gain_unit = 1
    return stats


cdef inline NodeStats stats_of_residuals(
    int64_t* total, int n_outputs, int64_t* weights, int64_t* residuals, double loss, double tie
) noexcept nogil:
    """The statistics of a regression on targets that a search has made up for a node's rows."""
    cdef NodeStats stats = stats_of_sums(total, n_outputs, NULL)
    stats.n_rows, stats.weights, stats.residuals = <int32_t>total[ROWS], weights, residuals
    stats.loss, stats.tie, stats.bound_error = loss, tie, tie
    return stats


cdef inline int64_t round_weight(double scaled) noexcept nogil:
    """A row's fixed-point weight, which is never 0, however light the row is."""
    return max(<int64_t>(scaled + 0.5), 1)


cdef inline int64_t round_residual(double scaled) noexcept nogil:
    return <int64_t>(scaled + copysign(0.5, scaled))


cdef inline int64_t quantile_limit(double quantile, int64_t weight) noexcept nogil:
    """In order of target, the quantile is the row at which the running weight first exceeds this."""
    return min(max(<int64_t>(quantile * weight), 0), weight - 1)


cdef inline int64_t weight_of(const NodeStats* stats, Py_ssize_t row) noexcept nogil:
    return 1 if stats.weights == NULL else stats.weights[row]


cdef inline bint has_countable_rows(const NodeStats* stats) noexcept nogil:
    """Whether counts of rows give their weight: they have none, or only their class's."""
    return stats.weights == NULL or stats.is_weighted_by_class


cdef inline Py_ssize_t sums_width(const NodeStats* stats) noexcept nogil:
    return <Py_ssize_t>TARGET + stats.n_targets


cdef inline int64_t scalar_sum(const NodeStats* stats, const int64_t* sums) noexcept nogil:
    """With a scalar target: the rows' weighted residual, or the weight of their second class."""
    return sums[sums_width(stats) - 1]


cdef inline double impurity_of(const NodeStats* stats) noexcept nogil:
    if stats.loss <= 0:
        return 0
    return stats.loss / stats.total[WEIGHT] * (stats.gain_unit / stats.weight_unit)


cdef inline void add_row(const NodeStats* stats, uint32_t row, int64_t* sums) noexcept nogil:
    cdef int64_t weight = weight_of(stats, row)
    cdef Py_ssize_t output, first = <Py_ssize_t>row * stats.n_outputs
    sums[ROWS] += 1
    sums[WEIGHT] += weight
    if not stats.is_classification:
        for output in range(stats.n_outputs):
            sums[TARGET + output] += stats.residuals[first + output]
    elif stats.is_scalar:
        sums[TARGET + (<int32_t>row >= stats.class_end[0])] += weight
    else:
        for output in range(stats.n_outputs):
            sums[TARGET + stats.class_index[first + output]] += weight


cdef inline void add_sums(const NodeStats* stats, const int64_t* sums, int64_t* total) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(sums_width(stats)):
        total[i] += sums[i]


cdef inline void subtract_sums(
    const NodeStats* stats, const int64_t* whole, const int64_t* part, int64_t* rest
) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(sums_width(stats)):
        rest[i] = whole[i] - part[i]


cdef inline double entry_or_one(const double* weights, Py_ssize_t i) noexcept nogil:
    return 1 if weights == NULL else weights[i]


cdef inline Py_ssize_t end_of_class(const Node* node, const int32_t* labels, Py_ssize_t start) noexcept nogil:
    """The id after the last row that has the same class as row `start`."""
    cdef int32_t label = labels[node.rows[start]]
    cdef Py_ssize_t middle, low = start + 1, high = node.n
    if labels[node.rows[high - 1]] == label:
        return high
    if labels[node.rows[low]] != label:
        return low
    while low < high:
        middle = (low + high) // 2
        if labels[node.rows[middle]] == label:
            low = middle + 1
        else:
            high = middle
    return low
