/* Circular and hyperbolic functions, and their inverses. */
#include "cpu/simd/math/f64/log.h"
#include "cpu/simd/math/f64/trig.h"
#include "cpu/simd/math/hyperbolic.h"
#include "cpu/simd/math/trig.h"
#include "ops/math/define.h"

DEFINE_COMPLEX_FUNCTION(sin, 16, vector);
DEFINE_COMPLEX_FUNCTION(cos, 16, vector);
DEFINE_COMPLEX_FUNCTION(tan, 16, vector);
DEFINE_COMPLEX_FUNCTION(asin, 14, vector);
DEFINE_COMPLEX_FUNCTION(acos, 14, vector);
DEFINE_COMPLEX_FUNCTION(atan, 14, vector);
DEFINE_MAP(atan2, 2, 20, (vector, v_atan2(a, b)), (vector_f64, v_atan2_f64(a, b)));

DEFINE_COMPLEX_FUNCTION(sinh, 16, vector);
DEFINE_COMPLEX_FUNCTION(cosh, 16, vector);
DEFINE_COMPLEX_FUNCTION(tanh, 14, vector_halves);
DEFINE_COMPLEX_FUNCTION(asinh, 32, vector);
DEFINE_COMPLEX_FUNCTION(acosh, 32, vector);
DEFINE_COMPLEX_FUNCTION(atanh, 28, vector);
