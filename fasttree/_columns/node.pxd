# The rows of one node, and their values in the columns on which it may be split.
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t
from libc.stdlib cimport free
from libc.string cimport memcmp, memcpy, memset

from fasttree._core.memory cimport allocate, bit_length, fetch_add
from fasttree._simd.kernels cimport NEW_VALUE, LaneGroup


cdef enum:
    PADDING = 64   # bytes after a segment that a vector may read or overwrite
    N_CODES = 256  # how many one-byte codes there are


cdef struct Dictionary:
    # What a column's one-byte codes stand for: its distinct values, ascending. Code `n_known` means missing.
    # If the column is coarse, each code is a bin, and has the bin's highest value.
    int n_known
    bint has_missing, is_coarse
    double* values      # by code, and then NaN up to `padded_size`
    uint32_t[8] spread  # if coarse: a bit for each bin that may hold several values
    int n_estimated     # if coarse: a low estimate of its distinct values


cdef struct Segment:
    # One column within one node. With a dictionary, `data` has a one-byte code for each row, in row order.
    # Without, it has sorted indices: row ids by ascending value, and then those of the missing rows. An
    # index's top bit, NEW_VALUE, says that its value differs from the one before. A sparse column has no
    # indices for its zeros, which belong after the first `n_negative`. A shared segment has the codes of all
    # the table's rows, and may be constant in a node.
    void* data
    const Dictionary* dictionary
    int32_t column
    int32_t length
    int32_t n_known     # sorted only: the indices before those of the missing rows
    int32_t n_negative  # 0 unless sparse


cdef struct Codes:
    # A matrix of codes that nodes share. Each column has a lane, which is its place in a row. The top of
    # shared.pyx shows how the lanes are arranged.
    uint8_t* by_row
    Py_ssize_t stride       # bytes from row to row
    const int32_t* lanes    # each segment's lane
    const int32_t* indices  # each lane's index among the segments
    Py_ssize_t n_ordered    # The ordered columns have the first lanes.
    LaneGroup* groups       # These describe the ordered lanes.
    Py_ssize_t n_unordered
    # Each unordered column has a place for each of its codes, or if it is coarse for each of its levels, and
    # one for missing values. This lists where the columns' places start, and then where the last ones end.
    const int64_t* level_starts
    # A histogram of all the ordered columns has other lanes, in which each wide column fills a group.
    LaneGroup* counted_groups
    const int32_t* counted_indices
    Py_ssize_t n_counted_groups, n_wide
    const double** wide_values  # by counted group: the value of each of a wide column's codes
    bint is_packed              # It is a rank matrix, and not the whole table's codes.


cdef struct Node:
    # The rows have the ids 0 to n - 1. With one classification output, they are in order of class. A node
    # either has segments of its own, which a partition moves, or shares those of a matrix of codes.
    int32_t* rows       # each row's position in the table
    double* weights     # NULL when all are 1, or when they are kept by class
    Segment* segments   # by ascending column; the node has none if it will not be split
    int64_t* block      # the use count at the head of the arrays' memory; NULL if something else owns them
    const Codes* codes  # NULL unless the segments are shared
    int32_t* code_rows  # with `codes`: each row's position in that matrix
    void* histograms    # NULL, or the screen's histograms, which the node owns
    uint32_t* level_counts  # NULL, or as level_counts.pyx describes; the node owns these too
    int32_t n
    int32_t n_segments
    bint has_counts     # The weights are whole numbers, which total less than 2**30.


cdef struct Strided:
    # One column of shared codes, in which row i's is `codes[i * stride]`.
    const uint8_t* codes
    Py_ssize_t stride


cdef inline Dictionary* new_dictionary(int n_known, bint has_missing) except NULL nogil:
    """Its values follow it in memory, and the caller fills in the known ones."""
    cdef size_t size = sizeof(Dictionary) + padded_size(n_known) * sizeof(double)
    cdef Dictionary* dictionary = <Dictionary*>allocate(1, size)
    memset(dictionary, 0, sizeof(Dictionary))
    dictionary.values = <double*>(dictionary + 1)
    end_values(dictionary, n_known, has_missing)
    return dictionary


cdef inline int count_codes(const Dictionary* dictionary) noexcept nogil:
    return dictionary.n_known + dictionary.has_missing


cdef inline Py_ssize_t count_all_levels(const Codes* codes) noexcept nogil:
    return codes.level_starts[codes.n_unordered]


cdef inline bint is_spread(const Dictionary* dictionary, Py_ssize_t code) noexcept nogil:
    return dictionary.is_coarse and dictionary.spread[code // 32] >> code % 32 & 1


cdef inline Py_ssize_t padded_size(Py_ssize_t n_known) noexcept nogil:
    """A dictionary's values are followed by NaN up to a power of two, so that a bisection needs no limit."""
    return <Py_ssize_t>1 << bit_length(n_known)


cdef inline Py_ssize_t count_at_most(const Dictionary* dictionary, double limit) noexcept nogil:
    """How many codes have no value above a limit."""
    cdef Py_ssize_t count = 0, step = padded_size(dictionary.n_known) >> 1
    while step:  # A mask takes the place of a branch, which would be mispredicted.
        count += step & -<Py_ssize_t>(dictionary.values[count + step - 1] <= limit)
        step >>= 1
    return count


cdef inline void end_values(Dictionary* dictionary, int n_known, bint has_missing) noexcept nogil:
    """Pad the known values with NaN, which is what a double is when all its bits are set."""
    dictionary.n_known, dictionary.has_missing = n_known, has_missing
    memset(dictionary.values + n_known, 255, (padded_size(n_known) - n_known) * sizeof(double))


cdef inline Node bare_node(int32_t* rows, double* weights, Py_ssize_t n) noexcept nogil:
    """Some rows, without columns."""
    return Node(rows, weights, NULL, NULL, NULL, NULL, NULL, NULL, n, 0, False)


cdef inline Node* new_node(const Node* source) except NULL nogil:
    """A node like the source, but without rows. If the source has segments of its own, so will this one."""
    cdef Py_ssize_t n_own = source.n_segments if source.codes == NULL else 0
    cdef Node* node = <Node*>allocate(1, sizeof(Node) + n_own * sizeof(Segment))
    node[0] = source[0]
    node.rows, node.weights, node.block, node.histograms, node.level_counts = NULL, NULL, NULL, NULL, NULL
    if source.codes == NULL:
        node.segments = <Segment*>(node + 1)
    return node


cdef inline Node* view_of(const Node* node) except NULL nogil:
    """Another node on the same arrays. Neither may then be partitioned in place."""
    cdef Node* view = new_node(node)
    if node.codes == NULL and node.n_segments:
        memcpy(view.segments, node.segments, node.n_segments * sizeof(Segment))
    view.rows, view.weights, view.block = node.rows, node.weights, node.block
    if node.block != NULL:
        fetch_add(node.block, 1)
    return view


cdef inline void free_node(Node* node) noexcept nogil:
    if node != NULL:
        if node.block != NULL and fetch_add(node.block, -1) == 1:
            free(node.block)
        if node.histograms != NULL:
            free(node.histograms)
        if node.level_counts != NULL:
            free(node.level_counts)
        free(node)


cdef inline Strided column_codes(const Node* node, Py_ssize_t index, Py_ssize_t n_columns) noexcept nogil:
    """Where to read a column's shared codes, so that `n_columns` such reads touch the fewest cache lines."""
    cdef const Codes* codes = node.codes
    cdef Py_ssize_t bytes_per_row = min(codes.stride + 64, 64 * n_columns)  # A cache line has 64.
    if codes.is_packed or node.n * bytes_per_row < n_columns * node.segments[index].length:
        return Strided(codes.by_row + codes.lanes[index], codes.stride)
    return Strided(<const uint8_t*>node.segments[index].data, 1)


cdef inline void gather_codes(const Node* node, Py_ssize_t index, uint8_t* codes) noexcept nogil:
    """Copy the shared codes of a node's rows in one column."""
    cdef Strided column = column_codes(node, index, 1)
    cdef const int32_t* rows = node.code_rows
    cdef Py_ssize_t i
    for i in range(node.n):
        codes[i] = column.codes[rows[i] * column.stride]


cdef inline Segment* find_segment(const Node* node, int32_t column) noexcept nogil:
    """The column's segment, or NULL if the node has dropped the column as constant."""
    cdef Py_ssize_t low = 0, high = node.n_segments, middle
    if column < high and node.segments[column].column == column:
        return &node.segments[column]
    while low < high:
        middle = (low + high) // 2
        if node.segments[middle].column < column:
            low = middle + 1
        else:
            high = middle
    return &node.segments[low] if low < node.n_segments and node.segments[low].column == column else NULL


cdef inline bint varies(const Segment* segment, Py_ssize_t n_rows) noexcept nogil:
    """Whether the rows differ in this column, missing being a value like any other."""
    cdef const uint8_t* codes = <const uint8_t*>segment.data
    cdef const uint32_t* indices = <const uint32_t*>segment.data
    cdef Py_ssize_t i
    if segment.length == 0:
        return False
    if segment.dictionary != NULL:  # The codes are all equal just if each equals the next.
        return codes[0] != codes[n_rows - 1] or memcmp(codes, codes + 1, n_rows - 1) != 0
    if segment.length < n_rows or 0 < segment.n_known < segment.length:
        return True
    for i in range(1, segment.n_known):
        if indices[i] & NEW_VALUE:
            return True
    return False


cdef inline Py_ssize_t count_values(const Segment* segment) noexcept nogil:
    """How many distinct known values the indices of a sorted segment have."""
    cdef const uint32_t* indices = <const uint32_t*>segment.data
    cdef Py_ssize_t i
    cdef int32_t n_values = 0
    for i in range(segment.n_known):
        n_values += indices[i] >> 31
    return n_values


cdef inline void drop_empty_segments(Node* node) noexcept nogil:
    cdef Py_ssize_t i, kept = 0
    for i in range(node.n_segments):
        if node.segments[i].length:
            if kept != i:
                node.segments[kept] = node.segments[i]
            kept += 1
    node.n_segments = kept
