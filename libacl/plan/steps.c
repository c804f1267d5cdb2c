/* Appends steps, and makes the temporaries that they declare. */
#include "plan/steps.h"

#include "settings/settings.h"

#include <string.h>

enum { FIRST_TEMPORARIES = 4 };

Status plan_scratch(Plan *plan, Place *place, int64_t bytes) {
    int count = plan->temporary_count;
    if (bytes < 0 || bytes > MAX_TENSOR_BYTES - plan->temporary_bytes || count == INT32_MAX) {
        return INVALID("the workspace's size overflows; use smaller tensors");
    }
    if (count == 0 || (count >= FIRST_TEMPORARIES && (count & (count - 1)) == 0)) {
        size_t capacity = count == 0 ? FIRST_TEMPORARIES : 2 * (size_t)count;
        Temporary *larger = arena_alloc(&plan->arena, capacity, sizeof *larger);
        if (larger == NULL) {
            return OUT_OF_HOST_MEMORY();
        }
        if (count > 0) {
            memcpy(larger, plan->temporaries, (size_t)count * sizeof *larger);
        }
        plan->temporaries = larger;
    }
    plan->temporaries[plan->temporary_count++] = (Temporary){.bytes = bytes};
    plan->temporary_bytes += round_up(bytes, WORKSPACE_ALIGNMENT);
    *place = (Place){-plan->temporary_count, 0};
    return ACL_SUCCESS;
}

/* False if the view is absent or empty. One pass, since every launch comes through here. */
static bool measure_view(const Tensor *view, Declaration *declaration) {
    if (view == NULL || view->state != TENSOR_STORED) {
        return false;
    }
    int64_t size = dtype_size(view->dtype), lowest = 0, highest = 0;
    uint64_t count = 1;
    for (int axis = 0; axis < view->rank; axis++) {
        if (view->dims[axis] == 0) {
            return false;
        }
        int64_t reach = (view->dims[axis] - 1) * view->strides[axis];
        *(reach < 0 ? &lowest : &highest) += reach;
        count *= (uint64_t)view->dims[axis];
    }
    declaration->slot = view->place.slot;
    declaration->extent =
        (Extent){view->place.offset + lowest * size, view->place.offset + (highest + 1) * size};
    declaration->bytes = (int64_t)(count * (uint64_t)size);
    return true;
}

static Status add_thread_scratch(Plan *plan, Step *step, int64_t bytes, Declaration *declaration) {
    Place place;
    int64_t share = round_up(min_i64(bytes, MAX_TENSOR_BYTES + 1), WORKSPACE_ALIGNMENT);
    TRY(plan_scratch(plan, &place, saturating_mul(share, settings()->threads)));
    declaration->slot = place.slot;
    step->scratch_slot = bytes > 0 ? place.slot : 0;
    return ACL_SUCCESS;
}

static Status note_temporary(Plan *plan, Step *step, const Declaration *declaration) {
    Temporary *temporary = temporary_in(plan, declaration->slot);
    TRY(declaration_check(declaration, (Extent){0, temporary->bytes}, "a temporary"));
    if (temporary->bytes > 0) {
        step->reads_unwritten |= (declaration->mode & STEP_READS) != 0 && !temporary->is_written;
        temporary->is_written |= (declaration->mode & STEP_WRITES) != 0;
        step->declaration_count++;
    }
    return ACL_SUCCESS;
}

/* Adds the access's declaration, if it has one. Arguments' bounds are the executor's to check. */
static Status declare(Plan *plan, Step *step, const StepAccess *access) {
    Declaration *declaration = &step->declarations[step->declaration_count];
    *declaration = (Declaration){.slot = access->slot, .mode = access->mode};
    if ((access->mode & STEP_PER_THREAD) != 0) {
        TRY(add_thread_scratch(plan, step, access->bytes, declaration));
    } else if ((access->mode & STEP_ANYWHERE) == 0 && !measure_view(access->view, declaration)) {
        return ACL_SUCCESS;
    }
    if (declaration->slot < 0) {
        return note_temporary(plan, step, declaration);
    }
    step->declaration_count += declaration->slot >= SLOT_ARGUMENTS;
    return ACL_SUCCESS;
}

Status plan_step(Plan *plan, StepFunction *run, const void *parameters, size_t parameters_size,
                 int64_t items, int64_t item_cost, const StepAccess *accesses, int count) {
    Step *step = arena_alloc(&plan->arena, 1,
                             sizeof *step + (size_t)count * sizeof(Declaration) + parameters_size);
    if (step == NULL) {
        return OUT_OF_HOST_MEMORY();
    }
    *step = (Step){.run = run, .items = items, .cost = saturating_mul(items, item_cost)};
    unsigned declared = 0, effective = 0;
    for (int i = 0; i < count; i++) {
        int before = step->declaration_count;
        TRY(declare(plan, step, &accesses[i]));
        declared |= accesses[i].mode;
        effective |= step->declaration_count > before ? accesses[i].mode : 0;
    }
    if ((declared & (STEP_WRITES | STEP_MUST_RUN)) == 0) {
        return WRONG_DECLARATION("declares %s", "no result and no check");
    }
    step->must_run = (declared & STEP_MUST_RUN) != 0;
    if (items == 0 || !(step->must_run || (effective & STEP_WRITES) != 0)) {
        return ACL_SUCCESS;
    }
    memcpy(&step->declarations[step->declaration_count], parameters, parameters_size);
    *(plan->last != NULL ? &plan->last->next : &plan->first) = step;
    plan->last = step;
    plan->cost = saturating_add(plan->cost, step->cost);
    return ACL_SUCCESS;
}

void siblings_join(Plan *plan, Siblings *siblings) {
    if (plan->last != siblings->last) {
        bool is_single =
            plan->last == (siblings->last != NULL ? siblings->last->next : plan->first);
        plan->last->joins_previous |= is_single && siblings->last_is_single;
        *siblings = (Siblings){plan->last, is_single};
    }
}
