/* Groups of a graph's tasks, which an update replaces. These need the runtime's lock, unless they
 * say otherwise. */
#pragma once

#include "acl/acl_graph.h"
#include "runtime/stream.h"

/* What a group holds at one time. A replay keeps the one that it was given. It is released under
 * any lock, and then disposes of its tasks. */
typedef struct TaskList {
    Object object;
    Task *first, *last; /* linked by `next` */
    uint64_t valid_at;  /* allocations_losses when its memory was last found whole */
} TaskList;

typedef struct TaskGroup {
    Object object;
    aclrtTaskGrp handle;
    int device;
    TaskList *tasks; /* as of the steps that have been taken: see agenda.h */
} TaskGroup;

/* Until the draft ends, the stream gives it its tasks. */
Status draft_begin(Stream *stream);
Status draft_add(Stream *stream, Task *task);

/* Ends it, with the update that it may be for. Harmless if there is none. */
void draft_discard(Stream *stream);

/* Ends it as a new group. The caller gets a reference, and must end the handle's life. */
Status draft_make_group(Stream *stream, TaskGroup **group);

/* Fails if the stream is in a group or an update. */
Status draft_require_none(const Stream *stream);

/* Fails if memory that the tasks use has been freed, or is not mapped. */
Status task_list_require_memory(TaskList *tasks);

/* These take the lock. */

Status task_group_begin_update(aclrtStream stream_handle, aclrtTaskGrp handle);
Status task_group_end_update(aclrtStream stream_handle);
