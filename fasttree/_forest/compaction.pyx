"""The passes that make a tree's arrays compact. They release the GIL, so that a forest's threads overlap."""

from libc.float cimport FLT_MAX
from libc.math cimport INFINITY, fabs
from libc.stdint cimport int64_t, uint8_t

from fasttree._core.arena cimport NodeRow
from fasttree._core.enums cimport LEAF, SUBSET

import numpy as np

# A node's flags. Its `is_fine` is in the bits from FINE_SHIFT up.
IS_SPLIT, IS_SUBSET, MISSING_RIGHT, FINE_SHIFT = 1, 2, 4, 3
NOTHING = np.empty(0, np.uint8)


def gather_fields(const NodeRow[::1] nodes):
    """Those fields of a `CompactTree` that a two-way tree's nodes give, and the position of each leaf."""
    cdef Py_ssize_t i, split = 0, n_splits = nodes.shape[0] // 2
    flags, leaves = np.empty(nodes.shape[0], np.uint8), np.empty(n_splits + 1, np.intp)
    fields = np.empty((5, n_splits + 1))
    cdef uint8_t[::1] own_flags = flags
    cdef Py_ssize_t[::1] own_leaves = leaves
    cdef double[:, ::1] own = fields
    cdef uint8_t is_split = IS_SPLIT, is_subset = IS_SUBSET, missing_right = MISSING_RIGHT, shift = FINE_SHIFT
    cdef const NodeRow* node
    with nogil:
        for i in range(nodes.shape[0]):  # Each node is written as a split and as a leaf, to spare a branch.
            node = &nodes[i]
            own_flags[i] = (node.kind != LEAF) * (
                is_split + is_subset * (node.kind == SUBSET) + missing_right * node.missing
                + (node.is_fine << shift)
            )
            own[0, split], own[1, split] = node.feature, 0 if node.kind == SUBSET else node.threshold
            own[2, i - split], own[3, i - split], own[4, i - split] = node.n_rows, node.weight, node.impurity
            own_leaves[i - split] = i
            split += node.kind != LEAF
    at_splits = dict(zip(("features", "thresholds"), fields[:2, :n_splits]))
    return {"flags": flags} | at_splits | dict(zip(("n_rows", "weights", "impurities"), fields[2:])), leaves


def narrowed(array):
    """The numbers as a flat array of the smallest type that holds them all exactly."""
    if not array.size:
        return NOTHING
    array = array.ravel()
    if array.dtype == np.uint8:
        return array
    cdef const double[::1] values = array.astype(np.float64, copy=False)
    cdef Py_ssize_t i
    cdef double value, highest = 0
    cdef bint are_whole = True, are_single = True
    with nogil:
        for i in range(values.shape[0]):
            value = values[i]
            highest = max(highest, value)
            are_whole = are_whole and 0 <= value < 2.0 ** 32 and <int64_t>value == value
            are_single &= <float>value == value if fabs(value) <= FLT_MAX else fabs(value) == INFINITY
            if not (are_whole or are_single):
                break
    if are_whole:
        return array.astype(np.uint8 if highest < 2 ** 8 else np.uint16 if highest < 2 ** 16 else np.uint32)
    return array.astype(np.float32 if are_single else np.float64)
