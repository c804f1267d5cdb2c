/* What the kernels work on: contiguous runs, at any alignment. */
#pragma once

#include "base/dtype_id.h"

#include <stddef.h>
#include <stdint.h>

/* A float32 for each element of a run or, if `each` is null, one for all. */
typedef struct Term {
    const void *each;
    float all;
} Term;

typedef struct RealRun {
    const void *values;
    DType dtype; /* float32, float16 or bfloat16 */
    int64_t count;
} RealRun;
