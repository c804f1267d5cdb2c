/* Loads and stores. No pointer needs any alignment. Partial forms take 0 to LANES elements, touch
 * no byte past them, and load zeros into the other lanes. */
#pragma once

#include "base/dtype_id.h"
#include "cpu/simd/isa.h"

/* Copies `piece` to 2 * `piece` bytes as two pieces, which may overlap. */
static ALWAYS_INLINE void copy_ends(char *to, const char *from, int64_t bytes, int piece) {
    memcpy(to, from, piece);
    memcpy(to + bytes - piece, from + bytes - piece, piece);
}

/* memcpy of at most VECTOR_BYTES, without a call. */
static ALWAYS_INLINE void copy_short(void *to, const void *from, int64_t bytes) {
    if (VECTOR_BYTES > 32 && bytes >= 32) {
        copy_ends(to, from, bytes, 32);
    } else if (VECTOR_BYTES > 16 && bytes >= 16) {
        copy_ends(to, from, bytes, 16);
    } else if (bytes >= 8) {
        copy_ends(to, from, bytes, 8);
    } else if (bytes >= 4) {
        copy_ends(to, from, bytes, 4);
    } else if (bytes >= 2) {
        copy_ends(to, from, bytes, 2);
    } else if (bytes == 1) {
        memcpy(to, from, 1);
    }
}

#define DEFINE_LOAD_AND_STORE(Vector, load, store) \
    static inline Vector load(const void *from) {  \
        Vector x;                                  \
        memcpy(&x, from, sizeof x);                \
        return x;                                  \
    }                                              \
    static inline void store(void *to, Vector x) { \
        memcpy(to, &x, sizeof x);                  \
    }

DEFINE_LOAD_AND_STORE(vf32, v_load, v_store)
DEFINE_LOAD_AND_STORE(vi32, v_load_i32, v_store_i32)
DEFINE_LOAD_AND_STORE(vf64, v_load_f64, v_store_f64)
DEFINE_LOAD_AND_STORE(vhalf, v_load_half, v_store_half)

/* Where the instruction set has no masked moves. */
#define DEFINE_PARTIAL_LOAD_AND_STORE(Vector, load, store)                    \
    static inline Vector load(const void *from, int64_t count) {              \
        Vector x = {0};                                                       \
        ROLLED for (int64_t i = 0; i < count; i++) {                          \
            __typeof__(x[0]) lane;                                            \
            memcpy(&lane, (const char *)from + i * sizeof lane, sizeof lane); \
            x[i] = lane;                                                      \
        }                                                                     \
        return x;                                                             \
    }                                                                         \
    static inline void store(void *to, Vector x, int64_t count) {             \
        ROLLED for (int64_t i = 0; i < count; i++) {                          \
            __typeof__(x[0]) lane = x[i];                                     \
            memcpy((char *)to + i * sizeof lane, &lane, sizeof lane);         \
        }                                                                     \
    }

#if !defined(SIMD_MASKS_FLOATS)
DEFINE_PARTIAL_LOAD_AND_STORE(vf32, v_load_partial, v_store_partial)
#endif
#if !defined(SIMD_MASKS_HALVES)
DEFINE_PARTIAL_LOAD_AND_STORE(vhalf, v_load_half_partial, v_store_half_partial)
#endif

static inline vf32 v_from_bf16(vhalf x) {
    return (vf32)(v_widen(x) << 16);
}

static inline vhalf v_to_bf16(vf32 x) {
    vu32 bits = (vu32)x;
    vu32 rounded = bits + 0x7FFF + (bits >> 16 & 1);
    vi32 is_nan = x != x; // NOLINT(misc-redundant-expression)
    return v_narrow((vu32)v_select(is_nan, (vf32)(bits | 0x400000), (vf32)rounded) >> 16);
}

/* The rest move float32 lanes from and to memory of DT_F32, DT_F16 or DT_BF16. With a constant
 * type they cost no branch, so that one inline function serves as three kernels. */

static ALWAYS_INLINE int64_t float_size(DType type) {
    return type == DT_F32 ? 4 : 2;
}

static ALWAYS_INLINE vf32 v_from_half(DType type, vhalf x) {
    return type == DT_F16 ? v_from_f16(x) : v_from_bf16(x);
}

static ALWAYS_INLINE vhalf v_to_half(DType type, vf32 x) {
    return type == DT_F16 ? v_to_f16(x) : v_to_bf16(x);
}

static ALWAYS_INLINE vf32 v_load_as(DType type, const void *from) {
    return type == DT_F32 ? v_load(from) : v_from_half(type, v_load_half(from));
}

static ALWAYS_INLINE vf32 v_load_partial_as(DType type, const void *from, int64_t count) {
    return type == DT_F32 ? v_load_partial(from, count)
                          : v_from_half(type, v_load_half_partial(from, count));
}

static ALWAYS_INLINE void v_store_as(DType type, void *to, vf32 x) {
    if (type == DT_F32) {
        v_store(to, x);
    } else {
        v_store_half(to, v_to_half(type, x));
    }
}

static ALWAYS_INLINE void v_store_partial_as(DType type, void *to, vf32 x, int64_t count) {
    if (type == DT_F32) {
        v_store_partial(to, x, count);
    } else {
        v_store_half_partial(to, v_to_half(type, x), count);
    }
}
