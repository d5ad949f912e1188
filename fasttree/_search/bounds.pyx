"""The greatest gain bound of any cut of a column, which costs much less than the column's scan.

These loops have no branch that depends on the data, and keep no record of where the best cut is. Only the
column with the highest bound, and any whose bound then still beats the best gain, is really scanned. Except
in pairs, the rows weigh 1 or have only their class's weight, scaled so that W is their number, n.
"""

cimport cython
from libc.math cimport INFINITY, sqrt
from libc.stdint cimport INT64_MAX, int16_t, int32_t, int64_t, uint8_t, uint32_t, uint64_t
from libc.stdlib cimport free, llabs

from fasttree._columns.node cimport Dictionary, Segment
from fasttree._columns.stats cimport NodeStats, scalar_sum
from fasttree._core.enums cimport LEARN, TARGET, WEIGHT
from fasttree._core.memory cimport bit_length, reserve
from fasttree._criterion cimport BOUND_MARGIN, FLOAT32_MARGIN, Criterion, scalar_bound_factor
from fasttree._search.context cimport Context
from fasttree._search.strategy cimport BOUND_CODES, BOUND_PAIRS, BOUND_ROUNDED, Method
from fasttree._simd.kernels cimport ROW_MASK, NodeClasses, RoundedTargets, RowPairs


cdef enum:
    MAX_FLOAT32_COUNT = 1 << 24  # Below this, float32 holds every count exactly.

cdef double NEARLY_HIGHEST = 0.95


@cython.final
cdef class ColumnBounds:
    """One thread uses it at a time."""

    def __cinit__(self, Context context not None):
        self.context = context

    def __dealloc__(self):
        free(self.by_row.data)
        free(self.pair_buffer.data)

    cdef void start(self, const NodeStats* stats, int64_t min_rows) noexcept nogil:
        self.stats, self.min_rows, self.prepared = stats, min(min_rows, stats.n_rows), 0

    cdef double bound(self, const Segment* segment, Method method) except -1 nogil:
        """No cut of the segment gains more. Each method prepares for the node when it is first used."""
        cdef bint is_prepared = self.prepared >> method & 1
        self.prepared |= 1 << method
        if method == BOUND_CODES:
            if not is_prepared:
                self.codes_error = describe_classes(self.context.criterion, self.stats, &self.classes)
                self.classes.min_rows, self.highest_entropy_bound = self.min_rows, 0
            return bound_codes(self, segment)
        if method == BOUND_PAIRS:
            if not is_prepared:
                prepare_pairs(self)
            return bound_pairs(self, segment)
        if method == BOUND_ROUNDED:
            if not is_prepared:
                prepare_rounded(self)
            return bound_rounded(self, segment)
        if not is_prepared:
            prepare_exact(self)
        return bound_exactly(self, <uint32_t*>segment.data)


cdef double describe_classes(
    Criterion criterion, const NodeStats* stats, NodeClasses* classes
) noexcept nogil:
    """Fill in all but `min_rows`, and return how far rounding may move the square root of a kernel's B.

    A float32 sum of K weighted counts is off by at most (K + 4) 1.2e-7 W, with room to spare. Each class's d
    is off by a share of its total X, and w (W - w) is at least lightest (W - lightest). The triangle
    inequality then gives the result.
    """
    cdef Py_ssize_t k, start = 0, n = stats.n_rows
    cdef double weight = 1, lightest = n, squares = 0, unit = <double>stats.total[WEIGHT] / n
    classes.n_classes, classes.n_rows, classes.class_end = stats.n_targets, n, stats.class_end
    classes.is_weighted = stats.is_weighted_by_class
    for k in range(stats.n_targets):
        if classes.is_weighted:
            weight = stats.row_weight[k] / unit
        classes.count[k], classes.weight[k], start = stats.class_end[k] - start, weight, stats.class_end[k]
        classes.factor[k] = criterion.bound_factor(
            stats, stats.total[WEIGHT], stats.total[TARGET + k]
        ) * weight * weight
        squares += <double>classes.factor[k] * classes.count[k] * classes.count[k]
        lightest = min(lightest, weight)
    cdef double share = (stats.n_targets + 4) * 1.2e-7 if classes.is_weighted else 0
    classes.weight_error, classes.lightest = share * n, lightest
    return (4e-7 + share) * sqrt(squares / (lightest * (n - lightest)))


cdef inline double bound_codes(ColumnBounds self, const Segment* segment) noexcept nogil:
    cdef int n_missing = 0
    cdef const Dictionary* dictionary = segment.dictionary
    cdef double W = self.stats.total[WEIGHT]
    cdef float bound = self.context.kernels.bound_encoded(
        &self.classes, &self.histogram, <uint8_t*>segment.data, dictionary.n_known, dictionary.common,
        &n_missing,
    )
    if n_missing and self.context.params.missing != LEARN:  # The kernel gives the missing rows a side.
        return INFINITY
    # A column that is well behind another will not be scanned, so its bound is tight enough already.
    cdef float enough = NEARLY_HIGHEST * self.highest_entropy_bound
    if self.context.criterion.is_entropy and bound > enough and self.stats.n_rows < MAX_FLOAT32_COUNT:
        bound = self.context.kernels.bound_entropy(
            &self.classes, &self.histogram, dictionary.n_known, n_missing != 0, self.stats.loss / W, enough
        )
        self.highest_entropy_bound = max(self.highest_entropy_bound, bound)
    cdef double root = sqrt(bound) * (1 + FLOAT32_MARGIN) + self.codes_error
    return root * root * W


cdef int prepare_exact(ColumnBounds self) except -1 nogil:
    """Centre each row's target, so that their running sum is d; or for classes, n d, which is whole."""
    cdef const NodeStats* stats = self.stats
    cdef Py_ssize_t i, n = stats.n_rows
    cdef int64_t total = scalar_sum(stats, stats.total)
    cdef double factor = scalar_bound_factor(self.context.criterion, stats, stats.total)
    self.exact = <int64_t*>reserve(&self.by_row, 2 * n, 8)
    self.exact_factors = <double*>(self.exact + n)
    if stats.is_classification:
        factor /= n
        for i in range(n):
            self.exact[i] = (n if i >= stats.class_end[0] else 0) - total
    else:
        factor *= n
        total //= n
        for i in range(n):
            self.exact[i] = stats.residuals[i] - total
    if not self.context.criterion.bound_is_exact:
        factor *= 1 + BOUND_MARGIN
    for i in range(1, n):
        self.exact_factors[i] = factor / (i * (n - i)) if self.min_rows <= min(i, n - i) else 0
    return 0


cdef inline double bound_exactly(ColumnBounds self, const uint32_t* indices) noexcept nogil:
    cdef Py_ssize_t i
    cdef int64_t running = 0
    cdef double d, best = 0
    for i in range(1, self.stats.n_rows):
        running += self.exact[indices[i - 1] & ROW_MASK]
        d = running & (<int32_t>indices[i] >> 31)  # The shift spreads NEW_VALUE, so d is 0 where no cut is.
        best = max(d * d * self.exact_factors[i], best)
    return best


cdef int prepare_rounded(ColumnBounds self) except -1 nogil:
    """Centre each row's target and round it to 16 bits, so that more rows stay in the cache.

    Each row carries its rounding error on to the next. So each is off by less than 1, their total by less
    than 2, and a side's sum by less than m + 2, where m is the rows on the smaller side; the kernel's float32
    adds 2 more. As w (n - w) is at least m**2 and at least n - 1, d / sqrt(w (n - w)) is off by at most
    1 + 4 / sqrt(n - 1), which `rounded_error` exceeds. Several outputs share the greatest of their factors.
    """
    cdef const NodeStats* stats = self.stats
    cdef bint is_classification = stats.is_classification
    cdef const int64_t* residuals = stats.residuals
    cdef Py_ssize_t i, k, n = stats.n_rows, width = stats.n_outputs
    cdef Py_ssize_t second = stats.class_end[0] if is_classification else 0
    cdef int64_t* means = <int64_t*>reserve(&self.by_row, 8 * width + n * (4 + 2 * width), 1)
    cdef float* factors = <float*>(means + width)
    cdef int16_t* rounded = <int16_t*>(factors + n)
    cdef int64_t one = (<int64_t>1 << 32) - 1 if is_classification else 1  # a row of the second class
    cdef int64_t mean, carried, bits_used = one
    cdef double c = scalar_bound_factor(self.context.criterion, stats, stats.total)
    for k in range(width):
        mean = means[k] = stats.total[TARGET + k + is_classification] * one // n
        c = max(c, self.context.criterion.bound_factor(stats, n, stats.total[TARGET + k]))
        for i in range(0 if is_classification else n):
            bits_used |= llabs(residuals[i * width + k] - mean)
    # The shift leaves 14 bits, and is wide enough that what a mean lost in all n rows is less than 1.
    cdef int shift = max(bit_length(bits_used) - 14, bit_length(n))
    for k in range(width):
        mean, carried = means[k], 0
        for i in range(n):
            carried += ((one if i >= second else 0) if is_classification else residuals[i * width + k]) - mean
            rounded[k * n + i] = carried >> shift
            carried &= (<int64_t>1 << shift) - 1
    cdef int32_t w
    for w in range(1, <int32_t>n):
        factors[w] = <float>1 / (<float>w * <float>(<int32_t>n - w))
    for i in range(self.min_rows):
        factors[i] = factors[(n - i) % n] = 0
    cdef double unit = <double>(<int64_t>1 << shift) / one
    self.rounded = RoundedTargets(n, width, rounded, factors, means)  # The means' place is now scratch.
    self.rounded_error, self.rounded_scale = (1 + 5 / sqrt(n - 1)) * sqrt(width), c * n * unit * unit
    return 0


cdef inline double bound_rounded(ColumnBounds self, const Segment* segment) noexcept nogil:
    """Bound the cuts with the missing rows on the right, and then with them on the left."""
    cdef const uint32_t* indices = <const uint32_t*>segment.data
    cdef Py_ssize_t n_known = segment.n_known, n = segment.length
    cdef double best = self.context.kernels.bound_sorted(&self.rounded, indices, min(n_known + 1, n), 0)
    if n_known < n:
        best = max(self.context.kernels.bound_sorted(&self.rounded, indices, n_known, n - n_known), best)
    cdef double root = sqrt(best) * (1 + FLOAT32_MARGIN * self.stats.n_outputs) + self.rounded_error
    return root * root * self.rounded_scale


cdef int prepare_pairs(ColumnBounds self) except -1 nogil:
    """Round each row's weight down, which can only raise a bound, and its centred target to the nearest unit.

    The loss is c sum(weight * residual**2), so by Cauchy-Schwarz the targets' sizes total at most
    sqrt(W loss / c), which `shift` takes below 2**31. Half of that is on each side of 0.

    Let the rounded targets total T. A side's d is then off by less than 0.6 m + |T|, where m is the rows on
    the smaller side. As sqrt(w (W - w)) is at least m and sqrt(n - 1) times the lightest weight, that gives
    `pairs_error`, which is infinite if a weight has rounded to 0.
    """
    cdef const NodeStats* stats = self.stats
    cdef const int64_t* weights = stats.weights
    cdef const int64_t* residuals = stats.residuals
    cdef Py_ssize_t i, n = stats.n_rows, second = stats.class_end[0] if stats.is_classification else 0
    cdef int64_t* pairs = <int64_t*>reserve(&self.pair_buffer, n, sizeof(int64_t))
    cdef int64_t target, total = 0, lightest = 1 if weights == NULL else INT64_MAX
    cdef double c = scalar_bound_factor(self.context.criterion, stats, stats.total), W = stats.total[WEIGHT]
    cdef double mean = scalar_sum(stats, stats.total) / W
    cdef int weight_shift = max(bit_length(stats.total[WEIGHT]) - 31, 0)
    cdef int shift = max(bit_length(<int64_t>sqrt(W * stats.loss / c)) - 31, 8)
    if weights == NULL:
        target = <int64_t>mean
        for i in range(n):
            pairs[i] = round_to_high_half(residuals[i] - target, shift) | 1
            total += pairs[i]
    else:
        for i in range(n):
            target = weights[i] & -<int64_t>(i >= second) if stats.is_classification else residuals[i]
            target -= <int64_t>(mean * weights[i])
            pairs[i] = round_to_high_half(target, shift) | weights[i] >> weight_shift
            total, lightest = total + pairs[i], min(lightest, weights[i] >> weight_shift)
    self.pairs = RowPairs(n, pairs, <int32_t>total, lightest * self.min_rows)
    self.pairs_error = (0.6 + llabs(total >> 32) / sqrt(n - 1)) / lightest if lightest else INFINITY
    self.pairs_scale = c * W * (<int64_t>1 << 2 * shift) / (<int64_t>1 << 2 * weight_shift)
    return 0


cdef inline int64_t round_to_high_half(int64_t value, int shift) noexcept nogil:
    """The whole number nearest to value / 2**shift, times 2**32."""
    return (<uint64_t>value << (32 - shift)) + 0x80000000ULL >> 32 << 32


cdef inline double bound_pairs(ColumnBounds self, const Segment* segment) noexcept nogil:
    cdef int has_missing = False
    cdef double best
    if self.pairs_error == INFINITY:
        return INFINITY
    if segment.dictionary == NULL:
        best = self.context.kernels.bound_sorted_pairs(&self.pairs, <uint32_t*>segment.data, segment.n_known)
    else:
        best = self.context.kernels.bound_encoded_pairs(
            &self.pairs, &self.pair_histogram, <uint8_t*>segment.data, segment.dictionary.n_known,
            &has_missing,
        )
    if has_missing and self.context.params.missing != LEARN:
        return INFINITY
    cdef double root = sqrt(best) * (1 + FLOAT32_MARGIN) + self.pairs_error
    return root * root * self.pairs_scale
