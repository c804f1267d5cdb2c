#include "ops/foreach.h"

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
            return INVALID("%s has the shape %s and %s has %s; give both the same", model->name,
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
            return INVALID(
                "%s has %" PRId64 " members and %s has %" PRId64 "; give the lists the same length",
                parameters[first].name, *length, parameters[i].name, arguments[i].list.count);
        }
    }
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
        TRY(plan_member(plan, members));
        siblings_join(plan, &siblings);
    }
    return ACL_SUCCESS;
}
