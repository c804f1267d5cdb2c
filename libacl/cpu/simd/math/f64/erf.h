/* The error function and its relatives, in float64. */
#pragma once

#include "cpu/simd/math/f64/exp.h"

/* For |x| below 1. */
static ALWAYS_INLINE vf64 v_erf_small_f64(vf64 x) {
    return v_fma_f64(x, POLYNOMIAL_F64(x * x, ERF_SMALL_TERMS_F64), x);
}

/* x + x P(x^2) below 1, and 1 - e^Q(|x|) from there. */
static ALWAYS_INLINE vf64 v_erf_f64(vf64 x) {
    vf64 a = v_at_most_f64(v_abs_f64(x), 6);
    vf64 large = 1 - v_exp_normal_f64(POLYNOMIAL_F64(a - 1, ERF_LARGE_TERMS_F64));
    vf64 result = v_flip_sign_f64(v_select_f64(a < 1.0, v_erf_small_f64(a), large), x);
    return v_unless((vi64){0}, result, erf, x);
}

/* Up to here, erfc is a normal number. */
#define ERFC_LIMIT_F64 26.5

/* erfc(a) = t (1 + P) e^(-a^2), where t = knee / (a + knee) leaves P small and flat. What t loses
 * in rounding joins the exponent. The square is apart, for callers whose `a` has been rounded. */
static ALWAYS_INLINE vf64 v_erfc_of_square(vf64 a, Extended square) {
    const double knee = 0.625;
    vf64 t = knee / (a + knee), p = POLYNOMIAL_F64(3 / (a + 3) - 0.5, ERFC_TERMS_F64);
    Extended share = v_exact_product(t, v_splat_f64(knee));
    Extended left = v_ordered_sum(v_splat_f64(knee), -share.high);
    vf64 t_error = (v_fma_f64(-a, t, left.high) + (left.low - share.low)) * (1 / knee);
    ExponentialF64 e = v_exp_parts_f64((Extended){-square.high, t_error - square.low});
    vf64 m = e.linear + e.rest;
    return v_fma_f64(t, v_fma_f64(p, m + 1, m), t) * e.scale;
}

/* libm's own erfc is not within the bound, and gelu's argument must not be rounded. */
static inline double erfc_by_libm(double x) {
    return (double)erfcl(x);
}

static ALWAYS_INLINE vf64 v_erfc_f64(vf64 x) {
    vf64 a = v_abs_f64(v_at_least_f64(x, -7)), tail = v_erfc_of_square(a, v_exact_product(a, a));
    return v_unless(x > ERFC_LIMIT_F64, v_select_f64(x < 0.0, 2 - tail, tail), erfc_by_libm, x);
}

static inline double gelu_by_libm(double x) {
    return (double)(0.5L * x * erfcl(-M_SQRT1_2l * x));
}

static ALWAYS_INLINE vf64 v_gelu_f64(vf64 x) {
    vf64 a = v_abs_f64(v_at_most_f64(x, 10));
    vf64 tail = v_erfc_of_square(a * M_SQRT1_2, v_exact_product(a, a * 0.5));
    vf64 result = x * v_select_f64(x < 0.0, tail * 0.5, FMA_F64(tail, -0.5, 1.0));
    return v_unless(x < -ERFC_LIMIT_F64 * M_SQRT2, result, gelu_by_libm, x);
}
