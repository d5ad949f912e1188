/* Bounds the gain of every cut in a group of lanes, in the terms of kernels.h.

   Floats that are not negative have the same order as their bits do as integers, since the exponent is above
   the fraction. So an integer maximum serves for them, and a key can hold a bound and its cut together. */

enum { BLOCK_CUTS = 8, MIN_CUTS_FOR_BLOCKS = 48 };
#define NEARLY_HIGHEST 0.9f /* A bound under this share of the highest is not worth tightening. */
#define USUAL_GAIN 0.45f    /* A deviance's gain is usually about half of B. */
#define TINY 1e-30f
#define LN_2 0.69314718f

/* `bound_one_side` makes these constants, so that the compiler can specialise the loops for each variant. */
typedef struct {
    int is_scalar;        /* Only one target is scored: the only output, or one of two classes. */
    int has_class_scales; /* Each class has its own scale of weight. */
    int is_coarse;        /* There may be cuts inside the bins. */
    int has_classes;
    int is_deviance;      /* B only bounds the gain. */
    int is_entropy;       /* This is the deviance of classes. */
} Variant;

/* What all the cuts of a group share. No store can change these copies, so they can stay in registers. */
typedef struct {
    Variant is;
    ScreenedNode *node;
    const LeftSums *left;
    const int32_t (*weight)[LANES];
    const TargetSums *first;  /* The scored targets start here. */
    size_t all;               /* This cut has all the rows on its left. */
    Vector scales[2], factor; /* These are the first two scales, and the first scored target's factor. */
    Vector fewest, most;      /* These limit the number of rows on the left. */
} Terms;

/* What is known of one cut, in each lane. The weights w and v of its sides are shares of the node's. */
typedef struct {
    Vector w, v, bound, d; /* d is the last target's, and its sign says which side has the higher mean. */
} Sides;

INLINE Vector squared(Vector a) { return mul_f32(a, a); }
INLINE Vector times(Vector a, float factor) { return mul_f32(a, splat_f32(factor)); }
INLINE Vector plus(Vector a, float term) { return add_f32(a, splat_f32(term)); }
INLINE Vector at_least(Vector a, float least) { return max_i32(a, splat_f32(least)); }
INLINE Vector safe_ratio(Vector a, Vector b) { return div_f32(a, at_least(b, TINY)); }

/* The sum of the rows between two cuts. */
INLINE Vector between(const int32_t sums[][LANES], size_t start, size_t stop) {
    return to_f32(sub_i32(load(sums[stop]), load(sums[start])));
}

/* The weight between two cuts, or if `is_left` of all the rows on the left of the second. */
INLINE Vector weight_between(const Terms *terms, size_t start, size_t stop, const int is_left) {
    const Variant is = terms->is;
    Vector weight = splat_f32(0);
    for (int k = 0; k < (!is.has_class_scales ? 1 : is.is_scalar ? 2 : terms->node->n_targets); k++) {
        const int32_t (*sums)[LANES] = is.has_class_scales ? terms->left->targets[k].sums : terms->weight;
        const Vector own = mul_f32(is_left ? to_f32(load(sums[stop])) : between(sums, start, stop),
                                   k < 2 ? terms->scales[k] : splat_f32(terms->node->scale[k]));
        weight = k ? add_f32(weight, own) : own;
    }
    return weight;
}

INLINE Vector factor_of(const Terms *terms, int k) {
    return terms->is.is_scalar ? terms->factor : splat_f32(terms->node->factor[k]);
}

/* Both products in d = x v - z w are exact to a few roundings, as the sides' sums are subtracted as
   integers. */
INLINE Sides sides_of(const Terms *terms, size_t cut) {
    const Vector w = weight_between(terms, 0, cut, 1), v = weight_between(terms, cut, terms->all, 0);
    Vector squares = splat_f32(0), d = squares;
    for (int k = 0; k < (terms->is.is_scalar ? 1 : terms->node->n_scored); k++) {
        const int32_t (*sums)[LANES] = terms->first[k].sums;
        const Vector x = to_f32(load(sums[cut])), z = between(sums, cut, terms->all);
        d = mul_f32(sub_f32(mul_f32(x, v), mul_f32(z, w)), factor_of(terms, k));
        squares = terms->is.is_scalar ? squared(d) : add_f32(squares, squared(d));
    }
    return (Sides){w, v, safe_ratio(squares, mul_f32(w, v)), d};
}

/* The sides of two classes, if the scored one is cut at `own` and the other at `other`. */
INLINE Sides corner_of(const Terms *terms, size_t own, size_t other) {
    const int32_t (*sums)[LANES] = terms->first->sums;
    const Vector x = to_f32(load(sums[own])), z = between(sums, own, terms->all);
    Vector w, v;
    if (terms->is.has_class_scales) {
        const int k = terms->node->first_scored;
        const int32_t (*others)[LANES] = terms->left->targets[!k].sums;
        const float scale = terms->node->scale[k], other_scale = terms->node->scale[!k];
        w = add_f32(times(x, scale), times(to_f32(load(others[other])), other_scale));
        v = add_f32(times(z, scale), times(between(others, other, terms->all), other_scale));
    } else {
        const Vector rows = add_i32(load(terms->weight[other]), sub_i32(load(sums[own]), load(sums[other])));
        w = mul_f32(to_f32(rows), terms->scales[0]);
        v = mul_f32(to_f32(sub_i32(load(terms->weight[terms->all]), rows)), terms->scales[0]);
    }
    const Vector d = mul_f32(sub_f32(mul_f32(x, v), mul_f32(z, w)), terms->factor);
    return (Sides){w, v, safe_ratio(squared(d), mul_f32(w, v)), d};
}

/* Whether a cut leaves too few rows on a side. */
INLINE Vector is_refused(const Terms *terms, size_t cut) {
    const Vector rows = load(terms->left->rows[cut]);
    return bit_or(greater_i32(terms->fewest, rows), greater_i32(rows, terms->most));
}

/* Under a deviance of power p, B is Pearson's statistic, of which a side of weight w has the share 1 - w. Its
   mean differs from the node's by sqrt(B (1 - w) / w) standard deviations. If it is lower by the share t, the
   side gains its part of B times 1/2 + p t / 6 + p (p + 1) t^2 / 24 + ..., where no later coefficient exceeds
   p / 6 if p <= 3. The result bounds that series.

   `root` is that of B, plus its error. The weight is taken to be as low as its error allows. */
INLINE Vector ratio_below(const ScreenedNode *node, Vector root, Vector weight) {
    const Vector root_w = at_least(sub_f32(sqrt_f32(weight), splat_f32(node->weight_error)), 1e-15f);
    const Vector root_v = sqrt_f32(at_least(sub_f32(splat_f32(1), squared(root_w)), TINY));
    const Vector t = mul_f32(times(root, node->variation), root_v); /* This is t times root_w. */
    const Vector series = safe_ratio(times(t, node->power / 6), sub_f32(root_w, t));
    return min_i32(plus(series, 0.5f), splat_f32(node->max_ratio));
}

/* Either side may have the lower mean, and the ratio is greater for the lighter one. */
INLINE Vector bound_deviance(const ScreenedNode *node, Vector bound, Vector lighter_side) {
    const Vector root = plus(sqrt_f32(bound), node->error);
    return mul_f32(squared(root), ratio_below(node, root, lighter_side));
}

/* With one output, one side's mean is higher, by a share t. As ln r <= (r - 1) (r + 5) / (4 r + 2) for
   r = 1 + t, that side gains at most its part of B times (t + 3) / (4 t + 6), which is under 1/2. Its weight
   is taken to be as high as its error allows. If the error could make it the other side, B is under four
   times the error's square, and the result is raised to what that could gain. */
INLINE Vector bound_one_deviance(const ScreenedNode *node, Sides sides) {
    const Vector one = splat_f32(1), is_left = greater_i32(sides.d, splat_i32(0));
    const Vector higher = blend(is_left, sides.w, sides.v), lower = blend(is_left, sides.v, sides.w);
    const Vector root = plus(sqrt_f32(sides.bound), node->error);
    const Vector root_w = min_i32(plus(sqrt_f32(higher), node->weight_error + 1e-6f), one);
    const Vector w = squared(root_w), v = sub_f32(one, w);
    /* This is t times root_w. It errs low, because the ratio falls as t rises. */
    const Vector t = mul_f32(times(root, node->variation * 0.999f), sqrt_f32(v));
    const Vector above = div_f32(add_f32(t, times(root_w, 3)), add_f32(times(t, 4), times(root_w, 6)));
    const Vector ratio = add_f32(mul_f32(v, above), mul_f32(w, ratio_below(node, root, lower)));
    return at_least(mul_f32(squared(root), ratio), 4 * node->error * node->error * node->max_ratio);
}

/* Returns x ln x for x >= 0, to within 2e-5 x and float32's rounding. With x = 2^e m and m in [1, 2), a
   polynomial in m - 1 gives ln m (Abramowitz and Stegun's). At x = 0 the logarithm is finite, so the result
   is 0. */
INLINE Vector x_log_x(Vector x) {
    static const float terms[5] = {0.03215845f, -0.13606275f, 0.28947478f, -0.49190896f, 0.99949556f};
    const Vector fraction_bits = splat_i32(0x7FFFFF), one = splat_f32(1);
    const Vector exponent = to_f32(sub_i32(bit_clear(x, fraction_bits), one)); /* This is 2^23 e. */
    const Vector t = sub_f32(bit_or(bit_and(x, fraction_bits), one), one);
    Vector sum = mul_f32(splat_f32(terms[0]), t);
    for (int i = 1; i < 5; i++) sum = mul_f32(plus(sum, terms[i]), t);
    return mul_f32(x, add_f32(sum, times(exponent, LN_2 / (1 << 23))));
}

/* The entropy gain is also H(w) - sum_k p_k H(q_k), where class k has the share p_k of the weight and sends
   q_k of that left. In bits, H(q) lies between 4 q (1 - q) and its root, and
   sum_k p_k q_k (1 - q_k) = w v (1 - B). */
INLINE Vector bound_information(const ScreenedNode *node, Sides sides) {
    const Vector four_w_v = times(mul_f32(sides.w, sides.v), 4);
    const Vector bits = add_f32(sqrt_f32(four_w_v), mul_f32(four_w_v, sub_f32(sides.bound, splat_f32(1))));
    return plus(times(bits, LN_2), node->entropy_error);
}

/* A bound on one cut, from its B. */
INLINE Vector bound_cut(const Terms *terms, Sides sides) {
    if (terms->is.is_entropy) return min_i32(sides.bound, bound_information(terms->node, sides));
    if (!terms->is.is_deviance) return sides.bound;
    if (terms->is.is_scalar) return bound_one_deviance(terms->node, sides);
    return bound_deviance(terms->node, sides.bound, min_i32(sides.w, sides.v));
}

/* The entropy gain if the left side ends at the cut `left` and the right side starts at `right`, or for class
   0 at `left_0` and `right_0`. A cut loses the sum over its sides of w ln w - sum_k x_k ln x_k, and
   `node->entropy` allows for the errors. */
INLINE Vector entropy_gain(const Terms *terms, size_t left_0, size_t left, size_t right_0, size_t right) {
    Vector gain = splat_f32(terms->node->entropy), w = splat_f32(0), v = w;
    for (int k = 0; k < (terms->is.is_scalar ? 2 : terms->node->n_targets); k++) {
        const int32_t (*sums)[LANES] = terms->left->targets[k].sums;
        const Vector x = times(to_f32(load(sums[k ? left : left_0])), terms->node->scale[k]);
        const Vector z = times(between(sums, k ? right : right_0, terms->all), terms->node->scale[k]);
        gain = add_f32(gain, add_f32(x_log_x(x), x_log_x(z)));
        w = add_f32(w, x), v = add_f32(v, z);
    }
    return at_least(sub_f32(gain, add_f32(x_log_x(w), x_log_x(v))), 0);
}

/* A bound on the entropy gain of the cuts between two others. Two classes gain most at a corner, as below.
   With more, the rows between are left out of both sides, since a side's loss can only grow with its rows. */
INLINE Vector entropy_inside(const Terms *terms, size_t start, size_t stop) {
    if (!terms->is.is_scalar) return entropy_gain(terms, start, start, stop, stop);
    return max_i32(entropy_gain(terms, stop, start, stop, start),
                   entropy_gain(terms, start, stop, start, stop));
}

/* A bound on the cuts between two others, as if the rows there were one bin and could come in any order.

   The gain of two classes is convex in their left weights, and grows as those become more uneven. So it is
   greatest at a corner, where all those rows of one class go left and none of the other.

   Otherwise, the root of B is the targets' projection on the centred indicator of the left side. Let a cut
   take the share s of a bin's weight u. Its indicator is then 1 - s times that of the bin's lower edge, plus
   s times that of the upper edge, plus a part inside the bin whose length is sqrt(s (1 - s) u). The targets'
   projection on that part is at most the root of Q, their sum of squares about the bin's mean. Let a and b be
   w v at the edges. The cut's own w v is at least (1 - s) a + s b, and the greatest ratio over s gives

       sqrt(B) <= max(sqrt(B) at the edges) + sqrt(Q u) / (sqrt(a) + sqrt(b)).

   No one direction takes more of the classes' Q than the heaviest class has. Q u is a difference, so its
   first term is widened to cover the rounding of both. */
INLINE Vector bound_inside(const Terms *terms, size_t start, size_t stop, Sides low, Sides high) {
    const ScreenedNode *node = terms->node;
    if (terms->is.is_scalar && terms->is.has_classes)
        return max_i32(bound_cut(terms, corner_of(terms, start, stop)),
                       bound_cut(terms, corner_of(terms, stop, start)));
    const Vector weight = weight_between(terms, start, stop, 0);
    Vector squares = splat_f32(0), sums = squares, heaviest = squares;
    for (int k = 0; k < (terms->is.is_scalar ? 1 : node->n_scored); k++) {
        const Vector sum = between(terms->first[k].sums, start, stop), x = mul_f32(sum, factor_of(terms, k));
        const Vector own = terms->is.has_classes ? sum : between(terms->first[k].squares, start, stop);
        const Vector square = times(own, node->square_factor[node->first_scored + k] * (1 + 3e-5f));
        squares = add_f32(squares, square);
        sums = add_f32(sums, squared(x));
        heaviest = max_i32(heaviest, square);
    }
    Vector spread = at_least(sub_f32(mul_f32(squares, weight), sums), 0); /* This is Q u. */
    if (terms->is.has_classes) spread = min_i32(spread, mul_f32(heaviest, weight));
    /* The square of sqrt(a) + sqrt(b) is at least a + b + 2 min(a, b). */
    const Vector a = mul_f32(low.w, low.v), b = mul_f32(high.w, high.v), least = min_i32(a, b);
    Vector slack = safe_ratio(spread, add_f32(add_f32(a, b), add_f32(least, least)));
    slack = min_i32(slack, splat_f32(1e30f)); /* Infinity times 0 would be NaN. */
    const Vector edge = max_i32(low.bound, high.bound), mixed = sqrt_f32(mul_f32(edge, slack));
    const Vector bound = add_f32(add_f32(edge, slack), add_f32(mixed, mixed));
    return terms->is.is_deviance ? bound_deviance(node, bound, min_i32(low.w, high.v)) : bound;
}

/* Whether some cut between two others leaves enough rows on both sides. */
INLINE Vector has_cut_inside(const Terms *terms, size_t start, size_t stop) {
    return bit_and(greater_i32(load(terms->left->rows[stop]), terms->fewest),
                   greater_i32(terms->most, load(terms->left->rows[start])));
}

INLINE int32_t highest_key(Vector keys) {
    int32_t lanes[LANES];
    keys = max_i32(even_lanes(keys, keys), odd_lanes(keys, keys));
    store(lanes, max_i32(even_lanes(keys, keys), odd_lanes(keys, keys)));
    return lanes[0] > lanes[4] ? lanes[0] : lanes[4];
}

/* This is `LaneBounds` in registers. */
typedef struct {
    Vector top, second, edge;
} Keys;

/* Some cuts have these keys, so one that is well below them will not be scanned. */
INLINE void raise_enough(ScreenedNode *node, Vector keys) {
    const int32_t key = highest_key(max_i32(keys, splat_i32(0)));
    float bound;
    memcpy(&bound, &key, sizeof bound);
    node->enough = bound * NEARLY_HIGHEST > node->enough ? bound * NEARLY_HIGHEST : node->enough;
}

/* The second side's key for a bin joins that of the first. */
INLINE void keep_key(int32_t *kept, Vector key, int is_second_side) {
    store(kept, is_second_side ? max_i32(key, load(kept)) : key);
}

/* Takes the cuts after `start`, up to and including `stop`, into the keys, and likewise the bins that they
   end. `marks` has the bits that all of a lane's keys get beside their codes. */
INLINE void bound_cuts(const Terms *terms, const LaneGroup *group, size_t start, size_t stop, Vector marks,
                       Keys *keys, int32_t (*by_code)[LANES], int is_second_side) {
    const Variant is = terms->is;
    Vector enough = splat_f32(terms->node->enough);
    Sides before = {marks, marks, marks, marks};
    if (is.is_coarse) before = sides_of(terms, start);
    for (size_t cut = start + 1; cut <= stop; cut++) {
        const Vector code = bit_or(load(terms->left->codes[cut]), marks), refused = is_refused(terms, cut);
        const Sides sides = sides_of(terms, cut);
        Vector edge = bound_cut(terms, sides), bound = edge, is_open = splat_i32(0);
        if (is.is_coarse) {
            const size_t bin = cut - 1;
            const Vector spread = shift_up_i32(load(group->spread[bin / 32]), (int)(31 - bin % 32));
            is_open = bit_and(greater_i32(splat_i32(0), spread), has_cut_inside(terms, bin, cut));
            bound = blend(is_open, bound_inside(terms, bin, cut, before, sides), edge);
            before = sides;
            /* This bound is loose, so it says little of the gain. */
            if (is.is_deviance && !is.is_scalar) edge = min_i32(bound, times(sides.bound, USUAL_GAIN));
        }
        const Vector no_cut = bit_or(code, bit_clear(refused, is_open));
        /* A cut that is well behind another is not worth its logarithms. */
        if (is.is_entropy && top_bits_i32(greater_i32(bit_or(bound, no_cut), enough))) {
            bound = edge = entropy_gain(terms, cut, cut, cut, cut);
            if (is.is_coarse) bound = blend(is_open, entropy_inside(terms, cut - 1, cut), edge);
            const Vector is_no_edge = greater_i32(splat_i32(0), bit_or(refused, code));
            enough = max_i32(enough, bit_clear(times(edge, NEARLY_HIGHEST), is_no_edge));
        }
        const Vector key = bit_or(bit_clear(bound, splat_i32(CUT_BITS)), no_cut);
        if (is.is_coarse) keys->edge = max_i32(keys->edge, bit_or(edge, bit_or(refused, code)));
        if (by_code) keep_key(by_code[cut - 1], key, is_second_side);
        keys->second = max_i32(keys->second, min_i32(keys->top, key));
        keys->top = max_i32(keys->top, key);
    }
}

/* Bounds the inside of each block of cuts before `last`, and raises `enough` by the cuts that end them. */
INLINE void bound_blocks(const Terms *terms, size_t last, Vector marks, Vector *inside) {
    const LeftSums *left = terms->left;
    Sides before = sides_of(terms, 0);
    Vector highest = splat_i32(0);
    for (size_t start = 0; start < last; start += BLOCK_CUTS) {
        const size_t stop = start + BLOCK_CUTS < terms->all ? start + BLOCK_CUTS : terms->all;
        const Sides sides = sides_of(terms, stop);
        const Vector is_early = greater_i32(terms->fewest, load(left->rows[stop]));
        const Vector is_late = greater_i32(load(left->rows[start]), terms->most);
        const Vector no_cut = bit_or(marks, bit_or(is_early, is_late));
        Vector bound = bound_inside(terms, start, stop, before, sides);
        Vector edge = terms->is.is_deviance ? splat_i32(0) : sides.bound;
        if (terms->is.is_entropy) {
            bound = entropy_inside(terms, start, stop);
            edge = entropy_gain(terms, stop, stop, stop, stop);
        }
        *inside++ = bit_or(bound, no_cut);
        edge = bit_or(edge, bit_or(is_refused(terms, stop), bit_or(marks, load(left->codes[stop]))));
        highest = max_i32(highest, edge);
        before = sides;
    }
    raise_enough(terms->node, highest);
}

/* Among many cuts, only those that end a block are bounded at first. A block whose inside is then well behind
   the highest bound so far keeps one bound for all its cuts, which counts as both the top and the second. */
INLINE void bound_variant(ScreenedNode *node, const LaneGroup *group, const LeftSums *left, Vector marks,
                          LaneBounds *found, int32_t (*by_code)[LANES], int is_second_side, Variant is) {
    const size_t all = left->n_cuts;
    const Terms terms = {
        .is = is, .node = node, .left = left, .weight = node->is_weighted ? left->weight : left->rows,
        .first = left->targets + node->first_scored, .all = all,
        .scales = {splat_f32(node->scale[0]), splat_f32(node->scale[1])},
        .factor = splat_f32(node->factor[node->first_scored]),
        .fewest = splat_i32(node->min_rows), .most = splat_i32(node->n_rows - node->min_rows),
    };
    Keys keys = {load(found->top), load(found->second), load(found->edge)};
    const int has_blocks = node->has_squares && all >= MIN_CUTS_FOR_BLOCKS;
    const size_t size = has_blocks ? BLOCK_CUTS : all, last = all - !is.is_coarse;
    Vector inside[MAX_CODES / BLOCK_CUTS];
    if (has_blocks) bound_blocks(&terms, last, marks, inside);
    for (size_t start = 0; start < last; start += size) {
        const size_t stop = start + size < last ? start + size : last;
        if (!has_blocks || top_bits_i32(greater_i32(inside[start / BLOCK_CUTS], splat_f32(node->enough)))) {
            bound_cuts(&terms, group, start, stop, marks, &keys, by_code, is_second_side);
            if (is.is_deviance) raise_enough(node, is.is_coarse ? keys.edge : keys.top);
            continue;
        }
        const Vector key = inside[start / BLOCK_CUTS];
        keys.top = max_i32(keys.top, key), keys.second = max_i32(keys.second, key);
        for (size_t code = start; by_code && code < stop; code++)
            keep_key(by_code[code], key, is_second_side);
    }
    if (!is.is_coarse) keys.edge = keys.top;
    store(found->top, keys.top), store(found->second, keys.second), store(found->edge, keys.edge);
}

/* A variant's number is the sum of its flags. */
enum { SCALAR = 1, CLASS_SCALES = 2, COARSE = 4, CLASSES = 8, DEVIANCE = 16 };

INLINE Variant variant_of(const int flags) {
    return (Variant){
        .is_scalar = !!(flags & SCALAR), .has_class_scales = !!(flags & CLASS_SCALES),
        .is_coarse = !!(flags & COARSE), .has_classes = !!(flags & CLASSES),
        .is_deviance = !!(flags & DEVIANCE), .is_entropy = flags & CLASSES && flags & DEVIANCE,
    };
}

/* Bounds the cuts with the missing rows on one side. Every case of the switch makes the same call, but with
   its own flags as a constant. The cases cover all the sets of flags in which class scales come with
   classes. */
KERNEL void bound_one_side(ScreenedNode *node, const LaneGroup *group, const LeftSums *left, Vector marks,
                           LaneBounds *found, int32_t (*by_code)[LANES], int is_second_side) {
#define CASE(flags)                                                                                 \
    case flags:                                                                                     \
        bound_variant(node, group, left, marks, found, by_code, is_second_side, variant_of(flags)); \
        break;
#define CASES(flags) CASE(flags) CASE(flags | SCALAR)
    switch (CLASSES * node->has_classes + DEVIANCE * (node->power != 0) + SCALAR * (node->n_scored == 1) +
            CLASS_SCALES * node->has_class_scales + COARSE * group->is_coarse) {
        /* Gini */
        CASES(CLASSES)                     CASES(CLASSES | CLASS_SCALES)
        CASES(CLASSES | COARSE)            CASES(CLASSES | CLASS_SCALES | COARSE)
        /* Entropy */
        CASES(CLASSES | DEVIANCE)          CASES(CLASSES | DEVIANCE | CLASS_SCALES)
        CASES(CLASSES | DEVIANCE | COARSE) CASES(CLASSES | DEVIANCE | CLASS_SCALES | COARSE)
        /* Squared error, and then a regression's deviances */
        CASES(0)                           CASES(COARSE)
        CASES(DEVIANCE)                    CASES(DEVIANCE | COARSE)
    }
#undef CASES
#undef CASE
}

/* Returns what each lane's missing rows add to one of the sums. */
INLINE Vector missing_sum(const LaneGroup *group, const LeftSums *left, const int32_t sums[][LANES]) {
    int32_t known[LANES];
    for (size_t lane = 0; lane < LANES; lane++) {
        const size_t own = group->is_wide ? LANES - 1 : lane;
        known[lane] = sums[left->last_known[own]][own];
    }
    return sub_i32(load(sums[left->n_cuts]), load(known));
}

/* Adds the missing rows to every left side that lacks some known rows. The later cuts get the totals. */
INLINE void move_missing(const LaneGroup *group, const LeftSums *left, int32_t (*sums)[LANES]) {
    const size_t n_cuts = left->n_cuts;
    const Vector missing = missing_sum(group, left, sums), total = load(sums[n_cuts]);
    Vector n_known = load(left->last_known);
    for (size_t cut = 0; cut < n_cuts; cut++, n_known = sub_i32(n_known, splat_i32(1))) {
        const Vector moved = add_i32(load(sums[cut]), missing);
        store(sums[cut], blend(greater_i32(n_known, splat_i32(0)), moved, total));
    }
}

/* Merges the lanes of a wide group. Its two highest keys go to the lane whose number is the place of the top
   key's bin among those of its code, and the other lanes get no top key. */
INLINE void merge_lanes(LaneBounds *found, size_t n_fields) {
    int32_t top = -1, second = -1;
    size_t place = 0;
    for (size_t lane = 0; lane < LANES; lane++) {
        const int32_t key = found->top[lane], lower = key < top ? key : top;
        second = lower > second ? lower : second;
        second = found->second[lane] > second ? found->second[lane] : second;
        if (key > top) top = key, place = bin_of(lane, n_fields);
    }
    store(found->top, splat_i32(-1));
    found->top[place] = top, found->second[place] = second;
    store(found->edge, load(found->top));
}

/* Bounds each lane's cuts with its missing rows on the right, and then on the left. If the group is coarse,
   it also bounds the cuts inside its bins. Unless `first_key` is NULL, it gets the highest key of each
   bin. */
KERNEL void bound_lanes(ScreenedNode *node, const LaneGroup *group, LeftSums *left, LaneBounds *found,
                        int32_t *first_key) {
    int32_t (*by_code)[LANES] = (int32_t (*)[LANES])first_key;
    const Vector none = splat_i32(-1);
    const Vector is_unused = greater_i32(load(LANE_NUMBERS), splat_i32(group->n_lanes - 1));
    Vector has_no_missing = none;
    store(found->top, none), store(found->second, none), store(found->edge, none);
    bound_one_side(node, group, left, is_unused, found, by_code, 0);
    if (group->has_missing)
        has_no_missing = bit_or(is_unused, equal_i32(missing_sum(group, left, left->rows), splat_i32(0)));
    if (top_bits_i32(has_no_missing) != 255) {
        move_missing(group, left, left->rows);
        if (!node->has_classes && node->is_weighted) move_missing(group, left, left->weight);
        for (int k = 0; k < node->n_targets; k++) {
            move_missing(group, left, left->targets[k].sums);
            if (!node->has_classes && node->has_squares) move_missing(group, left, left->targets[k].squares);
        }
        bound_one_side(node, group, left, bit_or(has_no_missing, splat_i32(MISSING_LEFT)), found, by_code, 1);
    } else if (!group->is_wide)
        return;
    if (group->is_wide) merge_lanes(found, count_fields(node));
    /* Moving the missing rows or joining the lanes has changed cut 0, which the next group needs empty. */
    store(left->rows[0], splat_i32(0)), store(left->weight[0], splat_i32(0));
    for (int k = 0; k < node->n_targets; k++)
        store(left->targets[k].sums[0], splat_i32(0)), store(left->targets[k].squares[0], splat_i32(0));
}

/* Returns the highest `edge` of all the lanes, or 0 if none has a cut. */
KERNEL int32_t highest_edge(const LaneBounds *bounds, size_t n_groups) {
    Vector highest = splat_i32(0);
    for (size_t g = 0; g < n_groups; g++) highest = max_i32(highest, load(bounds[g].edge));
    return highest_key(highest);
}

/* Lists the lanes whose top key is at least this one, and returns their number. */
KERNEL size_t find_keys(const LaneBounds *bounds, size_t n_groups, int32_t least_key, int32_t *lanes) {
    const Vector below = splat_i32(least_key - 1);
    size_t n_found = 0;
    for (size_t first = 0; first < n_groups; first += 8) {
        uint64_t found = 0;
        for (size_t g = first; g < n_groups && g < first + 8; g++)
            found |= (uint64_t)top_bits_i32(greater_i32(load(bounds[g].top), below)) << LANES * (g - first);
        for (; found; found &= found - 1) lanes[n_found++] = (int32_t)(first * LANES) + ft_lowest_bit(found);
    }
    return n_found;
}
