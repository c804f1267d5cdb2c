/* Rounding to whole numbers and to decimal places. */
#include "engines/map/define.h"

DEFINE_MAP(floor, 1, 0, (vector_halves, v_floor(a)), (f64, __builtin_floor(a)), (ints, a));

DEFINE_MAP(ceil, 1, 0, (vector_halves, v_ceil(a)), (f64, __builtin_ceil(a)), (ints, a));

DEFINE_MAP(round, 1, 0, (vector_halves, v_round(a)), (f64, __builtin_nearbyint(a)), (ints, a));

DEFINE_MAP(trunc, 1, 0, (vector_halves, v_trunc(a)), (f64, __builtin_trunc(a)), (ints, a));

DEFINE_MAP(frac, 1, 0, (vector_halves, a - v_trunc(a)), (f64, a - __builtin_trunc(a)));

/* To a multiple of 1 / b, and of b. Only whole powers of ten are exact, so both are needed. */
DEFINE_MAP(round_to_fraction, 2, 0, (vector, v_round((a * b)) / b),
           (f64, __builtin_nearbyint((a * b)) / b));

DEFINE_MAP(round_to_multiple, 2, 0, (vector, v_round(a / b) * b),
           (f64, __builtin_nearbyint(a / b) * b));
