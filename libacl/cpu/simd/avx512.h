/* The primitives of simd.h for AVX-512 F, BW, DQ and VL. */
#pragma once

#include "cpu/simd/types.h"

#include <immintrin.h>

#define SIMD_REGISTERS 32
#define SIMD_FUSED_FMA 1
#define SIMD_MASKS_FLOATS
#define SIMD_MASKS_HALVES
#define SIMD_PICKS_FROM_32
#define SIMD_DOTS_PAIRS

/* All assembly is here, so that the tests' model of <immintrin.h> can replace it. */
#if !defined(AVX512_MODEL)
#define ASM_DOT(name, sum, a, b) __asm__(#name " %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b))
#define ASM_ADD(sum, x) __asm__("vpaddd %1, %0, %0" : "+v"(sum) : "v"(x))
#define ASM_HIDE(x) __asm__("" : "+v"(x))
#endif

static inline __mmask16 first_lanes(int64_t count) {
    return (__mmask16)((1U << count) - 1);
}

static inline vf32 v_fma(vf32 a, vf32 b, vf32 c) {
    return _mm512_fmadd_ps(a, b, c);
}

/* c plus the product of each lane's high bfloat16, plus that of its low one, with subnormal inputs
 * and sums as zero. Only for CPUs with AVX512_BF16, which is why the compiler is not told of the
 * instruction. */
static inline vf32 v_dot_pairs(vf32 a, vf32 b, vf32 c) {
    ASM_DOT(vdpbf16ps, c, a, b);
    return c;
}

/* The smaller of each two unsigned 16-bit halves of lanes. */
static inline vu32 v_min_halves(vu32 a, vu32 b) {
    return (vu32)_mm512_min_epu16((__m512i)a, (__m512i)b);
}

static inline vf64 v_fma_f64(vf64 a, vf64 b, vf64 c) {
    return _mm512_fmadd_pd(a, b, c);
}

static inline vf32 v_select(vi32 mask, vf32 yes, vf32 no) {
    return _mm512_mask_blend_ps(_mm512_movepi32_mask((__m512i)mask), no, yes);
}

static inline bool v_any(vi32 mask) {
    return _mm512_movepi32_mask((__m512i)mask) != 0;
}

static inline vf32 v_min(vf32 a, vf32 b) {
    return _mm512_min_ps(a, b);
}

static inline vf32 v_max(vf32 a, vf32 b) {
    return _mm512_max_ps(a, b);
}

static inline vf32 v_sqrt(vf32 x) {
    return _mm512_sqrt_ps(x);
}

static inline vf32 v_round(vf32 x) {
    return _mm512_roundscale_ps(x, _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC);
}

static inline vf32 v_floor(vf32 x) {
    return _mm512_roundscale_ps(x, _MM_FROUND_TO_NEG_INF | _MM_FROUND_NO_EXC);
}

static inline vf32 v_ceil(vf32 x) {
    return _mm512_roundscale_ps(x, _MM_FROUND_TO_POS_INF | _MM_FROUND_NO_EXC);
}

static inline vf32 v_trunc(vf32 x) {
    return _mm512_roundscale_ps(x, _MM_FROUND_TO_ZERO | _MM_FROUND_NO_EXC);
}

static inline vi32 v_to_i32(vf32 x) {
    return (vi32)_mm512_cvttps_epi32(x);
}

static inline vf64 v_low_to_f64(vf32 x) {
    return _mm512_cvtps_pd(_mm512_castps512_ps256(x));
}

static inline vf64 v_high_to_f64(vf32 x) {
    return _mm512_cvtps_pd(_mm512_extractf32x8_ps(x, 1));
}

static inline vf32 v_from_f64(vf64 low, vf64 high) {
    return _mm512_insertf32x8(_mm512_castps256_ps512(_mm512_cvtpd_ps(low)), _mm512_cvtpd_ps(high),
                              1);
}

static inline vu32 v_widen(vhalf x) {
    return (vu32)_mm512_cvtepu16_epi32((__m256i)x);
}

static inline vi32 v_load_i8(const void *from) {
    return (vi32)_mm512_cvtepi8_epi32(_mm_loadu_si128(from));
}

static inline vhalf v_narrow(vu32 x) {
    return (vhalf)_mm512_cvtepi32_epi16((__m512i)x);
}

static inline vf32 v_from_f16(vhalf x) {
    vf32 wide = _mm512_cvtph_ps((__m256i)x);
#if defined(__clang__) /* or it compares in float16, lane by lane, and loses the sign of a zero */
    ASM_HIDE(wide);
#endif
    return wide;
}

static inline vhalf v_to_f16(vf32 x) {
    return (vhalf)_mm512_maskz_cvtps_ph(first_lanes(LANES), x, _MM_FROUND_TO_NEAREST_INT);
}

static inline vf32 v_load_partial(const void *from, int64_t count) {
    return _mm512_maskz_loadu_ps(first_lanes(count), from);
}

static inline void v_store_partial(void *to, vf32 x, int64_t count) {
    _mm512_mask_storeu_ps(to, first_lanes(count), x);
}

static inline vhalf v_load_half_partial(const void *from, int64_t count) {
    return (vhalf)_mm256_maskz_loadu_epi16(first_lanes(count), from);
}

static inline void v_store_half_partial(void *to, vhalf x, int64_t count) {
    _mm256_mask_storeu_epi16(to, first_lanes(count), (__m256i)x);
}

static inline vu32 v_load_quads(const char *from, int64_t stride) {
    __m512i x = _mm512_castsi128_si512(_mm_loadu_si128((const void *)from));
    x = _mm512_inserti32x4(x, _mm_loadu_si128((const void *)(from + stride)), 1);
    x = _mm512_inserti32x4(x, _mm_loadu_si128((const void *)(from + 2 * stride)), 2);
    return (vu32)_mm512_inserti32x4(x, _mm_loadu_si128((const void *)(from + 3 * stride)), 3);
}

static ALWAYS_INLINE void v_zip_quads(int size, vu32 a, vu32 b, vu32 out[2]) {
    if (size == 1) {
        out[0] = (vu32)_mm512_unpacklo_epi8((__m512i)a, (__m512i)b);
        out[1] = (vu32)_mm512_unpackhi_epi8((__m512i)a, (__m512i)b);
    } else if (size == 2) {
        out[0] = (vu32)_mm512_unpacklo_epi16((__m512i)a, (__m512i)b);
        out[1] = (vu32)_mm512_unpackhi_epi16((__m512i)a, (__m512i)b);
    } else if (size == 4) {
        out[0] = (vu32)_mm512_unpacklo_epi32((__m512i)a, (__m512i)b);
        out[1] = (vu32)_mm512_unpackhi_epi32((__m512i)a, (__m512i)b);
    } else {
        out[0] = (vu32)_mm512_unpacklo_epi64((__m512i)a, (__m512i)b);
        out[1] = (vu32)_mm512_unpackhi_epi64((__m512i)a, (__m512i)b);
    }
}

/* table[index % 32], in one instruction. */
static inline vf32 v_pick_from_32(const float *table, vi32 index) {
    return _mm512_permutex2var_ps(_mm512_loadu_ps(table), (__m512i)index,
                                  _mm512_loadu_ps(table + LANES));
}

static inline void v_stream(void *to, vf32 x) {
    _mm512_stream_ps(to, x);
}

static inline void v_stream_fence(void) {
    _mm_sfence();
}
