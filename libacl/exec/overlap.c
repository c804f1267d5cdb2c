#include "exec/overlap.h"

#include "engines/map/copy.h"
#include "exec/overlap_sweep.h"
#include "tensor/layout.h"
#include "tensor/overlap.h"
#include "tensor/view.h"

typedef struct Search {
    const Executor *executor;
    const MemoryUse *uses;
    Plan *plan; /* where snapshots go; null once planning is over */
} Search;

static uintptr_t lowest(const MemoryUse *use) {
    return use->address + (uintptr_t)use->first;
}

static uintptr_t past_highest(const MemoryUse *use) {
    return use->address + (uintptr_t)use->end;
}

static bool ranges_meet(const MemoryUse *a, const MemoryUse *b) {
    return lowest(a) < past_highest(b) && lowest(b) < past_highest(a) && a->first < a->end &&
           b->first < b->end;
}

/* The plan's argument becomes a copy in the workspace, and the binding keeps the caller's view. */
static Status snapshot(Plan *plan, Binding *binding) {
    Tensor *argument = binding->view;
    Tensor *original = arena_alloc(&plan->arena, 1, sizeof *original);
    if (original == NULL) {
        return OUT_OF_HOST_MEMORY();
    }
    *original = *argument;
    binding->view = original;
    binding->is_snapshot = true;

    Tensor source = layout_copy_source(original), copy = TEMPORARY;
    TRY(plan_copy(plan, &source, &copy));
    *argument = layout_view_of_copy(&copy, original);
    return ACL_SUCCESS;
}

static Status examine_pair(const void *context, int64_t i, int64_t j) {
    const Search *search = context;
    if (search->executor->bindings[i].role == ROLE_IN) {
        int64_t input = i;
        i = j;
        j = input;
    }
    const Binding *output = &search->executor->bindings[i];
    Binding *other = &search->executor->bindings[j];
    bool are_diverted = search->executor->unused_workspace > 0 &&
                        min_i64(i, j) == search->executor->binding_count - 2;
    if (output->role == ROLE_IN || other->is_snapshot || are_diverted) {
        return ACL_SUCCESS;
    }
    int64_t distance = (int64_t)(search->uses[j].address - search->uses[i].address) +
                       other->view->place.offset - output->view->place.offset;
    OverlapRule rule = search->executor->op->overlap;
    bool may_share = other->role != ROLE_IN ? rule == OVERLAP_SUCCESSIVE
                     : rule == OVERLAP_FIRST || rule == OVERLAP_SELECTIVE
                         ? j == 0
                         : rule == OVERLAP_ELEMENTWISE || rule == OVERLAP_UNIFORM;
    bool in_place = may_share && other->member == output->member && distance == 0 &&
                    same_layout(output->view, other->view);
    if (in_place || !views_overlap(output->view, other->view, distance)) {
        return ACL_SUCCESS;
    }
    if (other->role != ROLE_IN) {
        return INVALID("the outputs %s and %s overlap; give each memory of its own",
                       output->view->name, other->view->name);
    }
    if (search->plan == NULL) {
        return INVALID_ARGUMENT(
            output->view->name,
            "overlaps %s at the addresses set after planning; plan again with them",
            other->view->name);
    }
    return snapshot(search->plan, other);
}

static Status examine_all(const Search *search) {
    const MemoryUse *uses = search->uses;
    int64_t count = search->executor->binding_count;
    if (count > FEW_BINDINGS) {
        return overlap_sweep(search->executor, uses, examine_pair, search);
    }
    for (int64_t i = 0; i < count; i++) {
        for (int64_t j = i + 1; j < count; j++) {
            TRY(ranges_meet(&uses[i], &uses[j]) ? examine_pair(search, i, j) : ACL_SUCCESS);
        }
    }
    return ACL_SUCCESS;
}

/* Whether every element that is written gets one value. */
static bool is_fill(const Executor *executor, const Binding *output) {
    if (executor->op->overlap != OVERLAP_UNIFORM) {
        return executor->op->overlap == OVERLAP_SELECTIVE && output->role == ROLE_INOUT;
    }
    for (int64_t i = 0; i < executor->binding_count; i++) {
        const Binding *input = &executor->bindings[i];
        if (input->role == ROLE_IN && input->view != NULL) {
            Tensor distinct = view_unexpand(input->view);
            if (tensor_count(&distinct) > 1) {
                return false;
            }
        }
    }
    return true;
}

/* A plan that has nothing to broadcast to its output needs no repeats of it. */
static bool ignores_shape(const Executor *executor) {
    bool ignores = executor->op->overlap == OVERLAP_UNIFORM;
    for (int64_t i = 0; ignores && i < executor->binding_count; i++) {
        const Binding *input = &executor->bindings[i];
        ignores = input->role != ROLE_IN || input->view == NULL || tensor_count(input->view) == 1;
    }
    return ignores;
}

Status overlap_resolve(Executor *executor, const MemoryUse *uses) {
    bool drops_repeats = ignores_shape(executor);
    for (int64_t i = 0; i < executor->binding_count; i++) {
        Tensor *view = executor->bindings[i].view;
        if (executor->bindings[i].role == ROLE_IN || view == NULL || view->state != TENSOR_STORED) {
            continue;
        }
        if (drops_repeats) {
            *view = view_unexpand(view);
        } else if (view_overlaps_itself(view) && !is_fill(executor, &executor->bindings[i])) {
            return INVALID_ARGUMENT(
                view->name,
                "is written, but its strides %s put several elements of the shape %s "
                "at one address; use a view that does not overlap itself",
                DIMS_TEXT(view->strides, view->rank), SHAPE_TEXT(&view->shape));
        }
    }
    return examine_all(&(Search){executor, uses, &executor->plan});
}

Status overlap_check_launch(const Executor *executor, const MemoryUse *uses) {
    if (executor->unused_workspace > 0 && atomic_load(&executor->was_rebound)) {
        return INVALID(
            "the statistics overlapped at planning, and an address has been set since; plan again");
    }
    MemoryUse workspace = uses[executor->binding_count];
    workspace.first = executor->unused_workspace;
    for (int64_t i = 0; workspace.end > 0 && i < executor->binding_count; i++) {
        if (ranges_meet(&uses[i], &workspace)) {
            return INVALID("workspace (%#" PRIxPTR ") overlaps %s; give it memory of its own",
                           workspace.address, uses[i].argument);
        }
    }
    return atomic_load(&executor->was_rebound) ? examine_all(&(Search){executor, uses, NULL})
                                               : ACL_SUCCESS;
}
