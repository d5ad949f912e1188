/* The loops that give a table its codes. All but `transpose` are plain C, for the compiler to vectorise. */

enum { BITS_OF_ONE = 0x3F800000 }; /* This is 1 as a float32. */

/* Tags each cell by the low byte of its `whole_key` (see encoding.pxd), and widens the range of the keys.
   Returns whether all the cells were whole numbers. */
KERNEL int tag_whole(const float *cells, size_t n, int32_t *range, uint8_t *tags) {
    int32_t low = range[0], high = range[1], has_other = 0;
    for (size_t i = 0; i < n; i++) {
        const union { float value; int32_t key; } moved = {fabsf(cells[i] + WHOLE_OFFSET)};
        has_other |= moved.value - WHOLE_OFFSET != cells[i];
        low = moved.key < low ? moved.key : low, high = moved.key > high ? moved.key : high;
        tags[i] = (uint8_t)moved.key;
    }
    range[0] = low, range[1] = high;
    return !has_other;
}

/* Finds each value's cell, and returns whether any is NaN. Each step is monotone, so a greater value never
   has a lower cell. The bits of a float32 rise evenly from 1 to 2, and then with its logarithm. */
KERNEL int find_cells(const Grid *shared, const double *values, size_t n, uint16_t *cells) {
    const Grid grid = *shared;
    int32_t has_missing = 0;
    for (size_t i = 0; i < n; i++) {
        const float distance = (float)(values[i] - grid.pivot);
        const union { float value; int32_t bits; } stretched = {fabsf(distance) * grid.scale + 1};
        const int32_t steps = ((stretched.bits & INT32_MAX) - BITS_OF_ONE) >> grid.shift;
        const int32_t is_missing = distance != distance;
        const int32_t cell = HALF_GRID + ((steps < HALF_GRID ? steps : HALF_GRID - 1) ^ -(distance < 0));
        cells[i] = (uint16_t)(cell + is_missing);
        has_missing |= is_missing;
    }
    return has_missing;
}

KERNEL void look_up(const uint8_t *table, const uint16_t *cells, size_t n, uint8_t *codes) {
    size_t i = 0;
    for (; i + 8 <= n; i += 8)
        for (size_t j = 0; j < 8; j++) codes[i + j] = table[cells[i + j]];
    for (; i < n; i++) codes[i] = table[cells[i]];
}

/* In each pair of words `gap` apart, the first swaps its bytes outside `mask` for the second's inside. */
INLINE void swap_bytes(Vector *words, int gap, int32_t mask) {
    for (int i = 0; i < LANES; i++)
        if (!(i & gap)) {
            const Vector low = words[i], high = words[i + gap], kept = splat_i32(mask);
            words[i] = bit_or(bit_and(low, kept), shift_up_i32(bit_and(high, kept), 8 * gap));
            words[i + gap] = bit_or(shift_down_i32(bit_clear(low, kept), 8 * gap), bit_clear(high, kept));
        }
}

/* Copies the codes of eight columns into rows that lie `stride` apart, from `start` to `stop` or up to 31
   further. Each 4 x 4 bytes are transposed by swapping their off-diagonal quarters, and then those of each
   quarter. */
KERNEL void transpose(const uint8_t *const *columns, size_t start, size_t stop, uint8_t *target,
                      size_t stride) {
    for (size_t row = start; row < stop; row += 32) {
        Vector words[LANES];
        uint32_t fours[LANES][8];
        for (int lane = 0; lane < LANES; lane++) words[lane] = load(columns[lane] + row);
        swap_bytes(words, 2, 0x0000FFFF);
        swap_bytes(words, 1, 0x00FF00FF);
        for (int lane = 0; lane < LANES; lane++) store(fours[lane], words[lane]);
        for (size_t i = 0; i < 8; i++)
            for (size_t j = 0; j < 4; j++) {
                const uint64_t codes = fours[j][i] | (uint64_t)fours[4 + j][i] << 32;
                memcpy(target + (row + 4 * i + j) * stride, &codes, LANES);
            }
    }
}
