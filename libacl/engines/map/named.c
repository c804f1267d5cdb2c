#include "engines/map/named.h"

#include "tensor/overlap.h"
#include "tensor/view.h"

typedef struct Copy {
    Tensor from, to;
} Copy;

static Status follow_staging(const void *parameters, const Work *work) {
    const Copy *copy = parameters;
    (void)work;
    trail_stand_in(&copy->to, &copy->from);
    return ACL_SUCCESS;
}

Status stage_named(Plan *plan, const Tensor *input, DType dtype, Tensor *staged) {
    Step *since = plan->last;
    Copy copy = {.from = *input};
    TRY(stage_input(plan, input, dtype, staged));
    if (plan->last == since || copy.from.state != TENSOR_STORED) {
        return ACL_SUCCESS;
    }
    copy.to = *staged;
    return FOLLOWER(plan, since, follow_staging, copy, NAMED(READS(&copy.from)), UPDATES(staged));
}

Status stage_named_reshaped(Plan *plan, const Tensor *input, const Shape *shape, Tensor *staged) {
    if (!view_reshape(input, shape, staged)) {
        TRY(stage_named(plan, input, input->dtype, staged));
        tensor_set_shape(staged, shape);
    }
    return ACL_SUCCESS;
}

/* A copy that stands for `to` has told of its changes already. They come back with all the rest,
 * which is a write that changes nothing. */
static Status follow_copy(const void *parameters, const Work *work) {
    const Copy *copy = parameters;
    if (trail_has_stand_in(copy->from.place)) {
        trail_move_view(&copy->to, &copy->to);
    } else if (work_data(work, copy->to.place) != work_data(work, copy->from.place) ||
               !same_layout(&copy->to, &copy->from)) {
        trail_move_view(&copy->to, &copy->from);
    }
    return ACL_SUCCESS;
}

Status plan_named_copy(Plan *plan, const Tensor *from, Tensor *to) {
    Step *since = plan->last;
    TRY(plan_copy(plan, from, to));
    if (plan->last == since) {
        return ACL_SUCCESS;
    }
    Copy copy = {*from, *to};
    return FOLLOWER(plan, since, follow_copy, copy, NAMED(READS(from)), NAMED(WRITES(to)));
}
