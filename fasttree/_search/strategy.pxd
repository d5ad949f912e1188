# Choices that are made only for speed: how a column is stored, and how a node and each of its columns
# are searched. None of them can change the tree, which the tests check by forcing each through `Tuning`.
from libc.math cimport INFINITY
from libc.stdint cimport int32_t, int64_t

from fasttree._columns.node cimport Node, Segment, count_all_levels
from fasttree._columns.stats cimport NodeStats, Targets, end_of_class
from fasttree._core.cells cimport are_dense
from fasttree._core.enums cimport CART, LEARN
from fasttree._search.context cimport Context
from fasttree._search.scanner cimport BYTE_CODES
from fasttree._simd.kernels cimport MAX_COUNT, MAX_PACKED_ROWS, MAX_SCREENED_TARGETS


cdef enum:
    FEW_CLASSES = 8
    MAX_PACKED_SIDE = 32  # With both more rows and more columns than this, histograms may beat sorting.
    MAX_LEVEL_COUNTS = 1 << 20  # of one node, since each pending node has its own
    MAX_LEVELS_AHEAD = 6  # A subtree is not counted on to be deeper than this.


cdef inline bint has_screen(Context context, Targets targets) noexcept nogil:
    """The screen serves CART on a dense table, if sums of values or of one output's classes give the gain."""
    return (
        context.params.algorithm == CART and (context.criterion.bound_is_exact or context.criterion.power > 0)
        and targets.n_outputs <= (1 if targets.n_classes else MAX_SCREENED_TARGETS)
        and context.n_columns >= context.tuning.min_lanes  # Fewer would leave most of its lanes empty.
        and are_dense(context.columns, context.n_columns)
    )


cdef inline bint may_share_columns(Context context, Targets targets) noexcept nogil:
    """Shared codes pay through the screen. Surrogates need every row of every column in order."""
    return context.tuning.share_columns and has_screen(context, targets) and context.params.missing == LEARN


cdef inline bint counts_all_columns(Context context, Py_ssize_t n_drawn, Py_ssize_t n_columns) noexcept nogil:
    """Bounding all the columns in place, and by subtraction, costs about as much as gathering a third."""
    return n_drawn >= n_columns or (3 * n_drawn >= n_columns and not context.params.random_cuts)


cdef inline bint may_widen_columns(Context context) noexcept nogil:
    cdef Py_ssize_t n_drawn = min(context.params.max_features, context.n_columns)
    return (
        context.tuning.widen_columns and not context.params.random_cuts
        and counts_all_columns(context, n_drawn, context.n_columns)
    )


cdef inline bint may_screen(Context context, const Node* node, const NodeStats* stats) noexcept nogil:
    """The screen's sums have 32 bits, and its scales would overflow on tiny weights or targets."""
    return (
        context.tuning.screen_columns and stats.n_targets <= MAX_SCREENED_TARGETS and node.n < 1 << 29
        and stats.sample_weight > 1e-100 and (stats.is_classification or stats.spread > 1e-100)
        and (node.codes != NULL or not context.params.random_cuts)
    )


cdef inline bint may_screen_packed(
    Context context, const Node* node, const NodeStats* stats, Py_ssize_t n_drawn, int64_t min_weight
) noexcept nogil:
    """Whether `PackedScreen` can take a node that may be screened. It knows no limit but that on rows."""
    return (
        context.tuning.screen_packed and node.codes != NULL and node.codes.is_packed
        and context.criterion.bound_is_exact and stats.n_outputs == 1 and 0 < stats.max_count <= MAX_COUNT
        and min_weight <= 1 and context.direction == NULL and min(node.n, n_drawn) <= MAX_PACKED_SIDE
    )


cdef inline bint has_lane(Context context, const Segment* segment) noexcept nogil:
    """The screen takes ordered codes, and sends their missing rows left or right as LEARN does."""
    return (
        segment.dictionary != NULL and context.n_levels[segment.column] < 0
        and (context.params.missing == LEARN or not segment.dictionary.has_missing)
    )


cdef inline bint may_count_levels(Py_ssize_t n_levels, const NodeStats* stats) noexcept nogil:
    """Whether a table of all a column's levels is quicker to fill than the node's rows are to sort."""
    return n_levels < min(1 << 16, 64 * <int64_t>stats.n_rows) and n_levels * stats.n_targets <= 1 << 18


cdef inline bint keeps_level_counts(Context context, Targets targets, const Node* node) noexcept nogil:
    """Whether counts of a node's levels give their sums, and are worth their memory and their subtraction.

    Best-first growth holds those of all the leaves at once, so it keeps fewer.
    """
    if not (
        node.n > context.tuning.max_packed_rows and node.codes != NULL and node.codes.n_unordered
        and targets.n_classes and node.weights == NULL and node.n_segments and context.tuning.subtract_levels
    ):
        return False
    cdef Py_ssize_t n_drawn = min(context.params.max_features, context.n_columns)
    cdef double counts_per_cell = 0.25 if context.params.max_leaves else 2
    return counts_all_columns(context, n_drawn, context.n_columns) and (
        <double>targets.n_classes * count_all_levels(node.codes)
        <= min(counts_per_cell * node.n * node.codes.n_unordered, <double>MAX_LEVEL_COUNTS)
    )


cdef inline bint is_packable(Context context, const Node* node) noexcept nogil:
    return (
        node.n <= min(context.tuning.max_packed_rows, <int64_t>MAX_PACKED_ROWS) and node.n_segments > 0
        and context.shared is not None and context.tuning.pack_subtrees
        and (node.codes == NULL or not node.codes.is_packed)
    )


cdef inline bint should_pack(Context context, Targets targets, const Node* node) noexcept nogil:
    """Whether to grow all of a node's subtree in a rank matrix.

    A node that was sorted for good stays so if it has weights or many classes, since those may be why the
    screen failed.
    """
    return is_packable(context, node) and (node.codes != NULL or (
        (node.weights == NULL or node.has_counts)
        and (not targets.n_classes or has_few_classes(node, targets.labels))
    ))


cdef inline bint has_few_classes(const Node* node, const int32_t* labels) noexcept nogil:
    cdef Py_ssize_t _k, start = 0
    for _k in range(FEW_CLASSES):
        start = end_of_class(node, labels, start)
        if start == node.n:
            return True
    return False


cdef inline double max_refinement(Context context, const Node* node, int64_t depth) noexcept nogil:
    """A node is sorted for good if refining its coarse columns would cost more sorts of its cells than this.

    That costs one sort, which the next few levels share, and then a part of one at each level.
    """
    if (
        node.codes == NULL or node.n <= context.tuning.max_packed_rows or context.params.random_cuts
        or not context.tuning.sort_subtrees
    ):
        return INFINITY
    cdef int64_t n_levels_ahead = min(context.params.max_depth - depth, <int64_t>MAX_LEVELS_AHEAD)
    return context.tuning.sorts_per_level + 1.0 / n_levels_ahead


cdef inline Py_ssize_t max_codes(
    Context context, Py_ssize_t column, Py_ssize_t n_rows, Py_ssize_t n_classes
) noexcept nogil:
    """A column with at most this many values is dictionary-encoded, and any other is sorted."""
    # A histogram has values x classes.
    cdef Py_ssize_t most = min(<Py_ssize_t>BYTE_CODES, 16 * n_rows // max(n_classes, 1))
    if not context.tuning.encode_columns or context.criterion.uses_medians:
        return 0
    if context.n_levels[column] >= 0:
        return most
    if context.params.random_cuts or context.params.min_gap > 0:  # These look values up by rank.
        return 0
    return min(most, <Py_ssize_t>(n_rows // context.tuning.rows_per_code))


cdef inline bint is_worth_threads(Context context, int64_t n_rows, int64_t n_columns) noexcept nogil:
    return context.pool.size > 1 and n_rows * n_columns >= context.tuning.min_parallel_cells


cdef inline bint may_weigh_by_class(Context context) noexcept nogil:
    """Whether weights that are the same within each class can be kept by class, and not in the nodes."""
    return context.params.algorithm == CART and context.params.missing == LEARN
