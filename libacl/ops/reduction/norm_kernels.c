/* The folds inside norms and variances. */
#include "cpu/simd/math/f64/log.h"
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

/* Of as many as fit of `count` elements. The other lanes are zero. */
static ALWAYS_INLINE vf64 powers_at(const ReduceTile *tile, int64_t row, int64_t column,
                                    vf64 exponents) {
    int64_t count = min_i64(tile->columns - column, LANES_F64);
    vf64 x = load_vf64(tile->data + row * tile->row_stride + column * sizeof(double), count);
    vi64 is_used = (vi64)(v_lane_numbers() < (int32_t)(2 * count));
    return v_pow_f64(v_abs_f64(x), SELECT_F64(is_used, exponents, 1.0));
}

/* The parameter is the exponent. */
static void sum_powers_rows(const ReduceTile *tile, void *results) {
    for (int64_t row = 0; row < tile->rows; row++) {
        vf64 sums = {0}, exponents = v_splat_f64(((const double *)tile->parameters)[row]);
        for (int64_t at = 0; at < tile->columns; at += LANES_F64) {
            sums += powers_at(tile, row, at, exponents);
        }
        ((double *)results)[row] = v_reduce_sum_f64(sums);
    }
}

static void sum_powers_columns(const ReduceTile *tile, void *results) {
    for (int64_t at = 0; at < tile->columns; at += LANES_F64) {
        vf64 sums = {0}, exponents = v_load_f64((const double *)tile->parameters + at);
        for (int64_t row = 0; row < tile->rows; row++) {
            sums += powers_at(tile, row, at, exponents);
        }
        v_store_f64((double *)results + at, sums);
    }
}

DEFINE_REDUCE(sum_powers, sum, [DT_F64] = {sum_powers_rows, sum_powers_columns, DT_F64});

static inline double squared_magnitude(Complex128 z) {
    return __real__ z * __real__ z + __imag__ z * __imag__ z;
}

/* The parameter is the mean. */
SCALAR_FOLD(squared_deviations, F64, F64, 0, (x - parameter) * (x - parameter), a + b)
SCALAR_FOLD(squared_deviations, C128, F64, 0, squared_magnitude(x - parameter), a + b)
DEFINE_REDUCE(squared_deviations, sum, FORM(squared_deviations, F64),
              FORM(squared_deviations, C128));
