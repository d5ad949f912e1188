"""The best way to send each of a column's levels left or right.

With a scalar target, the best subset is a prefix of the levels in order of their mean (Breiman et al. 1984,
theorem 4.5). Otherwise a few levels are searched in full, and many are tried in several orders.
"""

cimport cython
from libc.math cimport fabs
from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t
from libc.stdlib cimport free
from libc.string cimport memcpy, memset

from fasttree._columns.stats cimport NodeStats, add_sums, subtract_sums, sums_width
from fasttree._core.enums cimport LEFT, RIGHT, TARGET, WEIGHT
from fasttree._core.hashing cimport mix
from fasttree._core.memory cimport lowest_bit, reserve
from fasttree._core.sort cimport Ranked, sort_ranked
from fasttree._core.thread_pool cimport check_interrupt
from fasttree._criterion cimport Cut, Scan, bound_to_beat, evaluate_cut
from fasttree._search.cuts cimport scan_bins


cdef enum:
    MAX_ORDERS = 32  # With more classes than this, only the heaviest get an order of their own.
    POWER_ITERATIONS = 12


@cython.final
cdef class SubsetSearch:
    """Scratch for searches over the sums of `n` bins. One thread uses it at a time."""

    def __dealloc__(self):
        free(self.ranked.data)
        free(self.ordered.data)
        free(self.positions.data)
        free(self.axis.data)
        free(self.sides.data)

    cdef int scan_every_subset(self, Scan scan, const int64_t* sums, Py_ssize_t n) except -1 nogil:
        """Walk a Gray code, in which step i moves the bin of i's lowest set bit. The last bin stays right."""
        cdef Py_ssize_t moved, width = sums_width(scan.stats)
        cdef int32_t step, members = 0
        memset(scan.left, 0, width * sizeof(int64_t))
        for step in range(1, 1 << (n - 1)):
            moved = lowest_bit(step)
            members ^= 1 << moved
            if members >> moved & 1:
                add_sums(scan.stats, sums + moved * width, scan.left)
            else:
                subtract_sums(scan.stats, scan.left, sums + moved * width, scan.left)
            if evaluate_cut(scan, scan.left, 0, 0):
                scan.cut.order, scan.cut.members = NO_ORDER, members
        return 0

    cdef int scan_orders(self, Scan scan, const int64_t* sums, Py_ssize_t n) except -1 nogil:
        """Try every prefix of each order."""
        cdef const NodeStats* stats = scan.stats
        cdef Py_ssize_t i, width = sums_width(stats)
        cdef int64_t* ordered = <int64_t*>reserve(&self.ordered, (n + 1) * width, sizeof(int64_t))
        cdef int64_t* nothing = <int64_t*>memset(ordered + n * width, 0, width * sizeof(int64_t))
        cdef int32_t* positions = <int32_t*>reserve(&self.positions, n, sizeof(int32_t))
        cdef const Ranked* ranked
        cdef Cut before
        cdef int order
        if not may_gain_enough(scan, sums, n):
            return 0
        for order in range(1 if stats.is_scalar else stats.n_targets + 1):
            if MAX_ORDERS < stats.n_targets and order < stats.n_targets and not is_heavy(stats, order):
                continue
            ranked = self.order(scan, sums, n, order, 0)
            for i in range(n):
                memcpy(ordered + i * width, sums + ranked[i].id * width, width * sizeof(int64_t))
                positions[i] = i
            before = scan.cut
            scan_bins(scan, ordered, positions, n, nothing)
            if scan.cut.gain != before.gain or scan.cut.imbalance != before.imbalance:
                scan.cut.order = order
        return 0

    cdef int scan_shuffled(self, Scan scan, const int64_t* sums, Py_ssize_t n, uint64_t seed) except -1 nogil:
        """Try one random subset."""
        cdef const Ranked* ranked = self.order(scan, sums, n, SHUFFLED, seed)
        cdef Py_ssize_t i, width = sums_width(scan.stats), n_left = 1 + mix(seed, n) % (n - 1)
        memset(scan.left, 0, width * sizeof(int64_t))
        for i in range(n_left):
            add_sums(scan.stats, sums + ranked[i].id * width, scan.left)
        scan.cut.order = SHUFFLED
        return evaluate_cut(scan, scan.left, n_left - 1, n_left)

    cdef Ranked* order(
        self, Scan scan, const int64_t* sums, Py_ssize_t n, int order, uint64_t seed
    ) except NULL nogil:
        """The bins in one of the orders that `Cut.order` can name."""
        cdef Ranked* ranked = <Ranked*>reserve(&self.ranked, 2 * n, sizeof(Ranked))
        cdef Py_ssize_t i, width = sums_width(scan.stats), n_targets = scan.stats.n_targets
        for i in range(n):
            ranked[i].id = i
            if order == SHUFFLED:
                ranked[i].key = <double>mix(seed, i)
            elif order < n_targets:
                ranked[i].key = <double>sums[i * width + TARGET + order] / sums[i * width + WEIGHT]
        if order == n_targets:
            project(scan, sums, n, <double*>reserve(&self.axis, 2 * n_targets, sizeof(double)), ranked)
        sort_ranked(ranked, ranked + n, n, scan.pool)
        return ranked

    cdef uint8_t* sides_of(self, const Ranked* ranked, Py_ssize_t n, const Cut* cut) except NULL nogil:
        """Each bin's side under a cut. `ranked` is the cut's order, if it has one."""
        cdef uint8_t* sides = <uint8_t*>reserve(&self.sides, n, 1)
        cdef Py_ssize_t i
        for i in range(n):
            if cut.order == NO_ORDER:
                sides[i] = LEFT if cut.members >> i & 1 else RIGHT
            else:
                sides[ranked[i].id] = LEFT if i < cut.high else RIGHT
        return sides


cdef inline bint may_gain_enough(Scan scan, const int64_t* sums, Py_ssize_t n) noexcept nogil:
    """No subset gains more than a branch for each level would. That is seldom enough to pay for many levels.

    The gain bound is sum(c d**2) (1 / w + 1 / v). By Cauchy-Schwarz, a side's d**2 / w is at most the sum of
    that over its bins.
    """
    cdef const int64_t* whole = scan.whole
    cdef Py_ssize_t i, k, width = sums_width(scan.stats)
    cdef double mean, weight, d, squares, bound = 0
    for k in range(TARGET, width):
        mean, squares = <double>whole[k] / whole[WEIGHT], 0
        for i in range(n):
            weight = sums[i * width + WEIGHT]
            d = sums[i * width + k] - mean * weight
            squares += d * d / weight
        bound += squares * scan.criterion.bound_factor(scan.stats, whole[WEIGHT], whole[k])
    return not bound < bound_to_beat(scan)


cdef inline bint is_heavy(const NodeStats* stats, Py_ssize_t k) noexcept nogil:
    """Whether target sum `k` is among the MAX_ORDERS greatest."""
    cdef Py_ssize_t other, n_ahead = 0
    cdef const int64_t* totals = stats.total + TARGET
    for other in range(stats.n_targets):
        n_ahead += totals[other] > totals[k] or (totals[other] == totals[k] and other < k)
        if n_ahead == MAX_ORDERS:
            return False
    return True


cdef int project(Scan scan, const int64_t* sums, Py_ssize_t n, double* axis, Ranked* ranked) except -1 nogil:
    """Key the bins by the first principal component of their means, found by power iteration."""
    cdef const NodeStats* stats = scan.stats
    cdef Py_ssize_t i, k, n_targets = stats.n_targets
    cdef double* next_axis = axis + n_targets
    cdef const int64_t* own
    cdef double mean, longest, product
    cdef int _
    for k in range(n_targets):
        next_axis[k] = 1 + mix(0, stats.labels[k] if stats.is_classification else k) % 1024
    for _ in range(POWER_ITERATIONS):
        longest, mean = 1e-300, 0
        for k in range(n_targets):
            longest = max(longest, fabs(next_axis[k]))
        for k in range(n_targets):
            axis[k], next_axis[k] = next_axis[k] / longest, 0
            mean += axis[k] * stats.total[TARGET + k] / stats.total[WEIGHT]
        for i in range(n):
            own, product = sums + i * sums_width(stats), 0
            for k in range(n_targets):
                product += axis[k] * own[TARGET + k]
            ranked[i].key = product / own[WEIGHT] - mean
            for k in range(n_targets):
                next_axis[k] += ranked[i].key * own[TARGET + k]
            check_interrupt(scan.pool, &scan.work_done, n_targets)
    return 0
