/* Host callbacks, which a stream hands to a thread of the program's own. */
#pragma once

#include "acl/acl_rt.h"
#include "runtime/stream.h"

/* One call's request, which a graph can keep. */
typedef struct CallbackCall {
    const char *call;
    aclrtCallback function;
    void *data;
    bool blocks;
    bool needs_thread;      /* or else the stream's own thread runs it */
    aclrtStream subscribed; /* where that thread is looked for */
} CallbackCall;

/* Runs one callback that is due on this thread. Takes the runtime's lock. */
Status callback_process(Deadline deadline);

/* These need it. */

/* Fails if it needs a thread, and has none. */
Status callback_require_thread(const CallbackCall *call);

/* Queues the call on a stream that is not capturing. */
Status callback_push(const CallbackCall *call, Stream *stream);

/* The same in parts, for a replay. The task is disposed of under no lock. */
Status callback_task_create(const CallbackCall *call, Stream *stream, Task **task);
void callback_task_settle(Task *task, Timeline *timeline);
