/* What the vector math shares. Each function takes any float32, treats NaN, infinities and signed
 * zeros as C does, and gives a lane the same result whatever the other lanes hold. The errors in
 * the comments hold for every instruction set: see docs/accuracy.md. */
#pragma once

#include "base/util.h"
#include "cpu/simd/math/coefficients.h"
#include "cpu/simd/simd.h"

#include <math.h>

#define RARELY(condition) __builtin_expect((condition), 0)

/* What a float leaves out of a double constant. */
#define FLOAT_REST(constant) ((float)((constant) - (float)(constant)))

/* ln 2 in two parts. The first has 16 bits, so its product with an exponent is exact. */
#define LN2_HIGH 0x1.62E4p-1F
#define LN2_LOW ((float)(M_LN2 - LN2_HIGH))

/* A sum with this rounds a float below 2^22 to an integer, which is then in the sum's low bits. */
#define ROUNDER 0x1.8p23F

#define POLYNOMIAL(x, terms) v_horner((x), (terms), COUNT_OF(terms))

static ALWAYS_INLINE vf32 v_horner(vf32 x, const float *terms, int count) {
    vf32 sum = v_splat(terms[count - 1]);
    UNROLLED for (int i = count - 2; i >= 0; i--) {
        sum = v_fma(sum, x, v_splat(terms[i]));
    }
    return sum;
}

/* a * constant + c. */
static ALWAYS_INLINE vf32 v_fma_by(vf32 a, float constant, vf32 c) {
    return v_fma(a, v_splat(constant), c);
}

/* a * b + c with the product unrounded, even where there is no fused instruction. */
static ALWAYS_INLINE vf32 v_fma_exact(vf32 a, vf32 b, vf32 c) {
#if SIMD_FUSED_FMA
    return v_fma(a, b, c);
#else
    typedef double Wide __attribute__((vector_size(2 * VECTOR_BYTES)));
    Wide product = __builtin_convertvector(a, Wide) * __builtin_convertvector(b, Wide);
    return __builtin_convertvector(product + __builtin_convertvector(c, Wide), vf32);
#endif
}

/* This and v_at_least keep a NaN. */
static ALWAYS_INLINE vf32 v_at_most(vf32 x, float limit) {
    return v_min(v_splat(limit), x);
}

static ALWAYS_INLINE vf32 v_at_least(vf32 x, float limit) {
    return v_max(v_splat(limit), x);
}

static ALWAYS_INLINE vu32 v_sign_bit(vf32 x) {
    return (vu32)x & 0x80000000U;
}

/* -x in the lanes where `sign` has its top bit, which is the only one it may have. */
static ALWAYS_INLINE vf32 v_flip_sign(vf32 x, vu32 sign) {
    return (vf32)((vu32)x ^ sign);
}

/* x + x^3 P(x^2). */
#define ODD_POLYNOMIAL(x, terms) v_odd_horner((x), (terms), COUNT_OF(terms))

static ALWAYS_INLINE vf32 v_odd_horner(vf32 x, const float *terms, int count) {
    vf32 square = x * x;
    return v_fma(x * square, v_horner(square, terms, count), x);
}
