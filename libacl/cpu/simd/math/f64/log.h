/* Logarithms in float64, and the functions that are made of them. */
#pragma once

#include "cpu/simd/math/f64/exp.h"

static ALWAYS_INLINE vi64 v_is_positive_normal(vf64 x) {
    return (x >= 0x1p-1022) & (x < (double)INFINITY);
}

/* n ln 2 + 2 atanh(s), with s = f / (2 + f), for a normal x = 2^n (1 + f) above zero. It has 58
 * bits, or 64 for a power, and then its low part is below 2^-40 of the high. */
static ALWAYS_INLINE Extended v_log_extended(vf64 x, bool for_power) {
    const vu64 one = (vu64)v_splat_f64(1);
    vu64 biased = ((vu64)x + (one - (vu64)v_splat_f64(M_SQRT1_2))) >> 52;
    vf64 n = (vf64)(biased | (vu64)v_splat_f64(ROUNDER_F64)) - (ROUNDER_F64 + 1023);
    vf64 f = (vf64)((vu64)x - (biased << 52) + one) - 1;

    vf64 s = f / (2 + f);
    vf64 twice_lost = v_fma_f64(-s, f, FMA_F64(s, -2.0, f)) * (1 - s);
    Extended square = v_exact_product(s, s), cube = v_exact_product(square.high, s);
    vf64 series = POLYNOMIAL_F64(square.high, LOG_TERMS_F64);

    Extended whole = v_exact_product(n, v_splat_f64(LN2_PARTS[0]));
    Extended sum = v_ordered_sum(whole.high, s + s);
    vf64 low = sum.low + FMA_F64(n, LN2_PARTS[1], whole.low) + twice_lost;
    if (!for_power) {
        return (Extended){
            sum.high, v_fma_f64(cube.high, FMA_F64(square.high, series, TWO_THIRDS_PARTS[0]), low)};
    }
    Extended third = v_exact_product(cube.high, v_splat_f64(TWO_THIRDS_PARTS[0]));
    third.low = FMA_F64(v_fma_f64(square.low, s, cube.low), TWO_THIRDS_PARTS[0], third.low);
    sum = v_ordered_sum(sum.high, third.high);
    low += v_fma_f64(twice_lost, square.high, third.low) + sum.low;
    return v_ordered_sum(
        sum.high, v_fma_f64(cube.high, FMA_F64(square.high, series, TWO_THIRDS_PARTS[1]), low));
}

static ALWAYS_INLINE vf64 v_log_f64(vf64 x) {
    Extended value = v_log_extended(x, false);
    return v_unless(~v_is_positive_normal(x), value.high + value.low, log, x);
}

/* Rounds once, so that it is exact at the powers of the base. */
static ALWAYS_INLINE vf64 v_log_times(vf64 x, const double parts[2], double (*function)(double)) {
    Extended value = v_log_extended(x, false);
    vf64 result =
        FMA_F64(value.high, parts[0], FMA_F64(value.low, parts[0], value.high * parts[1]));
    return v_unless(~v_is_positive_normal(x), result, function, x);
}

static ALWAYS_INLINE vf64 v_log2_f64(vf64 x) {
    return v_log_times(x, LOG2E_PARTS, log2);
}

static ALWAYS_INLINE vf64 v_log10_f64(vf64 x) {
    return v_log_times(x, LOG10E_PARTS, log10);
}

/* log(1 + x), corrected for the rounding of that sum. */
static ALWAYS_INLINE vf64 v_log1p_f64(vf64 x) {
    vf64 sum = x + 1;
    Extended value = v_log_extended(sum, false);
    vf64 result = v_copysign_f64(value.high + (value.low + (x - (sum - 1)) / sum), x);
    return v_unless(~v_is_positive_normal(sum), result, log1p, x);
}

/* e^(y log |x|), with an extended exponent. */
static ALWAYS_INLINE vf64 v_pow_f64(vf64 x, vf64 y) {
    vf64 a = v_abs_f64(x), rounded = y + ROUNDER_F64;
    Extended logarithm = v_log_extended(a, true), power = v_exact_product(logarithm.high, y);
    power.low = v_fma_f64(logarithm.low, y, power.low);
    vi64 is_whole = (rounded - ROUNDER_F64 == y) & (v_abs_f64(y) < 0x1p51);
    vi64 vanishes = ((vi64)x == 0) & (y > 0.0);
    vi64 size = (vi64)v_exp_extended(power) & ~vanishes;
    vf64 result = v_flip_sign_f64((vf64)size, (vf64)((vu64)x & (vu64)rounded << 63));
    vi64 usual =
        v_is_positive_normal(a) & (v_abs_f64(power.high) < EXP_LIMIT_F64) & ((x > 0.0) | is_whole);
    return v_unless_2(~(usual | vanishes), result, pow, x, y);
}

/* Beyond this, a square may overflow. */
#define SQUARE_LIMIT_F64 0x1p500

static ALWAYS_INLINE vf64 v_asinh_f64(vf64 x) {
    vf64 a = v_abs_f64(x), square = a * a;
    vf64 area = v_log1p_f64(a + square / (v_sqrt_f64(square + 1) + 1));
    return v_unless(a > SQUARE_LIMIT_F64, v_flip_sign_f64(area, x), asinh, x);
}

static ALWAYS_INLINE vf64 v_acosh_f64(vf64 x) {
    vf64 t = x - 1, area = v_log1p_f64(t + v_sqrt_f64(v_fma_f64(t, t, t + t)));
    return v_unless((x < 1.0) | (x > SQUARE_LIMIT_F64), area, acosh, x);
}

static ALWAYS_INLINE vf64 v_atanh_f64(vf64 x) {
    vf64 a = v_at_most_f64(v_abs_f64(x), 2);
    return v_flip_sign_f64(v_log1p_f64((a + a) / (1 - a)) * 0.5, x);
}
