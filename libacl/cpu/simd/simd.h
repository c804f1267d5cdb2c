/* SIMD primitives, for files that are compiled once for each instruction set. Types are in
 * cpu/simd/types.h, and loads and stores in cpu/simd/memory.h. Each instruction set's header
 * supplies:
 *
 *   SIMD_REGISTERS             the number of vector registers
 *   v_fma, v_fma_f64           a * b + c, rounded once if SIMD_FUSED_FMA is 1 and twice if it is 0
 *   v_select(mask, yes, no)    lane by lane; a mask's lanes must be -1 or 0
 *   v_any(mask)
 *   v_min, v_max               NaN if the second operand is; either, if the first is or both are 0
 *   v_sqrt
 *   v_round, v_floor, v_ceil, v_trunc         v_round takes ties to even
 *   v_to_i32                   truncates; unspecified for NaN and for what does not fit
 *   v_low_to_f64, v_high_to_f64, v_from_f64   between a vf32 and two vf64
 *   v_widen, v_narrow          between vhalf and vu32; lanes must be below 65536
 *   v_load_i8(from)            LANES int8 values, as a vi32
 *   v_from_f16, v_to_f16       as base/half.h, but for the payloads of NaNs
 *   v_load_quads(from, stride) quad i comes from `from + i * stride`
 *   v_zip_quads(size, a, b, out)   in each quad, alternates a's and b's elements of 1, 2, 4 or 8
 *                              bytes: the first halves make out[0], and the second out[1]
 *   v_stream(to, x)            stores past the caches, at a multiple of VECTOR_BYTES
 *   v_stream_fence()           orders streamed stores before later ones
 */
#pragma once

#include "cpu/simd/isa.h"
#include "cpu/simd/memory.h"

#define LANE_SAME(i, x) (x)
#define LANE_XOR(i, distance) (((i) ^ (distance)) % LANES)
#define LANE_ZIP(i, first) ((first) + (i) / 2 + (i) % 2 * LANES)

/* How far ahead a loop over memory asks for its lines. The hardware stops at each page's end. */
enum { PREFETCH_BYTES = 1024 };

/* The line need not be inside any buffer. */
static ALWAYS_INLINE void v_prefetch(const void *base, int64_t offset) {
    __builtin_prefetch((const void *)((uintptr_t)base + (uintptr_t)offset));
}

static inline vf32 v_splat(float x) {
    return (vf32){EACH_LANE(LANE_SAME, x)};
}

static inline vi32 v_splat_i32(int32_t x) {
    return (vi32){EACH_LANE(LANE_SAME, x)};
}

static inline vf64 v_splat_f64(double x) {
    return x - (vf64){0}; /* a sum would lose the sign of -0.0 */
}

/* 0, 1, 2 and so on. */
static inline vi32 v_lane_numbers(void) {
    return (vi32){EACH_LANE(LANE_XOR, 0)};
}

/* Scalars, rounded as v_fma rounds. */
static inline float fma_f32(float a, float b, float c) {
    return SIMD_FUSED_FMA ? __builtin_fmaf(a, b, c) : a * b + c;
}

static inline double fma_f64(double a, double b, double c) {
    return SIMD_FUSED_FMA ? __builtin_fma(a, b, c) : a * b + c;
}

static inline vf32 v_from_i32(vi32 x) {
    return __builtin_convertvector(x, vf32);
}

static inline vf32 v_abs(vf32 x) {
    return (vf32)((vi32)x & INT32_MAX);
}

static inline vf32 v_copysign(vf32 magnitude, vf32 sign) {
    return (vf32)((vi32)v_abs(magnitude) | ((vi32)sign & INT32_MIN));
}

static inline vi32 v_select_i32(vi32 mask, vi32 yes, vi32 no) {
    return (vi32)v_select(mask, (vf32)yes, (vf32)no);
}

static inline vf64 v_select_f64(vi64 mask, vf64 yes, vf64 no) {
    return (vf64)v_select((vi32)mask, (vf32)yes, (vf32)no);
}

static inline bool v_all(vi32 mask) {
    return !v_any(~mask);
}

static inline vi32 v_is_nan(vf32 x) {
    return x != x; // NOLINT(misc-redundant-expression)
}

/* NaN if either operand is: a mask's set lane is itself a NaN. */
static inline vf32 v_minimum(vf32 a, vf32 b) {
    return (vf32)((vi32)v_min(a, b) | v_is_nan(a) | v_is_nan(b));
}

static inline vf32 v_maximum(vf32 a, vf32 b) {
    return (vf32)((vi32)v_max(a, b) | v_is_nan(a) | v_is_nan(b));
}

static inline vf32 v_add(vf32 a, vf32 b) {
    return a + b;
}

/* Combines the lanes as a tree, the farthest apart first. */
static ALWAYS_INLINE float v_reduce(vf32 x, vf32 (*combine)(vf32, vf32)) {
#if LANES > 8
    x = combine(x, __builtin_shufflevector(x, x, EACH_LANE(LANE_XOR, 8)));
#endif
#if LANES > 4
    x = combine(x, __builtin_shufflevector(x, x, EACH_LANE(LANE_XOR, 4)));
#endif
    x = combine(x, __builtin_shufflevector(x, x, EACH_LANE(LANE_XOR, 2)));
    return combine(x, __builtin_shufflevector(x, x, EACH_LANE(LANE_XOR, 1)))[0];
}

static inline float v_reduce_sum(vf32 x) {
    return v_reduce(x, v_add);
}

/* This and v_reduce_max give NaN if any lane is NaN. */
static inline float v_reduce_min(vf32 x) {
    return v_any(v_is_nan(x)) ? __builtin_nanf("") : v_reduce(x, v_min);
}

static inline float v_reduce_max(vf32 x) {
    return v_any(v_is_nan(x)) ? __builtin_nanf("") : v_reduce(x, v_max);
}

static inline double v_reduce_sum_f64(vf64 x) {
    double sum = x[0];
    for (int i = 1; i < LANES / 2; i++) {
        sum += x[i];
    }
    return sum;
}

/* Transposes, in each quad, the square that 16 / size vectors hold. */
static ALWAYS_INLINE void v_transpose_quads(int size, vu32 *rows) {
    const int count = QUAD_BYTES / size;
    const int rounds = __builtin_ctz(count);
    UNROLLED for (int round = 0; round < rounds; round++) {
        vu32 zipped[QUAD_BYTES];
        UNROLLED for (int i = 0; i < count; i += 2) {
            v_zip_quads(size, rows[i / 2], rows[(i + count) / 2], &zipped[i]);
        }
        UNROLLED for (int i = 0; i < count; i++) {
            rows[i] = zipped[i];
        }
    }
}

static ALWAYS_INLINE void v_transpose(vf32 rows[LANES]) {
#if defined(SIMD_AVX2)
    /* A zip across quads would take two instructions here. */
    vu32 bits[LANES];
    UNROLLED for (int i = 0; i < 4; i++) {
        bits[i] = (vu32)__builtin_shufflevector(rows[i], rows[i + 4], 0, 1, 2, 3, 8, 9, 10, 11);
        bits[i + 4] =
            (vu32)__builtin_shufflevector(rows[i], rows[i + 4], 4, 5, 6, 7, 12, 13, 14, 15);
    }
    v_transpose_quads(sizeof(float), bits);
    v_transpose_quads(sizeof(float), bits + 4);
    UNROLLED for (int i = 0; i < LANES; i++) {
        rows[i] = (vf32)bits[i];
    }
#else
    const int rounds = __builtin_ctz(LANES);
    UNROLLED for (int round = 0; round < rounds; round++) {
        vf32 zipped[LANES];
        UNROLLED for (int i = 0; i < LANES; i += 2) {
            vf32 a = rows[i / 2], b = rows[(i + LANES) / 2];
            zipped[i] = __builtin_shufflevector(a, b, EACH_LANE(LANE_ZIP, 0));
            zipped[i + 1] = __builtin_shufflevector(a, b, EACH_LANE(LANE_ZIP, LANES / 2));
        }
        UNROLLED for (int i = 0; i < LANES; i++) {
            rows[i] = zipped[i];
        }
    }
#endif
}
