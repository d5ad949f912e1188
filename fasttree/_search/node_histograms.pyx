"""Histograms of many columns at once, which a large node hands down to its children.

Only the smaller child's rows are counted. What is left of the parent's histograms is then the larger child's.
That is exact, because a row is rounded in the same way each time that it is added or removed.
"""

from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t, uintptr_t
from libc.stdlib cimport free
from libc.string cimport memset

from fasttree._columns.node cimport Node, Strided, column_codes
from fasttree._columns.stats cimport NodeStats, Targets, end_of_class
from fasttree._core.memory cimport allocate
from fasttree._core.thread_pool cimport check_interrupt
from fasttree._search.context cimport SUBTRACT_HISTOGRAMS, Context, count_use
from fasttree._search.rounding cimport Errors, round_for_histograms, write_entries
from fasttree._search.strategy cimport is_worth_threads
from fasttree._simd.kernels cimport GROUPS_AT_ONCE, LANES, TILE_OF_ROWS, LaneRows


cdef int32_t[TILE_OF_ROWS] IN_ORDER = list(range(TILE_OF_ROWS))


cdef size_t histograms_size(const Lanes* lanes, Py_ssize_t n_targets, Py_ssize_t n_fields) noexcept nogil:
    return sizeof(Histograms) + 64 + 4 * n_targets * n_fields * count_bins(lanes, lanes.n_groups)


cdef bint keeps_histograms(Context context, const Node* node, Py_ssize_t n_targets, Py_ssize_t n_fields) noexcept nogil:
    """Whether the node has enough rows for its histograms to be worth their memory and their subtraction.

    Best-first growth holds those of all the leaves at once, so it keeps fewer.
    """
    cdef Lanes lanes = all_lanes(node)
    cdef double bytes_per_code = 1 if context.params.max_leaves else 4
    return context.tuning.subtract_histograms and node.n > context.tuning.max_packed_rows and (
        4.0 * n_targets * n_fields * count_bins(&lanes, lanes.n_groups) <= bytes_per_code * node.n * max(node.codes.n_ordered, 32)
    )


cdef int count_node(
    Histograms* histograms, Context context, Targets targets, const Node* node, const NodeStats* stats,
    const Lanes* lanes, bint on_threads,
) except -1 nogil:
    """Fill in histograms that have room for `histograms_size` bytes, with a rounding of the node's own."""
    cdef Py_ssize_t k
    round_for_histograms(&histograms.rounding, node, stats)
    histograms.loss, histograms.n_targets = stats.loss * stats.gain_unit, stats.n_targets
    for k in range(stats.n_targets):
        histograms.labels[k] = stats.labels[k] if stats.is_classification else k
    clear(histograms, lanes, count_fields(targets, node))
    return add_node(histograms, context, targets, node, lanes, 1, on_threads)


cdef int hand_down(Context context, Targets targets, Node* parent, Node* left, Node* right, bint on_threads) except -1 nogil:
    """Give the parent's histograms to its children, as far as those need them."""
    cdef Histograms* histograms = <Histograms*>parent.histograms
    cdef Node* smaller = left if left.n < right.n else right
    cdef Node* larger = right if left.n < right.n else left
    cdef Lanes lanes = all_lanes(parent)
    cdef Py_ssize_t n_fields = histograms.n_fields
    if not larger.n_segments or not keeps_histograms(context, larger, count_targets(targets, larger, NULL), n_fields):
        return 0
    count_use(context, SUBTRACT_HISTOGRAMS)
    larger.histograms, parent.histograms = histograms, NULL
    cdef Py_ssize_t n_targets = count_targets(targets, smaller, NULL)
    if not smaller.n_segments or not keeps_histograms(context, smaller, n_targets, n_fields):
        return add_node(histograms, context, targets, smaller, &lanes, -1, on_threads)
    cdef Histograms* own = <Histograms*>allocate(histograms_size(&lanes, n_targets, n_fields), 1)
    smaller.histograms, own.rounding, own.loss = own, histograms.rounding, histograms.loss
    own.rounding.errors, own.n_targets = Errors(0, 0), count_targets(targets, smaller, own.labels)
    clear(own, &lanes, n_fields)
    add_node(own, context, targets, smaller, &lanes, 1, on_threads)
    subtract(histograms, own)
    return 0


cdef LaneRows lane_rows(
    const Node* node, const Lanes* lanes, Py_ssize_t first, Py_ssize_t start, Py_ssize_t n, uint8_t* tile
) noexcept nogil:
    """A tile of rows in the GROUPS_AT_ONCE from `first` on: where they lie, or else gathered into `tile`."""
    cdef const int32_t* rows = node.code_rows + start
    cdef const uint8_t* codes = node.codes.by_row + max(lanes.first, 0) + first * LANES
    cdef Py_ssize_t i, lane, stride = node.codes.stride
    cdef Py_ssize_t n_lanes = (lanes.n_groups - 1) * LANES + lanes.groups[lanes.n_groups - 1].n_lanes
    cdef Strided column
    if lanes.first >= 0:
        return LaneRows(codes, stride, rows, n, not node.codes.is_packed)
    for lane in range(min(n_lanes - first * LANES, GROUPS_AT_ONCE * LANES)):
        column = column_codes(node, lanes.indices[first * LANES + lane], n_lanes)
        for i in range(n):
            tile[i * GROUPS_AT_ONCE * LANES + lane] = column.codes[rows[i] * column.stride]
    return LaneRows(tile, GROUPS_AT_ONCE * LANES, &IN_ORDER[0], n, False)


cdef Py_ssize_t count_targets(Targets targets, const Node* node, int32_t* labels) noexcept nogil:
    """The classes of a node that has not been measured, or its outputs. `labels` gets theirs, unless it is NULL."""
    cdef Py_ssize_t k = 0, start = 0
    while start < node.n if targets.n_classes else k < targets.n_outputs:
        if labels != NULL:
            labels[k] = targets.labels[node.rows[start]] if targets.n_classes else k
        if targets.n_classes:
            start = end_of_class(node, targets.labels, start)
        k += 1
    return k


cdef void clear(Histograms* histograms, const Lanes* lanes, Py_ssize_t n_fields) noexcept nogil:
    cdef uint32_t* bins = <uint32_t*>((<uintptr_t>(histograms + 1) + 63) // 64 * 64)
    cdef Py_ssize_t k, size = n_fields * count_bins(lanes, lanes.n_groups)
    histograms.n_fields, histograms.size = n_fields, size
    memset(bins, 0, 4 * histograms.n_targets * size)
    for k in range(histograms.n_targets):
        histograms.bins[k] = bins + k * size


cdef inline uint32_t* bins_of(const Histograms* histograms, int32_t label) noexcept nogil:
    cdef Py_ssize_t k = 0
    while histograms.labels[k] != label:
        k += 1
    return histograms.bins[k]


cdef void subtract(Histograms* whole, const Histograms* part) noexcept nogil:
    cdef Py_ssize_t i, k, size = part.size
    cdef uint32_t* bins
    cdef const uint32_t* removed
    whole.rounding.errors.inverse_weights -= part.rounding.errors.inverse_weights
    whole.rounding.errors.weight_errors -= part.rounding.errors.weight_errors
    for k in range(part.n_targets):
        bins, removed = bins_of(whole, part.labels[k]), part.bins[k]
        for i in range(size):
            bins[i] -= removed[i]


cdef struct Addition:
    Histograms* histograms
    void* context
    void* targets
    const Node* node
    const Lanes* lanes
    int sign
    # A task has this many narrow groups, unless it is the last. Those after them are wide, and go to the last task.
    Py_ssize_t n_at_once, n_narrow, n_tasks


cdef int add_node(
    Histograms* histograms, Context context, Targets targets, const Node* node, const Lanes* lanes, int sign,
    bint on_threads,
) except -1 nogil:
    """Add a node's rows, or with `sign` -1 remove them."""
    cdef Addition job = Addition(histograms, <void*>context, <void*>targets, node, lanes, sign, GROUPS_AT_ONCE, lanes.n_groups, 1)
    cdef Py_ssize_t task
    while job.n_narrow and lanes.groups[job.n_narrow - 1].is_wide:
        job.n_narrow -= 1
    on_threads = on_threads and is_worth_threads(context, node.n, LANES * lanes.n_groups)
    if on_threads:
        job.n_at_once = min(max((job.n_narrow + context.pool.size - 1) // context.pool.size, 1), job.n_at_once)
    job.n_tasks = max((job.n_narrow + job.n_at_once - 1) // job.n_at_once + (on_threads and job.n_narrow < lanes.n_groups), 1)
    if on_threads:
        return context.pool.run(add_groups, &job, job.n_tasks)
    for task in range(job.n_tasks):
        add_groups(&job, 0, task)
    return 0


cdef int add_groups(void* job, int thread, Py_ssize_t task) except -1 nogil:
    return add_tiles(<Addition*>job, <Context>(<Addition*>job).context, <Targets>(<Addition*>job).targets, task)


cdef int add_tiles(const Addition* job, Context context, Targets targets, Py_ssize_t task) except -1 nogil:
    """Add all the rows to some groups, class by class or output by output."""
    cdef Histograms* histograms = job.histograms
    cdef const Node* node = job.node
    cdef const Lanes* lanes = job.lanes
    cdef uint32_t[4 * TILE_OF_ROWS] entries
    cdef uint8_t[GROUPS_AT_ONCE * LANES * TILE_OF_ROWS] tile
    cdef Py_ssize_t n, output, start, stop, first = min(task * job.n_at_once, job.n_narrow), n_fields = histograms.n_fields
    cdef Py_ssize_t offset = n_fields * count_bins(lanes, first)
    cdef Errors ignored = Errors(0, 0)
    cdef int64_t work_done = 0
    cdef LaneRows rows
    cdef uint32_t* bins
    cdef Py_ssize_t n_narrow = min(job.n_at_once, job.n_narrow - first)
    cdef Py_ssize_t n_wide = lanes.n_groups - job.n_narrow if task == job.n_tasks - 1 else 0
    for output in range(targets.n_outputs):
        start, stop = 0, 0 if targets.n_classes else node.n
        while start < node.n:
            if start == stop:
                stop = end_of_class(node, targets.labels, start)
            n = min(stop - start, <Py_ssize_t>TILE_OF_ROWS)
            bins = bins_of(histograms, targets.labels[node.rows[start]] if targets.n_classes else output) + offset
            write_entries(
                &histograms.rounding, targets, node, start, n, output, job.sign, entries,
                &histograms.rounding.errors if task == 0 and output == 0 else &ignored,
            )
            if n_narrow:
                rows = lane_rows(node, lanes, first, start, n, tile)
                context.kernels.add_rows(lanes.groups + first, n_narrow, &rows, entries, n_fields, bins)
            if n_wide:
                rows = LaneRows(
                    node.codes.by_row + lanes.groups[job.n_narrow].place, node.codes.stride, node.code_rows + start, n, not n_narrow
                )
                bins += n_fields * count_bins(lanes, job.n_narrow) - offset
                context.kernels.add_wide_rows(lanes.groups + job.n_narrow, n_wide, &rows, entries, n_fields, bins)
            check_interrupt(context.pool, &work_done, n * LANES * job.n_at_once)
            start += n
    return 0
