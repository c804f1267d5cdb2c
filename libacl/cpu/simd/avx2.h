/* The primitives of simd.h for AVX2 with FMA and F16C. */
#pragma once

#include "cpu/simd/types.h"

#include <immintrin.h>

#define SIMD_REGISTERS 16
#define SIMD_FUSED_FMA 1
#define SIMD_MASKS_FLOATS

static inline __m256i first_lanes(int64_t count) {
    return (__m256i)((vi32){0, 1, 2, 3, 4, 5, 6, 7} < (int32_t)count);
}

static inline vf32 v_fma(vf32 a, vf32 b, vf32 c) {
    return _mm256_fmadd_ps(a, b, c);
}

static inline vf64 v_fma_f64(vf64 a, vf64 b, vf64 c) {
    return _mm256_fmadd_pd(a, b, c);
}

static inline vf32 v_select(vi32 mask, vf32 yes, vf32 no) {
    return _mm256_blendv_ps(no, yes, (vf32)mask);
}

static inline bool v_any(vi32 mask) {
    return _mm256_movemask_ps((vf32)mask) != 0;
}

static inline vf32 v_min(vf32 a, vf32 b) {
    return _mm256_min_ps(a, b);
}

static inline vf32 v_max(vf32 a, vf32 b) {
    return _mm256_max_ps(a, b);
}

static inline vf32 v_sqrt(vf32 x) {
    return _mm256_sqrt_ps(x);
}

static inline vf32 v_round(vf32 x) {
    return _mm256_round_ps(x, _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC);
}

static inline vf32 v_floor(vf32 x) {
    return _mm256_round_ps(x, _MM_FROUND_TO_NEG_INF | _MM_FROUND_NO_EXC);
}

static inline vf32 v_ceil(vf32 x) {
    return _mm256_round_ps(x, _MM_FROUND_TO_POS_INF | _MM_FROUND_NO_EXC);
}

static inline vf32 v_trunc(vf32 x) {
    return _mm256_round_ps(x, _MM_FROUND_TO_ZERO | _MM_FROUND_NO_EXC);
}

static inline vi32 v_to_i32(vf32 x) {
    return (vi32)_mm256_cvttps_epi32(x);
}

static inline vf64 v_low_to_f64(vf32 x) {
    return _mm256_cvtps_pd(_mm256_castps256_ps128(x));
}

static inline vf64 v_high_to_f64(vf32 x) {
    return _mm256_cvtps_pd(_mm256_extractf128_ps(x, 1));
}

static inline vf32 v_from_f64(vf64 low, vf64 high) {
    return _mm256_insertf128_ps(_mm256_castps128_ps256(_mm256_cvtpd_ps(low)), _mm256_cvtpd_ps(high),
                                1);
}

static inline vu32 v_widen(vhalf x) {
    return (vu32)_mm256_cvtepu16_epi32((__m128i)x);
}

static inline vi32 v_load_i8(const void *from) {
    return (vi32)_mm256_cvtepi8_epi32(_mm_loadl_epi64(from));
}

static inline vhalf v_narrow(vu32 x) {
    return (vhalf)_mm_packus_epi32(_mm256_castsi256_si128((__m256i)x),
                                   _mm256_extracti128_si256((__m256i)x, 1));
}

static inline vf32 v_from_f16(vhalf x) {
    vf32 wide = _mm256_cvtph_ps((__m128i)x);
#if defined(__clang__) /* or it compares in float16, lane by lane, and loses the sign of a zero */
    __asm__("" : "+x"(wide));
#endif
    return wide;
}

static inline vhalf v_to_f16(vf32 x) {
    return (vhalf)_mm256_cvtps_ph(x, _MM_FROUND_TO_NEAREST_INT);
}

static inline vf32 v_load_partial(const void *from, int64_t count) {
    return _mm256_maskload_ps(from, first_lanes(count));
}

static inline void v_store_partial(void *to, vf32 x, int64_t count) {
    _mm256_maskstore_ps(to, first_lanes(count), x);
}

static inline vu32 v_load_quads(const char *from, int64_t stride) {
    __m256i x = _mm256_castsi128_si256(_mm_loadu_si128((const void *)from));
    return (vu32)_mm256_inserti128_si256(x, _mm_loadu_si128((const void *)(from + stride)), 1);
}

static ALWAYS_INLINE void v_zip_quads(int size, vu32 a, vu32 b, vu32 out[2]) {
    if (size == 1) {
        out[0] = (vu32)_mm256_unpacklo_epi8((__m256i)a, (__m256i)b);
        out[1] = (vu32)_mm256_unpackhi_epi8((__m256i)a, (__m256i)b);
    } else if (size == 2) {
        out[0] = (vu32)_mm256_unpacklo_epi16((__m256i)a, (__m256i)b);
        out[1] = (vu32)_mm256_unpackhi_epi16((__m256i)a, (__m256i)b);
    } else if (size == 4) {
        out[0] = (vu32)_mm256_unpacklo_epi32((__m256i)a, (__m256i)b);
        out[1] = (vu32)_mm256_unpackhi_epi32((__m256i)a, (__m256i)b);
    } else {
        out[0] = (vu32)_mm256_unpacklo_epi64((__m256i)a, (__m256i)b);
        out[1] = (vu32)_mm256_unpackhi_epi64((__m256i)a, (__m256i)b);
    }
}

static inline void v_stream(void *to, vf32 x) {
    _mm256_stream_ps(to, x);
}

static inline void v_stream_fence(void) {
    _mm_sfence();
}
