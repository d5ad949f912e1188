/* The steps that AVX2 speeds up, each beside its portable twin.

   All of it is integer work, so the two paths agree to the bit. An entry is a row id in the low 31
   bits under a top bit that says "my value differs from the entry before me". */
#ifndef FASTTREE_VECTOR_H
#define FASTTREE_VECTOR_H

#include <stddef.h>
#include <stdint.h>

#define FT_ROW 0x7FFFFFFFu
#define FT_DIFFERS 0x80000000u
#define FT_BLOCK 32

#if defined(__x86_64__) || defined(_M_X64)
#define FT_X86 1
#include <immintrin.h>
#if defined(_MSC_VER) && !defined(__clang__)
#include <intrin.h>
#define FT_AVX2
#else
#define FT_AVX2 __attribute__((target("avx2,popcnt")))
#endif

/* For each 8-bit mask, the lanes whose bit is set, in order. */
static uint8_t ft_lanes[256][8];

/* Fills this module's lane table and says whether the CPU and the system can run AVX2. */
static inline int ft_start_vectors(void) {
    for (int mask = 0; mask < 256; mask++)
        for (int lane = 0, n = 0; lane < 8; lane++)
            if (mask >> lane & 1) ft_lanes[mask][n++] = (uint8_t)lane;
#if defined(_MSC_VER) && !defined(__clang__)
    int info[4];
    __cpuid(info, 1);
    if (!(info[2] >> 27 & 1) || (_xgetbv(0) & 6) != 6) return 0;
    __cpuidex(info, 7, 0);
    return info[1] >> 5 & 1;
#else
    return __builtin_cpu_supports("avx2") != 0;
#endif
}

FT_AVX2 static inline __m128i ft_lanes_of(unsigned mask) {
    return _mm_loadl_epi64((const __m128i *)ft_lanes[mask]);
}

FT_AVX2 static inline unsigned ft_top_bits(__m256i lanes) {
    return (unsigned)_mm256_movemask_ps(_mm256_castsi256_ps(lanes));
}

/* n is a multiple of 8. Adding a side's absent lanes to their own bits ripples each bit up to that
   side's next lane; what ripples off the top is the side's carry. */
FT_AVX2 static inline size_t ft_split_entries_avx2(const uint32_t *entries, size_t n, const uint32_t *new_id,
                                                   uint32_t boundary, uint32_t *left, uint32_t *right,
                                                   uint32_t *carry) {
    const __m256i row = _mm256_set1_epi32(FT_ROW), edge = _mm256_set1_epi32((int)boundary);
    const __m256i to_top = _mm256_setr_epi32(31, 30, 29, 28, 27, 26, 25, 24);
    unsigned left_carry = carry[0], right_carry = carry[1];
    size_t n_left = 0;
    for (size_t i = 0; i < n; i += 8) {
        __m256i old = _mm256_loadu_si256((const __m256i *)(entries + i));
        __m256i ids = _mm256_i32gather_epi32((const int *)new_id, _mm256_and_si256(old, row), 4);
        __m256i is_left = _mm256_cmpgt_epi32(edge, ids);
        unsigned differs = ft_top_bits(old), lefts = ft_top_bits(is_left), rights = lefts ^ 255;
        unsigned left_sum = (differs & rights) + rights + left_carry;
        unsigned right_sum = (differs & lefts) + lefts + right_carry;
        left_carry = left_sum >> 8;
        right_carry = right_sum >> 8;
        differs |= (left_sum & lefts) | (right_sum & rights);
        __m256i bits = _mm256_andnot_si256(row, _mm256_sllv_epi32(_mm256_set1_epi32((int)differs), to_top));
        ids = _mm256_or_si256(_mm256_sub_epi32(ids, _mm256_andnot_si256(is_left, edge)), bits);
        _mm256_storeu_si256((__m256i *)(left + n_left),
                            _mm256_permutevar8x32_epi32(ids, _mm256_cvtepu8_epi32(ft_lanes_of(lefts))));
        _mm256_storeu_si256((__m256i *)(right + i - n_left),
                            _mm256_permutevar8x32_epi32(ids, _mm256_cvtepu8_epi32(ft_lanes_of(rights))));
        n_left += (size_t)_mm_popcnt_u32(lefts);
    }
    carry[0] = left_carry;
    carry[1] = right_carry;
    return n_left;
}

FT_AVX2 static inline size_t ft_split_codes_avx2(const uint8_t *codes, size_t n, const uint8_t *left_bits,
                                                 uint8_t *left, uint8_t *right) {
    size_t n_left = 0;
    for (size_t i = 0; i < n; i += 8) {
        __m128i eight = _mm_loadl_epi64((const __m128i *)(codes + i));
        unsigned lefts = left_bits[i / 8];
        _mm_storel_epi64((__m128i *)(left + n_left), _mm_shuffle_epi8(eight, ft_lanes_of(lefts)));
        _mm_storel_epi64((__m128i *)(right + i - n_left), _mm_shuffle_epi8(eight, ft_lanes_of(lefts ^ 255)));
        n_left += (size_t)_mm_popcnt_u32(lefts);
    }
    return n_left;
}

FT_AVX2 static inline void ft_count_blocks_avx2(const uint32_t *entries, size_t n_blocks, uint32_t boundary,
                                                int32_t *counts) {
    const __m256i row = _mm256_set1_epi32(FT_ROW), last = _mm256_set1_epi32((int)boundary - 1);
    for (size_t b = 0; b < n_blocks; b++) {
        const __m256i *block = (const __m256i *)(entries + b * FT_BLOCK);
        __m256i above[4];
        for (int i = 0; i < 4; i++)
            above[i] = _mm256_cmpgt_epi32(_mm256_and_si256(_mm256_loadu_si256(block + i), row), last);
        __m256i bytes = _mm256_packs_epi16(_mm256_packs_epi32(above[0], above[1]),
                                           _mm256_packs_epi32(above[2], above[3]));
        counts[b] = _mm_popcnt_u32((unsigned)_mm256_movemask_epi8(bytes));
    }
}
#else
static inline int ft_start_vectors(void) { return 0; }
#endif

/* Stable two-way partition of entries, renumbered by new_id; ids below boundary go left and the
   others, less boundary, go right. Returns the count on the left. `left` may be `entries` itself,
   and either output may be written up to 8 entries past its end, though never past n. */
static inline size_t ft_split_entries(const uint32_t *entries, size_t n, const uint32_t *new_id,
                                      uint32_t boundary, uint32_t *left, uint32_t *right, int avx2) {
    /* A side's carry: has the value changed since that side's last entry? */
    uint32_t carry[2] = {1, 1};
    size_t i = 0, n_left = 0;
#ifdef FT_X86
    if (avx2 && n >= 8) {
        i = n - n % 8;
        n_left = ft_split_entries_avx2(entries, i, new_id, boundary, left, right, carry);
    }
#endif
    uint32_t left_carry = carry[0] << 31, right_carry = carry[1] << 31;
    for (; i < n; i++) {
        uint32_t id = new_id[entries[i] & FT_ROW], differs = entries[i] & FT_DIFFERS;
        uint32_t is_left = id < boundary;
        left_carry |= differs;
        right_carry |= differs;
        left[n_left] = id | left_carry;
        right[i - n_left] = (id - boundary) | right_carry;
        left_carry &= is_left - 1;
        right_carry &= 0u - is_left;
        n_left += is_left;
    }
    (void)avx2;
    return n_left;
}

/* The same for one byte a row; bit i of left_bits sends row i left. */
static inline size_t ft_split_codes(const uint8_t *codes, size_t n, const uint8_t *left_bits, uint8_t *left,
                                    uint8_t *right, int avx2) {
    size_t i = 0, n_left = 0;
#ifdef FT_X86
    if (avx2 && n >= 8) {
        i = n - n % 8;
        n_left = ft_split_codes_avx2(codes, i, left_bits, left, right);
    }
#endif
    for (; i < n; i++) {
        uint8_t code = codes[i];
        left[n_left] = code;
        right[i - n_left] = code;
        n_left += left_bits[i / 8] >> (i % 8) & 1;
    }
    (void)avx2;
    return n_left;
}

/* For each block of entries, how many have an id of at least `boundary`. */
static inline void ft_count_blocks(const uint32_t *entries, size_t n_blocks, uint32_t boundary,
                                   int32_t *counts, int avx2) {
#ifdef FT_X86
    if (avx2) {
        ft_count_blocks_avx2(entries, n_blocks, boundary, counts);
        return;
    }
#endif
    for (size_t b = 0; b < n_blocks; b++) {
        int32_t count = 0;
        for (size_t i = 0; i < FT_BLOCK; i++)
            count += (int32_t)(entries[b * FT_BLOCK + i] & FT_ROW) >= (int32_t)boundary;
        counts[b] = count;
    }
    (void)avx2;
}

#endif
