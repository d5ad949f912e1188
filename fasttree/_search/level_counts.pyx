"""A large node's rows of each class and level, in all its unordered columns, which it hands down.

As with the screen's histograms, only the smaller child is counted, and the rest belongs to the larger one.
The counts are exact, so a scan needs no row. They form a matrix of classes x the levels of all the columns,
in which `Codes.level_starts` places each column.
"""

from libc.stdint cimport int64_t, uint32_t
from libc.stdlib cimport free
from libc.string cimport memset

from fasttree._columns.node cimport Codes, Node, Strided, column_codes, count_all_levels
from fasttree._columns.stats cimport Targets, end_of_class
from fasttree._core.cells cimport TILE_ROWS, read_tile
from fasttree._core.memory cimport allocate
from fasttree._core.thread_pool cimport check_interrupt
from fasttree._search.context cimport SUBTRACT_LEVELS, Context, count_use
from fasttree._search.strategy cimport is_worth_threads, keeps_level_counts


cdef struct Counting:
    void* context
    void* targets
    const Node* node
    uint32_t* counts
    Py_ssize_t n_at_once  # the columns that one task counts


cdef int count_levels(Context context, Targets targets, Node* node, bint on_threads) except -1 nogil:
    """Give a node its counts, if it should have them and has not inherited them."""
    if node.level_counts == NULL and keeps_level_counts(context, targets, node):
        count_afresh(context, targets, node, on_threads)
    return 0


cdef int hand_down_levels(
    Context context, Targets targets, Node* parent, Node* left, Node* right, bint on_threads
) except -1 nogil:
    """Give the parent's counts to its children, as far as those need them."""
    cdef Node* smaller = left if left.n < right.n else right
    cdef Node* larger = right if left.n < right.n else left
    cdef uint32_t* counts = parent.level_counts
    cdef Py_ssize_t i
    if not keeps_level_counts(context, targets, larger):
        return 0
    count_use(context, SUBTRACT_LEVELS)
    count_afresh(context, targets, smaller, on_threads)
    cdef const uint32_t* removed = smaller.level_counts
    for i in range(targets.n_classes * count_all_levels(parent.codes)):
        counts[i] -= removed[i]
    larger.level_counts, parent.level_counts = counts, NULL
    if not keeps_level_counts(context, targets, smaller):
        free(smaller.level_counts)
        smaller.level_counts = NULL
    return 0


cdef int count_afresh(Context context, Targets targets, Node* node, bint on_threads) except -1 nogil:
    cdef size_t size = targets.n_classes * count_all_levels(node.codes) * sizeof(uint32_t)
    cdef Py_ssize_t n_columns = node.codes.n_unordered
    node.level_counts = <uint32_t*>memset(allocate(size, 1), 0, size)
    cdef Counting job = Counting(<void*>context, <void*>targets, node, node.level_counts, n_columns)
    if not (on_threads and is_worth_threads(context, node.n, n_columns)):
        return count_task(&job, 0, 0)
    job.n_at_once = (n_columns + context.pool.size - 1) // context.pool.size
    return context.pool.run(count_task, &job, (n_columns + job.n_at_once - 1) // job.n_at_once)


cdef int count_task(void* counting, int thread, Py_ssize_t task) except -1 nogil:
    cdef const Counting* job = <Counting*>counting
    return count_columns(job, <Context>job.context, <Targets>job.targets, task * job.n_at_once)


cdef int count_columns(
    const Counting* job, Context context, Targets targets, Py_ssize_t first
) except -1 nogil:
    """The columns take turns on a tile of one class's rows, whose codes then stay in the cache."""
    cdef const Node* node = job.node
    cdef const Codes* codes = node.codes
    cdef Py_ssize_t j, n, stop = 0, start = 0, last = min(first + job.n_at_once, codes.n_unordered)
    cdef int64_t work_done = 0
    cdef uint32_t* counts = NULL
    while start < node.n:
        if start == stop:
            stop = end_of_class(node, targets.labels, start)
            counts = job.counts + targets.labels[node.rows[start]] * count_all_levels(codes)
        n = min(stop - start, <Py_ssize_t>TILE_ROWS)
        for j in range(first, last):
            count_tile(context, node, j, last - first, start, n, counts + codes.level_starts[j])
        check_interrupt(context.pool, &work_done, n * (last - first))
        start += n
    return 0


cdef inline void count_tile(
    Context context, const Node* node, Py_ssize_t j, Py_ssize_t n_columns, Py_ssize_t start, Py_ssize_t n,
    uint32_t* counts,
) noexcept nogil:
    """Count some rows in the j-th unordered column, by their codes if each level has one."""
    cdef Py_ssize_t i, index = node.codes.indices[node.codes.n_ordered + j]
    cdef Py_ssize_t position = node.segments[index].column, n_levels = context.n_levels[position]
    cdef double[TILE_ROWS] buffer
    cdef const double* tile
    cdef Strided column
    if node.segments[index].dictionary.is_coarse:
        tile = read_tile(&context.columns[position], node.rows, start, n, buffer)
        for i in range(n):
            counts[<Py_ssize_t>(tile[i] if tile[i] < n_levels else n_levels)] += 1
    else:
        column = column_codes(node, index, n_columns)
        for i in range(start, start + n):
            counts[column.codes[node.code_rows[i] * column.stride]] += 1
