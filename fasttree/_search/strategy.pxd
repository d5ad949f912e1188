# Choices that are made only for speed: how a column is stored, and how a node and each of its columns
# are searched. None of them can change the tree, which the tests check by forcing each through `Tuning`.
from libc.stdint cimport int64_t

from fasttree._columns.node cimport Node
from fasttree._columns.stats cimport NodeStats, Targets
from fasttree._core.enums cimport CART, LEARN
from fasttree._search.context cimport Context
from fasttree._simd.kernels cimport MAX_PACKED_ROWS, MAX_SCREENED_TARGETS


cdef inline bint may_share_columns(Context context, Targets targets, Py_ssize_t n_rows) noexcept nogil:
    """Shared codes serve CART on a dense table, if sums give the gain and no scan needs every row in order."""
    cdef Py_ssize_t j
    for j in range(context.n_columns):
        if context.columns[j].rows != NULL:
            return False
    return (
        context.tuning.share_columns and may_weigh_by_class(context) and not context.criterion.uses_medians
        and max(targets.n_classes, targets.n_outputs) <= MAX_SCREENED_TARGETS
        and n_rows < 1 << 29  # The screen's sums have 32 bits.
    )


cdef inline bint counts_all_columns(Context context, Py_ssize_t n_drawn, Py_ssize_t n_columns) noexcept nogil:
    """Bounding all the columns, where they lie and by subtraction, costs about as much as gathering a third."""
    return n_drawn >= n_columns or (3 * n_drawn >= n_columns and not context.params.random_cuts)


cdef inline bint may_widen_columns(Context context) noexcept nogil:
    return (
        context.tuning.widen_columns and not context.params.random_cuts
        and counts_all_columns(context, min(context.params.max_features, context.n_columns), context.n_columns)
    )


cdef inline bint may_screen(Context context, const Node* node, const NodeStats* stats) noexcept nogil:
    """The screen takes one output's classes, or any outputs' values. Its scales would overflow on tiny ones."""
    return (
        context.tuning.screen_columns and node.codes != NULL and stats.sample_weight > 1e-100
        and (stats.n_outputs == 1 if stats.is_classification else stats.spread > 1e-100)
    )


cdef inline bint should_pack(Context context, const Node* node) noexcept nogil:
    """Whether to search a node, and perhaps grow all of its subtree, in a rank matrix."""
    return (
        node.n <= min(context.tuning.max_packed_rows, <int64_t>MAX_PACKED_ROWS) and node.n_segments > 0
        and (node.codes == NULL or not node.codes.is_packed) and context.shared is not None and context.tuning.pack_subtrees
    )


cdef inline bint should_sort(Context context, const Node* node) noexcept nogil:
    """Whether to give a node segments of its own, since its bins keep leaving most of its rows to be sorted."""
    return (
        node.codes != NULL and node.n_sorts > context.tuning.max_sorts and node.n > context.tuning.max_packed_rows
        and context.tuning.sort_subtrees
    )


cdef inline Py_ssize_t max_codes(
    Context context, Py_ssize_t column, Py_ssize_t n_rows, Py_ssize_t n_classes
) noexcept nogil:
    """A column with at most this many values is dictionary-encoded, and any other is sorted."""
    cdef Py_ssize_t most = min(256, 16 * n_rows // max(n_classes, 1))  # A histogram has values x classes.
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
