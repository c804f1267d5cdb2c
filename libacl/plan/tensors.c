/* A plan's outputs, temporaries and constants. */
#include "plan/plan.h"

#include <string.h>

static Status settle_pending(Plan *plan, Tensor *out, DType dtype, const Shape *shape) {
    out->dtype = out->dtype != DT_NONE ? out->dtype : dtype;
    TRY(dims_validate(shape->dims, (uint64_t)shape->rank, dtype_size(out->dtype), out->name));
    tensor_set_shape(out, shape);
    out->state = TENSOR_STORED;
    out->format = ACL_FORMAT_ND;
    if (out->place.slot == SLOT_WORKSPACE) {
        return plan_scratch(plan, &out->place, tensor_count(out) * dtype_size(out->dtype));
    }
    return ACL_SUCCESS;
}

Status plan_output(Plan *plan, Tensor *out, DType dtype, const Shape *shape) {
    if (out->state == TENSOR_PENDING) {
        TRY(settle_pending(plan, out, dtype, shape));
    }
    if (!shape_equal(&out->shape, shape)) {
        return INVALID_ARGUMENT(out->name, "has the shape %s; give it the result's shape, %s",
                                SHAPE_TEXT(&out->shape), SHAPE_TEXT(shape));
    }
    if (!dtype_can_cast(dtype, out->dtype)) { /* in the words that PyTorch programs look for */
        return INVALID_DTYPE(
            out->name,
            "has dtype %s, so a %s result can't be cast to the desired output type; use %s",
            dtype_name(out->dtype), dtype_name(dtype), dtype_name(dtype));
    }
    return ACL_SUCCESS;
}

Status plan_temporary(Plan *plan, Tensor *tensor, DType dtype, const Shape *shape) {
    Tensor temporary = TEMPORARY;
    TRY(settle_pending(plan, &temporary, dtype, shape));
    *tensor = temporary;
    return ACL_SUCCESS;
}

Status plan_constant(Plan *plan, Tensor *tensor, DType dtype, const Shape *shape,
                     const void *data) {
    size_t bytes = (size_t)(shape_count(shape) * dtype_size(dtype));
    void *copy = arena_alloc(&plan->arena, 1, bytes);
    if (copy == NULL) {
        return OUT_OF_HOST_MEMORY();
    }
    if (bytes > 0) {
        memcpy(copy, data, bytes);
    }
    Tensor constant = {.name = "a constant",
                       .dtype = dtype,
                       .format = ACL_FORMAT_ND,
                       .place = {SLOT_CONSTANT, (int64_t)(uintptr_t)copy}};
    tensor_set_shape(&constant, shape);
    *tensor = constant;
    return ACL_SUCCESS;
}
