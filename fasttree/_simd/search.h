/* Passes over one column of a node. */

/* Counts the rows whose id is at least `boundary` in each block of sorted indices. */
KERNEL void count_blocks(const uint32_t *indices, size_t n_blocks, uint32_t boundary, int32_t *counts) {
    const int32_t last_id = (int32_t)boundary - 1;
    const Vector mask = splat_i32(ROW_MASK), last = splat_i32(last_id);
    for (size_t block = 0; block < n_blocks; block++, indices += BLOCK_ROWS) {
        Vector above[4];
        int32_t count = 0;
        if (IS_VECTORIZED) {
            for (int i = 0; i < 4; i++) above[i] = greater_i32(bit_and(load(indices + 8 * i), mask), last);
            count = count_true_i32(above);
        } else { /* This is three times as fast as emulated lanes. */
            for (int i = 0; i < BLOCK_ROWS; i++) count += (int32_t)(indices[i] & ROW_MASK) > last_id;
        }
        counts[block] = count;
    }
}

/* Lists the rows whose codes lie from `first` to `last`, and returns their number. It may read 32 codes too
   many, and write one row too many. Subtracting `first` and 128 puts the wanted codes at the bottom of the
   signed bytes. */
KERNEL size_t find_codes(const uint8_t *codes, size_t n, int first, int last, int32_t *rows) {
    const Vector offset = splat_i8((int8_t)(first - 128)), highest = splat_i8((int8_t)(last - first - 128));
    size_t n_found = 0;
    for (size_t start = 0; start < n; start += 32) {
        uint32_t found = ~top_bits_i8(greater_i8(sub_i8(load(codes + start), offset), highest));
        if (n - start < 32) found &= (1u << (n - start)) - 1;
        for (int i = 0; i < 2; i++) { /* There are seldom more than two, and those cost no branch. */
            rows[n_found] = (int32_t)start + ft_lowest_bit(found | 1ull << 32);
            n_found += found != 0;
            found &= found - 1;
        }
        for (; found; found &= found - 1) rows[n_found++] = (int32_t)start + ft_lowest_bit(found);
    }
    return n_found;
}

/* Sums the values, `stride` apart, of the rows whose code is below `limit` or is `also`. Without values it
   counts those rows. The compiler vectorises these loops, and that of the next kernel. */
KERNEL int64_t sum_below(const uint8_t *codes, size_t n, int limit, int also, const int64_t *values,
                         size_t stride) {
    enum { RUN = 224 }; /* This is the most whole vectors of rows that a byte can count. */
    const uint8_t last = (uint8_t)(limit - 1), has_last = limit > 0;
    const uint8_t other = (uint8_t)also, has_other = also >= 0;
    int64_t sum = 0;
    for (size_t start = 0; start < n; start += RUN) {
        const size_t size = n - start < RUN ? n - start : RUN;
        uint8_t is_wanted[RUN], count = 0;
        for (size_t i = 0; i < size; i++) {
            const uint8_t code = codes[start + i];
            count += is_wanted[i] = ((code <= last) & has_last) | ((code == other) & has_other);
        }
        if (!values) sum += count;
        else if (stride == 1)
            for (size_t i = 0; i < size; i++) sum += values[start + i] & -(int64_t)is_wanted[i];
        else
            for (size_t i = 0; i < size; i++) sum += values[(start + i) * stride] & -(int64_t)is_wanted[i];
    }
    return sum;
}

/* Returns the lowest code from `start` up, or with `direction` -1 the highest from it down. If there is none,
   the distances wrap around, and the result lies outside 0 to 255. */
KERNEL int next_code(const uint8_t *codes, size_t n, int start, int direction) {
    const uint8_t flip = direction < 0 ? 255 : 0, first = (uint8_t)start ^ flip;
    uint8_t nearest = 255;
    if (start < 0 || start > 255) return start;
    for (size_t i = 0; i < n; i++) {
        const uint8_t distance = (uint8_t)((codes[i] ^ flip) - first);
        nearest = distance < nearest ? distance : nearest;
    }
    return start + direction * nearest;
}

/* Writes whole weights as integers, adds them and their squares to the first two `sums`, and sets their bits
   in the third. */
KERNEL void copy_counts(const double *weights, size_t n, int64_t *counts, int64_t *sums) {
    uint32_t total = 0, bits = 0;
    uint64_t squares = 0;
    for (size_t i = 0; i < n; i++) {
        const uint32_t count = (uint32_t)(int32_t)weights[i];
        counts[i] = count, total += count, squares += (uint64_t)count * count, bits |= count;
    }
    sums[0] += total, sums[1] += (int64_t)squares, sums[2] |= bits;
}
