"""Surrogate splits: the splits on other columns that best imitate a node's own.

The rows that the node's split sends somewhere are its directed rows, and the others get the weight 0. The
search is then a regression on the target 1 for left and -1 for right, so the usual scans serve. A cut whose
sides have the sums x and z agrees with (W + |x - z|) / 2 of the weight W that it can place.
"""

cimport cython
from libc.math cimport INFINITY, NAN, fabs
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t
from libc.stdlib cimport free, llabs
from libc.string cimport memchr

from fasttree._columns.histogram cimport bin_sums
from fasttree._columns.node cimport Node
from fasttree._columns.stats cimport NodeStats, add_row, fixed_point_scale, round_weight, stats_of_residuals
from fasttree._core.arena cimport NodeArena
from fasttree._core.enums cimport LEFT, RIGHT, ROWS, SUBSET, TARGET, THRESHOLD, UNKNOWN, WEIGHT
from fasttree._core.memory cimport reserve
from fasttree._core.split cimport Condition, Level, Split, Surrogate
from fasttree._core.thread_pool cimport check_interrupt
from fasttree._criterion cimport IN_ORDER, TIE_TOLERANCE, Criterion, Cut, Request, Scan, evaluate_cut
from fasttree._search.context cimport Context
from fasttree._search.scanner cimport ColumnScanner, NodeSearch
from fasttree._simd.kernels cimport ROW_MASK


cdef inline int64_t count_directed(const NodeStats* stats, const int64_t* sums) noexcept nogil:
    """With weights, a second output counts the directed rows. Without, their weight does."""
    return sums[WEIGHT] if stats.n_outputs == 1 else sums[TARGET + 1]


@cython.final
cdef class Agreement(Criterion):
    """The gain is |x - z|. As in rpart, each side must get at least two directed rows."""

    cdef double gain(self, Scan scan, const int64_t* left) noexcept nogil:
        cdef int64_t n_left = count_directed(scan.stats, left)
        if min(n_left, count_directed(scan.stats, scan.whole) - n_left) < 2:
            return -INFINITY
        return fabs(<double>(left[TARGET] - (scan.whole[TARGET] - left[TARGET])))

    cdef int scan_rows(self, Scan scan, const uint32_t* indices, Py_ssize_t n, int32_t rank) except -1 nogil:
        """Only x runs with the scan. The other sums catch up when a cut may be taken."""
        cdef const int64_t* residuals = scan.stats.residuals
        cdef Py_ssize_t i, n_added = 0, width = scan.stats.n_outputs
        cdef int64_t x = scan.left[TARGET], X = scan.whole[TARGET], limit = whole_limit(scan)
        for i in range(1, n):
            x += residuals[(indices[i - 1] & ROW_MASK) * width]
            if llabs(x - (X - x)) >= limit and indices[i] >> 31:
                while n_added < i:
                    add_row(scan.stats, indices[n_added] & ROW_MASK, scan.left)
                    n_added += 1
                evaluate_cut(scan, scan.left, rank + i - 1, rank + i)
                limit = whole_limit(scan)
        return 0


cdef inline int64_t whole_limit(Scan scan) noexcept nogil:
    """A whole number below this does not round to more than the gain to beat."""
    return <int64_t>scan.gain_to_beat


cdef struct Contender:
    double agreed  # the weight that it sends the same way as the node's split
    Py_ssize_t index
    Cut cut
    bint flipped


@cython.final
cdef class SurrogateSearch:
    """One thread uses it at a time."""

    def __cinit__(self, Context context not None):
        self.context, self.scanner = context, ColumnScanner(context, Agreement())

    def __dealloc__(self):
        free(self.weights.data)
        free(self.residuals.data)
        free(self.ranking.data)
        free(self.sides.data)

    cdef int complete(
        self, Split* split, const Node* node, const uint8_t* sides, NodeArena arena
    ) except -1 nogil:
        """Give a split its surrogates, and the heavier side for the rows that none of them can place."""
        cdef Py_ssize_t i, most = min(self.context.params.max_surrogates, node.n_segments - 1)
        cdef int32_t feature = split.condition.feature
        describe_sides(self, node, sides)
        cdef double total = self.total[WEIGHT], majority = (total + llabs(self.total[TARGET])) / 2
        if memchr(sides, RIGHT, node.n) == NULL:  # A forced split parts the missing rows from the rest.
            split.missing = RIGHT
            return 0
        split.missing = LEFT if self.total[TARGET] > self.stats.tie else RIGHT
        if most == 0 or (
            self.context.has_gaps != NULL and not self.context.has_gaps[feature]
            and split.condition.n_levels >= self.context.n_levels[feature]
        ):
            return 0
        cdef Contender* ranking = <Contender*>reserve(&self.ranking, most + 1, sizeof(Contender))
        # As in rpart, a surrogate must close more than 1e-10 of the gap that the majority rule leaves.
        cdef double to_beat = majority + 1e-10 * (total - majority) + self.stats.tie
        split.n_surrogates = rank_columns(self, node, feature, to_beat, ranking, most)
        cdef Surrogate* surrogates = <Surrogate*>arena.take(split.n_surrogates * sizeof(Surrogate))
        for i in range(split.n_surrogates):
            write_condition(self, &ranking[i], arena, &surrogates[i].condition)
            surrogates[i].agreement = ranking[i].agreed / total
            surrogates[i].adjusted = (ranking[i].agreed - majority) / (total - majority)
        split.surrogates = surrogates
        arena.n_surrogates += split.n_surrogates
        return 0


cdef int describe_sides(SurrogateSearch self, const Node* node, const uint8_t* sides) except -1 nogil:
    """Fill in the statistics of the regression on the rows' sides."""
    cdef Py_ssize_t i, width = 1 if node.weights == NULL else 2
    cdef int64_t* weights = <int64_t*>reserve(&self.weights, node.n, sizeof(int64_t))
    cdef int64_t* residuals = <int64_t*>reserve(&self.residuals, node.n * width, sizeof(int64_t))
    cdef int64_t total = 0, balance = 0, n_directed = 0
    cdef double directed_weight = 0
    for i in range(node.n if width == 2 else 0):
        directed_weight += node.weights[i] * (sides[i] != UNKNOWN)
    cdef double scale = fixed_point_scale(directed_weight)
    for i in range(node.n):
        weights[i] = sides[i] != UNKNOWN
        n_directed += weights[i]
        if width == 2:
            residuals[2 * i + 1] = weights[i]
            weights[i] = round_weight(node.weights[i] * scale) if weights[i] else 0
        residuals[i * width] = weights[i] * (1 - 2 * (sides[i] == RIGHT))
        total += weights[i]
        balance += residuals[i * width]
    self.total[ROWS], self.total[WEIGHT] = node.n, total
    self.total[TARGET], self.total[TARGET + 1] = balance, n_directed
    if width == 1 and n_directed == node.n:
        weights = NULL
    self.stats = stats_of_residuals(self.total, width, weights, residuals, total, TIE_TOLERANCE * total)
    self.stats.is_scalar = False  # The gain bound does not hold for agreement, which has a scan of its own.
    return 0


cdef Py_ssize_t rank_columns(
    SurrogateSearch self, const Node* node, int32_t feature, double to_beat, Contender* ranking,
    Py_ssize_t most,
) except -1 nogil:
    """List the `most` best other columns that agree with more than `to_beat`, and return how many."""
    cdef NodeSearch search = NodeSearch(
        node, &self.stats, node.n_segments, 0, 1, 1, -INFINITY, INFINITY, INFINITY
    )
    cdef Py_ssize_t i, place, column, n_kept = 0
    cdef Contender contender
    self.scanner.start(&search)
    for i in range(node.n_segments):
        column = node.segments[i].column
        # A constrained column may not be a surrogate, because nothing would keep its two sides in order.
        if column == feature or (self.context.direction != NULL and self.context.direction[column]):
            continue
        evaluate(self, i, to_beat, &contender)
        check_interrupt(self.context.pool, &self.scanner.work_done, node.n)
        if contender.agreed > to_beat:
            place = n_kept
            while place and contender.agreed > ranking[place - 1].agreed + self.stats.tie:
                ranking[place] = ranking[place - 1]
                place -= 1
            ranking[place], n_kept = contender, min(n_kept + 1, most)
            if n_kept == most:
                to_beat = ranking[most - 1].agreed + self.stats.tie
    return n_kept


cdef int evaluate(
    SurrogateSearch self, Py_ssize_t index, double to_beat, Contender* contender
) except -1 nogil:
    """Find the column's best imitation, unless that agrees with no more than `to_beat`."""
    self.scanner.select(index)
    self.scanner.sum_up(True)
    cdef const int64_t* whole = self.scanner.whole
    contender[0] = Contender(0, index, self.scanner.cut, False)
    if whole[WEIGHT] <= to_beat:
        return 0
    if self.scanner.is_unordered:
        contender.agreed = assign_levels(self)
        return 0
    # A cut must also do better than sending every row one way, which has the gain |X|.
    cdef double gain_to_beat = max(2 * to_beat - whole[WEIGHT], llabs(whole[TARGET]) + self.stats.tie)
    contender.cut = self.scanner.scan_thresholds(Request(gain_to_beat, IN_ORDER))[0]
    contender.agreed = (whole[WEIGHT] + contender.cut.gain) / 2
    contender.flipped = contender.cut.left_target < whole[TARGET] - contender.cut.left_target
    return 0


cdef double assign_levels(SurrogateSearch self) except -1 nogil:
    """Send each level in the histogram the way that most of its weight went.

    Returns the weight that agrees, or 0 if either side gets fewer than two rows.
    """
    cdef uint8_t* sides = <uint8_t*>reserve(&self.sides, self.scanner.histogram.n_bins, 1)
    cdef uint8_t usual = LEFT if self.scanner.whole[TARGET] > self.stats.tie else RIGHT
    cdef int64_t[3] n_sent = [0, 0, 0]
    cdef const int64_t* sums
    cdef int64_t agreed = 0
    cdef Py_ssize_t i
    for i in range(self.scanner.histogram.n_bins):
        sums = bin_sums(self.scanner.histogram, i)
        if sums[WEIGHT] == 0:
            sides[i] = UNKNOWN
        elif llabs(sums[TARGET]) <= TIE_TOLERANCE * sums[WEIGHT]:
            sides[i] = usual
        else:
            sides[i] = LEFT if sums[TARGET] > 0 else RIGHT
        n_sent[sides[i]] += count_directed(&self.stats, sums)
        agreed += (sums[WEIGHT] + llabs(sums[TARGET])) // 2
    return agreed if min(n_sent[<int>LEFT], n_sent[<int>RIGHT]) >= 2 else 0


cdef int write_condition(
    SurrogateSearch self, const Contender* contender, NodeArena arena, Condition* condition
) except -1 nogil:
    cdef Py_ssize_t i, n_listed = 0
    self.scanner.select(contender.index)
    condition[0] = Condition(NAN, NULL, 0, self.scanner.segment.column, SUBSET, False, False)
    if not self.scanner.is_unordered:
        condition.kind, condition.flipped = THRESHOLD, contender.flipped
        self.scanner.write_threshold(&contender.cut, False, condition)
        return 0
    self.scanner.sum_up(True)
    assign_levels(self)
    self.scanner.write_levels(<uint8_t*>self.sides.data, arena, condition)
    for i in range(condition.n_levels):  # A level that no directed row has is left out.
        if condition.levels[i].branch != UNKNOWN:
            (<Level*>condition.levels)[n_listed] = condition.levels[i]
            n_listed += 1
    condition.n_levels = n_listed
    return 0
