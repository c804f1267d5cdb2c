/* The primitives of simd.h for AArch64. */
#pragma once

#include "cpu/simd/types.h"

#include <arm_neon.h>

#define SIMD_REGISTERS 32
#define SIMD_FUSED_FMA 1

static inline vf32 v_fma(vf32 a, vf32 b, vf32 c) {
    return vfmaq_f32(c, a, b);
}

static inline vf64 v_fma_f64(vf64 a, vf64 b, vf64 c) {
    return vfmaq_f64(c, a, b);
}

static inline vf32 v_select(vi32 mask, vf32 yes, vf32 no) {
    return vbslq_f32((vu32)mask, yes, no);
}

static inline bool v_any(vi32 mask) {
    return vmaxvq_u32((vu32)mask) != 0;
}

static inline vf32 v_min(vf32 a, vf32 b) {
    return vminq_f32(a, b);
}

static inline vf32 v_max(vf32 a, vf32 b) {
    return vmaxq_f32(a, b);
}

static inline vf32 v_sqrt(vf32 x) {
    return vsqrtq_f32(x);
}

static inline vf32 v_round(vf32 x) {
    return vrndnq_f32(x);
}

static inline vf32 v_floor(vf32 x) {
    return vrndmq_f32(x);
}

static inline vf32 v_ceil(vf32 x) {
    return vrndpq_f32(x);
}

static inline vf32 v_trunc(vf32 x) {
    return vrndq_f32(x);
}

static inline vi32 v_to_i32(vf32 x) {
    return vcvtq_s32_f32(x);
}

static inline vf64 v_low_to_f64(vf32 x) {
    return vcvt_f64_f32(vget_low_f32(x));
}

static inline vf64 v_high_to_f64(vf32 x) {
    return vcvt_high_f64_f32(x);
}

static inline vf32 v_from_f64(vf64 low, vf64 high) {
    return vcvt_high_f32_f64(vcvt_f32_f64(low), high);
}

static inline vu32 v_widen(vhalf x) {
    return vmovl_u16(x);
}

static inline vi32 v_load_i8(const void *from) {
    uint32_t word;
    memcpy(&word, from, sizeof word);
    return (vi32)vmovl_s16(vget_low_s16(vmovl_s8(vcreate_s8(word))));
}

static inline vhalf v_narrow(vu32 x) {
    return vmovn_u32(x);
}

static inline vf32 v_from_f16(vhalf x) {
    return vcvt_f32_f16(vreinterpret_f16_u16(x));
}

static inline vhalf v_to_f16(vf32 x) {
    return vreinterpret_u16_f16(vcvt_f16_f32(x));
}

static inline vu32 v_load_quads(const char *from, int64_t stride) {
    (void)stride;
    return (vu32)vld1q_u8((const uint8_t *)from);
}

static ALWAYS_INLINE void v_zip_quads(int size, vu32 a, vu32 b, vu32 out[2]) {
    if (size == 1) {
        out[0] = (vu32)vzip1q_u8((uint8x16_t)a, (uint8x16_t)b);
        out[1] = (vu32)vzip2q_u8((uint8x16_t)a, (uint8x16_t)b);
    } else if (size == 2) {
        out[0] = (vu32)vzip1q_u16((uint16x8_t)a, (uint16x8_t)b);
        out[1] = (vu32)vzip2q_u16((uint16x8_t)a, (uint16x8_t)b);
    } else if (size == 4) {
        out[0] = (vu32)vzip1q_u32((uint32x4_t)a, (uint32x4_t)b);
        out[1] = (vu32)vzip2q_u32((uint32x4_t)a, (uint32x4_t)b);
    } else {
        out[0] = (vu32)vzip1q_u64((uint64x2_t)a, (uint64x2_t)b);
        out[1] = (vu32)vzip2q_u64((uint64x2_t)a, (uint64x2_t)b);
    }
}

/* Arm cores notice runs of whole lines by themselves, and stop allocating them. */
static inline void v_stream(void *to, vf32 x) {
    vst1q_f32(to, x);
}

static inline void v_stream_fence(void) {}
