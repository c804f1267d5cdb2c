#include "ops/matmul/lora_kernels.h"

#include "engines/lines/define.h"

/* LANES rows at a time, so that one transposition adds up the lanes of them all. */
static ALWAYS_INLINE void add_product_as(DType type, const void *matrix, int64_t rows,
                                         int64_t depth, const LooseF32 *x, float scale,
                                         LooseF32 *out) {
    for (int64_t first = 0; first < rows; first += LANES) {
        const int64_t height = min_i64(rows - first, LANES);
        vf32 sums[LANES] = {0};
        int64_t at = 0;
        for (; at + LANES <= depth; at += LANES) {
            UNROLLED for (int i = 0; i < LANES; i++) {
                int64_t start = (first + min_i64(i, height - 1)) * depth;
                sums[i] = v_fma(load(type, matrix, start + at, LANES), v_load(x + at), sums[i]);
            }
        }
        v_transpose(sums);
        vf32 total = sums[0];
        UNROLLED for (int i = 1; i < LANES; i++) {
            total += sums[i];
        }
        for (int64_t i = 0; at < depth && i < height; i++) {
            total[i] += v_reduce_sum(load(type, matrix, (first + i) * depth + at, depth - at) *
                                     load(DT_F32, x, at, depth - at));
        }
        store(DT_F32, out, first, height, load(DT_F32, out, first, height) + total * scale);
    }
}

static void add_product(DType type, const void *matrix, int64_t rows, int64_t depth,
                        const LooseF32 *x, float scale, LooseF32 *out) {
    if (type == DT_F32) {
        add_product_as(DT_F32, matrix, rows, depth, x, scale, out);
    } else if (type == DT_F16) {
        add_product_as(DT_F16, matrix, rows, depth, x, scale, out);
    } else {
        add_product_as(DT_BF16, matrix, rows, depth, x, scale, out);
    }
}

const LoraKernel PER_ISA(lora) = {add_product};
