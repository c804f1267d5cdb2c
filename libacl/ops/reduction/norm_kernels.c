/* The folds inside norms and variances. */
#include "engines/reduce/define.h"

#include <math.h>

VECTOR_FOLD(sum_squares, 0, (x * x), a + b)
SCALAR_FOLD(sum_squares, F64, F64, 0, (x * x), a + b)
DEFINE_REDUCE(sum_squares, sum, VECTOR_FORMS(sum_squares), FORM(sum_squares, F64));

VECTOR_FOLD(sum_abs, 0, v_abs(x), a + b)
SCALAR_FOLD(sum_abs, F64, F64, 0, fabs(x), a + b)
DEFINE_REDUCE(sum_abs, sum, VECTOR_FORMS(sum_abs), FORM(sum_abs, F64));

VECTOR_FOLD(max_abs, 0, v_abs(x), v_maximum(a, b))
SCALAR_FOLD(max_abs, F64, F64, 0, fabs(x), ((a > b) | (isnan(a) != 0)) ? a : b)
DEFINE_REDUCE(max_abs, max, VECTOR_FORMS(max_abs), FORM(max_abs, F64));

SCALAR_FOLD(min_abs, F64, F64, INFINITY, fabs(x), ((a < b) | (isnan(a) != 0)) ? a : b)
DEFINE_REDUCE(min_abs, min, FORM(min_abs, F64));

SCALAR_FOLD(count_nonzero, F64, F64, 0, x != 0 ? 1.0 : 0.0, a + b)
DEFINE_REDUCE(count_nonzero, sum, FORM(count_nonzero, F64));

/* The parameter is the exponent. */
SCALAR_FOLD(sum_powers, F64, F64, 0, pow(fabs(x), parameter), a + b)
DEFINE_REDUCE(sum_powers, sum, FORM(sum_powers, F64));

static inline double squared_magnitude(Complex128 z) {
    return __real__ z * __real__ z + __imag__ z * __imag__ z;
}

/* The parameter is the mean. */
SCALAR_FOLD(squared_deviations, F64, F64, 0, (x - parameter) * (x - parameter), a + b)
SCALAR_FOLD(squared_deviations, C128, F64, 0, squared_magnitude(x - parameter), a + b)
DEFINE_REDUCE(squared_deviations, sum, FORM(squared_deviations, F64),
              FORM(squared_deviations, C128));
