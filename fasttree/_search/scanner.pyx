"""Finds the best cut of one column of a node, wherever its missing rows, sparse zeros or levels go.

A caller starts on a node, and then for each column calls `select`, `sum_up` and `scan`. A position in a
column is a code if it is dictionary-encoded, and otherwise a rank among the node's rows, in which a sparse
column's zeros count.
"""

from libc.math cimport INFINITY
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t
from libc.stdlib cimport free
from libc.string cimport memcpy, memset

from fasttree._columns.histogram cimport Histogram, bin_sums, sum_rows
from fasttree._columns.node cimport count_values
from fasttree._columns.stats cimport NodeStats, add_sums, subtract_sums, sums_width
from fasttree._core.arena cimport NodeArena
from fasttree._core.enums cimport LEARN, LEFT, ROWS
from fasttree._core.memory cimport reserve
from fasttree._core.sort cimport Ranked
from fasttree._core.split cimport Condition, Level
from fasttree._core.table cimport value_of
from fasttree._criterion cimport BEST, Criterion, Cut, Request, evaluate_cut, start_pass
from fasttree._search.context cimport ENCODE_COLUMNS, SKIP_BLOCKS, Context, count_use
from fasttree._search.cuts cimport scan_bins, scan_sorted
from fasttree._search.subsets cimport MAX_EXHAUSTIVE_LEVELS, NO_ORDER, SubsetSearch
from fasttree._search.thresholds cimport midpoint, random_share, random_threshold, set_threshold
from fasttree._simd.kernels cimport BLOCK_ROWS, ROW_MASK


cdef class ColumnScanner(Scan):
    """One thread uses it at a time."""

    def __init__(self, Context context not None, Criterion criterion not None):
        self.context, self.criterion, self.pool = context, criterion, context.pool
        self.kernels, self.skips_blocks = context.kernels, context.tuning.skip_blocks
        self.histogram, self.subsets = Histogram(), SubsetSearch()

    def __dealloc__(self):
        free(self.sums.data)
        free(self.merged_indices.data)

    cdef int start(self, const NodeSearch* search) except -1 nogil:
        cdef Py_ssize_t width = sums_width(search.stats)
        cdef int64_t* sums = <int64_t*>reserve(&self.sums, 8 * width, sizeof(int64_t))
        if self.skips_blocks and search.stats.n_rows > 4 * BLOCK_ROWS:
            count_use(self.context, SKIP_BLOCKS)
        self.node, self.stats, self.node_seed = search.node, search.stats, search.seed
        self.min_rows, self.min_weight = search.min_rows, search.min_weight
        self.lower, self.upper, self.bound_error = search.lower, search.upper, search.stats.bound_error
        self.perfect_gain = search.perfect_gain
        self.left, self.right = sums, sums + width
        self.missing, self.known = sums + 2 * width, sums + 3 * width
        self.zeros, self.negatives, self.before = sums + 4 * width, sums + 5 * width, sums + 6 * width
        self.nothing = <int64_t*>memset(sums + 7 * width, 0, width * sizeof(int64_t))
        return 0

    cdef int32_t column_at(self, Py_ssize_t index) noexcept nogil:
        """The position in the table of the node's `index`-th column that is not constant."""
        return self.node.segments[index].column

    cdef int select(self, Py_ssize_t index) except -1 nogil:
        """Turn to the node's `index`-th column that is not constant."""
        self.segment = self.node.segments[index]
        self.is_unordered = self.context.n_levels[self.segment.column] >= 0
        self.is_binned, self.n_zeros = self.segment.dictionary != NULL, self.node.n - self.segment.length
        self.n_values = count_values(&self.segment) if self.is_unordered and not self.is_binned else 0
        return 0

    cdef int fill_histogram(self, bint with_targets) except -1 nogil:
        """Count an encoded or an unordered column. Only a sorted one can go without its targets."""
        if self.is_binned:
            if self.node.codes == NULL:
                count_use(self.context, ENCODE_COLUMNS)
            return self.histogram.count_codes(self.stats, &self.segment)
        return self.histogram.count_sorted(self.stats, &self.segment, self.n_values, with_targets)

    cdef int sum_up(self, bint with_levels) except -1 nogil:
        """Sum what a scan moves in one piece: the bins, the missing rows and a sparse column's zeros."""
        cdef const NodeStats* stats = self.stats
        cdef const uint32_t* indices = <const uint32_t*>self.segment.data
        cdef int32_t n_negative = self.segment.n_negative, n_known = self.segment.n_known
        cdef const int64_t* missing
        self.missing[ROWS], self.whole, self.whole_loss = 0, stats.total, stats.loss
        if self.is_binned or (with_levels and self.is_unordered):
            self.fill_histogram(True)
            missing = bin_sums(self.histogram, self.histogram.n_bins)
            if missing[ROWS]:
                memcpy(self.missing, missing, sums_width(stats) * sizeof(int64_t))
        elif n_known < self.segment.length:
            sum_rows(stats, indices + n_known, self.segment.length - n_known, self.missing)
        if self.missing[ROWS]:
            subtract_sums(stats, stats.total, self.missing, self.known)
            if self.context.params.missing != LEARN:  # Then a cut's gain counts only the known rows.
                self.whole, self.whole_loss = self.known, self.criterion.loss(stats, self.known)
        if self.n_zeros:
            sum_rows(stats, indices, n_negative, self.negatives)
            sum_rows(stats, indices + n_negative, n_known - n_negative, self.zeros)
            add_sums(stats, self.negatives, self.zeros)
            subtract_sums(stats, self.known if self.missing[ROWS] else stats.total, self.zeros, self.zeros)
        return 0

    cdef void require_weight(self, int64_t min_weight, double gain_error) noexcept nogil:
        """Give C4.5's scans of the selected column their own limit, and allow for its rounding of gains."""
        self.min_weight, self.bound_error = min_weight, max(self.stats.bound_error, gain_error)

    cdef int merge_close_values(self, double min_gap) except -1 nogil:
        """Count the values of a dense sorted column as equal where they lie within `min_gap`."""
        cdef Py_ssize_t i, n = self.segment.length
        cdef uint32_t* indices = <uint32_t*>reserve(&self.merged_indices, n, sizeof(uint32_t))
        cdef double value, before = 0
        self.segment.data = memcpy(indices, self.segment.data, n * sizeof(uint32_t))
        for i in range(self.segment.n_known):
            value = self.lowest_at(i)
            if i and not before + min_gap < value:
                indices[i] &= ROW_MASK
            before = value
        return 0

    cdef const Cut* scan(self, Request request) except NULL nogil:
        """CART's cut of the column. It lasts until the next scan, and gains -inf if none gains enough."""
        start_pass(self, request, False)
        if self.context.direction != NULL:
            self.direction = self.context.direction[self.segment.column]
        if self.is_unordered:
            if count_bins(self) > 1:
                self.scan_levels(count_bins(self))
        elif self.context.params.random_cuts:
            try_random_cut(self)
        else:
            self.scan_known(self.nothing)
            if self.missing[ROWS] and self.context.params.missing == LEARN:
                scan_missing_sides(self, request)
        return &self.cut

    cdef const Cut* scan_thresholds(self, Request request) except NULL nogil:
        """The same for C4.5 and surrogates, which cut only between an ordered column's known values."""
        start_pass(self, request, False)
        self.scan_known(self.nothing)
        return &self.cut

    cdef int scan_known(self, const int64_t* before) except -1 nogil:
        """Try every threshold between known values, with the rows of `before` on the left."""
        cdef const uint32_t* indices = <const uint32_t*>self.segment.data
        cdef int32_t n_negative = self.segment.n_negative, n_positive = self.segment.n_known - n_negative
        cdef int32_t first_positive = n_negative + self.n_zeros
        if self.is_binned:
            return scan_bins(
                self, self.histogram.sums, self.histogram.positions, self.histogram.n_bins, before
            )
        if not self.n_zeros:
            return scan_sorted(self, indices, self.segment.n_known, 0, before)
        memcpy(self.before, before, sums_width(self.stats) * sizeof(int64_t))
        if n_negative:
            scan_sorted(self, indices, n_negative, 0, before)
            add_sums(self.stats, self.negatives, self.before)
            evaluate_cut(self, self.before, n_negative - 1, n_negative)
        if n_positive:
            add_sums(self.stats, self.zeros, self.before)
            evaluate_cut(self, self.before, first_positive - 1, first_positive)
            scan_sorted(self, indices + n_negative, n_positive, first_positive, self.before)
        return 0

    cdef int try_cut(self, int32_t position, const int64_t* before) except -1 nogil:
        """Try one cut of a sorted column, with `position` known rows and those of `before` on the left."""
        cdef int32_t n_zeros = self.n_zeros if position > self.segment.n_negative else 0
        sum_rows(self.stats, <uint32_t*>self.segment.data, position - n_zeros, self.before)
        add_sums(self.stats, before, self.before)
        if n_zeros:
            add_sums(self.stats, self.zeros, self.before)
        return evaluate_cut(self, self.before, position - 1, position)

    cdef int try_known_left(self, int32_t end) except -1 nogil:
        """Try the cut that parts the known rows from the missing ones, whose position is `end`."""
        return evaluate_cut(self, self.known, end - 1, end)

    cdef int scan_levels(self, Py_ssize_t n_bins) except -1 nogil:
        if self.context.params.random_cuts:
            return self.subsets.scan_shuffled(self, self.histogram.sums, n_bins, column_seed(self))
        # Even with a scalar target, the best prefix may be ruled out by its zeros or by a size limit. In
        # the second case, rpart looks further only if the table has more than two classes.
        if self.histogram.n_bins <= MAX_EXHAUSTIVE_LEVELS and (
            not self.stats.is_scalar or self.criterion.needs_positive
            or (self.context.params.n_declared_classes > 2 and self.min_rows > 1)
        ):
            return self.subsets.scan_every_subset(self, self.histogram.sums, n_bins)
        return self.subsets.scan_orders(self, self.histogram.sums, n_bins)

    cdef const Ranked* order_levels(self, Py_ssize_t n_bins, int order) except NULL nogil:
        return self.subsets.order(self, self.histogram.sums, n_bins, order, column_seed(self))

    cdef int write_subset(self, Cut* cut, NodeArena arena, Condition* condition) except -1 nogil:
        """Give a condition the levels of a cut of the column just summed up, and the cut its missing side."""
        cdef Py_ssize_t n_bins = count_bins(self)
        cdef const Ranked* ranked = NULL
        if cut.order != NO_ORDER:
            ranked = self.order_levels(n_bins, cut.order)
        cdef const uint8_t* sides = self.subsets.sides_of(ranked, n_bins, cut)
        cut.missing_left = n_bins > self.histogram.n_bins and sides[n_bins - 1] == LEFT
        return self.write_levels(sides, arena, condition)

    cdef int write_levels(self, const uint8_t* sides, NodeArena arena, Condition* condition) except -1 nogil:
        """Give each level in the histogram its side, or without `sides` a branch of its own."""
        cdef Level* levels = arena.new_levels(condition, self.histogram.n_bins)
        cdef Py_ssize_t i
        for i in range(self.histogram.n_bins):
            levels[i].code = <int32_t>self.lowest_at(self.histogram.positions[i])
            levels[i].branch = i if sides == NULL else sides[i]
        return 0

    cdef void write_threshold(self, const Cut* cut, bint at_random, Condition* condition) noexcept nogil:
        cdef double low = self.highest_at(cut.low), high = self.lowest_at(cut.high)
        cdef double threshold = draw_threshold(self) if at_random and high == high else midpoint(low, high)
        set_threshold(condition, threshold, <float>low, <float>high)

    cdef double lowest_at(self, Py_ssize_t position) noexcept nogil:
        """The value at a position, or NaN at that of the missing rows."""
        if self.is_binned:
            return self.segment.dictionary.values[position]
        if position >= self.segment.n_negative:
            position -= self.n_zeros
            if position < self.segment.n_negative:
                return 0
        cdef uint32_t row = (<uint32_t*>self.segment.data)[position] & ROW_MASK
        return value_of(&self.context.columns[self.segment.column], self.node.rows[row])

    cdef double highest_at(self, Py_ssize_t position) noexcept nogil:
        """The same as `lowest_at`, unless a subclass has bins that span several values."""
        return self.lowest_at(position)


cdef inline Py_ssize_t count_bins(ColumnScanner self) noexcept nogil:
    """When their side is learnt, the missing rows are one more level."""
    return self.histogram.n_bins + (self.missing[ROWS] != 0 and self.context.params.missing == LEARN)


cdef int scan_missing_sides(ColumnScanner self, Request request) except -1 nogil:
    """The missing rows have been tried on the right. Try them there alone, and then on the left."""
    cdef int32_t end = self.histogram.positions[self.histogram.n_bins] if self.is_binned else self.known[ROWS]
    self.try_known_left(end)
    cdef Cut right = self.cut
    start_pass(self, request, True)
    self.scan_known(self.missing)
    cdef Cut left = self.cut
    if left.imbalance != right.imbalance:
        self.cut = left if left.imbalance < right.imbalance else right
    elif request.choice != BEST:  # Each pass kept its first cut that gains enough, so the lower one wins.
        if left.gain == -INFINITY or (right.gain > -INFINITY and right.high <= left.high):
            self.cut = right
    else:
        self.cut = left if left.gain > right.gain else right
        self.cut.earlier_gain = max(self.cut.earlier_gain, min(left.gain, right.gain))
    return 0


cdef inline double draw_threshold(ColumnScanner self) noexcept nogil:
    cdef Py_ssize_t last = self.segment.n_known + self.n_zeros - 1
    return random_threshold(self.lowest_at(0), self.lowest_at(last), random_share(column_seed(self)))


cdef int try_random_cut(ColumnScanner self) except -1 nogil:
    """Try one random threshold of a sorted column, with a random side for the missing rows."""
    cdef double threshold = draw_threshold(self)
    cdef Py_ssize_t middle, low = 1, n_known = self.segment.n_known + self.n_zeros, high = n_known
    while low < high:
        middle = (low + high) // 2
        if self.lowest_at(middle) <= threshold:
            low = middle + 1
        else:
            high = middle
    if self.missing[ROWS] and self.context.params.missing == LEARN and low < n_known:
        self.cut.missing_left = column_seed(self) & 1
    return self.try_cut(low, self.missing if self.cut.missing_left else self.nothing)
