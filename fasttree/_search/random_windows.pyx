"""Under random cuts, gives the screen a few bins for each column, which lie around its threshold.

They hold the rows below the threshold's own bin, in it and above it, and the missing ones.
"""

from libc.math cimport INFINITY
from libc.stdint cimport int32_t, uint8_t, uint32_t
from libc.string cimport memset

from fasttree._columns.node cimport Dictionary, Node, Segment, is_spread, padded_size
from fasttree._core.memory cimport lowest_bit
from fasttree._core.table cimport stored_value
from fasttree._search.context cimport Context
from fasttree._search.node_histograms cimport Lanes, lane_rows
from fasttree._search.scanner cimport NodeSearch, seed_of
from fasttree._search.thresholds cimport random_share, random_threshold
from fasttree._simd.kernels cimport (
    FEW_BINS, GROUPS_AT_ONCE, LANES, TILE_LANES, TILE_OF_ROWS, TILE_SIZE, LaneGroup, LaneRows,
)


cdef struct Ranges:
    # The known values of a node's rows, in the lanes of the groups from `first` on.
    Py_ssize_t first, n_lanes
    uint8_t[TILE_LANES] lowest, highest
    double[TILE_LANES] least, greatest


cdef LaneGroup* windows_for(
    Context context, const NodeSearch* search, const Lanes* lanes, LaneGroup* groups
) noexcept nogil:
    """Fill in a group for each of the lanes' own, and return them."""
    cdef Py_ssize_t g, i, n_lanes = 0
    cdef Ranges ranges
    for g in range(lanes.n_groups):
        groups[g].n_lanes = lanes.groups[g].n_lanes
        groups[g].n_codes = FEW_BINS - (not lanes.groups[g].has_missing)
        groups[g].has_missing, groups[g].is_coarse = lanes.groups[g].has_missing, lanes.groups[g].is_coarse
        groups[g].is_wide, groups[g].place = False, lanes.groups[g].place
        n_lanes = n_lanes + groups[g].n_lanes
        for i in range(LANES):
            groups[g].missing[i] = FEW_BINS - 1
    ranges.first = 0
    while ranges.first < lanes.n_groups:
        ranges.n_lanes = min(n_lanes - ranges.first * LANES, <Py_ssize_t>TILE_LANES)
        find_ranges(context, search.node, lanes, &ranges)
        set_windows(groups + ranges.first, search, lanes.indices + ranges.first * LANES, &ranges)
        ranges.first += GROUPS_AT_ONCE
    return groups


cdef inline void find_ranges(
    Context context, const Node* node, const Lanes* lanes, Ranges* ranges
) noexcept nogil:
    """Find the extreme codes. Where one stands for several values, a second pass reads those of its rows."""
    cdef const int32_t* indices = lanes.indices + ranges.first * LANES
    cdef const Dictionary* dictionary
    cdef uint8_t[TILE_SIZE] tile
    cdef uint8_t[TILE_LANES] last_known
    cdef uint32_t[TILE_OF_ROWS] extremes
    cdef Py_ssize_t i, n, lane, start = 0
    cdef uint32_t found, unknown = 0
    cdef int32_t column
    cdef double value
    cdef LaneRows rows
    memset(ranges.lowest, 255, TILE_LANES)
    memset(ranges.highest, 0, TILE_LANES)
    for i in range(ranges.n_lanes):
        last_known[i] = node.segments[indices[i]].dictionary.n_known - 1
    while start < node.n:
        n = min(node.n - start, <Py_ssize_t>TILE_OF_ROWS)
        rows = lane_rows(context, node, lanes, ranges.first, start, n, tile)
        context.kernels.find_ranges(&rows, last_known, ranges.lowest, ranges.highest)
        start += TILE_OF_ROWS
    for i in range(ranges.n_lanes):
        dictionary = node.segments[indices[i]].dictionary
        ranges.least[i] = dictionary.values[ranges.lowest[i]]
        ranges.greatest[i] = dictionary.values[ranges.highest[i]]
        if dictionary.is_coarse and ranges.lowest[i] < dictionary.n_known:
            ranges.least[i], ranges.greatest[i] = INFINITY, -INFINITY
            unknown |= <uint32_t>1 << i
    start = 0
    while unknown and start < node.n:
        n = min(node.n - start, <Py_ssize_t>TILE_OF_ROWS)
        rows = lane_rows(context, node, lanes, ranges.first, start, n, tile)
        context.kernels.find_extremes(&rows, ranges.lowest, ranges.highest, extremes)
        for i in range(n):
            found = extremes[i] & unknown
            while found:
                lane, found = lowest_bit(found), found & (found - 1)
                column = node.segments[indices[lane]].column
                value = stored_value(&context.columns[column], node.rows[start + i])
                ranges.least[lane] = min(ranges.least[lane], value)
                ranges.greatest[lane] = max(ranges.greatest[lane], value)
        start += TILE_OF_ROWS


cdef inline void set_windows(
    LaneGroup* groups, const NodeSearch* search, const int32_t* indices, const Ranges* ranges
) noexcept nogil:
    """Find each threshold's code. The lanes take each step of `count_at_most` in turn, so that none waits."""
    cdef const Segment* segment
    cdef const double* values[TILE_LANES]
    cdef double[TILE_LANES] thresholds
    cdef int32_t[TILE_LANES] counts, last
    cdef Py_ssize_t i, step = 1
    for i in range(ranges.n_lanes):
        segment = &search.node.segments[indices[i]]
        thresholds[i] = random_threshold(
            ranges.least[i], ranges.greatest[i], random_share(seed_of(search.seed, segment.column))
        )
        values[i], counts[i], last[i] = segment.dictionary.values, 0, segment.dictionary.n_known
        step |= last[i]
    step = padded_size(step) >> 1
    while step:
        for i in range(ranges.n_lanes):
            counts[i] += step & -<int32_t>(values[i][min(counts[i] + step - 1, last[i])] <= thresholds[i])
        step >>= 1
    for i in range(ranges.n_lanes):
        set_window(&groups[i // LANES], i % LANES, search.node.segments[indices[i]].dictionary, counts[i])


cdef inline void set_window(
    LaneGroup* group, Py_ssize_t lane, const Dictionary* dictionary, int n_left
) noexcept nogil:
    """The first bin always has code 0. So if the threshold's own bin is that one, the second is empty."""
    cdef bint is_divided = n_left < dictionary.n_known and is_spread(dictionary, n_left)
    group.limits[0][lane], group.limits[1][lane] = max(n_left - 1, 0), max(n_left - 1 + is_divided, 0)
    group.limits[2][lane], group.spread[0][lane] = dictionary.n_known - 1, is_divided << (n_left > 0)
