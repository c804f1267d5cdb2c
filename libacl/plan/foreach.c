#include "plan/foreach.h"

#include "tensor/view.h"

static bool is_list(const Parameter *parameter) {
    return parameter->kind == PARAMETER_TENSOR_LIST || parameter->kind == PARAMETER_SCALAR_LIST;
}

static Status pick_members(const Parameter *parameters, const Argument *arguments, int count,
                           int64_t index, Argument *members) {
    const Tensor *model = NULL;
    for (int i = 0; i < count; i++) {
        members[i] = arguments[i];
        if (!is_list(&parameters[i])) {
            continue;
        }
        Tensor *member = members[i].tensor = &arguments[i].list.items[index];
        if (member->state != TENSOR_STORED || parameters[i].role == ROLE_OUT) {
            continue;
        }
        model = model != NULL ? model : member;
        if (!shape_equal(&member->shape, &model->shape)) {
            return INVALID_ARGUMENT(
                model->name, "has the shape %s and %s has %s; give both the same",
                SHAPE_TEXT(&model->shape), member->name, SHAPE_TEXT(&member->shape));
        }
    }
    return ACL_SUCCESS;
}

static Status common_length(const Parameter *parameters, const Argument *arguments, int count,
                            int64_t *length) {
    int first = -1;
    for (int i = 0; i < count; i++) {
        if (!is_list(&parameters[i])) {
            continue;
        }
        first = first < 0 ? i : first;
        *length = arguments[first].list.count;
        if (arguments[i].list.count != *length) {
            return INVALID_ARGUMENT(parameters[first].name,
                                    "has %" PRId64 " members and %s has %" PRId64
                                    "; give the lists the same length",
                                    *length, parameters[i].name, arguments[i].list.count);
        }
    }
    return ACL_SUCCESS;
}

/* The member's own number, or the only one, as a rank-0 tensor. */
static Status pick_number(const Tensor *numbers, int64_t index, int64_t length, Tensor *number) {
    if (tensor_count(numbers) == 1) {
        *number = *numbers;
        number->rank = 0;
        return ACL_SUCCESS;
    }
    if (numbers->rank != 1 || numbers->dims[0] != length) {
        return INVALID_ARGUMENT(
            numbers->name,
            "has the shape %s; give it one element, or the lists' length, [%" PRId64 "]",
            SHAPE_TEXT(&numbers->shape), length);
    }
    *number = view_select(numbers, 0, index);
    return ACL_SUCCESS;
}

Status plan_foreach(Plan *plan, const Parameter *parameters, const Argument *arguments, int count,
                    Status (*plan_member)(Plan *plan, const Argument *arguments)) {
    int64_t length = 0;
    TRY(common_length(parameters, arguments, count, &length));
    Siblings siblings = siblings_begin(plan);
    for (int64_t index = 0; index < length; index++) {
        Argument members[FOREACH_MAX_ARGUMENTS];
        TRY(pick_members(parameters, arguments, count, index, members));
        Tensor numbers[FOREACH_MAX_ARGUMENTS];
        for (int i = 0; i < count; i++) {
            if (parameters[i].kind == PARAMETER_TENSOR && arguments[i].tensor != NULL) {
                TRY(pick_number(arguments[i].tensor, index, length, &numbers[i]));
                members[i].tensor = &numbers[i];
            }
        }
        TRY(plan_member(plan, members));
        siblings_join(plan, &siblings);
    }
    return ACL_SUCCESS;
}
