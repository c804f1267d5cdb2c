/* The product that GCC does not find in plain vector code. */
#pragma once

#include "cpu/simd/isa.h"

#if defined(__SSE2__)
#include <emmintrin.h>
#endif

typedef uint64_t vu64 __attribute__((vector_size(VECTOR_BYTES)));

/* The low 32 bits of each lane, times `factor`, in all 64. */
static inline vu64 v_multiply_wide(vu64 x, uint32_t factor) {
    vu64 factors = (vu64){0} + factor;
#if defined(SIMD_AVX512)
    return (vu64)_mm512_mul_epu32((__m512i)x, (__m512i)factors);
#elif defined(SIMD_AVX2)
    return (vu64)_mm256_mul_epu32((__m256i)x, (__m256i)factors);
#elif defined(__SSE2__)
    return (vu64)_mm_mul_epu32((__m128i)x, (__m128i)factors);
#elif defined(SIMD_NEON)
    return vmull_u32(vmovn_u64(x), vmovn_u64(factors));
#else
    return (x & UINT32_MAX) * factors;
#endif
}
