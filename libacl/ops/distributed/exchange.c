#include "ops/distributed/exchange.h"

#include "engines/map/stage.h"
#include "plan/unaligned.h"
#include "tensor/view.h"

#include <string.h>

Status plan_exchange(Plan *plan, const Group *group, CollectiveKind kind, const Tensor *from,
                     Tensor *to) {
    Tensor sent, received;
    TRY(stage_input(plan, from, from->dtype, &sent));
    if (kind == COLLECTIVE_SUM && to->dtype != from->dtype) {
        received = sent;
    } else {
        TRY(stage_output(plan, to, from->dtype, &received));
    }
    TRY(plan_collective(plan, group, kind, &sent, &received));
    return plan_copy(plan, &received, to);
}

Status plan_all_gather(Plan *plan, const Group *group, const Tensor *own, Tensor *all) {
    Shape shape = own->shape;
    shape.dims[0] = saturating_mul(shape.dims[0], group->size);
    TRY(plan_output(plan, all, own->dtype, &shape));
    return plan_exchange(plan, group, COLLECTIVE_GATHER, own, all);
}

typedef struct Comparison {
    Place offered, expected;
    int64_t width;
    int rank;
    const char *what;
} Comparison;

static Status run_comparison(const void *parameters, const Work *work) {
    const Comparison *job = parameters;
    const LooseI64 *offered = work_data(work, job->offered);
    const LooseI64 *expected = work_data(work, job->expected);
    for (int64_t at = work->begin; at < work->end; at++) {
        if (offered[at] != expected[at]) {
            return KERNEL_FAULT("the ranks disagree on %s: rank %" PRId64 " has %" PRId64
                                " where rank %d has %" PRId64 "; make them agree",
                                job->what, at / job->width, offered[at], job->rank, expected[at]);
        }
    }
    return ACL_SUCCESS;
}

Status plan_agreement(Plan *plan, const Group *group, const Tensor *offered, const Tensor *expected,
                      const char *what) {
    Tensor received, own;
    TRY(plan_temporary(plan, &received, DT_I64, &offered->shape));
    TRY(plan_exchange(plan, group, COLLECTIVE_ALL_TO_ALL, offered, &received));
    TRY(stage_input(plan, expected, DT_I64, &own));
    Comparison job = {received.place, own.place, own.dims[1], group->rank, what};
    return STEP(plan, run_comparison, job, tensor_count(&own), 16, CHECKS(&received), READS(&own));
}

Status plan_padded_copy(Plan *plan, const Tensor *from, const Tensor *to) {
    if (to == NULL) {
        return ACL_SUCCESS;
    }
    int64_t rows = from->dims[0];
    Tensor head = view_slice(to, 0, 0, rows, 1);
    Tensor rest = view_slice(to, 0, rows, to->dims[0] - rows, 1);
    TRY(plan_copy(plan, from, &head));
    return plan_copy(plan, INTEGER(0), &rest);
}

Status plan_no_output(Plan *plan, Tensor *out, DType dtype) {
    return out != NULL ? plan_output(plan, out, dtype, SHAPE(0)) : ACL_SUCCESS;
}

Status require_group_size(const Group *group, int64_t given, const char *name) {
    if (given != group->size) {
        return INVALID_ARGUMENT(name, "is %" PRId64 "; pass the communicator's size, %d", given,
                                group->size);
    }
    return ACL_SUCCESS;
}

Status check_comm_mode(const char *mode) {
    static const char *const modes[] = {"", "ai_cpu", "aiv", "ccu"};
    for (size_t i = 0; i < COUNT_OF(modes); i++) {
        if (mode == NULL || strcmp(mode, modes[i]) == 0) {
            return ACL_SUCCESS;
        }
    }
    return INVALID("commMode is \"%.32s\"; use \"ai_cpu\", \"aiv\" or \"ccu\"", mode);
}
