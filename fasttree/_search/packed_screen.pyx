"""The screen of a packed node whose weights are counts, under Gini or squared error.

Most of a full tree's nodes have only a few rows, and cost what it takes to set their search up. Here the
weights need no rounding, and the gain bound is the gain. So each group of columns takes one pass, and one
round of exact evaluations settles the node.

The kernels give B = sum(d**2) / (w v), which is W times the gain, in units that make each row's weighted
target an integer. The errors in the root of B are these:

- Rounding a regression's targets moves d = x v - z w by at most w v / 2, as no row weighs less than 1, and
  float32 moves it by 0.008 w v more. That moves a root by at most 0.26 W, and two roots apart by twice that.
  A difference of 1.5 ties adds less than 0.05 W.
- Classes are not rounded. Their d = x W - X w are off by 2.4e-7 w W in all, which moves a root by at most
  4.4e-5 W since W / v < 2**15. A difference of 1.5 ties adds less than 2e-6 W.
"""

cimport cython
from libc.stdint cimport INT64_MAX, UINT64_MAX, int32_t, int64_t, uint8_t, uint32_t, uint64_t
from libc.stdlib cimport free
from libc.string cimport memcpy

from fasttree._columns.node cimport Node, Segment, padded_size
from fasttree._columns.stats cimport NodeStats, weight_of
from fasttree._core.enums cimport ROWS, TARGET, WEIGHT
from fasttree._core.memory cimport reserve
from fasttree._criterion cimport BEST, Request, evaluate_cut, start_pass
from fasttree._search.context cimport SCREEN_COLUMNS, SCREEN_PACKED, Context, count_use
from fasttree._search.rounding cimport KEY_MARGIN, bound_of, key_of_bound
from fasttree._search.scanner cimport ColumnScanner, NodeSearch, seed_of
from fasttree._search.thresholds cimport random_share, random_threshold
from fasttree._simd.kernels cimport (
    COUNT_BITS, LANES, MAX_COUNT, MAX_PACKED_ROWS, MISSING_LEFT, TARGET_OFFSET, LaneBounds, LaneRows,
    PackedGroup,
)


cdef extern from *:
    # The root of the best cut's B may be this share of W below the highest.
    const double VALUE_ERROR "0.6"
    const double CLASS_ERROR "1e-4"
    const double SHARE "(1.0 / 4096)"  # Any positive number would do in `list_highest`.


@cython.final
cdef class PackedScreen:
    """One thread uses it at a time."""

    def __cinit__(self, Context context not None):
        cdef Py_ssize_t n_groups = context.n_columns // LANES + 1
        cdef size_t lane_size = sizeof(double) + 2 * sizeof(int32_t)
        self.context = context
        self.thresholds = <double*>reserve(&self.buffer, n_groups, LANES * lane_size + sizeof(LaneBounds) + 1)
        self.drawn_indices = <int32_t*>(self.thresholds + n_groups * LANES)
        self.contenders = self.drawn_indices + n_groups * LANES
        self.bounds = <LaneBounds*>(self.contenders + n_groups * LANES)
        self.has_missing = <uint8_t*>(self.bounds + n_groups)

    def __dealloc__(self):
        free(self.buffer.data)
        free(self.cut_buffer.data)

    cdef Py_ssize_t list_contenders(
        self, const NodeSearch* search, const int32_t* drawn, Py_ssize_t n_drawn
    ) except -1 nogil:
        """Bound the ordered columns among those `drawn`, or with NULL all of them.

        The lanes that may win go in `contenders`, starting with the first column's. Returns their number.
        """
        cdef const Node* node = search.node
        cdef Py_ssize_t i, n_lanes = node.codes.n_ordered
        cdef PackedGroup group
        self.search, self.indices = search, node.codes.indices
        if drawn != NULL:
            n_lanes, self.indices = 0, self.drawn_indices
            for i in range(n_drawn):
                self.drawn_indices[n_lanes] = drawn[i]
                n_lanes += node.codes.lanes[drawn[i]] < node.codes.n_ordered
        if not n_lanes or 2 * search.min_rows > node.n:
            return 0
        count_use(self.context, SCREEN_COLUMNS)
        count_use(self.context, SCREEN_PACKED)
        self.n_groups = (n_lanes + LANES - 1) // LANES
        self.by_cut = <int32_t*>reserve(&self.cut_buffer, self.n_groups * node.n, LANES * sizeof(int32_t))
        describe_rows(self)
        if node.n == 2:
            return list_first_difference(self, n_lanes)
        for i in range(self.n_groups):
            describe_group(self, i * LANES, n_lanes, drawn != NULL, &group)
            if self.context.params.random_cuts:
                bound_random_cuts(self, i * LANES, &group)
            else:
                self.has_missing[i] = self.context.kernels.bound_packed(
                    &self.node, &group, &self.bounds[i], self.by_cut + i * node.n * LANES
                )
        return list_highest(self)

    cdef int settle(self, Py_ssize_t lane, ColumnScanner scanner, double gain_to_beat) except -1 nogil:
        """Leave a contender's best cut in the scanner. False if that takes a scan of the column instead."""
        cdef const LaneBounds* bounds = &self.bounds[lane // LANES]
        cdef const int32_t* keys = self.by_cut + lane // LANES * self.node.rows.n * LANES + lane % LANES
        cdef int32_t top = bounds.top[lane % LANES]
        cdef Py_ssize_t i
        scanner.whole, scanner.whole_loss = scanner.stats.total, scanner.stats.loss
        start_pass(scanner, Request(gain_to_beat, BEST), top & MISSING_LEFT != 0)
        scanner.cut.threshold = self.thresholds[lane] if self.context.params.random_cuts else 0
        if bounds.second[lane % LANES] < self.least_key:
            evaluate_key(self, lane, top, scanner)
            return True
        if self.has_missing[lane // LANES] >> lane % LANES & 1:
            return False
        for i in range(<Py_ssize_t>self.node.rows.n - self.node.min_rows):
            if keys[i * LANES] >= self.least_key:
                evaluate_key(self, lane, keys[i * LANES], scanner)
        return True


cdef inline void describe_rows(PackedScreen self) noexcept nogil:
    """A row's payload has its class's index, or else its weighted target plus TARGET_OFFSET."""
    cdef const Node* node = self.search.node
    cdef const NodeStats* stats = self.search.stats
    cdef int32_t* payloads = self.node.payloads
    cdef Py_ssize_t i
    cdef int32_t weight, target, total = 0
    cdef double scale
    self.node.rows = LaneRows(node.codes.by_row, node.codes.stride, node.code_rows, node.n, False)
    self.node.min_rows, self.node.weight = self.search.min_rows, stats.total[WEIGHT]
    self.node.n_classes, self.node.class_end = 0 if stats.is_scalar else stats.n_targets, stats.class_end
    if not stats.is_scalar:
        for i in range(stats.n_targets):
            self.node.totals[i] = stats.total[TARGET + i]
        for i in range(node.n):
            payloads[i] = stats.class_index[i] << COUNT_BITS | <int32_t>weight_of(stats, i)
    elif stats.is_classification:
        self.node.totals[0] = stats.total[TARGET + 1]
        for i in range(node.n):
            weight = <int32_t>weight_of(stats, i)
            payloads[i] = TARGET_OFFSET + (weight & -(i >= stats.class_end[0])) << COUNT_BITS | weight
    else:
        scale = (TARGET_OFFSET - 2) * stats.value_unit / (stats.max_count * stats.spread)
        for i in range(node.n):
            target = <int32_t>(stats.residuals[i] * scale + (TARGET_OFFSET + 0.5))
            payloads[i], total = target << COUNT_BITS | <int32_t>weight_of(stats, i), total + target
        self.node.totals[0] = total - node.n * TARGET_OFFSET


cdef inline void describe_group(
    PackedScreen self, Py_ssize_t first, Py_ssize_t n_lanes, bint are_scattered, PackedGroup* group
) noexcept nogil:
    """Describe the lanes from `first` on. Any spare ones repeat the last."""
    cdef const Node* node = self.search.node
    cdef Py_ssize_t lane, index
    group.n_lanes, group.are_scattered = min(n_lanes - first, <Py_ssize_t>LANES), are_scattered
    if not are_scattered:
        group.places[0] = first
        memcpy(group.missing, node.codes.groups[first // LANES].missing, LANES * sizeof(int32_t))
        return
    for lane in range(LANES):
        index = self.indices[min(first + lane, n_lanes - 1)]
        group.places[lane] = node.codes.lanes[index]
        group.missing[lane] = node.segments[index].dictionary.n_known


cdef inline void bound_random_cuts(
    PackedScreen self, Py_ssize_t first, const PackedGroup* group
) noexcept nogil:
    """Find the last code on the left of each threshold. The lanes bisect in turn, so that none waits."""
    cdef const double* values[LANES]
    cdef double* thresholds = self.thresholds + first
    cdef int32_t[LANES] cuts, highest, sides
    cdef Py_ssize_t lane
    cdef int32_t step = 0
    cdef uint64_t seed
    cdef double value
    cdef unsigned has_missing = self.context.kernels.find_packed_ranges(&self.node, group, cuts, highest)
    for lane in range(group.n_lanes):
        seed = draw_threshold(self, first + lane, cuts[lane], highest[lane])
        values[lane] = self.search.node.segments[self.indices[first + lane]].dictionary.values
        sides[lane] = MISSING_LEFT * (has_missing >> lane & seed & (cuts[lane] < highest[lane]))
        step |= max(highest[lane] - cuts[lane], 0)
    step = padded_size(step) >> 1
    while step:
        for lane in range(group.n_lanes):
            value = values[lane][min(cuts[lane] + step, group.missing[lane])]
            cuts[lane] += step & -<int32_t>(value <= thresholds[lane])
        step >>= 1
    for lane in range(group.n_lanes):
        cuts[lane] |= sides[lane]
    self.context.kernels.bound_packed_cuts(&self.node, group, cuts, &self.bounds[first // LANES])


cdef inline Py_ssize_t list_highest(PackedScreen self) noexcept nogil:
    """List the lanes whose roots are within the error e of the highest.

    No root is taken, since (sqrt(B) - e)**2 >= B - 2 e sqrt(B) >= B - SHARE B - e**2 / SHARE.
    """
    cdef int32_t* lanes = self.contenders
    cdef double share_of_weight = CLASS_ERROR if self.search.stats.is_classification else VALUE_ERROR
    cdef double error = share_of_weight * self.node.weight
    cdef double highest = bound_of(self.context.kernels.highest_edge(self.bounds, self.n_groups))
    cdef Py_ssize_t i, n
    cdef int64_t first = INT64_MAX
    self.least_key = key_of_bound(highest * (1 - SHARE - 4 * KEY_MARGIN) - error * error * (1 / SHARE))
    n = self.context.kernels.find_keys(self.bounds, self.n_groups, self.least_key, lanes)
    if n > 1:
        for i in range(n):
            first = min(first, <int64_t>self.indices[lanes[i]] << 32 | i)
        lanes[0], lanes[<int32_t>first] = lanes[<int32_t>first], lanes[0]
    return n


cdef inline Py_ssize_t list_first_difference(PackedScreen self, Py_ssize_t n_lanes) noexcept nogil:
    """Two rows can be parted in only one way, so the first column in which they differ wins."""
    cdef const Node* node = self.search.node
    cdef const uint8_t* one = node.codes.by_row + node.code_rows[0] * node.codes.stride
    cdef const uint8_t* other = node.codes.by_row + node.code_rows[1] * node.codes.stride
    cdef Py_ssize_t lane, place
    cdef uint64_t is_constant, first = UINT64_MAX
    for lane in range(n_lanes):
        place = node.codes.lanes[self.indices[lane]]
        is_constant = -<uint64_t>(one[place] == other[place])  # -1 has every bit set.
        first = min(first, <uint64_t>self.indices[lane] << 32 | lane | is_constant)
    if first == UINT64_MAX:
        return 0
    lane = self.contenders[0] = <int32_t>first
    place = node.codes.lanes[self.indices[lane]]
    cdef int32_t low = min(one[place], other[place]), high = max(one[place], other[place])
    self.least_key, self.bounds[lane // LANES].top[lane % LANES] = 0, low
    self.bounds[lane // LANES].second[lane % LANES] = -1
    if self.context.params.random_cuts:
        draw_threshold(self, lane, low, high)
    return 1


cdef inline uint64_t draw_threshold(
    PackedScreen self, Py_ssize_t lane, int32_t low, int32_t high
) noexcept nogil:
    """Draw a lane's threshold between two codes as the scanner would, and return the seed."""
    cdef const Segment* segment = &self.search.node.segments[self.indices[lane]]
    cdef const double* values = segment.dictionary.values
    cdef uint64_t seed = seed_of(self.search.seed, segment.column)
    high = high if high < segment.dictionary.n_known else low
    self.thresholds[lane] = random_threshold(values[low], values[high], random_share(seed))
    return seed


cdef inline int evaluate_key(
    PackedScreen self, Py_ssize_t lane, int32_t key, ColumnScanner scanner
) except -1 nogil:
    """Sum the left side of a key's cut exactly, find the codes on either side of it, and try it."""
    cdef const Node* node = self.search.node
    cdef const NodeStats* stats = self.search.stats
    cdef Py_ssize_t i, index = self.indices[lane], n = node.n, stride = node.codes.stride
    cdef const uint8_t* codes = node.codes.by_row + node.codes.lanes[index]
    cdef const int32_t* payloads = self.node.payloads
    cdef const int32_t* rows = node.code_rows
    cdef const int64_t* residuals = NULL if stats.is_classification else stats.residuals
    cdef int32_t last = key & (MISSING_LEFT - 1)
    cdef int32_t also = node.segments[index].dictionary.n_known if key & MISSING_LEFT else -1
    cdef int64_t* sums = scanner.before
    cdef int32_t[MAX_PACKED_ROWS + 1] weight_before
    cdef int32_t code, is_left, n_left = 0, weight = 0, start = 0
    cdef uint32_t below = 255, above = 255  # Each is a distance, which wraps around on the wrong side.
    cdef int64_t target = 0
    weight_before[0] = 0
    for i in range(n):
        code = codes[rows[i] * stride]
        is_left = -((code <= last) | (code == also))
        below, above = min(below, <uint32_t>(last - code)), min(above, <uint32_t>(code - last - 1))
        n_left, weight = n_left - is_left, weight + (payloads[i] & MAX_COUNT & is_left)
        if residuals == NULL:
            weight_before[i + 1] = weight
        else:
            target += residuals[i] & is_left
    sums[ROWS], sums[WEIGHT], sums[TARGET] = n_left, weight, target
    for i in range(stats.n_targets if residuals == NULL else 0):
        sums[TARGET + i], start = weight_before[stats.class_end[i]] - weight_before[start], stats.class_end[i]
    return evaluate_cut(scanner, sums, last - below, last + 1 + above)
