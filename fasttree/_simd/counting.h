/* Adds a tile of rows to the histograms of up to GROUPS_AT_ONCE groups. */

enum { ROWS_AHEAD = 16 };

INLINE const uint8_t *codes_of(const LaneRows *rows, size_t i) {
    return rows->codes + (size_t)rows->rows[i] * rows->stride;
}

INLINE void add_entry(uint32_t *bin, const uint32_t *entry, const size_t n_fields) {
    uint32_t sum[4];
    memcpy(sum, bin, n_fields * sizeof *sum);
    for (size_t field = 0; field < n_fields; field++) sum[field] += entry[field];
    memcpy(bin, sum, n_fields * sizeof *sum);
}

INLINE uint64_t eight_bytes(const uint8_t *bytes) {
    uint64_t word;
    memcpy(&word, bytes, sizeof word);
    return word;
}

/* Adds rows to the bins of some byte codes; or if there are `wide_bins`, of a wide code for each of those. A row's
   codes are read before the stores of the row before. Where a processor lets no load pass a store whose address is
   unknown, each row would otherwise wait for the last. */
INLINE void add_fields(const LaneRows rows, const uint32_t *entries, uint32_t *bins, uint32_t *const *wide_bins,
                       const size_t n_fields, const size_t n_lanes) {
    uint64_t gathered[TILE_OF_ROWS + 1];
    uint32_t entry[4] = {entries[0]};
    size_t n_gathered = 0;
    for (size_t start = 0; start < rows.n; start += ROWS_AHEAD) {
        const size_t stop = start + ROWS_AHEAD < rows.n ? start + ROWS_AHEAD : rows.n;
        for (; n_gathered < stop; n_gathered++) gathered[n_gathered] = eight_bytes(codes_of(&rows, n_gathered));
        for (size_t i = stop; rows.prefetches && i < stop + ROWS_AHEAD && i < rows.n; i++) ft_prefetch(codes_of(&rows, i));
        uint64_t next = gathered[start];
        gathered[stop] = 0;
        for (size_t i = start; i < stop; i++) {
            const uint64_t codes = next;
            next = gathered[i + 1];
            if (n_fields > 1) memcpy(entry, entries + i * n_fields, n_fields * sizeof *entry);
            for (size_t lane = 0; lane < (wide_bins ? 4 : LANES); lane++) {
                if (lane == n_lanes) break;
                if (wide_bins) add_entry(wide_bins[lane] + (codes >> 16 * lane & 65535) * n_fields, entry, n_fields);
                else add_entry(bins + (codes >> 8 * lane & 255) * LANES * n_fields + place_of(lane, n_fields), entry, n_fields);
            }
        }
    }
}

/* Does what `add_rows` does for any number of wide groups, four at a time. */
KERNEL void add_wide_rows(const LaneGroup *groups, size_t n_groups, const LaneRows *tile, const uint32_t *entries,
                          size_t n_fields, uint32_t *bins) {
    LaneRows rows = *tile;
    for (size_t first = 0; first < n_groups; first += 4, rows.codes += 8, rows.prefetches = 0) {
        const size_t n = n_groups - first < 4 ? n_groups - first : 4;
        uint32_t *own[4] = {bins, bins, bins, bins};
        for (size_t g = 0; g < n; bins += groups[first + g++].n_codes * LANES * n_fields) own[g] = bins;
        if (n_fields == 1) add_fields(rows, entries, NULL, own, 1, n);
        else if (n_fields == 2) add_fields(rows, entries, NULL, own, 2, n);
        else add_fields(rows, entries, NULL, own, 4, n);
    }
}

INLINE void add_by_storing(const LaneRows rows, const uint32_t *entries, uint32_t *bins, size_t n_fields,
                           const size_t n_lanes) {
    if (n_fields == 1) add_fields(rows, entries, bins, NULL, 1, n_lanes);
    else if (n_fields == 2) add_fields(rows, entries, bins, NULL, 2, n_lanes);
    else add_fields(rows, entries, bins, NULL, 4, n_lanes);
}

/* Adds one field to a group's bins, from its sums over the rows that do not exceed each limit, and over all. */
INLINE void add_differences(const LaneGroup *group, const Vector *sums, uint32_t *bins, const size_t n_fields) {
    for (int bin = 0; bin < group->n_codes; bin++, bins += LANES * n_fields) {
        const Vector sum = bin ? sub_i32(sums[bin], sums[bin - 1]) : sums[0];
        uint32_t lanes[LANES];
        store(lanes, sum);
        if (n_fields == 1) store(bins, add_i32(load(bins), sum));
        else for (size_t lane = 0; lane < LANES; lane++) bins[place_of(lane, n_fields)] += lanes[lane];
    }
}

INLINE void add_by_comparing(const LaneGroup *group, const LaneRows rows, const uint32_t *entries, uint32_t *bins,
                             size_t n_fields) {
    const Vector limits[3] = {widen_u32(group->limits[0]), widen_u32(group->limits[1]), widen_u32(group->limits[2])};
    for (size_t field = 0; field < n_fields; field++) {
        Vector sums[FEW_BINS] = {splat_i32(0), splat_i32(0), splat_i32(0), splat_i32(0)};
        for (size_t i = 0; i < rows.n; i++) {
            const Vector code = widen_u32(codes_of(&rows, i)), entry = splat_i32((int32_t)entries[i * n_fields + field]);
            for (int j = 0; j < 3; j++) sums[j] = add_i32(sums[j], bit_clear(entry, greater_i32(code, limits[j])));
            sums[3] = add_i32(sums[3], entry);
        }
        add_differences(group, sums, bins + field, n_fields);
    }
}

/* Counts the rows that do not exceed each limit, with a byte for each lane of all the groups. A byte is emptied
   before it can overflow. */
INLINE void count_by_comparing(const LaneGroup *groups, size_t n_groups, const LaneRows rows,
                               Vector counts[GROUPS_AT_ONCE][FEW_BINS]) {
    uint8_t bytes[GROUPS_AT_ONCE * LANES];
    Vector limits[3];
    for (int j = 0; j < 3; j++) {
        for (size_t g = 0; g < GROUPS_AT_ONCE; g++) {
            memcpy(bytes + g * LANES, groups[g < n_groups ? g : 0].limits[j], LANES);
            counts[g][j] = splat_i32(0), counts[g][3] = splat_i32((int32_t)rows.n);
        }
        limits[j] = load(bytes);
    }
    for (size_t start = 0; start < rows.n; start += 255) {
        Vector sums[3] = {splat_i32(0), splat_i32(0), splat_i32(0)};
        for (size_t i = start; i < rows.n && i < start + 255; i++) {
            const Vector codes = load(codes_of(&rows, i));
            for (int j = 0; j < 3; j++) sums[j] = sub_i8(sums[j], equal_i8(min_u8(codes, limits[j]), codes));
        }
        for (int j = 0; j < 3; j++) {
            store(bytes, sums[j]);
            for (size_t g = 0; g < GROUPS_AT_ONCE; g++) counts[g][j] = add_i32(counts[g][j], widen_u32(bytes + g * LANES));
        }
    }
}

/* Adds each row's entry of 1, 2 or 4 fields to its bin in each lane. With one field, all the rows have the first
   entry, which is 1 or -1. Sums wrap around, so a negative entry removes a row. */
KERNEL void add_rows(const LaneGroup *groups, size_t n_groups, const LaneRows *tile, const uint32_t *entries,
                     size_t n_fields, uint32_t *bins) {
    Vector counts[GROUPS_AT_ONCE][FEW_BINS];
    int is_counted = 0;
    LaneRows rows = *tile;
    for (size_t g = 0; g < n_groups; bins += groups[g++].n_codes * LANES * n_fields, rows.codes += LANES, rows.prefetches = 0) {
        if (groups[g].n_codes > FEW_BINS && groups[g].n_lanes == LANES) add_by_storing(rows, entries, bins, n_fields, LANES);
        else if (groups[g].n_codes > FEW_BINS) add_by_storing(rows, entries, bins, n_fields, groups[g].n_lanes);
        else if (n_fields > 1) add_by_comparing(groups + g, rows, entries, bins, n_fields);
        else {
            if (!is_counted++) count_by_comparing(groups, n_groups, *tile, counts);
            for (int j = 0; entries[0] != 1 && j < FEW_BINS; j++) counts[g][j] = sub_i32(splat_i32(0), counts[g][j]);
            add_differences(groups + g, counts[g], bins, 1);
        }
    }
}

/* Widens the ranges of codes of 32 lanes to take in these rows. A code above `last_known` counts as 0 in the
   highest, so a lane without known rows has its lowest above its highest. */
KERNEL void find_ranges(const LaneRows *tile, const uint8_t *last_known, uint8_t *lowest, uint8_t *highest) {
    const LaneRows rows = *tile;
    const Vector limit = load(last_known);
    Vector low = load(lowest), high = load(highest);
    for (size_t i = 0; i < rows.n; i++) {
        const Vector codes = load(codes_of(&rows, i));
        low = min_u8(low, codes);
        high = max_u8(high, bit_and(codes, equal_i8(min_u8(codes, limit), codes)));
    }
    store(lowest, low);
    store(highest, high);
}

/* Gives each row a bit for each of 32 lanes in which its code is the lowest or the highest. */
KERNEL void find_extremes(const LaneRows *tile, const uint8_t *lowest, const uint8_t *highest, uint32_t *bits) {
    const LaneRows rows = *tile;
    const Vector low = load(lowest), high = load(highest);
    for (size_t i = 0; i < rows.n; i++) {
        const Vector codes = load(codes_of(&rows, i));
        bits[i] = top_bits_i8(bit_or(equal_i8(codes, low), equal_i8(codes, high)));
    }
}
