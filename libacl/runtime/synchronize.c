#include "runtime/synchronize.h"

#include "runtime/capture.h"
#include "runtime/context.h"
#include "runtime/waiter.h"
#include "tools/trace.h"

Status stream_query_status(aclrtStream stream, bool reports, aclrtStreamStatus *status) {
    LOCK_RUNTIME();
    Stream *found = NULL;
    TRY(stream_find(stream, &found));
    TRY(stream_require_not_capturing(found));
    *status = stream_query(found) ? ACL_STREAM_STATUS_COMPLETE : ACL_STREAM_STATUS_NOT_READY;
    const Failures *failures = &found->queue.failures;
    return reports ? failures_report(failures, found->device) : failures_peek(failures);
}

static _Thread_local bool skips_known_faults;

void stream_skip_known_faults(bool skips) {
    skips_known_faults = skips;
}

static Status take_failures(Stream *stream) {
    if (skips_known_faults) {
        failures_forget_known(&stream->queue.failures, stream->device);
    }
    return queue_take_failures(&stream->queue);
}

static uint64_t waits; /* under the runtime's lock */

uint64_t stream_synchronize_count(void) {
    LOCK_RUNTIME();
    return waits;
}

Status stream_synchronize(aclrtStream handle, Deadline deadline) {
    TRACE_CALL();
    LOCK_RUNTIME();
    waits++;
    Stream *stream = NULL;
    TRY(stream_find(handle, &stream));
    TRY(stream_require_not_capturing(stream));
    if (stream_query(stream)) {
        return take_failures(stream);
    }
    object_retain(&stream->object);
    Status status = stream_wait(stream, deadline);
    if (status == ACL_SUCCESS) {
        status = take_failures(stream);
    }
    object_release(&stream->object);
    return status;
}

Status stream_synchronize_device(Deadline deadline) {
    TRACE_CALL();
    TRY(capture_allow_blocking(ACL_ERROR_RT_STREAM_CAPTURING));
    Waiter waiter = waiter_now() == WAITER_PROGRAM ? WAITER_PROGRAM : WAITER_SHRINKING_POOL;
    LOCK_RUNTIME();
    waits++;
    Context *context = NULL;
    TRY(context_current(&context));
    int device = context->device;
    TRY(streams_wait(waiter, (uint64_t)1 << device, deadline));
    Failures found = {0};
    for (Link *link = streams_list()->first; link != NULL; link = link->next) {
        Stream *stream = stream_at(link);
        if (stream->device == device && stream->state == STREAM_OPEN) {
            failures_merge(&found, &stream->queue.failures, (uint64_t)1 << device);
            failures_clear(&stream->queue.failures);
        }
    }
    return failures_report_and_clear(&found, device);
}
