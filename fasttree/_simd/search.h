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

/* Lists the rows whose codes lie from `first` to `last`, and returns their number. It may read 32 codes too many.
   Subtracting `first` and 128 puts the wanted codes at the bottom of the signed bytes. */
KERNEL size_t find_codes(const uint8_t *codes, size_t n, int first, int last, int32_t *rows) {
    const Vector offset = splat_i8((int8_t)(first - 128)), highest = splat_i8((int8_t)(last - first - 128));
    size_t n_found = 0;
    for (size_t start = 0; start < n; start += 32) {
        uint32_t found = ~top_bits_i8(greater_i8(sub_i8(load(codes + start), offset), highest));
        if (n - start < 32) found &= (1u << (n - start)) - 1;
        for (; found; found &= found - 1) rows[n_found++] = (int32_t)start + ft_lowest_bit(found);
    }
    return n_found;
}
