/* Cat and Stack: each member is copied to its part of the result. */
#include "engines/map/copy.h"
#include "plan/arguments.h"
#include "plan/joins.h"
#include "plans_layout.h"
#include "tensor/view.h"

static bool is_left_out(const Tensor *tensor) {
    return tensor->rank == 1 && tensor->dims[0] == 0;
}

static Status joined_dtype(TensorList tensors, DType *dtype) {
    if (tensors.count == 0) {
        return INVALID("tensors is empty; give at least one");
    }
    const Tensor *first = &tensors.items[0];
    *dtype = first->dtype;
    for (int64_t i = 1; i < tensors.count; i++) {
        const Tensor *member = &tensors.items[i];
        if (member->dtype > DT_C128 || first->dtype > DT_C128) {
            TRY(require_same_dtype(member, first));
        } else {
            *dtype = dtype_promote(*dtype, member->dtype);
        }
    }
    return ACL_SUCCESS;
}

static Status cat_shape(TensorList tensors, int64_t dim, int *axis, Shape *shape) {
    const Tensor *model = NULL;
    int64_t length = 0;
    *shape = *SHAPE(0);
    for (int64_t i = 0; i < tensors.count; i++) {
        const Tensor *member = &tensors.items[i];
        if (is_left_out(member)) {
            continue;
        }
        if (model == NULL) {
            model = member;
            *shape = model->shape;
            TRY(require_rank(model, 1, MAX_RANK));
            TRY(read_axis(model, dim, "dim", axis));
        }
        shape->dims[*axis] = *axis < member->rank ? member->dims[*axis] : 0;
        if (!shape_equal(shape, &member->shape)) {
            return INVALID_ARGUMENT(
                model->name, "has the shape %s and %s has %s; they may differ only in axis %d",
                SHAPE_TEXT(&model->shape), member->name, SHAPE_TEXT(&member->shape), *axis);
        }
        length = saturating_add(length, member->dims[*axis]);
    }
    shape->dims[*axis] = length;
    return ACL_SUCCESS;
}

Status plan_cat(Plan *plan, const CatArguments *args) {
    TensorList tensors = args->tensors;
    DType dtype = DT_NONE;
    Shape shape;
    int axis = 0;
    TRY(joined_dtype(tensors, &dtype));
    TRY(cat_shape(tensors, args->dim, &axis, &shape));
    TRY(plan_output(plan, args->out, dtype, &shape));
    Siblings siblings = siblings_begin(plan);
    for (int64_t i = 0, start = 0; i < tensors.count; i++) {
        const Tensor *member = &tensors.items[i];
        if (!is_left_out(member)) {
            Tensor part = view_slice(args->out, axis, start, member->dims[axis], 1);
            TRY(plan_copy(plan, member, &part));
            siblings_join(plan, &siblings);
            start += member->dims[axis];
        }
    }
    return plan_note_join(plan, args->out, axis);
}

Status plan_stack(Plan *plan, const StackArguments *args) {
    TensorList tensors = args->tensors;
    int64_t dim = args->dim;
    DType dtype = DT_NONE;
    TRY(joined_dtype(tensors, &dtype));
    const Tensor *first = &tensors.items[0];
    TRY(require_rank(first, 0, MAX_RANK - 1));
    if (dim < -first->rank - 1 || dim > first->rank) {
        return INVALID("dim is %" PRId64 "; use an axis of the result, from %d to %d", dim,
                       -first->rank - 1, first->rank);
    }
    int axis = (int)(dim < 0 ? dim + first->rank + 1 : dim);
    Shape shape = view_unsqueeze(first, axis).shape;
    shape.dims[axis] = tensors.count;
    TRY(plan_output(plan, args->out, dtype, &shape));
    Siblings siblings = siblings_begin(plan);
    for (int64_t i = 0; i < tensors.count; i++) {
        TRY(require_shape(&tensors.items[i], &first->shape));
        Tensor part = view_select(args->out, axis, i);
        TRY(plan_copy(plan, &tensors.items[i], &part));
        siblings_join(plan, &siblings);
    }
    return plan_note_join(plan, args->out, axis);
}
