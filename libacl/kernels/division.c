/* Rounded quotients and their remainders. The two integer divisors that would trap do not: 0 gives
 * 0, and -1 a negation that wraps. */
#include "kernels/map_define.h"

#include <tgmath.h>

/* Whether a truncated quotient with this remainder lies above the true one. */
#define WAS_ROUNDED_UP(rest, divisor) (((rest) != 0) & (((rest) < 0) != ((divisor) < 0)))

#define TRUNCATED_REST(a, b) ((b) == 0 || (b) == -1 ? 0 : (a) % (b))

/* While the quotient has at most 24 bits, float64 gives the exact remainder far sooner than fmod.
 */
static inline float truncated_rest_f32(float a, float b) {
    double quotient = (double)a / b;
    if (fabs(quotient) < 0x1p24 && isfinite(b)) {
        return copysign((float)(a - (double)(int32_t)quotient * b), a);
    }
    return fmod(a, b);
}

static inline double truncated_rest_f64(double a, double b) {
    return fmod(a, b);
}

/* floor(a / b) would be one too high where the division rounds up to a whole number. Without the
 * remainder, which is exact, the quotient is whole but for rounding. */
#define DEFINE_FLOORED(Real, name)                                                                 \
    static inline Real floored_quotient_##name(Real a, Real b) {                                   \
        if (b == 0) {                                                                              \
            return a / b;                                                                          \
        }                                                                                          \
        Real rest = truncated_rest_##name(a, b);                                                   \
        Real nearly = (a - rest) / b - (Real)WAS_ROUNDED_UP(rest, b);                              \
        Real whole = floor(nearly);                                                                \
        return nearly == 0 ? copysign(nearly, a / b) : whole + (Real)(nearly - whole > (Real)0.5); \
    }                                                                                              \
    static inline Real floored_rest_##name(Real a, Real b) {                                       \
        Real rest = truncated_rest_##name(a, b);                                                   \
        return WAS_ROUNDED_UP(rest, b) ? rest + b : rest;                                          \
    }

DEFINE_FLOORED(float, f32)
DEFINE_FLOORED(double, f64)

static inline int64_t floored_quotient(int64_t a, int64_t b) {
    if (b == 0 || b == -1) {
        return a * b;
    }
    return a / b - WAS_ROUNDED_UP(a % b, b);
}

static inline int64_t floored_rest(int64_t a, int64_t b) {
    int64_t rest = TRUNCATED_REST(a, b);
    return WAS_ROUNDED_UP(rest, b) ? rest + b : rest;
}

DEFINE_MAP(div_trunc, 2, 2, (vector, v_trunc(a / b)), (f64, trunc(a / b)));

DEFINE_MAP(div_floor, 2, 64, (f32, floored_quotient_f32(a, b)), (f64, floored_quotient_f64(a, b)),
           (ints, floored_quotient(a, b)));

DEFINE_MAP(rest_floor, 2, 64, (f32, floored_rest_f32(a, b)), (f64, floored_rest_f64(a, b)),
           (ints, floored_rest(a, b)));

DEFINE_MAP(rest_trunc, 2, 64, (f32, truncated_rest_f32(a, b)), (f64, truncated_rest_f64(a, b)),
           (ints, TRUNCATED_REST(a, b)));
