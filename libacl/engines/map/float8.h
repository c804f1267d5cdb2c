/* float8 and float32, without branches, so that loops over them are vectorised. The type is
 * DT_F8_E5M2 or DT_F8_E4M3, as a constant. */
#pragma once

#include "base/dtype_id.h"
#include "cpu/simd/types.h"

typedef union Float32Bits {
    float value;
    int32_t bits;
} Float32Bits;

typedef struct Float8Format {
    int dropped_bits;   /* of a float32's mantissa */
    int32_t rebias;     /* the difference of the exponents' biases, as a float32's bits */
    float least;        /* positive value */
    int32_t past_range; /* what values that are too large become */
} Float8Format;

enum { FLOAT8_NAN = 0x7F, F32_INFINITY_BITS = 0x7F800000, F32_UNIT_EXPONENT = 1 << 23 };

/* As in PyTorch, e5m2 overflows to infinity, and e4m3fn, which has none, saturates. */
static ALWAYS_INLINE Float8Format float8_format(DType type) {
    return type == DT_F8_E5M2 ? (Float8Format){21, (127 - 15) << 23, 0x1p-16F, 0x7C}
                              : (Float8Format){20, (127 - 7) << 23, 0x1p-9F, 0x7E};
}

/* To the nearest, with ties to even. */
static ALWAYS_INLINE uint8_t float8_from_f32(DType type, float x) {
    const Float8Format format = float8_format(type);
    const Float32Bits given = {x}, size = {.bits = given.bits & INT32_MAX};
    const int32_t rebased = size.bits - format.rebias, odd = size.bits >> format.dropped_bits & 1;
    const int32_t normal =
        (rebased + (1 << (format.dropped_bits - 1)) - 1 + odd) >> format.dropped_bits;
    /* In this sum the last bit is worth the least value, so the addition does the rounding. */
    const Float32Bits base = {format.least * 0x1p23F}, sum = {base.value + size.value};
    int32_t code = rebased < F32_UNIT_EXPONENT ? sum.bits - base.bits : normal;
    code = code < format.past_range ? code : format.past_range;
    code = size.bits > F32_INFINITY_BITS ? FLOAT8_NAN : code;
    return (uint8_t)(code | (given.bits >> 24 & 0x80));
}

static ALWAYS_INLINE float float8_to_f32(DType type, uint8_t x) {
    const Float8Format format = float8_format(type);
    const int32_t code = x & 0x7F, shifted = code << format.dropped_bits;
    const Float32Bits subnormal = {(float)code * format.least};
    int32_t bits = shifted < F32_UNIT_EXPONENT ? subnormal.bits : shifted + format.rebias;
    bits = code >= (type == DT_F8_E5M2 ? format.past_range : FLOAT8_NAN)
               ? shifted | F32_INFINITY_BITS
               : bits;
    return (Float32Bits){.bits = (int32_t)((uint32_t)bits | (uint32_t)(x & 0x80) << 24)}.value;
}
