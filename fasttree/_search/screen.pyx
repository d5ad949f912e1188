"""Bounds the gain of every cut in all of a node's ordered columns, with a column in each vector lane.

The screen works in float32, on rounded rows. It never chooses a split: it only says which columns, and which of
their codes, the scanner needs to look at. A bound is held as a key, an integer that orders as the bound does and
whose low bits say which cut it is for.
"""

cimport cython
from libc.math cimport INFINITY, NAN, nextafter, sqrt
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t, uintptr_t
from libc.stdlib cimport free
from libc.string cimport memcpy, memset

from fasttree._columns.node cimport Dictionary, Node, count_at_most, is_spread
from fasttree._columns.shared cimport set_lane
from fasttree._columns.stats cimport NodeStats, Targets
from fasttree._core.memory cimport allocate, reserve
from fasttree._core.thread_pool cimport check_interrupt
from fasttree._search.context cimport SCREEN_COLUMNS, SORT_LANES, WIDEN_COLUMNS, Context, count_use
from fasttree._search.node_histograms cimport (
    Histograms, Lanes, all_lanes, count_fields, count_node, histograms_size, keeps_histograms,
    lane_rows,
)
from fasttree._search.random_windows cimport windows_for
from fasttree._search.rounding cimport describe_node, write_payloads
from fasttree._search.scanner cimport ANY_CUT, ONE_CUT, SOME_BINS, NodeSearch, Window
from fasttree._search.strategy cimport counts_all_columns, has_lane
from fasttree._simd.kernels cimport (
    CUT_BITS, LANES, MAX_CODES, MAX_PACKED_ROWS, MAX_SCREENED_TARGETS, MISSING_LEFT, GROUPS_AT_ONCE, TILE_SIZE, LaneBounds,
    LaneGroup, LaneRows, LeftSums, TargetSums, place_of,
)


cdef enum:
    MAX_SCRATCH = 1 << 18  # Histograms that a node does not keep are made this many bytes at a time, or so.
    ROWS_AT = 256 * LANES  # After a coarse group's keys come the rows on the left of each of its cuts.

# These are measured costs, as multiples of what it takes to sort one cell.
cdef double COLUMN_COST = 0.2  # to gather and sum one row's code in a contender
cdef double LISTED_COST = 2    # to list, fetch, sort and scan one row
cdef double BIN_COST = 0.05    # to bound one bin of one more class

cdef double DEVIANCE_SHARE = 0.95  # A deviance usually gains this much of its bound.
cdef double MAX_LOSS_RATIO = 64  # A node rounds its rows afresh once its loss has fallen by this factor,
cdef double MAX_WEIGHTED_LOSS_RATIO = 12  # or sooner with weights, whose rounding costs a bound more.


@cython.final
cdef class Screen:
    """One thread uses it at a time. If it `has_helpers`, it counts a large node on all of the pool's."""

    def __cinit__(self, Context context not None, Targets targets not None, bint has_helpers):
        cdef size_t n_targets = min(max(targets.n_classes, targets.n_outputs), <Py_ssize_t>MAX_SCREENED_TARGETS)
        cdef size_t size = sizeof(LeftSums) + n_targets * sizeof(TargetSums)
        self.context, self.targets, self.has_helpers = context, targets, has_helpers
        self.left = <LeftSums*>memset(<void*>((<uintptr_t>reserve(&self.left_buffer, size, 1) + 63) // 64 * 64), 0, size)

    def __dealloc__(self):
        free(self.left_buffer.data)
        free(self.bound_buffer.data)
        free(self.code_buffer.data)
        free(self.lane_buffer.data)
        free(self.group_buffer.data)
        free(self.window_buffer.data)
        free(self.histogram_buffer.data)
        free(self.payloads.data)

    cdef int bound(self, NodeSearch* search, const int32_t* drawn, Py_ssize_t n_drawn) except -1 nogil:
        """Bound the ordered columns among those that are `drawn`, or with NULL all of them. False if none is."""
        cdef Node* node = <Node*>search.node
        cdef const NodeStats* stats = search.stats
        cdef Py_ssize_t group, n_keyed = 0, n_codes = 0, n_fields = count_fields(self.targets, node)
        self.search, self.screened.min_rows = search, min(search.min_rows, <int64_t>node.n)
        cdef bint bounds_all = node.codes != NULL and counts_all_columns(self.context, n_drawn, search.n_columns)
        if bounds_all:
            self.lanes, self.n_lanes = all_lanes(node), node.codes.n_ordered
        else:
            choose_lanes(self, drawn, n_drawn)
        if not self.n_lanes:
            return False
        count_use(self.context, SCREEN_COLUMNS)
        if self.context.params.random_cuts:
            self.lanes.groups = windows_for(
                self.context, search, &self.lanes, <LaneGroup*>reserve(&self.window_buffer, self.lanes.n_groups, sizeof(LaneGroup))
            )
        self.n_coarse_bins = 0
        for group in range(self.lanes.n_groups):
            n_codes += self.lanes.groups[group].n_codes
            self.n_coarse_bins += LANES * self.lanes.groups[group].n_codes * self.lanes.groups[group].is_coarse
            n_keyed = group + 1 if self.lanes.groups[group].is_coarse or self.lanes.groups[group].is_wide else n_keyed
        self.by_code = <int32_t*>reserve(&self.code_buffer, n_keyed * MAX_CODES * LANES, sizeof(int32_t))
        self.bounds = <LaneBounds*>reserve(&self.bound_buffer, self.lanes.n_groups, sizeof(LaneBounds) + 4 * LANES)
        self.contenders = <int32_t*>(self.bounds + self.lanes.n_groups)
        if sorts_lanes(self, n_codes, n_keyed):
            bound_by_sorting(self)
        elif bounds_all and not self.context.params.random_cuts and (
            node.histograms != NULL or keeps_histograms(self.context, node, stats.n_targets, n_fields)
        ):
            bound_by_own_histograms(self, node, n_fields)
        else:
            bound_by_scratch_histograms(self, n_fields)
        if bounds_all and drawn != NULL:
            drop_other_lanes(self, drawn, n_drawn)
        return True

    cdef int32_t expected_key(self) noexcept nogil:
        """A key that the best cut is likely to reach: that of the highest bound on a real cut, less its errors."""
        cdef int32_t highest = self.context.kernels.highest_edge(self.bounds, self.lanes.n_groups) & ~CUT_BITS
        cdef float bound
        memcpy(&bound, &highest, 4)
        if self.screened.power and not self.screened.entropy:
            bound *= DEVIANCE_SHARE
        return key_of_root(sqrt(max(bound - self.conversion.excess, 0.0)) * (1 - 3 * self.conversion.margin) - 3 * self.conversion.error)

    cdef int32_t key_of(self, double gain) noexcept nogil:
        """A cut whose key is below this gains less."""
        cdef double root = sqrt(max(gain - self.search.stats.bound_error, 0.0) / self.conversion.unit)
        return key_of_root((root - self.conversion.error) * (1 - self.conversion.margin))

    cdef Py_ssize_t list_contenders(self, int32_t least_key) noexcept nogil:
        """List in `contenders` the lanes with a cut whose key reaches this one, and return how many there are."""
        cdef int32_t* lanes = self.contenders
        cdef Py_ssize_t i, n = self.context.kernels.find_keys(self.bounds, self.lanes.n_groups, least_key, lanes)
        for i in range(1, n if self.search.node.n > MAX_PACKED_ROWS else 0):  # The highest may rule others out.
            if self.bounds[lanes[i] // LANES].edge[lanes[i] % LANES] > self.bounds[lanes[0] // LANES].edge[lanes[0] % LANES]:
                lanes[0], lanes[i] = lanes[i], lanes[0]
        return n

    cdef bint sorts_more_than(self, double max_sorts, Py_ssize_t n_contenders, int32_t least_key) noexcept nogil:
        """Whether refining the coarse contenders would cost more than this many sorts of all the node's cells."""
        cdef const Node* node = self.search.node
        cdef const Dictionary* dictionary
        cdef const int32_t* keys
        cdef Py_ssize_t i, lane, code
        cdef int64_t n_listed
        cdef double room = max_sorts * node.n_segments
        if self.search.stats.is_classification:
            room -= BIN_COST * (self.search.stats.n_targets - 2) * self.n_coarse_bins / node.n
        if n_contenders * (COLUMN_COST + LISTED_COST) <= room:
            return False
        for i in range(n_contenders):
            lane, n_listed = self.contenders[i], 0
            if self.lanes.groups[lane // LANES].is_coarse:
                dictionary, keys = node.segments[self.lanes.indices[lane]].dictionary, keys_of(self, lane // LANES)
                keys += lane % LANES
                for code in range(dictionary.n_known):
                    if keys[code * LANES] >= least_key and is_spread(dictionary, code):
                        n_listed += keys[ROWS_AT + (code + 1) * LANES] - keys[ROWS_AT + code * LANES]
                room -= COLUMN_COST + LISTED_COST * n_listed / node.n
        return room < 0

    cdef bint take_window(self, Py_ssize_t lane, int32_t least_key, Window* window) noexcept nogil:
        """Give a window with all of a lane's cuts that reach this key, if there are any.

        The lane's bound then falls to that of its other cuts.
        """
        cdef LaneBounds* bounds = &self.bounds[lane // LANES]
        cdef const LaneGroup* group = &self.lanes.groups[lane // LANES]
        cdef const Dictionary* dictionary = self.search.node.segments[self.lanes.indices[lane]].dictionary
        cdef const int32_t* keys = keys_of(self, lane // LANES)
        cdef const double* values = self.search.node.codes.wide_values[lane // LANES] if group.is_wide else NULL
        lane %= LANES
        cdef int32_t top = bounds.top[lane]
        cdef Py_ssize_t code
        if top < least_key:
            return False
        window[0], bounds.top[lane] = Window(ANY_CUT, top & (MISSING_LEFT - 1), NAN, top & MISSING_LEFT != 0, &self.in_window[0]), -1
        if self.search.node.codes == NULL or self.context.params.random_cuts or not self.context.tuning.use_windows:
            return True
        if bounds.second[lane] < least_key and (group.is_wide or not dictionary.is_coarse):
            window.kind, bounds.top[lane] = ONE_CUT, bounds.second[lane]
            if group.is_wide:
                count_use(self.context, WIDEN_COLUMNS)
                window.value = values[window.code * LANES + lane]
        elif dictionary.is_coarse:
            window.kind, bounds.top[lane] = SOME_BINS, least_key - 1
            if group.is_wide:
                mark_wide_window(self, group, keys, least_key, values, dictionary)
            for code in range(0 if group.is_wide else dictionary.n_known):
                self.in_window[code] = keys[code * LANES + lane] >= least_key
        return True


cdef inline int32_t* keys_of(Screen self, Py_ssize_t group) noexcept nogil:
    """The highest key of each bin, which only coarse and wide groups keep."""
    return self.by_code + group * MAX_CODES * LANES if self.lanes.groups[group].is_coarse or self.lanes.groups[group].is_wide else NULL


cdef void mark_wide_window(
    Screen self, const LaneGroup* group, const int32_t* keys, int32_t least_key, const double* values, const Dictionary* dictionary
) noexcept nogil:
    """Mark the coarse bin of each value whose key reaches `least_key`."""
    cdef Py_ssize_t i, n_fields = count_fields(self.targets, self.search.node)
    cdef double value
    memset(self.in_window, False, 256)
    for i in range((group.n_codes - 1) * LANES):
        if keys[i] >= least_key:
            value = values[i - i % LANES + place_of(i % LANES, n_fields) // n_fields]
            self.in_window[count_at_most(dictionary, nextafter(value, -INFINITY)) if value > -INFINITY else 0] = True


cdef inline int32_t key_of_root(double root) noexcept nogil:
    cdef float bound = <float>min(root * root, 1e37) if root > 0 else 0
    cdef int32_t key
    memcpy(&key, &bound, 4)
    return key & ~CUT_BITS


cdef inline int choose_lanes(Screen self, const int32_t* drawn, Py_ssize_t n_drawn) except -1 nogil:
    """List the columns whose codes will be gathered into lanes. A few segments are quicker to scan."""
    cdef const Node* node = self.search.node
    cdef Py_ssize_t i, n = 0
    cdef int32_t* indices = <int32_t*>reserve(&self.lane_buffer, n_drawn, sizeof(int32_t))
    cdef LaneGroup* groups = <LaneGroup*>reserve(&self.group_buffer, n_drawn // LANES + 1, sizeof(LaneGroup))
    for i in range(n_drawn):
        indices[n] = i if drawn == NULL else drawn[i]
        if has_lane(self.context, &node.segments[indices[n]]):
            set_lane(groups, n, node.segments[indices[n]].dictionary)
            n += 1
    self.n_lanes = n if node.codes != NULL or n >= self.context.tuning.min_lanes else 0
    self.lanes = Lanes(groups, indices, (n + LANES - 1) // LANES, True)
    return 0


cdef int drop_other_lanes(Screen self, const int32_t* drawn, Py_ssize_t n_drawn) except -1 nogil:
    cdef Py_ssize_t i, group, lane, n = self.search.n_columns
    cdef uint8_t* is_drawn = <uint8_t*>memset(reserve(&self.lane_buffer, n, 1), False, n)
    for i in range(n_drawn):
        is_drawn[drawn[i]] = True
    for group in range(self.lanes.n_groups):
        for lane in range(self.lanes.groups[group].n_lanes):
            self.bounds[group].top[lane] |= is_drawn[self.lanes.indices[group * LANES + lane]] - 1
            self.bounds[group].edge[lane] |= is_drawn[self.lanes.indices[group * LANES + lane]] - 1
    return 0


cdef inline bint sorts_lanes(Screen self, Py_ssize_t n_codes, Py_ssize_t n_keyed) noexcept nogil:
    """A histogram has a cut to bound for each code, and sorted rows have one for each row."""
    cdef Py_ssize_t n = self.search.node.n
    return (
        self.context.tuning.sort_lanes and n <= MAX_PACKED_ROWS and not n_keyed and not self.context.params.random_cuts

        and n * self.lanes.n_groups < n_codes + 8 * self.lanes.n_groups
    )


cdef inline int bound_by_sorting(Screen self) except -1 nogil:
    cdef const Node* node = self.search.node
    cdef int32_t* payloads = <int32_t*>reserve(&self.payloads, (self.targets.n_outputs + 1) * node.n, sizeof(int32_t))
    cdef uint8_t[TILE_SIZE] tile
    cdef Py_ssize_t group
    cdef LaneRows rows
    count_use(self.context, SORT_LANES)
    write_payloads(&self.rounding, self.targets, node, self.search.stats, payloads)
    self.conversion = describe_node(&self.screened, &self.rounding, node, self.search.stats, self.targets, self.context.criterion)
    self.screened.has_squares = self.screened.has_classes and self.context.tuning.skip_blocks
    for group in range(self.lanes.n_groups):
        if group % GROUPS_AT_ONCE == 0:
            rows = lane_rows(self.context, node, &self.lanes, group, 0, node.n, tile)
        self.context.kernels.sum_sorted(&self.screened, &self.lanes.groups[group], &rows, payloads, self.left)
        bound_group(self, group)
        rows.codes += LANES
    return 0


cdef int bound_by_own_histograms(Screen self, Node* node, Py_ssize_t n_fields) except -1 nogil:
    cdef const NodeStats* stats = self.search.stats
    cdef Histograms* histograms = <Histograms*>node.histograms
    cdef bint is_new = histograms == NULL
    if is_new:
        node.histograms = histograms = <Histograms*>allocate(histograms_size(&self.lanes, stats.n_targets, n_fields), 1)
    if is_new or (n_fields > 1 and histograms.loss > (MAX_LOSS_RATIO if node.weights == NULL else MAX_WEIGHTED_LOSS_RATIO) * stats.loss * stats.gain_unit):
        count_node(histograms, self.context, self.targets, node, stats, &self.lanes, self.has_helpers)
    bound_histograms(self, histograms, 0, self.lanes.n_groups)
    return 0


cdef int bound_by_scratch_histograms(Screen self, Py_ssize_t n_fields) except -1 nogil:
    cdef const NodeStats* stats = self.search.stats
    cdef Py_ssize_t first = 0, n_at_once = 1 + MAX_SCRATCH // (4 * n_fields * stats.n_targets * 256 * LANES)
    cdef Lanes some = self.lanes
    cdef Histograms* histograms
    while first < self.lanes.n_groups:
        some.groups, some.indices = self.lanes.groups + first, self.lanes.indices + first * LANES
        some.n_groups = min(n_at_once, self.lanes.n_groups - first)
        histograms = <Histograms*>reserve(&self.histogram_buffer, histograms_size(&some, stats.n_targets, n_fields), 1)
        count_node(histograms, self.context, self.targets, self.search.node, stats, &some, self.has_helpers)
        bound_histograms(self, histograms, first, some.n_groups)
        first += n_at_once
    return 0


cdef void bound_histograms(Screen self, const Histograms* histograms, Py_ssize_t first, Py_ssize_t n) noexcept nogil:
    """Bound the `n` groups from `first` on. The histograms may still have classes that the node lacks."""
    cdef const NodeStats* stats = self.search.stats
    cdef const uint32_t* bins[MAX_SCREENED_TARGETS]
    cdef Py_ssize_t k, group, own = 0, offset = 0
    for k in range(stats.n_targets):
        while histograms.labels[own] != (stats.labels[k] if stats.is_classification else k):
            own += 1
        bins[k] = histograms.bins[own]
    if first == 0:
        self.conversion = describe_node(
            &self.screened, &histograms.rounding, self.search.node, stats, self.targets, self.context.criterion
        )
        self.screened.has_squares = True
    for group in range(first, first + n):
        self.context.kernels.sum_bins(&self.screened, &self.lanes.groups[group], bins, offset, self.left)
        bound_group(self, group)
        offset += histograms.n_fields * LANES * self.lanes.groups[group].n_codes


cdef inline void bound_group(Screen self, Py_ssize_t group) noexcept nogil:
    """Bound the cuts whose sums are in `left`."""
    cdef const LaneGroup* lanes = &self.lanes.groups[group]
    if lanes.is_coarse:
        memcpy(keys_of(self, group) + ROWS_AT, self.left.rows, (lanes.n_codes + 1) * LANES * sizeof(int32_t))
    self.context.kernels.bound_lanes(
        &self.screened, lanes, self.left, &self.bounds[group], keys_of(self, group)
    )
