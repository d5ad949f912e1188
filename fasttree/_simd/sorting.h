/* Sorts the keys in each of eight lanes at once, with Batcher's odd-even merge sort.

   A sorting network has no branch on the data. Blocks of eight vectors are sorted in registers. The same
   network then runs over the blocks, with a merge of two blocks in place of each comparison of two keys. */

enum { BLOCK = 8, MAX_BLOCKS = 32, MAX_BLOCK_MERGES = 191 };

/* For each number of blocks, these list the pairs to merge. A pair of zeros ends the list. */
static uint8_t block_merges[MAX_BLOCKS + 1][MAX_BLOCK_MERGES + 1][2];

static void prepare_sorting(void) {
    for (int n = 0; n <= MAX_BLOCKS; n++) {
        uint8_t (*pair)[2] = block_merges[n];
        for (int run = 1; run < n; run *= 2)
            for (int gap = run; gap > 0; gap /= 2)
                for (int start = gap % run; start + gap < n; start += 2 * gap)
                    for (int i = start; i < start + gap && i + gap < n; i++)
                        if (i / (2 * run) == (i + gap) / (2 * run)) {
                            (*pair)[0] = (uint8_t)i, (*pair)[1] = (uint8_t)(i + gap);
                            pair++;
                        }
    }
}

INLINE void put_in_order(Vector *low, Vector *high) {
    const Vector least = min_i32(*low, *high);
    *high = max_i32(*low, *high);
    *low = least;
}

/* Each of these merges two sorted runs whose keys lie `step` apart: first the even places, then the odd ones,
   and then the neighbours. */
INLINE void merge_twos(Vector *keys, int step) {
    put_in_order(keys, keys + 2 * step);
    put_in_order(keys + step, keys + 3 * step);
    put_in_order(keys + step, keys + 2 * step);
}

INLINE void merge_fours(Vector *keys, int step) {
    merge_twos(keys, 2 * step);
    merge_twos(keys + step, 2 * step);
    for (int i = 1; i < 7; i += 2) put_in_order(keys + i * step, keys + (i + 1) * step);
}

INLINE void merge_blocks(int32_t (*low)[LANES], int32_t (*high)[LANES]) {
    Vector keys[2 * BLOCK];
    for (int odd = 0; odd < 2; odd++) {
        for (int i = odd; i < BLOCK; i += 2) keys[i] = load(low[i]), keys[BLOCK + i] = load(high[i]);
        merge_fours(keys + odd, 2);
    }
    for (int i = 1; i < 15; i += 2) put_in_order(keys + i, keys + i + 1);
    for (int i = 0; i < BLOCK; i++) store(low[i], keys[i]), store(high[i], keys[BLOCK + i]);
}

INLINE void sort_block(int32_t (*block)[LANES]) {
    Vector keys[BLOCK];
    for (int i = 0; i < BLOCK; i++) keys[i] = load(block[i]);
    for (int i = 0; i < BLOCK; i += 2) put_in_order(keys + i, keys + i + 1);
    merge_twos(keys, 1);
    merge_twos(keys + 4, 1);
    merge_fours(keys, 1);
    for (int i = 0; i < BLOCK; i++) store(block[i], keys[i]);
}

/* Sorts n <= MAX_PACKED_ROWS vectors of keys, and overwrites the next BLOCK vectors with INT32_MAX. */
KERNEL void sort_lanes(int32_t *first_key, size_t n) {
    int32_t (*keys)[LANES] = (int32_t (*)[LANES])first_key;
    const size_t n_blocks = (n + BLOCK - 1) / BLOCK;
    for (size_t i = 0; i < BLOCK; i++) store(keys[n + i], splat_i32(INT32_MAX));
    for (size_t i = 0; i < n_blocks; i++) sort_block(keys + BLOCK * i);
    for (uint8_t (*pair)[2] = block_merges[n_blocks]; (*pair)[1]; pair++)
        merge_blocks(keys + BLOCK * (*pair)[0], keys + BLOCK * (*pair)[1]);
}
