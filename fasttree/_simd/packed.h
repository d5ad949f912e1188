/* The screen of a packed node whose weights are small whole numbers, under Gini or squared error.

   A row's key is its code, above its target, above its weight. The sums of the weights and targets stay under
   2^24, so float32 holds them exactly. The bounds are those of kernels.h, but with w and v as weights and not
   as shares. `_search/packed_screen.pyx` says how far that may be from the gain. */

enum { NO_CLASS = -1 }; /* The target is scalar. */

INLINE Vector code_in(Vector key) { return shift_down_i32(key, PAYLOAD_BITS); }
INLINE Vector weight_in(Vector key) { return bit_and(key, splat_i32(MAX_COUNT)); }

INLINE Vector label_in(Vector key) {
    return bit_and(shift_down_i32(key, COUNT_BITS), splat_i32(2 * TARGET_OFFSET - 1));
}

/* What a row adds to a class's sum, or to a scalar target's. */
INLINE Vector target_in(Vector key, const int label) {
    const Vector target = label_in(key);
    if (label == NO_CLASS) return sub_i32(target, splat_i32(TARGET_OFFSET));
    return bit_and(weight_in(key), equal_i32(target, splat_i32(label)));
}

/* Reads a row's codes in `n` lanes, which are stored as one word. */
INLINE Vector pick_codes(const uint8_t *row, const size_t *places, const int n) {
    uint64_t word = 0;
    for (int lane = 0; lane < n; lane++) word |= (uint64_t)row[places[lane]] << 8 * lane;
    return widen_u32((const uint8_t *)&word);
}

INLINE void write_keys(PackedNode *node, const PackedGroup *group, const int n_picked) {
    const LaneRows rows = node->rows;
    size_t places[LANES];
    for (int lane = 0; lane < LANES; lane++) places[lane] = (size_t)group->places[lane];
    for (size_t i = 0; i < rows.n; i++) {
        const uint8_t *row = codes_of(&rows, i);
        const Vector codes = n_picked ? pick_codes(row, places, n_picked) : widen_u32(row + places[0]);
        store(node->keys[i], bit_or(shift_up_i32(codes, PAYLOAD_BITS), splat_i32(node->payloads[i])));
    }
}

INLINE void read_rows(PackedNode *node, const PackedGroup *group) {
    if (!group->are_scattered) write_keys(node, group, 0);
    else if (group->n_lanes <= LANES / 2) write_keys(node, group, LANES / 2);
    else write_keys(node, group, LANES);
}

INLINE Vector unused_lanes(const PackedGroup *group) {
    return greater_i32(load(LANE_NUMBERS), splat_i32(group->n_lanes - 1));
}

/* The square of d = x v - z w, for a target whose sum in the node is `total`. */
INLINE Vector squared_difference(Vector x, float total, Vector w, Vector v) {
    return squared(sub_f32(mul_f32(x, v), mul_f32(sub_f32(splat_f32(total), x), w)));
}

/* Leaves in `squares` the sum of d_k^2 at each cut, over all the classes but the last. */
INLINE void sum_other_classes(const PackedNode *node, size_t n_cuts, Vector *squares) {
    Vector labels[MAX_PACKED_ROWS], weights[MAX_PACKED_ROWS], left_weights[MAX_PACKED_ROWS];
    Vector weight = splat_i32(0);
    for (size_t i = 0; i < n_cuts; i++) {
        labels[i] = label_in(load(node->keys[i])), weights[i] = weight_in(load(node->keys[i]));
        left_weights[i] = to_f32(weight = add_i32(weight, weights[i])), squares[i] = splat_f32(0);
    }
    for (int k = 0; k < node->n_classes - 1; k++) {
        const float total = node->totals[k], total_weight = node->weight;
        Vector sum = splat_i32(0);
        for (size_t i = 0; i < n_cuts; i++) {
            sum = add_i32(sum, bit_and(weights[i], equal_i32(labels[i], splat_i32(k))));
            const Vector d = sub_f32(times(to_f32(sum), total_weight), times(left_weights[i], total));
            squares[i] = add_f32(squares[i], squared(d));
        }
    }
}

/* Bounds the cut after each sorted row. A negative key is that of a missing row which was moved left. */
INLINE void bound_sorted_keys(const PackedNode *node, Vector marks, LaneBounds *found,
                              int32_t (*by_cut)[LANES], const int is_scalar) {
    const size_t n_cuts = node->rows.n - node->min_rows;
    const int last = is_scalar ? 0 : node->n_classes - 1;
    const float total = node->totals[last], total_weight = node->weight;
    Vector squares[MAX_PACKED_ROWS], top = load(found->top), second = load(found->second);
    Vector weight = splat_i32(0), sum = weight, spare_rows = splat_i32(-node->min_rows);
    if (!is_scalar) sum_other_classes(node, n_cuts, squares);
    for (size_t i = 0; i < n_cuts; i++) {
        const Vector row = load(node->keys[i]), code = code_in(row);
        weight = add_i32(weight, weight_in(row)), spare_rows = add_i32(spare_rows, splat_i32(1));
        sum = add_i32(sum, target_in(row, is_scalar ? NO_CLASS : last));
        const Vector w = to_f32(weight), v = sub_f32(splat_f32(total_weight), w);
        Vector square = squared_difference(to_f32(sum), total, w, v);
        if (!is_scalar) square = add_f32(square, squares[i]);
        const Vector no_cut = bit_or(equal_i32(code, code_in(load(node->keys[i + 1]))),
                                     bit_and(bit_or(row, spare_rows), splat_i32(INT32_MIN)));
        const Vector bound = bit_clear(div_f32(square, mul_f32(w, v)), splat_i32(CUT_BITS));
        const Vector key = bit_or(bit_or(bound, code), bit_or(marks, no_cut));
        if (by_cut) store(by_cut[i], key);
        second = max_i32(second, min_i32(top, key)), top = max_i32(top, key);
    }
    store(found->top, top), store(found->second, second), store(found->edge, top);
}

INLINE void sort_and_bound(PackedNode *node, Vector marks, LaneBounds *found, int32_t (*by_cut)[LANES]) {
    sort_lanes(node->keys[0], node->rows.n);
    if (node->n_classes) bound_sorted_keys(node, marks, found, by_cut, 0);
    else bound_sorted_keys(node, marks, found, by_cut, 1);
}

/* Bounds each lane's cuts with its missing rows on the right, and then on the left. `first_key` gets the keys
   of the former, row by row. Returns a bit for each lane that has missing rows. */
KERNEL unsigned bound_packed(PackedNode *node, const PackedGroup *group, LaneBounds *found,
                             int32_t *first_key) {
    const Vector missing = load(group->missing), is_unused = unused_lanes(group);
    store(found->top, splat_i32(-1)), store(found->second, splat_i32(-1));
    read_rows(node, group);
    sort_and_bound(node, is_unused, found, (int32_t (*)[LANES])first_key);
    const Vector highest = code_in(load(node->keys[node->rows.n - 1]));
    const Vector has_missing = bit_clear(equal_i32(highest, missing), is_unused);
    if (!top_bits_i32(has_missing)) return 0;
    for (size_t i = 0; i < node->rows.n; i++) {
        const Vector key = load(node->keys[i]);
        store(node->keys[i], bit_or(key, shift_up_i32(equal_i32(code_in(key), missing), PAYLOAD_BITS)));
    }
    sort_and_bound(node, blend(has_missing, splat_i32(MISSING_LEFT), splat_i32(-1)), found, NULL);
    return top_bits_i32(has_missing);
}

/* Reads the rows for `bound_packed_cuts`, and gives each lane's lowest code and its highest known one, or 0.
   Returns a bit for each lane that has missing rows. */
KERNEL unsigned find_packed_ranges(PackedNode *node, const PackedGroup *group, int32_t *lowest,
                                   int32_t *highest) {
    const Vector missing = load(group->missing);
    Vector low = missing, high = splat_i32(0), has_missing = high;
    read_rows(node, group);
    for (size_t i = 0; i < node->rows.n; i++) {
        const Vector code = code_in(load(node->keys[i])), is_missing = equal_i32(code, missing);
        low = min_i32(low, code), high = max_i32(high, bit_clear(code, is_missing));
        has_missing = bit_or(has_missing, is_missing);
    }
    store(lowest, low), store(highest, high);
    return top_bits_i32(has_missing);
}

/* Bounds one cut in each lane, which `cuts` gives as a key's low bits. The rows are in order of class. */
KERNEL void bound_packed_cuts(const PackedNode *node, const PackedGroup *group, const int32_t *cuts,
                              LaneBounds *found) {
    const Vector cut = load(cuts), last_left = bit_and(cut, splat_i32(MISSING_LEFT - 1));
    const Vector also = blend(equal_i32(cut, last_left), splat_i32(-1), load(group->missing));
    Vector weights[MAX_PACKED_ROWS], weight = splat_i32(0), sum = weight, n_right = weight, square = weight;
    for (size_t i = 0; i < node->rows.n; i++) {
        const Vector row = load(node->keys[i]), code = code_in(row);
        const Vector is_right = bit_clear(greater_i32(code, last_left), equal_i32(code, also));
        weights[i] = weight = add_i32(weight, bit_clear(weight_in(row), is_right));
        sum = add_i32(sum, bit_clear(target_in(row, NO_CLASS), is_right));
        n_right = sub_i32(n_right, is_right);
    }
    const Vector w = to_f32(weight), v = sub_f32(splat_f32(node->weight), w);
    if (!node->n_classes) square = squared_difference(to_f32(sum), node->totals[0], w, v);
    weight = splat_i32(0);
    for (int k = 0; k < node->n_classes; weight = weights[node->class_end[k++] - 1]) {
        const Vector x = to_f32(sub_i32(weights[node->class_end[k] - 1], weight));
        square = add_f32(square, squared_difference(x, node->totals[k], w, v));
    }
    const Vector is_refused = bit_or(greater_i32(splat_i32(node->min_rows), n_right),
                                     greater_i32(n_right, splat_i32((int32_t)node->rows.n - node->min_rows)));
    const Vector bound = bit_clear(safe_ratio(square, mul_f32(w, v)), splat_i32(CUT_BITS));
    const Vector key = bit_or(bit_or(bound, cut), bit_or(is_refused, unused_lanes(group)));
    store(found->top, key), store(found->edge, key), store(found->second, splat_i32(-1));
}
