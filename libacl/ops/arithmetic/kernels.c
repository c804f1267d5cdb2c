/* Signs, reciprocals and square roots. Integers wrap. */
#include "engines/map/define.h"

#include <complex.h>

static inline Complex128 direction_of(Complex128 z) {
    return z == 0 ? 0 : z / cabs(z);
}

DEFINE_MAP(abs, 1, 0, (vector_halves, v_abs(a)), (f64, __builtin_fabs(a)), (ints, a < 0 ? -a : a));

/* Of the complex number a + bi. */
DEFINE_MAP(magnitude, 2, 32, (f32, __builtin_hypotf(a, b)), (f64, __builtin_hypot(a, b)));

DEFINE_MAP(neg, 1, 0, (vector_halves, -a), (f64, -a), (ints, -a), (complexes, -a));

DEFINE_MAP(sign, 1, 0, (vector_halves, v_from_i32((a < 0) - (a > 0))), (f64, (a > 0) - (a < 0)),
           (ints, (a > 0) - (a < 0)), (c128, direction_of(a)));

DEFINE_MAP(reciprocal, 1, 0, (vector_halves, 1 / a), (f64, 1 / a),
           (complexes, complex_div((Element)1, a)));

DEFINE_MAP(sqrt, 1, 2, (vector_halves, v_sqrt(a)), (f64, __builtin_sqrt(a)), (c128, csqrt(a)));

DEFINE_MAP(rsqrt, 1, 4, (vector_halves, 1 / v_sqrt(a)), (f64, 1 / __builtin_sqrt(a)),
           (c128, complex_div((Element)1, csqrt(a))));
