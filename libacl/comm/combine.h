/* The kernels of reductions among ranks. */
#pragma once

#include "comm/operation.h"

/* Combines the elements of two or more sources, from the first to the last. `to` may be one of
 * them. 16-bit floats are combined as float32 and rounded once, and a NaN wins max and min. */
typedef void CombineKernel(char *to, const char *const *sources, int source_count, int64_t bytes);

typedef struct CombineKernels {
    CombineKernel *of[DT_COUNT][COMBINERS]; /* null for a type that is only moved */

    /* `to` begins a cache line. The bytes are visible before any later store is. */
    void (*copy_past_caches)(char *to, const char *from, int64_t bytes);
} CombineKernels;
