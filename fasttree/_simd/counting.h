/* Adds a tile of rows to the histograms of up to GROUPS_AT_ONCE groups. */

INLINE const uint8_t *codes_of(const LaneRows *rows, size_t i) {
    return rows->codes + (size_t)rows->rows[i] * rows->stride;
}

INLINE Vector at_most_u8(Vector a, Vector limit) { return equal_i8(min_u8(a, limit), a); }

enum { BATCH = 32, MAX_FIELDS = 4, N_LIMITS = FEW_BINS - 1 };

/* Starts fetching the codes of a row in the next batch, and in a long row those of the next groups. */
INLINE void prefetch_codes(const LaneRows *rows, size_t i) {
    if (i + BATCH < rows->n) ft_prefetch(codes_of(rows, i + BATCH) + 15);
    if (rows->stride > 64) ft_prefetch(codes_of(rows, i) + 95);
}

INLINE void add_entry(uint32_t *bin, const uint32_t *entry, const size_t n_fields) {
    uint32_t sum[MAX_FIELDS];
    memcpy(sum, bin, n_fields * sizeof *sum);
    for (size_t field = 0; field < n_fields; field++) sum[field] += entry[field];
    memcpy(bin, sum, n_fields * sizeof *sum);
}

/* Works out the places of a batch of rows' bins before it adds to any. Where a processor lets no load pass a
   store whose address is unknown, each row would otherwise wait for the last. All of a row's lanes are added
   together, so that a run of rows with one code need not wait for its bin either. */
INLINE void add_by_storing(const LaneGroup *groups, size_t n_groups, const LaneRows rows,
                           const uint32_t *entries, uint32_t *bins, const size_t n_fields) {
    enum { MAX_WIDTH = TILE_LANES + MAX_WIDE_COLUMNS };
    const int shift = n_fields == 1 ? 3 : n_fields == 2 ? 4 : 5; /* A code has LANES * n_fields words. */
    uint32_t places[BATCH * MAX_WIDTH + LANES], entry[MAX_FIELDS] = {entries[0]}, own_places[LANES];
    size_t width = 0;
    for (size_t lane = 0; lane < LANES; lane++) own_places[lane] = (uint32_t)place_of(lane, n_fields);
    for (size_t g = 0; g < n_groups; g++)
        width += groups[g].is_wide ? 1 : groups[g].n_codes > FEW_BINS ? groups[g].n_lanes : 0;
    for (size_t start = 0; width && start < rows.n; start += BATCH) {
        const size_t n = rows.n - start < BATCH ? rows.n - start : BATCH;
        const uint8_t *codes[BATCH];
        for (size_t i = 0; i < n; i++) codes[i] = codes_of(&rows, start + i);
        for (size_t i = start; rows.prefetches && i < start + n; i++) prefetch_codes(&rows, i);
        uint32_t offset = 0, *column = places;
        for (size_t g = 0; g < n_groups; offset += (uint32_t)(groups[g++].n_codes * LANES * n_fields)) {
            if (groups[g].is_wide) {
                const size_t place = groups[g].place - groups[0].place;
                for (size_t i = 0; i < n; i++) {
                    uint16_t code;
                    memcpy(&code, codes[i] + place, sizeof code);
                    column[i * MAX_WIDTH] = offset + code * (uint32_t)n_fields;
                }
                column++;
            } else if (groups[g].n_codes > FEW_BINS) {
                const Vector first = add_i32(splat_i32((int32_t)offset), load(own_places));
                for (size_t i = 0; i < n; i++)
                    store(column + i * MAX_WIDTH,
                          add_i32(shift_up_i32(widen_u32(codes[i] + g * LANES), shift), first));
                column += groups[g].n_lanes;
            }
        }
        for (size_t i = 0; i < n; i++) {
            const uint32_t *own = places + i * MAX_WIDTH, *end = own + width;
            if (n_fields > 1) memcpy(entry, entries + (start + i) * n_fields, n_fields * sizeof *entry);
            for (; own + 4 <= end; own += 4) {
                const size_t four[4] = {own[0], own[1], own[2], own[3]};
                for (int j = 0; j < 4; j++) add_entry(bins + four[j], entry, n_fields);
            }
            for (int j = 0; j < 3 && own + j < end; j++) add_entry(bins + own[j], entry, n_fields);
        }
    }
}

/* Adds one field to a group's bins, from its sums over the rows that do not exceed each limit, and over
   all. */
INLINE void add_differences(const LaneGroup *group, const Vector *sums, uint32_t *bins, size_t n_fields) {
    for (int bin = 0; bin < group->n_codes; bin++, bins += LANES * n_fields) {
        const Vector sum = bin ? sub_i32(sums[bin], sums[bin - 1]) : sums[0];
        uint32_t lanes[LANES];
        store(lanes, sum);
        if (n_fields == 1) store(bins, add_i32(load(bins), sum));
        else for (size_t lane = 0; lane < LANES; lane++) bins[place_of(lane, n_fields)] += lanes[lane];
    }
}

/* Sums each field over the rows that do not exceed each limit, in registers, and then adds to the bins. */
INLINE void add_by_comparing(const LaneGroup *group, const LaneRows rows, const uint32_t *entries,
                             uint32_t *bins, size_t n_fields) {
    const Vector limits[N_LIMITS] = {widen_u32(group->limits[0]), widen_u32(group->limits[1]),
                                     widen_u32(group->limits[2])};
    for (size_t field = 0; field < n_fields; field++) {
        Vector sums[FEW_BINS] = {splat_i32(0), splat_i32(0), splat_i32(0), splat_i32(0)};
        for (size_t i = 0; i < rows.n; i++) {
            const Vector code = widen_u32(codes_of(&rows, i));
            const Vector entry = splat_i32((int32_t)entries[i * n_fields + field]);
            for (int j = 0; j < N_LIMITS; j++)
                sums[j] = add_i32(sums[j], bit_clear(entry, greater_i32(code, limits[j])));
            sums[N_LIMITS] = add_i32(sums[N_LIMITS], entry);
        }
        add_differences(group, sums, bins + field, n_fields);
    }
}

/* Counts the rows that do not exceed each limit, with a byte for each lane of all the groups. A byte is
   emptied before it can overflow. */
INLINE void count_by_comparing(const LaneGroup *groups, size_t n_groups, const LaneRows rows,
                               Vector counts[GROUPS_AT_ONCE][FEW_BINS]) {
    uint8_t bytes[TILE_LANES];
    Vector limits[N_LIMITS];
    for (int j = 0; j < N_LIMITS; j++) {
        for (size_t g = 0; g < GROUPS_AT_ONCE; g++) {
            memcpy(bytes + g * LANES, groups[g < n_groups ? g : 0].limits[j], LANES);
            counts[g][j] = splat_i32(0), counts[g][N_LIMITS] = splat_i32((int32_t)rows.n);
        }
        limits[j] = load(bytes);
    }
    for (size_t start = 0; start < rows.n; start += UINT8_MAX) {
        Vector sums[N_LIMITS] = {splat_i32(0), splat_i32(0), splat_i32(0)};
        for (size_t i = start; i < rows.n && i < start + UINT8_MAX; i++) {
            const Vector codes = load(codes_of(&rows, i));
            if (rows.prefetches) prefetch_codes(&rows, i);
            for (int j = 0; j < N_LIMITS; j++) sums[j] = sub_i8(sums[j], at_most_u8(codes, limits[j]));
        }
        for (int j = 0; j < N_LIMITS; j++) {
            store(bytes, sums[j]);
            for (size_t g = 0; g < GROUPS_AT_ONCE; g++)
                counts[g][j] = add_i32(counts[g][j], widen_u32(bytes + g * LANES));
        }
    }
}

/* Adds each row's entry of 1, 2 or 4 fields to its bin in each lane. With one field, all the rows have the
   first entry, which is 1 or -1. Sums wrap around, so a negative entry removes a row. There are up to
   GROUPS_AT_ONCE groups, and then any wide ones, whose codes are at their own places. */
KERNEL void add_rows(const LaneGroup *groups, size_t n_groups, const LaneRows *tile, const uint32_t *entries,
                     size_t n_fields, uint32_t *bins) {
    Vector counts[GROUPS_AT_ONCE][FEW_BINS];
    int is_counted = 0;
    LaneRows rows = *tile;
    if (n_fields == 1) add_by_storing(groups, n_groups, rows, entries, bins, 1);
    else if (n_fields == 2) add_by_storing(groups, n_groups, rows, entries, bins, 2);
    else add_by_storing(groups, n_groups, rows, entries, bins, 4);
    for (size_t g = 0; g < n_groups; bins += groups[g++].n_codes * LANES * n_fields, rows.codes += LANES) {
        if (groups[g].n_codes > FEW_BINS) continue;
        if (n_fields > 1) add_by_comparing(groups + g, rows, entries, bins, n_fields);
        else {
            if (!is_counted++) count_by_comparing(groups, n_groups, *tile, counts);
            for (int j = 0; entries[0] != 1 && j < FEW_BINS; j++)
                counts[g][j] = sub_i32(splat_i32(0), counts[g][j]);
            add_differences(groups + g, counts[g], bins, 1);
        }
    }
}

INLINE void add_columns(const LaneColumns *from, const int32_t *rows, size_t n, const uint32_t *entries,
                        uint32_t *bins, const size_t n_fields, const int n_lanes) {
    const uint8_t *codes[LANES];
    const size_t stride = from->stride;
    uint32_t entry[MAX_FIELDS] = {entries[0]};
    for (int lane = 0; lane < n_lanes; lane++) codes[lane] = from->codes[lane];
    for (size_t i = 0; i < n; i++) {
        size_t own[LANES];
        if (stride > 1 && i + BATCH < n) ft_prefetch(codes[0] + (size_t)rows[i + BATCH] * stride);
        for (int lane = 0; lane < n_lanes; lane++) own[lane] = codes[lane][(size_t)rows[i] * stride];
        if (n_fields > 1) memcpy(entry, entries + i * n_fields, n_fields * sizeof *entry);
        for (int lane = 0; lane < n_lanes; lane++)
            add_entry(bins + own[lane] * LANES * n_fields + place_of(lane, n_fields), entry, n_fields);
    }
}

INLINE void add_lanes(const LaneColumns *from, const int32_t *rows, size_t n, const uint32_t *entries,
                      uint32_t *bins, const size_t n_fields, int n_lanes) {
    if (n_lanes <= 3) add_columns(from, rows, n, entries, bins, n_fields, 3);
    else if (n_lanes == 4) add_columns(from, rows, n, entries, bins, n_fields, 4);
    else if (n_lanes <= 6) add_columns(from, rows, n, entries, bins, n_fields, 6);
    else add_columns(from, rows, n, entries, bins, n_fields, LANES);
}

/* Does what `add_rows` does for one group, whose codes do not lie side by side and each have a bin. Some of
   the spare lanes are counted too. */
KERNEL void add_scattered(const LaneColumns *from, int n_lanes, const int32_t *rows, size_t n,
                          const uint32_t *entries, size_t n_fields, uint32_t *bins) {
    if (n_fields == 1) add_lanes(from, rows, n, entries, bins, 1, n_lanes);
    else if (n_fields == 2) add_lanes(from, rows, n, entries, bins, 2, n_lanes);
    else add_lanes(from, rows, n, entries, bins, 4, n_lanes);
}

/* Widens the ranges of codes of 32 lanes to take in these rows. A code above `last_known` counts as 0 in the
   highest, so a lane without known rows has its lowest above its highest. */
KERNEL void find_ranges(const LaneRows *tile, const uint8_t *last_known, uint8_t *lowest, uint8_t *highest) {
    const LaneRows rows = *tile;
    const Vector limit = load(last_known);
    Vector low = load(lowest), high = load(highest);
    for (size_t i = 0; i < rows.n; i++) {
        const Vector codes = load(codes_of(&rows, i));
        if (rows.prefetches) prefetch_codes(&rows, i);
        low = min_u8(low, codes);
        high = max_u8(high, bit_and(codes, at_most_u8(codes, limit)));
    }
    store(lowest, low);
    store(highest, high);
}

/* Gives each row a bit for each of 32 lanes in which its code is the lowest or the highest. */
KERNEL void find_extremes(const LaneRows *tile, const uint8_t *lowest, const uint8_t *highest,
                          uint32_t *bits) {
    const LaneRows rows = *tile;
    const Vector low = load(lowest), high = load(highest);
    for (size_t i = 0; i < rows.n; i++) {
        const Vector codes = load(codes_of(&rows, i));
        bits[i] = top_bits_i8(bit_or(equal_i8(codes, low), equal_i8(codes, high)));
    }
}
