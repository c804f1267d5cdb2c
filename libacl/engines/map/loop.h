/* Feeds a function of contiguous runs from tensors of any strides and types. */
#pragma once

#include "engines/map/kernel.h"
#include "plan/plan.h"

typedef struct MapOperand {
    const Tensor *tensor;
    DType rounded_to; /* values pass through this type between the tensor and the function */
    DType in_function;
} MapOperand;

/* operands[0] is the output, and the others broadcast to its shape. `cost` is a MapKernel's. */
Status plan_map_loop(Plan *plan, MapFunction *function, int cost, const MapOperand *operands,
                     int count);

/* The same, for a function whose last input is one float32: a scalar, or a tensor of rank 0. */
Status plan_map_loop_by_number(Plan *plan, MapFunction *function, int cost,
                               const MapOperand *operands, int count);

/* A rank-0 constant with the scalar's value, cast to `rounded_to` and then to `dtype`. */
Status plan_scalar_constant(Plan *plan, Tensor *constant, const Scalar *scalar, DType rounded_to,
                            DType dtype);

/* From this size an output would only push everything else out of the caches. */
enum { STREAMING_BYTES = 16 << 20 };

static inline bool is_worth_streaming(const Tensor *out) {
    return tensor_count(out) * dtype_size(out->dtype) >= STREAMING_BYTES &&
           cpu_gains_from_streaming();
}
