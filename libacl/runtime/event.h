/* Events. Each call takes the runtime's lock, unless it says otherwise. */
#pragma once

#include "runtime/event_kind.h"
#include "runtime/offers.h"
#include "runtime/state.h"

Status event_create(EventKind kind, aclrtEvent *handle);
Status event_destroy(aclrtEvent handle);

Status event_record(aclrtEvent handle, aclrtStream stream_handle);
Status event_reset(aclrtEvent handle, aclrtStream stream_handle);
Status event_queue_wait(aclrtEvent handle, aclrtStream stream_handle);

Status event_synchronize(aclrtEvent handle, Deadline deadline);

/* `is_complete` is set even if the recorded work has failed, which is an error if it `reports`. */
Status event_query(aclrtEvent handle, bool reports, bool *is_complete);
Status event_query_waits(aclrtEvent handle, bool *are_over);
Status event_time_ns(aclrtEvent handle, int64_t *time);
Status event_elapsed_ns(aclrtEvent start, aclrtEvent end, int64_t *elapsed);

/* `named` is as in offers.h. */
Status event_export(aclrtEvent handle, Token *token);
Status event_import(Token token, const char *named, aclrtEvent *handle);

/* Needs the lock. */
void events_destroy_all(void);
