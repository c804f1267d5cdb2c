/* Exponentials, and the functions that are quotients of them. */
#pragma once

#include "cpu/simd/math/common.h"

/* Here e^x rounds to zero in float32. */
#define EXP_VANISHES_BELOW (-104.0F)

/* The value (1 + fraction) * 2^exponent. */
typedef struct Exponential {
    vf32 fraction;
    vi32 exponent;
} Exponential;

/* e^r - 1, for |r| up to ln 2 / 2. */
static ALWAYS_INLINE vf32 v_expm1_reduced(vf32 r) {
    return v_fma(r * r, POLYNOMIAL(r, EXP_TERMS), r);
}

/* e^x, for |x| up to 170. */
static ALWAYS_INLINE Exponential v_exp_parts(vf32 x) {
    vf32 rounded = v_fma_by(x, (float)M_LOG2E, v_splat(ROUNDER));
    vf32 n = rounded - ROUNDER;
    vf32 r = v_fma_by(n, -LN2_LOW, v_fma_by(n, -LN2_HIGH, x));
    return (Exponential){v_expm1_reduced(r), (vi32)rounded - (vi32)v_splat(ROUNDER)};
}

/* 2^n, for n from -126 to 127. */
static ALWAYS_INLINE vf32 v_power_of_two(vi32 n) {
    return (vf32)((vu32)(n + 127) << 23);
}

/* factor * value, through overflow and gradual underflow. A value under 2^-158 counts as zero,
 * which spares the CPU its slow handling of underflow. */
static ALWAYS_INLINE vf32 v_exponential_times(Exponential value, vf32 factor) {
    vi32 half = value.exponent >> 1;
    vf32 first = (vf32)((vi32)v_power_of_two(half) & (value.exponent > -159));
    return (value.fraction + 1.0F) * first * factor * v_power_of_two(value.exponent - half);
}

/* factor * e^x, for a factor from 1/2 to 256 in size, even where e^x alone is out of range. */
static ALWAYS_INLINE vf32 v_exp_times(vf32 x, vf32 factor) {
    return v_exponential_times(v_exp_parts(v_at_least(v_at_most(x, 90), -120)), factor);
}

/* e^x for |x| up to 87, where the result is a normal number. */
static ALWAYS_INLINE vf32 v_exp_normal(vf32 x) {
    Exponential value = v_exp_parts(x);
    return (value.fraction + 1.0F) * v_power_of_two(value.exponent);
}

/* 2^n e^r, with a polynomial of degree 6 for e^r. Within 1.2 ULP. */
static ALWAYS_INLINE vf32 v_exp(vf32 x) {
    return RARELY(v_any(v_abs(x) > 87.0F)) ? v_exp_times(x, v_splat(1)) : v_exp_normal(x);
}

/* 2^(n + r), for a whole n from -200 to 200 and |r| up to 1/2. */
static ALWAYS_INLINE vf32 v_exp2_split(vf32 n, vf32 r) {
    Exponential value = {v_expm1_reduced(r * (float)M_LN2), v_to_i32(n)};
    return v_exponential_times(value, v_splat(1));
}

/* As v_exp; exact at integers. Within 1.2 ULP. */
static ALWAYS_INLINE vf32 v_exp2(vf32 x) {
    x = v_at_least(v_at_most(x, 200), -200);
    vf32 n = v_round(x);
    return v_exp2_split(n, x - n);
}

/* e^x - 1 for |x| up to 87. The sign of a zero is lost. */
static ALWAYS_INLINE vf32 v_expm1_normal(vf32 x) {
    Exponential value = v_exp_parts(x);
    vf32 scale = v_power_of_two(value.exponent);
    return v_fma(scale, value.fraction, scale - 1.0F);
}

/* 2^n (e^r - 1) + (2^n - 1). Within 1.9 ULP. */
static ALWAYS_INLINE vf32 v_expm1(vf32 x) {
    vf32 result = v_copysign(v_expm1_normal(v_at_least(x, -20)), x);
    vi32 large = x > 87.0F;
    return RARELY(v_any(large)) ? v_select(large, v_exp_times(x, v_splat(1)), result) : result;
}

/* 1 / (1 + e), or e / (1 + e) below zero, with e = e^-|x|. Within 2.7 ULP. */
static ALWAYS_INLINE vf32 v_sigmoid(vf32 x) {
    vf32 e = v_exp(-v_abs(x));
    return v_select(x < 0.0F, e, v_splat(1)) / (e + 1.0F);
}

/* x / (1 + e^-x), or x e^x far below zero. NaN at -infinity, as in PyTorch. Within 2.7 ULP. */
static ALWAYS_INLINE vf32 v_silu(vf32 x) {
    vf32 result = x / (v_exp_normal(-v_at_most(x, 20)) + 1.0F);
    vi32 tail = x < -87.0F;
    return RARELY(v_any(tail)) ? v_select(tail, v_exp_times(x, x), result) : result;
}
