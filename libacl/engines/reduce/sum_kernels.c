/* Sums and products. Integers wrap, as PyTorch's do. */
#include "engines/reduce/define.h"

VECTOR_FOLD(sum, 0, x, a + b)
SCALAR_FOLD(sum, F64, F64, 0, x, a + b)
SCALAR_FOLD(sum, I64, I64, 0, x, (int64_t)((uint64_t)a + (uint64_t)b))
SCALAR_FOLD(sum, C128, C128, 0, x, a + b)
DEFINE_REDUCE(sum, sum, VECTOR_FORMS(sum), FORM(sum, F64), FORM(sum, I64), FORM(sum, C128));

VECTOR_FOLD(nansum, 0, v_select(v_is_nan(x), v_splat(0), x), a + b)
SCALAR_FOLD(nansum, F64, F64, 0, __builtin_isnan(x) ? 0 : x, a + b)
DEFINE_REDUCE(nansum, sum, VECTOR_FORMS(nansum), FORM(nansum, F64), FORM(sum, I64));

VECTOR_FOLD(product, 1, x, (a * b))
SCALAR_FOLD(product, F64, F64, 1, x, (a * b))
SCALAR_FOLD(product, I64, I64, 1, x, (int64_t)((uint64_t)a * (uint64_t)b))
SCALAR_FOLD(product, C128, C128, 1, x, complex_mul(a, b))
DEFINE_REDUCE(product, product, VECTOR_FORMS(product), FORM(product, F64), FORM(product, I64),
              FORM(product, C128));
