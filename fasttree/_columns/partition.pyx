"""The stable partition that hands a node's rows and presorted columns on to its children.

Rows are renumbered at each split, so that a node's ids run from 0 and its look-ups stay in a range that
shrinks with it. Here rows 1 and 2 go left, and * marks a value that differs from the one before:

    row          0  1  2  3        parent  *2  0 *3 *1
    new id       2  0  1  3        left    *1 *0         rows 2 and 1
    n_left       2                 right   *0 *1         rows 0 and 3; row 2 passed its * on to row 0
"""

cimport cython
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t, uint64_t
from libc.stdlib cimport free
from libc.string cimport memcpy, memset

from fasttree._columns.node cimport PADDING, Node, Segment, bare_node, new_node, varies
from fasttree._core.enums cimport LEFT
from fasttree._core.memory cimport allocate, fetch_add, flags_as_bits, reserve
from fasttree._simd.kernels cimport Renumbering, kernels_for


@cython.final
cdef class Partitioner:
    """Scratch for partitions. One thread uses it at a time."""

    def __cinit__(self, instruction_set, Py_ssize_t max_cached_rows):
        self.kernels, self.max_cached_rows = kernels_for(instruction_set), max_cached_rows

    def __dealloc__(self):
        free(self.new_id.data)
        free(self.left_bits.data)
        free(self.ranks.data)
        free(self.spare.data)

    cdef int split_rows(self, Partition* partition, const uint8_t* sides) except -1 nogil:
        """Start a partition in place. The caller frees both children, even on failure."""
        cdef const Node* parent = partition.parent
        cdef Py_ssize_t n = parent.n
        cdef Node* left = new_node(parent)
        partition.left = left
        cdef Node* right = new_node(parent)
        partition.right = right
        cdef void* spare = reserve(&self.spare, n + 8, 4 if parent.weights == NULL else 8)
        mark_left(self, partition, sides, LEFT, LEFT)
        if parent.codes == NULL:
            renumber(self, partition)
        self.kernels.partition_rows(<uint32_t*>parent.rows, n, partition.left_bits, <uint32_t*>spare)
        right.n = n - left.n
        left.rows, right.rows = parent.rows, parent.rows + left.n
        if parent.codes != NULL:
            right.code_rows += left.n
        if parent.weights != NULL:
            self.kernels.partition_weights(parent.weights, n, partition.left_bits, <double*>spare)
            left.weights, right.weights = parent.weights, parent.weights + left.n
        if parent.block != NULL:
            fetch_add(parent.block, 2)
            left.block = right.block = parent.block
        return 0

    cdef int copy_rows(
        self, Partition* partition, const uint8_t* sides, int side, int also, bint weighted
    ) except -1 nogil:
        """Start copying the rows of `side` and `also` into `partition.left`, leaving the parent whole.

        The copy has weights if the parent does, or if it is to be `weighted`.
        """
        cdef const Node* parent = partition.parent
        weighted |= parent.weights != NULL
        cdef Node* copy = new_node(parent)
        partition.left, partition.right = copy, NULL
        mark_left(self, partition, sides, side, also)
        renumber(self, partition)
        cdef const uint32_t* new_id = partition.renumbering.new_id
        cdef Py_ssize_t i, n = copy.n
        lay_out(copy, parent, weighted)
        for i in range(parent.n):  # Rows that are left out all land in the spare place at `n`.
            copy.rows[min(new_id[i], n)] = parent.rows[i]
        if weighted:
            for i in range(parent.n):
                copy.weights[min(new_id[i], n)] = 1 if parent.weights == NULL else parent.weights[i]
        return 0

    cdef int move_segments(
        self, const Partition* partition, Py_ssize_t start, Py_ssize_t end
    ) except -1 nogil:
        cdef Py_ssize_t index
        reserve(&self.spare, partition.parent.n, 4)
        for index in range(start, end):
            move_segment(self, partition, index)
        return 0


cdef Node* copy_node(const Node* node, bint with_segments, bint weighted) except NULL nogil:
    cdef Node source = node[0] if with_segments else bare_node(node.rows, node.weights, node.n)
    cdef Node* copy = copy_rows_of(&source, weighted)
    cdef const Segment* segment
    cdef Py_ssize_t i
    for i in range(count_own_segments(copy)):
        segment = &node.segments[i]
        memcpy(copy.segments[i].data, segment.data, segment.length * width_of(segment))
    return copy


cdef Node* copy_rows_of(const Node* node, bint weighted) except NULL nogil:
    """A copy whose own segments, if it has any, have room for their data but are yet to be filled."""
    cdef Node* copy = new_node(node)
    cdef Py_ssize_t i
    for i in range(count_own_segments(copy)):
        copy.segments[i] = node.segments[i]
    try:
        lay_out(copy, node, weighted or node.weights != NULL)
    finally:
        if copy.block == NULL:
            free(copy)
    memcpy(copy.rows, node.rows, node.n * sizeof(int32_t))
    if node.weights != NULL:
        memcpy(copy.weights, node.weights, node.n * sizeof(double))
    return copy


cdef inline Py_ssize_t count_own_segments(const Node* node) noexcept nogil:
    return node.n_segments if node.codes == NULL else 0


cdef int lay_out(Node* copy, const Node* source, bint weighted) except -1 nogil:
    """Give a copy of some of the source's rows one block: a use count, weights, rows and segments."""
    cdef Py_ssize_t i, n = copy.n
    cdef size_t offset = 8 + (n + 1) * 8 * weighted + (n + 2) // 2 * 8, size = offset
    for i in range(count_own_segments(copy)):
        size += copied_size(&source.segments[i], n)
    copy.block = <int64_t*>allocate(size, 1)
    copy.block[0] = 1
    copy.weights = <double*>(copy.block + 1) if weighted else NULL
    copy.rows = copy.code_rows = <int32_t*>(copy.block + 1 + (n + 1) * weighted)
    for i in range(count_own_segments(copy)):
        copy.segments[i].data = <char*>copy.block + offset
        offset += copied_size(&source.segments[i], n)
    return 0


cdef inline size_t width_of(const Segment* segment) noexcept nogil:
    return 1 if segment.dictionary != NULL else 4


cdef inline size_t copied_size(const Segment* segment, Py_ssize_t n_rows) noexcept nogil:
    """Enough bytes for what `n_rows` of the rows have of a segment."""
    cdef size_t size = min(segment.length, n_rows) * width_of(segment)
    return (size + PADDING) // 8 * 8


cdef int mark_left(
    Partitioner self, Partition* partition, const uint8_t* sides, uint8_t side, uint8_t also
) except -1 nogil:
    """Set the bits of the rows of `side` and `also`, and count them."""
    cdef Py_ssize_t i, n = partition.parent.n
    cdef uint8_t* left_bits = <uint8_t*>reserve(&self.left_bits, n // 8 + 4, 1)  # `renumber` reads words.
    cdef uint8_t* flags = <uint8_t*>reserve(&self.spare, n + 8, 1)
    cdef uint64_t eight
    cdef uint32_t n_left = 0
    for i in range(n):
        flags[i] = (sides[i] == side) | (sides[i] == also)
    memset(flags + n, 0, 8)
    for i in range(n // 8 + 1):
        memcpy(&eight, flags + 8 * i, 8)
        left_bits[i] = flags_as_bits(eight)
        n_left += eight * 0x0101010101010101ULL >> 56  # The product sums the eight bytes in its top one.
    partition.left_bits, partition.left.n = left_bits, n_left
    return 0


cdef int renumber(Partitioner self, Partition* partition) except -1 nogil:
    """Number the rows that go left from 0, and the others after them."""
    cdef Py_ssize_t i, n = partition.parent.n
    cdef uint32_t* new_id = <uint32_t*>reserve(&self.new_id, n, sizeof(uint32_t))
    cdef uint64_t* ranks = NULL
    cdef uint32_t n_left_before, bits, n_left = partition.left.n
    self.kernels.number_rows(partition.left_bits, n, n_left, new_id)
    if self.kernels.is_vectorized and n > self.max_cached_rows:
        ranks = <uint64_t*>reserve(&self.ranks, n // 32 + 1, sizeof(uint64_t))
        for i in range(0, n, 32):
            memcpy(&bits, partition.left_bits + i // 8, 4)
            n_left_before = new_id[i] if bits & 1 else i - (new_id[i] - n_left)
            ranks[i // 32] = <uint64_t>n_left_before << 32 | bits
    partition.renumbering = Renumbering(new_id, n_left, ranks)
    return 0


cdef inline void move_segment(Partitioner self, const Partition* partition, Py_ssize_t index) noexcept nogil:
    """Partition one segment. It gets length 0 in a child where it is constant, and a leaf gets none at all.

    The left side is written straight to its place, and the right side to `spare` and then after it.
    """
    cdef const Segment* source = &partition.parent.segments[index]
    cdef Segment* left = &partition.left.segments[index]
    cdef Segment* right
    cdef char* target = <char*>(left.data if partition.right == NULL else source.data)
    cdef void* spare = self.spare.data
    cdef Py_ssize_t width = 4, n_left = 0, n_negative = 0, n_known = 0
    if source.dictionary != NULL:
        width = 1
        n_left = self.kernels.partition_codes(
            <uint8_t*>source.data, source.length, partition.left_bits, <uint8_t*>target, <uint8_t*>spare
        )
    else:
        n_negative = move_indices(self, partition, source, 0, source.n_negative, target, 0)
        n_known = move_indices(self, partition, source, source.n_negative, source.n_known, target, n_negative)
        n_left = move_indices(self, partition, source, source.n_known, source.length, target, n_known)
    if partition.left.n_segments:
        left[0] = Segment(target, source.dictionary, source.column, n_left, n_known, n_negative)
        if not varies(left, partition.left.n):
            left.length = 0
    if partition.right != NULL and partition.right.n_segments:
        right = &partition.right.segments[index]
        right[0] = Segment(
            spare, source.dictionary, source.column, source.length - n_left, source.n_known - n_known,
            source.n_negative - n_negative,
        )
        if varies(right, partition.right.n):
            right.data = memcpy(target + n_left * width, spare, right.length * width)
        else:
            right.length = 0


cdef inline Py_ssize_t move_indices(
    Partitioner self, const Partition* partition, const Segment* source, Py_ssize_t start, Py_ssize_t stop,
    char* target, Py_ssize_t n_left,
) noexcept nogil:
    """Carry a segment's partition on from `start`, by which `n_left` indices had gone left, to `stop`."""
    if start == stop:
        return n_left
    return n_left + self.kernels.partition_indices(
        <uint32_t*>source.data + start, stop - start, &partition.renumbering, <uint32_t*>target + n_left,
        <uint32_t*>self.spare.data + start - n_left,
    )
