/* The error function and its relatives. */
#include "cpu/simd/math/erf.h"
#include "cpu/simd/math/f64/erf.h"
#include "ops/math/define.h"

DEFINE_REAL_FUNCTION(erf, 20, vector);
DEFINE_REAL_FUNCTION(erfc, 24, vector_halves);
DEFINE_REAL_FUNCTION(gelu, 26, vector_halves);
