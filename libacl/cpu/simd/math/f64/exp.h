/* Exponentials in float64, and the functions that are quotients of them. */
#pragma once

#include "cpu/simd/math/f64/common.h"

/* Up to here, e^x and e^-x are normal numbers. */
#define EXP_LIMIT_F64 708.0

/* The value scale * (1 + linear + rest). */
typedef struct ExponentialF64 {
    vf64 scale, linear, rest;
} ExponentialF64;

/* e^x, for |x| up to EXP_LIMIT_F64 and a low part below 2^-30. */
static ALWAYS_INLINE ExponentialF64 v_exp_parts_f64(Extended x) {
    vf64 rounded = FMA_F64(x.high, M_LOG2E, ROUNDER_F64 + 1023), n = rounded - (ROUNDER_F64 + 1023);
    vf64 r = FMA_F64(n, -LN2_PARTS[0], x.high), low = FMA_F64(n, -LN2_PARTS[1], x.low);
    vf64 curve = r * r * POLYNOMIAL_F64(r, EXP_TERMS_F64);
    return (ExponentialF64){(vf64)((vu64)rounded << 52), r, v_fma_f64(low, 1 + r + curve, curve)};
}

/* Only the last sum rounds a number near 1, so a result that a double can hold is exact. */
static ALWAYS_INLINE vf64 v_exp_extended(Extended x) {
    ExponentialF64 value = v_exp_parts_f64(x);
    Extended start = v_ordered_sum(v_splat_f64(1), value.linear);
    return (start.high + (start.low + value.rest)) * value.scale;
}

static ALWAYS_INLINE vf64 v_exp_normal_f64(vf64 x) {
    return v_exp_extended((Extended){x, {0}});
}

/* The zeros of masked scores need no libm. */
static ALWAYS_INLINE vf64 v_exp_f64(vf64 x) {
    vi64 vanishes = x < -746.0;
    vf64 result = (vf64)((vi64)v_exp_normal_f64(x) & ~vanishes);
    return v_unless((v_abs_f64(x) > EXP_LIMIT_F64) & ~vanishes, result, exp, x);
}

static ALWAYS_INLINE vf64 v_exp2_f64(vf64 x) {
    Extended power = v_exact_product(x, v_splat_f64(LN2_PARTS[0]));
    power.low = FMA_F64(x, LN2_PARTS[1], power.low);
    return v_unless(v_abs_f64(x) > 1021.0, v_exp_extended(power), exp2, x);
}

/* For |x| up to EXP_LIMIT_F64. The sign of a zero is lost. */
static ALWAYS_INLINE vf64 v_expm1_normal_f64(vf64 x) {
    ExponentialF64 value = v_exp_parts_f64((Extended){x, {0}});
    return v_fma_f64(value.scale, value.rest,
                     v_fma_f64(value.scale, value.linear, value.scale - 1));
}

static ALWAYS_INLINE vf64 v_expm1_f64(vf64 x) {
    vf64 result = v_copysign_f64(v_expm1_normal_f64(v_at_least_f64(x, -40)), x);
    return v_unless(x > EXP_LIMIT_F64, result, expm1, x);
}

static ALWAYS_INLINE vf64 v_sigmoid_f64(vf64 x) {
    vf64 e = v_exp_f64(-v_abs_f64(x));
    return SELECT_F64(x < 0.0, e, 1.0) / (e + 1);
}

static inline double silu_by_libm(double x) {
    return x < -EXP_LIMIT_F64 ? (double)(x * expl(x)) : x / (exp(-x) + 1);
}

/* NaN at -infinity, as in PyTorch. */
static ALWAYS_INLINE vf64 v_silu_f64(vf64 x) {
    vf64 result = x / (v_exp_normal_f64(-v_at_most_f64(x, 40)) + 1);
    return v_unless(x < -EXP_LIMIT_F64, result, silu_by_libm, x);
}

/* m / (m + 2), with m = e^2|x| - 1. */
static ALWAYS_INLINE vf64 v_tanh_f64(vf64 x) {
    vf64 m = v_expm1_normal_f64(v_at_most_f64(v_abs_f64(x), 20) * 2);
    return v_unless((vi64){0}, v_flip_sign_f64(m / (m + 2), x), tanh, x);
}

/* (m + m / (m + 1)) / 2, with m = e^|x| - 1. */
static ALWAYS_INLINE vf64 v_sinh_f64(vf64 x) {
    vf64 a = v_abs_f64(x), m = v_expm1_normal_f64(a);
    return v_unless(a > EXP_LIMIT_F64, v_flip_sign_f64((m + m / (m + 1)) * 0.5, x), sinh, x);
}

static ALWAYS_INLINE vf64 v_cosh_f64(vf64 x) {
    vf64 a = v_abs_f64(x), half = v_exp_normal_f64(a) * 0.5;
    return v_unless(a > EXP_LIMIT_F64, half + 0.25 / half, cosh, x);
}
