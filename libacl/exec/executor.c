#include "exec/executor.h"

#include "base/alloc.h"
#include "exec/launch_check.h"
#include "exec/layouts.h"
#include "exec/overlap.h"
#include "exec/peer_operands.h"
#include "exec/statistics.h"
#include "plan/idle.h"
#include "runtime/list.h"
#include "runtime/task.h"
#include "settings/settings.h"
#include "tools/trace.h"

/* Enough for the plan of a simple operator, which then takes one allocation in all. */
enum { ARENA_BASE_BYTES = 176, ARENA_BYTES_A_TENSOR = sizeof(Tensor) + sizeof(Binding) + 8 };

static void destroy_executor(Object *object) {
    Executor *executor = (Executor *)object;
    if (executor->own_workspace != NULL) {
        memory_free_own(executor->own_workspace);
    }
    arena_free(&executor->plan.arena);
    alloc_free(object);
}

Status executor_create(const Operator *op, int64_t tensors, Executor **result) {
    size_t arena_size = ARENA_BASE_BYTES + (size_t)tensors * ARENA_BYTES_A_TENSOR;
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

static MemoryUse use_of(const Binding *binding) {
    return (MemoryUse){.argument = binding->view != NULL ? binding->view->name : NULL,
                       .address = atomic_load_explicit(&binding->address, memory_order_relaxed),
                       .first = binding->extent.first,
                       .end = binding->extent.end,
                       .view = binding->view,
                       .effect = binding->effect};
}

/* A tensor with null data is left out: its address may still come, from aclSetTensorAddr. */
static Status check_known_addresses(const Executor *executor, MemoryUse *uses) {
    for (int64_t i = 0; i < executor->binding_count; i++) {
        uses[i] = use_of(&executor->bindings[i]);
        uses[i].end = uses[i].address != 0 ? uses[i].end : uses[i].first;
    }
    if (settings()->device_count > 1) {
        return peer_operands_check(executor, uses);
    }
    return memory_check(uses, (size_t)executor->binding_count, ACLNN_ERR_PARAM_INVALID);
}

Status executor_check_memory(const Executor *executor) {
    MemoryUse uses[FEW_BINDINGS];
    return executor->binding_count > 0 ? check_known_addresses(executor, uses) : ACL_SUCCESS;
}

static bool is_idle(const Executor *executor) {
    for (int64_t i = executor->binding_count - 1; i >= 0; i--) {
        const Binding *binding = &executor->bindings[i];
        if (binding->role != ROLE_IN && binding->view != NULL && tensor_count(binding->view) > 0) {
            return false;
        }
    }
    return !executor->op->is_dynamic && !executor->runs_user_code;
}

static Effect effect_of(const Executor *executor, int64_t index) {
    const Binding *binding = &executor->bindings[index];
    int64_t slot = SLOT_ARGUMENTS + index;
    bool is_ignored = slot < 64 && (executor->plan.ignored_slots >> slot & 1) != 0;
    if (binding->role == ROLE_IN) {
        return is_ignored ? EFFECT_NONE : EFFECT_READS;
    }
    if (binding->role == ROLE_OUT || is_ignored) {
        return EFFECT_WRITES;
    }
    return binding->is_moved ? EFFECT_SCATTERS : EFFECT_UPDATES;
}

Status executor_plan(Executor *executor, const Argument *arguments) {
    size_t count = (size_t)executor->binding_count;
    MemoryUse few[FEW_BINDINGS];
    MemoryUse *uses =
        count <= FEW_BINDINGS ? few : arena_alloc(&executor->plan.arena, count, sizeof *uses);
    if (uses == NULL) {
        return OUT_OF_HOST_MEMORY();
    }
    DivertedStatistics statistics = {0};
    if (executor->op->overlap == OVERLAP_STATISTICS) {
        TRY(statistics_divert(executor, &statistics));
    }
    TRY(executor->has_blocks ? layouts_bind_storages(executor) : ACL_SUCCESS);
    if (count > 0) {
        TRY(check_known_addresses(executor, uses));
        TRY(hazards_resolve(executor, uses));
    }
    TRY(executor->has_blocks ? layouts_stage(executor) : ACL_SUCCESS);
    TRY(executor->op->plan(&executor->plan, arguments));
    TRY(statistics_write(executor, &statistics));
    TRY(executor->has_blocks ? layouts_write_back(executor) : ACL_SUCCESS);
    for (int64_t i = 0; i < executor->binding_count; i++) {
        executor->bindings[i].effect = effect_of(executor, i);
    }
    if (is_idle(executor)) {
        plan_drop_idle_steps(&executor->plan);
    }
    return ACL_SUCCESS;
}

typedef struct Launch {
    Task task;
    Object object; /* counted only if it runs user code */
    Executor *executor;
    char **bases;
    LaunchCheck *check; /* null unless checking */
    MemoryUse uses[];   /* the bindings', then the workspace's */
} Launch;

static Status run_launch(Task *task) {
    const Launch *launch = (Launch *)task;
    return plan_run(&launch->executor->plan, launch->bases);
}

static void dispose_launch(Task *task) {
    Launch *launch = (Launch *)task;
    object_release(&launch->executor->object);
    memory_release(launch->uses, task->use_count);
    if (launch->check != NULL) {
        alloc_free(launch->check);
    }
    alloc_free(launch);
}

static void describe_slice(const void *launch) {
    const Executor *executor = ((const Launch *)launch)->executor;
    for (int64_t i = 0; i < executor->binding_count; i++) {
        const Tensor *view = executor->bindings[i].view;
        if (view != NULL && view->state == TENSOR_STORED) {
            char text[sizeof(DimsText) + 32];
            snprintf(text, sizeof text, "%s %s", dtype_name(view->dtype), SHAPE_TEXT(&view->shape));
            trace_detail(view->name, text);
        }
    }
}

static const SliceKind launch_slice = {"operator", describe_slice};

static _Thread_local Object *running_launch;

Object *executor_running_launch(void) {
    return running_launch;
}

static Status run_counted_launch(Task *task) {
    Launch *launch = (Launch *)task;
    running_launch = &launch->object;
    launch_check_watch(launch->check, true);
    Status status = run_launch(task);
    launch_check_watch(launch->check, false);
    return status;
}

static void destroy_counted_launch(Object *object) {
    dispose_launch(&CONTAINER_OF(object, Launch, object)->task);
}

static void release_counted_launch(Task *task) {
    object_release(&((Launch *)task)->object);
}

static Status check_workspace(const Executor *executor, const void *workspace, uint64_t size) {
    int64_t needed = executor->plan.workspace_size;
    if (size < (uint64_t)needed) {
        return INVALID("workspaceSize is %" PRIu64 "; pass the %" PRId64 " bytes that %s asked for",
                       size, needed, executor->op->planning_call);
    }
    if (needed > 0 && workspace == NULL) {
        return FAIL(ACLNN_ERR_PARAM_NULLPTR,
                    "workspace is null; pass %" PRId64 " bytes from aclrtMalloc", needed);
    }
    return ACL_SUCCESS;
}

static Status resolve_addresses(const Executor *executor, void *workspace, Launch *launch) {
    int64_t count = executor->binding_count;
    MemoryUse *uses = launch->uses;
    uses[count] =
        (MemoryUse){"workspace", (uintptr_t)workspace, .end = executor->plan.workspace_size};
    for (int64_t i = 0; i < count; i++) {
        uses[i] = use_of(&executor->bindings[i]);
        if (uses[i].address == 0 && uses[i].first < uses[i].end) {
            return FAIL(ACLNN_ERR_PARAM_NULLPTR,
                        "%s has null data; give it device memory in aclCreateTensor or "
                        "aclSetTensorAddr",
                        uses[i].argument);
        }
    }
    TRY(hazards_check_launch(executor, uses));
    TRY(memory_resolve(uses, (size_t)count + 1, ACLNN_ERR_PARAM_INVALID));
    launch->bases = (char **)&uses[count + 1];
    launch->bases[SLOT_WORKSPACE] = uses[count].data;
    launch->bases[SLOT_CONSTANT] = NULL;
    for (int64_t i = 0; i < count; i++) {
        launch->bases[SLOT_ARGUMENTS + i] = uses[i].data;
    }
    return ACL_SUCCESS;
}

Status executor_launch(Executor *executor, void *workspace, uint64_t workspace_size,
                       aclrtStream stream) {
    TRY(check_workspace(executor, workspace, workspace_size));
    size_t count = (size_t)executor->binding_count;
    Launch *launch = alloc_bytes(sizeof *launch + (count + 1) * sizeof(MemoryUse) +
                                 (SLOT_ARGUMENTS + count) * sizeof(char *));
    if (launch == NULL) {
        return OUT_OF_HOST_MEMORY();
    }
    Status status = resolve_addresses(executor, workspace, launch);
    if (status != ACL_SUCCESS) {
        alloc_free(launch);
        return status;
    }
    launch->task = (Task){.run = run_launch,
                          .dispose = dispose_launch,
                          .call = executor->op->name,
                          .cost = executor->plan.cost,
                          .uses = launch->uses,
                          .use_count = (uint32_t)count + 1,
                          .slice_kind = &launch_slice};
    if (executor->op->is_dynamic) {
        launch->task.why_not_captured = "the data decide the shape of this operator's output, so "
                                        "the call must wait for it; launch it outside the capture";
    }
    if (executor->runs_user_code) {
        object_init(&launch->object, destroy_counted_launch);
        launch->task.run = run_counted_launch;
        launch->task.dispose = release_counted_launch;
        launch->task.may_block = executor->may_block;
    }
    launch->executor = executor;
    object_retain(&executor->object);
    launch->check = NULL;
    status = layouts_check_launch(executor, launch->uses);
    if (status == ACL_SUCCESS && checking) {
        status =
            launch_check_create(executor, launch->uses, &launch->check, &launch->task.accesses);
    }
    if (status == ACL_SUCCESS) {
        status = settings()->device_count > 1
                     ? peer_operands_submit(executor, stream, &launch->task)
                     : stream_submit(stream, &launch->task);
    }
    if (status != ACL_SUCCESS) {
        dispose_launch(&launch->task);
    }
    return status;
}
