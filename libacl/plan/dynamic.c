#include "plan/dynamic.h"

#include <string.h>

typedef struct Sizing {
    Tensor *result;
    Shape largest;
    int axis;
    Place length;
    int64_t capacity;
} Sizing;

static Status run_sizing(const void *parameters, const Work *work) {
    const Sizing *sizing = parameters;
    Shape shape = sizing->largest;
    memcpy(&shape.dims[sizing->axis], work_data(work, sizing->length), sizeof(int64_t));
    if (shape_count(&shape) > sizing->capacity) {
        return KERNEL_FAULT("%s has room for %" PRId64 " elements, but the result has the shape "
                            "%s; the shape %s is enough for any data",
                            sizing->result->name, sizing->capacity, SHAPE_TEXT(&shape),
                            SHAPE_TEXT(&sizing->largest));
    }
    tensor_set_shape(sizing->result, &shape);
    return ACL_SUCCESS;
}

Status plan_dynamic_output(Plan *plan, Tensor *out, DType dtype, const Shape *largest, int axis,
                           Place length) {
    TRY(dims_validate(largest->dims, (uint64_t)largest->rank, dtype_size(dtype), out->name));
    if (out->state == TENSOR_PENDING) {
        TRY(plan_output(plan, out, dtype, largest));
    }
    if (out->dtype != dtype) {
        return INVALID("%s has dtype %s; use %s", out->name, dtype_name(out->dtype),
                       dtype_name(dtype));
    }
    if (!tensor_is_contiguous(out)) {
        return INVALID("%s has the strides %s; make it contiguous, as its shape will change",
                       out->name, DIMS_TEXT(out->strides, out->rank));
    }
    DynamicOutput *output = arena_alloc(&plan->arena, 1, sizeof *output);
    if (output == NULL) {
        return OUT_OF_HOST_MEMORY();
    }
    *output = (DynamicOutput){plan->dynamic_outputs, *out};
    plan->dynamic_outputs = output;
    Sizing sizing = {&output->result, *largest, axis, length, tensor_count(out)};
    return STEP(plan, run_sizing, sizing, 1, 1, CHECKS(length));
}
