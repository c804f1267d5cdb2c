/* Streams that record their work in a graph, and what the program may not do meanwhile. */
#pragma once

#include "acl/acl_graph.h"
#include "runtime/callback.h"
#include "runtime/gate.h"

/* An event's record in a capture. It means nothing once that has ended, or if it is zeroed. */
typedef struct CapturedRecord {
    uint64_t capture;
    size_t node;
} CapturedRecord;

/* Gives this thread's previous mode. */
aclmdlRICaptureMode capture_exchange_mode(aclmdlRICaptureMode mode);

/* The number of the latest capture, from 1; or 0 if none is open. */
uint64_t capture_latest_open(void);

/* These take the runtime's lock. */

Status capture_begin(aclrtStream handle, aclmdlRICaptureMode mode);
Status capture_end(aclrtStream handle, aclmdlRI *graph);

Status capture_begin_group(aclrtStream handle);
Status capture_end_group(aclrtStream handle, aclrtTaskGrp *group);

/* The graph that the stream is capturing, or null. */
Status capture_query(aclrtStream handle, aclmdlRI *graph);

/* Fails with `refusal` if the modes forbid this thread a blocking call. */
Status capture_allow_blocking(Status refusal);

/* These need it. */

/* Stands for stream_push, on a stream that keeps its tasks. */
Status capture_task(Stream *stream, Task *task);

/* For a stream that is capturing. */
Status capture_gate(Stream *stream, GateCall *call);
Status capture_callback(Stream *stream, const CallbackCall *call);
Status capture_record(Stream *stream, CapturedRecord *record);

bool capture_is_open(CapturedRecord record);

/* Makes any stream wait for a record whose capture is open, and so join it. */
Status capture_wait(Stream *stream, CapturedRecord record);

/* For a capturing stream that is being destroyed. If the capture began on it, that is dropped. */
void capture_leave(Stream *stream);
