/* The AVX-512 intrinsics that the kernels use, on AVX2, for Clang. One that is missing here does
 * not compile. Misuse raises the signal that the instruction would. */
#pragma once

/* Clang's headers up to AVX2, which ask to be included by its own immintrin.h. */
#define __IMMINTRIN_H
// clang-format off
#include <smmintrin.h>
#include <avxintrin.h>
#include <avx2intrin.h>
#include <f16cintrin.h>
#include <fmaintrin.h>
// clang-format on

#include "model_cpu.h"

#include <signal.h>
#include <stdint.h>

typedef float __m512 __attribute__((vector_size(64)));
typedef double __m512d __attribute__((vector_size(64)));
typedef long long __m512i __attribute__((vector_size(64)));
typedef uint16_t __mmask16;
typedef uint32_t ModelWords __attribute__((vector_size(64)));
typedef int32_t ModelInts __attribute__((vector_size(64)));
typedef uint16_t ModelHalves __attribute__((vector_size(32)));

#define MODEL static inline __attribute__((always_inline))
#define MODEL_CALLED static __attribute__((noinline, unused))

/* Vectors as two halves of 256 bits. */

#define MODEL_LOW(Half, x) ((Half)__builtin_shufflevector((__m512i)(x), (__m512i){0}, 0, 1, 2, 3))
#define MODEL_HIGH(Half, x) ((Half)__builtin_shufflevector((__m512i)(x), (__m512i){0}, 4, 5, 6, 7))
#define MODEL_JOIN(Whole, low, high) \
    ((Whole)__builtin_shufflevector((__m256i)(low), (__m256i)(high), 0, 1, 2, 3, 4, 5, 6, 7))

/* Those that do to each half what AVX2's of the same name does. */

#define MODEL_UNARY(name, Result, Whole, Half)                       \
    MODEL Result _mm512_##name(Whole a) {                            \
        return MODEL_JOIN(Result, _mm256_##name(MODEL_LOW(Half, a)), \
                          _mm256_##name(MODEL_HIGH(Half, a)));       \
    }
#define MODEL_BINARY(name, Whole, Half)                                                 \
    MODEL Whole _mm512_##name(Whole a, Whole b) {                                       \
        return MODEL_JOIN(Whole, _mm256_##name(MODEL_LOW(Half, a), MODEL_LOW(Half, b)), \
                          _mm256_##name(MODEL_HIGH(Half, a), MODEL_HIGH(Half, b)));     \
    }
#define MODEL_TERNARY(name, Whole, Half)                                                      \
    MODEL Whole _mm512_##name(Whole a, Whole b, Whole c) {                                    \
        return MODEL_JOIN(                                                                    \
            Whole, _mm256_##name(MODEL_LOW(Half, a), MODEL_LOW(Half, b), MODEL_LOW(Half, c)), \
            _mm256_##name(MODEL_HIGH(Half, a), MODEL_HIGH(Half, b), MODEL_HIGH(Half, c)));    \
    }
#define MODEL_WIDENING(name, Result, Narrow, Quarter)                                         \
    MODEL Result _mm512_##name(Narrow a) {                                                    \
        return MODEL_JOIN(Result, _mm256_##name((Quarter)_mm256_castsi256_si128((__m256i)a)), \
                          _mm256_##name((Quarter)_mm256_extracti128_si256((__m256i)a, 1)));   \
    }

MODEL_UNARY(sqrt_ps, __m512, __m512, __m256)
MODEL_UNARY(cvttps_epi32, __m512i, __m512, __m256)
MODEL_BINARY(min_ps, __m512, __m256)
MODEL_BINARY(max_ps, __m512, __m256)
MODEL_BINARY(min_epu16, __m512i, __m256i)
MODEL_BINARY(madd_epi16, __m512i, __m256i)
MODEL_BINARY(mul_epu32, __m512i, __m256i)
MODEL_BINARY(unpacklo_epi8, __m512i, __m256i)
MODEL_BINARY(unpackhi_epi8, __m512i, __m256i)
MODEL_BINARY(unpacklo_epi16, __m512i, __m256i)
MODEL_BINARY(unpackhi_epi16, __m512i, __m256i)
MODEL_BINARY(unpacklo_epi32, __m512i, __m256i)
MODEL_BINARY(unpackhi_epi32, __m512i, __m256i)
MODEL_BINARY(unpacklo_epi64, __m512i, __m256i)
MODEL_BINARY(unpackhi_epi64, __m512i, __m256i)
MODEL_TERNARY(fmadd_ps, __m512, __m256)
MODEL_TERNARY(fmadd_pd, __m512d, __m256d)
MODEL_WIDENING(cvtps_pd, __m512d, __m256, __m128)
MODEL_WIDENING(cvtepu16_epi32, __m512i, __m256i, __m128i)
MODEL_WIDENING(cvtepi8_epi16, __m512i, __m256i, __m128i)

/* Only with a scale of 0: AVX2's takes no immediate above 15. */
#define _mm512_roundscale_ps(x, mode)                               \
    MODEL_JOIN(__m512, _mm256_round_ps(MODEL_LOW(__m256, x), mode), \
               _mm256_round_ps(MODEL_HIGH(__m256, x), mode))

/* Conversions. */

MODEL __m512i _mm512_cvtepi8_epi32(__m128i a) {
    return (__m512i) __builtin_convertvector((__v16qs)a, ModelInts);
}

MODEL __m256i _mm512_cvtepi32_epi16(__m512i a) {
    return (__m256i) __builtin_convertvector((ModelWords)a, ModelHalves);
}

MODEL __m256 _mm512_cvtpd_ps(__m512d a) {
    return __builtin_convertvector(a, __m256);
}

MODEL __m512 _mm512_cvtph_ps(__m256i a) {
    __m256 low = _mm256_cvtph_ps(_mm256_castsi256_si128(a));
    __m256 high = _mm256_cvtph_ps(_mm256_extracti128_si256(a, 1));
    __asm__("" : "+x"(low), "+x"(high)); /* in place of ASM_HIDE */
    return MODEL_JOIN(__m512, low, high);
}

/* Parts of vectors. What a cast leaves undefined is all ones here, which is a NaN. */

#define _mm512_castps512_ps256(x) MODEL_LOW(__m256, x)
#define _mm512_castps256_ps512(x) MODEL_JOIN(__m512, x, _mm256_set1_epi32(-1))
#define _mm512_castsi128_si512(x) _mm512_inserti32x4(~(__m512i){0}, x, 0)

MODEL __m256 _mm512_extractf32x8_ps(__m512 a, int half) {
    return half % 2 == 0 ? MODEL_LOW(__m256, a) : MODEL_HIGH(__m256, a);
}

MODEL __m512 _mm512_insertf32x8(__m512 a, __m256 b, int half) {
    return half % 2 == 0 ? MODEL_JOIN(__m512, b, MODEL_HIGH(__m256, a))
                         : MODEL_JOIN(__m512, MODEL_LOW(__m256, a), b);
}

MODEL __m512i _mm512_inserti32x4(__m512i a, __m128i b, int quarter) {
    a[quarter % 4 * 2] = b[0];
    a[quarter % 4 * 2 + 1] = b[1];
    return a;
}

MODEL_CALLED __m512 _mm512_permutex2var_ps(__m512 a, __m512i index, __m512 b) {
    float both[32], picked[16];
    memcpy(both, &a, sizeof a);
    memcpy(both + 16, &b, sizeof b);
    for (int i = 0; i < 16; i++) {
        picked[i] = both[((ModelWords)index)[i] % 32];
    }
    memcpy(&a, picked, sizeof a);
    return a;
}

MODEL __m512 _mm512_permutexvar_ps(__m512i index, __m512 a) {
    return _mm512_permutex2var_ps(a, index, a);
}

/* Masks. */

MODEL ModelInts model_lanes(__mmask16 mask) {
    const ModelInts bits = {0x1,   0x2,   0x4,   0x8,   0x10,   0x20,   0x40,   0x80,
                            0x100, 0x200, 0x400, 0x800, 0x1000, 0x2000, 0x4000, 0x8000};
    return (bits & (int32_t)mask) == bits;
}

MODEL __mmask16 _mm512_movepi32_mask(__m512i a) {
    return (__mmask16)(_mm256_movemask_ps(MODEL_LOW(__m256, a)) |
                       _mm256_movemask_ps(MODEL_HIGH(__m256, a)) << 8);
}

MODEL __m512 _mm512_mask_blend_ps(__mmask16 mask, __m512 clear, __m512 set) {
    ModelInts lanes = model_lanes(mask);
    return (__m512)(((ModelInts)set & lanes) | ((ModelInts)clear & ~lanes));
}

#define _mm512_maskz_cvtps_ph(mask, x, mode)                         \
    (_mm256_set_m128i(_mm256_cvtps_ph(MODEL_HIGH(__m256, x), mode),  \
                      _mm256_cvtps_ph(MODEL_LOW(__m256, x), mode)) & \
     _mm512_cvtepi32_epi16((__m512i)model_lanes(mask)))

/* Memory. Lanes that are masked off are not touched. */

MODEL __m512 _mm512_loadu_ps(const void *from) {
    __m512 x;
    memcpy(&x, from, sizeof x);
    return x;
}

MODEL_CALLED void _mm512_stream_ps(void *to, __m512 x) {
    if ((uintptr_t)to % sizeof x != 0) {
        raise(SIGSEGV);
    }
    memcpy(to, &x, sizeof x);
}

#define MODEL_MASKED_MOVES(load, store, Vector)                                 \
    MODEL void model_move_##Vector(char *to, const char *from, unsigned mask) { \
        const size_t size = sizeof(Vector) / 16;                                \
        for (; mask != 0; mask &= mask - 1) {                                   \
            size_t at = size * (size_t)__builtin_ctz(mask);                     \
            memcpy(to + at, from + at, size);                                   \
        }                                                                       \
    }                                                                           \
    MODEL_CALLED Vector load(__mmask16 mask, const void *from) {                \
        Vector x = {0};                                                         \
        model_move_##Vector((char *)&x, from, mask);                            \
        return x;                                                               \
    }                                                                           \
    MODEL_CALLED void store(void *to, __mmask16 mask, Vector x) {               \
        model_move_##Vector(to, (const char *)&x, mask);                        \
    }

MODEL_MASKED_MOVES(_mm512_maskz_loadu_ps, _mm512_mask_storeu_ps, __m512)
MODEL_MASKED_MOVES(_mm256_maskz_loadu_epi16, _mm256_mask_storeu_epi16, __m256i)

/* The assembly of cpu/simd/avx512.h. */

#define ASM_DOT(name, sum, a, b) \
    ((sum) = (__typeof__(sum))model_##name((ModelWords)(sum), (ModelWords)(a), (ModelWords)(b)))
#define ASM_ADD(sum, x) ((sum) += (ModelWords)(x))
#define ASM_HIDE(x) ((void)0)

MODEL void model_require(unsigned feature) {
    if (!model_has(feature)) {
        raise(SIGILL);
    }
}

/* a's bytes are unsigned, and b's signed. */
MODEL_CALLED ModelWords model_vpdpbusd(ModelWords sum, ModelWords a, ModelWords b) {
    model_require(MODEL_VNNI);
    typedef int16_t Pairs __attribute__((vector_size(64)));
    __m512i even = _mm512_madd_epi16((__m512i)(a & 0x00FF00FF), (__m512i)((Pairs)(b << 8) >> 8));
    __m512i odd = _mm512_madd_epi16((__m512i)(a >> 8 & 0x00FF00FF), (__m512i)((Pairs)b >> 8));
    return sum + (ModelWords)even + (ModelWords)odd;
}

MODEL __m512 model_flushed(ModelWords x) {
    return (__m512)(x & ~((ModelWords)((x & 0x7F800000) == 0) >> 1));
}

/* The high halves, and then the low. Subnormal inputs and sums are zero. */
MODEL_CALLED ModelWords model_vdpbf16ps(ModelWords sum, ModelWords a, ModelWords b) {
    model_require(MODEL_BF16);
    sum = (ModelWords)_mm512_fmadd_ps(model_flushed(a & 0xFFFF0000), model_flushed(b & 0xFFFF0000),
                                      model_flushed(sum));
    sum = (ModelWords)_mm512_fmadd_ps(model_flushed(a << 16), model_flushed(b << 16),
                                      model_flushed(sum));
    return (ModelWords)model_flushed(sum);
}
