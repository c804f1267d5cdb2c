#include "engines/map/stage.h"

#include "tensor/view.h"

Status stage_output(Plan *plan, const Tensor *out, DType dtype, Tensor *staged) {
    Tensor result = *out;
    if (out->state == TENSOR_STORED && out->dtype == dtype && tensor_is_contiguous(out)) {
        tensor_set_shape(&result, &out->shape);
    } else {
        TRY(plan_temporary(plan, &result, dtype, &out->shape));
        result.name = out->name;
    }
    *staged = result;
    return ACL_SUCCESS;
}

Status stage_input(Plan *plan, const Tensor *input, DType dtype, Tensor *staged) {
    Tensor result;
    TRY(stage_output(plan, input, dtype, &result));
    TRY(plan_copy(plan, input, &result));
    *staged = result;
    return ACL_SUCCESS;
}

Status stage_reshaped(Plan *plan, const Tensor *input, const Shape *shape, Tensor *staged) {
    if (!view_reshape(input, shape, staged)) {
        TRY(stage_input(plan, input, input->dtype, staged));
        tensor_set_shape(staged, shape);
    }
    return ACL_SUCCESS;
}
