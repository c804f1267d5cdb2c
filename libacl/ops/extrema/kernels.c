/* The larger and the smaller. A NaN in any operand gives NaN. */
#include "engines/map/define.h"

#define LARGER(a, b) ((a) < (b) ? (b) : (a))
#define SMALLER(a, b) ((b) < (a) ? (b) : (a))

static inline double maximum_f64(double a, double b) {
    return __builtin_isnan(b) ? b : LARGER(a, b);
}

static inline double minimum_f64(double a, double b) {
    return __builtin_isnan(b) ? b : SMALLER(a, b);
}

DEFINE_MAP(maximum, 2, 0, (vector_halves, v_maximum(a, b)), (f64, maximum_f64(a, b)),
           (ints, LARGER(a, b)), (u8, LARGER(a, b)));

DEFINE_MAP(minimum, 2, 0, (vector_halves, v_minimum(a, b)), (f64, minimum_f64(a, b)),
           (ints, SMALLER(a, b)), (u8, SMALLER(a, b)));

DEFINE_MAP(clamp, 3, 0, (vector_halves, v_minimum(v_maximum(a, b), c)),
           (f64, minimum_f64(maximum_f64(a, b), c)), (ints, SMALLER(LARGER(a, b), c)),
           (u8, SMALLER(LARGER(a, b), c)));

DEFINE_MAP(relu, 1, 0, (vector_halves, v_select(a < 0, v_splat(0), a)), (f64, a < 0 ? 0 : a),
           (ints, a < 0 ? 0 : a));

DEFINE_MAP(leaky_relu, 2, 0, (vector_halves, v_select(a > 0, a, (a * b))),
           (f64, a > 0 ? a : (a * b)));
