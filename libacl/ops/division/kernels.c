/* Rounded quotients and their remainders. The two integer divisors that would trap do not: 0 gives
 * 0, and -1 a negation that wraps. */
#include "engines/map/define.h"

#include <math.h>

/* Whether a truncated quotient with this remainder lies above the true one. */
#define WAS_ROUNDED_UP(rest, divisor) (((rest) != 0) & (((rest) < 0) != ((divisor) < 0)))

#define TRUNCATED_REST(a, b) ((b) == 0 || (b) == -1 ? 0 : (a) % (b))

/* While the quotient has at most 24 bits, this is exact for float32 operands. */
static inline vf64 v_short_rest(vf64 a, vf64 b) {
    vf64 nearest = (a / b + 0x1p52) - 0x1p52;
    vf64 rest = a - nearest * b;
    return v_select_f64(rest < 0, rest + b, rest);
}

static inline vf32 v_truncated_rest(vf32 a, vf32 b) {
    vf32 x = v_abs(a), y = v_abs(b);
    vf32 rest = v_from_f64(v_short_rest(v_low_to_f64(x), v_low_to_f64(y)),
                           v_short_rest(v_high_to_f64(x), v_high_to_f64(y)));
    vi32 is_long = (x >= y * 0x1p24F) | (y == INFINITY);
    if (v_any(is_long)) {
        ROLLED for (int i = 0; i < LANES; i++) {
            rest[i] = is_long[i] ? fmodf(x[i], y[i]) : rest[i];
        }
    }
    return v_copysign(rest, a);
}

static inline vf32 v_floored_rest(vf32 a, vf32 b) {
    vf32 rest = v_truncated_rest(a, b);
    return v_select(WAS_ROUNDED_UP(rest, b), rest + b, rest);
}

static inline double floored_rest_f64(double a, double b) {
    double rest = fmod(a, b);
    return WAS_ROUNDED_UP(rest, b) ? rest + b : rest;
}

/* floor(a / b) would be one too high where the division rounds up to a whole number. Without the
 * remainder, which is exact, the quotient is whole but for rounding. */
static inline double floored_quotient_f64(double a, double b) {
    double rest = fmod(a, b);
    double nearly = (a - rest) / b - WAS_ROUNDED_UP(rest, b);
    double whole = floor(nearly) + (nearly - floor(nearly) > 0.5);
    return b == 0 ? a / b : nearly == 0 ? copysign(0, a / b) : whole;
}

static inline vf32 v_floored_quotient(vf32 a, vf32 b) {
    vf32 rest = v_truncated_rest(a, b);
    vf32 nearly = (a - rest) / b + v_from_i32(WAS_ROUNDED_UP(rest, b));
    vf32 whole = v_floor(nearly) - v_from_i32(nearly - v_floor(nearly) > 0.5F);
    return v_select(b == 0, a / b, v_select(nearly == 0, v_copysign(nearly, a / b), whole));
}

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

DEFINE_MAP(div_floor, 2, 24, (vector, v_floored_quotient(a, b)), (f64, floored_quotient_f64(a, b)),
           (ints, floored_quotient(a, b)));

DEFINE_MAP(rest_floor, 2, 24, (vector, v_floored_rest(a, b)), (f64, floored_rest_f64(a, b)),
           (ints, floored_rest(a, b)));

DEFINE_MAP(rest_trunc, 2, 24, (vector, v_truncated_rest(a, b)), (f64, fmod(a, b)),
           (ints, TRUNCATED_REST(a, b)));

/* Takes out the factors of two, and so never divides. */
static inline int64_t common_divisor(int64_t first, int64_t second) {
    uint64_t a = first < 0 ? -(uint64_t)first : (uint64_t)first;
    uint64_t b = second < 0 ? -(uint64_t)second : (uint64_t)second;
    if (a == 0 || b == 0) {
        return (int64_t)(a | b);
    }
    int twos = __builtin_ctzll(a | b);
    for (a >>= __builtin_ctzll(a); b != 0;) {
        b >>= __builtin_ctzll(b);
        uint64_t smaller = a < b ? a : b;
        b = (a < b ? b : a) - smaller;
        a = smaller;
    }
    return (int64_t)(a << twos);
}

DEFINE_MAP(gcd, 2, 64, (ints, (Element)common_divisor(a, b)));
