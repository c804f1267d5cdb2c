/* The loops around a floating-point microkernel that uses a matrix unit. */
#pragma once

#include "engines/gemm/blocks.h"

/* As gemm_scratch_bytes and gemm_rectangle, for products that are not skinny. */
int64_t unit_gemm_scratch_bytes(const Microkernel *kernel, int64_t rows, int64_t columns,
                                int64_t depth);
void unit_gemm_rectangle(const Product *product, Rectangle part, void *scratch);
