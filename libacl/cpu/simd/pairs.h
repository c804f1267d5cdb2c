/* Loads and stores of two vectors of float32 lanes at once. For bfloat16 that takes half the
 * operations of cpu/simd/memory.h, and gives the same bits. */
#pragma once

#include "cpu/simd/simd.h"

typedef uint16_t vu16 __attribute__((vector_size(VECTOR_BYTES)));

#define LANE_UPPER_HALF(i, first) (2 * ((first) + (i)) + 1)
#define LANE_BLEND_HALVES(i, second) 2 * (i), (second) + 2 * (i) + 1

/* The upper half of each lane becomes the nearest bfloat16. */
static ALWAYS_INLINE void v_round_pair_to_bf16(const vf32 pair[2], vu32 rounded[2]) {
    UNROLLED for (int i = 0; i < 2; i++) {
        rounded[i] = (vu32)pair[i] + 0x7FFF + ((vu32)pair[i] >> 16 & 1);
    }
    if (__builtin_expect(v_any(v_is_nan(pair[0]) | v_is_nan(pair[1])), 0)) {
        UNROLLED for (int i = 0; i < 2; i++) {
            vf32 quiet = (vf32)((vu32)pair[i] | 0x400000);
            rounded[i] = (vu32)v_select(v_is_nan(pair[i]), quiet, (vf32)rounded[i]);
        }
    }
}

/* The first vector, and then the second. */
static ALWAYS_INLINE void v_store_pair_as(DType type, void *to, const vf32 pair[2]) {
    if (type != DT_BF16) {
        v_store_as(type, to, pair[0]);
        v_store_as(type, (char *)to + LANES * float_size(type), pair[1]);
        return;
    }
    vu32 rounded[2];
    v_round_pair_to_bf16(pair, rounded);
    v_store_i32(to, (vi32)__builtin_shufflevector((vu16)rounded[0], (vu16)rounded[1],
                                                  EACH_LANE(LANE_UPPER_HALF, 0),
                                                  EACH_LANE(LANE_UPPER_HALF, LANES)));
}

/* For elementwise work within one type. Vectors 2 n and 2 n + 1 share the n-th run of 2 * LANES
 * elements in whatever order is quickest for the type, which v_store_dealt_as undoes. */
static ALWAYS_INLINE vf32 v_load_dealt_as(DType type, const void *from, int64_t vector) {
    if (type != DT_BF16) {
        return v_load_as(type, (const char *)from + vector * LANES * float_size(type));
    }
    vu32 both = (vu32)v_load_i32((const char *)from + vector / 2 * VECTOR_BYTES);
    return (vf32)(vector % 2 == 0 ? both << 16 : both & 0xFFFF0000);
}

static ALWAYS_INLINE void v_store_dealt_as(DType type, void *to, const vf32 pair[2]) {
    if (type != DT_BF16) {
        v_store_pair_as(type, to, pair);
        return;
    }
    vu32 rounded[2];
    v_round_pair_to_bf16(pair, rounded);
    v_store_i32(to, (vi32)__builtin_shufflevector((vu16)(rounded[0] >> 16), (vu16)rounded[1],
                                                  EACH_LANE(LANE_BLEND_HALVES, 2 * LANES)));
}
