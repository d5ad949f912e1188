# The type that every criterion has, the one gain bound, and the state of a scan.
#
# The gain bound. Let the rows being divided have the weight W, and let X be one of their target sums: the
# weight of a class, or the weighted residual of an output. A left side with the weight w and the sum x has
# the centred left sum d = x - X w / W. Each criterion gives a factor c for each target sum, such that
#
#     gain <= sum(c d**2) W / (w (W - w)).
#
# This is Pearson's chi-squared statistic under entropy, and the gain itself under Gini and squared error. It
# needs no logarithm, so every fast path uses it to skip cuts. docs/contributing/architecture.md derives it.
from libc.math cimport INFINITY
from libc.stdint cimport INT64_MAX, int32_t, int64_t, uint32_t
from libc.stdlib cimport llabs

from fasttree._columns.stats cimport NodeStats, NodeSummary, scalar_sum
from fasttree._core.enums cimport ROWS, TARGET, WEIGHT
from fasttree._core.memory cimport Buffer
from fasttree._core.thread_pool cimport ThreadPool, check_interrupt
from fasttree._simd.kernels cimport Kernels


cdef extern from *:
    const double TIE_TOLERANCE "1e-12"  # Gains within this share of the node's loss are equal.
    const double BOUND_MARGIN "1e-9"    # A bound in float64 is widened by this share, to cover its rounding.
    const double MIN_EXPECTED_POSITIVES "(10 - 1e-8)"  # This is ten, less a margin for rounding.


cdef struct Cut:
    double gain          # -inf if there is no cut
    double earlier_gain  # the best gain of the cuts that this one replaced, one of which may tie with it
    double threshold     # shared codes: a random threshold, or a coarse column's highest value on the left
    int64_t left_weight, left_target  # the left side's WEIGHT and its first TARGET
    int64_t imbalance    # when the middle is sought: how many more rows one side has than the other
    int32_t low, high    # the positions on either side; `high` is the missing rows' if all known rows go left
    int32_t order        # a subset of levels: which order of them the positions are in (see `subsets`)
    int32_t members      # a subset that is in no order: a bit for each bin on the left
    bint missing_left


cdef enum Choice:
    # Which cut a scan keeps, among those that gain enough.
    BEST
    FIRST
    NEAREST_MIDDLE
    IN_ORDER  # Each cut that beats the last one taken by more than a tie replaces it, as in J48 and rpart.


cdef struct Request:
    double gain_to_beat
    Choice choice


cdef struct Moments:
    # What a regression's loss needs beside its sums. Targets are in the node's fixed point.
    double centre   # near their mean
    double squares  # the sum of weight * (target - centre)**2
    double losses   # the sum of weight * row_loss(target, centre), if the criterion `needs_positive`


cdef class Scan


cdef class Criterion:
    cdef readonly double degree         # Targets times t give losses times t**degree.
    cdef readonly bint uses_medians     # Sums cannot give the gain, so `MedianScanner` does the scans.
    cdef readonly bint needs_positive   # Each estimate must be positive, and no target may be negative.
    cdef readonly bint refuses_zero     # A target may not be 0 either.
    cdef bint allows_any_zeros          # A side may be all zeros however small it is.
    cdef bint bound_is_exact            # The gain bound equals the gain.
    cdef double power                   # Under a deviance, the variance is mean**power. Entropy's is 1.
    cdef int measure(self, NodeSummary summary) except -1 nogil
    cdef void measure_sums(self, NodeStats* stats, Moments moments) noexcept nogil
    cdef double loss(self, const NodeStats* stats, const int64_t* sums) noexcept nogil
    cdef double row_loss(self, double target, double estimate) noexcept nogil
    cdef double gain(self, Scan scan, const int64_t* left) noexcept nogil
    cdef double target_gain(self, int64_t W, int64_t X, int64_t w, int64_t x) noexcept nogil
    cdef double bound_factor(self, const NodeStats* stats, int64_t W, int64_t X) noexcept nogil
    cdef double max_gain(self, const NodeStats* stats) noexcept nogil
    cdef bint all_cuts_gain_alike(self, const NodeStats* stats) noexcept nogil
    cdef int scan_rows(self, Scan scan, const uint32_t* indices, Py_ssize_t n, int32_t rank) except -1 nogil


cdef class Scan:
    cdef Criterion criterion
    cdef ThreadPool pool
    cdef const Kernels* kernels
    cdef bint skips_blocks
    cdef const NodeStats* stats
    cdef const int64_t* whole  # the sums of the rows being divided: all of them, or those with a known value
    cdef double whole_loss
    cdef double perfect_gain   # as in `NodeSearch`
    cdef int64_t* left         # scratch for the sums of each side
    cdef int64_t* right
    cdef int64_t min_rows, min_weight  # on each side
    cdef int direction         # 1 or -1 if the estimate must rise or fall from left to right,
    cdef double lower, upper   # and then stay within these bounds
    cdef double gain_to_beat   # It starts as the request's, and rises as cuts are taken.
    cdef Choice choice
    cdef double bound_error    # Rounding may leave a gain bound this far below the gain.
    cdef Cut cut               # the best so far
    cdef Buffer blocks         # scratch for the blocks of rows that may hold the best cut
    cdef int64_t work_done


cdef inline double scalar_bound_factor(
    Criterion criterion, const NodeStats* stats, const int64_t* whole
) noexcept nogil:
    """The factor of the one d**2 that a scalar target has. Two classes' values of d differ only in sign."""
    cdef double factor = criterion.bound_factor(stats, whole[WEIGHT], whole[TARGET])
    if stats.is_classification:
        factor += criterion.bound_factor(stats, whole[WEIGHT], whole[TARGET + 1])
    return factor


cdef inline double bound_to_beat(Scan scan) noexcept nogil:
    """A cut whose computed bound is below this cannot beat `gain_to_beat`."""
    return scan.gain_to_beat * (1 - BOUND_MARGIN) - scan.bound_error


cdef inline double just_behind(Scan scan, double gain) noexcept nogil:
    """A gain to beat that rules out no cut which could tie with this one."""
    return min(gain, scan.perfect_gain) - 2 * scan.stats.tie


cdef inline void start_pass(Scan scan, Request request, bint missing_left) noexcept nogil:
    scan.gain_to_beat, scan.choice = request.gain_to_beat, request.choice
    scan.cut = Cut(-INFINITY, -INFINITY, 0, 0, 0, INT64_MAX, 0, 0, 0, 0, missing_left)


cdef inline bint is_allowed(Scan scan, int64_t rows, int64_t weight) noexcept nogil:
    """Whether a left side of this size leaves enough on both sides."""
    return (
        (min(rows, scan.whole[ROWS] - rows) >= scan.min_rows)
        & (min(weight, scan.whole[WEIGHT] - weight) >= scan.min_weight)
    )


cdef inline bint may_be_all_zeros(double n_positive, double row_share, double weight_share) noexcept nogil:
    """Under a deviance, whether a side with these shares of its node may have none of its positive targets.

    It must be so large that chance cannot explain that. Exposure would give it positive targets in proportion
    to its weight, and survey weights in proportion to its rows, so the smaller share counts. One output of
    several may have none to give. `_model/estimates.py` says what such a side predicts.
    """
    return n_positive == 0 or n_positive * min(row_share, weight_share) >= MIN_EXPECTED_POSITIVES


cdef inline bint is_monotonic(Scan scan, double left, double right) noexcept nogil:
    """Whether two estimates, in the target's units, meet the column's constraint."""
    return (
        scan.direction * (right - left) >= 0
        and scan.lower <= min(left, right)
        and max(left, right) <= scan.upper
    )


cdef inline bint update_best(
    Scan scan, double gain, int64_t rows, int64_t weight, int32_t low, int32_t high
) noexcept nogil:
    """Take the cut if it beats the best so far and meets the size limits, and say whether it did."""
    if not (gain > scan.gain_to_beat and is_allowed(scan, rows, weight)):
        return False
    cdef int64_t imbalance = llabs(2 * rows - scan.whole[ROWS])
    if scan.choice == BEST:
        scan.gain_to_beat = gain
    elif scan.choice != NEAREST_MIDDLE:
        scan.gain_to_beat = gain + scan.stats.tie if scan.choice == IN_ORDER else INFINITY
    elif imbalance < scan.cut.imbalance:
        scan.cut.imbalance = imbalance
    else:
        return False
    scan.cut.earlier_gain = scan.cut.gain
    scan.cut.gain, scan.cut.left_weight, scan.cut.low, scan.cut.high = gain, weight, low, high
    return True


cdef inline double estimate_of(const NodeStats* stats, const int64_t* sums) noexcept nogil:
    """With a scalar target: the rows' mean, or the share of their second class."""
    cdef double mean = <double>scalar_sum(stats, sums) / sums[WEIGHT]
    return mean if stats.is_classification else stats.centres[0] + mean * stats.value_unit


cdef inline int evaluate_cut(Scan scan, const int64_t* left, int32_t low, int32_t high) except -1 nogil:
    """Try the cut whose left side has these sums, and say whether it was taken.

    This is the definition of a scan's step. Every faster loop must end with the same cut.
    """
    cdef Py_ssize_t i
    check_interrupt(scan.pool, &scan.work_done, scan.stats.n_targets)
    if not is_allowed(scan, left[ROWS], left[WEIGHT]):
        return False
    if scan.direction:
        for i in range(TARGET + scan.stats.n_targets):
            scan.right[i] = scan.whole[i] - left[i]
        if not is_monotonic(scan, estimate_of(scan.stats, left), estimate_of(scan.stats, scan.right)):
            return False
    if not update_best(scan, scan.criterion.gain(scan, left), left[ROWS], left[WEIGHT], low, high):
        return False
    scan.cut.left_target = left[TARGET]
    return True
