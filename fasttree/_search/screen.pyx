"""Bounds the gain of every cut in all of a node's ordered columns, with a column in each vector lane.

The screen works in float32, on rounded rows. It never chooses a split: it only says which columns, and which
of their codes, the scanner needs to look at. A bound is held as a key, an integer that orders as the bound
does and whose low bits say which cut it is for.
"""

cimport cython
from libc.math cimport INFINITY, NAN, nextafter, sqrt
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t
from libc.stdlib cimport free
from libc.string cimport memcpy, memset

from fasttree._columns.node cimport Dictionary, Node, count_at_most, is_spread
from fasttree._columns.shared cimport set_lane
from fasttree._columns.stats cimport NodeStats, Targets
from fasttree._core.memory cimport allocate, reserve
from fasttree._search.context cimport SCREEN_COLUMNS, SORT_LANES, WIDEN_COLUMNS, Context, count_use
from fasttree._search.node_histograms cimport (
    Histograms, Lanes, align_to_line, all_lanes, count_bins, count_fields, count_node, histograms_size,
    keeps_histograms, lane_rows,
)
from fasttree._search.random_windows cimport windows_for
from fasttree._search.rounding cimport (
    Rounding, bound_of, describe_node, key_of_bound, rounds_weights, write_payloads,
)
from fasttree._search.scanner cimport ANY_CUT, BYTE_CODES, ONE_CUT, SOME_BINS, NodeSearch, Window
from fasttree._search.strategy cimport counts_all_columns, has_lane
from fasttree._simd.kernels cimport (
    GROUPS_AT_ONCE, LANES, MAX_CODES, MAX_PACKED_ROWS, MAX_SCREENED_TARGETS, MISSING_LEFT,
    TILE_SIZE, LaneBounds, LaneGroup, LaneRows, LeftSums, TargetSums, place_of,
)


cdef enum:
    MAX_SCRATCH = 1 << 18  # Histograms that a node does not keep are made this many bytes at a time, or so.
    ROWS_AT = BYTE_CODES * LANES  # After a coarse group's keys come the rows on the left of each of its cuts.
    NO_KEY = -1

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
        cdef size_t n_targets = max(targets.n_classes, targets.n_outputs)
        n_targets = min(n_targets, <size_t>MAX_SCREENED_TARGETS)
        cdef size_t size = sizeof(LeftSums) + n_targets * sizeof(TargetSums)
        self.context, self.targets, self.has_helpers = context, targets, has_helpers
        # `reserve` gives 64 spare items, which leaves room to align them.
        self.left = <LeftSums*>memset(align_to_line(reserve(&self.left_buffer, size, 1)), 0, size)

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
        """Bound the ordered columns among those `drawn`, or with NULL all of them. False if none is."""
        cdef Node* node = <Node*>search.node
        cdef Py_ssize_t n_fields = count_fields(self.targets, node)
        self.search, self.screened.min_rows = search, min(search.min_rows, <int64_t>node.n)
        cdef bint random_cuts = self.context.params.random_cuts
        cdef bint bounds_all = (
            node.codes != NULL and counts_all_columns(self.context, n_drawn, search.n_columns)
        )
        if bounds_all:
            self.lanes, self.n_lanes = all_lanes(node), node.codes.n_ordered
        else:
            choose_lanes(self, drawn, n_drawn)
        if not self.n_lanes:
            return False
        count_use(self.context, SCREEN_COLUMNS)
        if random_cuts:
            narrow_to_thresholds(self)
        reserve_bounds(self)
        if not random_cuts and sorts_lanes(self):
            bound_by_sorting(self)
        elif bounds_all and not random_cuts and (
            node.histograms != NULL or keeps_histograms(self.context, node, search.stats.n_targets, n_fields)
        ):
            bound_by_own_histograms(self, node, n_fields)
        else:
            bound_by_scratch_histograms(self, n_fields)
        if bounds_all and drawn != NULL:
            drop_other_lanes(self, drawn, n_drawn)
        return True

    cdef int32_t expected_key(self) noexcept nogil:
        """A key that the best cut is likely to reach: the highest bound on a real cut, less its errors."""
        cdef float bound = bound_of(self.context.kernels.highest_edge(self.bounds, self.lanes.n_groups))
        if self.screened.power and not self.screened.entropy:
            bound *= DEVIANCE_SHARE
        cdef double root = sqrt(max(bound - self.conversion.excess, 0.0))
        return key_of_root(root * (1 - 3 * self.conversion.margin) - 3 * self.conversion.error)

    cdef int32_t key_of(self, double gain) noexcept nogil:
        """A cut whose key is below this gains less."""
        cdef double root = sqrt(max(gain - self.search.stats.bound_error, 0.0) / self.conversion.unit)
        return key_of_root((root - self.conversion.error) * (1 - self.conversion.margin))

    cdef Py_ssize_t list_contenders(self, int32_t least_key) noexcept nogil:
        """List in `contenders` the lanes with a cut whose key reaches this one, and return their number."""
        cdef int32_t* lanes = self.contenders
        cdef Py_ssize_t i, n
        n = self.context.kernels.find_keys(self.bounds, self.lanes.n_groups, least_key, lanes)
        if self.search.node.n > MAX_PACKED_ROWS:  # The highest goes first, since it may rule others out.
            for i in range(1, n):
                if edge_of(self, lanes[i]) > edge_of(self, lanes[0]):
                    lanes[0], lanes[i] = lanes[i], lanes[0]
        return n

    cdef bint sorts_more_than(
        self, double max_sorts, Py_ssize_t n_contenders, int32_t least_key
    ) noexcept nogil:
        """Whether refining the coarse contenders would cost more than this many sorts of the node's cells."""
        cdef const Node* node = self.search.node
        cdef Py_ssize_t i, lane
        cdef double room = max_sorts * node.n_segments
        if self.search.stats.is_classification:
            room -= BIN_COST * (self.search.stats.n_targets - 2) * self.n_coarse_bins / node.n
        if n_contenders * (COLUMN_COST + LISTED_COST) <= room:
            return False
        for i in range(n_contenders):
            lane = self.contenders[i]
            if self.lanes.groups[lane // LANES].is_coarse:
                room -= COLUMN_COST + LISTED_COST * count_listed_rows(self, lane, least_key) / node.n
        return room < 0

    cdef bint take_window(self, Py_ssize_t lane, int32_t least_key, Window* window) noexcept nogil:
        """Give a window with all of a lane's cuts that reach this key, if there are any.

        The lane's bound then falls to that of its other cuts.
        """
        cdef LaneBounds* bounds = &self.bounds[lane // LANES]
        cdef const LaneGroup* group = &self.lanes.groups[lane // LANES]
        cdef Py_ssize_t place = lane % LANES
        cdef int32_t top = bounds.top[place]
        if top < least_key:
            return False
        cdef bint missing_left = top & MISSING_LEFT != 0
        window[0] = Window(ANY_CUT, top & (MISSING_LEFT - 1), NAN, missing_left, &self.in_window[0])
        bounds.top[place] = NO_KEY
        cdef bint has_windows = self.context.tuning.use_windows and not self.context.params.random_cuts
        if not has_windows or self.search.node.codes == NULL:
            return True
        cdef bint is_coarse = dictionary_of(self, lane).is_coarse
        if bounds.second[place] < least_key and (group.is_wide or not is_coarse):
            window.kind, bounds.top[place] = ONE_CUT, bounds.second[place]
            if group.is_wide:
                count_use(self.context, WIDEN_COLUMNS)
                window.value = self.search.node.codes.wide_values[lane // LANES][window.code * LANES + place]
        elif is_coarse:
            window.kind, bounds.top[place] = SOME_BINS, least_key - 1
            if group.is_wide:
                mark_wide_window(self, lane, least_key)
            else:
                mark_window(self, lane, least_key)
        return True


cdef inline const Dictionary* dictionary_of(Screen self, Py_ssize_t lane) noexcept nogil:
    return self.search.node.segments[self.lanes.indices[lane]].dictionary


cdef inline int32_t edge_of(Screen self, Py_ssize_t lane) noexcept nogil:
    return self.bounds[lane // LANES].edge[lane % LANES]


cdef inline bint keeps_keys(const LaneGroup* group) noexcept nogil:
    return group.is_coarse or group.is_wide


cdef inline int32_t* keys_of(Screen self, Py_ssize_t group) noexcept nogil:
    """The highest key of each bin, or NULL if the group does not keep them."""
    return self.by_code + group * MAX_CODES * LANES if keeps_keys(&self.lanes.groups[group]) else NULL


cdef inline int64_t count_listed_rows(Screen self, Py_ssize_t lane, int32_t least_key) noexcept nogil:
    """The rows that the scanner would sort: those in the bins of several values that reach this key."""
    cdef const Dictionary* dictionary = dictionary_of(self, lane)
    cdef const int32_t* keys = keys_of(self, lane // LANES) + lane % LANES
    cdef Py_ssize_t code
    cdef int64_t n_listed = 0
    for code in range(dictionary.n_known):
        if keys[code * LANES] >= least_key and is_spread(dictionary, code):
            n_listed += keys[ROWS_AT + (code + 1) * LANES] - keys[ROWS_AT + code * LANES]
    return n_listed


cdef inline void mark_window(Screen self, Py_ssize_t lane, int32_t least_key) noexcept nogil:
    """Mark each bin whose key reaches `least_key`."""
    cdef const int32_t* keys = keys_of(self, lane // LANES) + lane % LANES
    cdef Py_ssize_t code
    for code in range(dictionary_of(self, lane).n_known):
        self.in_window[code] = keys[code * LANES] >= least_key


cdef void mark_wide_window(Screen self, Py_ssize_t lane, int32_t least_key) noexcept nogil:
    """Mark the coarse bin of each value of the lane's column whose key reaches `least_key`."""
    cdef Py_ssize_t i, code, group = lane // LANES, n_fields = count_fields(self.targets, self.search.node)
    cdef const Dictionary* dictionary = dictionary_of(self, lane)
    cdef const int32_t* keys = keys_of(self, group)
    cdef const double* values = self.search.node.codes.wide_values[group]
    cdef double value
    memset(self.in_window, False, BYTE_CODES)
    for i in range((self.lanes.groups[group].n_codes - 1) * LANES):
        if keys[i] >= least_key:
            value = values[i - i % LANES + place_of(i % LANES, n_fields) // n_fields]
            code = count_at_most(dictionary, nextafter(value, -INFINITY)) if value > -INFINITY else 0
            self.in_window[code] = True


cdef inline int32_t key_of_root(double root) noexcept nogil:
    return key_of_bound(root * root if root > 0 else 0)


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
    # A random cut is so quick to try that it takes twice as many.
    cdef Py_ssize_t multiple = 2 if self.context.params.random_cuts else node.codes == NULL
    self.n_lanes = n if n >= multiple * self.context.tuning.min_lanes else 0
    self.lanes = Lanes(groups, indices, (n + LANES - 1) // LANES, True)
    return 0


cdef inline int narrow_to_thresholds(Screen self) except -1 nogil:
    """Replace the groups by ones with a few bins around each lane's random threshold."""
    cdef LaneGroup* groups = <LaneGroup*>reserve(&self.window_buffer, self.lanes.n_groups, sizeof(LaneGroup))
    self.lanes.groups = windows_for(self.context, self.search, &self.lanes, groups)
    return 0


cdef inline int reserve_bounds(Screen self) except -1 nogil:
    """Count the coarse bins, and make room for the keys, the bounds and the contenders."""
    cdef const LaneGroup* groups = self.lanes.groups
    cdef Py_ssize_t group, n_groups = self.lanes.n_groups
    self.n_coarse_bins = self.n_keyed = 0
    for group in range(n_groups):
        self.n_coarse_bins += LANES * groups[group].n_codes * groups[group].is_coarse
        if keeps_keys(&groups[group]):
            self.n_keyed = group + 1
    self.by_code = <int32_t*>reserve(&self.code_buffer, self.n_keyed * MAX_CODES * LANES, sizeof(int32_t))
    cdef size_t group_size = sizeof(LaneBounds) + LANES * sizeof(int32_t)
    self.bounds = <LaneBounds*>reserve(&self.bound_buffer, n_groups, group_size)
    self.contenders = <int32_t*>(self.bounds + n_groups)
    return 0


cdef int drop_other_lanes(Screen self, const int32_t* drawn, Py_ssize_t n_drawn) except -1 nogil:
    """Give NO_KEY to the lanes whose columns were not drawn."""
    cdef Py_ssize_t i, group, lane, n = self.search.n_columns
    cdef uint8_t* is_drawn = <uint8_t*>memset(reserve(&self.lane_buffer, n, 1), False, n)
    cdef int32_t mask
    for i in range(n_drawn):
        is_drawn[drawn[i]] = True
    for group in range(self.lanes.n_groups):
        for lane in range(self.lanes.groups[group].n_lanes):
            mask = is_drawn[self.lanes.indices[group * LANES + lane]] - 1  # A branch would be random.
            self.bounds[group].top[lane] |= mask
            self.bounds[group].edge[lane] |= mask
    return 0


cdef inline bint sorts_lanes(Screen self) noexcept nogil:
    """A histogram has a cut to bound for each code, and sorted rows have one for each row."""
    cdef Py_ssize_t n = self.search.node.n, n_groups = self.lanes.n_groups
    return (
        self.context.tuning.sort_lanes and n <= MAX_PACKED_ROWS and not self.n_keyed
        and n * n_groups < count_bins(self.lanes.groups, n_groups) // LANES + 8 * n_groups
    )


cdef inline int bound_by_sorting(Screen self) except -1 nogil:
    cdef const Node* node = self.search.node
    cdef size_t n_payloads = (self.targets.n_outputs + 1) * node.n
    cdef int32_t* payloads = <int32_t*>reserve(&self.payloads, n_payloads, sizeof(int32_t))
    cdef uint8_t[TILE_SIZE] tile
    cdef Py_ssize_t group
    cdef LaneRows rows
    count_use(self.context, SORT_LANES)
    write_payloads(&self.rounding, self.targets, node, self.search.stats, payloads)
    describe(self, &self.rounding)
    self.screened.has_squares = self.screened.has_classes and self.context.tuning.skip_blocks
    for group in range(self.lanes.n_groups):
        if group % GROUPS_AT_ONCE == 0:
            rows = lane_rows(self.context, node, &self.lanes, group, 0, node.n, tile)
        self.context.kernels.sum_sorted(&self.screened, &self.lanes.groups[group], &rows, payloads, self.left)
        bound_group(self, group)
        rows.codes += LANES
    return 0


cdef inline void describe(Screen self, const Rounding* rounding) noexcept nogil:
    self.conversion = describe_node(
        &self.screened, rounding, self.search.node, self.search.stats, self.targets, self.context.criterion
    )


cdef int bound_by_own_histograms(Screen self, Node* node, Py_ssize_t n_fields) except -1 nogil:
    """Use the histograms that the node keeps. They are counted if it has none, or if they are too rough."""
    cdef const NodeStats* stats = self.search.stats
    cdef Histograms* histograms = <Histograms*>node.histograms
    cdef double max_ratio = MAX_WEIGHTED_LOSS_RATIO if rounds_weights(node) else MAX_LOSS_RATIO
    cdef bint is_new = histograms == NULL
    if is_new:
        histograms = <Histograms*>allocate(histograms_size(&self.lanes, stats.n_targets, n_fields), 1)
        node.histograms = histograms
    if is_new or (n_fields > 1 and histograms.loss > max_ratio * stats.loss * stats.gain_unit):
        count_node(histograms, self.context, self.targets, node, stats, &self.lanes, self.has_helpers)
    bound_histograms(self, histograms, 0, self.lanes.n_groups)
    return 0


cdef int bound_by_scratch_histograms(Screen self, Py_ssize_t n_fields) except -1 nogil:
    """Count and bound a few groups at a time."""
    cdef const NodeStats* stats = self.search.stats
    cdef Py_ssize_t size, group_size = sizeof(uint32_t) * n_fields * stats.n_targets * BYTE_CODES * LANES
    cdef Py_ssize_t first = 0, n_at_once = 1 + MAX_SCRATCH // group_size
    cdef Lanes some = self.lanes
    cdef Histograms* histograms
    while first < self.lanes.n_groups:
        some.groups, some.indices = self.lanes.groups + first, self.lanes.indices + first * LANES
        some.n_groups = min(n_at_once, self.lanes.n_groups - first)
        size = histograms_size(&some, stats.n_targets, n_fields)
        histograms = <Histograms*>reserve(&self.histogram_buffer, size, 1)
        count_node(histograms, self.context, self.targets, self.search.node, stats, &some, self.has_helpers)
        bound_histograms(self, histograms, first, some.n_groups)
        first += n_at_once
    return 0


cdef void bound_histograms(
    Screen self, const Histograms* histograms, Py_ssize_t first, Py_ssize_t n
) noexcept nogil:
    """Bound the `n` groups from `first` on. The histograms may still have classes that the node lacks."""
    cdef const NodeStats* stats = self.search.stats
    cdef const uint32_t* bins[MAX_SCREENED_TARGETS]
    cdef Py_ssize_t k, group, own = 0, offset = 0
    for k in range(stats.n_targets):
        while histograms.labels[own] != (stats.labels[k] if stats.is_classification else k):
            own += 1
        bins[k] = histograms.bins[own]
    if first == 0:
        describe(self, &histograms.rounding)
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
