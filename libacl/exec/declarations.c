#include "exec/declarations.h"

#include "plan/steps.h"

static Status note(Binding *binding, const Declaration *declaration) {
    const Tensor *view = binding->view;
    if (binding->extent.first == binding->extent.end) {
        binding_measure(binding); /* it may have been pending */
    }
    TRY(declaration_check(declaration, binding->extent, view->name));
    binding->is_read |= (declaration->mode & STEP_READS) != 0;
    if ((declaration->mode & (STEP_WRITES | STEP_SCRATCH)) != 0 && binding->role == ROLE_IN) {
        return WRONG_DECLARATION("writes the input %s", view->name);
    }
    if ((declaration->mode & STEP_WRITES) != 0 && binding->role == ROLE_INOUT) {
        binding->is_overwritten |=
            declaration->bytes >= tensor_count(view) * dtype_size(view->dtype);
    }
    return ACL_SUCCESS;
}

static Effect effect_of(const Binding *binding) {
    if (binding->role == ROLE_IN) {
        return binding_is_ignored(binding) ? EFFECT_NONE : EFFECT_READS;
    }
    if (binding->role == ROLE_OUT || binding_is_ignored(binding)) {
        return EFFECT_WRITES;
    }
    return binding->is_moved ? EFFECT_SCATTERS : EFFECT_UPDATES;
}

/* A place does not show that its argument is empty, and so that the step has no result there. */
static void forget_empty_places(const Executor *executor) {
    for (Step *step = executor->plan.first; step != NULL; step = step->next) {
        for (int i = 0; i < step->declaration_count; i++) {
            int index = step->declarations[i].slot - SLOT_ARGUMENTS;
            if (index >= 0 && tensor_count(executor->bindings[index].view) == 0) {
                step->declarations[i].mode &= ~(unsigned)STEP_WRITES;
            }
        }
    }
}

Status declarations_apply(Executor *executor) {
    if (executor->plan.temporary_count > 0) {
        forget_empty_places(executor);
    }
    TRY(plan_finish(&executor->plan, (int)executor->binding_count, executor->unused_workspace));
    for (const Step *step = executor->plan.first; step != NULL; step = step->next) {
        for (int i = 0; i < step->declaration_count; i++) {
            int index = step->declarations[i].slot - SLOT_ARGUMENTS;
            TRY(index >= 0 ? note(&executor->bindings[index], &step->declarations[i])
                           : ACL_SUCCESS);
        }
    }
    for (int64_t i = 0; i < executor->binding_count; i++) {
        executor->bindings[i].effect = effect_of(&executor->bindings[i]);
    }
    return ACL_SUCCESS;
}
