#include "runtime/task_group.h"

#include "base/alloc.h"
#include "runtime/allocation.h"
#include "runtime/context.h"
#include "runtime/resolve.h"
#include "tools/trace.h"

static void free_list(Object *object) {
    for (Task *task = ((TaskList *)object)->first, *next; task != NULL; task = next) {
        next = task->next;
        task->dispose(task);
    }
    alloc_free(object);
}

Status task_list_require_memory(TaskList *tasks) {
    uint64_t losses = allocations_losses();
    for (const Task *task = tasks->first; tasks->valid_at != losses && task != NULL;
         task = task->next) {
        TRY(memory_require_kept(task->uses, task->use_count, task->call));
    }
    tasks->valid_at = losses;
    return ACL_SUCCESS;
}

/* Drafts */

Status draft_require_none(const Stream *stream) {
    if (stream->draft != NULL) {
        bool updates = stream->updated != NULL;
        return FAIL(ACL_ERROR_RT_STREAM_CAPTURING,
                    "stream (%p) is %s a task group, which holds only operators, copies and fills; "
                    "call aclmdlRICaptureTask%sEnd first",
                    stream->handle, updates ? "updating" : "capturing", updates ? "Update" : "Grp");
    }
    return ACL_SUCCESS;
}

Status draft_begin(Stream *stream) {
    TRY(draft_require_none(stream));
    stream->draft = alloc_zeroed(1, sizeof *stream->draft);
    if (stream->draft == NULL) {
        return OUT_OF_HOST_MEMORY();
    }
    object_init(&stream->draft->object, free_list);
    stream->draft->valid_at = allocations_losses();
    return ACL_SUCCESS;
}

Status draft_add(Stream *stream, Task *task) {
    if (task->is_joint) {
        return FAIL(ACL_ERROR_RT_STREAM_CAPTURING,
                    "stream (%p) is in a task group, which cannot hold work that other ranks take "
                    "part in; capture it outside the group",
                    stream->handle);
    }
    TaskList *draft = stream->draft;
    task->next = NULL;
    *(draft->first != NULL ? &draft->last->next : &draft->first) = task;
    draft->last = task;
    return ACL_SUCCESS;
}

void draft_discard(Stream *stream) {
    if (stream->draft != NULL) {
        object_release(&stream->draft->object);
    }
    stream->draft = NULL;
    stream->updated = NULL;
}

static void free_group(Object *object) {
    object_release(&((TaskGroup *)object)->tasks->object);
    alloc_free(object);
}

Status draft_make_group(Stream *stream, TaskGroup **group) {
    TaskGroup *made = alloc_bytes(sizeof *made);
    if (made == NULL) {
        return OUT_OF_HOST_MEMORY();
    }
    *made = (TaskGroup){.device = stream->device, .tasks = stream->draft};
    object_init(&made->object, free_group);
    object_retain(&made->tasks->object);
    TRY(handle_publish(&made->object, HANDLE_TASK_GROUP, &made->handle));
    object_retain(&made->object);
    draft_discard(stream);
    *group = made;
    return ACL_SUCCESS;
}

/* Updates */

static Status find_group(aclrtTaskGrp handle, TaskGroup **group) {
    Object *object = NULL;
    TRY(runtime_find(handle, HANDLE_TASK_GROUP, "handle", &object));
    *group = (TaskGroup *)object;
    return ACL_SUCCESS;
}

Status task_group_begin_update(aclrtStream stream_handle, aclrtTaskGrp handle) {
    LOCK_RUNTIME();
    Stream *stream = NULL;
    TaskGroup *group = NULL;
    TRY(stream_find_own(stream_handle, &stream));
    TRY(find_group(handle, &group));
    TRY(stream_require_not_capturing(stream));
    if (stream->device != group->device) {
        return FAIL(ACL_ERROR_RT_STREAM_CONTEXT,
                    "handle (%p) was captured on device %d, but stream is on device %d; update it "
                    "on its own device",
                    handle, group->device, stream->device);
    }
    TRY(draft_begin(stream));
    stream->updated = handle;
    return ACL_SUCCESS;
}

/* It needs no task: each replay is given its lists when its steps are taken. */
typedef struct Update {
    AgendaStep step;
    Stream *stream;
    TaskGroup *group;
    TaskList *tasks;
    Caller caller;
} Update;

static Headway take_update(AgendaStep *step) {
    Update *update = (Update *)step;
    TaskGroup *group = update->group;
    if (checking) {
        check_task_group(update->stream->timeline, update->caller, group->handle, true);
    }
    object_release(&group->tasks->object);
    group->tasks = update->tasks;
    object_release(&group->object);
    alloc_free(update);
    return HEADWAY_DONE;
}

static Status add_update(Stream *stream) {
    TaskGroup *group = NULL;
    TRY(find_group(stream->updated, &group));
    if (stream->draft->first == NULL && group->tasks->first != NULL) {
        return FAIL(ACL_ERROR_RT_PARAM_INVALID,
                    "nothing was launched on stream (%p) since aclmdlRICaptureTaskUpdateBegin, so "
                    "the group stays as it was; launch its new tasks on that stream",
                    stream->handle);
    }
    Update *update = alloc_bytes(sizeof *update);
    if (update == NULL) {
        return OUT_OF_HOST_MEMORY();
    }
    *update = (Update){{.take = take_update}, stream, group, .tasks = stream->draft};
    if (checking) {
        update->caller = caller_now();
    }
    object_retain(&group->object);
    object_retain(&update->tasks->object);
    agenda_add(&stream->agenda, &stream->queue, &update->step);
    return ACL_SUCCESS;
}

Status task_group_end_update(aclrtStream stream_handle) {
    TRACE_CALL();
    LOCK_RUNTIME();
    Stream *stream = NULL;
    TRY(stream_find_own(stream_handle, &stream));
    if (stream->updated == NULL) {
        return FAIL(ACL_ERROR_RT_PARAM_INVALID,
                    "stream (%p) is not updating a task group; call aclmdlRICaptureTaskUpdateBegin "
                    "on it first",
                    stream_handle);
    }
    Status status = add_update(stream);
    if (status != ACL_ERROR_BAD_ALLOC) { /* after which a call can be made again */
        draft_discard(stream);
    }
    return status;
}
