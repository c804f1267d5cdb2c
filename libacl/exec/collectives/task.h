/* The task that runs calls of hccl.h on a stream. */
#pragma once

#include "exec/collectives/call.h"

/* Refuses a call whose stream or buffers are not of its communicator's device. */
Status call_require_queueable(const Call *call, aclrtStream stream);

/* Queues one task for all the calls, which then go on together. Several calls must all be sends and
 * receives. `name` must outlive the task. */
Status calls_queue(const Call *calls, size_t count, const char *name, aclrtStream stream);
