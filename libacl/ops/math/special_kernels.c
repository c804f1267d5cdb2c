/* Functions that are formulas of the elementary ones. */
#include "cpu/simd/math/erfinv_coefficients.h"
#include "cpu/simd/math/f64/erf.h"
#include "cpu/simd/math/f64/trig.h"
#include "cpu/simd/math/trig.h"
#include "engines/map/formula.h"

/* Equal infinities are no distance apart. */
#define DISTANCE(x, y) WHERE((x) == (y), NUMBER(0), ABS((x) - (y)))

DEFINE_FORMULA(log_add_exp, 2, 36, vector,
               WHERE(a > b, a, b) + CALL(log1p, CALL(exp, -DISTANCE(a, b))));
DEFINE_FORMULA(log_add_exp2, 2, 36, vector,
               WHERE(a > b, a, b) + CALL(log1p, CALL(exp2, -DISTANCE(a, b))) * NUMBER(M_LOG2E));

DEFINE_FORMULA(x_log_y, 2, 18, vector,
               WHERE(CALL(is_nan, b), b, WHERE(a == 0, NUMBER(0), CALL(log, b) * a)));

DEFINE_FORMULA(sinc, 1, 20, vector, Element angle = a * NUMBER(M_PI);
               WHERE(a == 0, NUMBER(1), CALL(sin, angle) / angle));

/* The last inputs are the lowest and highest x, and then the gradient beyond them. */
DEFINE_FORMULA(logit, 3, 20, vector, Element x = WHERE(a < b, b, WHERE(a > c, c, a));
               CALL(log, x / (1 - x)));
DEFINE_FORMULA(logit_backward, 5, 2, vector, WHERE((b < c) | (b > d), e, a / ((1 - b) * b)));

/* x times a polynomial in w = -log(1 - x^2), or in its root near the ends. */
static ALWAYS_INLINE vf32 v_erfinv(vf32 x) {
    vf32 w = -v_log((1 - x) * (1 + x));
    vf32 ratio = POLYNOMIAL(w - 3, ERFINV_NEAR_TERMS);
    if (RARELY(v_any(w > 6))) {
        vf32 far = v_select(w == INFINITY, w, POLYNOMIAL(v_sqrt(w) - 3, ERFINV_FAR_TERMS));
        ratio = v_select(w > 6, far, ratio);
    }
    return x * ratio;
}

/* Winitzki's closed form is within 0.2%, but cancels near zero, where the tangent is as good. Each
 * step of Halley's method, with its division as a series, triples the digits. */
static ALWAYS_INLINE vf64 v_erfinv_f64(vf64 a) {
    const double winitzki = 0.147, inverse_slope = 1 / M_2_SQRTPI;
    vf64 x = v_abs_f64(a), w = v_log_f64((1 - x) * (1 + x));
    vf64 p = M_2_PI / winitzki + 0.5 * w;
    vf64 square = v_sqrt_f64(p * p - w * (1 / winitzki)) - p;
    vf64 y = v_select_f64(x < 0.05, x * inverse_slope, v_sqrt_f64(v_abs_f64(square)));
    ROLLED for (int step = 0; step < 3; step++) {
        vf64 excess = v_select_f64(x < 0.5, v_erf_small_f64(y) - x, 1 - x - v_erfc_f64(y));
        vf64 newton = v_exp_normal_f64(y * y) * inverse_slope * excess, bend = y * newton;
        y -= (1 - bend + bend * bend) * newton;
    }
    return v_copysign_f64(SELECT_F64(x == 1, (double)INFINITY, y), a);
}

DEFINE_FORMULA(erfinv, 1, 24, vector, CALL(erfinv, a));

DEFINE_FORMULA(real_angle, 1, 0, vector,
               WHERE(CALL(is_nan, a), a, WHERE(a < 0, NUMBER(M_PI), NUMBER(0))));
DEFINE_FORMULA(times_cos, 2, 16, vector, CALL(cos, b) * a);
DEFINE_FORMULA(times_sin, 2, 16, vector, CALL(sin, b) * a);
