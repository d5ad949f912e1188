"""Marks the side to which a split's own condition sends each row of a node.

A segment is quicker to read than the table, which serves wherever a segment will not do.
"""

from libc.stdint cimport int32_t, uint8_t, uint32_t
from libc.string cimport memchr, memset

from fasttree._columns.node cimport (
    N_CODES, Dictionary, Node, Segment, count_at_most, find_segment, gather_codes, is_spread,
)
from fasttree._core.enums cimport LEFT, RIGHT, THRESHOLD, UNKNOWN
from fasttree._core.split cimport Split, apply_condition
from fasttree._core.table cimport ColumnView, value_of
from fasttree._simd.kernels cimport NEW_VALUE, ROW_MASK


cdef enum:
    NEITHER = 4  # the side of a row whose branch is in neither half; it shares no bit with UNKNOWN


cdef bint mark_sides(
    const Node* node, const Split* split, Halves halves, const ColumnView* columns, const uint8_t* codes,
    uint8_t* sides,
) noexcept nogil:
    """Mark the rows of the first half LEFT, and those of the second RIGHT. True if any row is UNKNOWN.

    `codes` is NULL, or has the rows' shared codes in the split's column if those have been gathered already.
    """
    cdef const Segment* segment = find_segment(node, split.condition.feature)
    cdef const Dictionary* dictionary = NULL
    cdef const ColumnView* column = &columns[split.condition.feature]
    cdef bint is_threshold = split.condition.kind == THRESHOLD
    cdef Py_ssize_t i, n = node.n, n_left = split.position
    cdef uint8_t seen = 0
    if segment != NULL:
        dictionary = segment.dictionary
    if dictionary != NULL and (is_threshold or not dictionary.is_coarse):
        if node.codes == NULL:
            codes = <const uint8_t*>segment.data
        elif codes == NULL:
            gather_codes(node, segment - node.segments, sides)
            codes = sides
        mark_codes(node, dictionary, codes, column, split, halves, sides)
        if is_threshold and not dictionary.has_missing:
            return False
    elif segment != NULL and dictionary == NULL and (segment.length == n or n_left >= 0):
        if is_threshold and n_left < 0:
            n_left = count_left(node, segment, column, split.condition.threshold)
        mark_sorted(node, segment, column, split, halves, n_left, sides)
        if is_threshold:
            return segment.n_known < segment.length
    else:
        for i in range(n):
            sides[i] = side_of(split, halves, value_of(column, node.rows[i]))
    for i in range(n):
        seen |= sides[i]
    return seen & UNKNOWN != 0


cdef inline uint8_t side_of(const Split* split, Halves halves, double value) noexcept nogil:
    cdef int32_t branch = apply_condition(&split.condition, value)
    if branch < 0:
        return UNKNOWN
    if halves.left_first <= branch < halves.left_stop:
        return LEFT
    return RIGHT if halves.right_first <= branch < halves.right_stop else NEITHER


cdef inline void mark_codes(
    const Node* node, const Dictionary* dictionary, const uint8_t* codes, const ColumnView* column,
    const Split* split, Halves halves, uint8_t* sides,
) noexcept nogil:
    """The codes may lie in `sides` itself."""
    cdef Py_ssize_t i, n = node.n, n_left = split.position
    cdef uint8_t[N_CODES + 1] side_of_code
    if split.condition.kind == THRESHOLD:
        if n_left < 0:
            n_left = count_at_most(dictionary, split.condition.threshold)
        mark_threshold(node, dictionary, codes, column, split.condition.threshold, n_left, sides)
    elif n < dictionary.n_known:
        for i in range(n):
            sides[i] = side_of(split, halves, dictionary.values[codes[i]])
    else:
        for i in range(dictionary.n_known + 1):
            side_of_code[i] = side_of(split, halves, dictionary.values[i])
        for i in range(n):
            sides[i] = side_of_code[codes[i]]


cdef inline void mark_threshold(
    const Node* node, const Dictionary* dictionary, const uint8_t* codes, const ColumnView* column,
    double threshold, Py_ssize_t n_left, uint8_t* sides,
) noexcept nogil:
    """The first `n_left` codes go left. If the next is a bin of several values, the table places its rows."""
    cdef Py_ssize_t i, n = node.n
    cdef uint8_t code, side, first_right = min(n_left, N_CODES - 1), last_known = dictionary.n_known - 1
    cdef uint8_t some_go_right = n_left < N_CODES
    cdef uint8_t undecided = NEITHER if is_spread(dictionary, n_left) else 0
    for i in range(n):  # This loop has no branch.
        code = codes[i]
        side = ((code >= first_right) & some_go_right) + (code > last_known)  # LEFT, RIGHT or UNKNOWN
        sides[i] = <uint8_t>(side + (undecided & -(code == first_right)))
    cdef uint8_t* found = <uint8_t*>memchr(sides, NEITHER + RIGHT, n) if undecided else NULL
    while found != NULL:
        found[0] = value_of(column, node.rows[found - sides]) > threshold
        found = <uint8_t*>memchr(found, NEITHER + RIGHT, sides + n - found)


cdef inline Py_ssize_t count_left(
    const Node* node, const Segment* segment, const ColumnView* column, double threshold
) noexcept nogil:
    """Find a threshold's place among a dense column's sorted indices, by bisection."""
    cdef const uint32_t* indices = <const uint32_t*>segment.data
    cdef Py_ssize_t middle, n_left = 0, high = segment.n_known
    while n_left < high:
        middle = (n_left + high) // 2
        if value_of(column, node.rows[indices[middle] & ROW_MASK]) <= threshold:
            n_left = middle + 1
        else:
            high = middle
    return n_left


cdef inline void mark_sorted(
    const Node* node, const Segment* segment, const ColumnView* column, const Split* split,
    Halves halves, Py_ssize_t n_left, uint8_t* sides,
) noexcept nogil:
    """A threshold has `n_left` known rows on its left."""
    cdef const uint32_t* indices = <const uint32_t*>segment.data
    cdef Py_ssize_t i, n_zeros = node.n - segment.length
    cdef uint8_t side = LEFT
    if split.condition.kind != THRESHOLD:
        for i in range(segment.n_known):
            if indices[i] & NEW_VALUE:
                side = side_of(split, halves, value_of(column, node.rows[indices[i] & ROW_MASK]))
            sides[indices[i] & ROW_MASK] = side
    # One side is filled in, and only the other is visited. A sparse column's zeros have no indices to visit.
    elif n_left > segment.n_negative if n_zeros else 2 * n_left > node.n:
        memset(sides, LEFT, node.n)
        for i in range(n_left - n_zeros, segment.n_known):
            sides[indices[i] & ROW_MASK] = RIGHT
    else:
        memset(sides, RIGHT, node.n)
        for i in range(n_left):
            sides[indices[i] & ROW_MASK] = LEFT
    for i in range(segment.n_known, segment.length):
        sides[indices[i] & ROW_MASK] = UNKNOWN
