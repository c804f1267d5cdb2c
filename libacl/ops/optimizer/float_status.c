/* The operators that read and clear an older chip's overflow flag. */
#include "engines/map/copy.h"
#include "plan/overflow_flag.h"
#include "plans_optimizer.h"
#include "settings/settings.h"

#include <string.h>

enum { STATUS_LENGTH = 8 };

static Status require_flag(void) {
    if (!settings()->soc->has_overflow_flag) {
        return FAIL(ACL_ERROR_API_NOT_SUPPORT,
                    "the overflow flag is not kept for an %s; look for infinities in the results, "
                    "or set PYACL_SOC to 910A, 310P or 310B",
                    settings()->soc->name);
    }
    return ACL_SUCCESS;
}

/* One cheap item, so it runs on the thread that runs the plan. */
static Status run_get(const void *parameters, const Work *work) {
    int32_t status[STATUS_LENGTH] = {*running_overflow_flag};
    memcpy(work_data(work, *(const Place *)parameters), status, sizeof status);
    return ACL_SUCCESS;
}

static Status run_clear(const void *parameters, const Work *work) {
    (void)parameters;
    (void)work;
    *running_overflow_flag = false;
    return ACL_SUCCESS;
}

static Status plan_zeros(Plan *plan, Tensor *out) {
    TRY(plan_output(plan, out, DT_F32, SHAPE(STATUS_LENGTH)));
    return plan_copy(plan, REAL(0), out);
}

static Status plan_get(Plan *plan, Tensor *out) {
    TRY(require_flag());
    TRY(plan_output(plan, out, DT_I32, SHAPE(STATUS_LENGTH)));
    Tensor status;
    TRY(plan_temporary(plan, &status, DT_I32, SHAPE(STATUS_LENGTH)));
    TRY(STEP(plan, run_get, status.place, 1, 1, WRITES(&status)));
    return plan_copy(plan, &status, out);
}

static Status plan_clear(Plan *plan) {
    TRY(require_flag());
    Place nowhere = {SLOT_CONSTANT, 0};
    return STEP(plan, run_clear, nowhere, 1, 1, CHECKS(nowhere));
}

Status plan_single_alloc_float_status(Plan *plan, const SingleAllocFloatStatusArguments *args) {
    return plan_zeros(plan, args->data);
}

Status plan_single_get_float_status(Plan *plan, const SingleGetFloatStatusArguments *args) {
    TRY(plan_get(plan, args->addr));
    return plan_zeros(plan, args->data);
}

Status plan_single_clear_float_status(Plan *plan, const SingleClearFloatStatusArguments *args) {
    TRY(plan_clear(plan));
    TRY(plan_zeros(plan, args->addr));
    return plan_zeros(plan, args->data);
}

Status plan_single_get_float_status_v2(Plan *plan, const SingleGetFloatStatusV2Arguments *args) {
    return plan_get(plan, args->data);
}

Status plan_single_clear_float_status_v2(Plan *plan,
                                         const SingleClearFloatStatusV2Arguments *args) {
    (void)args;
    return plan_clear(plan);
}
