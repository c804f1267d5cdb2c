#include "ops/arguments.h"

Status read_axis(const Tensor *tensor, int64_t given, const char *name, int *axis) {
    int rank = tensor->rank > 0 ? tensor->rank : 1;
    if (given < -rank || given >= rank) {
        return INVALID("%s is %" PRId64 ", but %s has the shape %s; use an axis from %d to %d",
                       name, given, tensor->name, SHAPE_TEXT(&tensor->shape), -rank, rank - 1);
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
            return INVALID("%s is %s, which has axis %d twice; name each once", name,
                           DIMS_TEXT(given.values, given.count), axis);
        }
        *mask |= 1U << axis;
    }
    return ACL_SUCCESS;
}

Status read_shape(IntArray given, DType dtype, const char *name, Shape *shape) {
    if (given.count > MAX_RANK) {
        return INVALID("%s has %" PRId64 " dimensions; use at most %d", name, given.count,
                       MAX_RANK);
    }
    TRY(dims_validate(given.values, (uint64_t)given.count, dtype_size(dtype), name));
    *shape = (Shape){.rank = (int)given.count};
    for (int axis = 0; axis < shape->rank; axis++) {
        shape->dims[axis] = given.values[axis];
    }
    return ACL_SUCCESS;
}

Status require_rank(const Tensor *tensor, int lowest, int highest) {
    if (tensor->rank >= lowest && tensor->rank <= highest) {
        return ACL_SUCCESS;
    }
    return lowest == highest ? INVALID("%s has the shape %s; give it %d dimensions", tensor->name,
                                       SHAPE_TEXT(&tensor->shape), lowest)
                             : INVALID("%s has the shape %s; give it %d to %d dimensions",
                                       tensor->name, SHAPE_TEXT(&tensor->shape), lowest, highest);
}

Status require_shape(const Tensor *tensor, const Shape *shape) {
    return shape_equal(&tensor->shape, shape)
               ? ACL_SUCCESS
               : INVALID("%s has the shape %s; give it the shape %s", tensor->name,
                         SHAPE_TEXT(&tensor->shape), SHAPE_TEXT(shape));
}

Status require_same_dtype(const Tensor *tensor, const Tensor *model) {
    return tensor->dtype == model->dtype || tensor->dtype == DT_NONE
               ? ACL_SUCCESS
               : INVALID("%s has dtype %s and %s has %s; give both the same", model->name,
                         dtype_name(model->dtype), tensor->name, dtype_name(tensor->dtype));
}
