#include "ops/grouped_matmul/kernels.h"

#include "cpu/simd/simd.h"

static ALWAYS_INLINE vf32 quantized(vf32 x, float scale) {
    x = v_round(x / scale);
    return v_min(v_splat(INT8_MAX), v_max(v_splat(-INT8_MAX), v_select(v_is_nan(x), (vf32){0}, x)));
}

static float quantize_row(int64_t count, float *values) {
    const int64_t left = count % LANES, whole = count - left;
    const vf32 last = v_load_partial(values + whole, left);
    vf32 largest = v_abs(last);
    for (int64_t i = 0; i < whole; i += LANES) {
        largest = v_maximum(largest, v_abs(v_load(values + i)));
    }
    const float scale = v_reduce_max(largest) / INT8_MAX;
    for (int64_t i = 0; i < whole; i += LANES) {
        v_store(values + i, quantized(v_load(values + i), scale));
    }
    v_store_partial(values + whole, quantized(last, scale), left);
    return scale;
}

const ExpertKernels PER_ISA(expert_kernels) = {quantize_row};
