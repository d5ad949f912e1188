/* Finds the `LeftSums` of every cut in a group of lanes, from a histogram or by sorting the rows. */

/* Loads the lanes' bins for one code, as a vector for each field. */
INLINE void load_fields(const uint32_t *bins, const size_t n_fields, Vector *fields) {
    Vector parts[MAX_FIELDS];
    for (size_t i = 0; i < n_fields; i++) fields[i] = parts[i] = load(bins + LANES * i);
    if (n_fields == 2) fields[0] = even_lanes(parts[0], parts[1]), fields[1] = odd_lanes(parts[0], parts[1]);
    if (n_fields < 4) return;
    const Vector evens[2] = {even_lanes(parts[0], parts[1]), even_lanes(parts[2], parts[3])};
    const Vector odds[2] = {odd_lanes(parts[0], parts[1]), odd_lanes(parts[2], parts[3])};
    fields[0] = even_lanes(evens[0], evens[1]), fields[1] = even_lanes(odds[0], odds[1]);
    fields[2] = odd_lanes(evens[0], evens[1]), fields[3] = odd_lanes(odds[0], odds[1]);
}

/* Accumulates the bins of one class or output. The classes share the rows out, whereas each output has them
   all. A class's fields are its rows and any weight. An output's are the rows, weight, sum and squares. */
INLINE void sum_target(const uint32_t *bins, size_t n_codes, const size_t n_fields, int k, LeftSums *left) {
    Vector fields[MAX_FIELDS], sums[MAX_FIELDS] = {splat_i32(0), splat_i32(0), splat_i32(0), splat_i32(0)};
    for (size_t code = 0; code < n_codes; code++) {
        load_fields(bins + code * LANES * n_fields, n_fields, fields);
        for (size_t field = 0; field < n_fields; field++) sums[field] = add_i32(sums[field], fields[field]);
        const size_t cut = code + 1;
        store(left->rows[cut], k && n_fields < 4 ? add_i32(sums[0], load(left->rows[cut])) : sums[0]);
        store(left->targets[k].sums[cut], sums[n_fields / 2]);
        if (n_fields == 4) store(left->weight[cut], sums[1]), store(left->targets[k].squares[cut], sums[3]);
    }
}

/* Where a lane's bin comes among the eight of its code. */
INLINE size_t bin_of(size_t lane, size_t n_fields) { return place_of(lane, n_fields) / n_fields; }

/* A wide group's lanes continue each other, in the order of their places, so each starts with the sum of
   those before it. Only the last has missing rows. */
INLINE void join_lanes(int32_t (*sums)[LANES], size_t n_cuts, size_t n_fields) {
    int32_t totals[LANES], before[LANES], total = 0;
    for (size_t lane = 0; lane < LANES; lane++) totals[bin_of(lane, n_fields)] = sums[n_cuts][lane];
    for (size_t place = 0; place < LANES; place++) {
        total += totals[place];
        totals[place] = total - totals[place];
    }
    for (size_t lane = 0; lane < LANES; lane++) before[lane] = totals[bin_of(lane, n_fields)];
    const Vector start = load(before);
    for (size_t cut = 0; cut < n_cuts; cut++) store(sums[cut], add_i32(load(sums[cut]), start));
    store(sums[n_cuts], splat_i32(total));
}

INLINE size_t count_fields(const ScreenedNode *node) {
    return !node->has_classes ? 4 : node->is_weighted ? 2 : 1;
}

/* There is a cut after each code whose bin has rows. `bins` has each target's histogram, in which the group's
   bins start at `offset`. */
KERNEL void sum_bins(const ScreenedNode *node, const LaneGroup *group, const uint32_t *const *bins,
                     size_t offset, LeftSums *left) {
    const size_t n_codes = left->n_cuts = group->n_codes;
    for (int k = 0; k < node->n_targets; k++) {
        if (!node->has_classes) sum_target(bins[k] + offset, n_codes, 4, k, left);
        else if (node->is_weighted) sum_target(bins[k] + offset, n_codes, 2, k, left);
        else sum_target(bins[k] + offset, n_codes, 1, k, left);
    }
    for (size_t code = 0; code < n_codes; code++) {
        const Vector is_empty = equal_i32(load(left->rows[code]), load(left->rows[code + 1]));
        store(left->codes[code + 1], bit_or(splat_i32((int32_t)code), is_empty));
    }
    store(left->last_known, min_i32(load(group->missing), splat_i32((int32_t)n_codes)));
    if (!group->is_wide) return;
    join_lanes(left->rows, n_codes, count_fields(node));
    if (!node->has_classes && node->is_weighted) join_lanes(left->weight, n_codes, 4);
    for (int k = 0; k < node->n_targets; k++) {
        join_lanes(left->targets[k].sums, n_codes, count_fields(node));
        if (!node->has_classes) join_lanes(left->targets[k].squares, n_codes, 4);
    }
}

INLINE void sort_payloads(const LaneRows *rows, const int32_t *payloads, int32_t (*keys)[LANES]) {
    const LaneRows own = *rows;
    for (size_t i = 0; i < own.n; i++) {
        const Vector codes = widen_u32(codes_of(&own, i));
        store(keys[i], bit_or(shift_up_i32(codes, PAYLOAD_BITS), splat_i32(payloads[i])));
    }
    sort_lanes(keys[0], own.n);
}

/* There is a cut after each row whose code differs from the next one's. */
INLINE void find_cuts(const LaneGroup *group, int32_t (*keys)[LANES], size_t n, LeftSums *left) {
    const Vector missing = load(group->missing);
    Vector code = shift_down_i32(load(keys[0]), PAYLOAD_BITS), n_known = splat_i32(0), n_rows = n_known;
    for (size_t cut = 1; cut <= n; cut++) {
        const Vector next = shift_down_i32(load(keys[cut]), PAYLOAD_BITS);
        store(left->codes[cut], bit_or(code, equal_i32(code, next)));
        store(left->rows[cut], n_rows = sub_i32(n_rows, splat_i32(-1)));
        n_known = sub_i32(n_known, greater_i32(missing, code));
        code = next;
    }
    store(left->last_known, n_known);
    left->n_cuts = n;
}

/* Accumulates the `wanted` bits of the keys. With a `label`, only the keys of that class count. */
INLINE void sum_payloads(int32_t (*keys)[LANES], size_t n, int32_t wanted, const Vector *label,
                         int32_t (*sums)[LANES]) {
    const Vector class_bits = splat_i32((MAX_SCREENED_TARGETS - 1) << CLASS_WEIGHT_BITS);
    Vector sum = splat_i32(0);
    for (size_t i = 0; i < n; i++) {
        Vector key = load(keys[i]), value = bit_and(key, splat_i32(wanted));
        if (label) value = bit_and(value, equal_i32(bit_and(key, class_bits), *label));
        store(sums[i + 1], sum = add_i32(sum, value));
    }
}

/* Sorts the rows by code, with a payload in the low bits of each key. A class and its weight share one
   payload. A regression has a payload for each output and then for any weight, and sorts once for each. The
   order of equal codes may differ between those sorts, but no cut lies among them. */
KERNEL void sum_sorted(const ScreenedNode *node, const LaneGroup *group, const LaneRows *rows,
                       const int32_t *payloads, LeftSums *left) {
    const size_t n = rows->n;
    const int32_t whole_payload = (1 << PAYLOAD_BITS) - 1;
    sort_payloads(rows, payloads, left->keys);
    find_cuts(group, left->keys, n, left);
    if (node->has_classes) {
        const int is_scalar = node->n_scored == 1 && !node->has_class_scales && !node->entropy;
        for (int k = is_scalar ? node->first_scored : 0; k < node->n_targets; k++) {
            const Vector label = splat_i32(k << CLASS_WEIGHT_BITS);
            sum_payloads(left->keys, n, (1 << CLASS_WEIGHT_BITS) - 1, &label, left->targets[k].sums);
            if (is_scalar) break;
        }
        return;
    }
    for (int k = 0; k < node->n_targets + node->is_weighted; k++) {
        if (k) sort_payloads(rows, payloads + k * n, left->keys);
        int32_t (*sums)[LANES] = k < node->n_targets ? left->targets[k].sums : left->weight;
        sum_payloads(left->keys, n, whole_payload, NULL, sums);
    }
}
