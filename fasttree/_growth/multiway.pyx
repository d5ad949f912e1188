"""ID3's and C4.5's choice of split: a branch for each level, ranked by gain or by gain ratio.

C4.5's comparisons are J48's, with its absolute tolerance on weights and gains; without one, rounding would
decide true ties. Values of a column are compared exactly.

Dask knows a gain only within an interval, and applies the `cpdef` rules here to both of its ends.
"""

cimport cython
from libc.math cimport INFINITY, fabs, isfinite, log1p, log2, nextafter
from libc.stdint cimport int64_t, uint32_t, uint64_t

from fasttree._columns.histogram cimport bin_sums, sum_rows
from fasttree._columns.node cimport Node, count_values
from fasttree._columns.stats cimport NodeStats, weight_of
from fasttree._core.arena cimport NodeArena, children_of
from fasttree._core.enums cimport DIVIDE, MULTIWAY, ONE_LEVEL, ROWS, TARGET, THRESHOLD, WEIGHT
from fasttree._core.split cimport Level, Split
from fasttree._core.thread_pool cimport check_interrupt
from fasttree._criterion cimport BEST, IN_ORDER, Cut, Request, start_pass
from fasttree._search.context cimport Params
from fasttree._search.scanner cimport ColumnScanner
from fasttree._simd.kernels cimport ROW_MASK
from fasttree._splitter cimport Candidate, Splitter

cdef double EPSILON = 1e-6
cdef double SLACK = 0.001  # A gain this far below the average still counts as average.


cpdef double corrected_bits(double gain, Py_ssize_t n_cuts, double weight) noexcept nogil:
    """A threshold's gain for each case, less the bits that it takes to say which of the cuts it is."""
    return (gain - log2(n_cuts)) / weight


cpdef bint is_averaged(Py_ssize_t n_levels, double many_levels) noexcept nogil:
    """Whether a column's gain counts in the average. That of a column with many levels would inflate it."""
    return n_levels < many_levels


cpdef double bits_to_compete(double total_bits, Py_ssize_t n_averaged) noexcept nogil:
    """The least gain with which a column may win: about the average. Without an average, none may."""
    return total_bits / n_averaged - SLACK if n_averaged else INFINITY


cdef double multiway_gain(ColumnScanner scanner, double whole_loss, Py_ssize_t n_bins) noexcept nogil:
    """The gain of a branch for each of the first `n_bins` bins of the histogram."""
    cdef NodeStats stats = scanner.stats[0]
    cdef const uint32_t* indices = <const uint32_t*>scanner.segment.data
    cdef const int64_t* sums
    cdef double loss = 0
    cdef Py_ssize_t i
    for i in range(n_bins):
        sums = bin_sums(scanner.histogram, i)
        if sums[ROWS] > 1 or scanner.context.params.negligible:  # One row is pure.
            if not scanner.is_binned:
                scanner.left[WEIGHT] = sums[WEIGHT]
                stats.n_targets = sum_classes(
                    &stats, indices + scanner.histogram.positions[i], sums[ROWS], scanner.left
                )
                sums = scanner.left
            loss += scanner.criterion.loss(&stats, sums)
    return whole_loss - loss


cdef inline int sum_classes(
    const NodeStats* stats, const uint32_t* indices, Py_ssize_t n, int64_t* sums
) noexcept nogil:
    """Sum only the classes that one level has, so that many levels need no table of all the classes.

    A level's row ids ascend, so its rows come class by class. Returns how many classes there are.
    """
    cdef Py_ssize_t i, k, row, class_end = 0, n_classes = 0
    for i in range(n):
        row = indices[i] & ROW_MASK
        if row >= class_end:
            k = row >= stats.class_end[0] if stats.is_scalar else stats.class_index[row]
            class_end = stats.class_end[k]
            sums[TARGET + n_classes] = 0
            n_classes += 1
        sums[TARGET + n_classes - 1] += weight_of(stats, row)
    return n_classes


cdef inline int64_t bin_weight(ColumnScanner scanner, Py_ssize_t index) noexcept nogil:
    return bin_sums(scanner.histogram, index)[WEIGHT]


@cython.final
cdef class ID3Splitter(Splitter):
    """The column with the best gain or gain ratio, missing being one more level; the first on a tie."""

    cdef int evaluate(self, Py_ssize_t index) except -1 nogil:
        cdef const NodeStats* stats = self.search.stats
        cdef Candidate* candidate = &self.candidates[index]
        cdef Py_ssize_t i
        cdef int64_t weight
        self.scanner.select(index)
        self.scanner.fill_histogram(False)
        cdef double gain = multiway_gain(self.scanner, stats.loss, self.scanner.histogram.n_bins + 1)
        if (gain + stats.tie) * stats.gain_unit < self.context.params.min_gain * stats.sample_weight:
            return 0
        cdef double divisor = 0 if self.context.params.by_ratio else 1
        for i in range(self.scanner.histogram.n_bins + 1 if self.context.params.by_ratio else 0):
            weight = bin_weight(self.scanner, i)
            if weight:  # The split information is the entropy of the branches.
                divisor += weight * log1p(<double>(stats.total[WEIGHT] - weight) / weight)
        candidate.cut.gain, candidate.score, candidate.score_error = gain, gain / divisor, stats.tie / divisor
        return 0

    cdef int choose(self, NodeArena arena, Split** split) except -1 nogil:
        cdef const Candidate* candidates = self.candidates
        cdef Py_ssize_t i
        cdef double best = -INFINITY
        for i in range(self.search.n_columns):
            if candidates[i].cut.gain > -INFINITY:
                best = max(best, candidates[i].score - candidates[i].score_error)
        for i in range(self.search.n_columns):
            if candidates[i].cut.gain > -INFINITY and candidates[i].score + candidates[i].score_error >= best:
                split[0] = self.make_split(i, arena)
                break
        return 0

    cdef Split* make_split(self, Py_ssize_t index, NodeArena arena) except NULL nogil:
        self.scanner.select(index)
        self.scanner.fill_histogram(False)
        cdef Py_ssize_t n_levels = self.scanner.histogram.n_bins
        cdef bint has_missing = bin_weight(self.scanner, n_levels) != 0
        cdef Split* split = arena.new_split(self.scanner.segment.column, MULTIWAY, n_levels + has_missing)
        self.scanner.write_levels(NULL, arena, &split.condition)
        split.gain = max(self.candidates[index].cut.gain, 0.0) * self.search.stats.gain_unit
        if has_missing:
            split.missing = n_levels
        return split


@cython.final
cdef class C45Splitter(Splitter):
    """The best gain ratio among the columns of at least average gain."""

    cdef NodeStats stats  # the node's, except that gains tie within J48's tolerance

    cdef int start(
        self, const Node* node, const NodeStats* stats, Py_ssize_t n_columns, uint64_t seed, double lower,
        double upper,
    ) except -1 nogil:
        self.stats = stats[0]
        self.stats.tie = EPSILON * stats.sample_weight / stats.gain_unit
        return Splitter.start(self, node, &self.stats, n_columns, seed, lower, upper)

    cdef int evaluate(self, Py_ssize_t index) except -1 nogil:
        load_column(self.scanner, index)
        if not self.scanner.is_unordered:
            if self.context.params.min_gap > 0:
                self.scanner.merge_close_values(self.context.params.min_gap)
            return evaluate_thresholds(self.scanner, &self.candidates[index])
        if self.context.params.one_level:
            return evaluate_each_level(self.scanner, &self.candidates[index])
        return evaluate_all_levels(self.scanner, &self.candidates[index])

    cdef int choose(self, NodeArena arena, Split** split) except -1 nogil:
        cdef const Candidate* candidates = self.candidates
        cdef Py_ssize_t i, n_levels, n_averaged = 0, winner = -1
        cdef double total = 0, best = 0
        for i in range(self.search.n_columns):
            n_levels = self.context.n_levels[self.scanner.column_at(i)]
            if candidates[i].cut.gain > -INFINITY and is_averaged(n_levels, self.context.params.many_levels):
                total += candidates[i].bits
                n_averaged += 1
        cdef double least_bits = bits_to_compete(total, n_averaged)
        for i in range(self.search.n_columns):
            if (
                candidates[i].cut.gain > -INFINITY and candidates[i].bits >= least_bits
                and candidates[i].score - best > EPSILON
            ):
                winner, best = i, candidates[i].score
        if winner >= 0:
            split[0] = self.make_split(winner, arena)
        return 0

    cdef Split* make_split(self, Py_ssize_t index, NodeArena arena) except NULL nogil:
        cdef const Candidate* candidate = &self.candidates[index]
        cdef Py_ssize_t i
        load_column(self.scanner, index)
        cdef bint is_multiway = self.scanner.is_unordered and not self.context.params.one_level
        cdef int64_t known = self.scanner.whole[WEIGHT]
        cdef Split* split = arena.new_split(
            self.scanner.segment.column, MULTIWAY, self.scanner.histogram.n_bins if is_multiway else 2
        )
        split.missing, split.gain = DIVIDE, candidate.bits * self.search.stats.sample_weight
        if is_multiway:
            for i in range(split.n_children):
                children_of(split)[i].contents.share = <double>bin_weight(self.scanner, i) / known
            self.scanner.write_levels(NULL, arena, &split.condition)
            return split
        children_of(split)[0].contents.share = <double>candidate.cut.left_weight / known
        children_of(split)[1].contents.share = <double>(known - candidate.cut.left_weight) / known
        if self.scanner.is_unordered:
            split.condition.kind = ONE_LEVEL
            i = <Py_ssize_t>self.scanner.lowest_at(candidate.cut.low)
            arena.new_levels(&split.condition, 1)[0] = Level(0, 0, i, 0)
            return split
        split.condition.kind, split.position = THRESHOLD, candidate.cut.high
        self.scanner.write_threshold(&candidate.cut, False, &split.condition)
        # The threshold will later move down to a value of the training table. One at the midpoint must count,
        # however the midpoint was rounded, so the threshold is first raised a little.
        cdef double threshold = split.condition.threshold, high = self.scanner.lowest_at(split.position)
        threshold += 1e-12 * fabs(threshold) if isfinite(threshold) else 0
        split.condition.threshold = min(threshold, nextafter(high, -INFINITY))
        return split


cdef inline int load_column(ColumnScanner scanner, Py_ssize_t index) except -1 nogil:
    scanner.select(index)
    scanner.sum_up(False)
    return scanner.fill_histogram(False) if scanner.is_unordered and not scanner.is_binned else 0


cdef inline double xlogx(ColumnScanner scanner, int64_t fixed_point) noexcept nogil:
    cdef double weight = fixed_point * scanner.stats.weight_unit
    return weight * log2(weight) if weight >= EPSILON else 0


cdef inline double gain_in_bits(ColumnScanner scanner, double gain) noexcept nogil:
    """Dividing by the whole node's weight discounts a column by its share of missing values."""
    gain *= scanner.stats.gain_unit / scanner.stats.sample_weight
    return 0 if fabs(gain * scanner.whole[WEIGHT] * scanner.stats.weight_unit) < EPSILON else gain


cdef inline double gain_ratio(ColumnScanner scanner, double bits, double branches) noexcept nogil:
    """`branches` is the sum of w log w over the branches. The missing rows count as one more."""
    cdef int64_t total = scanner.stats.total[WEIGHT]
    cdef double information = xlogx(scanner, total) - branches - xlogx(scanner, total - scanner.whole[WEIGHT])
    return 0 if fabs(information) < EPSILON else bits / (information / scanner.stats.sample_weight)


cdef inline double two_way_ratio(ColumnScanner scanner, double bits, int64_t left) noexcept nogil:
    return gain_ratio(scanner, bits, xlogx(scanner, left) + xlogx(scanner, scanner.whole[WEIGHT] - left))


cdef inline int64_t at_least(ColumnScanner scanner, double weight) noexcept nogil:
    """The least fixed-point weight that counts as reaching a real one."""
    return <int64_t>min((weight - EPSILON) / scanner.stats.weight_unit, 2.0 ** 62) + 1


cdef int evaluate_all_levels(ColumnScanner scanner, Candidate* candidate) noexcept nogil:
    cdef int64_t least = at_least(scanner, scanner.context.params.min_leaf_weight)
    cdef Py_ssize_t i, n_large = 0, n_levels = scanner.histogram.n_bins
    cdef double branches = 0
    for i in range(n_levels):
        n_large += bin_weight(scanner, i) >= least
    if n_large >= 2:
        for i in range(n_levels):
            branches += xlogx(scanner, bin_weight(scanner, i))
        candidate.cut.gain = multiway_gain(scanner, scanner.whole_loss, n_levels)
        candidate.bits = gain_in_bits(scanner, candidate.cut.gain)
        candidate.score = gain_ratio(scanner, candidate.bits, branches)
    return 0


cdef int evaluate_each_level(ColumnScanner scanner, Candidate* candidate) except -1 nogil:
    """One level, at `cut.low`, against the rest. The first declared level leads whatever its ratio."""
    cdef int64_t weight, least = at_least(scanner, scanner.context.params.min_leaf_weight)
    cdef Py_ssize_t i, position
    cdef double gain, bits, ratio
    cdef const int64_t* sums
    start_pass(scanner, Request(-INFINITY, BEST), False)
    for i in range(scanner.histogram.n_bins):
        sums, position = bin_sums(scanner.histogram, i), scanner.histogram.positions[i]
        weight = sums[WEIGHT]
        if min(weight, scanner.whole[WEIGHT] - weight) < least:
            continue
        if candidate.cut.gain == -INFINITY:
            candidate.cut.gain = candidate.bits = candidate.score = 0
            candidate.cut.left_weight, candidate.cut.low = weight, position
        if not scanner.is_binned:
            sum_rows(scanner.stats, <uint32_t*>scanner.segment.data + position, sums[ROWS], scanner.left)
            sums = scanner.left
        gain = scanner.criterion.gain(scanner, sums)
        bits = gain_in_bits(scanner, gain)
        ratio = two_way_ratio(scanner, bits, weight)
        if ratio - candidate.score > EPSILON or (i == 0 and scanner.lowest_at(position) == 0):
            candidate.cut.gain, candidate.bits, candidate.score = gain, bits, ratio
            candidate.cut.left_weight, candidate.cut.low = weight, position
        check_interrupt(scanner.pool, &scanner.work_done, scanner.stats.n_targets)
    return 0


cdef int evaluate_thresholds(ColumnScanner scanner, Candidate* candidate) except -1 nogil:
    """The threshold of best gain, with that gain corrected for the number of cuts.

    If no gain is left, the column has no candidate. Under a negative `min_gain` it has one that gains 0.
    """
    cdef const NodeStats* stats = scanner.stats
    cdef const Params* params = &scanner.context.params
    cdef double min_cases = params.min_leaf_weight
    # Each side needs a tenth of the known weight per class, but at least `min_cases` and at most 25.
    cdef double least = 0.1 * scanner.whole[WEIGHT] * stats.weight_unit / params.n_declared_classes
    if least - min_cases < EPSILON:
        least = min_cases
    elif least - 25 > EPSILON:
        least = 25
    if 2 * least - scanner.whole[ROWS] > EPSILON:
        return 0
    # A class's weight w under EPSILON drops its w log2(w), at most 2e-5, so this allows for ten such terms.
    scanner.require_weight(at_least(scanner, least), 0 if stats.weights == NULL else 2e-4 / stats.gain_unit)
    cdef Py_ssize_t n_cuts = count_cuts(scanner) + scanner.n_hidden_cuts
    if n_cuts <= 0:
        return 0
    cdef double least_gain = log2(n_cuts) / stats.gain_unit
    cdef bint needs_gain = params.min_gain >= 0
    cdef const Cut* cut = NULL
    # A scan for the best cut skips far more than J48's, and has its result if no earlier cut ties with that.
    if needs_gain:
        cut = scanner.scan_thresholds(Request(least_gain, BEST))
    if not needs_gain or -INFINITY < cut.gain <= max(cut.earlier_gain, least_gain) + stats.tie:
        cut = scanner.scan_thresholds(Request(stats.tie if needs_gain else -stats.tie, IN_ORDER))
    if cut.gain == -INFINITY:
        return 0
    cdef double bits = corrected_bits(cut.gain * stats.gain_unit, n_cuts, stats.sample_weight)
    if bits >= EPSILON or not needs_gain:
        candidate.cut, candidate.bits = cut[0], bits if bits >= EPSILON else 0
        candidate.score = two_way_ratio(scanner, candidate.bits, cut.left_weight)
    return 0


cdef Py_ssize_t count_cuts(ColumnScanner scanner) noexcept nogil:
    """The cuts, less those that leave under `min_weight` at each end. The result may be negative."""
    cdef Py_ssize_t i, n_items = scanner.histogram.n_bins, n_cuts = n_items - 1
    cdef bint is_new_value
    cdef int64_t weight = 0
    if not scanner.is_binned:
        n_items = scanner.segment.n_known + (scanner.n_zeros > 0)
        n_cuts = count_values(&scanner.segment) + (scanner.n_zeros > 0) - 1
    for i in range(n_items):
        if weight >= scanner.min_weight:
            break
        weight += item_weight(scanner, i, &is_new_value)
        n_cuts -= i > 0 and is_new_value
    weight = 0
    for i in range(n_items - 1, 0, -1):
        weight += item_weight(scanner, i, &is_new_value)
        if weight >= scanner.min_weight:
            break
        n_cuts -= is_new_value
    return n_cuts


cdef inline int64_t item_weight(ColumnScanner scanner, Py_ssize_t i, bint* is_new_value) noexcept nogil:
    """The weight of the `i`-th item: a bin, a sorted row, or all of a sparse column's zeros."""
    is_new_value[0] = True
    if scanner.is_binned:
        return bin_weight(scanner, i)
    if scanner.n_zeros and i >= scanner.segment.n_negative:
        if i == scanner.segment.n_negative:
            return scanner.zeros[WEIGHT]
        i -= 1
    cdef uint32_t index = (<const uint32_t*>scanner.segment.data)[i]
    is_new_value[0] = index >> 31
    return weight_of(scanner.stats, index & ROW_MASK)
