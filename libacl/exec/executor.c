#include "exec/executor.h"

#include "base/alloc.h"
#include "plan/steps.h"
#include "runtime/memory.h"

/* A tensor's share has its view, its binding and a step's declaration of it. With the base, that is
 * enough for the plan of a simple operator. */
enum {
    ARENA_BASE_BYTES = 176,
    ARENA_BYTES_A_VIEW = sizeof(Tensor) + sizeof(Binding) + 8,
    ARENA_BYTES_A_TENSOR = ARENA_BYTES_A_VIEW + sizeof(Declaration),
};

/* Two quick allocations cost less than one that is not, so the step may go in the next block. */
static size_t first_arena_size(size_t tensors) {
    size_t wanted = ARENA_BASE_BYTES + tensors * ARENA_BYTES_A_TENSOR;
    size_t quick = QUICK_ALLOCATION_BYTES - sizeof(Executor);
    return wanted > quick && tensors * ARENA_BYTES_A_VIEW <= quick ? quick : wanted;
}

static void destroy_executor(Object *object) {
    Executor *executor = (Executor *)object;
    if (executor->own_workspace != NULL) {
        memory_free_own(executor->own_workspace);
    }
    arena_free(&executor->plan.arena);
    alloc_free(object);
}

Status executor_create(const Operator *op, int64_t tensors, Executor **result) {
    size_t arena_size = first_arena_size((size_t)tensors);
    Executor *executor = alloc_bytes(sizeof *executor + arena_size);
    if (executor == NULL) {
        return OUT_OF_HOST_MEMORY();
    }
    *executor = (Executor){.op = op};
    object_init(&executor->object, destroy_executor);
    arena_init(&executor->plan.arena, executor->first_arena_block, arena_size);
    executor->bindings = arena_alloc(&executor->plan.arena, (size_t)tensors, sizeof(Binding));
    if (executor->bindings == NULL) {
        destroy_executor(&executor->object);
        return OUT_OF_HOST_MEMORY();
    }
    *result = executor;
    return ACL_SUCCESS;
}

Binding *executor_bind(Executor *executor, Tensor *view, const Parameter *parameter,
                       uintptr_t address) {
    Binding *binding = &executor->bindings[executor->binding_count];
    *binding = (Binding){.view = view,
                         .role = parameter->role,
                         .is_moved = parameter->is_moved,
                         .takes_blocks = parameter->takes_blocks,
                         .member = -1,
                         .address = address};
    if (view != NULL) {
        executor->has_blocks |= view->layout.kind == LAYOUT_BLOCKED;
        view->place.slot = SLOT_ARGUMENTS + (int)executor->binding_count;
        if (view->state == TENSOR_STORED) {
            binding_measure(binding);
        }
    }
    executor->binding_count++;
    return binding;
}

void binding_measure(Binding *binding) {
    Tensor *view = binding->view;
    /* An axis that is never stepped along may have any stride, which plans would still multiply. */
    for (int axis = 0; axis < view->rank; axis++) {
        if (view->dims[axis] <= 1 && (uint64_t)view->strides[axis] > UINT32_MAX) {
            view->strides[axis] = 1;
        }
    }
    Extent extent = tensor_extent(view);
    binding->extent = (Extent){view->place.offset + extent.first, view->place.offset + extent.end};
}
