/* A step of SGD with momentum, in one pass over contiguous tensors. */
#pragma once

#include "base/dtype_id.h"
#include "cpu/dispatch.h"

typedef struct SgdStep {
    DType dtype; /* float32 or a half type */
    float sign;  /* of the gradient */
    float weight_decay, momentum, lr;
    float share; /* of the gradient, in the velocity */
    bool nesterov;
    bool is_first; /* the velocities are not read */
} SgdStep;

typedef struct SgdKernels {
    void (*step)(const SgdStep *step, int64_t count, char *params, const char *grads,
                 char *velocities);
} SgdKernels;
