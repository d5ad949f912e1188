"""Finds the exact best cut of one column of a node that has shared codes.

The column's codes are gathered for the node's rows. If each stands for one value, they are scanned as any
dictionary-encoded segment is. A coarse column's bins are scanned in that way first, since their edges are real
cuts. A bin is open if a cut inside it might still win, and only the rows of those are read and sorted. The
positions of such a column's cut are the ids of the rows on either side of it.
"""

cimport cython
from libc.math cimport INFINITY, NAN
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t
from libc.stdlib cimport free
from libc.string cimport memchr, memcpy, memset

from fasttree._columns.histogram cimport bin_sums
from fasttree._columns.node cimport PADDING, Node, Strided, column_codes, count_values, gather_codes, is_spread
from fasttree._columns.sorting cimport ColumnSorter, Source
from fasttree._columns.stats cimport NodeStats, add_sums, sum_left, sums_width, weight_of
from fasttree._core.cells cimport read_tile
from fasttree._core.enums cimport ROWS, TARGET, WEIGHT
from fasttree._core.memory cimport reserve
from fasttree._core.split cimport Condition
from fasttree._core.table cimport ColumnView, stored_value
from fasttree._criterion cimport BEST, BOUND_MARGIN, Criterion, Cut, Request, evaluate_cut, start_pass
from fasttree._search.bins cimport Excess, max_gain_inside, may_be_cut
from fasttree._search.context cimport USE_WINDOWS, Context, count_use
from fasttree._search.cuts cimport scan_sorted
from fasttree._search.scanner cimport ANY_CUT, CODES, ColumnScanner, NodeSearch, Window, column_seed
from fasttree._search.thresholds cimport midpoint, random_share, random_threshold, set_threshold
from fasttree._simd.kernels cimport NEW_VALUE, ROW_MASK


@cython.final
cdef class CodeScanner(ColumnScanner):
    """A node that has segments of its own is scanned as by the base class."""

    def __init__(self, Context context not None, Criterion criterion not None):
        ColumnScanner.__init__(self, context, criterion)
        self.sorter = ColumnSorter(context.pool)

    def __dealloc__(self):
        free(self.code_buffer.data)
        free(self.value_buffer.data)
        free(self.listed_buffer.data)
        free(self.excess_buffer.data)

    cdef int start(self, const NodeSearch* search) except -1 nogil:
        self.gathered_index, self.read_index, self.n_sorted = -1, -1, 0
        if search.node.codes != NULL:
            self.codes = <uint8_t*>reserve(&self.code_buffer, 2 * <size_t>search.node.n + PADDING, 1)
        return ColumnScanner.start(self, search)

    cdef int select(self, Py_ssize_t index) except -1 nogil:
        self.index, self.window.kind, self.dictionary = index, ANY_CUT, NULL
        if self.node.codes == NULL:
            return ColumnScanner.select(self, index)
        self.segment = self.node.segments[index]
        self.segment.data, self.segment.length, self.n_zeros, self.n_values = self.codes, self.node.n, 0, 0
        self.is_unordered, self.is_binned = self.context.n_levels[self.segment.column] >= 0, True
        if not (self.is_unordered and self.segment.dictionary.is_coarse):
            self.dictionary = self.segment.dictionary
            return 0
        # There are more levels than codes, so the column is sorted.
        self.segment.data = reserve(&self.value_buffer, self.node.n, sizeof(double))
        self.segment.dictionary, self.is_binned = NULL, False
        self.segment.n_known = self.sort_column(index, <uint32_t*>self.segment.data)
        self.n_values, self.read_index = count_values(&self.segment), -1
        return 0

    cdef int sort_column(self, Py_ssize_t index, uint32_t* indices) except -1 nogil:
        """Write the sorted indices of all the node's rows, and return how many are not missing."""
        self.n_sorted += self.node.n
        return self.sorter.sort_rows(&self.context.columns[self.node.segments[index].column], self.node.rows, self.node.n, indices)

    cdef int sum_up(self, bint with_levels) except -1 nogil:
        if self.dictionary == NULL:
            return ColumnScanner.sum_up(self, with_levels)
        if is_random(self):
            return 0
        gather(self)
        if self.dictionary.is_coarse:
            narrow_codes(self)
        return ColumnScanner.sum_up(self, with_levels)

    cdef const Cut* scan(self, Request request) except NULL nogil:
        if self.dictionary == NULL or not (is_random(self) or self.dictionary.is_coarse):
            return ColumnScanner.scan(self, request)
        if is_random(self):
            return try_random_cut(self, request)
        if request.choice == BEST:
            request.gain_to_beat = max(request.gain_to_beat, ColumnScanner.scan(self, request).gain - 2 * self.stats.tie)
        open_bins(self, request.gain_to_beat)
        self.is_refined, self.is_binned = True, False
        try:
            ColumnScanner.scan(self, request)
        finally:
            self.is_refined, self.is_binned = False, True
        if self.cut.gain > -INFINITY:
            self.cut.low, self.cut.high = row_at(self, self.cut.high - 1, 1), row_at(self, self.cut.high, -1)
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
            if is_listed(self, i):
                scan_sorted(self, listed, sums[ROWS], rank, self.before)
                listed += sums[ROWS]
            add_sums(self.stats, sums, self.before)
            rank += sums[ROWS]
            if self.is_open[i] and i + 1 < self.histogram.n_bins:
                evaluate_cut(self, self.before, rank - 1, rank)
        return 0

    cdef const Cut* try_one_cut(self, double gain_to_beat) except NULL nogil:
        """Do what `sum_up` and `scan` would, in a column whose window has just one cut."""
        cdef Strided column = column_codes(self.node, self.index)
        cdef const int32_t* rows = self.node.code_rows
        cdef uint8_t* is_left = self.codes + self.node.n
        cdef uint32_t code, last_left = self.window.first, above = 256
        cdef uint32_t also_left = self.dictionary.n_known if self.window.missing_left else 256
        cdef Py_ssize_t i, n = self.node.n
        count_use(self.context, USE_WINDOWS)
        for i in range(n):
            code = column.codes[rows[i] * column.stride]
            is_left[i] = (code <= last_left) | (code == also_left)
            above = min(above, code - last_left - 1)  # It wraps around for a code on the left.
        return evaluate_sides(self, Request(gain_to_beat, BEST), is_left, self.window.missing_left, last_left, last_left + 1 + above)

    cdef void write_threshold(self, const Cut* cut, bint at_random, Condition* condition) noexcept nogil:
        cdef double low, high
        if self.dictionary == NULL or not (at_random or self.dictionary.is_coarse):
            ColumnScanner.write_threshold(self, cut, at_random, condition)
            return
        low, high = value_of_row(self, cut.low), value_of_row(self, cut.high)
        set_threshold(condition, cut.threshold if at_random and high == high else midpoint(low, high), <float>low, <float>high)


cdef inline bint is_random(CodeScanner self) noexcept nogil:
    return self.context.params.random_cuts and not self.is_unordered


cdef inline void gather(CodeScanner self) noexcept nogil:
    if self.gathered_index != self.index:
        gather_codes(self.node, self.index, self.codes)
        self.gathered_index = self.index


cdef inline double value_of_row(CodeScanner self, Py_ssize_t row) noexcept nogil:
    cdef Strided column = column_codes(self.node, self.index)
    if self.dictionary.is_coarse:
        return stored_value(&self.context.columns[self.segment.column], self.node.rows[row])
    return self.dictionary.values[column.codes[self.node.code_rows[row] * column.stride]]


cdef inline const Cut* evaluate_sides(
    CodeScanner self, Request request, const uint8_t* is_left, bint missing_left, int32_t low, int32_t high
) except NULL nogil:
    self.whole, self.whole_loss = self.stats.total, self.stats.loss
    if self.context.direction != NULL:
        self.direction = self.context.direction[self.segment.column]
    start_pass(self, request, missing_left)
    sum_left(self.stats, is_left, self.before)
    evaluate_cut(self, self.before, low, high)
    return &self.cut


cdef const Cut* try_random_cut(CodeScanner self, Request request) except NULL nogil:
    """Try the cut that the base class would draw, from the values of all the rows."""
    cdef Py_ssize_t i, low = 0, high = -1, missing = -1, n = self.node.n
    cdef double* values = <double*>reserve(&self.value_buffer, n, sizeof(double))
    cdef uint8_t* is_left = self.codes + n
    cdef double value, least = INFINITY, greatest = -INFINITY, below = -INFINITY, above = INFINITY
    if self.dictionary.is_coarse:
        read_tile(&self.context.columns[self.segment.column], self.node.rows, 0, n, values)
    else:
        gather(self)
        for i in range(n):
            values[i] = self.dictionary.values[self.codes[i]]
    for i in range(n):
        least = values[i] if values[i] < least else least
        greatest = values[i] if values[i] > greatest else greatest
        missing = i if values[i] != values[i] else missing
    cdef double threshold = random_threshold(least, greatest, random_share(column_seed(self)))
    cdef bint missing_left = missing >= 0 and least < greatest and column_seed(self) & 1
    for i in range(n):
        value = values[i]
        is_left[i] = (value <= threshold) | (missing_left & (value != value))
        if (value <= threshold) & (value >= below):
            low, below = i, value
        if (value > threshold) & (value <= above):
            high, above = i, value
    evaluate_sides(self, request, is_left, missing_left, low, missing if high < 0 else high)
    self.cut.threshold = threshold
    return &self.cut


cdef void narrow_codes(CodeScanner self) noexcept nogil:
    """Give the segment the window's codes from 1 on, and one code for the known rows on each side of it."""
    cdef const uint8_t* codes = self.codes
    cdef uint8_t* narrowed = self.codes + self.node.n
    cdef Py_ssize_t i, n = self.node.n
    if self.window.kind != CODES:
        self.window = Window(CODES, 0, self.dictionary.n_known - 1, False)
    cdef uint8_t missing = self.dictionary.n_known
    cdef uint8_t low = max(self.window.first - 1, 0), high = min(self.window.last + 1, missing - 1)
    for i in range(n):
        narrowed[i] = min(max(codes[i], low), high) - low + (codes[i] == missing)
    self.window_dictionary.n_known = high - low + 1
    self.segment.data, self.segment.dictionary = narrowed, &self.window_dictionary


cdef inline int32_t code_of_bin(CodeScanner self, Py_ssize_t index) noexcept nogil:
    return self.histogram.positions[index] + max(self.window.first - 1, 0)


cdef inline bint is_listed(CodeScanner self, Py_ssize_t index) noexcept nogil:
    return self.is_open[index] and is_spread(self.dictionary, code_of_bin(self, index))


cdef int open_bins(CodeScanner self, double gain_to_beat) except -1 nogil:
    """Fill in `is_open`, and then `listed`."""
    cdef const NodeStats* stats = self.stats
    cdef Py_ssize_t i, n_bins = self.histogram.n_bins, n = 0
    cdef int32_t* ids = <int32_t*>reserve(&self.listed_buffer, 3 * stats.n_rows, sizeof(int32_t))
    cdef int32_t* rows = ids + stats.n_rows
    cdef const uint8_t* narrowed = <const uint8_t*>self.segment.data
    cdef uint8_t[256] is_wanted
    cdef int missing_left
    cdef Py_ssize_t n_inside = self.kernels.find_codes(self.codes, stats.n_rows, self.window.first, self.window.last, ids)
    cdef const Excess* excesses = find_excesses(self, ids, n_inside)
    cdef const int64_t* inside
    gain_to_beat = gain_to_beat * (1 - BOUND_MARGIN) - self.bound_error
    memset(self.is_open, False, n_bins)
    for missing_left in range(1 + (self.missing[ROWS] > 0)):
        memcpy(self.left, self.missing if missing_left else self.nothing, sums_width(stats) * sizeof(int64_t))
        for i in range(n_bins):
            inside = bin_sums(self.histogram, i)
            if not self.is_open[i] and self.window.first <= code_of_bin(self, i) <= self.window.last:
                self.is_open[i] = may_be_cut(self, self.left, inside) and not max_gain_inside(
                    self, self.left, inside, excesses + self.histogram.positions[i] * stats.n_outputs
                ) < gain_to_beat
            add_sums(stats, inside, self.left)
    for i in range(n_bins):
        is_wanted[self.histogram.positions[i]] = is_listed(self, i)
    for i in range(n_inside):
        ids[n], rows[n] = ids[i], self.node.rows[ids[i]]
        n += is_wanted[narrowed[ids[i]]]
    self.listed, self.n_sorted = <uint32_t*>(rows + stats.n_rows), self.n_sorted + n
    self.sorter.sort_rows(&self.context.columns[self.segment.column], rows, n, self.listed)
    for i in range(n):
        self.listed[i] = ids[self.listed[i] & ROW_MASK] | self.listed[i] & NEW_VALUE
    return 0


cdef const Excess* find_excesses(CodeScanner self, const int32_t* ids, Py_ssize_t n) except NULL nogil:
    """For a regression: the excess of each narrowed code and output, from the rows in the window."""
    cdef const NodeStats* stats = self.stats
    cdef Py_ssize_t i, k, width = stats.n_outputs, n_codes = self.window_dictionary.n_known
    cdef Excess* excesses = <Excess*>reserve(&self.excess_buffer, n_codes * width, sizeof(Excess))
    cdef const uint8_t* narrowed = <const uint8_t*>self.segment.data
    cdef double slope
    for k in range(0 if stats.is_classification else width):
        # Other criteria have centred their targets, or do not depend on the weights.
        slope = <double>stats.total[TARGET + k] / stats.total[WEIGHT] if self.criterion.needs_positive else 0
        for i in range(n_codes):
            excesses[i * width + k] = Excess(slope, 0)
        for i in range(n):
            excesses[narrowed[ids[i]] * width + k].most += max(
                stats.residuals[ids[i] * width + k] - <int64_t>(slope * weight_of(stats, ids[i])), 0
            )
    return excesses


cdef int32_t row_at(CodeScanner self, Py_ssize_t rank, int direction) except -1 nogil:
    """The row of this rank in a refined column, or a missing one.

    Unless its bin is listed, it has the bin's highest value, or with `direction` -1 its lowest.
    """
    cdef const uint32_t* listed = self.listed
    cdef const uint8_t* codes = self.codes
    cdef Py_ssize_t i, index = 0, n = self.node.n
    while index < self.histogram.n_bins and rank >= bin_sums(self.histogram, index)[ROWS]:
        rank -= bin_sums(self.histogram, index)[ROWS]
        listed += bin_sums(self.histogram, index)[ROWS] if is_listed(self, index) else 0
        index += 1
    if index < self.histogram.n_bins and is_listed(self, index):
        return listed[rank] & ROW_MASK
    cdef int code = self.dictionary.n_known if index == self.histogram.n_bins else code_of_bin(self, index)
    cdef const uint8_t* found = <const uint8_t*>memchr(codes, code, n)
    while found == NULL:  # The rows on one side of the window have all been given the code next to it.
        code -= direction
        found = <const uint8_t*>memchr(codes, code, n)
    cdef int32_t best = found - codes
    if not is_spread(self.dictionary, code):
        return best
    cdef int32_t* ids = <int32_t*>self.listed_buffer.data
    cdef double value, extreme = -INFINITY
    for i in range(<Py_ssize_t>self.kernels.find_codes(codes, n, code, code, ids)):
        value = direction * value_of_row(self, ids[i])
        if value >= extreme:
            best, extreme = ids[i], value
    return best
