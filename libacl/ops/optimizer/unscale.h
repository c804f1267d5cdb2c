/* Undoes a loss scale, and looks for overflow in the same pass. */
#pragma once

#include "base/dtype_id.h"
#include "cpu/dispatch.h"

/* Multiplies `count` adjacent elements by `factor`. True if all of them were finite before. */
typedef bool Unscale(int64_t count, void *data, float factor);

typedef struct UnscaleKernels {
    Unscale *by_dtype[DT_COUNT]; /* for the floating types */
} UnscaleKernels;

#define UNSCALE_KERNELS() KERNELS(UnscaleKernels, unscale_kernels)
