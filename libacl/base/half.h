/* Scalar float16 and bfloat16 conversion: round to nearest, ties to even; NaN stays NaN. */
#pragma once

#include <stdint.h>
#include <string.h>

static inline uint32_t float_bits(float value) {
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

static inline float float_from_bits(uint32_t bits) {
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static inline float bf16_to_float(uint16_t half) {
    return float_from_bits((uint32_t)half << 16);
}

static inline uint16_t float_to_bf16(float value) {
    uint32_t bits = float_bits(value);
    if (value != value) {
        return (uint16_t)(bits >> 16 | 0x40);
    }
    return (uint16_t)((bits + 0x7FFF + (bits >> 16 & 1)) >> 16);
}

static inline float f16_to_float(uint16_t half) {
    uint32_t sign = (uint32_t)(half & 0x8000) << 16;
    uint32_t magnitude = half & 0x7FFF;
    if (magnitude >= 0x7C00) {
        return float_from_bits(sign | 0x7F800000 | magnitude << 13);
    }
    if (magnitude < 0x0400) {
        return float_from_bits(sign | float_bits((float)magnitude * 0x1p-24F));
    }
    return float_from_bits(sign | ((magnitude << 13) + ((127 - 15) << 23)));
}

static inline uint16_t float_to_f16(float value) {
    uint32_t sign = float_bits(value) >> 16 & 0x8000;
    uint32_t magnitude = float_bits(value) & 0x7FFFFFFF;
    if (magnitude > 0x7F800000) {
        return (uint16_t)(sign | 0x7E00 | (magnitude >> 13 & 0x3FF));
    }
    if (magnitude >= float_bits(65520.0F)) {
        return (uint16_t)(sign | 0x7C00);
    }
    if (magnitude < float_bits(0x1p-14F)) {
        /* Floats near 0.5 are 2^-24 apart, as subnormal halves are: the addition rounds. */
        return (uint16_t)(sign | (float_bits(float_from_bits(magnitude) + 0.5F) & 0x7FF));
    }
    magnitude -= (127 - 15) << 23;
    return (uint16_t)(sign | (magnitude + 0xFFF + (magnitude >> 13 & 1)) >> 13);
}
