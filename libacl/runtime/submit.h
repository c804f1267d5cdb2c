/* Giving tasks to streams. These take the runtime's lock. */
#pragma once

#include "runtime/task.h"

typedef struct CallbackCall CallbackCall;

/* Queues `task` on the stream that `handle` names in this thread's context; null is the context's
 * default stream. Small work on an idle stream is run and disposed of before this returns.
 * A stream that is capturing gives the task to its graph instead.
 * On failure the task still belongs to the caller. */
Status stream_submit(aclrtStream handle, Task *task);

/* As stream_submit, but runs the task here whatever it costs, and only if the stream is idle
 * and neither capturing nor being delayed. */
Status stream_run_if_idle(aclrtStream handle, Task *task, bool *ran);

/* As stream_submit, but after all the work now queued on `peers`, which has a bit for each device,
 * and before any later work: it waits for both. */
Status stream_submit_among(aclrtStream handle, Task *task, uint64_t peers);

/* Queues or captures a write of `value` to a word of device memory, or a wait for it there. */
Status stream_submit_value(aclrtStream handle, void *address, bool is_wait, uint64_t value);

/* Queues or captures a callback. It fills in the call's name and stream. */
Status stream_submit_callback(aclrtStream handle, CallbackCall call);
