"""The criteria. Each is one class, which holds its loss, its gain and its factor in the gain bound.

A fit makes one instance, which all its threads share and none changes. A scan calls `gain` only for the cuts
that the bound cannot rule out, so the indirect call is seldom made. The comments name sums as
`_criterion.pxd` does: (W, X) for the rows being divided and (w, x) for the left side. The right is (v, z).
"""

from statistics import NormalDist

cimport cython
from libc.math cimport INFINITY, M_LN2, NAN, expm1, fabs, frexp, ldexp, log, log1p, pow, sqrt
from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t
from libc.stdlib cimport free

from fasttree._columns.stats cimport (
    NodeStats, NodeSummary, add_row, residual_scale, subtract_sums, sums_width, weight_of,
)
from fasttree._core.enums cimport ROWS, TARGET, WEIGHT
from fasttree._core.hashing cimport hash_double
from fasttree._core.memory cimport allocate, bit_length
from fasttree._simd.kernels cimport NEW_VALUE, ROW_MASK


cdef class Scan:
    """The search for the best cut of one column. `ColumnScanner` extends it, and sets it up."""

    def __dealloc__(self):
        free(self.blocks.data)


cdef class Criterion:
    """What every criterion has. One for regression needs the first four methods, and for Dask the fifth."""

    cdef int measure(self, NodeSummary summary) except -1 nogil:
        """Complete the statistics of a node that is not pure: its residuals, and then `set_loss`."""
        self.measure_sums(&summary.stats, Moments(0, 0, 0))
        return 0

    cdef double target_gain(self, int64_t W, int64_t X, int64_t w, int64_t x) noexcept nogil:
        """What one output, or one class, adds to a cut's gain."""
        return NAN

    cdef double bound_factor(self, const NodeStats* stats, int64_t W, int64_t X) noexcept nogil:
        """The factor c of the gain bound, for a target whose sum is X. Infinity rules no cut out."""
        return INFINITY

    cdef double row_loss(self, double target, double estimate) noexcept nogil:
        """One row's loss in the target's own units. For classes, the target is one class's indicator."""
        return NAN

    cdef void measure_sums(self, NodeStats* stats, Moments moments) noexcept nogil:
        """Measure a node without its rows, from its totals and its moments."""

    cdef double loss(self, const NodeStats* stats, const int64_t* sums) noexcept nogil:
        """Classification: the weight of some rows times their impurity, summed over the outputs."""
        return NAN

    cdef double gain(self, Scan scan, const int64_t* left) noexcept nogil:
        """The loss of `scan.whole` less that of both sides. It may be -inf for a cut that cannot win."""
        cdef Py_ssize_t k
        cdef double gain = 0
        for k in range(TARGET, sums_width(scan.stats)):
            gain += self.target_gain(scan.whole[WEIGHT], scan.whole[k], left[WEIGHT], left[k])
        return gain

    cdef double max_gain(self, const NodeStats* stats) noexcept nogil:
        """No two-way split of the node gains more than this."""
        return stats.loss

    cdef bint all_cuts_gain_alike(self, const NodeStats* stats) noexcept nogil:
        """Whether the node's targets alone make every cut gain the same."""
        return False

    cdef int scan_rows(self, Scan scan, const uint32_t* indices, Py_ssize_t n, int32_t rank) except -1 nogil:
        """Try each cut between `n` sorted indices, the first of which has this rank.

        `scan.left` starts with the rows before them, and ends with all but the last of them added.
        """
        cdef Py_ssize_t i
        for i in range(1, n):
            add_row(scan.stats, indices[i - 1] & ROW_MASK, scan.left)
            if indices[i] & NEW_VALUE:
                evaluate_cut(scan, scan.left, rank + i - 1, rank + i)
        return 0


cdef inline void set_loss(
    NodeStats* stats, double loss, double noise, double loss_unit, double magnitude, double gain_error
) noexcept nogil:
    """Record a node's loss and what follows from it.

    `noise` is the mean gain of a random split, were every weight 1, and `loss_unit` the real size of a loss
    of 1 per unit of weight. `magnitude` is the size of the terms that cancel in a gain bound, whose rounding
    is well under 1e-13 of it. `gain_error` is any rounding of a gain that the tie tolerance does not cover.
    """
    stats.loss, stats.noise = loss, stats.typical_weight * noise
    stats.gain_unit = stats.weight_unit * loss_unit / stats.n_outputs
    stats.tie = TIE_TOLERANCE * fabs(loss) + gain_error
    stats.bound_error = stats.tie + 1e-13 * magnitude


cdef inline double squared_error_gain(int64_t W, int64_t X, int64_t w, int64_t x) noexcept nogil:
    """(x / w - z / v)**2 w v / W, with a single division."""
    cdef double difference = <double>x * (W - w) - <double>(X - x) * w
    return difference * difference / (<double>W * w * (W - w))


cdef inline double poisson_deviance(double observed, double expected) noexcept nogil:
    """Half the deviance of a count, o ln(o / e) - (o - e), in a form that keeps its digits if o is near e."""
    cdef double excess = observed - expected
    if observed < 0.5 * expected:
        return (observed * log(observed / expected) if observed > 0 else 0) - excess
    return observed * log1p(excess / expected) - excess


cdef inline bint logarithms_may_win(Scan scan, const int64_t* left) noexcept nogil:
    """A second test for entropy and Poisson, which is tighter than the gain bound and takes no logarithm.

    Either gain is a sum of `poisson_deviance(o, e)`, each of which is at most (o - e)**2 / (e + min(o, e)).
    """
    cdef const int64_t* whole = scan.whole
    cdef Py_ssize_t k
    cdef double mean, on_left, on_right, bound = 0
    for k in range(TARGET, sums_width(scan.stats)):
        if whole[k]:
            mean = <double>whole[k] / whole[WEIGHT]
            on_left, on_right = mean * left[WEIGHT], mean * (whole[WEIGHT] - left[WEIGHT])
            bound += (left[k] - on_left) * (left[k] - on_left) * (
                1 / (on_left + min(<double>left[k], on_left))
                + 1 / (on_right + min(<double>(whole[k] - left[k]), on_right))
            )
    return not bound < bound_to_beat(scan)


@cython.final
cdef class Gini(Criterion):
    """The Gini impurity, 1 - sum(p**2). It is the squared error of the classes' indicators."""

    def __cinit__(self):
        self.bound_is_exact = True

    cdef void measure_sums(self, NodeStats* stats, Moments moments) noexcept nogil:
        cdef double loss = self.loss(stats, stats.total)
        set_loss(stats, loss, loss / stats.total[WEIGHT], 1, stats.total[WEIGHT], 0)

    cdef double loss(self, const NodeStats* stats, const int64_t* sums) noexcept nogil:
        cdef Py_ssize_t k
        cdef double loss = 0
        for k in range(TARGET, sums_width(stats)):
            loss += <double>sums[k] * (sums[WEIGHT] - sums[k])
        return loss / sums[WEIGHT] if sums[WEIGHT] else 0

    cdef double target_gain(self, int64_t W, int64_t X, int64_t w, int64_t x) noexcept nogil:
        return squared_error_gain(W, X, w, x)

    cdef double bound_factor(self, const NodeStats* stats, int64_t W, int64_t X) noexcept nogil:
        return 1

    cdef double gain(self, Scan scan, const int64_t* left) noexcept nogil:
        cdef int64_t* right = scan.right
        cdef double difference
        subtract_sums(scan.stats, scan.whole, left, right)
        if not scan.stats.is_scalar:
            return scan.whole_loss - (self.loss(scan.stats, left) + self.loss(scan.stats, right))
        # Two classes gain alike, and their cross product x v - z w keeps its digits when one class is rare.
        difference = <double>left[TARGET + 1] * right[TARGET] - <double>right[TARGET + 1] * left[TARGET]
        return difference * difference / (0.5 * scan.whole[WEIGHT] * left[WEIGHT] * right[WEIGHT])

    cdef double row_loss(self, double target, double estimate) noexcept nogil:
        return (target - estimate) * (target - estimate)

    cdef double max_gain(self, const NodeStats* stats) noexcept nogil:
        """The gain is the squared length of the class indicators' projection on one direction.

        The indicators of one output are orthogonal, so that is at most the weight of the heaviest class.
        """
        cdef Py_ssize_t k
        cdef int64_t heaviest = 0
        for k in range(TARGET, sums_width(stats)):
            heaviest = max(heaviest, stats.total[k])
        return min(stats.loss, <double>heaviest * stats.n_outputs)

    cdef bint all_cuts_gain_alike(self, const NodeStats* stats) noexcept nogil:
        """If each row is a class of its own and all weigh 1, any n rows lose n - 1, so every cut gains 1."""
        cdef Py_ssize_t k
        if stats.n_targets != stats.total[ROWS] * stats.n_outputs:
            return False
        for k in range(TARGET, sums_width(stats)):
            if stats.total[k] != stats.total[TARGET]:
                return False
        return True

    cdef int scan_rows(self, Scan scan, const uint32_t* indices, Py_ssize_t n, int32_t rank) except -1 nogil:
        """Keep each side's sum of squared class weights, L and R, which a row changes in O(1).

        The two sides lose w - L / w and v - R / v, so a cut can win only if L / w + R / v is high enough.
        """
        cdef const NodeStats* stats = scan.stats
        if stats.n_outputs > 1 or stats.is_scalar:
            return Criterion.scan_rows(self, scan, indices, n, rank)
        if stats.weights == NULL:
            return scan_gini(<int64_t>0, scan, indices, n, rank)
        # Squares of weights are rounded, so L and R start above any error that they can gather.
        cdef double error = 4e-16 * (n + stats.n_targets) * scan.whole[WEIGHT] * scan.whole[WEIGHT]
        return scan_gini(error, scan, indices, n, rank)


ctypedef fused Square:
    int64_t  # Unweighted counts have exact squares.
    double


cdef inline double purity_to_beat(Scan scan) noexcept nogil:
    """What L / w + R / v must exceed, less a margin for its rounding."""
    return scan.gain_to_beat - scan.whole_loss + scan.whole[WEIGHT] * (1 - 1e-14)


cdef int scan_gini(
    Square error, Scan scan, const uint32_t* indices, Py_ssize_t n, int32_t rank
) except -1 nogil:
    cdef const int32_t* class_index = scan.stats.class_index
    cdef const int64_t* whole = scan.whole + TARGET
    cdef int64_t* left = scan.left + TARGET
    cdef int64_t weight = 1, rows_before = scan.left[ROWS], w = scan.left[WEIGHT], v = scan.whole[WEIGHT] - w
    cdef Square L = error, R = error
    cdef Py_ssize_t i, k
    cdef double loss, to_beat = purity_to_beat(scan)
    for k in range(scan.stats.n_targets):
        L += <Square>left[k] * left[k]
        R += <Square>(whole[k] - left[k]) * (whole[k] - left[k])
    for i in range(1, n):
        k = class_index[indices[i - 1] & ROW_MASK]
        if Square is double:
            weight = scan.stats.weights[indices[i - 1] & ROW_MASK]
        L += <Square>weight * (2 * left[k] + weight)
        R -= <Square>weight * (2 * (whole[k] - left[k]) - weight)
        left[k] += weight
        w, v = w + weight, v - weight
        if (<double>L * v + <double>R * w >= to_beat * w * v) & (indices[i] >> 31):
            if Square is double:
                scan.left[ROWS], scan.left[WEIGHT] = rows_before + i, w
                evaluate_cut(scan, scan.left, rank + i - 1, rank + i)
            else:
                loss = <double>(w * w - L) / w + <double>(v * v - R) / v
                update_best(scan, scan.whole_loss - loss, w, w, rank + i - 1, rank + i)
            to_beat = purity_to_beat(scan)
    scan.left[ROWS], scan.left[WEIGHT] = rows_before + n - 1, w
    return 0


@cython.final
cdef class Entropy(Criterion):
    """The entropy, -sum(p ln p). Scans work in nats, and `gain_unit` turns them into bits.

    Unweighted counts up to `max_count` look c ln c up in a fixed-point table, so that sums of those terms are
    exact. C4.5 takes w ln w to be 0 for a weight that is at most `negligible`.
    """

    cdef int64_t* xlogx
    cdef double xlogx_unit, negligible

    def __cinit__(self, *, Py_ssize_t max_count=0, int n_outputs=1, double negligible=0, **_):
        cdef Py_ssize_t count
        cdef int exponent
        self.negligible, self.power = negligible, 1
        if max_count:
            frexp(n_outputs * (max_count * log(max_count) + 1), &exponent)
            self.xlogx_unit = ldexp(1, exponent - 61)
            self.xlogx = <int64_t*>allocate(max_count + 1, sizeof(int64_t))
            with nogil:
                self.xlogx[0] = 0
                for count in range(1, max_count + 1):
                    self.xlogx[count] = <int64_t>(count * log(count) / self.xlogx_unit + 0.5)

    def __dealloc__(self):
        free(self.xlogx)

    cdef inline bint looks_up(self, const NodeStats* stats) noexcept nogil:
        return self.xlogx != NULL and stats.weights == NULL

    cdef inline int64_t fixed_point_loss(self, const NodeStats* stats, const int64_t* sums) noexcept nogil:
        cdef Py_ssize_t k
        cdef int64_t loss = stats.n_outputs * self.xlogx[sums[WEIGHT]]
        for k in range(TARGET, sums_width(stats)):
            loss -= self.xlogx[sums[k]]
        return loss

    cdef void measure_sums(self, NodeStats* stats, Moments moments) noexcept nogil:
        """Twice the gain of a random split is about chi-squared, with classes - 1 degrees of freedom."""
        cdef double noise = (stats.n_targets - stats.n_outputs) / 2.0, error = 0
        if self.looks_up(stats):  # Each look-up is off by half a unit, or by the logarithm's last bit.
            error = (2 * stats.n_targets + 4 + 1e-15 * self.xlogx[stats.n_rows]) * self.xlogx_unit
        set_loss(stats, self.loss(stats, stats.total), noise, 1, stats.total[WEIGHT], error)
        stats.gain_unit /= M_LN2

    cdef double loss(self, const NodeStats* stats, const int64_t* sums) noexcept nogil:
        cdef Py_ssize_t k
        cdef double loss = 0, negligible = self.negligible / stats.weight_unit
        if self.looks_up(stats):
            return self.fixed_point_loss(stats, sums) * self.xlogx_unit
        for k in range(TARGET, sums_width(stats)):
            if sums[k] > negligible:  # x ln(w / x), in a form that keeps its digits if x is nearly w
                loss += sums[k] * log1p(<double>(sums[WEIGHT] - sums[k]) / sums[k])
            elif sums[k] and sums[WEIGHT] > negligible:
                loss += sums[k] * log(sums[WEIGHT] * stats.weight_unit)
        return loss

    cdef double target_gain(self, int64_t W, int64_t X, int64_t w, int64_t x) noexcept nogil:
        return poisson_deviance(x, <double>X * w / W) + poisson_deviance(X - x, <double>X * (W - w) / W)

    cdef double bound_factor(self, const NodeStats* stats, int64_t W, int64_t X) noexcept nogil:
        return <double>W / X

    cdef double gain(self, Scan scan, const int64_t* left) noexcept nogil:
        cdef const NodeStats* stats = scan.stats
        subtract_sums(stats, scan.whole, left, scan.right)
        if self.looks_up(stats):  # This rounds once, as `scan_rows` does.
            return scan.whole_loss - self.xlogx_unit * (
                self.fixed_point_loss(stats, left) + self.fixed_point_loss(stats, scan.right)
            )
        if not logarithms_may_win(scan, left):
            return -INFINITY
        return scan.whole_loss - (self.loss(stats, left) + self.loss(stats, scan.right))

    cdef double row_loss(self, double target, double estimate) noexcept nogil:
        """The floor keeps the loss of a class that a leaf lacks finite."""
        return -target * log(max(estimate, 1e-6)) / M_LN2

    cdef int scan_rows(self, Scan scan, const uint32_t* indices, Py_ssize_t n, int32_t rank) except -1 nogil:
        """Keep the sum of c ln c over both sides' class counts, which a row changes in O(1)."""
        if scan.stats.n_outputs > 1 or scan.stats.is_scalar or not self.looks_up(scan.stats):
            return Criterion.scan_rows(self, scan, indices, n, rank)
        cdef const int32_t* class_index = scan.stats.class_index
        cdef const int64_t* xlogx = self.xlogx
        cdef const int64_t* whole = scan.whole + TARGET
        cdef int64_t* left = scan.left + TARGET
        cdef int64_t x, z, w = scan.left[WEIGHT], v = scan.whole[WEIGHT] - w, classes = 0
        cdef Py_ssize_t i, k
        cdef double gain, unit = self.xlogx_unit
        for k in range(scan.stats.n_targets):
            classes += xlogx[left[k]] + xlogx[whole[k] - left[k]]
        for i in range(1, n):
            k = class_index[indices[i - 1] & ROW_MASK]
            x, z = left[k], whole[k] - left[k]
            left[k] = x + 1
            classes += xlogx[x + 1] - xlogx[x] + xlogx[z - 1] - xlogx[z]
            w, v = w + 1, v - 1
            gain = scan.whole_loss - unit * (xlogx[w] + xlogx[v] - classes)
            if (gain > scan.gain_to_beat) & (indices[i] >> 31):
                update_best(scan, gain, w, w, rank + i - 1, rank + i)
        scan.left[ROWS] = scan.left[WEIGHT] = w
        return 0


@cython.final
cdef class SquaredError(Criterion):
    """The squared distance from the mean."""

    def __cinit__(self):
        self.degree, self.bound_is_exact = 2, True

    cdef int measure(self, NodeSummary summary) except -1 nogil:
        cdef NodeStats* stats = &summary.stats
        cdef Py_ssize_t output
        cdef double squares = 0
        stats.value_unit = 1 / residual_scale(stats.spread, stats.total[WEIGHT])
        for output in range(stats.n_outputs):
            squares += summary.round_residuals(output, False)
        stats.squares = squares
        self.measure_sums(stats, Moments(0, squares, 0))
        return 0

    cdef void measure_sums(self, NodeStats* stats, Moments moments) noexcept nogil:
        """The centre is only near the mean, so X**2 / W is taken off the squares."""
        cdef Py_ssize_t k
        cdef double W = stats.total[WEIGHT], squares = moments.squares
        for k in range(TARGET, sums_width(stats)):
            squares = max(squares - stats.total[k] * (stats.total[k] / W), 0.0)
        set_loss(stats, squares, squares / W, stats.value_unit, 2.0 ** 122 / W, 0)
        stats.gain_unit *= stats.value_unit

    cdef double target_gain(self, int64_t W, int64_t X, int64_t w, int64_t x) noexcept nogil:
        return squared_error_gain(W, X, w, x)

    cdef double bound_factor(self, const NodeStats* stats, int64_t W, int64_t X) noexcept nogil:
        return 1

    cdef double gain(self, Scan scan, const int64_t* left) noexcept nogil:
        """The same as the base class's, without a call for each output."""
        cdef Py_ssize_t k
        cdef double gain = 0
        for k in range(TARGET, sums_width(scan.stats)):
            gain += squared_error_gain(scan.whole[WEIGHT], scan.whole[k], left[WEIGHT], left[k])
        return gain

    cdef double row_loss(self, double target, double estimate) noexcept nogil:
        return (target - estimate) * (target - estimate)


@cython.final
cdef class Quantile(Criterion):
    """The pinball loss times `scale`. A row loses q times its distance above the estimate, or 1 - q below.

    The scans count twice that, which at the median is the absolute error.
    """

    cdef readonly double quantile
    cdef double scale
    cdef double noise_ratio  # a random split's mean gain, over the mean loss of a row

    def __cinit__(self, *, double quantile, double scale=1, **_):
        if not 0 < quantile < 1:
            raise ValueError(f"quantile must be above 0 and below 1, but got {quantile}.")
        self.quantile, self.scale, self.degree, self.uses_medians = quantile, scale, 1, True
        # Under normal noise with the density f at the quantile, a row loses f and a random split gains
        # q (1 - q) / (2 f). At the median their ratio is pi / 4, which is taken as 0.785.
        normal = NormalDist()
        cdef double density = max(normal.pdf(normal.inv_cdf(quantile)) / normal.pdf(0), 1e-150)
        self.noise_ratio = 0.785 * 4 * quantile * (1 - quantile) / (density * density)

    cdef inline double pinball(self, double residual) noexcept nogil:
        return max(self.quantile * residual, (self.quantile - 1) * residual)

    cdef int measure(self, NodeSummary summary) except -1 nogil:
        cdef NodeStats* stats = &summary.stats
        cdef Py_ssize_t i, rank, output, n = stats.n_rows, width = stats.n_outputs
        cdef double loss = 0
        stats.value_unit = 1 / residual_scale(stats.spread, stats.total[WEIGHT])
        summary.find_quantiles(self.quantile)
        for output in range(width):
            summary.round_residuals(output, False)
            for i in range(n):
                rank = stats.ranks[i * width + output]
                loss += 2 * self.pinball(stats.by_rank[output * n + rank]) * weight_of(stats, i)
        cdef double noise = self.noise_ratio * loss / stats.total[WEIGHT]
        set_loss(stats, loss, noise, stats.value_unit * self.scale / 2, 0, 0)
        return 0

    cdef double row_loss(self, double target, double estimate) noexcept nogil:
        return self.scale * self.pinball(target - estimate)


cdef class Deviance(Criterion):
    """Half the deviance of a distribution whose variance is mean**(2 - degree). Leaves predict the mean.

    The targets are not centred, so a side's sum is its weight times its mean.
    """

    def __cinit__(self):
        self.needs_positive = True

    cdef double deviance(self, double total, double weight, double mean) noexcept nogil:
        """Half the deviance from `mean` of a weight whose own mean is total / weight."""
        return NAN

    cdef int measure(self, NodeSummary summary) except -1 nogil:
        cdef NodeStats* stats = &summary.stats
        cdef Py_ssize_t i, output, n_positive, width = stats.n_outputs
        cdef double value, mean, variance, squares, highest = 0, loss = 0, pearson = 0, magnitude = 0
        cdef DevianceCache cache
        for output in range(width):
            highest, stats.centres[output] = max(highest, stats.estimates[output]), 0
        cdef double scale = residual_scale(2 * highest, stats.total[WEIGHT])
        stats.value_unit, stats.squares = 1 / scale, 0
        for output in range(width):
            summary.round_residuals(output, True)
            mean, n_positive, squares = stats.estimates[output] * scale, 0, 0
            if mean > 0:
                variance = pow(mean, 2 - self.degree)
                magnitude = max(magnitude, 2.0 ** 61 * (mean / variance))
                clear_cache(&cache, mean, stats.n_rows)
                for i in range(stats.n_rows):
                    value = summary.values[i * width + output] * scale
                    loss += weight_of(stats, i) * cached_deviance(self, &cache, value)
                    squares += weight_of(stats, i) * (value - mean) * (value - mean)
                    n_positive += value > 0
                pearson, stats.squares = pearson + squares / variance, stats.squares + squares
            stats.n_positive[output] = n_positive
        set_deviance(self, stats, loss, pearson, magnitude)
        return 0

    cdef void measure_sums(self, NodeStats* stats, Moments moments) noexcept nogil:
        """The loss about the centre is that about the mean, plus that of the mean about the centre."""
        cdef double W = stats.total[WEIGHT], mean = stats.total[TARGET] / W
        cdef double variance = pow(mean, 2 - self.degree), offset = mean - moments.centre
        cdef double loss = max(moments.losses - W * self.row_loss(mean, moments.centre), 0.0)
        cdef double squares = max(moments.squares - W * offset * offset, 0.0)
        set_deviance(self, stats, loss, squares / variance, 2.0 ** 61 * (mean / variance))

    cdef double gain(self, Scan scan, const int64_t* left) noexcept nogil:
        cdef const int64_t* whole = scan.whole
        cdef Py_ssize_t k
        cdef double gain = 0
        for k in range(TARGET, sums_width(scan.stats)):
            if left[k] == 0 and not allows_zeros(scan, k, left[ROWS], left[WEIGHT]):
                return -INFINITY
            if left[k] == whole[k] and not allows_zeros(
                scan, k, whole[ROWS] - left[ROWS], whole[WEIGHT] - left[WEIGHT]
            ):
                return -INFINITY
            if whole[k]:
                gain += self.target_gain(whole[WEIGHT], whole[k], left[WEIGHT], left[k])
        return gain

    cdef double target_gain(self, int64_t W, int64_t X, int64_t w, int64_t x) noexcept nogil:
        return self.deviance(x, w, <double>X / W) + self.deviance(X - x, W - w, <double>X / W)

    cdef double row_loss(self, double target, double estimate) noexcept nogil:
        return self.deviance(target, 1, max(estimate, 1e-300))


cdef inline bint allows_zeros(Scan scan, Py_ssize_t k, double rows, double w) noexcept nogil:
    """Whether the target sum `k` may be 0 on a side of this size."""
    cdef const int64_t* total = scan.stats.total
    return scan.criterion.allows_any_zeros or may_be_all_zeros(
        scan.stats.n_positive[k - TARGET], rows / total[ROWS], w / total[WEIGHT]
    )


cdef inline void set_deviance(
    Deviance criterion, NodeStats* stats, double loss, double pearson, double magnitude
) noexcept nogil:
    # A gain is about d**2 / (2 variance w), so an error of 1e-15 of the sums moves it by this much.
    cdef double error = 4e-15 * sqrt(loss * magnitude), noise = pearson / 2 / stats.total[WEIGHT]
    set_loss(stats, loss, noise, pow(stats.value_unit, criterion.degree), magnitude, error)


cdef struct DevianceCache:
    # Counts and zeros repeat, and a logarithm is slow. A target's hash gives its one place here.
    double mean
    int shift
    double[512] targets
    double[512] deviances


cdef inline void clear_cache(DevianceCache* cache, double mean, Py_ssize_t n_rows) noexcept nogil:
    cdef Py_ssize_t place
    cdef int n_bits = min(bit_length(n_rows), 9)
    cache.mean, cache.shift = mean, 64 - n_bits
    for place in range(1 << n_bits):
        cache.targets[place] = NAN


cdef inline double cached_deviance(Deviance criterion, DevianceCache* cache, double target) noexcept nogil:
    cdef uint64_t place = hash_double(target) >> cache.shift
    if cache.targets[place] != target:
        cache.targets[place], cache.deviances[place] = target, criterion.deviance(target, 1, cache.mean)
    return cache.deviances[place]


@cython.final
cdef class Poisson(Deviance):
    """Half the Poisson deviance, for counts and rates."""

    def __cinit__(self, *, bint allows_any_zeros=False, **_):
        self.degree = self.power = 1
        self.allows_any_zeros = allows_any_zeros

    cdef double deviance(self, double total, double weight, double mean) noexcept nogil:
        return poisson_deviance(total, mean * weight)

    cdef double bound_factor(self, const NodeStats* stats, int64_t W, int64_t X) noexcept nogil:
        return <double>W / X if X else 0

    cdef double gain(self, Scan scan, const int64_t* left) noexcept nogil:
        return Deviance.gain(self, scan, left) if logarithms_may_win(scan, left) else -INFINITY


@cython.final
cdef class Tweedie(Deviance):
    """Half the Tweedie deviance, for amounts with 1 < power <= 2. Power 2 is gamma, which has no zeros.

    A target y loses the integral of (y - t) / t**power from the mean m to y. That is m**degree f(y / m).
    """

    def __cinit__(self, *, double power, **_):
        if not 1 < power <= 2:
            raise ValueError(f"power must be above 1 and at most 2, but got {power}.")
        self.power, self.degree, self.refuses_zero = power, 2 - power, power == 2

    cdef inline double f(self, double r) noexcept nogil:
        """With q = 2 - power, this is (r - 1 - (r**q - 1) / q) / (1 - q).

        That cancels badly as q nears 1, where it is rearranged so that 1 - q and q change places.
        """
        cdef double q = self.degree
        if r == 0 and q > 0:
            return 1 / q
        cdef double ln = log(max(r, 1e-300))
        if q > 0.5:
            return (r * expm1((q - 1) * ln) / (q - 1) - (r - 1)) / q
        return (r - 1 - (expm1(q * ln) / q if q > 0 else ln)) / (1 - q)

    cdef double deviance(self, double total, double weight, double mean) noexcept nogil:
        return weight * pow(mean, self.degree) * self.f(total / (weight * mean))

    cdef double bound_factor(self, const NodeStats* stats, int64_t W, int64_t X) noexcept nogil:
        """f(r) / (r - 1)**2 falls as r rises from 0. Under gamma a side's sum is 1 or more, so r >= 1 / X."""
        cdef double r = 1 / max(<double>X, 2.0) if self.refuses_zero else 0
        return self.f(r) / ((r - 1) * (r - 1)) * pow(<double>X / W, self.degree - 2) if X else 0

    cdef double gain(self, Scan scan, const int64_t* left) noexcept nogil:
        """The bound is loose, so this one precedes the logarithms: f(r) <= (r - 1)**2 / (2 min(r, 1))."""
        cdef const int64_t* whole = scan.whole
        cdef Py_ssize_t k
        cdef double mean, d, bound = 0, w = left[WEIGHT], v = whole[WEIGHT] - left[WEIGHT]
        for k in range(TARGET, sums_width(scan.stats)):
            if not whole[k]:
                continue
            mean = <double>whole[k] / whole[WEIGHT]
            d = left[k] - mean * w
            bound += d * d / 2 * pow(mean, self.degree - 1) * (
                1 / min(<double>left[k], mean * w) + 1 / min(<double>(whole[k] - left[k]), mean * v)
            )
        return -INFINITY if bound < bound_to_beat(scan) else Deviance.gain(self, scan, left)

    cdef double row_loss(self, double target, double estimate) noexcept nogil:
        """A fold whose targets are all 0 predicts 0. The floor keeps a loss, and its square, finite."""
        return Deviance.row_loss(self, target, max(estimate, 1e-30 * target))
