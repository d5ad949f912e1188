/* The vector operations in NEON, as portable.h specifies them. A vector is two 128-bit registers. Only the
   standard intrinsics are used, since MSVC has no operators, casts or initialisers for their types. */
#include <arm_neon.h>

#define IS_VECTORIZED 1
#define KERNEL static
#ifdef _MSC_VER
#define INLINE static __forceinline
#else
#define INLINE static inline __attribute__((always_inline))
#endif

typedef struct {
    uint32x4_t low, high;
} Vector;

INLINE Vector join(uint32x4_t low, uint32x4_t high) { return (Vector){low, high}; }
INLINE Vector twice(uint32x4_t half) { return join(half, half); }

/* These cast a register to and from another type of lane. They keep the bits, and cost nothing. */
#define AS(type, half) vreinterpretq_##type##_u32(half)
#define FROM(type, half) vreinterpretq_u32_##type(half)
#define vreinterpretq_u32_u32(half) (half)

/* Defines an operation as one intrinsic on each half, from lanes of `type` to lanes of `result`. */
#define BINARY(name, intrinsic, type, result)                                     \
    INLINE Vector name(Vector a, Vector b) {                                      \
        return join(FROM(result, intrinsic(AS(type, a.low), AS(type, b.low))),    \
                    FROM(result, intrinsic(AS(type, a.high), AS(type, b.high)))); \
    }

INLINE int count_bits(uint32_t bits) { return vaddv_u8(vcnt_u8(vcreate_u8(bits))); }

/* Memory is read and written as bytes, which need no alignment and may alias any type. */
INLINE Vector load(const void *source) {
    const uint8_t *bytes = source;
    return join(FROM(u8, vld1q_u8(bytes)), FROM(u8, vld1q_u8(bytes + 16)));
}

INLINE void store(void *target, Vector a) {
    uint8_t *bytes = target;
    vst1q_u8(bytes, AS(u8, a.low));
    vst1q_u8(bytes + 16, AS(u8, a.high));
}

INLINE Vector splat_i8(int8_t value) { return twice(FROM(s8, vdupq_n_s8(value))); }
INLINE Vector splat_i32(int32_t value) { return twice(FROM(s32, vdupq_n_s32(value))); }
INLINE Vector splat_f32(float value) { return twice(FROM(f32, vdupq_n_f32(value))); }

INLINE Vector widen_i32(const int8_t *bytes) {
    int16x8_t shorts = vmovl_s8(vld1_s8(bytes));
    return join(FROM(s32, vmovl_s16(vget_low_s16(shorts))), FROM(s32, vmovl_high_s16(shorts)));
}

INLINE Vector widen_u32(const uint8_t *bytes) {
    uint16x8_t shorts = vmovl_u8(vld1_u8(bytes));
    return join(vmovl_u16(vget_low_u16(shorts)), vmovl_high_u16(shorts));
}

INLINE Vector sqrt_f32(Vector a) {
    return join(FROM(f32, vsqrtq_f32(AS(f32, a.low))), FROM(f32, vsqrtq_f32(AS(f32, a.high))));
}

BINARY(even_lanes, vuzp1q_u32, u32, u32)
BINARY(odd_lanes, vuzp2q_u32, u32, u32)

INLINE Vector to_f32(Vector a) {
    return join(FROM(f32, vcvtq_f32_s32(AS(s32, a.low))), FROM(f32, vcvtq_f32_s32(AS(s32, a.high))));
}

BINARY(bit_and, vandq_u32, u32, u32)
BINARY(bit_or, vorrq_u32, u32, u32)
BINARY(bit_clear, vbicq_u32, u32, u32)
BINARY(shift_left_i32, vshlq_s32, s32, s32)

#define shift_up_i32(a, places) shift_left_i32(a, splat_i32(places))
INLINE Vector shift_down_i32(Vector a, int places) {
    return join(vshlq_u32(a.low, vdupq_n_s32(-places)), vshlq_u32(a.high, vdupq_n_s32(-places)));
}

INLINE Vector blend(Vector mask, Vector a, Vector b) {
    return join(vbslq_u32(mask.low, a.low, b.low), vbslq_u32(mask.high, a.high, b.high));
}

/* The instruction counts each byte's bits, and two widening additions of neighbours sum a lane's bytes. */
INLINE uint32x4_t count_bits_in_half(uint32x4_t a) { return vpaddlq_u16(vpaddlq_u8(vcntq_u8(AS(u8, a)))); }
INLINE Vector count_bits_i32(Vector a) { return join(count_bits_in_half(a.low), count_bits_in_half(a.high)); }

BINARY(equal_i8, vceqq_u8, u8, u8)
BINARY(min_u8, vminq_u8, u8, u8)
BINARY(max_u8, vmaxq_u8, u8, u8)
BINARY(greater_i8, vcgtq_s8, s8, u8)
BINARY(greater_i32, vcgtq_s32, s32, u32)
BINARY(sub_i8, vsubq_u8, u8, u8)
BINARY(sub_i32, vsubq_u32, u32, u32)
BINARY(add_i32, vaddq_u32, u32, u32)
BINARY(equal_i32, vceqq_u32, u32, u32)
BINARY(min_i32, vminq_s32, s32, s32)
BINARY(max_i32, vmaxq_s32, s32, s32)

BINARY(add_f32, vaddq_f32, f32, f32)
BINARY(sub_f32, vsubq_f32, f32, f32)
BINARY(mul_f32, vmulq_f32, f32, f32)
BINARY(div_f32, vdivq_f32, f32, f32)

/* NEON has no gather instruction, so each lane is loaded by itself. */
INLINE uint32x4_t gather_four(const uint32_t *table, const uint32_t *indices) {
    uint32x4_t lanes = vld1q_dup_u32(table + (indices[0] & ROW_MASK));
    lanes = vld1q_lane_u32(table + (indices[1] & ROW_MASK), lanes, 1);
    lanes = vld1q_lane_u32(table + (indices[2] & ROW_MASK), lanes, 2);
    return vld1q_lane_u32(table + (indices[3] & ROW_MASK), lanes, 3);
}

INLINE Vector gather(const uint32_t *table, const uint32_t *indices) {
    return join(gather_four(table, indices), gather_four(table, indices + 4));
}

INLINE uint32x4_t gather_two_words(const uint64_t *table, const uint32_t *indices) {
    uint64x1_t first = vld1_u64(table + (indices[0] & ROW_MASK) / 32);
    return FROM(u64, vcombine_u64(first, vld1_u64(table + (indices[1] & ROW_MASK) / 32)));
}

/* The words' low halves are the even lanes, which `vuzp1q` takes, and their high halves are the odd ones. */
INLINE void gather_halves(const uint64_t *table, const uint32_t *indices, Vector *low, Vector *high) {
    uint32x4_t pairs[4];
    for (int i = 0; i < 4; i++) pairs[i] = gather_two_words(table, indices + 2 * i);
    *low = join(vuzp1q_u32(pairs[0], pairs[1]), vuzp1q_u32(pairs[2], pairs[3]));
    *high = join(vuzp2q_u32(pairs[0], pairs[1]), vuzp2q_u32(pairs[2], pairs[3]));
}

/* No instruction collects top bits. So a negative lane i becomes 2^(i % 8), any other lane becomes 0, and
   each eight lanes are summed. Three additions of neighbours do that for 32 bytes. */
INLINE uint32_t top_bits_i8(Vector a) {
    uint8x16_t powers = vreinterpretq_u8_u64(vdupq_n_u64(0x8040201008040201));
    uint8x16_t low = vandq_u8(vcltzq_s8(AS(s8, a.low)), powers);
    uint8x16_t sums = vpaddq_u8(low, vandq_u8(vcltzq_s8(AS(s8, a.high)), powers));
    sums = vpaddq_u8(sums, sums);
    return vgetq_lane_u32(FROM(u8, vpaddq_u8(sums, sums)), 0);
}

/* The top 16 bits of all eight lanes fit in one register. */
INLINE unsigned top_bits_i32(Vector a) {
    static const uint16_t powers[8] = {1, 2, 4, 8, 16, 32, 64, 128};
    int16x8_t tops = vuzp2q_s16(AS(s16, a.low), AS(s16, a.high));
    return vaddvq_u16(vandq_u16(vcltzq_s16(tops), vld1q_u16(powers)));
}

/* A true lane is -1, so the count is minus the sum. */
INLINE int count_true_i32(const Vector masks[4]) {
    Vector sums = add_i32(add_i32(masks[0], masks[1]), add_i32(masks[2], masks[3]));
    return -vaddvq_s32(AS(s32, vaddq_u32(sums.low, sums.high)));
}

/* For each eight bits, `byte_order` lists the lanes whose bit is set. A look-up instruction moves bytes, so
   for 32-bit lanes `lane_order` lists the four bytes of each. */
static uint8_t byte_order[256][8], lane_order[256][32];

static void prepare_operations(void) {
    for (int bits = 0; bits < 256; bits++) {
        for (uint8_t lane = 0, n = 0; lane < 8; lane++)
            if (bits >> lane & 1) byte_order[bits][n++] = lane;
        for (int i = 0; i < 32; i++) lane_order[bits][i] = (uint8_t)(4 * byte_order[bits][i / 4] + i % 4);
    }
}

INLINE Vector select_lanes(Vector a, unsigned bits) {
    uint8x16x2_t bytes;
    bytes.val[0] = AS(u8, a.low);
    bytes.val[1] = AS(u8, a.high);
    return join(FROM(u8, vqtbl2q_u8(bytes, vld1q_u8(lane_order[bits]))),
                FROM(u8, vqtbl2q_u8(bytes, vld1q_u8(lane_order[bits] + 16))));
}

INLINE void compress_i32(Vector a, unsigned bits, uint32_t *left, uint32_t *right) {
    store(left, select_lanes(a, bits));
    store(right, select_lanes(a, bits ^ 255));
}

INLINE void compress_bytes(const uint8_t *bytes, unsigned bits, uint8_t *left, uint8_t *right) {
    uint8x8_t eight = vld1_u8(bytes);
    vst1_u8(left, vtbl1_u8(eight, vld1_u8(byte_order[bits])));
    vst1_u8(right, vtbl1_u8(eight, vld1_u8(byte_order[bits ^ 255])));
}
