/* The common activations' gradients, in which `a` is the gradient of the output. */
#include "cpu/simd/math/erf.h"
#include "cpu/simd/math/f64/erf.h"
#include "engines/map/formula.h"

/* b is the forward result. */
DEFINE_FORMULA(tanh_backward, 2, 0, vector_halves, (1 - b * b) * a);
DEFINE_FORMULA(sigmoid_backward, 2, 0, vector_halves, (1 - b) * a * b);

DEFINE_FORMULA(silu_backward, 2, 18, vector_halves, Element s = CALL(sigmoid, b);
               (1 + b * (1 - s)) * s * a);

/* The inputs are the gate and what it multiplies. The gradient is the gate's. */
DEFINE_FORMULA(swiglu, 2, 16, vector_halves, CALL(sigmoid, a) * a * b);
DEFINE_FORMULA(swiglu_backward, 3, 18, vector, Element s = CALL(sigmoid, b);
               (1 + b * (1 - s)) * s * a * c);

DEFINE_FORMULA(leaky_relu_backward, 3, 0, vector, WHERE(b > 0, a, (a * c)));

DEFINE_MAP(threshold, 3, 0, (vector, v_select(a <= b, c, a)), (f64, a <= b ? c : a),
           (ints, a <= b ? c : a));
DEFINE_MAP(threshold_backward, 3, 0, (vector, v_select(b <= c, v_splat(0), a)),
           (f64, b <= c ? 0 : a), (ints, b <= c ? 0 : a));

static double gelu_slope_by_libm(double x) {
    return 0.5 * erfc(-M_SQRT1_2 * x) + x * (exp(-0.5 * x * x) / SQRT_2_PI);
}

static ALWAYS_INLINE vf64 v_gelu_slope_f64(vf64 x) {
    vf64 a = v_abs_f64(x);
    Extended square = v_exact_product(a, a * 0.5);
    vf64 tail = v_erfc_of_square(a * M_SQRT1_2, square) * 0.5;
    vf64 bell = v_exp_extended((Extended){-square.high, -square.low}) * (1 / SQRT_2_PI);
    vf64 slope = v_fma_f64(x, bell, v_select_f64(x < 0.0, tail, 1 - tail));
    return v_unless(a > ERFC_LIMIT_F64 * M_SQRT2, slope, gelu_slope_by_libm, x);
}

DEFINE_MAP(gelu_backward, 2, 30, (vector_halves, v_gelu_slope(b) * a),
           (vector_f64, v_gelu_slope_f64(b) * a));

/* (1 + tanh(u)) / 2 is sigmoid(2u), which does not cancel below zero. 2u = LINEAR x + CUBIC x^3. */
#define LINEAR (M_2_SQRTPI * M_SQRT2)
#define CUBIC (0.044715 * LINEAR)
#define GATE(x) CALL(sigmoid, (NUMBER(LINEAR) + NUMBER(CUBIC) * (x) * (x)) * (x))

DEFINE_FORMULA(gelu_tanh, 1, 20, vector_halves, GATE(a) * a);

/* From the left, so that a saturated gate gives zero before the cube can overflow. */
DEFINE_FORMULA(gelu_tanh_backward, 2, 24, vector, Element s = GATE(b);
               Element bell = (1 - s) * s * b;
               (s + bell * NUMBER(LINEAR) + bell * b * b * NUMBER(3 * CUBIC)) * a);

#define RAMP(x) (CALL(at_most, CALL(at_least, (x) + 3, 0), 6) / 6)

DEFINE_MAP(hardsigmoid, 1, 2, (vector, RAMP(a)), (vector_f64, RAMP(a)), (ints, a >= 3));
DEFINE_FORMULA(hardsigmoid_backward, 2, 2, vector, WHERE(ABS(b) < 3, a / 6, NUMBER(0)));
DEFINE_FORMULA(hardswish, 1, 2, vector, RAMP(a) * a);
DEFINE_FORMULA(hardswish_backward, 2, 2, vector,
               WHERE(b <= -3, NUMBER(0), WHERE(b < 3, (b / 3 + 0.5F) * a, a)));
DEFINE_FORMULA(hardtanh_backward, 4, 0, vector, WHERE((b <= c) | (b >= d), NUMBER(0), a));

/* The inputs are the value and its gate. The gradient is the gate's. */
DEFINE_FORMULA(glu, 2, 16, vector, CALL(sigmoid, b) * a);
DEFINE_FORMULA(glu_backward, 3, 18, vector, Element s = CALL(sigmoid, c); (1 - s) * s * b * a);

DEFINE_FORMULA(softshrink, 2, 0, vector, WHERE(a > b, a - b, WHERE(a < -b, a + b, a * 0)));
DEFINE_FORMULA(shrink_backward, 3, 0, vector, WHERE(ABS(b) <= c, NUMBER(0), a));

DEFINE_FORMULA(slope_backward, 2, 0, vector, WHERE(b > 0, NUMBER(0), (a * b)));

/* What a rectifier multiplies `a` by, if its slope is b. */
DEFINE_FORMULA(rectifier_factor, 2, 0, vector, WHERE(a <= 0, b, NUMBER(1)));
