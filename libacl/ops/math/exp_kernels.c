/* Exponentials and logarithms. */
#include "cpu/simd/math/exp.h"
#include "cpu/simd/math/f64/complex.h"
#include "cpu/simd/math/log.h"
#include "ops/math/define.h"

DEFINE_MAP(exp, 1, 12, (vector_halves, v_exp(a)), (vector_f64, v_exp_f64(a)),
           (vector_c128, v_exp_c128(a)));
DEFINE_REAL_FUNCTION(expm1, 14, vector);
DEFINE_MAP(exp2, 1, 14, (vector, v_exp2(a)), (vector_f64, v_exp2_f64(a)), (c128, cexp(M_LN2 *a)));

DEFINE_MAP(sigmoid, 1, 16, (vector_halves, v_sigmoid(a)), (vector_f64, v_sigmoid_f64(a)),
           (c128, 1 / (1 + cexp(-a))));
DEFINE_MAP(silu, 1, 16, (vector_halves, v_silu(a)), (vector_f64, v_silu_f64(a)));

DEFINE_COMPLEX_FUNCTION(log, 16, vector);
DEFINE_REAL_FUNCTION(log1p, 22, vector);
DEFINE_MAP(log2, 1, 16, (vector, v_log2(a)), (vector_f64, v_log2_f64(a)), (c128, clog(a) / M_LN2));
DEFINE_MAP(log10, 1, 16, (vector, v_log10(a)), (vector_f64, v_log10_f64(a)),
           (c128, clog(a) / M_LN10));
