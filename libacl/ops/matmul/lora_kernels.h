/* A matrix times one vector, for matrices too small to be worth packing. */
#pragma once

#include "base/dtype_id.h"
#include "cpu/dispatch.h"
#include "plan/unaligned.h"

typedef struct LoraKernel {
    /* out += scale * matrix @ x. The matrix is contiguous float32, float16 or bfloat16. */
    void (*add_product)(DType type, const void *matrix, int64_t rows, int64_t depth,
                        const LooseF32 *x, float scale, LooseF32 *out);
} LoraKernel;
