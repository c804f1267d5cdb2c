#include "ops/distributed/kernels.h"

#include "base/util.h"
#include "cpu/simd/simd.h"

#include <string.h>

typedef int8_t Bytes __attribute__((vector_size(LANES)));

static ALWAYS_INLINE vf32 load(DType type, const char *row, int64_t at, int64_t width) {
    row += at * float_size(type);
    return width - at >= LANES ? v_load_as(type, row) : v_load_partial_as(type, row, width - at);
}

static ALWAYS_INLINE vf32 load_product(DType type, const char *row, DType factors_type,
                                       const char *factors, int64_t at, int64_t width) {
    vf32 x = load(type, row, at, width);
    return factors != NULL ? x * load(factors_type, factors, at, width) : x;
}

static ALWAYS_INLINE void add(DType type, char *sums, const char *row, const char *factors,
                              float weight, int64_t width) {
    for (int64_t at = 0; at < width; at += LANES) {
        vf32 sum = v_fma(load_product(type, row, type, factors, at, width), v_splat(weight),
                         load(DT_F32, sums, at, width));
        if (width - at >= LANES) {
            v_store(sums + at * 4, sum);
        } else {
            v_store_partial(sums + at * 4, sum, width - at);
        }
    }
}

static ALWAYS_INLINE float quantize(DType type, int8_t *to, const char *row, const char *smoothing,
                                    int64_t width) {
    vf32 largest = v_splat(0);
    for (int64_t at = 0; at < width; at += LANES) {
        largest = v_maximum(largest, v_abs(load_product(type, row, DT_F32, smoothing, at, width)));
    }
    float limit = v_reduce_max(largest), factor = limit > 0 ? 127 / limit : 0;
    for (int64_t at = 0; at < width; at += LANES) {
        vf32 x = load_product(type, row, DT_F32, smoothing, at, width) * factor;
        x = v_select(v_is_nan(x), v_splat(0), v_min(v_max(x, v_splat(-127)), v_splat(127)));
        Bytes bytes = __builtin_convertvector(v_to_i32(v_round(x)), Bytes);
        if (width - at >= LANES) {
            memcpy(to + at, &bytes, LANES);
        } else {
            memcpy(to + at, &bytes, (size_t)(width - at));
        }
    }
    return limit / 127;
}

#define DEFINE_FOR_TYPE(type)                                                              \
    static void add_##type(char *sums, const char *row, const char *factors, float weight, \
                           int64_t width) {                                                \
        add(type, sums, row, factors, weight, width);                                      \
    }                                                                                      \
    static float quantize_##type(int8_t *to, const char *row, const char *smoothing,       \
                                 int64_t width) {                                          \
        return quantize(type, to, row, smoothing, width);                                  \
    }

DEFINE_FOR_TYPE(DT_F32)
DEFINE_FOR_TYPE(DT_F16)
DEFINE_FOR_TYPE(DT_BF16)

const TokenKernels PER_ISA(token_kernels) = {{
    [DT_F32] = {add_DT_F32, quantize_DT_F32},
    [DT_F16] = {add_DT_F16, quantize_DT_F16},
    [DT_BF16] = {add_DT_BF16, quantize_DT_BF16},
}};
