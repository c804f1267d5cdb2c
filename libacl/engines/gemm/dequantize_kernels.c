#include "engines/gemm/dequantize_kernels.h"

#include "cpu/simd/simd.h"

static void add_integers(int64_t count, float *to, const float *a, const float *b, bool subtracts) {
    for (int64_t i = 0; i < count; i += LANES) {
        vu32 left = (vu32)v_load(a + i), right = (vu32)v_load(b + i);
        v_store(to + i, (vf32)(subtracts ? left - right : left + right));
    }
}

static int32_t sum_bytes(int64_t count, const int8_t *values) {
    uint32_t sum = 0;
    for (int64_t i = 0; i < count; i++) {
        sum += (uint32_t)values[i];
    }
    return (int32_t)sum;
}

static void scale(int64_t count, float *to, const float *start, const float *sums,
                  const ColumnTerms *given, float row_sum) {
    const ColumnTerms terms = *given;
    for (int64_t i = 0; i < count; i += LANES) {
        vi32 whole = (vi32)((vu32)v_load(sums + i) + (vu32)v_load(terms.integers + i));
        vf32 rest = v_fma(v_load(terms.offsets + i), v_splat(row_sum), v_load(start + i));
        v_store(to + i, v_fma(v_from_i32(whole), v_load(terms.scales + i), rest));
    }
}

static void scale_row(int64_t count, float *values, float factor, const float *addend) {
    for (int64_t i = 0; i < count; i += LANES) {
        v_store(values + i, v_fma(v_load(values + i), v_splat(factor), v_load(addend + i)));
    }
}

static void round_to_bytes(int64_t count, float *values) {
    for (int64_t i = 0; i < count; i += LANES) {
        vf32 x = v_load(values + i);
        x = v_select(v_is_nan(x), (vf32){0}, v_round(x));
        v_store(values + i, v_min(v_splat(INT8_MAX), v_max(v_splat(INT8_MIN), x)));
    }
}

const DequantizeKernels PER_ISA(dequantize_kernels) = {add_integers, sum_bytes, scale, scale_row,
                                                       round_to_bytes};
