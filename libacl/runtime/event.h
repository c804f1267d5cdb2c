/* Events. Each call takes the runtime's lock, unless it says otherwise. */
#pragma once

#include "runtime/state.h"

Status event_create(aclrtEvent *handle);
Status event_destroy(aclrtEvent handle);

Status event_record(aclrtEvent handle, aclrtStream stream_handle);
Status event_reset(aclrtEvent handle, aclrtStream stream_handle);
Status event_queue_wait(aclrtEvent handle, aclrtStream stream_handle);

Status event_synchronize(aclrtEvent handle, Deadline deadline);

typedef struct EventProgress {
    bool record_complete;
    bool waits_over;
} EventProgress;

Status event_query(aclrtEvent handle, EventProgress *progress);
Status event_elapsed_ns(aclrtEvent start, aclrtEvent end, int64_t *elapsed);

/* Needs the lock. */
void events_destroy_all(void);
