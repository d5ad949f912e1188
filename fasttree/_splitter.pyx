"""Finds a node's best split: `start`, then `evaluate_features`, then `choose`.

The winner is the first candidate (by column, then threshold, then missing rows right before left) whose score
is within `stats.tie` of the best. A scan or a bound passes over only what is further behind than that, so
neither the order in which the columns are evaluated nor their threads can change the tree.

Where all the cuts of a large node tie, the first would peel off one row at a time, and the tree would take
quadratic time to grow. There the winning column is cut nearest the middle instead.
"""

from libc.math cimport INFINITY, ceil
from libc.stdint cimport int32_t, int64_t, uint64_t
from libc.stdlib cimport free

from fasttree._columns.node cimport Node, Segment, find_segment
from fasttree._columns.stats cimport NodeStats
from fasttree._core.arena cimport NodeArena
from fasttree._core.enums cimport LEARN, ROWS, STOP, SUBSET, THRESHOLD
from fasttree._core.hashing cimport mix
from fasttree._core.memory cimport reserve
from fasttree._core.split cimport Condition, Split
from fasttree._core.thread_pool cimport PerThread, check_interrupt
from fasttree._criterion cimport BEST, FIRST, NEAREST_MIDDLE, Cut, Request
from fasttree._search.bounds cimport ColumnBounds
from fasttree._search.context cimport Context, Params
from fasttree._search.rank_matrix cimport RankMatrix
from fasttree._search.scanner cimport ColumnScanner, NodeSearch
from fasttree._search.strategy cimport (
    SCAN, SCAN_LAST, Method, choose_method, choose_strategy, is_worth_threads,
)
from fasttree._search.subsets cimport level_penalty
from fasttree._search.thresholds cimport midpoint, set_threshold


cdef enum:
    MAX_ROWS_FOR_FIRST_TIE = 64  # A node of at most this many rows takes its first cut even if all tie.

cdef double NEARLY_PERFECT = 0.9999  # A column whose bound is this share of the loss is scanned at once.
cdef double NEARLY_BOUND = 0.98      # An exact bound's column is expected to gain at least this share of it.


cdef class Splitter:
    """CART's choice of split. ID3 and C4.5 override `evaluate`, `choose` and `make_split`.

    One thread uses it at a time.
    """

    def __cinit__(self, Context context not None, ColumnScanner scanner not None, list helpers=None):
        self.context, self.scanner, self.helpers = context, scanner, PerThread(helpers) if helpers else None
        self.column_bounds, self.rank_matrix = ColumnBounds(context), RankMatrix(context)

    def __dealloc__(self):
        free(self.candidate_buffer.data)
        free(self.bound_buffer.data)
        free(self.draws.data)

    cdef int start(
        self, const Node* node, const NodeStats* stats, Py_ssize_t n_columns, uint64_t seed, double lower,
        double upper,
    ) except -1 nogil:
        """Turn to a measured node, in which `n_columns` are not constant."""
        cdef const Params* params = &self.context.params
        cdef Py_ssize_t i
        cdef int64_t min_weight = 1
        if params.min_leaf_weight > 0:
            min_weight = <int64_t>min(ceil(params.min_leaf_weight / stats.weight_unit), 2.0 ** 62)
        self.search = NodeSearch(node, stats, n_columns, seed, params.min_leaf_rows, min_weight, lower, upper)
        self.candidates = <Candidate*>reserve(&self.candidate_buffer, n_columns, sizeof(Candidate))
        self.bounds = <double*>reserve(&self.bound_buffer, n_columns, sizeof(double))
        for i in range(n_columns):
            self.candidates[i].cut.gain = self.bounds[i] = -INFINITY
        self.min_gain = max(
            (params.min_gain / stats.gain_unit if params.min_gain > 0 else 0) - stats.tie,
            stats.tie if params.positive_gain else -INFINITY,
        )
        self.strategy, self.best, self.drawn = choose_strategy(self.context, node, stats), -INFINITY, NULL
        self.column_bounds.start(stats, params.min_leaf_rows)
        return self.scanner.start(&self.search)

    cdef int evaluate_features(self, double score_to_beat) except -1 nogil:
        """Evaluate every column of the node that could win, and could at least tie with this score."""
        cdef Py_ssize_t n = self.search.n_columns
        self.best = score_to_beat
        if self.context.params.max_features < self.context.n_columns:
            n = draw_features(self)
        if self.search.node.packed_rows != NULL:
            return evaluate_packed(self, n)
        cdef bint some_wait = visit_columns(self, n, False)
        evaluate_contenders(self, 0)
        return visit_columns(self, n, True) if some_wait else 0

    cdef int evaluate(self, Py_ssize_t index, double expected) except -1 nogil:
        """Find one column's best cut, unless it is clearly behind `best` or the `expected` score."""
        cdef Candidate* candidate = &self.candidates[index]
        cdef const NodeStats* stats = self.search.stats
        cdef double rival = max(self.best, expected)
        self.scanner.select(index)
        candidate.penalty = penalty_for(self, self.scanner.n_values)
        # The histogram of very many levels is costly, so first see whether any gain could pay their penalty.
        if self.scanner.n_values and (
            gain_to_tie(self, rival, candidate.penalty) > self.context.criterion.max_gain(stats) + stats.tie
        ):
            return 0
        self.scanner.sum_up(True)
        if self.scanner.is_unordered:
            candidate.penalty = penalty_for(self, self.scanner.histogram.n_bins)
        candidate.cut = self.scanner.scan(Request(gain_to_tie(self, rival, candidate.penalty), BEST))[0]
        candidate.score = candidate.cut.gain - candidate.penalty
        self.best = max(self.best, candidate.score)
        return 0

    cdef int choose(self, NodeArena arena, Split** split) except -1 nogil:
        """Give the node's split, if it has one."""
        cdef Py_ssize_t i
        cdef double gain
        for i in range(self.search.n_columns):
            gain = self.candidates[i].cut.gain
            if gain > -INFINITY and gain > gain_to_tie(self, self.best, self.candidates[i].penalty):
                split[0] = self.make_split(i, arena)
                break
        return 0

    cdef Split* make_split(self, Py_ssize_t index, NodeArena arena) except NULL nogil:
        """Make a split of the column's first cut that ties with `best`, or of its cut nearest the middle."""
        cdef const NodeStats* stats = self.search.stats
        cdef Cut cut = self.candidates[index].cut
        cdef double gain_to_beat = gain_to_tie(self, self.best, self.candidates[index].penalty)
        cdef bint seeks_middle = stats.total[ROWS] > MAX_ROWS_FOR_FIRST_TIE and (
            max(self.best, cut.gain) <= stats.tie or self.context.criterion.all_cuts_gain_alike(stats)
        )
        cdef bint scans_again = seeks_middle or cut.earlier_gain > gain_to_beat
        self.scanner.select(index)
        if scans_again or self.scanner.is_unordered:
            self.scanner.sum_up(True)
        if scans_again:
            cut = self.scanner.scan(Request(gain_to_beat, NEAREST_MIDDLE if seeks_middle else FIRST))[0]
        cdef Split* split = arena.new_split(self.scanner.segment.column, THRESHOLD, 2)
        if self.scanner.is_unordered:
            split.condition.kind = SUBSET
            self.scanner.write_subset(&cut, arena, &split.condition)
        else:
            split.position = cut.high
            write_threshold(self, index, &cut, &split.condition)
        split.gain = max(cut.gain, 0.0) * stats.gain_unit
        split.missing = not cut.missing_left if self.context.params.missing == LEARN else STOP
        return split

    cdef Split* best_split_of(self, Py_ssize_t index, NodeArena arena) except? NULL nogil:
        """The split that one column would get if it had no rival, or NULL. This follows `start`."""
        self.best = -INFINITY
        self.evaluate(index, -INFINITY)
        return self.make_split(index, arena) if self.candidates[index].cut.gain > -INFINITY else NULL


cdef inline void write_threshold(
    Splitter self, Py_ssize_t index, const Cut* cut, Condition* condition
) noexcept nogil:
    cdef const Node* node = self.search.node
    if node == NULL or node.packed_rows == NULL or self.rank_matrix.lanes[index].dictionary == NULL:
        self.scanner.write_threshold(cut, self.context.params.random_cuts, condition)
        return
    cdef double low = self.rank_matrix.value_at(node, index, cut.low)
    cdef double high = self.rank_matrix.value_at(node, index, cut.high)
    set_threshold(condition, midpoint(low, high), <float>low, <float>high)


cdef inline double penalty_for(Splitter self, Py_ssize_t n_levels) noexcept nogil:
    return level_penalty(&self.context.params, n_levels, self.search.stats.noise)


cdef inline double perfect_gain(const NodeStats* stats) noexcept nogil:
    """A split that gains this much leaves no loss, to within the tolerance. All such splits are equal."""
    return stats.loss - stats.tie / 2


cdef inline double gain_to_tie(Splitter self, double score, double penalty) noexcept nogil:
    """What a column with this penalty must gain to tie with a score.

    The penalty is added back less its rounding error, so that a candidate always ties with its own score.
    """
    cdef const NodeStats* stats = self.search.stats
    return max(self.min_gain, min(score, perfect_gain(stats)) - stats.tie + penalty * (1 - 1e-15))


cdef inline bint is_perfect(Splitter self, Py_ssize_t index) noexcept nogil:
    """Whether a column has a split with which later columns could at most tie."""
    cdef double perfect = perfect_gain(self.search.stats)
    cdef const Candidate* candidate = &self.candidates[index]
    return self.best >= perfect and candidate.cut.gain >= perfect and candidate.score >= perfect


cdef inline Py_ssize_t index_of(Splitter self, Py_ssize_t i) noexcept nogil:
    return i if self.drawn == NULL else self.drawn[i]


cdef int visit_columns(Splitter self, Py_ssize_t n, bint last) except -1 nogil:
    """Bound or evaluate the SCAN_LAST columns if `last`, or else the rest. True if it passed over any."""
    cdef const Node* node = self.search.node
    cdef Py_ssize_t i, index
    cdef bint some_wait = False
    cdef Method method
    if self.helpers is not None and is_worth_threads(self.context, node.n, n):
        return visit_on_threads(self, n, last)
    for i in range(n):
        index = index_of(self, i)
        method = method_of(self, index)
        if (method == SCAN_LAST) != last:
            some_wait = True
            continue
        visit_column(self, index, method)
        if is_perfect(self, index) and self.drawn == NULL:
            break
    return some_wait


cdef inline int visit_column(Splitter self, Py_ssize_t index, Method method) except -1 nogil:
    cdef const Segment* segment = &self.search.node.segments[index]
    check_interrupt(self.context.pool, &self.scanner.work_done, segment.length + self.search.stats.n_targets)
    if method == SCAN or method == SCAN_LAST:
        return self.evaluate(index, -INFINITY)
    return note_bound(self, index, self.column_bounds.bound(segment, method))


cdef inline int note_bound(Splitter self, Py_ssize_t index, double bound) except -1 nogil:
    """Keep a column's bound for later; but if it may be perfect, a scan now may spare all the rest."""
    if bound < NEARLY_PERFECT * self.search.stats.loss:
        self.bounds[index] = bound
        return 0
    return evaluate_now(self, index, -INFINITY)


cdef inline int evaluate_now(Splitter self, Py_ssize_t index, double expected) except -1 nogil:
    """Evaluate a column, which in a packed node must first be sorted, and may turn out to be constant."""
    if self.search.node.packed_rows == NULL or self.rank_matrix.unpack(self.search.node, index):
        self.evaluate(index, expected)
    return 0


cdef struct ColumnJob:
    void** helpers
    bint last


cdef int visit_on_threads(Splitter self, Py_ssize_t n, bint last) except -1 nogil:
    """Do what `visit_columns` does, with the columns shared among the helpers."""
    cdef ColumnJob job = ColumnJob(self.helpers.items, last)
    cdef Py_ssize_t i, n_waiting = 0
    for i in range(n):
        n_waiting += (method_of(self, index_of(self, i)) == SCAN_LAST) != last
    if n_waiting < n:
        for i in range(self.context.pool.size):
            join(<Splitter>job.helpers[i], self)
        self.context.pool.run(visit_on_thread, &job, n)
        for i in range(self.context.pool.size):
            self.best = max(self.best, (<Splitter>job.helpers[i]).best)
    return n_waiting > 0


cdef inline Method method_of(Splitter self, Py_ssize_t index) noexcept nogil:
    return choose_method(self.context, self.strategy, self.search.stats, &self.search.node.segments[index])


cdef int join(Splitter self, Splitter other) except -1 nogil:
    """Turn to the node of the splitter that this one helps, and write to its candidates."""
    self.search, self.strategy, self.drawn = other.search, other.strategy, other.drawn
    self.candidates, self.bounds = other.candidates, other.bounds
    self.min_gain, self.best = other.min_gain, other.best
    self.column_bounds.start(self.search.stats, self.search.min_rows)
    return self.scanner.start(&self.search)


cdef int visit_on_thread(void* job, int thread, Py_ssize_t i) except -1 nogil:
    cdef void* helper = (<ColumnJob*>job).helpers[thread]
    cdef Py_ssize_t index = index_of(<Splitter>helper, i)
    cdef Method method = method_of(<Splitter>helper, index)
    if (method == SCAN_LAST) == (<ColumnJob*>job).last:
        visit_column(<Splitter>helper, index, method)
    return 0


cdef int evaluate_packed(Splitter self, Py_ssize_t n) except -1 nogil:
    """The steps of `evaluate_features` for `n` columns of a packed node, whose bounds come all at once."""
    cdef const Node* node = self.search.node
    cdef double resolution = self.rank_matrix.bound(node, self.search.stats)
    cdef Py_ssize_t i, index
    for i in range(n):
        index = index_of(self, i)
        if self.context.n_levels[node.segments[index].column] < 0:
            note_bound(self, index, self.rank_matrix.bounds[index])
            if is_perfect(self, index) and self.drawn == NULL:
                break
    evaluate_contenders(self, resolution)
    for i in range(n if self.rank_matrix.has_unordered else 0):
        index = index_of(self, i)
        if self.context.n_levels[node.segments[index].column] >= 0:
            evaluate_now(self, index, -INFINITY)
            if is_perfect(self, index) and self.drawn == NULL:
                break
    return check_interrupt(self.context.pool, &self.scanner.work_done, node.n * node.n_segments)


cdef int evaluate_contenders(Splitter self, double resolution) except -1 nogil:
    """Evaluate the column with the highest bound, and then those whose bounds say that they might still win.

    If a column's bound exceeds a gain by at most `resolution`, the column can at best tie with that gain.
    """
    cdef const double* bounds = self.bounds
    cdef Py_ssize_t i, top = 0, n = self.search.n_columns
    cdef double highest = -INFINITY, tie = self.search.stats.tie
    for i in range(n):
        highest = max(bounds[i], highest)
    if highest <= max(self.min_gain, self.best - tie) - tie:
        return 0
    resolution = max(resolution, tie / 64)  # 1.6e-14 of the loss: some 70 roundings, and well under a tie
    while bounds[top] < highest - resolution:
        top += 1
    # A scan that starts from a high gain skips nearly every cut. If that proves too high, it is repeated.
    cdef double expected = NEARLY_BOUND * highest if self.context.criterion.bound_is_exact else -INFINITY
    evaluate_now(self, top, expected)
    if expected > self.best:
        evaluate_now(self, top, -INFINITY)
    cdef double to_beat = self.candidates[top].cut.gain + resolution  # A later column must more than tie.
    for i in range(n):
        if (bounds[i] > self.best - 2 * tie) & ((i < top) | (bounds[i] > to_beat)) & (i != top):
            evaluate_now(self, i, -INFINITY)
            check_interrupt(self.context.pool, &self.scanner.work_done, self.search.node.n)
    return 0


cdef Py_ssize_t draw_features(Splitter self) except -1 nogil:
    """Draw `max_features` columns, and more until one is not constant. Returns how many are not.

    This is a partial Fisher-Yates shuffle, which is then undone so that no draw depends on the node before.
    """
    cdef const Node* node = self.search.node
    cdef Py_ssize_t i, pick, n_drawn = 0, n_varying = 0, p = self.context.n_columns
    cdef bint is_first = self.draws.data == NULL
    cdef int32_t* columns = <int32_t*>reserve(&self.draws, 2 * p, sizeof(int32_t))
    cdef int32_t* drawn = columns + p
    cdef const Segment* segment
    for i in range(p if is_first else 0):
        columns[i] = i
    while n_drawn < p and (n_drawn < self.context.params.max_features or n_varying == 0):
        pick = n_drawn + mix(self.search.seed, n_drawn + 2) % (p - n_drawn)  # 0 and 1 are for the children.
        columns[n_drawn], columns[pick] = columns[pick], columns[n_drawn]
        segment = find_segment(node, columns[n_drawn])
        if segment != NULL and (
            node.packed_rows == NULL or self.rank_matrix.is_varied(node, segment - node.segments)
        ):
            drawn[n_varying] = segment - node.segments
            n_varying += 1
        n_drawn += 1
    for i in range(n_drawn - 1, -1, -1):
        pick = i + mix(self.search.seed, i + 2) % (p - i)
        columns[i], columns[pick] = columns[pick], columns[i]
    self.drawn = drawn
    return n_varying
