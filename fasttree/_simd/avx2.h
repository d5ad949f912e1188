/* The vector operations in AVX2, as portable.h specifies them. A function attribute enables the instructions,
   never a compiler flag, so that the rest of the module runs on any x86 CPU. */
#include <immintrin.h>

#define IS_VECTORIZED 1
#if defined(_MSC_VER) && !defined(__clang__)
#include <intrin.h>
#define KERNEL static
#define INLINE static __forceinline
#else
#define KERNEL static __attribute__((target("avx2,popcnt")))
#define INLINE KERNEL inline __attribute__((always_inline))
#endif

typedef __m256i Vector;

/* These casts only reinterpret the bits, and cost nothing. */
#define F32(intrinsic, a, b) _mm256_castps_si256(intrinsic(_mm256_castsi256_ps(a), _mm256_castsi256_ps(b)))
#define EVEN_PS(a, b) _mm256_shuffle_ps(a, b, 0x88)
#define ODD_PS(a, b) _mm256_shuffle_ps(a, b, 0xDD)

#define count_bits _mm_popcnt_u32
#define load(source) _mm256_loadu_si256((const __m256i *)(source))
#define store(target, a) _mm256_storeu_si256((__m256i *)(target), a)

#define splat_i8 _mm256_set1_epi8
#define splat_i32 _mm256_set1_epi32
#define splat_f32(value) _mm256_castps_si256(_mm256_set1_ps(value))
#define widen_i32(bytes) _mm256_cvtepi8_epi32(_mm_loadl_epi64((const __m128i *)(bytes)))
#define widen_u32(bytes) _mm256_cvtepu8_epi32(_mm_loadl_epi64((const __m128i *)(bytes)))
#define sqrt_f32(a) _mm256_castps_si256(_mm256_sqrt_ps(_mm256_castsi256_ps(a)))
#define even_lanes(a, b) F32(EVEN_PS, a, b)
#define odd_lanes(a, b) F32(ODD_PS, a, b)
#define to_f32(a) _mm256_castps_si256(_mm256_cvtepi32_ps(a))

#define bit_and _mm256_and_si256
#define bit_or _mm256_or_si256
#define bit_clear(a, b) _mm256_andnot_si256(b, a)
#define blend(mask, yes, no) _mm256_blendv_epi8(no, yes, mask)
#define shift_left_i32 _mm256_sllv_epi32
#define shift_up_i32 _mm256_slli_epi32
#define shift_down_i32 _mm256_srli_epi32
#define top_bits_i8(a) ((uint32_t)_mm256_movemask_epi8(a))
#define top_bits_i32(a) ((unsigned)_mm256_movemask_ps(_mm256_castsi256_ps(a)))

#define equal_i8 _mm256_cmpeq_epi8
#define min_u8 _mm256_min_epu8
#define max_u8 _mm256_max_epu8
#define greater_i8 _mm256_cmpgt_epi8
#define greater_i32 _mm256_cmpgt_epi32
#define sub_i8 _mm256_sub_epi8
#define sub_i32 _mm256_sub_epi32
#define add_i32 _mm256_add_epi32
#define equal_i32 _mm256_cmpeq_epi32
#define min_i32 _mm256_min_epi32
#define max_i32 _mm256_max_epi32

#define add_f32(a, b) F32(_mm256_add_ps, a, b)
#define sub_f32(a, b) F32(_mm256_sub_ps, a, b)
#define mul_f32(a, b) F32(_mm256_mul_ps, a, b)
#define div_f32(a, b) F32(_mm256_div_ps, a, b)

/* A table gives the count of each half byte. Multiplying by 0x01010101 adds a lane's bytes in its top one. */
INLINE Vector count_bits_i32(Vector a) {
    Vector table = _mm256_broadcastsi128_si256(_mm_setr_epi8(0, 1, 1, 2, 1, 2, 2, 3, 1, 2, 2, 3, 2, 3, 3, 4));
    Vector low = _mm256_shuffle_epi8(table, bit_and(a, _mm256_set1_epi8(15)));
    Vector high = _mm256_shuffle_epi8(table, bit_and(_mm256_srli_epi16(a, 4), _mm256_set1_epi8(15)));
    return _mm256_srli_epi32(_mm256_mullo_epi32(add_i32(low, high), splat_i32(0x01010101)), 24);
}

/* Broadcasts and blends beat the gather instruction by a quarter on Zen 3. */
INLINE Vector gather(const uint32_t *table, const uint32_t *indices) {
    Vector one[8];
    for (int i = 0; i < 8; i++) one[i] = splat_i32((int)table[indices[i] & ROW_MASK]);
    for (int i = 0; i < 8; i += 2) one[i] = _mm256_blend_epi32(one[i], one[i + 1], 0xAA);
    for (int i = 0; i < 8; i += 4) one[i] = _mm256_blend_epi32(one[i], one[i + 2], 0xCC);
    return _mm256_blend_epi32(one[0], one[4], 0xF0);
}

/* A shuffle stays within each 128 bits, so the words go in as 0 1 4 5 and 2 3 6 7 to come out in order. */
INLINE void gather_halves(const uint64_t *table, const uint32_t *indices, Vector *low, Vector *high) {
    long long words[8];
    for (int i = 0; i < 8; i++) words[i] = (long long)table[(indices[i] & ROW_MASK) / 32];
    Vector first = _mm256_setr_epi64x(words[0], words[1], words[4], words[5]);
    Vector second = _mm256_setr_epi64x(words[2], words[3], words[6], words[7]);
    *low = even_lanes(first, second);
    *high = odd_lanes(first, second);
}

INLINE int count_true_i32(const Vector masks[4]) {
    Vector first = _mm256_packs_epi32(masks[0], masks[1]), second = _mm256_packs_epi32(masks[2], masks[3]);
    return count_bits(top_bits_i8(_mm256_packs_epi16(first, second)));
}

/* For each eight bits, these list the lanes whose bit is set. The bytes go on to list the other lanes. */
static uint32_t lane_order[256][8];
static uint8_t byte_order[256][16];

static void prepare_operations(void) {
    for (int bits = 0; bits < 256; bits++)
        for (uint8_t lane = 0, n = 0; lane < 8; lane++)
            if (bits >> lane & 1) {
                lane_order[bits][n] = byte_order[bits][n] = byte_order[bits ^ 255][8 + n] = lane;
                n++;
            }
}

INLINE void compress_i32(Vector a, unsigned bits, uint32_t *left, uint32_t *right) {
    store(left, _mm256_permutevar8x32_epi32(a, load(lane_order[bits])));
    store(right, _mm256_permutevar8x32_epi32(a, load(lane_order[bits ^ 255])));
}

INLINE void compress_bytes(const uint8_t *bytes, unsigned bits, uint8_t *left, uint8_t *right) {
    __m128i order = _mm_loadu_si128((const __m128i *)byte_order[bits]);
    __m128i both = _mm_shuffle_epi8(_mm_loadl_epi64((const __m128i *)bytes), order);
    _mm_storel_epi64((__m128i *)left, both);
    _mm_storeh_pi((__m64 *)right, _mm_castsi128_ps(both));
}
