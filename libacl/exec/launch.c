#include "exec/launch.h"

#include "base/alloc.h"
#include "exec/collectives/fused.h"
#include "exec/launch_check.h"
#include "exec/layouts.h"
#include "exec/lending.h"
#include "exec/overflow.h"
#include "exec/overlap.h"
#include "exec/peer_operands.h"
#include "plan/steps.h"
#include "runtime/allocation.h"
#include "runtime/context.h"
#include "runtime/host_room.h"
#include "runtime/list.h"
#include "runtime/memory.h"
#include "runtime/resolve.h"
#include "runtime/submit.h"
#include "runtime/synchronize.h"
#include "settings/settings.h"
#include "tools/trace.h"

typedef struct Launch {
    union {
        Task task;
        JointTask joint; /* only if the executor is joint, as is `fused` */
    };
    Fused *fused;
    Object object; /* counted only if it runs user code */
    Executor *executor;
    char **bases;
    int device;         /* only on a chip with an overflow flag */
    LaunchCheck *check; /* null unless checking */
    MemoryUse uses[];   /* the bindings', then the workspace's */
} Launch;

static Status require_host_room(const Launch *launch) {
    int64_t bytes = 0; /* a step's cost is at least what it writes */
    for (const Step *step = launch->executor->plan.first; step != NULL; step = step->next) {
        bytes = saturating_add(bytes, step->spares_ram ? 0 : step->cost);
    }
    return settings()->has_chip_memory
               ? host_room_admit(launch->uses, launch->task.use_count, bytes)
               : ACL_SUCCESS;
}

static Status prepare_for_chosen_chip(Launch *launch) {
    TRY(require_host_room(launch));
    return settings()->soc->has_overflow_flag ? device_current(&launch->device) : ACL_SUCCESS;
}

static Status run_on_chosen_chip(const Launch *launch) {
    TRY(require_host_room(launch));
    return settings()->soc->has_overflow_flag
               ? overflow_run_watched(launch->executor, launch->uses, launch->bases, launch->device)
               : plan_run(&launch->executor->plan, launch->bases);
}

static Status run_launch(Task *task) {
    const Launch *launch = (Launch *)task;
    if (launch->executor->borrows_workspace) {
        return lending_run(&launch->executor->plan, launch->bases);
    }
    return settings()->has_chosen_soc ? run_on_chosen_chip(launch)
                                      : plan_run(&launch->executor->plan, launch->bases);
}

static Status run_checked_launch(Task *task) {
    return launch_check_follow(((Launch *)task)->check, run_launch, task);
}

static void dispose_launch(Task *task) {
    Launch *launch = (Launch *)task;
    object_release(&launch->executor->object);
    memory_release(launch->uses, task->use_count);
    if (launch->check != NULL) {
        launch_check_destroy(launch->check);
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
            Role role = executor->bindings[i].role;
            trace_detail_tensor(view->name, text, role != ROLE_OUT, role != ROLE_IN);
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

static Status run_fused(Task *task) {
    const Launch *launch = (Launch *)task;
    return fused_run(launch->fused, &launch->executor->plan, launch->bases);
}

static Status run_joint_launch(Task *task) {
    return launch_check_follow(((Launch *)task)->check, run_fused, task);
}

static void abandon_joint_launch(JointTask *task, const char *reason) {
    fused_abandon(((Launch *)task)->fused, reason);
}

static void dispose_joint_launch(Task *task) {
    fused_destroy(((Launch *)task)->fused);
    dispose_launch(task);
}

static void describe_joint_slice(const void *launch) {
    fused_describe(((const Launch *)launch)->fused);
    describe_slice(launch);
}

static const SliceKind joint_slice = {"operator", describe_joint_slice};

static Status submit_joint(Launch *launch, aclrtStream stream) {
    launch->task.run = run_joint_launch;
    launch->task.dispose = dispose_joint_launch;
    launch->task.slice_kind = &joint_slice;
    launch->task.may_block = launch->task.is_joint = true;
    launch->joint.abandon = abandon_joint_launch;
    Status status = fused_create(&launch->executor->plan, launch->bases, stream, &launch->joint,
                                 &launch->fused);
    status = status == ACL_SUCCESS ? stream_submit(stream, &launch->task) : status;
    if (status != ACL_SUCCESS) {
        fused_destroy(launch->fused);
    }
    return status;
}

static Status check_workspace(const Executor *executor, const void *workspace, uint64_t size) {
    int64_t needed = executor_workspace_size(executor);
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
        (MemoryUse){"workspace", (uintptr_t)workspace, .end = executor_workspace_size(executor)};
    for (int64_t i = 0; i < count; i++) {
        binding_use(&executor->bindings[i], &uses[i]);
        if (uses[i].address == 0 && uses[i].first < uses[i].end) {
            return FAIL_ARGUMENT(ACLNN_ERR_PARAM_NULLPTR, uses[i].argument,
                                 "has null data; give it device memory in aclCreateTensor or "
                                 "aclSetTensorAddr");
        }
    }
    TRY(overlap_check_launch(executor, uses));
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
                                 plan_base_count(&executor->plan) * sizeof(char *));
    if (launch == NULL) {
        return OUT_OF_HOST_MEMORY();
    }
    Status status = resolve_addresses(executor, workspace, launch);
    if (status != ACL_SUCCESS) {
        alloc_free(launch);
        return status;
    }
    launch->task = (Task){.run = checking ? run_checked_launch : run_launch,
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
    if (status == ACL_SUCCESS && settings()->has_chosen_soc) {
        status = prepare_for_chosen_chip(launch);
    }
    if (status == ACL_SUCCESS && checking) {
        status =
            launch_check_create(executor, launch->uses, &launch->check, &launch->task.accesses);
    }
    if (status == ACL_SUCCESS) {
        status = executor->is_joint ? submit_joint(launch, stream)
                 : settings()->device_count > 1
                     ? peer_operands_submit(executor, stream, &launch->task)
                     : stream_submit(stream, &launch->task);
    }
    if (status != ACL_SUCCESS) {
        dispose_launch(&launch->task);
    }
    return status;
}

/* The executor frees it. Queued operators hold theirs, so waiting for them may make room. */
static Status allocate_workspace(Executor *executor, aclrtStream stream, void **address) {
    size_t size = (size_t)executor_workspace_size(executor);
    if (size == 0) {
        return ACL_SUCCESS;
    }
    int device = 0;
    TRY(device_current(&device));
    if (size > allocations_room(device)) {
        TRY(stream_synchronize(stream, NEVER));
    }
    return memory_allocate_own(size, device, context_chosen(), &executor->own_workspace, address);
}

Status executor_launch_with_own_workspace(Executor *executor, aclrtStream stream) {
    void *workspace = NULL;
    TRY(allocate_workspace(executor, stream, &workspace));
    return executor_launch(executor, workspace, (uint64_t)executor_workspace_size(executor),
                           stream);
}
