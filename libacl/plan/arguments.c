#include "plan/arguments.h"

Status read_axis(const Tensor *tensor, int64_t given, const char *name, int *axis) {
    int rank = tensor->rank > 0 ? tensor->rank : 1;
    if (given < -rank || given >= rank) {
        return INVALID_ARGUMENT(
            name, "is %" PRId64 ", but %s has the shape %s; use an axis from %d to %d", given,
            tensor->name, SHAPE_TEXT(&tensor->shape), -rank, rank - 1);
    }
    *axis = (int)(given < 0 ? given + rank : given);
    return ACL_SUCCESS;
}

Status read_axes(const Tensor *tensor, IntArray given, const char *name, unsigned *mask) {
    *mask = 0;
    for (int64_t i = 0; i < given.count; i++) {
        int axis = 0;
        TRY(read_axis(tensor, given.values[i], name, &axis));
        if (*mask >> axis & 1) {
            return INVALID_ARGUMENT(name, "is %s, which has axis %d twice; name each once",
                                    DIMS_TEXT(given.values, given.count), axis);
        }
        *mask |= 1U << axis;
    }
    return ACL_SUCCESS;
}

Status read_shape(IntArray given, DType dtype, const char *name, Shape *shape) {
    if (given.count > MAX_RANK) {
        return INVALID_ARGUMENT(name, "has %" PRId64 " dimensions; use at most %d", given.count,
                                MAX_RANK);
    }
    TRY(dims_validate(given.values, (uint64_t)given.count, dtype_size(dtype), name));
    *shape = (Shape){.rank = (int)given.count};
    for (int axis = 0; axis < shape->rank; axis++) {
        shape->dims[axis] = given.values[axis];
    }
    return ACL_SUCCESS;
}

Status read_one_element(const Tensor *value, Tensor *element) {
    if (tensor_count(value) != 1) {
        return INVALID_ARGUMENT(value->name, "has the shape %s; give it one element",
                                SHAPE_TEXT(&value->shape));
    }
    *element = *value;
    element->rank = 0;
    return ACL_SUCCESS;
}

Status require_fits(const Tensor *value, DType dtype) {
    if (value->state != TENSOR_SCALAR || dtype_category(dtype) != CATEGORY_INT) {
        return ACL_SUCCESS;
    }
    /* As in PyTorch, uint8 also takes its values' negatives. */
    int64_t highest = dtype == DT_U8 ? UINT8_MAX : INT64_MAX >> (64 - 8 * dtype_size(dtype));
    int64_t lowest = dtype == DT_U8 ? -highest : -highest - 1;
    if (value->value.real >= (double)lowest && value->value.real <= (double)highest) {
        return ACL_SUCCESS;
    }
    return INVALID_ARGUMENT(value->name, "is %.17g, which %s cannot hold; give self a wider type",
                            value->value.real, dtype_name(dtype));
}

Status check_output_mask(Plan *plan, BoolArray mask, int count, Tensor *const *outputs,
                         const char *const *names) {
    if (mask.count != count) {
        return INVALID("outputMask has %" PRId64 " entries; give %d", mask.count, count);
    }
    for (int i = 0; i < count; i++) {
        if (mask.values[i] && outputs[i] == NULL) {
            return FAIL_ARGUMENT(ACLNN_ERR_PARAM_NULLPTR, names[i],
                                 "is null, but outputMask[%d] is true; pass a tensor", i);
        }
        if (!mask.values[i] && outputs[i] != NULL && outputs[i]->state == TENSOR_PENDING) {
            TRY(plan_output(plan, outputs[i], DT_F32, SHAPE(0)));
        }
    }
    return ACL_SUCCESS;
}

Status require_supported(int64_t given, int64_t supported, const char *name) {
    return given == supported
               ? ACL_SUCCESS
               : INVALID_ARGUMENT(name, "is %" PRId64 "; only %" PRId64 " is supported", given,
                                  supported);
}

Status require_rank(const Tensor *tensor, int lowest, int highest) {
    if (tensor->rank >= lowest && tensor->rank <= highest) {
        return ACL_SUCCESS;
    }
    return lowest == highest
               ? INVALID_ARGUMENT(tensor->name, "has the shape %s; give it %d dimensions",
                                  SHAPE_TEXT(&tensor->shape), lowest)
               : INVALID_ARGUMENT(tensor->name, "has the shape %s; give it %d to %d dimensions",
                                  SHAPE_TEXT(&tensor->shape), lowest, highest);
}

Status require_shape(const Tensor *tensor, const Shape *shape) {
    return shape_equal(&tensor->shape, shape)
               ? ACL_SUCCESS
               : INVALID_ARGUMENT(tensor->name, "has the shape %s; give it the shape %s",
                                  SHAPE_TEXT(&tensor->shape), SHAPE_TEXT(shape));
}

Status require_same_dtype(const Tensor *tensor, const Tensor *model) {
    return tensor->dtype == model->dtype || tensor->dtype == DT_NONE
               ? ACL_SUCCESS
               : INVALID_DTYPE(model->name, "has dtype %s and %s has %s; give both the same",
                               dtype_name(model->dtype), tensor->name, dtype_name(tensor->dtype));
}
