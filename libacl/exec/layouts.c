#include "exec/layouts.h"

#include "engines/map/relayout.h"
#include "runtime/prepared.h"
#include "tensor/layout.h"

struct BlockedBinding {
    Tensor *argument; /* what the plan function gets */
    Tensor blocked;
    Tensor storage; /* where the plan finds it, which is a snapshot if it overlaps an output */
};

Status layouts_check_label(const Operator *op, const Tensor *view) {
    if (op->has_channels_first && view->rank > 2 && format_moves_channels(view->format)) {
        return INVALID_ARGUMENT(
            view->name,
            "has the format %s, but this operator takes axis 1 as the channels; "
            "describe it as NCHW or NCDHW, with strides for its order in memory",
            format_name(view->format));
    }
    return ACL_SUCCESS;
}

static bool is_prepared(const Binding *binding) {
    uintptr_t address = binding->address;
    return format_is_nz(binding->view->layout.format) && binding->descriptor != NULL &&
           prepared_holds((AddressRange){address, address + (uintptr_t)binding->extent.end});
}

Status layouts_bind_storages(Executor *executor) {
    for (int64_t i = 0; i < executor->binding_count; i++) {
        Binding *binding = &executor->bindings[i];
        Tensor *view = binding->view;
        if (view == NULL || view->layout.kind != LAYOUT_BLOCKED) {
            continue;
        }
        if (is_prepared(binding)) {
            view->layout = (TensorLayout){0};
            binding->is_prepared = true;
            continue;
        }
        if (binding->role != ROLE_IN && executor->op->is_dynamic) {
            return INVALID_ARGUMENT(
                view->name, "has the format %s; use ACL_FORMAT_ND, as its shape will change",
                format_name(view->layout.format));
        }
        binding->blocked = arena_alloc(&executor->plan.arena, 1, sizeof *binding->blocked);
        if (binding->blocked == NULL) {
            return OUT_OF_HOST_MEMORY();
        }
        *binding->blocked = (BlockedBinding){view, *view, layout_storage(view)};
        binding->view = &binding->blocked->storage;
        binding_measure(binding);
    }
    return ACL_SUCCESS;
}

/* Outputs are copied in as well, since an operator may leave one unwritten. */
Status layouts_stage(Executor *executor) {
    for (int64_t i = 0; i < executor->binding_count; i++) {
        BlockedBinding *each = executor->bindings[i].blocked;
        if (each == NULL) {
            continue;
        }
        each->blocked.place = each->storage.place;
        *each->argument = each->blocked;
        if (!executor->bindings[i].takes_blocks) {
            TRY(stage_unblocked(&executor->plan, &each->blocked, each->argument));
        }
    }
    return ACL_SUCCESS;
}

Status layouts_write_back(Executor *executor) {
    for (int64_t i = 0; i < executor->binding_count; i++) {
        const Binding *binding = &executor->bindings[i];
        if (binding->blocked != NULL && binding->role != ROLE_IN && !binding->takes_blocks) {
            TRY(plan_relayout(&executor->plan, binding->blocked->argument,
                              &binding->blocked->blocked));
        }
    }
    return ACL_SUCCESS;
}

static Status check_contents(const Binding *binding, const MemoryUse *use) {
    if (binding->is_prepared && !prepared_holds(range_of(use))) {
        return INVALID_ARGUMENT(
            use->argument,
            "has the format FRACTAL_NZ, but is neither a weight as aclnnTransMatmulWeight left "
            "it, nor whole matrices of whole bytes whose storageDims are [..., columns / C0, rows "
            "/ 16, 16, C0], rounding up; make it one of those, or use ACL_FORMAT_ND for plain "
            "rows");
    }
    const Tensor *blocked = binding->blocked != NULL ? &binding->blocked->blocked : NULL;
    if (blocked != NULL && binding->role != ROLE_OUT && format_is_nz(blocked->layout.format) &&
        prepared_might_hold(range_of(use),
                            (size_t)(tensor_count(blocked) * dtype_size(blocked->dtype)))) {
        return INVALID_ARGUMENT(
            use->argument,
            "is described in FRACTAL_NZ blocks, but may hold the plain rows that "
            "aclnnTransMatmulWeight leaves, or a copy of them; prepare each weight where "
            "it is used, before planning with it, or use ACL_FORMAT_ND for plain rows");
    }
    return ACL_SUCCESS;
}

Status layouts_check_launch(const Executor *executor, const MemoryUse *uses) {
    const Binding *bindings = executor->bindings;
    if (executor->plan.prepares_weight && bindings[0].blocked == NULL) {
        return prepared_add(range_of(&uses[0]));
    }
    for (int64_t i = 0; executor->has_blocks && i < executor->binding_count; i++) {
        TRY(check_contents(&bindings[i], &uses[i]));
    }
    for (int64_t i = 0; prepared_exist() && i < executor->binding_count; i++) {
        if (bindings[i].role != ROLE_IN && !bindings[i].is_prepared) {
            prepared_note_write(range_of(&uses[i]));
        } else if (!bindings[i].is_prepared) {
            prepared_note_read(range_of(&uses[i]));
        }
    }
    return ACL_SUCCESS;
}
