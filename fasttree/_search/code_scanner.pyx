"""Finds the exact best cut of one column of a node that has shared codes.

The column's codes are gathered for the node's rows. If each stands for one value, they are scanned as any
dictionary-encoded segment is. In a coarse column, the edges between bins are real cuts too. Only the rows of
the bins inside which a cut might still win are read from the table, and sorted.
"""

cimport cython
from libc.math cimport INFINITY, NAN
from libc.stdint cimport int32_t, int64_t, uint8_t, uint16_t, uint32_t
from libc.stdlib cimport free
from libc.string cimport memcpy, memset

from fasttree._columns.encoding cimport ColumnEncoder
from fasttree._columns.histogram cimport add_listed_rows, bin_sums, sum_codes
from fasttree._columns.node cimport (
    PADDING, Codes, Node, count_all_levels, count_at_most, count_values, gather_codes, is_spread,
)
from fasttree._columns.sorting cimport ColumnSorter
from fasttree._columns.stats cimport NodeStats, add_row, add_sums, subtract_sums, sums_width, weight_of
from fasttree._core.cells cimport TILE_ROWS, read_tile
from fasttree._core.enums cimport ROWS, TARGET, WEIGHT
from fasttree._core.memory cimport reserve
from fasttree._core.split cimport Condition
from fasttree._core.table cimport ColumnView, stored_value
from fasttree._criterion cimport (
    BEST, BOUND_MARGIN, Criterion, Cut, Request, evaluate_cut, just_behind, start_pass,
)
from fasttree._search.bin_bounds cimport Excess, max_gain_inside, may_be_cut
from fasttree._search.context cimport USE_WINDOWS, Context, count_use
from fasttree._search.cuts cimport scan_sorted
from fasttree._search.scanner cimport ANY_CUT, BYTE_CODES, ColumnScanner, NodeSearch, column_seed
from fasttree._search.strategy cimport may_count_levels
from fasttree._search.thresholds cimport midpoint, random_share, random_threshold, set_threshold
from fasttree._simd.kernels cimport NEW_VALUE, ROW_MASK


cdef enum:
    MIN_MERGED_CODES = 12  # A pass over all the codes costs about as much as counting the rows of so many.


cdef enum:
    # What a coarse column's scan does with a bin.
    PASSED  # nothing
    EDGE    # It tries the cut just after the bin.
    LISTED  # It also tries the cuts inside.


@cython.final
cdef class CodeScanner(ColumnScanner):
    """A node that has segments of its own is scanned as by the base class."""

    def __init__(self, Context context not None, Criterion criterion not None):
        ColumnScanner.__init__(self, context, criterion)
        self.encoder = ColumnEncoder(ColumnSorter(context.pool))

    def __dealloc__(self):
        free(self.code_buffer.data)
        free(self.index_buffer.data)
        free(self.id_buffer.data)
        free(self.excess_buffer.data)

    cdef int start(self, const NodeSearch* search) except -1 nogil:
        cdef size_t size = <size_t>search.node.n + PADDING if search.node.codes != NULL else 0
        cdef uint8_t* codes = <uint8_t*>reserve(&self.code_buffer, 2 * size, 1)
        self.latest, self.kept = Gathered(codes, -1), Gathered(codes + size, -1)
        self.ids = <int32_t*>reserve(&self.id_buffer, 2 * size, sizeof(int32_t))
        self.cut.gain = -INFINITY
        return ColumnScanner.start(self, search)

    cdef int select(self, Py_ssize_t index) except -1 nogil:
        self.index, self.window.kind, self.dictionary, self.counts_levels = index, ANY_CUT, NULL, False
        if self.node.codes == NULL:
            return ColumnScanner.select(self, index)
        self.segment = self.node.segments[index]
        self.segment.length, self.n_zeros, self.n_values = self.node.n, 0, 0
        self.is_unordered, self.is_binned = self.context.n_levels[self.segment.column] >= 0, True
        if not (self.is_unordered and self.segment.dictionary.is_coarse):
            self.dictionary = self.segment.dictionary
            return 0
        self.counts_levels = self.node.level_counts != NULL or may_count_levels(
            self.context.n_levels[self.segment.column], self.stats
        )
        if self.counts_levels:  # There are more levels than codes, so they are read from the table.
            return 0
        self.segment.dictionary, self.is_binned = NULL, False
        self.segment.n_known = sort_rows(self, self.node.rows, self.node.n)
        self.segment.data = self.listed
        self.n_values = count_values(&self.segment)
        return 0

    cdef const uint8_t* gathered(self, const Node* node, int32_t column) noexcept nogil:
        """A column's codes, if they are left from the search of this node. Otherwise NULL."""
        if node != self.node:
            return NULL
        if self.latest.column == column:
            return self.latest.codes
        return self.kept.codes if self.kept.column == column else NULL

    cdef int fill_histogram(self, bint with_targets) except -1 nogil:
        if self.is_unordered and self.node.level_counts != NULL:
            return copy_level_counts(self)
        if self.counts_levels:
            return count_levels(self)
        if self.dictionary != NULL:
            self.segment.data = gather(self)
            if self.dictionary.is_coarse:
                return count_bins(self)
        return ColumnScanner.fill_histogram(self, with_targets)

    cdef int sum_up(self, bint with_levels) except -1 nogil:
        return 0 if is_random(self) else ColumnScanner.sum_up(self, with_levels)

    cdef const Cut* scan(self, Request request) except NULL nogil:
        cdef double best_edge
        if is_random(self):
            return try_random_cut(self, request)
        if self.dictionary == NULL or not self.dictionary.is_coarse:
            return ColumnScanner.scan(self, request)
        if self.window.kind == ANY_CUT or self.criterion.needs_positive:  # A deviance's window is loose.
            if request.choice == BEST:
                best_edge = ColumnScanner.scan(self, request).gain
                request.gain_to_beat = max(request.gain_to_beat, just_behind(self, best_edge))
            pass_over_bins(self, request.gain_to_beat)
        list_rows(self)
        self.is_refined, self.is_binned = True, False
        try:
            ColumnScanner.scan(self, request)
        finally:
            self.is_refined, self.is_binned = False, True
        if self.cut.gain > -INFINITY:
            self.cut.threshold = value_at(self, self.cut.high - 1)
        return &self.cut

    cdef int scan_known(self, const int64_t* before) except -1 nogil:
        """Once a coarse column is refined, its positions are ranks among the rows, as in a sorted column."""
        cdef const uint32_t* listed = self.listed
        cdef const int64_t* sums
        cdef Py_ssize_t i
        cdef int32_t rank = 0
        if not self.is_refined:
            return ColumnScanner.scan_known(self, before)
        memcpy(self.before, before, sums_width(self.stats) * sizeof(int64_t))
        for i in range(self.histogram.n_bins):
            sums = bin_sums(self.histogram, i)
            if state_of(self, i) == LISTED:
                scan_sorted(self, listed, sums[ROWS], rank, self.before)
                listed += sums[ROWS]
            add_sums(self.stats, sums, self.before)
            rank += sums[ROWS]
            if state_of(self, i) != PASSED and i + 1 < self.histogram.n_bins:
                evaluate_cut(self, self.before, rank - 1, rank)
        return 0

    cdef const Cut* try_one_cut(self, double gain_to_beat) except NULL nogil:
        """Do what `sum_up` and `scan` would, in a column whose window has just one cut."""
        cdef int32_t code = self.window.code
        cdef Request request = Request(gain_to_beat, BEST)
        count_use(self.context, USE_WINDOWS)
        if self.dictionary.is_coarse:
            return try_threshold(self, request, self.window.value, self.window.missing_left)
        sum_left(self, request, code + 1, self.window.missing_left)
        if evaluate_cut(self, self.before, code, 0):
            self.cut.high = next_code(self, code + 1, 1)
        return &self.cut

    cdef double lowest_at(self, Py_ssize_t position) noexcept nogil:
        return position if self.counts_levels else ColumnScanner.lowest_at(self, position)

    cdef void write_threshold(self, const Cut* cut, bint at_random, Condition* condition) noexcept nogil:
        if self.dictionary == NULL or not (at_random or self.dictionary.is_coarse):
            ColumnScanner.write_threshold(self, cut, at_random, condition)
            return
        cdef int code
        cdef double below = cut.threshold, above
        if at_random and cut.high:  # The packed screen has found the codes on either side.
            below, above = self.dictionary.values[cut.low], self.dictionary.values[cut.high]
        else:
            gather(self)
            code = count_at_most(self.dictionary, cut.threshold)
            above = nearest_value(self, code, 1, cut.threshold)
            if at_random:
                below = nearest_value(self, min(code, self.dictionary.n_known - 1), -1, cut.threshold)
        cdef double threshold = cut.threshold if at_random and above == above else midpoint(below, above)
        set_threshold(condition, threshold, <float>below, <float>above)


cdef inline bint is_random(CodeScanner self) noexcept nogil:
    return self.context.params.random_cuts and self.dictionary != NULL and not self.is_unordered


cdef inline uint8_t* gather(CodeScanner self) noexcept nogil:
    """Make the selected column's codes the latest."""
    if self.latest.column != self.segment.column:
        if self.cut.gain > -INFINITY or self.kept.column == self.segment.column:
            self.latest, self.kept = self.kept, self.latest
        if self.latest.column != self.segment.column:
            gather_codes(self.node, self.index, self.latest.codes)
            self.latest.column = self.segment.column
    return self.latest.codes


cdef inline int copy_level_counts(CodeScanner self) except -1 nogil:
    cdef const Codes* codes = self.node.codes
    cdef const int64_t* starts = codes.level_starts + codes.lanes[self.index] - codes.n_ordered
    return self.histogram.copy_counts(
        self.stats, self.node.level_counts + starts[0], count_all_levels(codes), starts[1] - starts[0] - 1
    )


cdef inline int count_levels(CodeScanner self) except -1 nogil:
    cdef const ColumnView* column = &self.context.columns[self.segment.column]
    cdef Py_ssize_t i, n, start = 0
    cdef uint16_t* levels = <uint16_t*>reserve(&self.index_buffer, self.node.n, sizeof(uint16_t))
    cdef int n_levels = self.context.n_levels[self.segment.column]
    cdef double[TILE_ROWS] buffer
    cdef const double* tile
    while start < self.node.n:
        n = min(self.node.n - start, <Py_ssize_t>TILE_ROWS)
        tile = read_tile(column, self.node.rows, start, n, buffer)
        for i in range(n):
            levels[start + i] = <int32_t>(tile[i] if tile[i] < n_levels else n_levels)
        start += n
    return self.histogram.count_levels(self.stats, levels, n_levels)


cdef inline Py_ssize_t sort_rows(CodeScanner self, const int32_t* rows, Py_ssize_t n) except -1 nogil:
    """Fill `listed` with sorted indices into some of the table's rows, and return how many are known."""
    self.listed = <uint32_t*>reserve(&self.index_buffer, n, sizeof(uint32_t))
    return self.encoder.sort_rows(&self.context.columns[self.segment.column], rows, n, self.listed)


cdef inline double value_of_row(CodeScanner self, Py_ssize_t row) noexcept nogil:
    return stored_value(&self.context.columns[self.segment.column], self.node.rows[row])


cdef inline int next_code(CodeScanner self, int start, int direction) noexcept nogil:
    """The first code that some row has, from `start` up, or with `direction` -1 down."""
    return self.kernels.next_code(self.latest.codes, self.node.n, start, direction)


cdef inline Py_ssize_t find_rows(CodeScanner self, int first, int last, int32_t* ids) noexcept nogil:
    """List the rows whose codes are from `first` to `last`, and return how many there are."""
    return self.kernels.find_codes(self.latest.codes, self.node.n, first, last, ids)


cdef double nearest_value(CodeScanner self, int code, int direction, double threshold) noexcept nogil:
    """The lowest value above a threshold, among the codes from this one up; or NaN if there is none.

    With `direction` -1, it is the highest value that is not above it, from this code down. A threshold of NaN
    rules no value out.
    """
    cdef Py_ssize_t i
    cdef double value, nearest = NAN
    cdef bint has_several, is_beyond
    while nearest != nearest:
        code = next_code(self, code, direction)
        if not 0 <= code < self.dictionary.n_known:
            break
        has_several = is_spread(self.dictionary, code)
        for i in range(find_rows(self, code, code, self.ids) if has_several else 1):
            value = value_of_row(self, self.ids[i]) if has_several else self.dictionary.values[code]
            is_beyond = not (value <= threshold if direction > 0 else value > threshold)
            if is_beyond and not direction * value > direction * nearest:
                nearest = value
        code += direction
    return nearest


cdef inline void sum_left(CodeScanner self, Request request, int n_left, bint missing_left) noexcept nogil:
    """Start on a single cut, and sum into `before` the rows of the first `n_left` codes."""
    cdef int also = self.dictionary.n_known if missing_left else -1
    sum_codes(self.kernels, self.stats, gather(self), n_left, also, self.before)
    self.whole, self.whole_loss = self.stats.total, self.stats.loss
    if self.context.direction != NULL:
        self.direction = self.context.direction[self.segment.column]
    start_pass(self, request, missing_left)


cdef const Cut* try_threshold(
    CodeScanner self, Request request, double threshold, bint missing_left
) except NULL nogil:
    """Try the cut at a threshold. Only the rows of the bin that it divides are read from the table."""
    cdef Py_ssize_t i
    cdef int code = count_at_most(self.dictionary, threshold)
    sum_left(self, request, code, missing_left)
    if code < self.dictionary.n_known and is_spread(self.dictionary, code):
        for i in range(find_rows(self, code, code, self.ids)):
            if value_of_row(self, self.ids[i]) <= threshold:
                add_row(self.stats, self.ids[i], self.before)
    evaluate_cut(self, self.before, 0, 0)
    self.cut.threshold = threshold
    return &self.cut


cdef const Cut* try_random_cut(CodeScanner self, Request request) except NULL nogil:
    """Try the cut that the base class would draw."""
    cdef int n_known = self.dictionary.n_known
    gather(self)
    cdef double least = nearest_value(self, 0, 1, NAN), greatest = nearest_value(self, n_known - 1, -1, NAN)
    cdef bint has_missing = self.dictionary.has_missing and next_code(self, n_known, 1) == n_known
    return try_threshold(
        self, request, random_threshold(least, greatest, random_share(column_seed(self))),
        has_missing and least < greatest and column_seed(self) & 1,
    )


cdef inline bint is_in_window(CodeScanner self, Py_ssize_t code) noexcept nogil:
    return self.window.kind == ANY_CUT or self.window.has_bin[code]


cdef inline uint8_t state_of(CodeScanner self, Py_ssize_t index) noexcept nogil:
    return self.state[self.histogram.positions[index]]


cdef int count_bins(CodeScanner self) except -1 nogil:
    """Fill the histogram of a coarse column. A long run of codes outside the window becomes one bin.

    A bin's position is its last code. `left` sums the codes that have been dealt with.
    """
    cdef const NodeStats* stats = self.stats
    cdef Py_ssize_t first = 0, stop, n_known = self.dictionary.n_known, width = sums_width(stats)
    self.n_ids = 0
    self.histogram.resize(n_known + 1, width)
    self.histogram.n_bins = 0
    memset(self.left, 0, width * sizeof(int64_t))
    memset(self.missing, 0, width * sizeof(int64_t))
    if self.dictionary.has_missing:
        sum_codes(self.kernels, stats, self.latest.codes, 0, n_known, self.missing)
    while first < n_known:
        if is_in_window(self, first):
            stop = end_of_run(self, first)
            count_run(self, first, stop - 1)
        else:
            stop = end_of_gap(self, first)
            merge_gap(self, stop)
        first = stop
    memcpy(bin_sums(self.histogram, self.histogram.n_bins), self.missing, width * sizeof(int64_t))
    self.histogram.positions[self.histogram.n_bins] = n_known
    return 0


cdef inline Py_ssize_t end_of_run(CodeScanner self, Py_ssize_t first) noexcept nogil:
    """Where the window's codes from `first` on stop. A gap that is too short to merge does not stop them."""
    cdef Py_ssize_t code = first, last = first
    while code < min(<Py_ssize_t>self.dictionary.n_known, last + MIN_MERGED_CODES):
        last = code if is_in_window(self, code) else last
        code += 1
    return last + 1


cdef inline Py_ssize_t end_of_gap(CodeScanner self, Py_ssize_t code) noexcept nogil:
    while code < self.dictionary.n_known and not is_in_window(self, code):
        code += 1
    return code


cdef inline void merge_gap(CodeScanner self, Py_ssize_t stop) noexcept nogil:
    """Make one bin of the codes before `stop` that have none yet."""
    if stop < self.dictionary.n_known:
        sum_codes(self.kernels, self.stats, self.latest.codes, stop, -1, self.right)
    else:
        subtract_sums(self.stats, self.stats.total, self.missing, self.right)
    subtract_sums(self.stats, self.right, self.left, self.right)
    self.state[stop - 1] = EDGE
    add_bin(self, stop - 1, self.right)


cdef inline void add_bin(CodeScanner self, int32_t code, const int64_t* sums) noexcept nogil:
    """Append a bin, unless it is empty. The sums may already lie in the bin's place, or after it."""
    cdef int64_t* target = bin_sums(self.histogram, self.histogram.n_bins)
    cdef Py_ssize_t i
    if sums[ROWS]:
        for i in range(self.histogram.width):
            self.left[i] += sums[i]
            target[i] = sums[i]
        self.histogram.positions[self.histogram.n_bins] = code
        self.histogram.n_bins += 1


cdef void count_run(CodeScanner self, int first, int last) noexcept nogil:
    """Give each of these codes a bin, and add their rows to `ids`."""
    cdef int32_t* ids = self.ids + self.n_ids
    cdef Py_ssize_t code, width = self.histogram.width, n = find_rows(self, first, last, ids)
    cdef int64_t* sums = bin_sums(self.histogram, first)
    memset(sums, 0, (last + 1 - first) * width * sizeof(int64_t))
    add_listed_rows(self.stats, ids, n, self.latest.codes, self.histogram.sums)
    self.n_ids += n
    for code in range(first, last + 1):
        if is_in_window(self, code):
            self.state[code] = LISTED if is_spread(self.dictionary, code) else EDGE
        else:
            self.state[code] = PASSED
        add_bin(self, code, sums + (code - first) * width)


cdef int pass_over_bins(CodeScanner self, double gain_to_beat) except -1 nogil:
    """Of the LISTED bins, keep only those whose corners say that they might win."""
    cdef const NodeStats* stats = self.stats
    cdef const Excess* excesses = find_excesses(self)
    cdef Py_ssize_t i, code
    cdef const int64_t* inside
    gain_to_beat = gain_to_beat * (1 - BOUND_MARGIN) - self.bound_error
    memset(self.left, 0, sums_width(stats) * sizeof(int64_t))
    for i in range(self.histogram.n_bins):
        code, inside = self.histogram.positions[i], bin_sums(self.histogram, i)
        if self.state[code] == LISTED:
            if not may_win_inside(self, inside, excesses + code * stats.n_outputs, gain_to_beat):
                self.state[code] = PASSED
        add_sums(stats, inside, self.left)
    return 0


cdef inline bint may_win_inside(
    CodeScanner self, const int64_t* inside, const Excess* excesses, double gain_to_beat
) noexcept nogil:
    """Whether a cut in the bin that follows `left` might win, with the missing rows on either side."""
    cdef int missing_left
    memcpy(self.before, self.left, sums_width(self.stats) * sizeof(int64_t))
    for missing_left in range(1 + (self.missing[ROWS] > 0)):
        if missing_left:
            add_sums(self.stats, self.missing, self.before)
        if may_be_cut(self, self.before, inside):
            if not max_gain_inside(self, self.before, inside, excesses) < gain_to_beat:
                return True
    return False


cdef const Excess* find_excesses(CodeScanner self) except NULL nogil:
    """For a regression: the excess of each output, by the code of each bin that has just one."""
    cdef const NodeStats* stats = self.stats
    cdef const int32_t* ids = self.ids
    cdef Py_ssize_t i, k, width = stats.n_outputs
    cdef Excess* excesses = <Excess*>reserve(&self.excess_buffer, BYTE_CODES * width, sizeof(Excess))
    cdef double slope
    for k in range(0 if stats.is_classification else width):
        # Other criteria have centred their targets, or do not depend on the weights.
        slope = <double>stats.total[TARGET + k] / stats.total[WEIGHT] if self.criterion.needs_positive else 0
        for i in range(self.histogram.n_bins):
            excesses[self.histogram.positions[i] * width + k] = Excess(slope, 0)
        for i in range(self.n_ids):
            excesses[self.latest.codes[ids[i]] * width + k].most += max(
                stats.residuals[ids[i] * width + k] - <int64_t>(slope * weight_of(stats, ids[i])), 0
            )
    return excesses


cdef int list_rows(CodeScanner self) except -1 nogil:
    """Sort the rows of the LISTED bins. Each bin's then lie together, since the codes are in order too."""
    cdef int32_t* ids = self.ids
    cdef int32_t* rows = ids + self.n_ids
    cdef const int32_t* all_rows = self.node.rows
    cdef const uint8_t* codes = self.latest.codes
    cdef Py_ssize_t i, n = 0
    for i in range(self.n_ids):
        rows[i] = self.state[codes[ids[i]]] == LISTED  # `rows` first holds these flags.
    for i in range(self.n_ids):
        ids[n] = ids[i]
        n += rows[i]
    for i in range(n):
        rows[i] = all_rows[ids[i]]
    sort_rows(self, rows, n)
    cdef uint32_t* listed = self.listed
    for i in range(n):
        listed[i] = ids[listed[i] & ROW_MASK] | listed[i] & NEW_VALUE
    return 0


cdef double value_at(CodeScanner self, Py_ssize_t rank) noexcept nogil:
    """The value of this rank in a refined column. Unless its bin is listed, it must be the bin's highest."""
    cdef const uint32_t* listed = self.listed
    cdef Py_ssize_t index = 0
    while rank >= bin_sums(self.histogram, index)[ROWS]:
        rank -= bin_sums(self.histogram, index)[ROWS]
        listed += bin_sums(self.histogram, index)[ROWS] if state_of(self, index) == LISTED else 0
        index += 1
    if state_of(self, index) == LISTED:
        return value_of_row(self, listed[rank] & ROW_MASK)
    return nearest_value(self, self.histogram.positions[index], -1, NAN)
