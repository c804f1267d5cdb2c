/* From the steps' declarations: which steps are needed, and where each temporary lies. */
#include "plan/steps.h"

static bool is_needed(const Plan *plan, const Step *step) {
    for (int i = 0; i < step->declaration_count; i++) {
        int slot = step->declarations[i].slot;
        if ((step->declarations[i].mode & STEP_WRITES) != 0 &&
            (slot > 0 || temporary_in(plan, slot)->is_needed)) {
            return true;
        }
    }
    return step->must_run;
}

static Step *reversed(Step *step) {
    Step *result = NULL;
    while (step != NULL) {
        Step *next = step->next;
        step->next = result;
        result = step;
        step = next;
    }
    return result;
}

/* So an operator whose outputs are empty does not stage its inputs, however large they are. */
static Status drop_needless_steps(Plan *plan) {
    Step *earlier = reversed(plan->first);
    plan->first = plan->last = NULL;
    plan->cost = 0;
    while (earlier != NULL) {
        Step *step = earlier;
        earlier = step->next;
        if (!is_needed(plan, step)) {
            if (plan->first != NULL) {
                plan->first->joins_previous &= step->joins_previous;
            }
            continue;
        }
        if (step->reads_unwritten) {
            return WRONG_DECLARATION("reads %s", "a temporary that no earlier step writes");
        }
        for (int i = 0; i < step->declaration_count; i++) {
            if (step->declarations[i].slot < 0) {
                temporary_in(plan, step->declarations[i].slot)->is_needed = true;
            }
        }
        step->next = plan->first;
        plan->first = step;
        plan->last = plan->last != NULL ? plan->last : step;
        plan->cost = saturating_add(plan->cost, step->cost);
    }
    return ACL_SUCCESS;
}

/* A thread runs one of a loop's steps at a time, so the largest scratch serves them all. */
static int largest_scratch(const Plan *plan, const Step *first, const Step *end) {
    int largest = 0;
    for (const Step *step = first; step != end; step = step->next) {
        int own = step->scratch_slot;
        if (own != 0 &&
            (largest == 0 || temporary_in(plan, own)->bytes > temporary_in(plan, largest)->bytes)) {
            largest = own;
        }
    }
    return largest;
}

static void extend_lifetimes(Plan *plan, Step *first, const Step *end) {
    int scratch = largest_scratch(plan, first, end);
    for (Step *step = first; step != end; step = step->next) {
        for (int i = 0; i < step->declaration_count; i++) {
            Declaration *declaration = &step->declarations[i];
            if ((declaration->mode & STEP_PER_THREAD) != 0) {
                declaration->slot = step->scratch_slot = scratch;
            }
            if (declaration->slot < 0) {
                Temporary *temporary = temporary_in(plan, declaration->slot);
                temporary->first_loop = temporary->first_loop ? temporary->first_loop : first;
                temporary->last_loop = first;
            }
        }
    }
}

/* Before the loop, adds the temporaries that begin with it. After it, removes those that end. */
static void pack_loop(Plan *plan, Packing *packing, const Step *first, const Step *end,
                      bool is_over) {
    for (const Step *step = first; step != end; step = step->next) {
        for (int i = 0; i < step->declaration_count; i++) {
            if (step->declarations[i].slot > 0) {
                continue;
            }
            Temporary *temporary = temporary_in(plan, step->declarations[i].slot);
            bool is_present = temporary->range.below != NULL;
            if (!is_over && !is_present) {
                packing_add(packing, &temporary->range,
                            round_up(temporary->bytes, WORKSPACE_ALIGNMENT) + RED_ZONE);
            } else if (is_over && is_present && temporary->last_loop == first) {
                packing_remove(packing, &temporary->range);
            }
        }
    }
}

static Status lay_out_workspace(Plan *plan) {
    TRY(drop_needless_steps(plan));
    for (Step *first = plan->first, *end; first != NULL; first = end) {
        end = loop_end(first);
        extend_lifetimes(plan, first, end);
    }
    Packing packing;
    packing_init(&packing, plan->workspace_size);
    for (const Step *first = plan->first, *end; first != NULL; first = end) {
        end = loop_end(first);
        pack_loop(plan, &packing, first, end, false);
        pack_loop(plan, &packing, first, end, true);
    }
    plan->workspace_size = max_i64(plan->workspace_size, packing.height - RED_ZONE);
    return ACL_SUCCESS;
}

Status plan_finish(Plan *plan, int argument_count, int64_t reserved) {
    plan->argument_count = argument_count;
    plan->workspace_size = plan->reserved_bytes = round_up(reserved, WORKSPACE_ALIGNMENT);
    return plan->temporary_count > 0 ? lay_out_workspace(plan) : ACL_SUCCESS;
}
