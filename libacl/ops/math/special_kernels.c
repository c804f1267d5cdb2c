/* Functions that are formulas of the elementary ones. */
#include "cpu/simd/math/erf.h"
#include "cpu/simd/math/trig.h"
#include "engines/map/formula.h"

#define IS_NAN(x) BY_FORM(v_is_nan, is_nan_f64)(x)

static inline bool is_nan_f64(double x) {
    return isnan(x);
}

/* Equal infinities are no distance apart. */
#define DISTANCE(x, y) WHERE((x) == (y), NUMBER(0), ABS((x) - (y)))

DEFINE_FORMULA(log_add_exp, 2, 36, vector,
               WHERE(a > b, a, b) + CALL(log1p, CALL(exp, -DISTANCE(a, b))));
DEFINE_FORMULA(log_add_exp2, 2, 36, vector,
               WHERE(a > b, a, b) + CALL(log1p, CALL(exp2, -DISTANCE(a, b))) * NUMBER(M_LOG2E));

DEFINE_FORMULA(x_log_y, 2, 18, vector,
               WHERE(IS_NAN(b), b, WHERE(a == 0, NUMBER(0), CALL(log, b) * a)));

DEFINE_FORMULA(sinc, 1, 20, vector, Element angle = a * NUMBER(M_PI);
               WHERE(a == 0, NUMBER(1), CALL(sin, angle) / angle));

/* The last inputs are the lowest and highest x, and then the gradient beyond them. */
DEFINE_FORMULA(logit, 3, 20, vector, Element x = WHERE(a < b, b, WHERE(a > c, c, a));
               CALL(log, x / (1 - x)));
DEFINE_FORMULA(logit_backward, 5, 2, vector, WHERE((b < c) | (b > d), e, a / ((1 - b) * b)));

/* Winitzki's closed form is within 0.2%, but cancels near zero, where the tangent is as good. Each
 * step of Halley's method, with its division as a series, triples the digits. */
#define WINITZKI 0.147
#define INVERSE_SLOPE NUMBER(1 / M_2_SQRTPI)

DEFINE_FORMULA(
    erfinv, 1, 60, vector, Element x = ABS(a); Element w = CALL(log, (1 - x) * (1 + x));
    Element p = NUMBER(M_2_PI / WINITZKI) + 0.5F * w;
    Element square = CALL(sqrt, (p * p - w * NUMBER(1 / WINITZKI))) - p;
    Element y = WHERE(x < 0.05F, (x * INVERSE_SLOPE), CALL(sqrt, ABS(square)));
    for (int step = 0; step < BY_FORM(1, 3); step++) {
        Element excess = WHERE(x < 0.5F, BY_FORM(v_erf_small, erf)(y) - x, 1 - x - CALL(erfc, y));
        Element newton = BY_FORM(v_exp_normal, exp)(y * y) * INVERSE_SLOPE * excess;
        Element bend = y * newton;
        y -= (1 - bend + bend * bend) * newton;
    };
    CALL(copysign, WHERE(x == 1, NUMBER(INFINITY), y), a));

DEFINE_FORMULA(real_angle, 1, 0, vector,
               WHERE(IS_NAN(a), a, WHERE(a < 0, NUMBER(M_PI), NUMBER(0))));
DEFINE_FORMULA(times_cos, 2, 16, vector, CALL(cos, b) * a);
DEFINE_FORMULA(times_sin, 2, 16, vector, CALL(sin, b) * a);
