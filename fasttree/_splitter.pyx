"""Finds a node's best split: `start`, then `evaluate_features`, then `choose`.

The winner is the first candidate (by column, then threshold, then missing rows right before left) whose score
is within `stats.tie` of the best. A scan or a bound passes over only what is further behind than that, so
neither the order in which the columns are evaluated nor their threads can change the tree.

Where all the cuts of a large node tie, the first would peel off one row at a time, and the tree would take
quadratic time to grow. There the winning column is cut nearest the middle instead.
"""

from libc.math cimport INFINITY, ceil
from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t
from libc.stdlib cimport free

from fasttree._columns.node cimport Node, Segment, find_segment
from fasttree._columns.rank_matrix cimport RankMatrix
from fasttree._columns.shared cimport is_varied
from fasttree._columns.stats cimport NodeStats
from fasttree._core.arena cimport NodeArena
from fasttree._core.enums cimport LEARN, ROWS, STOP, SUBSET, THRESHOLD
from fasttree._core.hashing cimport mix
from fasttree._core.memory cimport reserve
from fasttree._core.split cimport Split
from fasttree._core.table cimport ColumnView
from fasttree._core.thread_pool cimport PerThread, check_interrupt
from fasttree._criterion cimport BEST, FIRST, NEAREST_MIDDLE, Cut, Request
from fasttree._search.code_scanner cimport CodeScanner
from fasttree._search.context cimport PACK_SUBTREES, Context, Params, count_use
from fasttree._search.packed_screen cimport PackedScreen
from fasttree._search.scanner cimport ONE_CUT, ColumnScanner, NodeSearch, Window
from fasttree._search.screen cimport Screen
from fasttree._search.strategy cimport has_lane, is_packable, is_worth_threads, may_screen, may_screen_packed
from fasttree._search.subsets cimport level_penalty


cdef enum:
    MAX_ROWS_FOR_FIRST_TIE = 64  # A node of at most this many rows takes its first cut even if all tie.


cdef struct Columns:
    # Some of a node's columns, by their indices among its segments; or with NULL the first n.
    const int32_t* indices
    Py_ssize_t n


cdef class Splitter:
    """CART's choice of split. ID3 and C4.5 override `evaluate`, `choose` and `make_split`.

    One thread uses it at a time.
    """

    def __cinit__(
        self, Context context not None, ColumnScanner scanner not None, list helpers=None, Screen screen=None
    ):
        self.context, self.scanner, self.screen = context, scanner, screen
        self.helpers = PerThread(helpers) if helpers else None
        if context.shared is not None:
            self.rank_matrix = RankMatrix(context.shared, context.instruction_set)
            self.packed_screen = PackedScreen(context)

    def __dealloc__(self):
        free(self.candidate_buffer.data)
        free(self.tried_buffer.data)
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
        if node != NULL and node.codes != NULL and is_packable(self.context, node):
            count_use(self.context, PACK_SUBTREES)
            self.packed, node = node[0], &self.packed
            self.rank_matrix.pack(&self.packed)
        self.search = NodeSearch(
            node, stats, n_columns, seed, params.min_leaf_rows, min_weight, lower, upper,
            self.context.criterion.max_gain(stats) - stats.tie / 2,
        )
        self.candidates = <Candidate*>reserve(&self.candidate_buffer, n_columns, sizeof(Candidate))
        self.tried, self.n_tried = NULL, 0
        if self.screen is not None and may_screen(self.context, node, stats):
            # Each of the screen's two rounds may try a column.
            self.tried = <int32_t*>reserve(&self.tried_buffer, 2 * n_columns, sizeof(int32_t))
        else:
            for i in range(n_columns):
                self.candidates[i].cut.gain = -INFINITY
        self.min_gain = max(
            (params.min_gain / stats.gain_unit if params.min_gain > 0 else 0) - stats.tie,
            stats.tie if params.positive_gain else -INFINITY,
        )
        self.best = -INFINITY
        return self.scanner.start(&self.search)

    cdef int evaluate_features(self, double score_to_beat, double max_sorts) except -1 nogil:
        """Evaluate every column of the node that could win, and could at least tie with this score.

        It gives up and returns False if coarse columns would cost more than `max_sorts` sorts of the node.
        """
        cdef const NodeSearch* search = &self.search
        cdef Columns columns = Columns(NULL, search.n_columns)
        cdef bint has_lanes
        self.best, self.first_perfect = score_to_beat, self.search.n_columns
        if self.context.params.max_features < self.context.n_columns:
            draw_features(self, &columns)
        if self.tried == NULL and max_sorts < INFINITY and self.context.tuning.screen_columns:
            return False
        if self.tried != NULL:
            has_lanes = True
            if may_screen_packed(self.context, search.node, search.stats, columns.n, search.min_weight):
                settle_contenders(self, columns)
            elif not self.screen.bound(&self.search, columns.indices, columns.n):
                has_lanes = False
            elif not evaluate_contenders(self, max_sorts):
                return False
            columns = list_unscreened(self, columns, has_lanes)
        if columns.n and visit_columns(self, columns, False):
            visit_columns(self, columns, True)
        return True

    cdef int evaluate(self, Py_ssize_t index) except -1 nogil:
        """Find one column's best cut, unless it is clearly behind `best`."""
        self.scanner.select(index)
        return evaluate_selected(self, &self.candidates[index])

    cdef int choose(self, NodeArena arena, Split** split) except -1 nogil:
        """Give the node's split, if it has one."""
        cdef Py_ssize_t i, index, first = self.search.n_columns
        cdef double gain
        for i in range(self.search.n_columns if self.tried == NULL else self.n_tried):
            index = i if self.tried == NULL else self.tried[i]
            gain = self.candidates[index].cut.gain
            if index < first and gain > -INFINITY:
                if gain > gain_to_tie(self, self.best, self.candidates[index].penalty):
                    first = index
        if first < self.search.n_columns:
            split[0] = self.make_split(first, arena)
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
            # Of the random cuts of shared codes, only those from the packed screen have positions.
            split.position = cut.high if has_positions(self) and cut.high else -1
            self.scanner.write_threshold(&cut, self.context.params.random_cuts, &split.condition)
        split.gain = max(cut.gain, 0.0) * stats.gain_unit
        split.missing = not cut.missing_left if self.context.params.missing == LEARN else STOP
        return split

    cdef Split* best_split_of(self, Py_ssize_t index, NodeArena arena) except? NULL nogil:
        """The split that one column would get if it had no rival, or NULL. This follows `start`."""
        self.best = -INFINITY
        self.evaluate(index)
        return self.make_split(index, arena) if self.candidates[index].cut.gain > -INFINITY else NULL


cdef inline bint has_positions(Splitter self) noexcept nogil:
    """Whether a cut's positions are those of the node's own codes or indices, which its partition can use."""
    cdef const Node* node = self.search.node
    return node == NULL or node.codes == NULL or (node.codes.is_packed and node != &self.packed)


cdef inline int evaluate_selected(Splitter self, Candidate* candidate) except -1 nogil:
    candidate.cut.gain, candidate.penalty = -INFINITY, penalty_for(self, self.scanner.n_values)
    # The histogram of very many levels is costly, so first see whether any gain could pay their penalty.
    if self.scanner.n_values and candidate.penalty > 0 and (
        gain_to_tie(self, self.best, candidate.penalty) > highest_gain(self)
    ):
        return 0
    self.scanner.sum_up(True)
    if self.scanner.is_unordered:
        candidate.penalty = penalty_for(self, self.scanner.histogram.n_bins)
    cdef Request request = Request(gain_to_tie(self, self.best, candidate.penalty), BEST)
    return take_cut(self, candidate, self.scanner.scan(request))


cdef inline int take_cut(Splitter self, Candidate* candidate, const Cut* cut) noexcept nogil:
    """A penalised gain is capped, so that rounding cannot favour a column that might have been skipped."""
    candidate.cut = cut[0]
    if candidate.penalty > 0:
        candidate.cut.gain = min(cut.gain, highest_gain(self))
    candidate.score = candidate.cut.gain - candidate.penalty
    self.best = max(self.best, candidate.score)
    return 0


cdef inline double highest_gain(Splitter self) noexcept nogil:
    return self.search.perfect_gain + 1.5 * self.search.stats.tie


cdef inline double penalty_for(Splitter self, Py_ssize_t n_levels) noexcept nogil:
    return level_penalty(&self.context.params, n_levels, self.search.stats.noise)


cdef inline double gain_to_tie(Splitter self, double score, double penalty) noexcept nogil:
    """What a column with this penalty must gain to tie with a score.

    The penalty is added back less its rounding error, so that a candidate always ties with its own score.
    """
    cdef double capped = min(score, self.search.perfect_gain)
    return max(self.min_gain, capped - self.search.stats.tie + penalty * (1 - 1e-15))


cdef inline void note_if_perfect(Splitter self, Py_ssize_t index) noexcept nogil:
    cdef double perfect = self.search.perfect_gain
    cdef const Candidate* candidate = &self.candidates[index]
    if self.best >= perfect and candidate.cut.gain >= perfect and candidate.score >= perfect:
        self.first_perfect = index


cdef inline Py_ssize_t index_of(Columns columns, Py_ssize_t i) noexcept nogil:
    return i if columns.indices == NULL else columns.indices[i]


cdef inline int evaluate_contenders(Splitter self, double max_sorts) except -1 nogil:
    """Evaluate the columns that the screen has bounded and cannot rule out. False if it gives up.

    The first round takes only the cuts whose bounds are near the highest. If the best of them gains less than
    expected, a second round takes all those that could tie with it.
    """
    cdef Py_ssize_t i, lane, index, n_contenders
    cdef Window window
    cdef double best = self.best
    cdef int32_t key_to_tie = 0, least_key = self.screen.expected_key()
    while True:
        n_contenders = self.screen.list_contenders(least_key)
        if max_sorts < INFINITY and self.screen.sorts_more_than(max_sorts, n_contenders, least_key):
            return False
        for i in range(n_contenders):
            lane = self.screen.contenders[i]
            index = self.screen.lanes.indices[lane]
            if index > self.first_perfect:
                continue
            if self.screen.take_window(lane, max(least_key, key_to_tie), &window):
                evaluate_window(self, index, window)
                note_if_perfect(self, index)
                if self.best > best:
                    best, key_to_tie = self.best, self.screen.key_of(gain_to_tie(self, self.best, 0))
        if best == -INFINITY:
            key_to_tie = self.screen.key_of(self.min_gain)
        if key_to_tie >= least_key:
            break
        least_key = key_to_tie
    check_interrupt(self.context.pool, &self.scanner.work_done, self.search.node.n * self.screen.n_lanes)
    return True


cdef inline int settle_contenders(Splitter self, Columns columns) except -1 nogil:
    """Do the same with the packed screen, which needs only one round."""
    cdef Py_ssize_t i, lane, index
    for i in range(self.packed_screen.list_contenders(&self.search, columns.indices, columns.n)):
        lane = self.packed_screen.contenders[i]
        index = self.packed_screen.indices[lane]
        self.tried[self.n_tried], self.candidates[index].penalty = index, 0
        self.n_tried += 1
        if self.packed_screen.settle(lane, self.scanner, gain_to_tie(self, self.best, 0)):
            take_cut(self, &self.candidates[index], &self.scanner.cut)
        else:
            self.evaluate(index)
        note_if_perfect(self, index)
        if i == 0 and self.first_perfect == index:  # No other contender comes before it.
            break
    return 0


cdef inline Columns list_unscreened(Splitter self, Columns columns, bint has_lanes) noexcept nogil:
    """Add the columns that had no lane to those that are tried, and return them."""
    cdef const Node* node = self.search.node
    cdef Py_ssize_t i, index, n_before = self.n_tried, first = 0
    if has_lanes and node.codes != NULL and node.codes.n_ordered == node.n_segments:
        return Columns(NULL, 0)
    if node.codes != NULL and columns.indices == NULL:  # They come after the lanes.
        columns.indices, first = node.codes.indices, node.codes.n_ordered
    for i in range(first, columns.n):
        index = index_of(columns, i)
        if not (has_lanes and has_lane(self.context, &node.segments[index])):
            self.candidates[index].cut.gain, self.tried[self.n_tried] = -INFINITY, index
            self.n_tried += 1
    return Columns(self.tried + n_before, self.n_tried - n_before)


cdef inline int evaluate_window(Splitter self, Py_ssize_t index, Window window) except -1 nogil:
    """Find the best cut in a column's window. A splitter that has a screen always has a `CodeScanner`."""
    cdef Candidate* candidate = &self.candidates[index]
    self.tried[self.n_tried] = index
    self.n_tried += 1
    (<CodeScanner>self.scanner).select(index)
    (<CodeScanner>self.scanner).window = window
    if window.kind != ONE_CUT:
        check_interrupt(self.context.pool, &self.scanner.work_done, 4 * self.search.node.n)
        return evaluate_selected(self, candidate)
    candidate.penalty = 0
    return take_cut(self, candidate, (<CodeScanner>self.scanner).try_one_cut(gain_to_tie(self, self.best, 0)))


cdef inline bint comes_last(Splitter self, Py_ssize_t index) noexcept nogil:
    """A column of many levels waits for the others, whose gains may show that it cannot pay its penalty."""
    cdef const Segment* segment = &self.search.node.segments[index]
    return self.context.n_levels[segment.column] >= 0 and (
        segment.dictionary == NULL or segment.dictionary.is_coarse
    )


cdef int visit_columns(Splitter self, Columns columns, bint last) except -1 nogil:
    """Evaluate the columns that come last if `last`, or else the rest. True if it passed over any."""
    cdef Py_ssize_t i, index
    cdef bint some_wait = False
    if self.helpers is not None and is_worth_threads(self.context, self.search.node.n, columns.n):
        return visit_on_threads(self, columns, last)
    for i in range(columns.n):
        index = index_of(columns, i)
        if index > self.first_perfect:
            continue
        if comes_last(self, index) != last:
            some_wait = True
        else:
            visit_column(self, index)
            note_if_perfect(self, index)
    return some_wait


cdef inline int visit_column(Splitter self, Py_ssize_t index) except -1 nogil:
    cdef Py_ssize_t n_cells = min(self.search.node.segments[index].length, self.search.node.n)
    check_interrupt(self.context.pool, &self.scanner.work_done, n_cells + self.search.stats.n_targets)
    return self.evaluate(index)


cdef struct ColumnJob:
    void** helpers
    Columns columns
    bint last


cdef int visit_on_threads(Splitter self, Columns columns, bint last) except -1 nogil:
    """Do what `visit_columns` does, with the columns shared among the helpers."""
    cdef ColumnJob job = ColumnJob(self.helpers.items, columns, last)
    cdef Py_ssize_t i, n_waiting = 0
    for i in range(columns.n):
        n_waiting += comes_last(self, index_of(columns, i)) != last
    if n_waiting < columns.n:
        for i in range(self.context.pool.size):
            join(<Splitter>job.helpers[i], self)
        self.context.pool.run(visit_on_thread, &job, columns.n)
        for i in range(self.context.pool.size):
            self.best = max(self.best, (<Splitter>job.helpers[i]).best)
    return n_waiting > 0


cdef int join(Splitter self, Splitter other) except -1 nogil:
    """Turn to the node of the splitter that this one helps, and write to its candidates."""
    self.search, self.candidates = other.search, other.candidates
    self.min_gain, self.best = other.min_gain, other.best
    return self.scanner.start(&self.search)


cdef int visit_on_thread(void* job, int thread, Py_ssize_t i) except -1 nogil:
    cdef void* helper = (<ColumnJob*>job).helpers[thread]
    cdef Py_ssize_t index = index_of((<ColumnJob*>job).columns, i)
    if comes_last(<Splitter>helper, index) == (<ColumnJob*>job).last:
        visit_column(<Splitter>helper, index)
    return 0


cdef inline bint any_varies(
    const Node* node, const int32_t* indices, Py_ssize_t n, const ColumnView* columns
) noexcept nogil:
    """Whether any of these columns is not constant. The first and last rows usually show that."""
    if node.codes == NULL:
        return n > 0
    cdef const uint8_t* first = node.codes.by_row + node.code_rows[0] * node.codes.stride
    cdef const uint8_t* last = node.codes.by_row + node.code_rows[node.n - 1] * node.codes.stride
    cdef Py_ssize_t i
    cdef uint8_t differences = 0
    for i in range(n):
        differences |= first[node.codes.lanes[indices[i]]] ^ last[node.codes.lanes[indices[i]]]
    for i in range(0 if differences else n):
        if is_varied(node, indices[i], columns):
            return True
    return differences != 0


cdef int draw_features(Splitter self, Columns* result) except -1 nogil:
    """Draw `max_features` columns, and more until one is not constant. Some constant ones may be left out.

    This is a partial Fisher-Yates shuffle, which is then undone so that no draw depends on the node before.
    """
    cdef const Node* node = self.search.node
    cdef Py_ssize_t i, n_drawn = 0, n_listed = 0, p = self.context.n_columns
    cdef bint is_first = self.draws.data == NULL, some_vary = False
    cdef int32_t* columns = <int32_t*>reserve(&self.draws, 3 * p, sizeof(int32_t))
    cdef int32_t* drawn = columns + p
    cdef int32_t* picks = drawn + p
    cdef const Segment* segment
    for i in range(p if is_first else 0):
        columns[i] = i
    while n_drawn < p and (n_drawn < self.context.params.max_features or not some_vary):
        # Draws 0 and 1 of the node's seed are its children's seeds.
        i = picks[n_drawn] = n_drawn + mix(self.search.seed, n_drawn + 2) % (p - n_drawn)
        columns[n_drawn], columns[i] = columns[i], columns[n_drawn]
        segment = find_segment(node, columns[n_drawn])
        if segment != NULL:
            drawn[n_listed] = segment - node.segments
            n_listed += 1
        n_drawn += 1
        if n_drawn >= self.context.params.max_features:
            some_vary = any_varies(node, drawn, n_listed, self.context.columns)
            n_listed = n_listed if some_vary else 0
    for i in range(n_drawn - 1, -1, -1):
        columns[i], columns[picks[i]] = columns[picks[i]], columns[i]
    result[0] = Columns(drawn, n_listed)
    return 0
