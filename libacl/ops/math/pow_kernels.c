/* Powers, in general and for the exponents that PyTorch treats apart. Integers wrap. */
#include "cpu/simd/math/f64/complex.h"
#include "cpu/simd/math/pow.h"
#include "ops/math/define.h"

/* A negative exponent gives the quotient, truncated; and 0 for a base of 0. */
static inline int64_t integer_power(int64_t base, int64_t exponent) {
    if (exponent < 0) {
        return base != 1 && base != -1 ? 0 : exponent & 1 ? base : 1;
    }
    int64_t result = 1;
    for (; exponent != 0; exponent >>= 1, base *= base) {
        result *= exponent & 1 ? base : 1;
    }
    return result;
}

DEFINE_MAP(pow, 2, 80, (vector, v_pow(a, b)), (vector_f64, v_pow_f64(a, b)),
           (ints, (Element)integer_power(a, b)), (c128, b == 0 ? 1 : cpow(a, b)));

/* The gradient of a square asks for this. */
DEFINE_MAP(pow_1, 1, 0, (vector_halves, a), (f64, a), (ints, a), (c128, a));

DEFINE_MAP(pow_2, 1, 0, (vector_halves, (a * a)), (f64, (a * a)), (ints, (a * a)),
           (c128, complex_mul(a, a)));

DEFINE_MAP(pow_3, 1, 0, (vector, (a * a * a)), (f64, (a * a * a)), (ints, (a * a * a)),
           (c128, complex_mul(complex_mul(a, a), a)));

DEFINE_MAP(pow_half, 1, 4, (vector, v_sqrt(a)), (f64, sqrt(a)), (vector_c128, v_sqrt_c128(a)));

DEFINE_MAP(pow_minus_half, 1, 8, (vector, 1.0F / v_sqrt(a)), (f64, 1 / sqrt(a)),
           (c128, complex_div((Element)1, csqrt(a))));

DEFINE_MAP(pow_minus_1, 1, 4, (vector, 1.0F / a), (f64, 1 / a), (c128, complex_div((Element)1, a)));

DEFINE_MAP(pow_minus_2, 1, 4, (vector, 1.0F / (a * a)), (f64, 1 / (a * a)),
           (c128, complex_div((Element)1, complex_mul(a, a))));
