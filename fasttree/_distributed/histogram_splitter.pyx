"""Runs the engine's splitter on a node that is known only by its histograms, and bounds each bin.

The edge between two bins is a real cut, with exact sums. `_search/bin_bounds.pxd` bounds the cuts inside a
bin.
"""

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport INT64_MAX, int32_t, int64_t, uint8_t
from libc.string cimport memset

from fasttree._columns.stats cimport NodeStats, add_sums, impurity_of, stats_of_sums, sums_width
from fasttree._core.arena cimport GrowingNode, NodeArena, blank_node, flatten
from fasttree._core.enums cimport LEARN, ROWS, TARGET, WEIGHT
from fasttree._core.thread_pool cimport ThreadPool
from fasttree._criterion cimport (
    BOUND_MARGIN, IN_ORDER, Moments, Request, evaluate_cut, is_allowed, start_pass,
)
from fasttree._growth.worker cimport default_side, may_survive_pruning, within_limits
from fasttree._search.bin_bounds cimport Excess, max_gain_inside, may_be_cut
from fasttree._search.context cimport Context, Params
from fasttree._search.scanner cimport ColumnScanner
from fasttree._splitter cimport Candidate, Splitter

import numpy as np

from fasttree._growth.worker import SPLITTERS

BIN_RATING = np.dtype([("bound", "f8"), ("to_beat", "f8"), ("is_allowed", "?"), ("is_taken", "?")], True)
COLUMN_RATING = np.dtype([("gain", "f8"), ("bits", "f8"), ("ratio", "f8")])


cdef struct BinRating:
    # Gains are in real units.
    double bound        # No cut inside the bin or at its edges gains more; -inf if none is allowed.
    double to_beat      # A cut there that gains less cannot matter.
    uint8_t is_allowed  # C4.5: whether the cut after the bin meets the size limits,
    uint8_t is_taken    # and whether it replaces the best so far.


cdef struct ColumnRating:
    # C4.5's view of a column, if its only cuts were the edges.
    double gain   # of the last cut taken, before the correction; -inf if there is none
    double bits   # as in `Candidate`; -inf if the column has no candidate
    double ratio


def is_within_limits(params, int64_t depth, int64_t n_rows):
    cdef Params limits = vars(params)
    return within_limits(&limits, depth, n_rows)


def default_branch(int64_t n_left, int64_t n_right):
    return default_side(n_left, n_right)


@cython.final
cdef class BinScanner(ColumnScanner):
    """Scans a node's `Bins`. From `starts` on, a column has its bins, ascending, then its missing rows."""

    cdef const int32_t[::1] columns
    cdef const int64_t[::1] starts, hidden_cuts
    cdef const int64_t[:, ::1] bins
    cdef const int64_t[::1] positive  # a regression's sum of each bin's positive weighted residuals
    cdef const double[::1] low, high
    cdef Py_ssize_t first, n_bins  # the selected column's

    def __init__(self, Context context not None, bins, total, fields):
        ColumnScanner.__init__(self, context, context.criterion)
        groups = bins.groups()
        stops = groups.firsts + groups.sizes
        sums = np.insert(bins.sums, stops, total - groups.reduce(np.add, bins.sums), axis=0)
        self.columns, self.hidden_cuts = bins.group[groups.firsts], groups.total(bins.n_hidden)
        self.starts = np.append(0, groups.sizes + 1).cumsum(dtype=np.int64)
        self.bins = sums if len(fields) == len(total) else np.ascontiguousarray(sums[:, fields])
        self.positive = sums[:, len(total) - 1].copy()
        self.low, self.high = np.insert(bins.low, stops, np.nan), np.insert(bins.high, stops, np.nan)

    cdef without_missing(self, ratings):
        return np.delete(ratings, np.subtract(self.starts[1:], 1))

    cdef int32_t column_at(self, Py_ssize_t index) noexcept nogil:
        return self.columns[index]

    cdef int select(self, Py_ssize_t index) except -1 nogil:
        self.n_hidden_cuts = self.hidden_cuts[index]
        self.segment.column, self.is_binned = self.columns[index], True
        self.is_unordered = self.context.n_levels[self.segment.column] >= 0
        self.first, self.n_bins = self.starts[index], self.starts[index + 1] - self.starts[index] - 1
        return 0

    cdef int fill_histogram(self, bint with_targets) except -1 nogil:
        cdef Py_ssize_t i
        self.histogram.resize(self.n_bins, self.bins.shape[1])
        self.histogram.sums = <int64_t*>&self.bins[self.first, 0]
        for i in range(self.n_bins + 1):
            self.histogram.positions[i] = i
        return 0

    cdef double lowest_at(self, Py_ssize_t position) noexcept nogil:
        return self.low[self.first + position]

    cdef double highest_at(self, Py_ssize_t position) noexcept nogil:
        return self.high[self.first + position]


@cython.final
cdef class HistogramSplitter:
    """One node, given its `NodeTotals`. The engine is shown only the classes that the node holds."""

    cdef Context context
    cdef NodeStats stats
    cdef object sums, fields  # The engine reads only these fields of any sums.
    cdef int32_t[::1] labels
    cdef int64_t[::1] total
    cdef double n_positive
    cdef Splitter splitter

    def __cinit__(self, sums):
        cdef NodeStats* stats = &self.stats
        params, scales, moments = sums.params, sums.scales, sums.moments
        labels = np.flatnonzero(sums.total[TARGET:]) if sums.has_classes else np.zeros(1, np.intp)
        self.context = Context(params, params.criterion.compile(negligible=params.negligible), ThreadPool())
        self.sums, self.fields = sums, np.append([ROWS, WEIGHT], labels + TARGET)
        self.total, self.labels = sums.total[self.fields], labels.astype(np.int32)
        stats[0] = stats_of_sums(&self.total[0], len(labels), &self.labels[0] if sums.has_classes else NULL)
        stats.weight_unit, stats.value_unit = 1 / scales.weight, 1 / scales.residual
        stats.sample_weight = stats.total[WEIGHT] * stats.weight_unit
        stats.typical_weight = moments[0] / stats.total[WEIGHT]
        self.n_positive, stats.n_positive = sums.n_positive, &self.n_positive
        self.context.criterion.measure_sums(
            stats, Moments(scales.centre * scales.residual, moments[1], moments[2])
        )

    @property
    def impurity(self):
        return impurity_of(&self.stats)

    @property
    def noise(self):
        """The mean gain of a random split."""
        return self.stats.noise * self.stats.gain_unit

    @property
    def may_survive_pruning(self):
        return may_survive_pruning(&self.context.params, &self.stats)

    cdef BinScanner start(self, bins):
        cdef BinScanner scanner = BinScanner(self.context, bins, self.sums.total, self.fields)
        self.splitter = SPLITTERS[<int>self.context.params.algorithm](self.context, scanner)
        self.splitter.start(NULL, &self.stats, len(scanner.columns), 0, -INFINITY, INFINITY)
        return scanner

    def rate_by_gain(self, bins):
        """Evaluate every edge for CART or ID3. Returns a rating for each bin, all with one `to_beat`."""
        cdef BinScanner scanner = self.start(bins)
        cdef Py_ssize_t i
        ratings = np.zeros(len(scanner.bins), BIN_RATING)
        cdef BinRating[::1] of_bins = ratings
        with nogil:
            for i in range(scanner.columns.shape[0]):
                self.splitter.evaluate(i)
                bound_bins(scanner, False, &of_bins[0])
        best = min(self.splitter.best, self.splitter.search.perfect_gain)
        to_tie = max(self.splitter.min_gain, best - 2 * self.stats.tie)
        ratings["to_beat"] = (to_tie - self.stats.bound_error) * self.stats.gain_unit
        return scanner.without_missing(ratings)

    def rate_by_gain_ratio(self, bins):
        """Evaluate every edge for C4.5. Returns a rating for each bin, and one for each column."""
        cdef BinScanner scanner = self.start(bins)
        cdef const Candidate* candidates = self.splitter.candidates
        cdef Py_ssize_t i
        ratings = np.zeros(len(scanner.bins), BIN_RATING)
        columns = np.full(len(scanner.columns), -np.inf, COLUMN_RATING)
        cdef BinRating[::1] of_bins = ratings
        cdef ColumnRating[::1] of_columns = columns
        with nogil:
            for i in range(of_columns.shape[0]):
                scanner.require_weight(INT64_MAX, 0)  # A column that may be cut at all sets its own limit.
                self.splitter.evaluate(i)
                if candidates[i].cut.gain > -INFINITY:
                    of_columns[i].bits, of_columns[i].ratio = candidates[i].bits, candidates[i].score
                bound_bins(scanner, True, &of_bins[0])
                if not scanner.is_unordered:
                    of_columns[i].gain = follow_cuts(scanner, &of_bins[0])
        return scanner.without_missing(ratings), columns

    def choose(self):
        """The arrays of the stump that is best among the edges last rated, or None."""
        cdef NodeArena arena = NodeArena()
        cdef GrowingNode stump = blank_node()
        self.splitter.choose(arena, &stump.split)
        return None if stump.split == NULL else flatten(&stump, [arena], 0, False)


cdef double follow_cuts(BinScanner scanner, BinRating* ratings) except? -1 nogil:
    """Go through the selected column's edges as C4.5 does, and return the gain of the last one taken.

    Whatever lies inside the earlier bins, a cut that is taken must beat every earlier edge.
    """
    cdef const NodeStats* stats = scanner.stats
    cdef int64_t* left = scanner.left
    cdef Py_ssize_t j, stop = scanner.first + scanner.n_bins
    # A class's weight w under C4.5's tolerance drops its w log2(w) from a gain, but not from a bound.
    cdef double error = stats.bound_error * stats.gain_unit + 2e-5 * (2 * stats.n_targets + 2)
    start_pass(scanner, Request(stats.tie, IN_ORDER), False)
    memset(left, 0, sums_width(stats) * sizeof(int64_t))
    for j in range(scanner.first, stop):
        ratings[j].to_beat = max(scanner.gain_to_beat - stats.tie, stats.tie) * stats.gain_unit - error
        add_sums(stats, &scanner.bins[j, 0], left)
        if j + 1 < stop and is_allowed(scanner, left[ROWS], left[WEIGHT]):
            ratings[j].is_allowed, ratings[j].is_taken = True, evaluate_cut(scanner, left, 0, 0)
    return scanner.cut.gain * stats.gain_unit


cdef int bound_bins(BinScanner scanner, bint bounds_all, BinRating* ratings) except -1 nogil:
    """Bound the selected column's bins. One of a single value gets infinity, unless `bounds_all`."""
    scanner.sum_up(False)
    cdef const int64_t* missing = &scanner.bins[scanner.first + scanner.n_bins, 0]
    cdef const int64_t* inside
    cdef int64_t* left = scanner.left
    cdef Py_ssize_t j
    cdef int missing_left
    cdef bint is_bounded
    cdef Excess excess
    cdef double bound, unit = scanner.stats.gain_unit * (1 + BOUND_MARGIN)
    for j in range(scanner.first, scanner.first + scanner.n_bins):
        is_bounded = not scanner.is_unordered and (bounds_all or scanner.low[j] < scanner.high[j])
        ratings[j].bound = -INFINITY if is_bounded else INFINITY
    for missing_left in range(1 + (missing[ROWS] > 0 and scanner.context.params.missing == LEARN)):
        memset(left, 0, sums_width(scanner.stats) * sizeof(int64_t))
        if missing_left:
            add_sums(scanner.stats, missing, left)
        for j in range(scanner.first, scanner.first + scanner.n_bins):
            inside = &scanner.bins[j, 0]
            if ratings[j].bound < INFINITY and may_be_cut(scanner, left, inside):
                excess = Excess(0, scanner.positive[j])
                bound = max_gain_inside(scanner, left, inside, &excess) * unit
                ratings[j].bound = max(ratings[j].bound, bound)
            add_sums(scanner.stats, inside, left)
    return 0
