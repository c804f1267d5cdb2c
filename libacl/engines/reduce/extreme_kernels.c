/* The largest and smallest elements. NaN beats every number. */
#include "engines/reduce/define.h"

#include <math.h>

VECTOR_FOLD(max, -INFINITY, x, v_maximum(a, b))
SCALAR_FOLD(max, F64, F64, -INFINITY, x, ((a > b) | (isnan(a) != 0)) ? a : b)
SCALAR_FOLD(max, I32, I32, INT32_MIN, x, a > b ? a : b)
SCALAR_FOLD(max, I64, I64, INT64_MIN, x, a > b ? a : b)
SCALAR_FOLD(max, BOOL, BOOL, 0, x != 0, a | b)
DEFINE_REDUCE(max, max, VECTOR_FORMS(max), FORM(max, F64), FORM(max, I32), FORM(max, I64),
              FORM(max, BOOL));

VECTOR_FOLD(min, INFINITY, x, v_minimum(a, b))
SCALAR_FOLD(min, F64, F64, INFINITY, x, ((a < b) | (isnan(a) != 0)) ? a : b)
SCALAR_FOLD(min, I32, I32, INT32_MAX, x, a < b ? a : b)
SCALAR_FOLD(min, I64, I64, INT64_MAX, x, a < b ? a : b)
SCALAR_FOLD(min, BOOL, BOOL, 1, x != 0, (a & b))
DEFINE_REDUCE(min, min, VECTOR_FORMS(min), FORM(min, F64), FORM(min, I32), FORM(min, I64),
              FORM(min, BOOL));
