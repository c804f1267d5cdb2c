/* Products of small integers. A word is a lane that holds two int16 or four int8. Sums wrap.
 *
 *   v_load_pairs(from)         2 * LANES int8 values, as int16
 *   v_zip_pairs(low, high)     LANES int8 values from each, as the int16 halves of words
 *   v_dot_i16(a, b, sum)       adds the two products of each word to its lane
 *   v_dot_i16_at(a, from, sum) the same, with b in memory
 *   v_dot_i8(a, b, sum)        the same for four. b's bytes are unsigned if QUAD_BIAS is not 0. It
 *                              runs only on a CPU that has QUAD_FEATURES
 */
#pragma once

#include "cpu/product_features.h"
#include "cpu/simd/encoded.h"
#include "cpu/simd/simd.h"

typedef int16_t vi16 __attribute__((vector_size(VECTOR_BYTES)));

/* LANES int4 values, each in the top bits of its lane, with anything below it. */
static inline vu32 v_load_i4_tops(const void *from) {
    uint32_t nibbles[2] = {0};
    memcpy(nibbles, from, LANES / 2);
    vi32 lanes = v_lane_numbers(), words = v_splat_i32((int32_t)nibbles[0]);
    if (LANES > 8) {
        words = v_select_i32(lanes < 8, words, v_splat_i32((int32_t)nibbles[1]));
    }
    return (vu32)words << (vu32)(28 - (lanes & 7) * 4);
}

/* Sums are written in assembly where the compiler would regroup them and run out of registers, and
 * where the instruction is beyond the flags that the file is built with. */
#if defined(SIMD_AVX512)
enum { QUAD_BIAS = 128, QUAD_FEATURES = CPU_AVX512_VNNI };

static inline vu32 v_load_pairs(const void *from) {
    return (vu32)_mm512_cvtepi8_epi16(_mm256_loadu_si256(from));
}

static inline vu32 v_zip_pairs(const void *low, const void *high) {
    __m128i a = _mm_loadu_si128(low), b = _mm_loadu_si128(high);
    return (vu32)_mm512_cvtepi8_epi16(
        _mm256_set_m128i(_mm_unpackhi_epi8(a, b), _mm_unpacklo_epi8(a, b)));
}

static inline vu32 v_dot_i16(vu32 a, vu32 b, vu32 sum) {
    ASM_ADD(sum, _mm512_madd_epi16((__m512i)a, (__m512i)b));
    return sum;
}

static inline vu32 v_dot_i8(vu32 a, vu32 b, vu32 sum) {
    ASM_DOT(vpdpbusd, sum, b, a);
    return sum;
}

#elif defined(SIMD_AVX2)
enum { QUAD_BIAS = 128, QUAD_FEATURES = CPU_AVX_VNNI };

static inline vu32 v_load_pairs(const void *from) {
    return (vu32)_mm256_cvtepi8_epi16(_mm_loadu_si128(from));
}

static inline vu32 v_zip_pairs(const void *low, const void *high) {
    return (vu32)_mm256_cvtepi8_epi16(
        _mm_unpacklo_epi8(_mm_loadl_epi64(low), _mm_loadl_epi64(high)));
}

static inline vu32 v_dot_i16(vu32 a, vu32 b, vu32 sum) {
    __asm__("vpmaddwd %1, %2, %%ymm15\n\tvpaddd %%ymm15, %0, %0"
            : "+x"(sum)
            : "x"(a), "x"(b)
            : "xmm15");
    return sum;
}

static inline vu32 v_dot_i8(vu32 a, vu32 b, vu32 sum) {
    __asm__("%{vex%} vpdpbusd %1, %2, %0" : "+x"(sum) : "x"(a), "x"(b));
    return sum;
}

#elif defined(SIMD_NEON)
enum { QUAD_BIAS = 0, QUAD_FEATURES = CPU_NEON_DOT };

static inline vu32 v_load_pairs(const void *from) {
    return (vu32)vmovl_s8(vld1_s8(from));
}

static inline vu32 v_zip_pairs(const void *low, const void *high) {
    uint32_t a, b;
    memcpy(&a, low, sizeof a);
    memcpy(&b, high, sizeof b);
    return (vu32)vmovl_s8(vzip1_s8(vcreate_s8(a), vcreate_s8(b)));
}

static inline vu32 v_dot_i16(vu32 a, vu32 b, vu32 sum) {
    int16x8_t x = (int16x8_t)a, y = (int16x8_t)b;
    return sum +
           (vu32)vpaddq_s32(vmull_s16(vget_low_s16(x), vget_low_s16(y)), vmull_high_s16(x, y));
}

static inline vu32 v_dot_i8(vu32 a, vu32 b, vu32 sum) {
    NEON_SDOT(sum, a, b);
    return sum;
}

#else
enum { QUAD_BIAS = 128, QUAD_FEATURES = 0 };

static inline vu32 v_load_pairs(const void *from) {
    typedef int8_t Bytes __attribute__((vector_size(2 * LANES)));
    Bytes bytes;
    memcpy(&bytes, from, sizeof bytes);
    return (vu32) __builtin_convertvector(bytes, vi16);
}

static inline vu32 v_zip_pairs(const void *low, const void *high) {
    return ((vu32)v_load_i8(low) & 0xFFFF) | (vu32)v_load_i8(high) << 16;
}

/* The halves hold int8 values, so each product fits in one. */
static inline vu32 v_dot_i16(vu32 a, vu32 b, vu32 sum) {
    vu32 products = (vu32)((vi16)a * (vi16)b);
    return sum + (vu32)(((vi32)(products << 16) >> 16) + ((vi32)products >> 16));
}

static inline vu32 v_dot_i8(vu32 a, vu32 b, vu32 sum) {
    UNROLLED for (int shift = 0; shift < 32; shift += 8) {
        sum += (vu32)((vi32)(a << (24 - shift)) >> 24) * (b >> shift & 0xFF);
    }
    return sum;
}
#endif

static inline vu32 v_dot_i16_at(vu32 a, const void *from, vu32 sum) {
#if defined(SIMD_AVX2)
    __asm__("vpmaddwd %2, %1, %%ymm15\n\tvpaddd %%ymm15, %0, %0"
            : "+x"(sum)
            : "x"(a), "m"(*(const char (*)[VECTOR_BYTES])from)
            : "xmm15");
    return sum;
#else
    return v_dot_i16(a, (vu32)v_load_i32(from), sum);
#endif
}
