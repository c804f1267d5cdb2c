#include "plan/joins.h"

#include "plan/follow.h"
#include "plan/steps.h"

/* This step is there only to hold the axis. */
static Status hold_axis(const void *axis, const Work *work) {
    (void)axis;
    (void)work;
    return ACL_SUCCESS;
}

Status plan_note_join(Plan *plan, const Tensor *out, int axis) {
    return FOLLOWER(plan, NULL, hold_axis, axis, WRITES(out));
}

int plan_join_axis(const Plan *plan) {
    for (const Step *step = plan->first; step != NULL; step = step->next) {
        if (step->run == hold_axis) {
            return *(const int *)step_parameters(step);
        }
    }
    return -1;
}
