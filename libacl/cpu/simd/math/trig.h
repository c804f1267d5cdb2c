/* Circular functions and their inverses. */
#pragma once

#include "cpu/simd/math/common.h"

/* The angle rest + quadrant * pi / 2. Only the quadrant's two low bits mean anything. */
typedef struct Angle {
    vf32 rest;
    vu32 quadrant;
} Angle;

/* Past this, three floats of pi / 2 are too few, and libm takes over. */
#define ANGLE_LIMIT 0x1p17F

static ALWAYS_INLINE Angle v_reduce_angle(vf32 a) {
    const double beyond_double = 6.123233995736766e-17; /* pi / 2 - M_PI_2 */
    const float high = (float)M_PI_2, middle = FLOAT_REST(M_PI_2);
    const float low = (float)(M_PI_2 - high - middle + beyond_double);
    vf32 rounded = v_fma_by(a, (float)M_2_PI, v_splat(ROUNDER));
    vf32 n = rounded - ROUNDER;
    vf32 rest = v_fma_exact(n, v_splat(-middle), v_fma_exact(n, v_splat(-high), a));
    return (Angle){v_fma_by(n, -low, rest), (vu32)rounded};
}

static __attribute__((noinline, unused)) vf32 v_huge_angles(vf32 x, vf32 result,
                                                            double (*function)(double)) {
    ROLLED for (int i = 0; i < LANES; i++) {
        if (fabsf(x[i]) > ANGLE_LIMIT) {
            result[i] = (float)function(x[i]);
        }
    }
    return result;
}

/* `result`, but with `function` of x in the lanes that are past ANGLE_LIMIT. */
static ALWAYS_INLINE vf32 v_unless_huge(vf32 x, vf32 result, double (*function)(double)) {
    return RARELY(v_any(v_abs(x) > ANGLE_LIMIT)) ? v_huge_angles(x, result, function) : result;
}

static ALWAYS_INLINE vf32 v_sine_of(Angle angle) {
    vf32 square = angle.rest * angle.rest;
    vf32 sine = ODD_POLYNOMIAL(angle.rest, SIN_TERMS);
    vf32 cosine = v_fma(square, POLYNOMIAL(square, COS_TERMS), v_splat(1));
    return v_flip_sign(v_select((angle.quadrant & 1) == 0, sine, cosine),
                       angle.quadrant >> 1 << 31);
}

/* A polynomial for the sine or cosine of what is left modulo pi / 2. Within 1.7 ULP. */
static ALWAYS_INLINE vf32 v_sin(vf32 x) {
    return v_unless_huge(x, v_flip_sign(v_sine_of(v_reduce_angle(v_abs(x))), v_sign_bit(x)), sin);
}

/* As v_sin, a quadrant on. Within 1.7 ULP. */
static ALWAYS_INLINE vf32 v_cos(vf32 x) {
    Angle angle = v_reduce_angle(v_abs(x));
    angle.quadrant += 1;
    return v_unless_huge(x, v_sine_of(angle), cos);
}

/* A polynomial t of what is left modulo pi / 2, or -1 / t. Within 3 ULP. */
static ALWAYS_INLINE vf32 v_tan(vf32 x) {
    Angle angle = v_reduce_angle(v_abs(x));
    vf32 t = ODD_POLYNOMIAL(angle.rest, TAN_TERMS);
    t = v_select((angle.quadrant & 1) == 0, t, -1.0F / t);
    return v_unless_huge(x, v_flip_sign(t, v_sign_bit(x)), tan);
}

/* constant - x, with the bits of the constant that a float cannot hold. */
static ALWAYS_INLINE vf32 v_subtract_from(double constant, vf32 x) {
    return (float)constant - (x - FLOAT_REST(constant));
}

/* asin(a) up to 1/2, and acos(a) = 2 asin(sqrt((1 - a) / 2)) above. */
static ALWAYS_INLINE vf32 v_nearer_arc(vf32 a) {
    vi32 large = a > 0.5F;
    vf32 square = v_select(large, v_fma_by(a, -0.5F, v_splat(0.5F)), a * a);
    vf32 root = v_select(large, v_sqrt(square) * 2.0F, a);
    return v_fma(root * square, POLYNOMIAL(square, ASIN_TERMS), root);
}

/* See v_nearer_arc. Within 2.6 ULP. */
static ALWAYS_INLINE vf32 v_asin(vf32 x) {
    vf32 a = v_abs(x), arc = v_nearer_arc(a);
    return v_flip_sign(v_select(a > 0.5F, v_subtract_from(M_PI_2, arc), arc), v_sign_bit(x));
}

/* See v_nearer_arc. Within 1.4 ULP. */
static ALWAYS_INLINE vf32 v_acos(vf32 x) {
    vf32 a = v_abs(x), arc = v_nearer_arc(a);
    return v_select(a > 0.5F, v_select(x < 0.0F, v_subtract_from(M_PI, arc), arc),
                    v_subtract_from(M_PI_2, v_flip_sign(arc, v_sign_bit(x))));
}

/* A polynomial of degree 17 in |x| or its reciprocal. Within 1.9 ULP. */
static ALWAYS_INLINE vf32 v_atan(vf32 x) {
    vf32 a = v_abs(x);
    vi32 steep = a > 1.0F;
    vf32 arc = ODD_POLYNOMIAL(v_select(steep, 1.0F / a, a), ATAN_TERMS);
    return v_flip_sign(v_select(steep, v_subtract_from(M_PI_2, arc), arc), v_sign_bit(x));
}

/* As v_atan, of the smaller size over the larger. Within 2.5 ULP. */
static ALWAYS_INLINE vf32 v_atan2(vf32 y, vf32 x) {
    vf32 rise = v_abs(y), run = v_abs(x);
    vi32 steep = rise > run;
    vf32 slope = v_select(steep, run, rise) / v_select(steep, rise, run);
    vf32 of_equals = (vf32)((rise != 0.0F) & (vi32)v_splat(1)); /* for 0 / 0 and inf / inf */
    vf32 arc = ODD_POLYNOMIAL(v_select(rise == run, of_equals, slope), ATAN_TERMS);
    arc = v_select(steep, v_subtract_from(M_PI_2, arc), arc);
    return v_flip_sign(v_select((vi32)x < 0, v_subtract_from(M_PI, arc), arc), v_sign_bit(y));
}
