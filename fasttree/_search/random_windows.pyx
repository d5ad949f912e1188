"""Under random cuts, gives the screen a few bins for each column, which lie around its threshold.

They hold the rows below the threshold's own bin, in it and above it, and the missing ones.
"""

from libc.math cimport INFINITY
from libc.stdint cimport int32_t, uint8_t, uint32_t
from libc.string cimport memset

from fasttree._columns.node cimport Dictionary, Node, count_at_most, is_spread
from fasttree._core.memory cimport lowest_bit
from fasttree._core.table cimport stored_value
from fasttree._search.context cimport Context
from fasttree._search.node_histograms cimport Lanes, lane_rows
from fasttree._search.scanner cimport NodeSearch, seed_of
from fasttree._search.thresholds cimport random_share, random_threshold
from fasttree._simd.kernels cimport FEW_BINS, GROUPS_AT_ONCE, LANES, TILE_OF_ROWS, LaneGroup, LaneRows


cdef enum:
    N_LANES = GROUPS_AT_ONCE * LANES


cdef struct Ranges:
    # The known values of a node's rows, in the lanes of the groups from `first` on.
    Py_ssize_t first, n_lanes
    uint8_t[N_LANES] lowest, highest
    double[N_LANES] least, greatest


cdef LaneGroup* windows_for(Context context, const NodeSearch* search, const Lanes* lanes, LaneGroup* groups) noexcept nogil:
    """Fill in a group for each of the lanes' own, and return them."""
    cdef Py_ssize_t g, i, lane, n_lanes = 0
    cdef Ranges ranges
    for g in range(lanes.n_groups):
        groups[g].n_lanes, groups[g].n_codes = lanes.groups[g].n_lanes, FEW_BINS - (not lanes.groups[g].has_missing)
        groups[g].has_missing, groups[g].is_coarse = lanes.groups[g].has_missing, lanes.groups[g].is_coarse
        groups[g].is_wide, groups[g].place = False, lanes.groups[g].place
        n_lanes = n_lanes + groups[g].n_lanes
        for i in range(LANES):
            groups[g].missing[i] = FEW_BINS - 1
    ranges.first = 0
    while ranges.first < lanes.n_groups:
        ranges.n_lanes = min(n_lanes - ranges.first * LANES, <Py_ssize_t>N_LANES)
        find_ranges(context, search.node, lanes, &ranges)
        for i in range(ranges.n_lanes):
            lane = ranges.first * LANES + i
            set_window(&groups[lane // LANES], lane % LANES, search, lanes.indices[lane], ranges.least[i], ranges.greatest[i])
        ranges.first += GROUPS_AT_ONCE
    return groups


cdef inline void find_ranges(Context context, const Node* node, const Lanes* lanes, Ranges* ranges) noexcept nogil:
    """Find the extreme codes. Where one stands for several values, a second pass reads those of its rows."""
    cdef const int32_t* indices = lanes.indices + ranges.first * LANES
    cdef const Dictionary* dictionary
    cdef uint8_t[N_LANES * TILE_OF_ROWS] tile
    cdef uint8_t[N_LANES] last_known
    cdef uint32_t[TILE_OF_ROWS] extremes
    cdef Py_ssize_t i, lane, start = 0
    cdef uint32_t found, unknown = 0
    cdef double value
    cdef LaneRows rows
    memset(ranges.lowest, 255, N_LANES)
    memset(ranges.highest, 0, N_LANES)
    for i in range(ranges.n_lanes):
        last_known[i] = node.segments[indices[i]].dictionary.n_known - 1
    while start < node.n:
        rows = lane_rows(node, lanes, ranges.first, start, min(node.n - start, <Py_ssize_t>TILE_OF_ROWS), tile)
        context.kernels.find_ranges(&rows, last_known, ranges.lowest, ranges.highest)
        start += TILE_OF_ROWS
    for i in range(ranges.n_lanes):
        dictionary = node.segments[indices[i]].dictionary
        ranges.least[i], ranges.greatest[i] = dictionary.values[ranges.lowest[i]], dictionary.values[ranges.highest[i]]
        if dictionary.is_coarse and ranges.lowest[i] < dictionary.n_known:
            ranges.least[i], ranges.greatest[i], unknown = INFINITY, -INFINITY, unknown | <uint32_t>1 << i
    start = 0
    while unknown and start < node.n:
        rows = lane_rows(node, lanes, ranges.first, start, min(node.n - start, <Py_ssize_t>TILE_OF_ROWS), tile)
        context.kernels.find_extremes(&rows, ranges.lowest, ranges.highest, extremes)
        for i in range(<Py_ssize_t>rows.n):
            found = extremes[i] & unknown
            while found:
                lane, found = lowest_bit(found), found & (found - 1)
                value = stored_value(&context.columns[node.segments[indices[lane]].column], node.rows[start + i])
                ranges.least[lane], ranges.greatest[lane] = min(ranges.least[lane], value), max(ranges.greatest[lane], value)
        start += TILE_OF_ROWS


cdef inline void set_window(
    LaneGroup* group, Py_ssize_t lane, const NodeSearch* search, Py_ssize_t index, double least, double greatest
) noexcept nogil:
    """The first bin always has code 0. So if the threshold's own bin is that one, the second is empty."""
    cdef const Dictionary* dictionary = search.node.segments[index].dictionary
    cdef double share = random_share(seed_of(search.seed, search.node.segments[index].column))
    cdef Py_ssize_t n_left = count_at_most(dictionary, random_threshold(least, greatest, share))
    cdef bint is_divided = n_left < dictionary.n_known and is_spread(dictionary, n_left)
    group.limits[0][lane], group.limits[1][lane] = max(n_left - 1, 0), max(n_left - 1 + is_divided, 0)
    group.limits[2][lane], group.spread[0][lane] = dictionary.n_known - 1, is_divided << (n_left > 0)
