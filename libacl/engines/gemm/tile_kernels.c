/* The float32 tile, and the finishing of sums, which several microkernels share. */
#include "engines/gemm/tile.h"

static ALWAYS_INLINE void finish(DType type, int64_t rows, int64_t columns, const float *sums,
                                 int64_t sums_row, GemmResult result) {
    for (int64_t row = 0; row < rows; row++) {
        for (int64_t at = 0; at < columns; at += LANES) {
            store_result_as(type, &result, row, at, v_load(sums + row * sums_row + at),
                            columns - at);
        }
    }
}

void PER_ISA(gemm_finish)(int64_t rows, int64_t columns, const float *sums, int64_t sums_row,
                          const GemmResult *given) {
    if (given->half == DT_BF16) {
        finish(DT_BF16, rows, columns, sums, sums_row, *given);
    } else if (given->half == DT_F16) {
        finish(DT_F16, rows, columns, sums, sums_row, *given);
    } else {
        finish(DT_F32, rows, columns, sums, sums_row, *given);
    }
}

DEFINE_MULTIPLY(multiply, v_fma)

void PER_ISA(gemm_multiply)(int64_t rows, Strip a, const Panels *b, const GemmResult *result) {
    multiply(rows, a, b, result);
}
