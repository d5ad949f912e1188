"""Tries every cut of a run of sorted indices or of histogram bins, skipping what the gain bound rules out.

With a scalar target, a left side is just two numbers: its weight w, and its sum x (see `scalar_sum`). With
(W, X) for the whole, D = x W - w X is W times the centred left sum, and the gain bound is

    c D**2 / (W w (W - w)).

So a cut can win only if D**2 >= limit * w (W - w), where limit = gain_to_beat * W / c. That test takes a few
multiplications and no division, and it rules out nearly every cut.
"""

from libc.math cimport fabs, sqrt
from libc.stdint cimport int32_t, int64_t, uint32_t
from libc.string cimport memcpy

from fasttree._columns.stats cimport NodeStats, add_row, add_sums, scalar_sum, sums_width
from fasttree._core.enums cimport ROWS, TARGET, WEIGHT
from fasttree._core.memory cimport reserve
from fasttree._criterion cimport (
    BEST, BOUND_MARGIN, Scan, bound_to_beat, evaluate_cut, is_allowed, just_behind, scalar_bound_factor,
    update_best,
)
from fasttree._simd.kernels cimport BLOCK_ROWS, NEW_VALUE, ROW_MASK


cdef enum:
    BLOCKS_AT_ONCE = 64   # blocks that one call of a kernel counts
    ROWS_NEAR_BEST = 48   # with many classes, rows that are tried one by one where no stride is safe
    MAX_STRIDE_CLASSES = 48


cdef int scan_sorted(
    Scan scan, const uint32_t* indices, Py_ssize_t n, int32_t rank, const int64_t* before
) except -1 nogil:
    """Try every cut between `n` sorted indices, from `rank` on. The rows of `before` always go left."""
    cdef const NodeStats* stats = scan.stats
    cdef Run run = Run(indices, rank, before[ROWS])
    if n < 2:
        return 0
    if stats.is_scalar and not scan.direction:
        if not stats.is_classification and stats.weights == NULL:
            return scan_scalar(Values(stats.residuals), scan, run, n, before)
        if not stats.is_classification:
            return scan_scalar(WeightedValues(stats.residuals, stats.weights), scan, run, n, before)
        if stats.weights == NULL:
            return scan_scalar(TwoClasses(stats.class_end[0]), scan, run, n, before)
        if stats.is_weighted_by_class:
            return scan_scalar(
                ScaledTwoClasses(
                    stats.class_end[0], stats.row_weight[0], stats.row_weight[1]
                ), scan, run, n, before
            )
        return scan_scalar(WeightedTwoClasses(stats.class_end[0], stats.weights), scan, run, n, before)
    memcpy(scan.left, before, sums_width(stats) * sizeof(int64_t))
    if (
        scan.skips_blocks and stats.is_classification and stats.n_outputs == 1
        and 2 < stats.n_targets <= MAX_STRIDE_CLASSES and n > 4 * ROWS_NEAR_BEST
    ):
        return scan_in_strides(scan, indices, n, rank)
    return scan.criterion.scan_rows(scan, indices, n, rank)


cdef int scan_bins(
    Scan scan, const int64_t* sums, const int32_t* positions, Py_ssize_t n, const int64_t* before
) except -1 nogil:
    """Try every cut between `n` bins. The rows summed in `before` always go left."""
    cdef Py_ssize_t i, width = sums_width(scan.stats)
    if not scan.stats.is_scalar or scan.direction:
        memcpy(scan.left, before, width * sizeof(int64_t))
        for i in range(n - 1):
            add_sums(scan.stats, sums + i * width, scan.left)
            evaluate_cut(scan, scan.left, positions[i], positions[i + 1])
        return 0
    cdef Bound bound = new_bound(scan)
    cdef int64_t rows = before[ROWS], w = before[WEIGHT], x = before[width - 1]
    for i in range(n - 1):
        rows, w, x = rows + sums[ROWS], w + sums[WEIGHT], x + sums[width - 1]
        sums += width
        if may_win(&bound, w, x):
            update_best(scan, gain_of(scan, rows, w, x), rows, w, positions[i], positions[i + 1])
            bound.limit = bound_to_beat(scan) * bound.scale
    return 0


cdef struct Bound:
    int64_t W, X
    double scale  # W / c
    double limit  # the gain to beat, less its margin, times `scale`


cdef inline Bound new_bound(Scan scan) noexcept nogil:
    """Under entropy, c is infinite for rows of one class. The limit is then 0, which rules out no cut."""
    cdef double scale = scan.whole[WEIGHT] / scalar_bound_factor(scan.criterion, scan.stats, scan.whole)
    return Bound(scan.whole[WEIGHT], scalar_sum(scan.stats, scan.whole), scale, bound_to_beat(scan) * scale)


cdef inline bint may_win(const Bound* bound, int64_t w, int64_t x) noexcept nogil:
    cdef double D = <double>x * bound.W - <double>w * bound.X
    return D * D >= bound.limit * w * (bound.W - w)


cdef inline double gain_of(Scan scan, int64_t rows, int64_t w, int64_t x) noexcept nogil:
    """The gain of the left side (w, x), or -inf if that cannot win. Only a deviance looks at its `rows`."""
    cdef int64_t[4] left
    left[ROWS], left[WEIGHT], left[TARGET + 1] = rows, w, x
    left[TARGET] = w - x if scan.stats.is_classification else x
    return scan.criterion.gain(scan, left)


# The ways to read a row's (w, x). Each gets its own compiled copy of the loops below.
cdef struct TwoClasses:
    uint32_t boundary  # the id of the second class's first row

cdef struct ScaledTwoClasses:
    uint32_t boundary
    int64_t first, second  # the weight of a row of each class

cdef struct WeightedTwoClasses:
    uint32_t boundary
    const int64_t* weights

cdef struct Values:
    const int64_t* residuals

cdef struct WeightedValues:
    const int64_t* residuals
    const int64_t* weights

ctypedef fused Reader:
    TwoClasses
    ScaledTwoClasses
    WeightedTwoClasses
    Values
    WeightedValues


cdef struct Run:
    const uint32_t* indices
    int32_t rank         # that of the first index
    int64_t rows_before  # the rows that always go left


cdef struct Block:
    Py_ssize_t start
    int64_t w, x              # the sums before the block
    int64_t end_w, end_x      # the sums after it
    int64_t lowest, highest   # the extremes of x within it


cdef inline void add(Reader reader, uint32_t index, int64_t* w, int64_t* x) noexcept nogil:
    cdef uint32_t row = index & ROW_MASK
    if Reader is TwoClasses:
        w[0] += 1
        x[0] += row >= reader.boundary
    elif Reader is ScaledTwoClasses:
        w[0] += reader.first + ((reader.second - reader.first) & -<int64_t>(row >= reader.boundary))
        x[0] += reader.second & -<int64_t>(row >= reader.boundary)
    elif Reader is WeightedTwoClasses:
        w[0] += reader.weights[row]
        x[0] += reader.weights[row] & -<int64_t>(row >= reader.boundary)  # -1 has every bit set
    elif Reader is Values:
        w[0] += 1
        x[0] += reader.residuals[row]
    else:
        w[0] += reader.weights[row]
        x[0] += reader.residuals[row]


cdef inline void scan_range(
    Reader reader, Scan scan, Bound* shared, Run run, Py_ssize_t start, Py_ssize_t stop, int64_t w, int64_t x
) noexcept nogil:
    """Try the cut after each index from `start` up to `stop`; (w, x) sums the rows before `start`."""
    cdef Bound bound = shared[0]  # A copy can stay in registers.
    cdef Py_ssize_t i
    cdef int64_t rows
    for i in range(start + 1, stop + 1):
        add(reader, run.indices[i - 1], &w, &x)
        if may_win(&bound, w, x) & (run.indices[i] >> 31):
            rows = run.rows_before + i
            if update_best(scan, gain_of(scan, rows, w, x), rows, w, run.rank + i - 1, run.rank + i):
                bound.limit = bound_to_beat(scan) * bound.scale
    shared.limit = bound.limit


cdef inline bint corner_may_win(Scan scan, const Bound* bound, int64_t w, int64_t x) noexcept nogil:
    return may_win(bound, w, x) and (
        scan.criterion.bound_is_exact or not gain_of(scan, 0, w, x) + scan.bound_error < scan.gain_to_beat
    )


cdef inline bint block_may_win(Reader reader, Scan scan, const Bound* bound, Block block) noexcept nogil:
    """Whether any cut inside a block may win.

    The gain of two classes is convex in their left weights, and grows as those become more uneven. So
    it is greatest where all the block's rows of one class go left and none of the other. For a regression,
    D is linear in w and x, so it is greatest at their extremes; and w (W - w) is least at one end.
    """
    cdef int64_t second = block.end_x - block.x
    cdef double first, last, D
    if Reader is TwoClasses or Reader is ScaledTwoClasses or Reader is WeightedTwoClasses:
        return (
            corner_may_win(scan, bound, block.w + second, block.end_x)
            or corner_may_win(scan, bound, block.end_w - second, block.x)
        )
    else:
        first, last = <double>block.w * bound.X, <double>block.end_w * bound.X
        D = max(
            fabs(<double>block.highest * bound.W - min(first, last)),
            fabs(max(first, last) - <double>block.lowest * bound.W),
        )
        return block.w == 0 or D * D >= bound.limit * min(
            <double>block.w * (bound.W - block.w), <double>block.end_w * (bound.W - block.end_w)
        )


cdef int scan_scalar(Reader reader, Scan scan, Run run, Py_ssize_t n, const int64_t* before) except -1 nogil:
    """Sum each block of rows and list those that may hold the winner; then scan the ones that still may.

    The cut that ends a listed block is a real one, so the gain to beat can rise to just under its gain at
    once. That spares scanning the many blocks over which the gain rises to its peak. That is done only in a
    search for the best cut, where the order of the cuts does not matter.
    """
    cdef Bound bound = new_bound(scan)
    cdef int64_t w = before[WEIGHT], x = scalar_sum(scan.stats, before)
    cdef Py_ssize_t i, b, stop, n_listed = 0, n_blocks = (n - 1) // BLOCK_ROWS
    if n_blocks < 3 or not scan.skips_blocks:
        scan_range(reader, scan, &bound, run, 0, n - 1, w, x)
        return 0
    cdef Block* listed = <Block*>reserve(&scan.blocks, n_blocks, sizeof(Block))
    cdef int32_t[BLOCKS_AT_ONCE] counts
    cdef int64_t rows, n_second
    cdef Block block
    for b in range(n_blocks):
        block, stop = Block(b * BLOCK_ROWS, w, x, 0, 0, x, x), (b + 1) * BLOCK_ROWS
        if Reader is TwoClasses or Reader is ScaledTwoClasses:
            if b % BLOCKS_AT_ONCE == 0:
                i = min(n_blocks - b, <Py_ssize_t>BLOCKS_AT_ONCE)
                scan.kernels.count_blocks(run.indices + block.start, i, reader.boundary, counts)
            n_second = counts[b % BLOCKS_AT_ONCE]
            if Reader is TwoClasses:
                w, x = w + BLOCK_ROWS, x + n_second
            else:
                w += (BLOCK_ROWS - n_second) * reader.first + n_second * reader.second
                x += n_second * reader.second
        else:
            for i in range(BLOCK_ROWS):
                add(reader, run.indices[block.start + i], &w, &x)
                if Reader is not WeightedTwoClasses:
                    block.lowest, block.highest = min(block.lowest, x), max(block.highest, x)
        block.end_w, block.end_x = w, x
        if not block_may_win(reader, scan, &bound, block):
            continue
        if scan.choice != BEST:
            scan_range(reader, scan, &bound, run, block.start, stop, block.w, block.x)
            continue
        listed[n_listed] = block
        n_listed += 1
        rows = run.rows_before + stop
        if run.indices[stop] & NEW_VALUE and is_allowed(scan, rows, w):
            scan.gain_to_beat = max(scan.gain_to_beat, just_behind(scan, gain_of(scan, rows, w, x)))
            bound.limit = bound_to_beat(scan) * bound.scale
    for b in range(n_listed):
        block = listed[b]
        if block_may_win(reader, scan, &bound, block):
            scan_range(reader, scan, &bound, run, block.start, block.start + BLOCK_ROWS, block.w, block.x)
    scan_range(reader, scan, &bound, run, n_blocks * BLOCK_ROWS, n - 1, w, x)
    return 0


cdef int scan_in_strides(Scan scan, const uint32_t* indices, Py_ssize_t n, int32_t rank) except -1 nogil:
    """With many classes, only count the rows for as long as no cut could win.

    Let |d| be sqrt(sum(c d**2)) over the classes. By the gain bound, a cut can win only if |d| reaches
    needed(w) = sqrt(gain_to_beat w (W - w) / W). A unit of weight in class k adds 1 - p_k to that class's d
    and takes p_j from each other's, where p is the classes' shares. As sum(c p**2) <= 1, that moves |d| by at
    most `speed` = sqrt(max(c) + 1). So the next (needed - |d|) / speed of weight is safe to pass over.
    """
    cdef const NodeStats* stats = scan.stats
    cdef const int64_t* whole = scan.whole
    cdef int64_t* left = scan.left
    cdef double[MAX_STRIDE_CLASSES] factor
    cdef double W = whole[WEIGHT], w, speed = 0, length, d, to_beat, stride
    cdef Py_ssize_t k, stop, i = 0
    for k in range(stats.n_targets):
        factor[k] = scan.criterion.bound_factor(stats, whole[WEIGHT], max(whole[TARGET + k], 1))
        speed = max(speed, factor[k])
    speed = sqrt(speed + 1)
    while i < n - 1:
        length, w = 0, left[WEIGHT]
        for k in range(stats.n_targets):
            d = left[TARGET + k] - w / W * whole[TARGET + k]
            length += factor[k] * d * d
        length = sqrt(length) + BOUND_MARGIN * speed * W
        # needed(w) is concave, so over the stride it is least at one end or the other.
        to_beat = max(bound_to_beat(scan), 0.0) / W
        stride = min((sqrt(to_beat * w * (W - w)) - length) / speed, (W - w) / 2)
        if stride > 0:
            stride = min(stride, (sqrt(to_beat * (w + stride) * (W - w - stride)) - length) / speed)
        stop = i + add_rows(stats, indices + i, n - 1 - i, <int64_t>stride, left) if stride > 0 else i
        if stop - i < ROWS_NEAR_BEST // 4:
            i, stop = stop, min(stop + ROWS_NEAR_BEST, n - 1)
            scan.criterion.scan_rows(scan, indices + i, stop - i + 1, rank + i)
        i = stop
    return 0


cdef inline Py_ssize_t add_rows(
    const NodeStats* stats, const uint32_t* indices, Py_ssize_t n, int64_t weight, int64_t* left
) noexcept nogil:
    """Add as many of the first `n` rows as weigh no more than `weight` together, and return how many."""
    cdef Py_ssize_t i = 0
    if stats.weights == NULL:
        n = min(n, weight)
        for i in range(n):
            left[TARGET + stats.class_index[indices[i] & ROW_MASK]] += 1
        left[ROWS] += n
        left[WEIGHT] += n
        return n
    weight += left[WEIGHT]
    while i < n and left[WEIGHT] + stats.weights[indices[i] & ROW_MASK] <= weight:
        add_row(stats, indices[i] & ROW_MASK, left)
        i += 1
    return i
