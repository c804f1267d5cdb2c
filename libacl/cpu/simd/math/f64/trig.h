/* Circular functions and their inverses, in float64. */
#pragma once

#include "cpu/simd/math/f64/common.h"

/* Past this, libm takes over. */
#define ANGLE_LIMIT_F64 0x1p30

/* Of an angle's rest modulo pi / 2. Only the quadrant's two low bits mean anything. */
typedef struct Turn {
    vf64 sine, cosine;
    vu64 quadrant;
} Turn;

static ALWAYS_INLINE Turn v_turn(vf64 a) {
    vf64 rounded = FMA_F64(a, M_2_PI, ROUNDER_F64), n = ROUNDER_F64 - rounded, rest = a;
    UNROLLED for (int i = 0; i < 3; i++) {
        rest = FMA_F64(n, HALF_PI_PARTS[i], rest);
    }
    vf64 square = rest * rest;
    return (Turn){ODD_POLYNOMIAL_F64(rest, SIN_TERMS_F64),
                  FMA_F64(square, POLYNOMIAL_F64(square, COS_TERMS_F64), 1.0), (vu64)rounded};
}

/* The sine of the angle that is `quadrants` further on. */
static ALWAYS_INLINE vf64 v_sine_of_turn(Turn turn, unsigned quadrants) {
    vu64 quadrant = turn.quadrant + quadrants;
    return v_flip_sign_f64(v_select_f64((quadrant & 1) == 0, turn.sine, turn.cosine),
                           (vf64)(quadrant << 62));
}

static ALWAYS_INLINE vf64 v_sin_f64(vf64 x) {
    vf64 a = v_abs_f64(x);
    return v_unless(a > ANGLE_LIMIT_F64, v_flip_sign_f64(v_sine_of_turn(v_turn(a), 0), x), sin, x);
}

static ALWAYS_INLINE vf64 v_cos_f64(vf64 x) {
    vf64 a = v_abs_f64(x);
    return v_unless(a > ANGLE_LIMIT_F64, v_sine_of_turn(v_turn(a), 1), cos, x);
}

static ALWAYS_INLINE vf64 v_tan_f64(vf64 x) {
    vf64 a = v_abs_f64(x);
    Turn turn = v_turn(a);
    vf64 slope = v_sine_of_turn(turn, 0) / v_sine_of_turn(turn, 1);
    return v_unless(a > ANGLE_LIMIT_F64, v_flip_sign_f64(slope, x), tan, x);
}

/* quadrants * pi / 2 - x. */
static ALWAYS_INLINE vf64 v_quadrants_minus(double quadrants, vf64 x) {
    return quadrants * HALF_PI_PARTS[0] - (x - quadrants * HALF_PI_PARTS[1]);
}

/* asin(a) up to 1/2, and acos(a) = 2 asin(sqrt((1 - a) / 2)) above. */
static ALWAYS_INLINE vf64 v_nearer_arc_f64(vf64 a) {
    vi64 large = a > 0.5;
    vf64 square = v_select_f64(large, FMA_F64(a, -0.5, 0.5), a * a);
    vf64 root = v_select_f64(large, v_sqrt_f64(square) * 2, a);
    return v_fma_f64(root * square, POLYNOMIAL_F64(square, ASIN_TERMS_F64), root);
}

static ALWAYS_INLINE vf64 v_asin_f64(vf64 x) {
    vf64 a = v_abs_f64(x), arc = v_nearer_arc_f64(a);
    return v_flip_sign_f64(v_select_f64(a > 0.5, v_quadrants_minus(1, arc), arc), x);
}

static ALWAYS_INLINE vf64 v_acos_f64(vf64 x) {
    vf64 a = v_abs_f64(x), arc = v_nearer_arc_f64(a);
    return v_select_f64(a > 0.5, v_select_f64(x < 0.0, v_quadrants_minus(2, arc), arc),
                        v_quadrants_minus(1, v_flip_sign_f64(arc, x)));
}

/* The angle in the first quadrant, measured from an axis or from the diagonal. */
static ALWAYS_INLINE vf64 v_first_angle(vf64 rise, vf64 run) {
    vi64 steep = run < 0.66 * rise, flat = rise < 0.66 * run;
    vf64 slope = v_select_f64(flat, -rise, v_select_f64(steep, run, run - rise)) /
                 v_select_f64(flat, run, v_select_f64(steep, rise, run + rise));
    vf64 quadrants = SELECT_F64(flat, 0.0, SELECT_F64(steep, 1.0, 0.5));
    vf64 arc = ODD_POLYNOMIAL_F64(slope, ATAN_TERMS_F64);
    return quadrants * HALF_PI_PARTS[0] - (arc - quadrants * HALF_PI_PARTS[1]);
}

static ALWAYS_INLINE vf64 v_atan_f64(vf64 x) {
    return v_unless((vi64){0}, v_flip_sign_f64(v_first_angle(v_abs_f64(x), v_splat_f64(1)), x),
                    atan, x);
}

static ALWAYS_INLINE vf64 v_atan2_f64(vf64 y, vf64 x) {
    vf64 sides = v_abs_f64(y) + v_abs_f64(x), arc = v_first_angle(v_abs_f64(y), v_abs_f64(x));
    vf64 angle = v_flip_sign_f64(v_select_f64((vi64)x < 0, v_quadrants_minus(2, arc), arc), y);
    return v_unless_2(~((sides > 0x1p-1000) & (sides < 0x1p1000)), angle, atan2, y, x);
}
