/* The four operations. Integers wrap. */
#include "engines/map/formula.h"

DEFINE_MAP(add, 2, 0, (vector_by_number, a + b), (f64, a + b), (ints, a + b), (complexes, a + b));

DEFINE_MAP(sub, 2, 0, (vector_by_number, a - b), (f64, a - b), (ints, a - b), (complexes, a - b));

DEFINE_MAP(add_scaled, 3, 0, (vector_by_number, v_fma(c, b, a)), (f64, fma_f64(c, b, a)),
           (ints, a + (c * b)), (complexes, a + complex_mul(c, b)));

DEFINE_MAP(sub_scaled, 3, 0, (vector_halves, v_fma(-c, b, a)), (f64, fma_f64(-c, b, a)),
           (ints, a - (c * b)), (complexes, a - complex_mul(c, b)));

DEFINE_MAP(mul, 2, 0, (vector_by_number, (a * b)), (f64, (a * b)), (ints, (a * b)),
           (complexes, complex_mul(a, b)));

DEFINE_MAP(div, 2, 0, (vector_by_number, a / b), (f64, a / b), (complexes, complex_div(a, b)));

/* Toward zero. The two divisors that would trap give 0, and a negation that wraps. */
DEFINE_MAP(div_integers, 2, 24, (ints, b == 0 ? 0 : b == -1 ? -a : a / b));

DEFINE_MAP(product_difference, 4, 0, (vector, (a * b - c * d)), (f64, (a * b - c * d)),
           (ints, (a * b - c * d)), (complexes, complex_mul(a, b) - complex_mul(c, d)));

DEFINE_FORMULA(masked_scale, 3, 0, vector, (a * b * c));
