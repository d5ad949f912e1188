"""Sums a partition's rows by node, column and bin, as the integers that the engine's scans read."""

cimport cython
from libc.math cimport INFINITY, copysign, isfinite
from libc.stdint cimport int32_t, int64_t, uint64_t
from libc.stdlib cimport free

from fasttree._memory cimport Buffer, bit_length, extend
from fasttree._sort cimport exact_key
from fasttree._stats cimport MASS, ROWS, SLOTS
from fasttree._table cimport Table, value_of

import numpy as np

RANGE = np.dtype(
    [("low", "f8"), ("high", "f8"), ("origin", "f8"), ("scale", "f8"), ("first", "i8"), ("n_bins", "i8")]
)
LISTED = np.dtype([("value", "f8"), ("mass", "i8"), ("amount", "i8"), ("source", "i8")])


cdef struct Range:
    # The values from `low` to `high` of one column in one node.
    double low, high
    double origin, scale   # bins of equal width; with scale 0, of equally many representable numbers
    int64_t first, n_bins  # with no bins, its rows are listed one by one


cdef struct Listed:
    double value
    int64_t mass
    int64_t amount  # or label
    int64_t source  # the range that it lies in


cdef inline int64_t bin_of(const Range* span, double value) noexcept nogil:
    """Any rule will do that never puts a greater value in an earlier bin."""
    cdef uint64_t low, width
    if span.scale:
        return <int64_t>min(max((value - span.origin) * span.scale, 0.0), span.n_bins - 1.0)
    low = exact_key(span.low)
    width = exact_key(span.high) - low
    return (exact_key(value) - low) >> max(bit_length(width) - bit_length(span.n_bins) + 1, 0)


@cython.final
cdef class Finder:
    """Finds a value's range among those of one owner, which is a column in a node.

    On noise an owner has thousands. A guide bins their whole span, and `below` has for each of its bins
    the first range that starts in it or later, which leaves one or two to search.
    """

    cdef const Range[::1] ranges
    cdef const int64_t[::1] starts
    cdef Range[::1] guides
    cdef int64_t[::1] below

    def __cinit__(self, ranges, starts):
        self.ranges, self.starts = ranges, starts
        self.guides = np.zeros(len(starts), RANGE)
        self.below = np.empty(2 * len(ranges) + len(starts), np.int64)
        cdef Py_ssize_t owner, cell, i, stop
        cdef Range* guide
        for owner in range(self.starts.shape[0] - 1):
            i, stop, guide = self.starts[owner], self.starts[owner + 1], &self.guides[owner]
            if i == stop:
                continue
            guide.low, guide.high = self.ranges[i].low, self.ranges[stop - 1].high
            guide.origin, guide.first, guide.n_bins = guide.low, 2 * i + owner, 2 * (stop - i)
            guide.scale = guide.n_bins / (guide.high - guide.low)
            if not isfinite(guide.scale):
                guide.scale = 0
            for cell in range(guide.n_bins + 1):
                while i < stop and bin_of(guide, self.ranges[i].low) < cell:
                    i += 1
                self.below[guide.first + cell] = i

    cdef inline Py_ssize_t find(self, Py_ssize_t owner, double value) noexcept nogil:
        """-1 if the value is in none. The owner must have a range."""
        cdef const Range* guide = &self.guides[owner]
        cdef Py_ssize_t cell, middle, high, low = self.starts[owner]
        if not ((guide.low <= value) & (value <= guide.high)):
            return -1
        if guide.n_bins == 2:
            return low
        cell = guide.first + bin_of(guide, value)
        low, high = max(self.below[cell] - 1, low), self.below[cell + 1] - 1
        while low < high:
            middle = (low + high + 1) // 2
            if self.ranges[middle].low <= value:
                low = middle
            else:
                high = middle - 1
        return low if value <= self.ranges[low].high else -1


def tally(
    Table table not None, const int32_t[::1] places, target, const double[::1] weights,
    const double[:, ::1] units, ranges, const int64_t[::1] starts, Py_ssize_t n_classes,
):
    """Returns each node's sums and moments, each bin's sums and extent, and the listed rows.

    `units` has each node's mass per weight, centre, and amount per mass and residual. The ranges of node
    `i` and column `j` ascend from `starts[i * n_columns + j]`. Sums are rows, mass, and each class's mass
    or else the amount and its positive part. Moments are the sums of squared masses and of amount times
    residual, and the least and greatest target.
    """
    cdef Py_ssize_t width = SLOTS + (n_classes or 2), n_nodes = len(units), n_listed = 0
    cdef Py_ssize_t n_bins = ranges["n_bins"].sum()
    cdef const int32_t[:, ::1] labels = None
    cdef const double[:, ::1] values = None
    if n_classes:
        labels = target
    else:
        values = target
    results = (
        np.zeros((n_nodes, width), np.int64), np.tile([0, 0, INFINITY, -INFINITY], (n_nodes, 1)),
        np.zeros((n_bins, width), np.int64), np.tile([INFINITY, -INFINITY], (n_bins, 1)),
    )
    cdef int64_t[:, ::1] totals = results[0], sums = results[2]
    cdef double[:, ::1] moments = results[1], extents = results[3]
    cdef Finder finder = Finder(ranges, starts)
    cdef Py_ssize_t row, node, j, source, slot = SLOTS, p = table.n_columns
    cdef int64_t mass = 1, amount, at
    cdef double value, residual
    cdef bint weighted = weights is not None
    cdef const Range* span
    cdef Buffer listed = Buffer(NULL, 0)
    cdef Listed[::1] copied
    try:
        with nogil:
            for row in range(table.n_rows):
                node = places[row]
                if node < 0:
                    continue
                if weighted:
                    mass = max(<int64_t>(weights[row] * units[node, 0] + 0.5), 1)
                moments[node, 0] += <double>mass * mass
                if n_classes:
                    slot, amount = SLOTS + labels[row, 0], mass
                else:
                    residual = (values[row, 0] - units[node, 1]) * units[node, 2]
                    amount = <int64_t>(residual * mass + copysign(0.5, residual))
                    moments[node, 1] += residual * mass * residual
                    moments[node, 2] = min(moments[node, 2], values[row, 0])
                    moments[node, 3] = max(moments[node, 3], values[row, 0])
                add(&totals[node, 0], slot, mass, amount, n_classes == 0)
                for j in range(p):
                    if starts[node * p + j] == starts[node * p + j + 1]:
                        continue
                    value = value_of(&table.columns[j], row)
                    source = finder.find(node * p + j, value)
                    if source < 0:
                        continue
                    span = &finder.ranges[source]
                    if span.n_bins == 0:
                        extend(&listed, n_listed + 1, sizeof(Listed))
                        (<Listed*>listed.data)[n_listed] = Listed(
                            value, mass, slot - SLOTS if n_classes else amount, source
                        )
                        n_listed += 1
                        continue
                    at = span.first + bin_of(span, value)
                    add(&sums[at, 0], slot, mass, amount, n_classes == 0)
                    extents[at, 0], extents[at, 1] = min(extents[at, 0], value), max(extents[at, 1], value)
        rows = np.empty(n_listed, LISTED)
        copied = rows
        for row in range(n_listed):
            copied[row] = (<Listed*>listed.data)[row]
    finally:
        free(listed.data)
    return (*results, rows)


cdef inline void add(
    int64_t* sums, Py_ssize_t slot, int64_t mass, int64_t amount, bint is_value
) noexcept nogil:
    sums[ROWS] += 1
    sums[MASS] += mass
    sums[slot] += amount
    if is_value:
        sums[SLOTS + 1] += max(amount, 0)
