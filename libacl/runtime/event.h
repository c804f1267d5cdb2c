/* Events. Each call takes the runtime's lock, unless it says otherwise. */
#pragma once

#include "runtime/state.h"

/* A query of one that `only_tracks` progress reports no failure. */
Status event_create(bool only_tracks, aclrtEvent *handle);
Status event_destroy(aclrtEvent handle);

Status event_record(aclrtEvent handle, aclrtStream stream_handle);
Status event_reset(aclrtEvent handle, aclrtStream stream_handle);
Status event_queue_wait(aclrtEvent handle, aclrtStream stream_handle);

Status event_synchronize(aclrtEvent handle, Deadline deadline);

/* `is_complete` is set even if the recorded work has failed. */
Status event_query(aclrtEvent handle, bool *is_complete);
Status event_query_waits(aclrtEvent handle, bool *are_over);
Status event_elapsed_ns(aclrtEvent start, aclrtEvent end, int64_t *elapsed);

/* Needs the lock. */
void events_destroy_all(void);
