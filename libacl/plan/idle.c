#include "plan/idle.h"

#include <string.h>

/* The parameters of a step with no function and no items, which marks a place in the plan. */
typedef struct Mark {
    int64_t workspace_size, cost;
    const Gap *gaps;
} Mark;

Status plan_keep_checks(Plan *plan) {
    Mark mark = {plan->workspace_size, plan->cost, plan->gaps};
    return STEP(plan, NULL, mark, 0, 0);
}

void plan_drop_idle_steps(Plan *plan) {
    Mark mark = {0};
    plan->last = NULL;
    for (Step *step = plan->first; step != NULL; step = step->next) {
        if (step->run == NULL) {
            memcpy(&mark, step->parameters, sizeof mark);
            plan->last = step;
        }
    }
    *(plan->last != NULL ? &plan->last->next : &plan->first) = NULL;
    plan->workspace_size = mark.workspace_size;
    plan->cost = mark.cost;
    plan->gaps = mark.gaps;
}
