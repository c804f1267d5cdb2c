#include "ops/routing/kernels.h"

#include "base/util.h"
#include "cpu/simd/simd.h"

static ALWAYS_INLINE vf32 load(DType type, const char *row, int64_t at, int64_t width) {
    row += at * float_size(type);
    return width - at >= LANES ? v_load_as(type, row) : v_load_partial_as(type, row, width - at);
}

static ALWAYS_INLINE void add(DType type, char *sums, const char *row, const char *factors,
                              float weight, int64_t width) {
    for (int64_t at = 0; at < width; at += LANES) {
        vf32 x = load(type, row, at, width);
        vf32 sum = v_fma(factors != NULL ? x * load(type, factors, at, width) : x, v_splat(weight),
                         load(DT_F32, sums, at, width));
        if (width - at >= LANES) {
            v_store(sums + at * 4, sum);
        } else {
            v_store_partial(sums + at * 4, sum, width - at);
        }
    }
}

static ALWAYS_INLINE void store(DType type, char *to, const char *values, float factor,
                                int64_t width) {
    int64_t at = 0;
    for (; at + LANES <= width; at += LANES) {
        v_store_as(type, to + at * float_size(type), v_load(values + at * 4) * factor);
    }
    if (at < width) {
        v_store_partial_as(type, to + at * float_size(type),
                           load(DT_F32, values, at, width) * factor, width - at);
    }
}

static ALWAYS_INLINE float dot(DType type, const char *left, const char *right, int64_t width) {
    enum { CHAINS = 4, BLOCK = CHAINS * LANES };
    vf32 sums[CHAINS] = {0};
    int64_t at = 0;
    for (; at + BLOCK <= width; at += BLOCK) {
        UNROLLED for (int64_t i = 0; i < CHAINS; i++) {
            int64_t offset = (at + i * LANES) * float_size(type);
            sums[i] =
                v_fma(v_load_as(type, left + offset), v_load_as(type, right + offset), sums[i]);
        }
    }
    for (; at < width; at += LANES) {
        sums[0] = v_fma(load(type, left, at, width), load(type, right, at, width), sums[0]);
    }
    return v_reduce_sum((sums[0] + sums[1]) + (sums[2] + sums[3]));
}

#define DEFINE_FOR_TYPE(type)                                                              \
    static void add_##type(char *sums, const char *row, const char *factors, float weight, \
                           int64_t width) {                                                \
        add(type, sums, row, factors, weight, width);                                      \
    }                                                                                      \
    static void store_##type(char *to, const char *values, float factor, int64_t width) {  \
        store(type, to, values, factor, width);                                            \
    }                                                                                      \
    static float dot_##type(const char *left, const char *right, int64_t width) {          \
        return dot(type, left, right, width);                                              \
    }

DEFINE_FOR_TYPE(DT_F32)
DEFINE_FOR_TYPE(DT_F16)
DEFINE_FOR_TYPE(DT_BF16)

const TokenKernels PER_ISA(token_kernels) = {{
    [DT_F32] = {add_DT_F32, store_DT_F32, dot_DT_F32},
    [DT_F16] = {add_DT_F16, store_DT_F16, dot_DT_F16},
    [DT_BF16] = {add_DT_BF16, store_DT_BF16, dot_DT_BF16},
}};
