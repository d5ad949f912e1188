"""The screen's view of a node: rows rounded to small integers, and how far that can move a bound.

Give each row the integer weight u in place of its scaled weight, and an integer in place of u times its
target. The kernels bound the gains of those rows. The root of a gain is the length of the vector of sqrt(w)
times each side's centred mean, so the errors add to it as lengths do. Let R be the range of the targets, G
the sum of 1 / u, and H**2 the sum of e**2 / u, where e is how far u was rounded.

- Rounding the targets moves a side's sum by half its rows, which is at most sqrt(w G) / 2 by Cauchy-Schwarz.
  The root moves by at most sqrt(G) / 2.
- Rounding the weights moves the vector of their square roots by at most H, and its direction on either side
  by 2 H / sqrt(w). The root moves by at most 3 R H. It moves by 2 R H more because the kernels take the total
  weight to be the true one, at the edges of a bin and inside it.
- The scanner's own residuals are rounded by up to a unit of their fixed point, in which no weight is under 1.
  In the same way, that moves the root by at most sqrt(n) units. It counts where a deviance's targets hardly
  vary.
- float32 moves each product in d = x v - z w by a share of at most (K + 8) 1.2e-7 for K targets. The root
  moves by that share of the root of twice the targets' sum of squares.
"""

from libc.math cimport copysign, fabs, pow, sqrt
from libc.stdint cimport int32_t, uint32_t

from fasttree._columns.node cimport Node
from fasttree._columns.stats cimport NodeStats, Targets, entry_or_one
from fasttree._core.enums cimport TARGET, WEIGHT
from fasttree._criterion cimport Criterion
from fasttree._simd.kernels cimport CLASS_WEIGHT_BITS, PAYLOAD_BITS, TILE_OF_ROWS, ScreenedNode

cdef double MAX_SUM = 2.0 ** 30  # Rounding adds less than the number of rows, so a sum stays under 2**31.


cdef inline double integer_weight(const Rounding* rounding, double weight, Errors* errors) noexcept nogil:
    cdef double scaled = weight * rounding.weight_scale, rounded = max(<int32_t>(scaled + 0.5), 1)
    cdef double inverse = 1 / rounded
    errors.inverse_weights += inverse
    errors.weight_errors += (scaled - rounded) * (scaled - rounded) * inverse
    return rounded


cdef void round_for_histograms(Rounding* rounding, const Node* node, const NodeStats* stats) noexcept nogil:
    """Choose scales under which no sum over the node's rows overflows. `write_entries` finds the errors.

    By Cauchy-Schwarz, the sizes of the targets total at most the root of the weight times the squares.
    """
    cdef Py_ssize_t k
    cdef double weight = node.n, squares
    rounding.weight_scale, rounding.errors = 1, Errors(0, 0)
    if node.has_counts:
        weight = stats.sample_weight
    elif node.weights != NULL:
        rounding.weight_scale, weight = MAX_SUM / stats.sample_weight, MAX_SUM + node.n
    if stats.is_classification:
        return
    for k in range(stats.n_outputs):
        rounding.centres[k] = stats.estimates[k]
    # This is in multiples of the squared range, and allows for each weight to be rounded up by 1.
    squares = stats.squares * stats.weight_unit * rounding.weight_scale
    squares *= (stats.value_unit / stats.spread) ** 2
    squares = squares * 1.001 + (stats.n_outputs * <double>node.n if rounds_weights(node) else 1e-6)
    rounding.target_scale = MAX_SUM / sqrt(weight * squares) / stats.spread
    # Rounding a target t makes t**2 / u at most twice as great, plus a half.
    rounding.squares = 2 * MAX_SUM * MAX_SUM / weight + stats.n_outputs * <double>node.n
    rounding.square_scale = MAX_SUM / rounding.squares


cdef inline void write_entry(
    uint32_t* entry, double target, double weight, double square_scale, double sign
) noexcept nogil:
    """The square is that of a number no smaller than the rounded target, and so needs only one conversion."""
    cdef double size = fabs(target) + 0.5
    entry[0], entry[1] = <int32_t>sign, <int32_t>(sign * weight)
    entry[2] = <int32_t>(sign * copysign(size, target))
    entry[3] = <int32_t>(sign * (size * size * square_scale + 1))


cdef void write_entries(
    const Rounding* rounding, Targets targets, const Node* node, Py_ssize_t start, Py_ssize_t n,
    Py_ssize_t output, int sign, uint32_t* entries, Errors* errors,
) noexcept nogil:
    """Write what some rows add to their bins, times `sign`, and add to the errors.

    An entry is 1, then the weight if the rows have any. For a regression it is 1, the weight, the weighted
    target and its square, which is rounded up.
    """
    cdef const int32_t* rows = node.rows + start
    cdef const double* values = targets.values + output if targets.values != NULL else NULL
    cdef const double* weights = node.weights + start if node.weights != NULL else NULL
    cdef Py_ssize_t i, width = targets.n_outputs
    cdef double[TILE_OF_ROWS] tile
    cdef double weight, target, centre = rounding.centres[output]
    cdef double scale = rounding.target_scale, square_scale = rounding.square_scale
    cdef Errors own = Errors(0 if rounds_weights(node) else n, 0)
    entries[0] = sign
    for i in range(0 if targets.n_classes else n):
        tile[i] = values[rows[i] * width]
    if targets.n_classes and node.has_counts:
        for i in range(n):
            entries[2 * i], entries[2 * i + 1] = sign, <int32_t>(sign * weights[i])
    elif targets.n_classes:
        for i in range(n if node.weights != NULL else 0):
            weight = integer_weight(rounding, weights[i], &own)
            entries[2 * i], entries[2 * i + 1] = sign, sign * <int32_t>weight
    elif node.weights == NULL:
        for i in range(n):
            write_entry(entries + 4 * i, (tile[i] - centre) * scale, 1, square_scale, sign)
    elif node.has_counts:
        for i in range(n):
            target = (tile[i] - centre) * scale * weights[i]
            write_entry(entries + 4 * i, target, weights[i], square_scale / weights[i], sign)
    else:
        for i in range(n):
            weight = integer_weight(rounding, weights[i], &own)
            target = (tile[i] - centre) * scale * weight
            write_entry(entries + 4 * i, target, weight, square_scale / weight, sign)
    errors.inverse_weights += sign * own.inverse_weights
    errors.weight_errors += sign * own.weight_errors


cdef void write_payloads(
    Rounding* rounding, Targets targets, const Node* node, const NodeStats* stats, int32_t* payloads
) noexcept nogil:
    """Round a small node's rows to the payloads that `sum_sorted` describes, none of which is negative."""
    cdef Py_ssize_t i, k, start = 0, n = node.n, width = stats.n_outputs
    cdef int32_t* weights = payloads if stats.is_classification else payloads + width * n
    cdef int n_bits = CLASS_WEIGHT_BITS if stats.is_classification else PAYLOAD_BITS
    cdef double heaviest = 1, lowest, scale, target
    rounding.weight_scale, rounding.errors = 1, Errors(n if node.weights == NULL else 0, 0)
    if node.weights != NULL:
        heaviest = 0
        for i in range(n):
            heaviest = max(heaviest, node.weights[i])
        rounding.weight_scale = ((1 << n_bits) - 1) / heaviest
        for i in range(n):
            weights[i] = <int32_t>integer_weight(rounding, node.weights[i], &rounding.errors)
        heaviest *= rounding.weight_scale
    if stats.is_classification:
        for k in range(stats.n_targets):
            for i in range(start, stats.class_end[k]):
                payloads[i] = k << CLASS_WEIGHT_BITS | (1 if node.weights == NULL else weights[i])
            start = stats.class_end[k]
        return
    scale = rounding.target_scale = ((1 << PAYLOAD_BITS) - 2) / (heaviest * stats.spread)
    rounding.square_scale = 0
    rounding.squares = <double>(1 << PAYLOAD_BITS) * (1 << PAYLOAD_BITS) / heaviest * n * width
    for k in range(width):
        lowest = stats.lowest[k]
        for i in range(n):
            target = (targets.values[node.rows[i] * width + k] - lowest) * scale
            payloads[k * n + i] = <int32_t>(target * (1 if node.weights == NULL else weights[i]) + 0.5)


cdef Conversion describe_node(
    ScreenedNode* screened, const Rounding* rounding, const Node* node, const NodeStats* stats,
    Targets targets, Criterion criterion,
) noexcept nogil:
    """Fill in all but `min_rows` and `has_squares`, and return what turns the node's bounds into gains."""
    screened.n_rows, screened.n_targets = node.n, stats.n_targets
    screened.has_classes, screened.is_weighted = stats.is_classification, node.weights != NULL
    screened.power, screened.entropy, screened.enough = criterion.power, 0, 0
    screened.has_class_scales = stats.is_classification and stats.weights != NULL
    screened.first_scored, screened.n_scored = 0, stats.n_targets
    if stats.is_classification:
        return describe_classes(screened, rounding, node, stats, targets, criterion)
    return describe_outputs(screened, rounding, node, stats, criterion)


cdef inline double float32_share(const NodeStats* stats) noexcept nogil:
    return (stats.n_targets + 8) * 1.2e-7


cdef inline Conversion describe_classes(
    ScreenedNode* screened, const Rounding* rounding, const Node* node, const NodeStats* stats,
    Targets targets, Criterion criterion,
) noexcept nogil:
    """A class's target is its indicator, whose range is 1. Of two classes, the lighter stands for both."""
    cdef Py_ssize_t k, n_classes = stats.n_targets
    cdef double per_weight = 1.0 / stats.total[WEIGHT], scale = per_weight, highest_scale = 0
    cdef double factor = 1, root = 1, share, others, factors = 0, squares = 0, least_share = 1, excess = 0
    if n_classes == 2:
        screened.first_scored, screened.n_scored = stats.total[TARGET + 1] < stats.total[TARGET], 1
        factor, root = 2, sqrt(2.0)
    for k in range(n_classes):
        if stats.is_weighted_by_class:
            scale = stats.row_weight[k] * per_weight
        elif node.weights != NULL:
            scale = entry_or_one(targets.class_factor, stats.labels[k]) * per_weight
            scale /= stats.weight_unit * rounding.weight_scale
        share = stats.total[TARGET + k] * per_weight
        if criterion.power:
            others = stats.total[WEIGHT] - stats.total[TARGET + k]
            factor = 1 / (share * others * per_weight if n_classes == 2 else share)
            root = sqrt(factor)
        screened.scale[k], screened.factor[k], screened.square_factor[k] = scale, root * scale, factor * scale
        highest_scale, least_share = max(highest_scale, scale), min(least_share, share)
        if n_classes > 2 or k == screened.first_scored:
            factors, squares = factors + factor, squares + factor * share
    cdef double error = float32_share(stats) * sqrt(2 * squares) + 1e-9  # The last term is for underflow.
    screened.weight_error = 0
    if node.weights != NULL:
        screened.weight_error = sqrt(max(rounding.errors.weight_errors, 0.0) * highest_scale)
        error += 5 * sqrt(factors) * screened.weight_error
    if criterion.power:
        screened.error, screened.max_ratio = error, 1
        screened.variation = sqrt((1 - least_share if n_classes == 2 else 1) / least_share) * (1 + KEY_MARGIN)
        excess = entropy_error(stats, node, rounding, highest_scale)
        screened.entropy, screened.entropy_error = stats.loss * per_weight + excess, excess
    return Conversion(stats.total[WEIGHT], KEY_MARGIN, error, 2 * excess)


cdef inline double entropy_error(
    const NodeStats* stats, const Node* node, const Rounding* rounding, double highest_scale
) noexcept nogil:
    """How far `entropy_gain` may be off, as a share of the node's weight.

    Its polynomial moves the result by 4e-5 at most, since the w total 1 and so do the x_k. Each of its
    2 K + 2 terms, none above 1 in size, carries a few roundings, and w carries K of them. Moving a unit of
    weight changes a loss by at most ln(W / x), which is under 43 since no fixed-point share is under 2**-62.
    By Cauchy-Schwarz the units that are moved total at most H sqrt(W).
    """
    cdef double moved = 0
    if node.weights != NULL:
        moved = sqrt(max(rounding.errors.weight_errors, 0.0) * highest_scale * (1 + node.n * highest_scale))
    return 5e-5 + 2e-6 * stats.n_targets + 43 * moved


cdef inline Conversion describe_outputs(
    ScreenedNode* screened, const Rounding* rounding, const Node* node, const NodeStats* stats,
    Criterion criterion,
) noexcept nogil:
    """The bounds are in the integer targets' units, with each output's factor as a share of the highest."""
    cdef Py_ssize_t k
    cdef double W = stats.total[WEIGHT], per_weight = 1 / (stats.sample_weight * rounding.weight_scale)
    cdef double mean, factor, bound_factor, target_range, highest = 1, variation = 0
    cdef double to_fixed_point = 1 / (rounding.target_scale * stats.value_unit)
    screened.scale[0], screened.max_ratio = per_weight, 1
    if criterion.power:
        highest = 0
        for k in range(stats.n_targets):
            if stats.total[TARGET + k]:
                mean = stats.total[TARGET + k] / W
                factor = inverse_variance(mean, criterion.power)
                highest, variation = max(highest, factor), max(variation, 1 / (factor * mean * mean))
                bound_factor = criterion.bound_factor(stats, stats.total[WEIGHT], stats.total[TARGET + k])
                screened.max_ratio = max(screened.max_ratio, bound_factor / factor)
    for k in range(stats.n_targets):
        factor = 1
        if criterion.power and stats.n_targets > 1:
            mean = stats.total[TARGET + k] / W
            factor = inverse_variance(mean, criterion.power) / highest if stats.total[TARGET + k] else 0
        screened.factor[k] = per_weight if factor == 1 else sqrt(factor) * per_weight
        screened.square_factor[k] = 0
        if rounding.square_scale:
            screened.square_factor[k] = factor * per_weight / rounding.square_scale
    cdef double error = float32_share(stats) * sqrt(2 * rounding.squares * per_weight)
    error += 0.501 * sqrt(stats.n_targets * rounding.errors.inverse_weights * per_weight)
    error += sqrt(stats.n_targets * <double>node.n / W) / to_fixed_point
    screened.weight_error = 0
    if node.weights != NULL:
        screened.weight_error = sqrt(max(rounding.errors.weight_errors, 0.0) * per_weight)
        # A rounded target lies up to half a unit outside the range.
        target_range = stats.spread * rounding.target_scale + 1
        error += 5 * sqrt(stats.n_targets) * target_range * screened.weight_error
    cdef double unit = highest * to_fixed_point * to_fixed_point
    if criterion.power:
        screened.error, screened.variation = error, sqrt(variation * unit) * (1 + KEY_MARGIN)
    return Conversion(unit * W, KEY_MARGIN, error, 0)


cdef inline double inverse_variance(double mean, double power) noexcept nogil:
    return 1 / mean if power == 1 else pow(mean, -power)
