"""Takes a few targets from each leaf, in one pass over the rows in order of their targets."""

from libc.stdint cimport int32_t, uint64_t

from fasttree._core.hashing cimport mix

import numpy as np


def spaced_targets(
    const int32_t[::1] rows, const double[:] targets, const double[::1] weights,
    const Py_ssize_t[::1] leaves, const double[::1] totals, const int32_t[::1] sizes, uint64_t seed,
):
    """Leaf by leaf, the targets at the shares (i + u) / size of its weight, for a random u from 0 to 1.

    `targets`, `weights` and `leaves` are by the table's row, and `totals` and `sizes` by node.
    """
    cdef const Py_ssize_t[::1] stops = np.cumsum(sizes, dtype=np.intp)
    result = np.empty(stops[len(stops) - 1])
    cdef double[::1] taken = result, seen = np.zeros(len(sizes))
    cdef int32_t[::1] n_taken = np.zeros(len(sizes), np.int32)
    cdef Py_ssize_t i, row, leaf
    cdef double start
    with nogil:
        for i in range(rows.shape[0]):
            row = rows[i]
            leaf = leaves[row]
            if weights[row] == 0 or sizes[leaf] == 0:
                continue
            seen[leaf], start = seen[leaf] + weights[row], (mix(seed, leaf) >> 11) * 2.0 ** -53
            while n_taken[leaf] < sizes[leaf]:
                # The target is written first, in case rounding keeps the last share from being reached.
                taken[stops[leaf] - sizes[leaf] + n_taken[leaf]] = targets[row]
                if seen[leaf] * sizes[leaf] <= (n_taken[leaf] + start) * totals[leaf]:
                    break
                n_taken[leaf] += 1
    return result
