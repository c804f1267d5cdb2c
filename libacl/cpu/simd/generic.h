/* The primitives of simd.h in plain C, for any CPU. */
#pragma once

#include "cpu/simd/types.h"

#define SIMD_REGISTERS 16
#define SIMD_FUSED_FMA 0

static inline vf32 v_fma(vf32 a, vf32 b, vf32 c) {
    return a * b + c;
}

static inline vf64 v_fma_f64(vf64 a, vf64 b, vf64 c) {
    return a * b + c;
}

static inline vf32 v_select(vi32 mask, vf32 yes, vf32 no) {
    return (vf32)((mask & (vi32)yes) | (~mask & (vi32)no));
}

static inline bool v_any(vi32 mask) {
    return (((vi64)mask)[0] | ((vi64)mask)[1]) != 0;
}

static inline vf32 v_min(vf32 a, vf32 b) {
    return v_select(a < b, a, b);
}

static inline vf32 v_max(vf32 a, vf32 b) {
    return v_select(a > b, a, b);
}

static inline vf32 v_sqrt(vf32 x) {
    for (int i = 0; i < LANES; i++) {
        x[i] = __builtin_sqrtf(x[i]);
    }
    return x;
}

static inline vf32 v_round(vf32 x) {
    /* Floats from 2^23 up are whole, so the addition rounds. */
    vf32 magnitude = (vf32)((vi32)x & INT32_MAX);
    vf32 whole = v_select(magnitude < 0x1p23F, magnitude + 0x1p23F - 0x1p23F, magnitude);
    return (vf32)((vi32)whole | ((vi32)x & INT32_MIN));
}

static inline vf32 v_floor(vf32 x) {
    vf32 nearest = v_round(x);
    return v_select(nearest > x, nearest - 1.0F, nearest);
}

static inline vf32 v_ceil(vf32 x) {
    return -v_floor(-x);
}

static inline vf32 v_trunc(vf32 x) {
    return (vf32)((vi32)v_floor((vf32)((vi32)x & INT32_MAX)) | ((vi32)x & INT32_MIN));
}

static inline vi32 v_to_i32(vf32 x) {
    vi32 fits = (x >= -0x1p31F) & (x < 0x1p31F);
    return __builtin_convertvector((vf32)((vi32)x & fits), vi32);
}

static inline vf64 v_low_to_f64(vf32 x) {
    return (vf64){x[0], x[1]};
}

static inline vf64 v_high_to_f64(vf32 x) {
    return (vf64){x[2], x[3]};
}

static inline vf32 v_from_f64(vf64 low, vf64 high) {
    return (vf32){(float)low[0], (float)low[1], (float)high[0], (float)high[1]};
}

static inline vu32 v_widen(vhalf x) {
    return __builtin_convertvector(x, vu32);
}

static inline vi32 v_load_i8(const void *from) {
    const int8_t *bytes = from;
    return (vi32){bytes[0], bytes[1], bytes[2], bytes[3]};
}

static inline vhalf v_narrow(vu32 x) {
    return __builtin_convertvector(x, vhalf);
}

/* This and v_to_f16 take every branch of base/half.h, and select. */
static inline vf32 v_from_f16(vhalf x) {
    vu32 bits = v_widen(x);
    vi32 magnitude = (vi32)bits & 0x7FFF;
    vi32 normal = (magnitude << 13) + ((127 - 15) << 23);
    normal |= (magnitude >= 0x7C00) & 0x7F800000;
    vf32 subnormal = __builtin_convertvector(magnitude, vf32) * 0x1p-24F;
    vf32 value = v_select(magnitude < 0x0400, subnormal, (vf32)normal);
    return (vf32)((vu32)value | (bits & 0x8000) << 16);
}

static inline vhalf v_to_f16(vf32 x) {
    vu32 bits = (vu32)x & INT32_MAX;
    vf32 magnitude = (vf32)bits;
    vu32 normal = (bits - ((127 - 15) << 23) + 0xFFF + (bits >> 13 & 1)) >> 13;
    vu32 subnormal = (vu32)(magnitude + 0.5F) & 0x7FF;
    vi32 special = 0x7C00 | (((vi32)bits > 0x7F800000) & 0x200);
    vf32 finite = v_select(magnitude < 0x1p-14F, (vf32)subnormal, (vf32)normal);
    vu32 half = (vu32)v_select(magnitude < 65520.0F, finite, (vf32)special);
    return v_narrow(half | ((vu32)x >> 16 & 0x8000));
}

static inline vu32 v_load_quads(const char *from, int64_t stride) {
    (void)stride;
    vu32 x;
    memcpy(&x, from, sizeof x);
    return x;
}

static ALWAYS_INLINE void v_zip_quads(int size, vu32 a, vu32 b, vu32 out[2]) {
    typedef uint8_t vu8 __attribute__((vector_size(VECTOR_BYTES)));
    typedef uint16_t vu16 __attribute__((vector_size(VECTOR_BYTES)));
#define ZIP(Vector, ...) (vu32) __builtin_shufflevector((Vector)a, (Vector)b, __VA_ARGS__)
    if (size == 1) {
        out[0] = ZIP(vu8, 0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23);
        out[1] = ZIP(vu8, 8, 24, 9, 25, 10, 26, 11, 27, 12, 28, 13, 29, 14, 30, 15, 31);
    } else if (size == 2) {
        out[0] = ZIP(vu16, 0, 8, 1, 9, 2, 10, 3, 11);
        out[1] = ZIP(vu16, 4, 12, 5, 13, 6, 14, 7, 15);
    } else if (size == 4) {
        out[0] = ZIP(vu32, 0, 4, 1, 5);
        out[1] = ZIP(vu32, 2, 6, 3, 7);
    } else {
        out[0] = ZIP(vi64, 0, 2);
        out[1] = ZIP(vi64, 1, 3);
    }
#undef ZIP
}

static inline void v_stream(void *to, vf32 x) {
    memcpy(to, &x, sizeof x);
}

static inline void v_stream_fence(void) {}
