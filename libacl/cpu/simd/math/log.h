/* Logarithms. */
#pragma once

#include "cpu/simd/math/common.h"

/* The value (1 + fraction) * 2^exponent, where 1 + fraction is between sqrt(1/2) and sqrt(2). */
typedef struct LogParts {
    vf32 fraction, exponent;
} LogParts;

static ALWAYS_INLINE LogParts v_log_parts_normal(vf32 x) {
    vi32 exponent = ((vi32)x - (vi32)v_splat((float)M_SQRT1_2)) >> 23;
    return (LogParts){(vf32)((vu32)x - ((vu32)exponent << 23)) - 1.0F, v_from_i32(exponent)};
}

/* For any x. Where the logarithm is infinite or NaN, the exponent is that value. */
static ALWAYS_INLINE LogParts v_log_parts(vf32 x) {
    if (RARELY(!v_all((x >= 0x1p-126F) & (x < INFINITY)))) {
        vi32 small = x < 0x1p-126F;
        LogParts parts = v_log_parts_normal(v_select(small, x * 0x1p23F, x));
        vf32 exponent = v_select(small, parts.exponent - 23.0F, parts.exponent);
        exponent = v_select(x == 0.0F, v_splat(-INFINITY), v_select(x < INFINITY, exponent, x));
        return (LogParts){parts.fraction, v_select(x < 0.0F, v_splat(NAN), exponent)};
    }
    return v_log_parts_normal(x);
}

/* log(1 + fraction) - fraction. */
static ALWAYS_INLINE vf32 v_log_tail(vf32 fraction) {
    return fraction * fraction * POLYNOMIAL(fraction, LOG_TERMS);
}

/* The logarithm, plus a correction far below it. */
static ALWAYS_INLINE vf32 v_log_corrected(LogParts parts, vf32 correction) {
    vf32 small = v_fma_by(parts.exponent, LN2_LOW, correction) + v_log_tail(parts.fraction);
    return v_fma_by(parts.exponent, LN2_HIGH, parts.fraction + small);
}

/* n ln 2 + log(1 + f), with a polynomial of degree 10. Within 1.1 ULP. */
static ALWAYS_INLINE vf32 v_log(vf32 x) {
    return v_log_corrected(v_log_parts(x), v_splat(-0.0F));
}

/* log(1 + fraction) * scale. */
static ALWAYS_INLINE vf32 v_log_scaled(vf32 fraction, double scale) {
    vf32 small = v_fma_by(v_log_tail(fraction), (float)scale, fraction * FLOAT_REST(scale));
    return v_fma_by(fraction, (float)scale, small);
}

/* As v_log; exact at powers of two. Within 2.3 ULP. */
static ALWAYS_INLINE vf32 v_log2(vf32 x) {
    LogParts parts = v_log_parts(x);
    return parts.exponent + v_log_scaled(parts.fraction, M_LOG2E);
}

/* As v_log. Within 2.2 ULP. */
static ALWAYS_INLINE vf32 v_log10(vf32 x) {
    const float high = 0x1.344p-2F, low = (float)(M_LN2 / M_LN10 - high);
    LogParts parts = v_log_parts(x);
    vf32 small = v_fma_by(parts.exponent, low, v_log_scaled(parts.fraction, M_LOG10E));
    return v_fma_by(parts.exponent, high, small);
}

/* v_log of 1 + x, corrected for the rounding of that sum. Within 1.2 ULP. */
static ALWAYS_INLINE vf32 v_log1p(vf32 x) {
    vf32 sum = x + 1.0F;
    vf32 lost = (vf32)((vi32)(x - (sum - 1.0F)) & (x < 0x1p24F));
    return v_copysign(v_log_corrected(v_log_parts(sum), lost / v_at_least(sum, 0x1p-24F)), x);
}
