#include "exec/launch_check.h"

#include "base/alloc.h"
#include "plan/follow.h"
#include "plan/joins.h"
#include "plan/steps.h"
#include "runtime/resolve.h"

struct LaunchCheck {
    Accesses accesses;
    Tensor workspace;
    KernelWatch *watches; /* one an access */
    int *item_of;         /* for each binding: its access, or TRAIL_OTHER */
    Access items[];
};

static unsigned uses_of(const Binding *binding) {
    unsigned reads = binding->is_moved || binding_is_ignored(binding) ? USE_MOVE : USE_COMPUTE;
    return (binding->role != ROLE_OUT ? reads : 0) | (binding->role != ROLE_IN ? USE_WRITE : 0);
}

static void add(LaunchCheck *check, const MemoryUse *use, const Tensor *view, unsigned uses) {
    if (memory_region(use) != NULL || memory_is_on_host(use)) {
        int64_t at = check->accesses.count++;
        check->items[at] = (Access){use->argument, use->address + (uintptr_t)view->place.offset,
                                    view, .uses = uses};
        check->watches[at] = (KernelWatch){.region = memory_region(use), .argument = use->argument};
    }
}

/* An elementwise operator that only moves its one input is a copy. */
static void recognize_copy(const Executor *executor, LaunchCheck *check) {
    Access *items = check->items;
    OverlapRule rule = executor->op->overlap;
    if ((rule != OVERLAP_ELEMENTWISE && rule != OVERLAP_UNIFORM) || executor->binding_count != 2 ||
        check->accesses.count != 2 || executor->has_blocks || check->accesses.has_trail) {
        return;
    }
    /* An input that is never read counts as moved too, but is not copied. */
    if (!executor->bindings[0].is_moved && !executor->bindings[1].is_moved) {
        return;
    }
    if (items[0].uses == USE_MOVE) {
        Access source = items[0];
        items[0] = items[1];
        items[1] = source;
    }
    check->accesses.is_copy = items[0].uses == USE_WRITE && items[1].uses == USE_MOVE;
}

static void recognize_join(const Executor *executor, Accesses *accesses) {
    accesses->join_axis = plan_join_axis(&executor->plan);
    accesses->is_join = accesses->join_axis >= 0 && !executor->has_blocks;
}

static bool has_empty_input(const Executor *executor) {
    for (int64_t i = 0; i < executor->binding_count; i++) {
        const Binding *binding = &executor->bindings[i];
        if (binding->role == ROLE_IN && binding->view != NULL &&
            binding->view->state == TENSOR_STORED && tensor_count(binding->view) == 0) {
            return true;
        }
    }
    return false;
}

/* Host memory is left whole, since its pages must be closed before the indices are known. */
static void set_named(LaunchCheck *check, const MemoryUse *uses, int64_t binding, bool is_named) {
    if (binding >= 0 && check->item_of[binding] >= 0 && memory_device(&uses[binding]) >= 0) {
        unsigned *own = &check->items[check->item_of[binding]].uses;
        *own = is_named ? *own | USE_NAMED : *own & ~(unsigned)USE_NAMED;
    }
}

static void apply_declarations(const Executor *executor, const MemoryUse *uses, LaunchCheck *check,
                               bool are_named) {
    for (const Step *step = executor->plan.first; step != NULL; step = step->next) {
        for (int i = 0; i < step->declaration_count; i++) {
            if (((step->declarations[i].mode & STEP_NAMED) != 0) == are_named) {
                set_named(check, uses, step->declarations[i].slot - SLOT_ARGUMENTS, are_named);
            }
        }
    }
}

/* Empty indices name nothing, and leave no step that would say so. */
static void recognize_named(const Executor *executor, const MemoryUse *uses, LaunchCheck *check) {
    bool may_name_nothing = has_empty_input(executor);
    for (int64_t i = 0; may_name_nothing && i < executor->binding_count; i++) {
        set_named(check, uses, i, executor->bindings[i].role != ROLE_OUT);
    }
    apply_declarations(executor, uses, check, true);
    apply_declarations(executor, uses, check, false);
    for (int64_t i = 0; i < check->accesses.count; i++) {
        check->accesses.has_trail |= (check->items[i].uses & USE_NAMED) != 0;
    }
}

/* A framework may plan on the user's thread and launch on one of its own. */
static CallSite most_telling_site(const Executor *executor) {
    CallSite here = site_capture(), planned = executor->planned_at;
    return !site_has_python(here) && site_has_python(planned) ? planned : here;
}

Status launch_check_create(const Executor *executor, const MemoryUse *uses, LaunchCheck **result,
                           Accesses **accesses) {
    int64_t count = executor->binding_count;
    LaunchCheck *check = alloc_bytes(
        sizeof *check + (size_t)(count + 1) * (sizeof(Access) + sizeof(KernelWatch) + sizeof(int)));
    if (check == NULL) {
        return OUT_OF_HOST_MEMORY();
    }
    *check = (LaunchCheck){.accesses = {{executor->op->name, most_telling_site(executor)},
                                        check->items,
                                        .is_operator = true},
                           .workspace.dtype = DT_U8,
                           .watches = (KernelWatch *)&check->items[count + 1]};
    check->item_of = (int *)&check->watches[count + 1];
    for (int64_t i = 0; i < count; i++) {
        const Binding *binding = &executor->bindings[i];
        int next = (int)check->accesses.count;
        if (binding->view != NULL) {
            add(check, &uses[i], binding->view, uses_of(binding));
        }
        check->item_of[i] = check->accesses.count > next ? next : TRAIL_OTHER;
    }
    /* A repeatable executor may be kept for whichever tensors come to lie at its addresses. */
    bool keeps_tensors = !executor->is_repeatable && !executor->was_rebound;
    for (int64_t i = 0; keeps_tensors && i < check->accesses.count; i++) {
        check->items[i].next_block = executor->next_block;
    }
    recognize_named(executor, uses, check);
    recognize_copy(executor, check);
    recognize_join(executor, &check->accesses);
    tensor_set_shape(&check->workspace, SHAPE(uses[count].end));
    add(check, &uses[count], &check->workspace, USE_SCRATCH);
    *result = check;
    *accesses = &check->accesses;
    return ACL_SUCCESS;
}

void launch_check_watch(LaunchCheck *check, bool starts) {
    for (int64_t i = 0; check != NULL && i < check->accesses.count; i++) {
        KernelWatch *watch = &check->watches[i];
        watch->caller = check->accesses.caller;
        watch->stream = check->accesses.stream;
        if (watch->region != NULL) {
            (starts ? check_watch : check_unwatch)(watch);
        }
    }
}

/* From a binding and its address to an access and its first element. */
static void renumber(const LaunchCheck *check, int *argument, int64_t *offset) {
    *argument = *argument >= 0 ? check->item_of[*argument] : *argument;
    *offset -= *argument >= 0 ? check->items[*argument].view->place.offset : 0;
}

Status launch_check_follow(LaunchCheck *check, Status (*run)(Task *task), Task *task) {
    if (check == NULL || !check->accesses.has_trail) {
        return run(task);
    }
    Trail *trail = &check->accesses.trail;
    Following following;
    follow_begin(&following, trail);
    Status status = run(task);
    follow_end(status);
    for (int64_t i = 0; i < trail->count; i++) {
        renumber(check, &trail->stretches[i].to, &trail->stretches[i].to_offset);
        renumber(check, &trail->stretches[i].from, &trail->stretches[i].from_offset);
    }
    return status;
}

void launch_check_destroy(LaunchCheck *check) {
    check_disposed(&check->accesses);
    alloc_free(check);
}
