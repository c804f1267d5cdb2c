/* Complex products and quotients as PyTorch computes them on the CPU. C's own * and / call the
 * compiler's library to recover infinities, which is slow and gives other results. */
#pragma once

#include <stdint.h>

typedef float _Complex Complex64;
typedef double _Complex Complex128;

/* The quotient is Smith's: scaling by the divisor's larger part keeps squares from overflowing.
 * GCC 12 fuses a * c - b * d in the vector part of a loop, whatever -ffp-contract says, so that a
 * result would depend on its position. Negating by the sign bit hides that pattern. */
#define DEFINE_COMPLEX_MATH(suffix, Complex, Real, Bits, absolute)                      \
    static inline Real negate_##suffix(Real x) {                                        \
        union {                                                                         \
            Real real;                                                                  \
            Bits bits;                                                                  \
        } value = {x};                                                                  \
        value.bits ^= (Bits)1 << (8 * sizeof x - 1);                                    \
        return value.real;                                                              \
    }                                                                                   \
    static inline Complex complex_mul_##suffix(Complex x, Complex y) {                  \
        Real a = __real__ x, b = __imag__ x, c = __real__ y, d = __imag__ y;            \
        return __builtin_complex(a * c + negate_##suffix(b * d), a * d + b * c);        \
    }                                                                                   \
    static inline Complex complex_div_##suffix(Complex x, Complex y) {                  \
        Real a = __real__ x, b = __imag__ x, c = __real__ y, d = __imag__ y;            \
        if (c == 0 && d == 0) {                                                         \
            return __builtin_complex(a / absolute(c), b / absolute(d));                 \
        }                                                                               \
        if (absolute(c) >= absolute(d)) {                                               \
            Real ratio = d / c, scale = 1 / (c + d * ratio);                            \
            return __builtin_complex((a + b * ratio) * scale, (b - a * ratio) * scale); \
        }                                                                               \
        Real ratio = c / d, scale = 1 / (d + c * ratio);                                \
        return __builtin_complex((a * ratio + b) * scale, (b * ratio - a) * scale);     \
    }

DEFINE_COMPLEX_MATH(c64, Complex64, float, uint32_t, __builtin_fabsf)
DEFINE_COMPLEX_MATH(c128, Complex128, double, uint64_t, __builtin_fabs)

#define complex_mul(x, y) \
    _Generic((x), Complex64: complex_mul_c64, Complex128: complex_mul_c128)(x, y)
#define complex_div(x, y) \
    _Generic((x), Complex64: complex_div_c64, Complex128: complex_div_c128)(x, y)
