/* The vector operations in plain C99. This file also specifies them for the other instruction sets.

   A vector is 256 bits, and an operation's suffix says which lanes it sees in them. Integers wrap around. A
   comparison gives a mask, whose lanes have all their bits set or none. Memory need not be aligned. */
#define IS_VECTORIZED 0
#define KERNEL static
#define INLINE static inline

typedef union {
    int8_t i8[32];
    uint8_t u8[32];
    int32_t i32[8];
    uint32_t u32[8];
    float f32[8];
} Vector;

/* Defines an operation by the value of lane i of its result. */
#define LANEWISE(signature, view, value)                                                           \
    INLINE Vector signature {                                                                      \
        Vector result;                                                                             \
        for (size_t i = 0; i < sizeof result / sizeof result.view[0]; i++) result.view[i] = value; \
        return result;                                                                             \
    }

INLINE void prepare_operations(void) {}
INLINE int count_bits(uint32_t bits) { return bits ? (int)(bits & 1) + count_bits(bits >> 1) : 0; }

INLINE Vector load(const void *source) {
    Vector result;
    memcpy(&result, source, sizeof result);
    return result;
}

INLINE void store(void *target, Vector a) { memcpy(target, &a, sizeof a); }

LANEWISE(splat_i8(int8_t value), i8, value)
LANEWISE(splat_i32(int32_t value), i32, value)
LANEWISE(splat_f32(float value), f32, value)
LANEWISE(widen_i32(const int8_t *bytes), i32, bytes[i])
LANEWISE(widen_u32(const uint8_t *bytes), u32, bytes[i])
LANEWISE(sqrt_f32(Vector a), f32, sqrtf(a.f32[i]))
LANEWISE(to_f32(Vector a), f32, (float)a.i32[i])

LANEWISE(bit_and(Vector a, Vector b), u32, a.u32[i] & b.u32[i])
LANEWISE(bit_or(Vector a, Vector b), u32, a.u32[i] | b.u32[i])
LANEWISE(bit_clear(Vector a, Vector b), u32, a.u32[i] & ~b.u32[i])
LANEWISE(blend(Vector mask, Vector a, Vector b), u32, (mask.u32[i] & a.u32[i]) | (~mask.u32[i] & b.u32[i]))
LANEWISE(shift_left_i32(Vector a, Vector places), u32, a.u32[i] << places.u32[i])
LANEWISE(shift_up_i32(Vector a, int places), u32, a.u32[i] << places)
LANEWISE(shift_down_i32(Vector a, int places), u32, a.u32[i] >> places)
LANEWISE(count_bits_i32(Vector a), i32, count_bits(a.u32[i]))

LANEWISE(equal_i8(Vector a, Vector b), i8, -(a.i8[i] == b.i8[i]))
LANEWISE(min_u8(Vector a, Vector b), u8, a.u8[i] < b.u8[i] ? a.u8[i] : b.u8[i])
LANEWISE(max_u8(Vector a, Vector b), u8, a.u8[i] > b.u8[i] ? a.u8[i] : b.u8[i])
LANEWISE(greater_i8(Vector a, Vector b), i8, -(a.i8[i] > b.i8[i]))
LANEWISE(greater_i32(Vector a, Vector b), i32, -(a.i32[i] > b.i32[i]))
LANEWISE(sub_i8(Vector a, Vector b), i8, (int8_t)(a.i8[i] - b.i8[i]))
LANEWISE(sub_i32(Vector a, Vector b), u32, a.u32[i] - b.u32[i])
LANEWISE(add_i32(Vector a, Vector b), u32, a.u32[i] + b.u32[i])
LANEWISE(equal_i32(Vector a, Vector b), i32, -(a.i32[i] == b.i32[i]))
LANEWISE(min_i32(Vector a, Vector b), i32, a.i32[i] < b.i32[i] ? a.i32[i] : b.i32[i])
LANEWISE(max_i32(Vector a, Vector b), i32, a.i32[i] > b.i32[i] ? a.i32[i] : b.i32[i])

LANEWISE(add_f32(Vector a, Vector b), f32, a.f32[i] + b.f32[i])
LANEWISE(sub_f32(Vector a, Vector b), f32, a.f32[i] - b.f32[i])
LANEWISE(mul_f32(Vector a, Vector b), f32, a.f32[i] * b.f32[i])
LANEWISE(div_f32(Vector a, Vector b), f32, a.f32[i] / b.f32[i])

/* Each half of the result has two lanes from that half of `a`, and then two from that of `b`. */
LANEWISE(even_lanes(Vector a, Vector b), u32, (i & 2 ? b : a).u32[(i & 4) + 2 * (i & 1)])
LANEWISE(odd_lanes(Vector a, Vector b), u32, (i & 2 ? b : a).u32[(i & 4) + 2 * (i & 1) + 1])

/* These look up the rows of eight sorted indices. The second reads the halves of one word for 32 rows. */
LANEWISE(gather(const uint32_t *table, const uint32_t *indices), u32, table[indices[i] & ROW_MASK])

INLINE void gather_halves(const uint64_t *table, const uint32_t *indices, Vector *low, Vector *high) {
    for (int i = 0; i < 8; i++) low->u32[i] = (uint32_t)table[(indices[i] & ROW_MASK) / 32];
    for (int i = 0; i < 8; i++) high->u32[i] = (uint32_t)(table[(indices[i] & ROW_MASK) / 32] >> 32);
}

/* Bit i of these results is the top bit of lane i. */
INLINE uint32_t top_bits_i8(Vector a) {
    uint32_t bits = 0;
    for (int i = 0; i < 32; i++) bits |= (uint32_t)(a.i8[i] < 0) << i;
    return bits;
}

INLINE unsigned top_bits_i32(Vector a) {
    unsigned bits = 0;
    for (int i = 0; i < 8; i++) bits |= a.u32[i] >> 31 << i;
    return bits;
}

INLINE int count_true_i32(const Vector masks[4]) {
    int count = 0;
    for (int i = 0; i < 32; i++) count -= masks[i / 8].i32[i % 8];
    return count;
}

/* These write the lanes whose bit is set to `left` and the others to `right`, in order. They may overwrite
   eight places in each, and `left` may overlap the source if it does not come after it. */
INLINE void compress_i32(Vector a, unsigned bits, uint32_t *left, uint32_t *right) {
    for (int i = 0; i < 8; i++) memcpy(bits >> i & 1 ? left++ : right++, &a.u32[i], sizeof *left);
}

INLINE void compress_bytes(const uint8_t *bytes, unsigned bits, uint8_t *left, uint8_t *right) {
    for (int i = 0; i < 8; i++) *(bits >> i & 1 ? left++ : right++) = bytes[i];
}
