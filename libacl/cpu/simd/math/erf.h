/* The error function and its relatives. */
#pragma once

#include "cpu/simd/math/exp.h"

#define SQRT_2_PI (2 * M_SQRT2 / M_2_SQRTPI)

/* For |x| below 1. */
static ALWAYS_INLINE vf32 v_erf_small(vf32 x) {
    return v_fma(x, POLYNOMIAL(x * x, ERF_SMALL_TERMS), x);
}

/* x + x P(x^2) below 1, and 1 - e^Q(|x|) from there. Within 1.5 ULP. */
static ALWAYS_INLINE vf32 v_erf(vf32 x) {
    vf32 a = v_at_most(v_abs(x), 4);
    vf32 small = v_erf_small(a);
    vf32 large = 1.0F - v_exp_normal(POLYNOMIAL(a - 1.0F, ERF_LARGE_TERMS));
    return v_flip_sign(v_select(a < 1.0F, small, large), v_sign_bit(x));
}

/* Here e^(-a^2) is 2^-152, for which v_erfc_raised builds a scale of exactly zero. */
#define ERFC_LIMIT 10.264F

/* 2^25 erfc(a), for a from 0 to ERFC_LIMIT; the factor keeps subnormal results out of the
 * arithmetic. a^2 is left * right, for callers whose `a` has been rounded.
 *
 * erfc(a) = t (1 + p) e^(-a^2), where t = 0.75 / (a + 0.75) leaves p small and flat. No step before
 * the last rounds a number near 1: the exponential is kept as 1 + m, and t is cut to 16 bits so
 * that its error can be found exactly, and added to the exponent. */
static ALWAYS_INLINE vf32 v_erfc_raised(vf32 a, vf32 left, vf32 right) {
    const float knee = 0.75F, rounder = ROUNDER + 127 + 25;
    vf32 t = (vf32)((vi32)(knee / (a + knee)) & ~0xFF);
    vf32 p = POLYNOMIAL(2.0F / (a + 2.0F) - 0.5F, ERFC_TERMS);

    vf32 rounded = v_fma_by(left * right, (float)-M_LOG2E, v_splat(rounder));
    vf32 n = rounded - rounder;
    vf32 t_error = v_fma_exact(-a, t, v_fma_by(t, -knee, v_splat(knee)));
    vf32 small = v_fma_by(n, -LN2_LOW * knee, t_error);
    vf32 m = v_expm1_reduced(v_fma_by(small, 1 / knee, v_fma_exact(-left, right, n * -LN2_HIGH)));

    vf32 scaled = t * (vf32)((vu32)rounded << 23);
    return v_fma_exact(scaled, v_fma(p, m + 1.0F, m), scaled);
}

/* See v_erfc_raised; 2 - erfc(-x) below zero. Within 2.5 ULP, subnormal results included. */
static ALWAYS_INLINE vf32 v_erfc_by_exp(vf32 x) {
    vf32 a = v_at_most(v_abs(x), ERFC_LIMIT);
    vu32 sign = v_sign_bit(x);
    vf32 two_if_negative = (vf32)(sign >> 1);
    return v_fma(v_erfc_raised(a, a, a), v_flip_sign(v_splat(0x1p-25F), sign), two_if_negative);
}

/* max(x, 0) - |x| erfc(|x| / sqrt 2) / 2, which does not cancel below zero as 1 + erf does. NaN at
 * -infinity, as in PyTorch. Within 4 ULP. */
static ALWAYS_INLINE vf32 v_gelu_by_erfc(vf32 x) {
    const float limit = ERFC_LIMIT * (float)M_SQRT2;
    vf32 a = v_at_most(v_abs(x), limit);
    vf32 tail = v_erfc_raised(a * (float)M_SQRT1_2, a, a * 0.5F) * v_abs(v_at_most(x, limit));
    return v_copysign(v_fma_by(tail, -0x1p-26F, v_at_least(x, 0)), x);
}

/* GELU's derivative. */
static ALWAYS_INLINE vf32 v_gelu_slope_by(vf32 complement(vf32), vf32 x) {
    vf32 density = v_exp(-0.5F * x * x) * (float)(1 / SQRT_2_PI);
    return 0.5F * complement((float)-M_SQRT1_2 * x) + x * density;
}

#if defined(SIMD_PICKS_FROM_32)
/* Where 32 polynomials can be held in registers, they give the same bounds in a third of the
 * operations, for all but the far tail. */

#define PIECES_END(name) (31.5F * name##_WIDTH - 0.001F)

static ALWAYS_INLINE vf32 v_piecewise(vf32 a, const float terms[7][32], float width) {
    vf32 piece = v_fma_by(a, 1 / width, v_splat(ROUNDER));
    vf32 distance = v_fma_by(piece - ROUNDER, -width, a);
    vf32 sum = v_pick_from_32(terms[6], (vi32)piece);
    UNROLLED for (int power = 5; power >= 0; power--) {
        sum = v_fma(sum, distance, v_pick_from_32(terms[power], (vi32)piece));
    }
    return sum;
}

static ALWAYS_INLINE vf32 v_erfc(vf32 x) {
    vf32 tail = v_piecewise(v_at_most(v_abs(x), PIECES_END(ERFC)), ERFC_PIECES, ERFC_WIDTH);
    vu32 sign = v_sign_bit(x);
    vf32 near = v_flip_sign(tail, sign) + (vf32)(sign >> 1);
    vi32 is_far = x > PIECES_END(ERFC);
    return RARELY(v_any(is_far)) ? v_select(is_far, v_erfc_by_exp(x), near) : near;
}

static ALWAYS_INLINE vf32 v_gelu(vf32 x) {
    vf32 a = v_at_most(v_abs(x), PIECES_END(NORMAL_TAIL));
    vf32 tail = v_piecewise(a, NORMAL_TAIL_PIECES, NORMAL_TAIL_WIDTH);
    vf32 near = v_copysign(v_fma(-a, tail, v_at_least(x, 0)), x);
    vi32 is_far = x < -PIECES_END(NORMAL_TAIL);
    return RARELY(v_any(is_far)) ? v_select(is_far, v_gelu_by_erfc(x), near) : near;
}

#define v_gelu_slope(x) v_gelu_slope_by(v_erfc, x)
#elif SIMD_FUSED_FMA
#define v_erfc v_erfc_by_exp

/* e^(-x^2 / 2) is (1 + fraction) 2^-n, and the normal tail past |x| is that over `divisor`. */
typedef struct NormalTail {
    vf32 fraction, divisor;
    vu32 exponent; /* n, where a float has it */
} NormalTail;

/* For |x| up to HAZARD_LIMIT. The divisor is nearly linear, so that the roundings of the quotient
 * that corrects it count for a fifth at most. */
static ALWAYS_INLINE NormalTail v_normal_tail(vf32 x) {
    vf32 a = v_abs(x), square = x * x;
    vf32 rounded = v_fma_by(square, (float)(M_LOG2E / 2), v_splat(ROUNDER));
    vf32 r = v_fma_by(rounded - ROUNDER, (float)(2 * M_LN2), -square) - v_fma(x, x, -square);
    vf32 bend = POLYNOMIAL(a, HAZARD_ABOVE_TERMS) / POLYNOMIAL(a, HAZARD_BELOW_TERMS);
    return (NormalTail){r * POLYNOMIAL(r, BELL_TERMS),
                        v_fma_by(a, (float)SQRT_2_PI, v_fma(-a, bend, v_splat(2))),
                        (vu32)rounded << 23};
}

/* True of a NaN too. */
static ALWAYS_INLINE vi32 v_is_past_hazard_limit(vf32 x) {
    return (vi32)v_abs(x) > (vi32)v_splat(HAZARD_LIMIT);
}

static ALWAYS_INLINE vf32 v_gelu(vf32 x) {
    NormalTail tail = v_normal_tail(x);
    vf32 part = v_fma(x, tail.fraction, x) / (vf32)((vu32)tail.divisor + tail.exponent);
    vf32 near = v_select((vi32)x < 0, part, x - part);
    vi32 is_far = v_is_past_hazard_limit(x);
    return RARELY(v_any(is_far)) ? v_select(is_far, v_gelu_by_erfc(x), near) : near;
}

static ALWAYS_INLINE vf32 v_gelu_slope(vf32 x) {
    NormalTail tail = v_normal_tail(x);
    vf32 bell = (vf32)((vu32)(tail.fraction + 1.0F) - tail.exponent);
    vf32 below = bell * v_fma_by(v_abs(x), (float)(-1 / SQRT_2_PI), 1.0F / tail.divisor);
    vf32 near = v_select((vi32)x < 0, below, 1.0F - below);
    vi32 is_far = v_is_past_hazard_limit(x);
    return RARELY(v_any(is_far)) ? v_select(is_far, v_gelu_slope_by(v_erfc, x), near) : near;
}
#else
#define v_erfc v_erfc_by_exp
#define v_gelu v_gelu_by_erfc
#define v_gelu_slope(x) v_gelu_slope_by(v_erfc, x)
#endif
