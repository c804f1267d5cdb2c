/* Exponentials and logarithms. */
#include "cpu/simd/math/exp.h"
#include "cpu/simd/math/log.h"
#include "ops/math/define.h"

DEFINE_COMPLEX_FUNCTION(exp, 12, vector_halves);
DEFINE_REAL_FUNCTION(expm1, 14, vector);
DEFINE_MAP(exp2, 1, 14, (vector, v_exp2(a)), (f64, exp2(a)), (c128, cexp(M_LN2 *a)));

DEFINE_MAP(sigmoid, 1, 16, (vector_halves, v_sigmoid(a)), (f64, 1 / (1 + exp(-a))),
           (c128, 1 / (1 + cexp(-a))));
DEFINE_MAP(silu, 1, 16, (vector_halves, v_silu(a)), (f64, a / (1 + exp(-a))));

DEFINE_COMPLEX_FUNCTION(log, 16, vector);
DEFINE_REAL_FUNCTION(log1p, 22, vector);
DEFINE_MAP(log2, 1, 16, (vector, v_log2(a)), (f64, log2(a)), (c128, clog(a) / M_LN2));
DEFINE_MAP(log10, 1, 16, (vector, v_log10(a)), (f64, log10(a)), (c128, clog(a) / M_LN10));
