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
static inline bool measure_view(const Tensor *view, Declaration *declaration) {
    if (view == NULL || view->state != TENSOR_STORED) {
        return false;
    }
    int64_t size = dtype_size(view->dtype), lowest = 0, net = 0, bytes = size;
    for (int axis = 0; axis < view->rank; axis++) {
        if (view->dims[axis] == 0) {
            return false;
        }
        int64_t reach = (view->dims[axis] - 1) * view->strides[axis];
        lowest += min_i64(reach, 0);
        net += reach;
        bytes = saturating_mul(bytes, view->dims[axis]);
    }
    int64_t offset = view->place.offset;
    declaration->slot = view->place.slot;
    declaration->extent = (Extent){offset + lowest * size, offset + (net - lowest + 1) * size};
    declaration->bytes = bytes;
    return true;
}

static Status add_thread_scratch(Plan *plan, Step *step, int64_t bytes) {
    Place place;
    int64_t share = round_up(min_i64(bytes, MAX_TENSOR_BYTES + 1), WORKSPACE_ALIGNMENT);
    TRY(plan_scratch(plan, &place, saturating_mul(share, settings()->threads)));
    step->scratch_slot = place.slot;
    return ACL_SUCCESS;
}

static Status note_temporary(Plan *plan, Step *step, const Declaration *declaration) {
    Temporary *temporary = temporary_in(plan, declaration->slot);
    step->reads_unwritten |=
        (declaration->mode & STEP_READS) != 0 && !temporary->is_written && temporary->bytes > 0;
    temporary->is_written |= (declaration->mode & STEP_WRITES) != 0;
    return declaration_check(declaration, (Extent){0, temporary->bytes}, "a temporary");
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
    Declaration *next = step->declarations;
    for (const StepAccess *access = accesses; access < accesses + count; access++) {
        unsigned mode = next->mode = access->mode;
        declared |= mode;
        if ((mode & (STEP_ANYWHERE | STEP_PER_THREAD)) != 0) {
            *next = (Declaration){.slot = access->slot, .mode = mode};
            if ((mode & STEP_PER_THREAD) != 0 && access->bytes > 0) {
                TRY(add_thread_scratch(plan, step, access->bytes));
                next->slot = step->scratch_slot;
            }
        } else if (!measure_view(access->view, next)) {
            continue;
        }
        /* Only the executor knows the bounds of arguments. */
        bool is_kept = next->slot >= SLOT_ARGUMENTS;
        if (next->slot < 0) {
            TRY(note_temporary(plan, step, next));
            is_kept = temporary_in(plan, next->slot)->bytes > 0;
        }
        if (is_kept) {
            effective |= mode;
            next++;
        }
    }
    step->declaration_count = (int)(next - step->declarations);
    if ((declared & (STEP_WRITES | STEP_MUST_RUN)) == 0) {
        return WRONG_DECLARATION("declares %s", "no result and no check");
    }
    step->must_run = (declared & STEP_MUST_RUN) != 0;
    if (items == 0 || !(step->must_run || (effective & STEP_WRITES) != 0)) {
        return ACL_SUCCESS;
    }
    memcpy(next, parameters, parameters_size);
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
