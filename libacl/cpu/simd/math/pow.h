/* Powers. */
#pragma once

#include "cpu/simd/math/exp.h"
#include "cpu/simd/math/log.h"

/* exponent + log2(1 + fraction), to 37 bits, as a series in fraction / (2 + fraction). */
static ALWAYS_INLINE vf64 v_log2_wide(vf64 fraction, vf64 exponent) {
    const int degree = COUNT_OF(LOG2_RATIO_TERMS) - 1;
    vf64 ratio = fraction / (fraction + 2.0), square = ratio * ratio;
    vf64 sum = v_splat_f64(LOG2_RATIO_TERMS[degree]);
    UNROLLED for (int i = degree - 1; i >= 0; i--) {
        sum = v_fma_f64(sum, square, v_splat_f64(LOG2_RATIO_TERMS[i]));
    }
    return v_fma_f64(ratio, sum, exponent);
}

/* 2^(y log2 |x|), with the exponent in float64. Within 1.4 ULP. */
static ALWAYS_INLINE vf32 v_pow(vf32 x, vf32 y) {
    vf32 a = v_abs(x);
    LogParts parts = v_log_parts(a);
    vf64 low = v_log2_wide(v_low_to_f64(parts.fraction), v_low_to_f64(parts.exponent));
    vf64 high = v_log2_wide(v_high_to_f64(parts.fraction), v_high_to_f64(parts.exponent));
    low *= v_low_to_f64(y);
    high *= v_high_to_f64(y);
    vf32 n = v_round(v_at_least(v_at_most(v_from_f64(low, high), 200), -200));
    vf32 rest = v_from_f64(low - v_low_to_f64(n), high - v_high_to_f64(n));
    vf32 result = v_exp2_split(n, v_at_least(v_at_most(rest, 1), -1));

    vi32 whole = v_round(y) == y;
    vi32 odd = whole & (v_round(y * 0.5F) * 2.0F != y);
    result = v_select((y == 0.0F) | ((a == 1.0F) & (whole | (x > 0.0F))), v_splat(1), result);
    result = v_select((x < 0.0F) & (x > -INFINITY) & ~whole, v_splat(NAN), result);
    return v_flip_sign(result, v_sign_bit(x) & (vu32)odd);
}
