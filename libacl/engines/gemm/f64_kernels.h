/* Matrix products of float64 and complex128. */
#pragma once

#include "engines/gemm/vector_kernels.h"

#include <stdbool.h>

typedef struct F64Kernels {
    /* out = a b, for a depth above 0. Sizes and strides count doubles, so a complex number is two,
     * and its matrix `b` has depth / 2 rows. An element's value does not depend on `rows`. */
    void (*multiply)(Rows out, Rows a, Rows b, int64_t rows, int64_t columns, int64_t depth,
                     bool is_complex);
} F64Kernels;
