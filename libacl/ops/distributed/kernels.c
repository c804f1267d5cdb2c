#include "ops/distributed/kernels.h"

#include "base/util.h"
#include "cpu/simd/simd.h"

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

#define DEFINE_FOR_TYPE(type)                                                              \
    static void add_##type(char *sums, const char *row, const char *factors, float weight, \
                           int64_t width) {                                                \
        add(type, sums, row, factors, weight, width);                                      \
    }

DEFINE_FOR_TYPE(DT_F32)
DEFINE_FOR_TYPE(DT_F16)
DEFINE_FOR_TYPE(DT_BF16)

const TokenKernels PER_ISA(token_kernels) = {{
    [DT_F32] = {add_DT_F32},
    [DT_F16] = {add_DT_F16},
    [DT_BF16] = {add_DT_BF16},
}};
