"""A node's statistics: its class counts or mean targets, and its rows' targets as the scans read them.

Weights and residuals are rounded, node by node, to integers. Unless they are counts already, the weights then
total 2**60 to 2**61, and no sum of residuals is greater than that. Sums are exact, so the same rows give the
same gain in any order, and a subtraction loses nothing. Rounding moves a row by half a unit, so at ten
million rows a sum of weights is off by less than 5e-12 of the total, and usually by 1e-15.
"""

cimport cython
from libc.math cimport floor
from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t
from libc.stdlib cimport free
from libc.string cimport memcpy, memset

from fasttree._columns.node cimport Node
from fasttree._core.enums cimport ROWS, TARGET, WEIGHT
from fasttree._core.memory cimport allocate, bit_length, reserve
from fasttree._core.sort cimport Ranked, sort_items, sort_ranked
from fasttree._core.thread_pool cimport ThreadPool, check_interrupt
from fasttree._simd.kernels cimport kernels_for


cdef enum:
    MAX_SINGLE_ROWS = 16  # Vectors do not pay for so few.
    # It is quicker to read every label than to bisect for the end of each class, within both these limits.
    MAX_READ_LABELS = 512
    READ_LABELS_PER_CLASS = 32


@cython.final
cdef class Targets:
    """A read-only view of the whole table's targets."""

    def __cinit__(
        self, target, int n_classes, const double[::1] class_weight, const double[::1] class_factor
    ):
        cdef const int32_t[:, ::1] labels = target if n_classes else None
        cdef const double[:, ::1] values = None if n_classes else target
        self.n_outputs, self.n_classes = target.shape[1], n_classes
        self.arrays = target, class_weight, class_factor
        if n_classes:
            self.labels = &labels[0, 0]
        else:
            self.values = &values[0, 0]
        if class_weight is not None:
            self.class_weight = &class_weight[0]
        if class_factor is not None:
            self.class_factor = &class_factor[0]


@cython.final
cdef class NodeSummary:
    """Owns `stats`, which describe the node last summarized. One thread writes them, and many may read.

    `summarize` does what is the same for every criterion, and `Criterion.measure` then does the rest.
    """

    def __cinit__(self, Targets targets not None, ThreadPool pool not None, instruction_set="portable"):
        cdef NodeStats* stats = &self.stats
        cdef Py_ssize_t most = max(targets.n_classes, targets.n_outputs)
        self.targets, self.pool, self.kernels = targets, pool, kernels_for(instruction_set)
        stats.n_outputs, stats.is_classification = targets.n_outputs, targets.n_classes > 0
        # One block holds all the arrays that have a place for each class or output.
        stats.total = <int64_t*>allocate(TARGET + 9 * most, 8)
        stats.row_weight = stats.total + TARGET + most
        stats.class_weights = <double*>(stats.row_weight + most)
        stats.centres, stats.estimates = stats.class_weights + most, stats.class_weights + 2 * most
        stats.n_positive, stats.lowest = stats.estimates + most, stats.estimates + 2 * most
        stats.class_end = <int32_t*>(stats.lowest + most)
        stats.labels, self.index_of_label = stats.class_end + most, stats.class_end + 2 * most
        memset(self.index_of_label, 255, most * sizeof(int32_t))

    def __dealloc__(self):
        free(self.stats.total)
        free(self.weights.data)
        free(self.value_buffer.data)
        free(self.residuals.data)
        free(self.row_integers.data)
        free(self.by_rank.data)
        free(self.ranked.data)

    cdef int summarize(self, const Node* node) except -1 nogil:
        cdef NodeStats* stats = &self.stats
        stats.n_rows = stats.total[ROWS] = stats.total[WEIGHT] = node.n
        stats.weights, stats.weight_unit, stats.typical_weight, stats.sample_weight = NULL, 1, 1, node.n
        stats.loss, stats.gain_unit = 0, 1
        stats.is_weighted_by_class = node.weights == NULL and (
            self.targets.class_weight != NULL or self.targets.class_factor != NULL
        )
        stats.max_count = node.weights == NULL and not stats.is_weighted_by_class
        if node.has_counts:
            copy_counts(self, node)
        elif node.weights != NULL:
            round_weights(self, node)
        if not stats.is_classification:
            return find_means(self, node)
        stats.n_targets = 0
        if stats.n_outputs > 1:
            count_labels(self, node)
        elif stats.max_count:
            find_counted_classes(self, node)
        else:
            find_classes(self, node)
        stats.is_pure = stats.n_targets == stats.n_outputs
        return weigh_classes(self) if stats.is_weighted_by_class else 0

    cdef int find_quantiles(self, double quantile) except -1 nogil:
        """Rank the rows by each output, and make its weighted quantile the estimate and the centre.

        Where the quantile falls between two rows, it is their midpoint.
        """
        cdef NodeStats* stats = &self.stats
        cdef Py_ssize_t i, output, low, high, n = stats.n_rows, width = stats.n_outputs
        cdef Ranked* ranked = <Ranked*>reserve(&self.ranked, 2 * n, sizeof(Ranked))
        cdef double centre
        stats.ranks = <int32_t*>reserve(&self.row_integers, n * width, sizeof(int32_t))
        stats.by_rank = <double*>reserve(&self.by_rank, n * width, sizeof(double))
        for output in range(width):
            sort_doubles(self.values + output, width, n, ranked, self.pool)
            low = quantile_rank(stats, ranked, quantile - EVEN_SHARE)
            high = quantile_rank(stats, ranked, quantile + EVEN_SHARE)
            centre = ranked[low].key if low == high else ranked[low].key / 2 + ranked[high].key / 2
            stats.estimates[output] = stats.centres[output] = centre
            for i in range(n):
                stats.ranks[ranked[i].id * width + output] = i
                stats.by_rank[output * n + i] = (ranked[i].key - centre) / stats.value_unit
        return 0

    cdef double round_residuals(self, Py_ssize_t output, bint keep_positive) except? -1 nogil:
        """Fill in one output's weighted residuals and their total. Returns sum(weight * residual**2).

        With `keep_positive`, a positive residual never rounds to 0.
        """
        cdef NodeStats* stats = &self.stats
        cdef Py_ssize_t i, width = stats.n_outputs
        cdef int64_t* residuals = stats.residuals + output
        cdef const int64_t* weights = stats.weights
        cdef const double* values = self.values + output
        cdef double residual, weighted, squares = 0
        cdef double centre = stats.centres[output], scale = 1 / stats.value_unit
        cdef int64_t rounded, total = 0
        for i in range(stats.n_rows):
            residual = (values[i * width] - centre) * scale
            weighted = residual if weights == NULL else residual * weights[i]
            rounded = round_residual(weighted)
            if keep_positive:
                rounded = max(rounded, <int64_t>(weighted > 0))
            residuals[i * width] = rounded
            total += rounded
            squares += weighted * residual
        stats.total[TARGET + output] = total
        check_interrupt(self.pool, &self.work_done, 4 * stats.n_rows)
        return squares


cdef int sort_doubles(
    const double* values, Py_ssize_t stride, Py_ssize_t n, Ranked* ranked, ThreadPool pool
) except -1 nogil:
    """Sort values, stably, into the first half of `ranked`, which has room for 2 n.

    A radix sort orders them by their place on a fine grid. The few cells of the grid whose values are then
    out of order get a merge sort.
    """
    cdef uint64_t* items = <uint64_t*>(ranked + n)
    cdef Py_ssize_t i, start, stop
    cdef double low = values[0], high = low, cell
    for i in range(n):
        low, high = min(low, values[i * stride]), max(high, values[i * stride])
    cdef int n_bits = 32 if n > 1 << 18 else 2 * min(bit_length(n), 11)  # three radix passes, or two
    cdef double scale = fixed_point_scale(high - low) / (<int64_t>1 << (61 - n_bits))
    for i in range(n):
        items[i] = <uint64_t><int64_t>((values[i * stride] - low) * scale) << 32 | i
    sort_items(items, items + n, n)
    for i in range(n):
        ranked[i] = Ranked(values[<uint32_t>items[i] * stride], <uint32_t>items[i])
    for i in range(1, n):
        if ranked[i].key < ranked[i - 1].key:
            start, stop, cell = i - 1, i + 1, floor((ranked[i].key - low) * scale)
            while start > 0 and (ranked[start - 1].key - low) * scale >= cell:
                start -= 1
            while stop < n and (ranked[stop].key - low) * scale < cell + 1:
                stop += 1
            sort_ranked(ranked + start, ranked + n, stop - start, pool)
    return 0


cdef Py_ssize_t quantile_rank(const NodeStats* stats, const Ranked* ranked, double quantile) noexcept nogil:
    cdef int64_t limit = quantile_limit(quantile, stats.total[WEIGHT])
    cdef Py_ssize_t rank = -1
    if stats.weights == NULL:
        return limit
    while limit >= 0:
        rank += 1
        limit -= stats.weights[ranked[rank].id]
    return rank


cdef bint is_pure(Targets targets, const Node* node) noexcept nogil:
    """Whether all the rows have the same target. This is much quicker than a summary."""
    cdef Py_ssize_t i, output, width = targets.n_outputs, first = node.rows[0] * width, other
    if targets.n_classes and width == 1:
        return targets.labels[first] == targets.labels[node.rows[node.n - 1]]
    for i in range(1, node.n):
        other = node.rows[i] * width
        for output in range(width):
            if (
                targets.labels[first + output] != targets.labels[other + output] if targets.n_classes
                else targets.values[first + output] != targets.values[other + output]
            ):
                return False
    return True


cpdef double fixed_point_scale(double total) noexcept nogil:
    """The power of two that takes `total` to at least 2**60 and under 2**61, but no more than 2**1000.

    A double holds its exponent e as e + 1023, from bit 52 up. The result's is 60 - e, which is held as
    60 - e + 1023 = 2106 - (e + 1023).
    """
    cdef int64_t bits
    memcpy(&bits, &total, 8)
    bits = min(2106 - (bits >> 52), 2023) << 52
    memcpy(&total, &bits, 8)
    return total


cpdef double residual_scale(double spread, double weight) noexcept nogil:
    """The power of two that keeps `spread` times a fixed-point `weight` under 2**61.

    It is found in two steps, because that product itself may overflow.
    """
    return fixed_point_scale(spread) * 2.0 ** -61 * fixed_point_scale(weight)


cdef inline int copy_counts(NodeSummary self, const Node* node) except -1 nogil:
    """Counts are their own fixed-point weights."""
    cdef NodeStats* stats = &self.stats
    cdef int64_t* weights = <int64_t*>reserve(&self.weights, node.n, sizeof(int64_t))
    cdef int64_t[3] sums = [0, 0, 0]
    cdef int64_t count
    cdef Py_ssize_t i
    if node.n > MAX_SINGLE_ROWS:
        self.kernels.copy_counts(node.weights, node.n, weights, sums)
    else:  # This does the same, without the cost of the call.
        for i in range(node.n):
            weights[i] = count = <int64_t>node.weights[i]
            sums[0], sums[1], sums[2] = sums[0] + count, sums[1] + count * count, sums[2] | count
    stats.weights, stats.max_count = weights, sums[2]
    stats.typical_weight = <double>sums[1] / sums[0] if node.n > 1 else sums[0]
    stats.sample_weight = stats.total[WEIGHT] = sums[0]
    return 0


cdef int round_weights(NodeSummary self, const Node* node) except -1 nogil:
    cdef NodeStats* stats = &self.stats
    cdef const double* factor = self.targets.class_factor
    cdef const int32_t* labels = self.targets.labels
    cdef int64_t* weights = <int64_t*>reserve(&self.weights, node.n, sizeof(int64_t))
    cdef double weight, sample_weight = 0, with_factors = 0, squares = 0
    cdef int64_t total = 0
    cdef Py_ssize_t i
    for i in range(node.n):
        weight = node.weights[i]
        sample_weight += weight
        with_factors += weight if factor == NULL else weight * factor[labels[node.rows[i]]]
    cdef double scale = fixed_point_scale(with_factors)
    for i in range(node.n):
        weight = node.weights[i] * scale
        if factor != NULL:
            weight *= factor[labels[node.rows[i]]]
        weights[i] = round_weight(weight)
        total += weights[i]
        squares += weight * weight
    stats.weights, stats.weight_unit, stats.sample_weight = weights, 1 / scale, sample_weight
    stats.total[WEIGHT], stats.typical_weight = total, squares / total
    return 0


cdef int weigh_classes(NodeSummary self) except -1 nogil:
    """Do what `round_weights` does, once for each class of a node whose rows have only been counted."""
    cdef NodeStats* stats = &self.stats
    cdef const double* weight = self.targets.class_weight
    cdef const double* factor = self.targets.class_factor
    cdef Py_ssize_t i, k, label, start = 0, stop
    cdef double scaled, with_factors = 0, squares = 0
    cdef int64_t rounded
    cdef int64_t* weights = <int64_t*>reserve(&self.weights, stats.n_rows, sizeof(int64_t))
    stats.weights, stats.sample_weight, stats.total[WEIGHT] = weights, 0, 0
    for k in range(stats.n_targets):
        stats.class_weights[k] *= entry_or_one(weight, stats.labels[k])
        stats.sample_weight += stats.class_weights[k]
        with_factors += stats.class_weights[k] * entry_or_one(factor, stats.labels[k])
    cdef double scale = fixed_point_scale(with_factors)
    for k in range(stats.n_targets):
        label, stop = stats.labels[k], stats.class_end[k]
        scaled = entry_or_one(weight, label) * scale * entry_or_one(factor, label)
        rounded = stats.row_weight[k] = round_weight(scaled)
        for i in range(start, stop):
            weights[i] = rounded
        stats.total[TARGET + k] *= rounded
        stats.total[WEIGHT] += stats.total[TARGET + k]
        squares, start = squares + (stop - start) * scaled * scaled, stop
    stats.weight_unit, stats.typical_weight = 1 / scale, squares / stats.total[WEIGHT]
    return 0


cdef int find_classes(NodeSummary self, const Node* node) except -1 nogil:
    """Count the classes of one output. The rows are in order of class, so few labels are read."""
    cdef NodeStats* stats = &self.stats
    cdef Py_ssize_t i, k, start = 0, stop
    cdef int64_t weight
    cdef double sample_weight
    while start < node.n:
        k, stop = stats.n_targets, end_of_class(node, self.targets.labels, start)
        weight, sample_weight = stop - start, stop - start
        if node.has_counts:
            weight = 0
            for i in range(start, stop):
                weight += stats.weights[i]
            sample_weight = weight
        elif stats.weights != NULL:
            weight, sample_weight = 0, 0
            for i in range(start, stop):
                weight += stats.weights[i]
                sample_weight += node.weights[i]
        stats.labels[k], stats.class_end[k] = self.targets.labels[node.rows[start]], stop
        stats.total[TARGET + k], stats.class_weights[k] = weight, sample_weight
        stats.n_targets, start = k + 1, stop
    stats.is_scalar, stats.class_index = stats.n_targets <= 2, NULL
    if not stats.is_scalar:
        stats.class_index, start = <int32_t*>reserve(&self.row_integers, node.n, sizeof(int32_t)), 0
        for k in range(stats.n_targets):
            stop = stats.class_end[k]
            for i in range(start, stop):
                stats.class_index[i] = k
            start = stop
    return 0


cdef inline int find_counted_classes(NodeSummary self, const Node* node) except -1 nogil:
    """Do what `find_classes` does, where the weights are counts. Most nodes are leaves, or small."""
    cdef int n_classes = self.targets.n_classes
    if is_pure(self.targets, node):
        count_one_class(self, node)
    elif node.n > min(READ_LABELS_PER_CLASS * <int64_t>n_classes, <int64_t>MAX_READ_LABELS):
        find_classes(self, node)
    elif n_classes == 2:
        count_two_classes(self, node)
    else:
        count_classes(self, node)
    return 0


cdef inline void count_one_class(NodeSummary self, const Node* node) noexcept nogil:
    cdef NodeStats* stats = &self.stats
    stats.n_targets, stats.is_scalar, stats.class_index = 1, True, NULL
    stats.labels[0], stats.class_end[0] = self.targets.labels[node.rows[0]], node.n
    stats.class_weights[0] = stats.total[TARGET] = stats.total[WEIGHT]


cdef inline void count_two_classes(NodeSummary self, const Node* node) noexcept nogil:
    cdef NodeStats* stats = &self.stats
    cdef const int32_t* labels = self.targets.labels
    cdef Py_ssize_t i
    cdef int64_t n_second = 0, weight = 0
    for i in range(node.n):
        n_second += labels[node.rows[i]]
        weight += labels[node.rows[i]] * weight_of(stats, i)
    stats.n_targets, stats.is_scalar, stats.class_index = 2, True, NULL
    stats.labels[0], stats.labels[1], stats.class_end[0], stats.class_end[1] = 0, 1, node.n - n_second, node.n
    stats.class_weights[0] = stats.total[TARGET] = stats.total[WEIGHT] - weight
    stats.class_weights[1] = stats.total[TARGET + 1] = weight


cdef inline int count_classes(NodeSummary self, const Node* node) except -1 nogil:
    """Count any number of classes in a few rows, with no branch on their labels."""
    cdef NodeStats* stats = &self.stats
    cdef int32_t* class_index = <int32_t*>reserve(&self.row_integers, node.n, sizeof(int32_t))
    cdef const int32_t* labels = self.targets.labels
    cdef const int32_t* rows = node.rows
    cdef int64_t[MAX_READ_LABELS] weight_so_far
    cdef int64_t weight = 0, before = 0
    cdef int32_t i, k = 0, label = labels[rows[0]], n = node.n
    for i in range(n):
        k, label, weight = k + (labels[rows[i]] != label), labels[rows[i]], weight + weight_of(stats, i)
        class_index[i], weight_so_far[i] = k, weight
    stats.n_targets, stats.is_scalar, stats.class_index = k + 1, k < 2, NULL if k < 2 else class_index
    for i in range(n):
        stats.class_end[class_index[i]] = i + 1
    for k in range(stats.n_targets):
        i = stats.class_end[k] - 1
        stats.class_weights[k] = stats.total[TARGET + k] = weight_so_far[i] - before
        stats.labels[k], before = labels[rows[i]], weight_so_far[i]
    return 0


cdef int count_labels(NodeSummary self, const Node* node) except -1 nogil:
    """Count the classes of several outputs. Between calls, `index_of_label` is -1 throughout."""
    cdef NodeStats* stats = &self.stats
    cdef Py_ssize_t i, output, k, label, width = stats.n_outputs
    stats.class_index = <int32_t*>reserve(&self.row_integers, node.n * width, sizeof(int32_t))
    for output in range(width):
        for i in range(node.n):
            label = self.targets.labels[node.rows[i] * width + output]
            if self.index_of_label[label] < 0:
                k = self.index_of_label[label] = stats.n_targets
                stats.labels[k], stats.total[TARGET + k], stats.class_weights[k] = label, 0, 0
                stats.n_targets += 1
            k = stats.class_index[i * width + output] = self.index_of_label[label]
            stats.total[TARGET + k] += weight_of(stats, i)
            stats.class_weights[k] += entry_or_one(node.weights, i)
        check_interrupt(self.pool, &self.work_done, node.n)
    for k in range(stats.n_targets):
        self.index_of_label[stats.labels[k]] = -1
    return 0


cdef int find_means(NodeSummary self, const Node* node) except -1 nogil:
    """Gather the rows' targets, and make each output's weighted mean its estimate and its centre."""
    cdef NodeStats* stats = &self.stats
    cdef Py_ssize_t i, output, n = node.n, width = stats.n_outputs
    cdef const double* source = self.targets.values
    cdef const int64_t* weights = stats.weights
    cdef double* values = <double*>reserve(&self.value_buffer, n * width, sizeof(double))
    cdef double first, value, offset, offsets, low, high, weight = stats.total[WEIGHT]
    stats.n_targets, stats.is_scalar, self.values, stats.spread = width, width == 1, values, 0
    stats.residuals = <int64_t*>reserve(&self.residuals, n * width, sizeof(int64_t))
    for output in range(width):
        # The mean is taken about the first row, so that a large offset costs no digits and equal targets
        # give exactly their value.
        first = values[output] = source[node.rows[0] * width + output]
        offsets, low, high = 0, first, first
        for i in range(1, n):
            value = values[i * width + output] = source[node.rows[i] * width + output]
            offset = value - first
            low, high = min(low, value), max(high, value)
            offsets += offset if weights == NULL else offset * (weights[i] / weight)
        stats.estimates[output] = first + (offsets / n if weights == NULL else offsets)
        stats.centres[output], stats.lowest[output] = stats.estimates[output], low
        stats.spread = max(stats.spread, high - low)
        check_interrupt(self.pool, &self.work_done, 2 * n)
    stats.is_pure = stats.spread == 0
    return 0
