/* The steps of a stable partition. Bit i of `left_bits` sends row i left. Each kernel takes eight rows at a
   time and the rest singly; without vectors it takes them all singly, which is faster than emulated lanes. */
#define VECTOR_ROWS(n) (IS_VECTORIZED ? (n) / 8 * 8 : 0)

static const int32_t LANE_NUMBERS[8] = {0, 1, 2, 3, 4, 5, 6, 7};
static const int32_t TO_TOP[8] = {31, 30, 29, 28, 27, 26, 25, 24}; /* This shifts bit i to lane i's top. */
static int8_t bits_below[256][8]; /* For each eight bits, this counts those that are set below each one. */

static void prepare_partition(void) {
    for (int bits = 0; bits < 256; bits++)
        for (int i = 0; i < 7; i++) bits_below[bits][i + 1] = (int8_t)(bits_below[bits][i] + (bits >> i & 1));
}

/* If b earlier rows go left, the new id of row r is b on the left and n_left + r - b on the right. */
INLINE Vector new_ids(Vector rows, Vector before, Vector left_in_top_bit, uint32_t n_left) {
    Vector on_right = sub_i32(add_i32(rows, splat_i32((int32_t)n_left)), before);
    return blend(greater_i32(splat_i32(0), left_in_top_bit), before, on_right);
}

/* Fills in `Renumbering.new_id`. */
KERNEL void number_rows(const uint8_t *left_bits, size_t n, uint32_t n_left, uint32_t *new_id) {
    size_t i = 0;
    uint32_t before = 0;
    for (Vector rows = load(LANE_NUMBERS); i < VECTOR_ROWS(n); i += 8, rows = add_i32(rows, splat_i32(8))) {
        uint8_t lefts = left_bits[i / 8];
        Vector counts = add_i32(widen_i32(bits_below[lefts]), splat_i32((int32_t)before));
        store(new_id + i, new_ids(rows, counts, shift_left_i32(splat_i32(lefts), load(TO_TOP)), n_left));
        before += count_bits(lefts);
    }
    for (; i < n; i++) {
        uint32_t is_left = left_bits[i / 8] >> (i % 8) & 1; /* A mask is used, as a branch would be random. */
        new_id[i] = before + ((n_left + (uint32_t)i - 2 * before) & (is_left - 1));
        before += is_left;
    }
}

/* Partitions `rows` in place, with room for as many in `spare`. */
KERNEL void partition_rows(uint32_t *rows, size_t n, const uint8_t *left_bits, uint32_t *spare) {
    size_t i = 0, n_left = 0;
    for (; i < VECTOR_ROWS(n); i += 8) {
        unsigned lefts = left_bits[i / 8];
        compress_i32(load(rows + i), lefts, rows + n_left, spare + (i - n_left));
        n_left += count_bits(lefts);
    }
    for (; i < n; i++) {
        rows[n_left] = spare[i - n_left] = rows[i];
        n_left += left_bits[i / 8] >> (i % 8) & 1;
    }
    memcpy(rows + n_left, spare, (n - n_left) * sizeof *rows);
}

/* Shifting row r's word of `ranks` left by 31 - r % 32 puts r's bit on top and drops those of later rows.
   The bits under the top one are then the word's earlier rows that go left. */
INLINE Vector ids_from_ranks(const uint64_t *ranks, const uint32_t *indices, uint32_t n_left) {
    Vector bits, before, rows = bit_and(load(indices), splat_i32(ROW_MASK));
    gather_halves(ranks, indices, &bits, &before);
    bits = shift_left_i32(bits, bit_clear(splat_i32(31), rows));
    return new_ids(rows, add_i32(before, count_bits_i32(bit_and(bits, splat_i32(ROW_MASK)))), bits, n_left);
}

/* An index is a new value on its side if it, or any index since that side's last, was a new value. So a bit
   of `is_new` in a lane of the other side must move up to this side's next lane, and an addition does that.
   The lanes of the other side are runs of ones in `others`; adding any bit to a run carries a one into the
   lane above the run. A carry out of the eighth lane is kept for the next eight indices. */
INLINE unsigned inherit_new_values(unsigned is_new, unsigned others, unsigned *carry) {
    unsigned sum = (is_new & others) + others + *carry;
    *carry = sum >> 8;
    return sum & (others ^ 255);
}

/* Partitions and renumbers sorted indices, each side from 0, and returns how many go left. `left` may be
   `indices` itself. Either output may be overwritten up to 8 places past its end, though never past n. */
KERNEL size_t partition_indices(const uint32_t *indices, size_t n, const Renumbering *renumbering,
                                uint32_t *left, uint32_t *right) {
    const uint32_t *new_id = renumbering->new_id, *first_left = left, first_right_id = renumbering->n_left;
    const uint64_t *ranks = renumbering->ranks;
    const Vector boundary = splat_i32((int32_t)first_right_id), row_mask = splat_i32(ROW_MASK);
    unsigned left_carry = 1, right_carry = 1; /* Has the value changed since the side's last index? */
    for (size_t remaining = VECTOR_ROWS(n) / 8; remaining > 0;) {
        Vector ids[32]; /* A batch is looked up first, so that its cache misses overlap. */
        const size_t size = remaining < 32 ? remaining : 32;
        if (ranks)
            for (size_t i = 0; i < size; i++) ids[i] = ids_from_ranks(ranks, indices + 8 * i, first_right_id);
        else
            for (size_t i = 0; i < size; i++) ids[i] = gather(new_id, indices + 8 * i);
        for (size_t i = 0; i < size; i++) {
            Vector is_left = greater_i32(boundary, ids[i]), flags = splat_i32(-1);
            unsigned is_new = top_bits_i32(load(indices + 8 * i)), lefts = top_bits_i32(is_left);
            unsigned inherited = inherit_new_values(is_new, lefts ^ 255, &left_carry) |
                                 inherit_new_values(is_new, lefts, &right_carry);
            if (is_new != 255) flags = shift_left_i32(splat_i32((int32_t)(is_new | inherited)), load(TO_TOP));
            Vector side_ids = sub_i32(ids[i], bit_clear(boundary, is_left));
            compress_i32(bit_or(side_ids, bit_clear(flags, row_mask)), lefts, left, right);
            size_t n_left = count_bits(lefts);
            left += n_left;
            right += 8 - n_left;
        }
        indices += 8 * size;
        remaining -= size;
    }
    uint32_t left_flag = left_carry << 31, right_flag = right_carry << 31;
    size_t n_left = 0;
    for (size_t i = 0; i < n - VECTOR_ROWS(n); i++) { /* Both sides are written, and one of them advances. */
        uint32_t id = new_id[indices[i] & ROW_MASK], is_left = id < first_right_id;
        left_flag |= indices[i] & NEW_VALUE;
        right_flag |= indices[i] & NEW_VALUE;
        left[n_left] = id | left_flag;
        right[i - n_left] = (id - first_right_id) | right_flag;
        left_flag &= is_left - 1;
        right_flag &= 0u - is_left;
        n_left += is_left;
    }
    return (size_t)(left - first_left) + n_left;
}

/* Partitions a dictionary-encoded column, with outputs as for `partition_indices`. */
KERNEL size_t partition_codes(const uint8_t *codes, size_t n, const uint8_t *left_bits, uint8_t *left,
                              uint8_t *right) {
    size_t i = 0, n_left = 0;
    while (i < VECTOR_ROWS(n)) {
        const size_t stop = i + 32 <= n ? i + 32 : VECTOR_ROWS(n);
        uint32_t run = 1;
        if (i + 32 <= n) memcpy(&run, left_bits + i / 8, 4);
        if (run == 0 || run == UINT32_MAX) { /* All 32 rows go one way, as most do in a lopsided split. */
            store(run ? left + n_left : right + (i - n_left), load(codes + i));
            n_left += run & 32;
            i += 32;
            continue;
        }
        for (; i < stop; i += 8) {
            unsigned lefts = left_bits[i / 8];
            compress_bytes(codes + i, lefts, left + n_left, right + (i - n_left));
            n_left += count_bits(lefts);
        }
    }
    for (; i < n; i++) {
        left[n_left] = right[i - n_left] = codes[i];
        n_left += left_bits[i / 8] >> (i % 8) & 1;
    }
    return n_left;
}

/* Does for eight doubles what `compress_i32` does for eight lanes. It may overwrite eight places too. */
INLINE void compress_doubles(const double *source, unsigned bits, double *left, double *right) {
    static const uint8_t doubled[16] = {0, 3, 12, 15, 48, 51, 60, 63, 192, 195, 204, 207, 240, 243, 252, 255};
    const Vector first = load(source), second = load(source + 4);
    const size_t n_left = count_bits(bits & 15);
    compress_i32(first, doubled[bits & 15], (uint32_t *)left, (uint32_t *)right);
    compress_i32(second, doubled[bits >> 4], (uint32_t *)(left + n_left), (uint32_t *)(right + 4 - n_left));
}

/* Does what `partition_rows` does, for weights. */
KERNEL void partition_weights(double *weights, size_t n, const uint8_t *left_bits, double *spare) {
    size_t i = 0, n_left = 0;
    for (; i < VECTOR_ROWS(n); i += 8) {
        compress_doubles(weights + i, left_bits[i / 8], weights + n_left, spare + (i - n_left));
        n_left += count_bits(left_bits[i / 8]);
    }
    for (; i < n; i++) {
        weights[n_left] = spare[i - n_left] = weights[i];
        n_left += left_bits[i / 8] >> (i % 8) & 1;
    }
    memcpy(weights + n_left, spare, (n - n_left) * sizeof *weights);
}

/* Gives a bit to each of the rows that a cut sends left, among eight from `start` on. Those from `n` on are
   not the node's, and go right. */
INLINE unsigned mark_eight(PackedCut *cut, const int32_t *rows, size_t start, size_t n) {
    uint64_t word = 0;
    for (size_t j = 0; j < 8; j++)
        word |= (uint64_t)cut->codes[rows[start + j < n ? start + j : n - 1] * cut->stride] << 8 * j;
    const Vector codes = widen_u32((const uint8_t *)&word);
    const unsigned is_low = top_bits_i32(greater_i32(splat_i32(cut->n_left_codes), codes));
    const unsigned is_missing = top_bits_i32(equal_i32(codes, splat_i32(cut->missing)));
    cut->met_missing |= is_missing != 0;
    return (is_low | (cut->missing_left ? is_missing : 0)) & (n - start < 8 ? (1u << (n - start)) - 1 : 255);
}

INLINE void compress_ids(int32_t *left, int32_t *right, size_t start, size_t n_left, unsigned bits) {
    compress_i32(load(left + start), bits, (uint32_t *)left + n_left, (uint32_t *)right + (start - n_left));
}

/* Moves the rows that a cut sends right out of `left`, and returns how many stay. */
KERNEL int32_t partition_packed(PackedCut *cut, size_t n, int has_weights, PackedRows *left,
                                PackedRows *right) {
    PackedCut own = *cut; /* No store can change a copy. */
    uint8_t left_bits[MAX_PACKED_ROWS / 8 + 1];
    size_t n_left = 0;
    for (size_t i = 0; i < n; i += 8) left_bits[i / 8] = (uint8_t)mark_eight(&own, left->code_rows, i, n);
    for (size_t i = 0; i < n; i += 8) {
        const unsigned lefts = left_bits[i / 8];
        compress_ids(left->rows, right->rows, i, n_left, lefts);
        compress_ids(left->code_rows, right->code_rows, i, n_left, lefts);
        if (has_weights)
            compress_doubles(left->weights + i, lefts, left->weights + n_left, right->weights + (i - n_left));
        n_left += count_bits(lefts);
    }
    cut->met_missing = own.met_missing;
    return (int32_t)n_left;
}
