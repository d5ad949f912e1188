"""Histograms of many columns at once, which a large node hands down to its children.

Only the smaller child's rows are counted. What is left of the parent's histograms is then the larger child's.
That is exact, because a row is rounded in the same way each time that it is added or removed.
"""

from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memcpy, memset

from fasttree._columns.node cimport Codes, Node, Strided, column_codes
from fasttree._columns.stats cimport NodeStats, Targets, end_of_class
from fasttree._core.memory cimport allocate
from fasttree._core.thread_pool cimport check_interrupt
from fasttree._search.context cimport SUBTRACT_HISTOGRAMS, Context, count_use
from fasttree._search.rounding cimport Errors, round_for_histograms, write_entries
from fasttree._search.strategy cimport is_worth_threads
from fasttree._simd.kernels cimport (
    GROUPS_AT_ONCE, LANES, TILE_LANES, TILE_OF_ROWS, TILE_SIZE, LaneColumns, LaneGroup, LaneRows,
)


cdef int32_t[TILE_OF_ROWS] IN_ORDER = list(range(TILE_OF_ROWS))


cdef size_t histograms_size(const Lanes* lanes, Py_ssize_t n_targets, Py_ssize_t n_fields) noexcept nogil:
    cdef Py_ssize_t n_bins = n_targets * count_bins(lanes.groups, lanes.n_groups)
    return sizeof(Histograms) + CACHE_LINE + n_bins * n_fields * sizeof(uint32_t)


cdef bint keeps_histograms(
    Context context, const Node* node, Py_ssize_t n_targets, Py_ssize_t n_fields
) noexcept nogil:
    """Whether the node has enough rows for its histograms to be worth their memory and their subtraction.

    Best-first growth holds those of all the leaves at once, so it keeps fewer.
    """
    if not context.tuning.subtract_histograms or node.n <= context.tuning.max_packed_rows:
        return False
    cdef Lanes lanes = all_lanes(node)
    cdef double bytes_per_code = 1 if context.params.max_leaves else 4
    cdef double size = 4.0 * n_targets * n_fields * count_bins(lanes.groups, lanes.n_groups)
    return size <= bytes_per_code * node.n * max(node.codes.n_ordered, 32)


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
    lay_out(histograms, lanes, count_fields(targets, node))
    return add_node(histograms, NULL, context, targets, node, lanes, 1, on_threads)


cdef int hand_down(
    Context context, Targets targets, Node* parent, Node* left, Node* right, bint on_threads
) except -1 nogil:
    """Give the parent's histograms to its children, as far as those need them."""
    cdef Histograms* histograms = <Histograms*>parent.histograms
    cdef Node* smaller = left if left.n < right.n else right
    cdef Node* larger = right if left.n < right.n else left
    cdef Lanes lanes = all_lanes(parent)
    cdef Py_ssize_t n_fields = histograms.n_fields, n_targets = count_targets(targets, larger, NULL)
    if not larger.n_segments or not keeps_histograms(context, larger, n_targets, n_fields):
        return 0
    count_use(context, SUBTRACT_HISTOGRAMS)
    larger.histograms, parent.histograms = histograms, NULL
    n_targets = count_targets(targets, smaller, NULL)
    if not smaller.n_segments or not keeps_histograms(context, smaller, n_targets, n_fields):
        return add_node(histograms, NULL, context, targets, smaller, &lanes, -1, on_threads)
    cdef Histograms* own = <Histograms*>allocate(histograms_size(&lanes, n_targets, n_fields), 1)
    smaller.histograms, own.rounding, own.loss = own, histograms.rounding, histograms.loss
    own.rounding.errors, own.n_targets = Errors(0, 0), count_targets(targets, smaller, own.labels)
    lay_out(own, &lanes, n_fields)
    add_node(own, histograms, context, targets, smaller, &lanes, 1, on_threads)
    histograms.rounding.errors.inverse_weights -= own.rounding.errors.inverse_weights
    histograms.rounding.errors.weight_errors -= own.rounding.errors.weight_errors
    return 0


cdef LaneRows lane_rows(
    Context context, const Node* node, const Lanes* lanes, Py_ssize_t first, Py_ssize_t start, Py_ssize_t n,
    uint8_t* tile,
) noexcept nogil:
    """A tile of rows in the GROUPS_AT_ONCE from `first` on: where they lie, or else gathered into `tile`."""
    cdef const Codes* codes = node.codes
    cdef const int32_t* rows = NULL if codes == NULL else node.code_rows + start
    cdef Py_ssize_t i, lane
    cdef LaneColumns columns
    if not lanes.are_scattered:
        return LaneRows(codes.by_row + lanes.groups[first].place, codes.stride, rows, n, not codes.is_packed)
    for i in range(min(lanes.n_groups - first, <Py_ssize_t>GROUPS_AT_ONCE)):
        find_columns(node, lanes, first + i, &columns)
        if codes != NULL:
            gather_group(&columns, rows, n, tile + i * LANES)
            continue
        for lane in range(LANES):
            columns.codes[lane] += start
        context.kernels.transpose(columns.codes, 0, n, tile + i * LANES, TILE_LANES)
    return LaneRows(tile, TILE_LANES, &IN_ORDER[0], n, False)


cdef inline void find_columns(
    const Node* node, const Lanes* lanes, Py_ssize_t group, LaneColumns* columns
) noexcept nogil:
    """Where to read a group of scattered lanes. The spare lanes repeat the last one."""
    cdef Py_ssize_t lane, index, last = lanes.n_groups - 1
    cdef Py_ssize_t n_lanes = last * LANES + lanes.groups[last].n_lanes
    cdef Strided column
    for lane in range(LANES):
        index = lanes.indices[min(group * LANES + lane, n_lanes - 1)]
        column = Strided(<uint8_t*>node.segments[index].data, 1)
        if node.codes != NULL:
            column = column_codes(node, index, n_lanes)
        columns.codes[lane], columns.stride = column.codes, column.stride


cdef inline void gather_group(
    const LaneColumns* shared, const int32_t* rows, Py_ssize_t n, uint8_t* tile
) noexcept nogil:
    """A row's codes are read together and stored as one word, so that its cache lines are fetched once."""
    cdef LaneColumns columns = shared[0]  # No store to the tile can change a copy.
    cdef Py_ssize_t i, lane, offset
    cdef uint64_t word
    for i in range(n):
        offset, word = rows[i] * columns.stride, 0
        for lane in range(LANES):
            word |= <uint64_t>columns.codes[lane][offset] << 8 * lane
        memcpy(tile + i * TILE_LANES, &word, LANES)


cdef Py_ssize_t count_targets(Targets targets, const Node* node, int32_t* labels) noexcept nogil:
    """Count the classes or outputs of a node that has not been measured, and list them in any `labels`."""
    cdef Py_ssize_t k = 0, start = 0
    while start < node.n if targets.n_classes else k < targets.n_outputs:
        if labels != NULL:
            labels[k] = targets.labels[node.rows[start]] if targets.n_classes else k
        if targets.n_classes:
            start = end_of_class(node, targets.labels, start)
        k += 1
    return k


cdef void lay_out(Histograms* histograms, const Lanes* lanes, Py_ssize_t n_fields) noexcept nogil:
    cdef uint32_t* bins = <uint32_t*>align_to_line(histograms + 1)
    cdef Py_ssize_t k, size = n_fields * count_bins(lanes.groups, lanes.n_groups)
    histograms.n_fields = n_fields
    for k in range(histograms.n_targets):
        histograms.bins[k] = bins + k * size


cdef inline uint32_t* bins_of(const Histograms* histograms, int32_t label) noexcept nogil:
    cdef Py_ssize_t k = 0
    while histograms.labels[k] != label:
        k += 1
    return histograms.bins[k]


cdef struct Addition:
    Histograms* histograms
    Histograms* whole  # Unless this is NULL, the rows are then subtracted from it.
    void* context
    void* targets
    const Node* node
    const Lanes* lanes
    int sign           # With -1 the rows are removed, and otherwise they are counted afresh.
    # Each task has `n_at_once` groups, except that the last has all the wide ones too.
    Py_ssize_t n_at_once, n_tasks


cdef int add_node(
    Histograms* histograms, Histograms* whole, Context context, Targets targets, const Node* node,
    const Lanes* lanes, int sign, bint on_threads,
) except -1 nogil:
    """Count or remove a node's rows, as `Addition` describes."""
    cdef Addition job = Addition(
        histograms, whole, <void*>context, <void*>targets, node, lanes, sign, GROUPS_AT_ONCE, 1
    )
    cdef Py_ssize_t task, n_narrow = lanes.n_groups
    while n_narrow and lanes.groups[n_narrow - 1].is_wide:
        n_narrow -= 1
    on_threads = on_threads and is_worth_threads(context, node.n, LANES * lanes.n_groups)
    if on_threads:
        job.n_at_once = min(max((n_narrow + context.pool.size - 1) // context.pool.size, 1), job.n_at_once)
    job.n_tasks = max((n_narrow + job.n_at_once - 1) // job.n_at_once, 1)
    if on_threads:
        return context.pool.run(add_groups, &job, job.n_tasks)
    for task in range(job.n_tasks):
        add_groups(&job, 0, task)
    return 0


cdef int add_groups(void* addition, int thread, Py_ssize_t task) except -1 nogil:
    cdef const Addition* job = <Addition*>addition
    return add_targets(job, <Context>job.context, <Targets>job.targets, task)


cdef int add_targets(const Addition* job, Context context, Targets targets, Py_ssize_t task) except -1 nogil:
    """Do one task's groups for each class or output in turn, so that their bins stay in the cache."""
    cdef Histograms* histograms = job.histograms
    cdef const Node* node = job.node
    cdef uint32_t[4 * TILE_OF_ROWS] entries
    cdef uint8_t[TILE_SIZE] tile
    cdef Py_ssize_t i, n, label, output = 0, start = 0, stop
    cdef Py_ssize_t first = task * job.n_at_once, n_fields = histograms.n_fields
    cdef Py_ssize_t n_groups = job.n_at_once if task < job.n_tasks - 1 else job.lanes.n_groups - first
    cdef Py_ssize_t offset = n_fields * count_bins(job.lanes.groups, first)
    cdef Py_ssize_t size = n_fields * count_bins(job.lanes.groups + first, n_groups)
    cdef Errors ignored = Errors(0, 0)
    cdef int64_t work_done = 0
    cdef LaneRows rows
    cdef uint32_t* bins
    cdef uint32_t* whole
    cdef const LaneGroup* groups = job.lanes.groups + first
    cdef LaneColumns[GROUPS_AT_ONCE] columns
    # Drawn columns are counted where they lie, unless their bins are those around a random threshold.
    cdef bint in_place = job.lanes.are_scattered and node.codes != NULL and not context.params.random_cuts
    for i in range(n_groups if in_place else 0):
        find_columns(node, job.lanes, first + i, &columns[i])
    while output < targets.n_outputs:
        label = targets.labels[node.rows[start]] if targets.n_classes else output
        stop = end_of_class(node, targets.labels, start) if targets.n_classes else node.n
        bins = bins_of(histograms, label) + offset
        if job.sign > 0:
            memset(bins, 0, size * sizeof(uint32_t))
        while start < stop:
            n = min(stop - start, <Py_ssize_t>TILE_OF_ROWS)
            write_entries(
                &histograms.rounding, targets, node, start, n, output, job.sign, entries,
                &histograms.rounding.errors if task == 0 and output == 0 else &ignored,
            )
            for i in range(n_groups if in_place else 0):
                context.kernels.add_scattered(
                    &columns[i], groups[i].n_lanes, node.code_rows + start, n, entries, n_fields,
                    bins + n_fields * count_bins(groups, i),
                )
            if not in_place:
                rows = lane_rows(context, node, job.lanes, first, start, n, tile)
                context.kernels.add_rows(groups, n_groups, &rows, entries, n_fields, bins)
            check_interrupt(context.pool, &work_done, n * LANES * n_groups)
            start += n
        if job.whole != NULL:
            whole = bins_of(job.whole, label) + offset
            for i in range(size):
                whole[i] -= bins[i]
        if start == node.n:
            start, output = 0, output + 1
    return 0
