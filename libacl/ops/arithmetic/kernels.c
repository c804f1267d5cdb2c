/* Signs, reciprocals and square roots. Integers wrap. */
#include "cpu/simd/math/f64/complex.h"
#include "engines/map/define_f64.h"

static inline Complex128 direction_of(Complex128 z) {
    return z == 0 ? 0 : z / cabs(z);
}

/* No square leaves the range of float64. An infinity outweighs a NaN. */
static inline vf32 v_hypot(vf32 x, vf32 y) {
    vf64 low = v_low_to_f64(x) * v_low_to_f64(x) + v_low_to_f64(y) * v_low_to_f64(y);
    vf64 high = v_high_to_f64(x) * v_high_to_f64(x) + v_high_to_f64(y) * v_high_to_f64(y);
    return v_select((v_abs(x) == INFINITY) | (v_abs(y) == INFINITY), v_splat(INFINITY),
                    v_from_f64(v_sqrt_f64(low), v_sqrt_f64(high)));
}

DEFINE_MAP(abs, 1, 0, (vector_halves, v_abs(a)), (f64, __builtin_fabs(a)), (ints, a < 0 ? -a : a));

/* Of the complex number a + bi. */
DEFINE_MAP(magnitude, 2, 8, (vector, v_hypot(a, b)), (vector_f64, v_hypot_f64(a, b)));

DEFINE_MAP(neg, 1, 0, (vector_halves, -a), (f64, -a), (ints, -a), (complexes, -a));

DEFINE_MAP(sign, 1, 0, (vector_halves, v_from_i32((a < 0) - (a > 0))), (f64, (a > 0) - (a < 0)),
           (ints, (a > 0) - (a < 0)), (c128, direction_of(a)));

DEFINE_MAP(reciprocal, 1, 0, (vector_halves, 1 / a), (f64, 1 / a),
           (complexes, complex_div((Element)1, a)));

DEFINE_MAP(sqrt, 1, 2, (vector_halves, v_sqrt(a)), (f64, __builtin_sqrt(a)),
           (vector_c128, v_sqrt_c128(a)));

DEFINE_MAP(rsqrt, 1, 4, (vector_halves, 1 / v_sqrt(a)), (f64, 1 / __builtin_sqrt(a)),
           (c128, complex_div((Element)1, csqrt(a))));
