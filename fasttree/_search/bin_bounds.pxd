# Bounds on the cuts inside a bin that spans several values. Dask's bins and a coarse column's share them.
#
# Each class's part of the gain, like an output's, is convex in the left side's sums. So over the sums that a
# bin allows, it is greatest at a corner.
from libc.math cimport INFINITY
from libc.stdint cimport int64_t

from fasttree._columns.stats cimport sums_width
from fasttree._core.enums cimport ROWS, TARGET, WEIGHT
from fasttree._criterion cimport Scan


cdef struct Excess:
    # How far some of a bin's rows can take an output's sum above `slope` times their weight. Any slope works.
    double slope
    int64_t most


cdef inline bint may_be_cut(Scan scan, const int64_t* left, const int64_t* inside) noexcept nogil:
    """Whether a cut inside a bin, or at its edges, might meet the size limits."""
    cdef const int64_t* whole = scan.whole
    return (
        min(left[ROWS] + inside[ROWS], whole[ROWS] - left[ROWS]) >= scan.min_rows
        and min(left[WEIGHT] + inside[WEIGHT], whole[WEIGHT] - left[WEIGHT]) >= scan.min_weight
    )


cdef inline double max_gain_inside(
    Scan scan, const int64_t* left, const int64_t* inside, const Excess* excesses
) noexcept nogil:
    """No cut inside a bin or at its edges gains more. A regression has an excess for each output."""
    cdef const int64_t* whole = scan.whole
    cdef Py_ssize_t k
    cdef int corner
    cdef int64_t w, x, corner_weight, most, trend, W = whole[WEIGHT]
    cdef int64_t least = scan.criterion.refuses_zero  # Under a deviance, a side's sum is at least this.
    cdef double best, gain = 0
    for k in range(TARGET, sums_width(scan.stats)):
        best = 0
        for corner in range(4 if whole[k] or not scan.criterion.power else 0):
            if scan.stats.is_classification:
                # All or none of this class go left, and all or none of the others.
                x = left[k] + inside[k] * (corner & 1)
                w = left[WEIGHT] + inside[k] * (corner & 1) + (inside[WEIGHT] - inside[k]) * (corner >> 1)
                if not 0 < w < W:
                    continue
            else:  # The greatest or the least excess goes left, with the greatest or the least weight.
                most = excesses[k - TARGET].most
                trend = <int64_t>(excesses[k - TARGET].slope * inside[WEIGHT])
                if corner & 1:
                    x = left[k] + most + trend * (corner >> 1)
                else:
                    x = left[k] + (inside[k] - most) - trend * (1 - (corner >> 1))
                corner_weight = left[WEIGHT] + inside[WEIGHT] * (corner >> 1)
                w = min(max(corner_weight, 1), W - 1)
                if trend and not (least <= x <= whole[k] - least and w == corner_weight):
                    return INFINITY  # Moving a sloping corner to where a cut can be might lower the bound.
                if scan.criterion.needs_positive:
                    x = min(max(x, least), whole[k] - least)
            best = max(best, scan.criterion.target_gain(W, whole[k], w, x))
        gain += best
    return gain
