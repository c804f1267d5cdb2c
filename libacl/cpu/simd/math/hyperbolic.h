/* Hyperbolic functions and their inverses. */
#pragma once

#include "cpu/simd/math/exp.h"
#include "cpu/simd/math/log.h"

/* m / (m + 2), with m = e^2|x| - 1. Within 2.8 ULP. */
static ALWAYS_INLINE vf32 v_tanh(vf32 x) {
    vf32 m = v_expm1_normal(v_at_most(v_abs(x), 10) * 2.0F);
    return v_flip_sign(m / (m + 2.0F), v_sign_bit(x));
}

/* (m + m / (m + 1)) / 2, with m = e^|x| - 1. Within 2.7 ULP. */
static ALWAYS_INLINE vf32 v_sinh(vf32 x) {
    vf32 a = v_abs(x), m = v_expm1_normal(a);
    vf32 result = (m + m / (m + 1.0F)) * 0.5F;
    vi32 large = a > 87.0F;
    if (RARELY(v_any(large))) {
        result = v_select(large, v_exp_times(a, v_splat(0.5F)), result);
    }
    return v_flip_sign(result, v_sign_bit(x));
}

/* h + 1 / 4h, with h = e^|x| / 2. Within 1.8 ULP. */
static ALWAYS_INLINE vf32 v_cosh(vf32 x) {
    vf32 half = v_exp_times(v_abs(x), v_splat(0.5F));
    return half + 0.25F / half;
}

/* log1p(excess); or log(2a) where `a` is so large that the two agree and its square may overflow.
 */
static ALWAYS_INLINE vf32 v_area(vf32 a, vf32 excess) {
    vi32 large = a > 0x1p30F;
    return v_log1p(v_select(large, a, excess)) + (vf32)(large & (vi32)v_splat((float)M_LN2));
}

/* log1p(|x| + x^2 / (1 + sqrt(1 + x^2))). Within 2.1 ULP. */
static ALWAYS_INLINE vf32 v_asinh(vf32 x) {
    vf32 a = v_abs(x), square = a * a;
    return v_flip_sign(v_area(a, a + square / (v_sqrt(square + 1.0F) + 1.0F)), v_sign_bit(x));
}

/* log1p(t + sqrt(t^2 + 2t)), with t = x - 1. Within 2.3 ULP. */
static ALWAYS_INLINE vf32 v_acosh(vf32 x) {
    vf32 t = x - 1.0F;
    return v_select(x < 1.0F, v_splat(NAN), v_area(x, t + v_sqrt(v_fma(t, t, t + t))));
}

/* log1p(2|x| / (1 - |x|)) / 2. Within 2.4 ULP. */
static ALWAYS_INLINE vf32 v_atanh(vf32 x) {
    vf32 a = v_at_most(v_abs(x), 2);
    return v_flip_sign(v_log1p((a + a) / (1.0F - a)) * 0.5F, v_sign_bit(x));
}
