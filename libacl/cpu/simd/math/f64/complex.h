/* Functions of complex128 numbers whose parts are in two vectors. Errors are a few ULP of the
 * result's magnitude. */
#pragma once

#include "cpu/simd/math/f64/log.h"
#include "cpu/simd/math/f64/trig.h"

#include <complex.h>

static __attribute__((noinline, unused)) vc128
v_by_complex_libm(vi64 lanes, vc128 result, double complex (*function)(double complex), vc128 z) {
    ROLLED for (int i = 0; i < LANES_F64; i++) {
        if (lanes[i]) {
            double complex value = function(__builtin_complex(z.real[i], z.imaginary[i]));
            result.real[i] = creal(value);
            result.imaginary[i] = cimag(value);
        }
    }
    return result;
}

/* `result`, but with `function` of z in the lanes that are not usual. */
static ALWAYS_INLINE vc128 v_complex_if(vi64 usual, vc128 result,
                                        double complex (*function)(double complex), vc128 z) {
    if (!SIMD_FUSED_FMA) {
        return v_by_complex_libm(~(vi64){0}, z, function, z);
    }
    return RARELY(!v_all((vi32)usual)) ? v_by_complex_libm(~usual, result, function, z) : result;
}

/* Whether a sum of two squares has all its digits. */
static ALWAYS_INLINE vi64 v_is_moderate(vf64 squares) {
    return (squares > 0x1p-960) & (squares < 0x1p1000);
}

static ALWAYS_INLINE vf64 v_hypot_f64(vf64 x, vf64 y) {
    vf64 squares = v_fma_f64(x, x, y * y);
    vi64 usual = v_is_moderate(squares) | ((x == 0.0) & (y == 0.0));
    return v_unless_2(~usual, v_sqrt_f64(squares), hypot, x, y);
}

/* of_cosine * cos(angle) + i of_sine * sin(angle). */
static ALWAYS_INLINE vc128 v_on_ellipse(vf64 of_cosine, vf64 of_sine, vf64 angle) {
    Turn turn = v_turn(v_abs_f64(angle));
    return (vc128){of_cosine * v_sine_of_turn(turn, 1),
                   of_sine * v_flip_sign_f64(v_sine_of_turn(turn, 0), angle)};
}

static ALWAYS_INLINE vi64 v_is_usual_exponent(vc128 z) {
    return (v_abs_f64(z.real) < EXP_LIMIT_F64) & (v_abs_f64(z.imaginary) < ANGLE_LIMIT_F64);
}

static ALWAYS_INLINE vc128 v_exp_c128(vc128 z) {
    vf64 size = v_exp_normal_f64(z.real);
    return v_complex_if(v_is_usual_exponent(z), v_on_ellipse(size, size, z.imaginary), cexp, z);
}

/* The larger part is sqrt((|z| + |x|) / 2), and the smaller follows from their product. */
static ALWAYS_INLINE vc128 v_sqrt_c128(vc128 z) {
    vf64 x = z.real, y = z.imaginary, squares = v_fma_f64(x, x, y * y);
    vf64 large = v_sqrt_f64((v_sqrt_f64(squares) + v_abs_f64(x)) * 0.5);
    vf64 small = v_abs_f64(y) / (large + large);
    vc128 root = {v_select_f64(x < 0.0, small, large),
                  v_flip_sign_f64(v_select_f64(x < 0.0, large, small), y)};
    return v_complex_if(v_is_moderate(squares), root, csqrt, z);
}
