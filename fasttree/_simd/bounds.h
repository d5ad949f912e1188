/* Bounds the gain of every cut in a group of lanes, in the terms of kernels.h.

   Floats that are not negative have the same order as their bits do as integers, since the exponent is above the
   fraction. So an integer maximum serves for them, and a key can hold a bound and its cut together. */

/* What is known of one cut, in each lane. The weights w and v of its sides are shares of the node's. */
typedef struct {
    Vector w, v, bound;
} Sides;

#define NO_CUT SIZE_MAX

/* These sum the rows between two cuts, or from NO_CUT all those on the left of one. */
INLINE Vector between(const int32_t sums[][LANES], size_t start, size_t stop) {
    return to_f32(start == NO_CUT ? load(sums[stop]) : sub_i32(load(sums[stop]), load(sums[start])));
}

INLINE Vector weight_between(const ScreenedNode *node, const LeftSums *left, size_t start, size_t stop,
                             const int is_scalar) {
    if (!node->has_class_scales)
        return mul_f32(between(node->is_weighted ? left->weight : left->rows, start, stop), splat_f32(node->scale[0]));
    Vector weight = splat_f32(0);
    for (int k = 0; k < (is_scalar ? 2 : node->n_targets); k++)
        weight = add_f32(weight, mul_f32(between(left->targets[k].sums, start, stop), splat_f32(node->scale[k])));
    return weight;
}

/* Both products in d = x v - z w are exact to a few roundings, as the sides' sums are subtracted as integers. */
INLINE Sides sides_of(const ScreenedNode *node, const LeftSums *left, size_t cut, const int is_scalar) {
    const size_t all = left->n_cuts;
    Sides sides = {weight_between(node, left, NO_CUT, cut, is_scalar), weight_between(node, left, cut, all, is_scalar)};
    Vector squares = splat_f32(0);
    for (int i = 0, k = node->first_scored; i < (is_scalar ? 1 : node->n_scored); i++, k++) {
        const Vector x = to_f32(load(left->targets[k].sums[cut])), z = between(left->targets[k].sums, cut, all);
        const Vector d = mul_f32(sub_f32(mul_f32(x, sides.v), mul_f32(z, sides.w)), splat_f32(node->factor[k]));
        squares = i ? add_f32(squares, mul_f32(d, d)) : mul_f32(d, d);
    }
    sides.bound = div_f32(squares, max_i32(mul_f32(sides.w, sides.v), splat_f32(1e-30f)));
    return sides;
}

/* A bound on the cuts inside the bin that ends at `cut`, whose rows may come in any order.

   The root of B is the targets' projection on the centred indicator of the left side. Let a cut take the share s
   of a bin's weight u. Its indicator is then 1 - s times that of the bin's lower edge, plus s times that of the
   upper edge, plus a part inside the bin whose length is sqrt(s (1 - s) u). The targets' projection on that part
   is at most the root of Q, their sum of squares about the bin's mean. Let a and b be w v at the edges. The cut's
   own w v is at least (1 - s) a + s b, and the greatest ratio over s gives

       sqrt(B) <= max(sqrt(B) at the edges) + sqrt(Q u) / (sqrt(a) + sqrt(b)).

   Q u is a difference, so its first term is widened to cover the rounding of both. */
INLINE Vector bound_inside(const ScreenedNode *node, const LeftSums *left, size_t cut, Vector edge_bound,
                           Vector roots, const int is_scalar) {
    Vector squares = splat_f32(0), sums = squares;
    for (int i = 0, k = node->first_scored; i < (is_scalar ? 1 : node->n_scored); i++, k++) {
        const Vector sum = between(left->targets[k].sums, cut - 1, cut), x = mul_f32(sum, splat_f32(node->factor[k]));
        const Vector square = node->has_classes ? sum : between(left->targets[k].squares, cut - 1, cut);
        squares = add_f32(squares, mul_f32(square, splat_f32(node->square_factor[k] * (1 + 3e-5f))));
        sums = add_f32(sums, mul_f32(x, x));
    }
    const Vector spread = sub_f32(mul_f32(squares, weight_between(node, left, cut - 1, cut, is_scalar)), sums);
    const Vector slack = div_f32(sqrt_f32(max_i32(spread, splat_f32(0))), max_i32(roots, splat_f32(1e-30f)));
    const Vector root = add_f32(sqrt_f32(edge_bound), slack);
    return mul_f32(root, root);
}

/* Under a deviance of power p, B is Pearson's statistic. If no side's mean is more than a share t below the
   node's, the gain is at most B times 1/2 + p t / 6 + p (p + 1) t^2 / 24 + ..., in which no coefficient after
   the first exceeds p / 6. A side of weight w differs from the node by sqrt(B (1 - w) / w) standard deviations. */
INLINE Vector bound_deviance(const ScreenedNode *node, Vector bound, Vector lighter_side) {
    const Vector one = splat_f32(1), root = add_f32(sqrt_f32(bound), splat_f32(node->error));
    const Vector root_w = max_i32(sub_f32(sqrt_f32(lighter_side), splat_f32(node->weight_error)), splat_f32(1e-15f));
    const Vector odds = sqrt_f32(max_i32(sub_f32(one, mul_f32(root_w, root_w)), splat_f32(0)));
    const Vector t = mul_f32(mul_f32(root, splat_f32(node->variation)), odds); /* This is t times root_w. */
    const Vector series = div_f32(mul_f32(t, splat_f32(node->power / 6)), max_i32(sub_f32(root_w, t), splat_f32(1e-30f)));
    return mul_f32(mul_f32(root, root), min_i32(add_f32(series, splat_f32(0.5f)), splat_f32(node->max_ratio)));
}

/* x ln x for x >= 0, to within 2e-5 x and float32's rounding. With x = 2^e m and m in [1, 2), a polynomial in
   m - 1 gives ln m (Abramowitz and Stegun's). At x = 0 the logarithm is finite, so the result is 0. */
INLINE Vector x_log_x(Vector x) {
    static const float terms[5] = {0.03215845f, -0.13606275f, 0.28947478f, -0.49190896f, 0.99949556f};
    const Vector fraction_bits = splat_i32(0x7FFFFF), one = splat_f32(1);
    const Vector exponent = to_f32(sub_i32(bit_clear(x, fraction_bits), one)); /* This is 2^23 e. */
    const Vector t = sub_f32(bit_or(bit_and(x, fraction_bits), one), one);
    Vector sum = mul_f32(splat_f32(terms[0]), t);
    for (int i = 1; i < 5; i++) sum = mul_f32(add_f32(sum, splat_f32(terms[i])), t);
    return mul_f32(x, add_f32(sum, mul_f32(exponent, splat_f32(0.69314718f / 0x800000))));
}

/* A cut loses the sum over its sides of w ln w - sum_k x_k ln x_k. `node->entropy` allows for the errors. */
INLINE Vector bound_entropy(const ScreenedNode *node, const LeftSums *left, size_t cut, Sides sides) {
    Vector gain = sub_f32(splat_f32(node->entropy), add_f32(x_log_x(sides.w), x_log_x(sides.v)));
    for (int k = 0; k < node->n_targets; k++) {
        const Vector scale = splat_f32(node->scale[k]);
        gain = add_f32(gain, x_log_x(mul_f32(to_f32(load(left->targets[k].sums[cut])), scale)));
        gain = add_f32(gain, x_log_x(mul_f32(between(left->targets[k].sums, cut, left->n_cuts), scale)));
    }
    return min_i32(max_i32(gain, splat_f32(0)), sides.bound);
}

/* Takes each cut's key into `found`. `marks` has the bits that all of a lane's keys get beside their codes. */
INLINE void bound_cuts(const ScreenedNode *node, const LaneGroup *group, const LeftSums *left, Vector marks,
                       LaneBounds *found, int32_t (*by_code)[LANES], const int is_scalar, const int is_coarse) {
    const Vector fewest = splat_i32(node->min_rows), most = splat_i32(node->n_rows - node->min_rows);
    Vector top = load(found->top), second = load(found->second), edge = load(found->edge);
    Vector spread = splat_i32(0), root_before = spread;
    Sides before = {spread, spread, spread};
    if (is_coarse) before = sides_of(node, left, 0, is_scalar), root_before = sqrt_f32(mul_f32(before.w, before.v));
    for (size_t cut = 1; cut < left->n_cuts + is_coarse; cut++) {
        const Vector rows = load(left->rows[cut]), code = bit_or(load(left->codes[cut]), marks);
        const Vector is_refused = bit_or(greater_i32(fewest, rows), greater_i32(rows, most));
        const Sides sides = sides_of(node, left, cut, is_scalar);
        Vector bound = bit_or(sides.bound, is_refused);
        if (is_coarse) {
            const Vector rows_before = load(left->rows[cut - 1]), root = sqrt_f32(mul_f32(sides.w, sides.v));
            spread = cut % 32 == 1 ? load(group->spread[cut / 32]) : shift_down_i32(spread, 1);
            Vector is_open = bit_and(greater_i32(rows, fewest), greater_i32(most, rows_before));
            is_open = bit_and(is_open, equal_i32(bit_and(spread, splat_i32(1)), splat_i32(1)));
            const Vector inside = bound_inside(node, left, cut, max_i32(before.bound, sides.bound),
                                               add_f32(root_before, root), is_scalar);
            /* A deviance gains about half of Pearson's statistic. */
            edge = max_i32(edge, bit_or(node->power ? mul_f32(sides.bound, splat_f32(0.45f)) : sides.bound, bit_or(is_refused, code)));
            bound = blend(is_open, inside, bound);
            if (node->power) {
                const Vector tighter = bound_deviance(node, max_i32(bound, splat_f32(0)), min_i32(before.w, sides.v));
                bound = bit_or(tighter, bit_clear(is_refused, is_open));
            }
            before = sides, root_before = root;
        } else if (node->entropy) { /* A cut that is well behind another is not worth its logarithms. */
            if (top_bits_i32(greater_i32(bit_or(bound, code), max_i32(top, splat_f32(node->enough)))))
                bound = bit_or(bound_entropy(node, left, cut, sides), is_refused);
        } else if (node->power)
            bound = bit_or(bound_deviance(node, sides.bound, min_i32(sides.w, sides.v)), is_refused);
        const Vector key = bit_or(bit_clear(bound, splat_i32(CUT_BITS)), code);
        if (is_coarse) store(by_code[cut - 1], max_i32(key, load(by_code[cut - 1])));
        second = max_i32(second, min_i32(top, key));
        top = max_i32(top, key);
    }
    store(found->top, top), store(found->second, second), store(found->edge, is_coarse ? edge : top);
}

INLINE void bound_one_side(const ScreenedNode *node, const LaneGroup *group, const LeftSums *left, Vector marks,
                           LaneBounds *found, int32_t (*by_code)[LANES]) {
    if (by_code && node->n_scored == 1) bound_cuts(node, group, left, marks, found, by_code, 1, 1);
    else if (by_code) bound_cuts(node, group, left, marks, found, by_code, 0, 1);
    else if (node->n_scored == 1) bound_cuts(node, group, left, marks, found, NULL, 1, 0);
    else bound_cuts(node, group, left, marks, found, NULL, 0, 0);
}

/* Returns what each lane's missing rows add to one of the sums. */
INLINE Vector missing_sum(const LeftSums *left, const int32_t (*sums)[LANES]) {
    int32_t known[LANES];
    for (size_t lane = 0; lane < LANES; lane++) known[lane] = sums[left->last_known[lane]][lane];
    return sub_i32(load(sums[left->n_cuts]), load(known));
}

/* Adds the missing rows to every left side. The totals stay as they are. */
INLINE void move_missing(const LeftSums *left, int32_t (*sums)[LANES]) {
    const Vector missing = missing_sum(left, sums), total = load(sums[left->n_cuts]);
    const Vector last_known = load(left->last_known);
    for (size_t cut = 0; cut < left->n_cuts; cut++) {
        const Vector is_known = greater_i32(last_known, splat_i32((int32_t)cut));
        store(sums[cut], blend(is_known, add_i32(load(sums[cut]), missing), total));
    }
}

/* Bounds each lane's cuts with its missing rows on the right, and then on the left. If the group is coarse, it
   also bounds the cuts inside its bins, and `by_code` gets the highest key of each bin. Otherwise that is NULL. */
KERNEL void bound_lanes(const ScreenedNode *node, const LaneGroup *group, LeftSums *left, LaneBounds *found,
                        int32_t *first_key) {
    int32_t (*by_code)[LANES] = (int32_t (*)[LANES])first_key;
    const Vector none = splat_i32(-1), is_unused = greater_i32(load(LANE_NUMBERS), splat_i32(group->n_lanes - 1));
    store(found->top, none), store(found->second, none), store(found->edge, none);
    for (size_t code = 0; by_code && code < left->n_cuts; code++) store(by_code[code], none);
    bound_one_side(node, group, left, is_unused, found, by_code);
    if (!group->has_missing) return;
    const Vector has_no_missing = bit_or(is_unused, equal_i32(missing_sum(left, left->rows), splat_i32(0)));
    if (top_bits_i32(has_no_missing) == 255) return;
    move_missing(left, left->rows);
    if (!node->has_classes && node->is_weighted) move_missing(left, left->weight);
    for (int k = 0; k < node->n_targets; k++) {
        move_missing(left, left->targets[k].sums);
        if (!node->has_classes && by_code) move_missing(left, left->targets[k].squares);
    }
    bound_one_side(node, group, left, bit_or(has_no_missing, splat_i32(MISSING_LEFT)), found, by_code);
    store(left->rows[0], splat_i32(0)), store(left->weight[0], splat_i32(0));
    for (int k = 0; k < node->n_targets; k++)
        store(left->targets[k].sums[0], splat_i32(0)), store(left->targets[k].squares[0], splat_i32(0));
}
