/* The error function and its relatives. */
#include "cpu/simd/math/erf.h"
#include "ops/math/define.h"

DEFINE_REAL_FUNCTION(erf, 20, vector);
DEFINE_REAL_FUNCTION(erfc, 24, vector_halves);
DEFINE_MAP(gelu, 1, 26, (vector_halves, v_gelu(a)), (f64, 0.5 * a * erfc(-M_SQRT1_2 * a)));
